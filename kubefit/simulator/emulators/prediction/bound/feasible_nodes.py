"""Finds the nodes a pod could use under any plan. The lower bound uses this."""

from collections.abc import Hashable, Iterable
from random import Random

import numpy as np

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.objects.node import HOSTNAME, ZONE
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.selectors import Selector
from kubefit.scheduling.plugins.dynamic_resources.filtering import ClaimFilter
from kubefit.scheduling.plugins.inter_pod_affinity import InterPodAffinity
from kubefit.scheduling.plugins.inter_pod_affinity.terms import BoundTerms, Rule, terms_of
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.scheduling.plugins.pod_topology_spread import PodTopologySpread
from kubefit.scheduling.plugins.pod_topology_spread.constraints import Constraint, constraints_of
from kubefit.simulator.emulators.prediction.bound.dry_run import DemandDryRun


def alike(pods: Iterable[Pod]) -> list[list[Pod]]:
    """Group the pods into sets that every filter treats the same."""
    sets: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        own_claims = pod.template.spec.volumes and any(volume.ephemeral for volume in pod.template.spec.volumes)
        key = pod.template, tuple(pod.annotations.items()), pod.only_node, pod.name if own_claims else ""
        sets.setdefault(key, []).append(pod)
    return list(sets.values())


class FeasibleNodes:
    """A finder of the nodes that a pod could use. It runs the filters with only the pods that never move."""

    def __init__(self, dry_run: DemandDryRun, cluster: Cluster) -> None:
        self._dry_run, self._cluster = dry_run, cluster
        self._today = dry_run.plane.snapshot.state.cluster.fork()
        self._random = Random(0)
        incoming = {
            term
            for template in {pod.template for pod in (*dry_run.wanted, *dry_run.pending)}
            for term in terms_of(template)
        }
        self._wide_bans = [
            term
            for term in {*incoming, *dry_run.plane.cluster.ledger(BoundTerms).counts.shared}
            if term.rule is Rule.ANTI_AFFINITY and term.key != HOSTNAME
        ]

    def cycle(self, pod: Pod) -> Cycle:
        return Cycle(self._cluster, self._dry_run.plane.settings.profiles.of(pod), pod, self._random)

    def nodes(self, cycle: Cycle, *, with_room: bool) -> Mask:
        """Return the only nodes that could ever take the pod. Rules that more pods or nodes might meet are skipped."""
        mask = self._cluster.nodes.everywhere()
        for plugin, node_filter in cycle.filters:
            if plugin.name == PodTopologySpread.name:
                for constraint in _hard_spread(cycle):
                    mask &= constraint.column.has_key
            elif not with_room and (plugin.name == NodeResourcesFit.name or plugin in cycle.profile.transformers):
                continue  # Room is counted elsewhere. A transformer's, such as a reservation, may be yet to come.
            elif isinstance(node_filter, ClaimFilter):
                mask &= ~node_filter.rejected | node_filter.undecided | node_filter.may_free_a_claim
            elif not plugin.waits_for_pods or (plugin.name == InterPodAffinity.name and self._is_local(cycle.pod)):
                mask &= ~node_filter.rejected
        return mask

    def is_sure_of(self, cycle: Cycle, samples: range) -> bool:
        """Return whether, in any state of the cluster, one of a new set of these sample nodes would take the pod."""
        if cycle.error or any(
            isinstance(rule, ClaimFilter) and rule.depends_on_other_nodes for _, rule in cycle.filters
        ):
            return False
        takers = np.flatnonzero(self.nodes(cycle, with_room=True)[samples.start : samples.stop]) + samples.start
        others = {plugin.name for plugin, _ in cycle.filters if plugin.waits_for_pods} - {InterPodAffinity.name}
        if not len(takers) or not self._is_local(cycle.pod) or not others <= {PodTopologySpread.name}:
            return False
        rules = _hard_spread(cycle)
        wide = [constraint for constraint in rules if constraint.rule.topology_key != HOSTNAME]
        if not wide:
            return bool(rules) or not others
        # The emptiest zone always has room under the rule, so it is enough to have a node for every zone.
        zones = wide[0].column.codes
        taker_zones = set(zones[takers].tolist())
        covered = taker_zones >= set(zones[wide[0].counted].tolist()) and len(taker_zones) >= wide[0].rule.min_domains
        return len(wide) == 1 and wide[0].rule.topology_key == ZONE and covered

    def most_in_a_zone(self, cycle: Cycle, count: int, present: Mask) -> int:
        """Return how many of `count` replicas one zone can hold if none is preempted. All plans have `present`."""
        template, most = cycle.template, count
        if any(plugin.name == InterPodAffinity.name for plugin, _ in cycle.filters):
            for term in terms_of(template):
                repels = term.rule is Rule.ANTI_AFFINITY and term.key == ZONE
                itself = repels and term.matches(template, self._cluster.objects, incoming=False)
                if itself and self._selects_only(term.selector, template.namespace, count):
                    most = 1
        for constraint in _hard_spread(cycle):
            itself = constraint.rule.topology_key == ZONE and constraint.counts(template)
            if itself and self._selects_only(constraint.selector, template.namespace, count):
                zones = max(
                    len(set(constraint.column.codes[constraint.counted & present].tolist())),
                    constraint.rule.min_domains,
                )
                most = min(most, (count + (zones - 1) * constraint.rule.max_skew) // zones)
        return most

    def _selects_only(self, selector: Selector | None, namespace: str, count: int) -> bool:
        """Return whether the selector matches all `count` pods of one workload, and no others that affect the skew."""
        assert selector is not None
        running = self._today.count_pods(selector, namespace, lambda _: True)
        return not running and list(self._dry_run.arrivals.by_node(selector, namespace, lambda _: True).values()) == [
            count
        ]

    def _is_local(self, pod: Pod) -> bool:
        """Return whether inter-pod affinity only keeps this pod from sharing a node with certain pods."""
        template, objects = pod.template, self._cluster.objects
        for term in terms_of(template):
            if term.rule is Rule.AFFINITY or (term.rule is Rule.ANTI_AFFINITY and term.key != HOSTNAME):
                return False
        return not any(term.matches(template, objects, incoming=False) for term in self._wide_bans)


def _hard_spread(cycle: Cycle) -> list[Constraint]:
    """Return the pod's own DoNotSchedule spread constraints, if its profile enforces them."""
    if all(plugin.name != PodTopologySpread.name for plugin, _ in cycle.filters):
        return []
    return constraints_of(cycle, (), "DoNotSchedule", needs_all_keys=True)
