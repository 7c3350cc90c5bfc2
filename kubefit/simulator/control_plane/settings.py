"""The options of one run, and which pods they ask to have explained."""

from dataclasses import dataclass, replace

from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import agreeing
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.schema.request import Order

_MOST_EXPLAINED_NODES = 1_000_000
"""The limit on explained pods multiplied by nodes."""


@dataclass(frozen=True)
class Settings:
    """The scheduler profiles and request options that one run uses."""

    profiles: Profiles
    seed: int = 0
    order: Order = "given"
    fixed_ties: bool = False
    explain: bool | frozenset[str] = False
    """True explains all pods. A set names pods and workloads as ``namespace/name``."""

    def unexplained(self) -> "Settings":
        return replace(self, explain=False)


def names_of(pod: Pod) -> tuple[str, ...]:
    """Return the names by which a request's `explain` can ask for a pod."""
    return pod.key, str(pod.workload), pod.workload.key


def should_explain(pod: Pod, wanted: bool | frozenset[str], server: ApiServer) -> bool:
    """Return True for a pod that is asked for and not explained yet, while the report has room."""
    history = server.history
    if isinstance(wanted, frozenset) and wanted.isdisjoint(names_of(pod)):
        return False
    if pod.key in history.explained:
        return False
    if len(history.explained) * len(server.cluster.nodes) >= _MOST_EXPLAINED_NODES:
        first = agreeing(len(history.explained), "pod is", f"{len(history.explained):,} pods are")
        history.warn("explain", f"Only the first {first} explained. Name fewer.")
        return False
    return True
