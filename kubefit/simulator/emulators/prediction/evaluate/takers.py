"""Narrows a catalogue to the few groups whose new nodes are worth trying for a pod."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from kubefit.scheduling.arrays import Floats, Mask
from kubefit.scheduling.objects.node import HOSTNAME, ZONE
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.inter_pod_affinity.terms import terms_of
from kubefit.simulator import devices
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.simulation.measure import Limit

_MOST_TAKERS = 12
_OF_A_KIND = 2


def parts_of_a_node(pod: Pod, demand: Demand) -> dict[Limit, Floats]:
    """Return, by limit and then by group, the part of an empty node that the pod takes. It may be over 1."""
    size = demand.measure.size(pod)
    return {limit: amount / demand.room_by_group(limit).clip(1e-9) for limit, amount in size.items()}


def roomiest_first(pod: Pod, demand: Demand, options: NodeGroupOptions) -> list[int]:
    """Return the groups that may add nodes, those with room for the most such pods first."""
    parts = np.max([np.zeros(len(options.groups)), *parts_of_a_node(pod, demand).values()], axis=0)
    return [group for group in parts.argsort(kind="stable").tolist() if options.most[group]]


def worth_trying(pod: Pod, groups: Iterable[int], demand: Demand, options: NodeGroupOptions) -> Iterator[int]:
    """Yield those of these groups that could ever take the pod.

    What else may keep it off a new node is where other pods are. That is the same for all groups in the same domains,
    so the first few of those speak for the rest.
    """
    nodes, dry_run = demand.cluster.nodes, demand.dry_run
    could_take = dry_run.best_by_group(_could_take(pod, demand))
    keys = {ZONE, *(rule.topology_key for rule in pod.template.spec.topology_spread_constraints)}
    keys |= {term.key for term in terms_of(pod.template)}
    columns = [nodes.label(key).codes for key in sorted(keys - {HOSTNAME})]
    kinds: list[Hashable] = []
    for group in filter(could_take.__getitem__, groups):
        samples = dry_run.sample_positions(group)
        domains = (column[samples.start : samples.stop].tobytes() for column in columns)
        kind = options.sources[group].group.nodes_per_switch, *domains
        if kinds.count(kind) < _OF_A_KIND:
            kinds.append(kind)
            yield group
            if len(kinds) == _MOST_TAKERS:
                return


def _could_take(pod: Pod, demand: Demand) -> Mask:
    pod, nodes, spec = devices.without_allocations(pod), demand.cluster.nodes, pod.template.spec
    mask = demand.feasible_nodes.nodes(demand.feasible_nodes.cycle(pod), with_room=True)
    if mask[demand.dry_run.existing :].any() or not (pod.claim_names or spec.resource_claims):
        return mask
    # The dry run may lack the claims of this very pod.
    mask = nodes.selected_by(pod.template) & ~nodes.barred_by_taints(spec.tolerations)
    for limit, amount in demand.measure.size(pod).items():
        mask &= demand.free(limit) >= amount
    return mask
