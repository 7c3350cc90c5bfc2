"""Would `kubectl apply` of these get every pod a node?"""

from simulator.controllers.control_plane import ControlPlane, Progress
from simulator.emulators.application import Application
from simulator.emulators.question import Question
from simulator.emulators.result import Result, Tally
from simulator.emulators.study import Study


class Apps(Question):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        study.apps.require_something()
        study.apps.check()

    def run(self, seed: int, progress: Progress | None) -> Result:
        return deploy(self.study.apps, self.study.settled(seed, progress))


def deploy(apps: Application, plane: ControlPlane) -> Result:
    before = plane.server.cluster.fork()
    controllers = apps.apply(plane.server)
    plane.run(controllers)
    return Result(plane, before, [Tally.of(controller, plane) for controller in controllers])


QUESTION = Apps
