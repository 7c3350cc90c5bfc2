"""Keeps two pods from taking the same port of a node."""

from collections.abc import Hashable, Iterable, Sequence

from kubefit.scheduling.framework import Cause, Cycle, Filter, NodeFilter, Plugin, Rejection
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.holders import Holders


class NodePorts(Plugin):
    """Kubernetes' plugin for host ports."""

    name = "NodePorts"
    sizing = Sizing.NOWHERE

    def pods_seen(self, cycle: Cycle) -> int | None:
        return cycle.cluster.version if cycle.template.host_ports else None

    def filter(self, cycle: Cycle) -> Filter | None:
        wanted = cycle.template.host_ports
        if not wanted:
            return None
        rejections = [(port, _taken(f"{port.port}/{port.protocol}")) for port in wanted]

        def check(node: int, pods: Sequence[Pod]) -> Rejection | None:
            held = [port for pod in pods for port in pod.template.host_ports]
            return next((rejection for port, rejection in rejections if any(map(port.clashes, held))), None)

        suspects = cycle.cluster.ledger(_PortHolders).nodes_with(port.port for port in wanted)
        return NodeFilter(cycle.cluster, check, suspects)


class _PortHolders(Holders):
    def held_by(self, pod: Pod) -> Iterable[Hashable]:
        return [port.port for port in pod.template.host_ports]


def _taken(port: str) -> Rejection:
    detail = f"Each pod needs the host port {port} to itself, and another pod holds it."
    return Rejection.curable(reasons.PORTS, Cause(f"finds the host port {port} taken", detail))
