"""Resizes pods in order: in place where there is room, and otherwise by moving."""

from dataclasses import dataclass
from random import Random

from kubefit.scheduling import kernels
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.arrival import in_arrival_order
from kubefit.simulator.control_plane.resizing import grows
from kubefit.simulator.simulation.question import finishing

_PODS_BETWEEN_REPORTS = 32


@dataclass(eq=False)
class Resize:
    """One pod's resize and its outcome."""

    old: Pod
    """The pod as it was when the question began."""
    new: Pod
    """The pod at its new size, without a node or devices."""
    has_new_rules: bool = False
    """Whether its scheduling rules change. If so, it may stay only on a node that meets them."""
    why_replaced: str | None = None
    """Why the API server would refuse to resize it in place."""
    done: bool = False
    failure: Failure | None = None


class Resizer:
    """A runner of resizes on a control plane, which tries each in place before it moves the pod."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._server = plane, plane.server
        self._progress = plane.progress
        self._tried = self._done = self._total = 0

    def run(self, resizes: list[Resize]) -> None:
        """Resize the pods. Those that shrink go first, and all that can stay do so before any pod moves."""
        plane, cluster = self._plane, self._plane.cluster
        self._total = len(resizes)
        kernels.expect(len(resizes), len(cluster.nodes))
        by_pod = {resize.new: resize for resize in resizes}
        arrived = in_arrival_order(list(by_pod), plane.settings.order, cluster, Random(f"resize {plane.settings.seed}"))
        queue = [by_pod[pod] for pod in plane.scheduler.in_queue_order(arrived)]
        plane.progress = None
        for resize in sorted(queue, key=_frees_nothing):
            # One that must be replaced to shrink goes now, so that others may grow into its room.
            self._try(resize, may_move=bool(resize.why_replaced) and not grows(resize.old, resize.new))
        # A pod that moves leaves room behind, perhaps for one that was turned down before.
        while queue := [resize for resize in queue if not resize.done]:
            if not sum(self._try(resize, may_move=True) for resize in queue):
                break
        plane.progress = finishing(self._progress)

    def _try(self, resize: Resize, *, may_move: bool) -> bool:
        self._tried += 1
        if self._progress and not self._tried % _PODS_BETWEEN_REPORTS:
            self._progress(self._done, self._total)
        # It may have been preempted since, by a pod that grew.
        current = self._server.pods_of(resize.old.workload).get(resize.old.name)
        if current is None:
            return False
        if refusal := self._plane.resize_refusal(current, resize.new):
            resize.failure = refusal
        else:
            if not resize.why_replaced:
                resize.done = self._plane.resize_in_place(current, resize.new, has_new_rules=resize.has_new_rules)
            if may_move and not resize.done:
                resize.failure = self._plane.resize_by_moving(current, resize.new)
                resize.done = resize.failure is None
        self._done += resize.done
        return resize.done


def _frees_nothing(resize: Resize) -> tuple[bool, bool]:
    """Return a sort key that puts pods that only shrink first, and then those that shrink in some resource."""
    return grows(resize.old, resize.new), not grows(resize.new, resize.old)
