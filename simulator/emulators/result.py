"""What one run of a question came to."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from scheduling.cluster import Cluster
from scheduling.framework.diagnosis import Failure
from scheduling.objects.pod import Pod
from simulator.controllers.api_server import ApiServer
from simulator.controllers.claims import attached_to_one_node
from simulator.controllers.control_plane import Attempt, ControlPlane
from simulator.controllers.controller import Controller
from simulator.controllers.history import Preemption


@dataclass
class Tally:
    """How far one workload got."""

    ref: str
    desired: int
    on_nodes: Counter[str]
    failure: Failure | None = None
    """Why it got no further."""
    extra: dict[str, Any] = field(default_factory=dict)
    """More fields for its entry in the report."""
    sample: Pod | None = None
    """One of its pods: the one that `failure` is about, if that was created."""
    first_unplaced: Pod | None = None

    @classmethod
    def of(cls, controller: Controller, plane: ControlPlane) -> "Tally":
        pods = controller.counted()
        tally = cls(controller.ref, controller.desired, Counter([pod.node for pod in pods if pod.node]))
        tally.sample = pods[-1] if pods else controller.sample()
        if tally.missing:
            tally.failure = plane.failure_of(controller.ref)
            if waiting := plane.waiting(controller.ref):
                tally.blame(waiting[0])
        if len(tally.on_nodes) > 1:
            _doubt_sharing(pods[0], pods[-1], plane.server)
        if controller.peak is not None:
            tally.extra["rollout"] = {"peak": controller.peak, "stuck": bool(tally.missing)}
        return tally

    def blame(self, attempt: Attempt) -> None:
        """Make this the pod that the report speaks of, unless there is one."""
        if self.first_unplaced is None:
            self.sample = self.first_unplaced = attempt.pod
            self.failure = attempt.failure

    @property
    def placed(self) -> int:
        return sum(self.on_nodes.values())

    @property
    def missing(self) -> int:
        return max(0, self.desired - self.placed)

    @property
    def name(self) -> str:
        """``shop/web``."""
        return self.ref.partition("/")[2]


def _doubt_sharing(one: Pod, other: Pod, server: ApiServer) -> None:
    shared = [name for name in one.claim_names if name in other.claim_names]
    for name in attached_to_one_node(shared, one.namespace, server.cluster.objects):
        message = f"Its pods are on several nodes, but their claim {name} is ReadWriteOnce. Some may never start."
        server.history.warn(one.workload, message)


@dataclass
class Result:
    plane: ControlPlane
    """As the run left it."""
    before: Cluster
    """A fork of the cluster from when it had settled."""
    tallies: list[Tally]
    verdict: bool | None = None
    """Set by a question for which `fits` means something other than every pod having a node."""
    headline: str | None = None
    """Set by a question whose summary begins with something other than the count of pods."""
    sections: dict[str, Any] = field(default_factory=dict)
    """The report's fields that belong to this kind of question."""
    stuck_before: frozenset[str] = frozenset()
    """Pods that belong under `pending` although their workload has a tally."""
    start: ControlPlane | None = None
    """A fork from just before the change, for a question that can try it again."""

    @property
    def stranded(self) -> list[Preemption]:
        """The running pods that the question left without a node."""
        return stranded_among(self.plane.server.history.preemptions, self.plane.server)

    @property
    def shortfall(self) -> int:
        """How many pods are left without a node."""
        return sum(tally.missing for tally in self.tallies) + len(self.stranded)

    @property
    def fits(self) -> bool:
        return not self.shortfall if self.verdict is None else self.verdict


def stranded_among(preemptions: Iterable[Preemption], server: ApiServer) -> list[Preemption]:
    """Those whose victim has no node now. Placeholders, of negative priority, do not count."""
    return [
        each
        for each in preemptions
        if not each.while_settling and each.victim.template.priority >= 0 and not each.victim.terminating
        if not each.made_again
        or ((successor := server.pods_of(each.victim.workload).get(each.victim.name)) and not successor.node)
    ]
