"""What a pod asks of the plugin in one scheduling cycle."""

from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.dynamic_resources import extended
from kubefit.scheduling.plugins.dynamic_resources.allocations import Allocations, Answers
from kubefit.scheduling.plugins.dynamic_resources.holdings import Held
from kubefit.scheduling.plugins.dynamic_resources.objects import DeviceClass
from kubefit.scheduling.plugins.dynamic_resources.pod_claims import Awaited, PodClaim, claims_of
from kubefit.scheduling.plugins.dynamic_resources.requests import MissingClass, Wanted, wanted_by

_EXTENDED = PodClaim(extended.ENTRY, "", None)


class Variant(NamedTuple):
    """The claims to allocate on some nodes. Nodes differ in which extended resources a device plugin offers."""

    answers: Answers
    nodes: Ints


class Demand:
    """A pod's claims: those that are allocated already, and the allocator's answers for the others."""

    def __init__(self, pod: Pod, cluster: Cluster, claims: list[PodClaim], classes: dict[str, DeviceClass]) -> None:
        """`classes` are those that provide the pod's extended resources."""
        self._cluster, self.claims = cluster, claims
        self.ledger = ledger = cluster.ledger(Allocations)
        self.held = [Held(entry, key, ledger.claims[key][0]) for entry, key, _ in claims if key in ledger.claims]
        self.unallocated: list[PodClaim] = []
        self.missing_class: MissingClass | None = None
        wanted: list[Wanted] = []
        for claim in claims:
            if claim.spec and claim.key not in ledger.claims:
                found = wanted_by(claim.spec, cluster.objects, ledger.inventory.rules)
                if isinstance(found, MissingClass):
                    self.missing_class = self.missing_class or found
                else:
                    self.unallocated.append(claim)
                    wanted.append(found)
        self.unallocated.append(_EXTENDED)
        self.variants: list[Variant] = []
        self._variant_of: Ints = np.zeros(len(cluster.nodes), dtype=np.int64)
        self._add_variants(pod, tuple(wanted), classes)

    def answers_on(self, node: int) -> Answers:
        return self.variants[self._variant_of.item(node)].answers

    def given_on(self, node: int) -> tuple[Held, ...] | None:
        """Return all the pod's claims as they would be allocated on this node, or None if they cannot be."""
        answers = self.answers_on(node)
        if not isinstance(picks := answers.at(node), list):
            return None
        allocations = zip(self.unallocated, answers.allocated(picks, node, self._cluster.nodes[node]), strict=False)
        return (*self.held, *(Held(claim.entry, claim.key, allocated) for claim, allocated in allocations))

    def _add_variants(self, pod: Pod, wanted: tuple[Wanted, ...], classes: dict[str, DeviceClass]) -> None:
        rules = self.ledger.inventory.rules
        groups: list[tuple[dict[str, DeviceClass], Ints]] = [({}, np.arange(len(self._cluster.nodes)))]
        for resource, device_class in classes.items():
            by_dra = extended.nodes_left_to_dra(self._cluster, resource)
            groups = [
                part
                for own, nodes in groups
                for part in ((own, nodes[~by_dra[nodes]]), (own | {resource: device_class}, nodes[by_dra[nodes]]))
                if len(part[1])
            ]
        for own, nodes in groups:
            # If 1.34 allocates anything for the pod, it asks even for the resources that a device plugin offers.
            asked = classes if rules.alpha_extended_resources and (own or self.claims) else own
            claims = (*wanted, extended.claim_for(pod.template, asked, rules)) if asked else wanted
            self._variant_of[nodes] = len(self.variants)
            self.variants.append(Variant(self.ledger.ask(claims), nodes))


def demand_of(pod: Pod, cluster: Cluster) -> Demand | Awaited | None:
    """Return None for a pod that needs no devices of this plugin."""
    classes = extended.provided_to(pod.template, cluster.objects, cluster.kubernetes)
    if not pod.template.spec.resource_claims and not classes:
        return None
    claims = claims_of(pod, cluster.objects)
    return claims if isinstance(claims, Awaited) else Demand(pod, cluster, claims, classes)
