"""Warns of a plan that may be large only because no node group reaches a zone that pods must spread to."""

from collections.abc import Iterator

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.node import ZONE
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import listed
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.simulation.result import Result
from kubefit.simulator.simulation.zones import zones_of


def missing_zone_notices(result: Result, options: NodeGroupOptions) -> Iterator[Notice]:
    """Yield at most one warning, for a plan that is above its lower bound.

    The search can make room in such a zone only by adding so many nodes elsewhere that other pods leave it alone.
    """
    spreading = [own for own in result.workloads if own.desired > 1 and own.sample and _must_spread(own.sample)]
    if not spreading:
        return
    nodes = result.plane.cluster.nodes
    offered = {zone for group in options.choices for zone in zones_of(options.sources[group])}
    for workload in spreading:
        used = {nodes.nodes[nodes.position[name]].zone for name in workload.on_nodes}
        if missing := sorted(zone for zone in used if zone and zone not in offered):
            message = f"No group can add a node in {listed(missing)}, and {workload.name} must have pods there."
            yield Notice("nodeGroups", f"{message} The plan may be much smaller if a group's `zones` has every zone.")
            return


def _must_spread(pod: Pod) -> bool:
    spec = pod.template.spec
    hard = [rule for rule in spec.topology_spread_constraints if rule.is_hard]
    apart = spec.affinity.pod_anti_affinity.required
    return ZONE in (*(rule.topology_key for rule in hard), *(term.topology_key for term in apart))
