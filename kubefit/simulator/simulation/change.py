"""The questions that make one change to a settled cluster, and can say what would help where it does not fit."""

from abc import abstractmethod
from typing import TypeVar

from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.advice import advise
from kubefit.simulator.simulation.question import Question, finishing
from kubefit.simulator.simulation.release import Release
from kubefit.simulator.simulation.result import Result, WorkloadResult

R = TypeVar("R", bound=Request)


class Change(Question[R]):
    """A question that applies one change, and can apply it again to find advice."""

    @abstractmethod
    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        """Make the change, or the part that concerns one workload. The apps' other objects are stored already."""

    def undo(self, plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
        delete_new_pods(plane, start, workload)

    def run(self, seed: int, progress: Progress | None, profiles: Profiles | None = None) -> Result:
        plane = self.context.settled(seed, progress, profiles=profiles)
        before = plane.cluster.fork()
        plane.apply(self.context.apps.objects, self.context.apps.submissions)
        start = plane.fork()
        return Result(plane, before, self.apply(plane), start=start)

    def solve(self, progress: Progress | None) -> Result:
        result = super().solve(progress)
        advise(self, result, result.workloads, finishing(progress))
        return result


def delete_new_pods(plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
    server, kept = plane.server, start.snapshot.catalog.entries
    earlier = start.pods_of(workload)
    for pod in list(server.pods_of(workload).values()):
        if pod.name not in earlier and ("Pod", pod.namespace, pod.name) not in kept:
            server.delete(pod)


def deploy(apps: Release, plane: ControlPlane) -> Result:
    """Apply the apps to a settled cluster, and roll them out."""
    before = plane.cluster.fork()
    plane.apply(apps.objects, apps.submissions)
    return Result(plane, before, apps.roll_out(plane))
