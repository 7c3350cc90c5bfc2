"""The questions that make one change to a settled cluster, and can say what would help where it does not fit."""

from abc import abstractmethod

from scheduling.framework.profile import Profiles
from simulator.controllers.control_plane import ControlPlane, Progress
from simulator.emulators.advice import advise
from simulator.emulators.question import Question, finishing
from simulator.emulators.result import Result, Tally


class Change(Question):
    @abstractmethod
    def make(self, plane: ControlPlane, only: str | None = None) -> list[Tally]:
        """Make the change, or the part that concerns one workload. The apps' other objects are stored already."""

    def take_back(self, plane: ControlPlane, start: ControlPlane, workload: str) -> None:
        delete_new_pods(plane, start, workload)

    def run(self, seed: int, progress: Progress | None, profiles: Profiles | None = None) -> Result:
        plane = self.study.settled(seed, progress, profiles=profiles)
        before = plane.server.cluster.fork()
        plane.server.apply(self.study.apps.objects)
        start = plane.fork()
        return Result(plane, before, self.make(plane), start=start)

    def solve(self, progress: Progress | None) -> Result:
        result = super().solve(progress)
        advise(self, result, result.tallies, finishing(progress))
        return result


def delete_new_pods(plane: ControlPlane, start: ControlPlane, workload: str) -> None:
    server, kept = plane.server, start.server.snapshot.catalog.entries
    earlier = start.server.pods_of(workload)
    for pod in list(server.pods_of(workload).values()):
        if pod.name not in earlier and ("Pod", pod.namespace, pod.name) not in kept:
            server.delete(pod)
