"""Would `kubectl apply` of these get every pod a node?"""

from simulator.controllers.control_plane import ControlPlane
from simulator.emulators.application import Application
from simulator.emulators.change import Change
from simulator.emulators.result import Result, Tally
from simulator.emulators.study import Study


class Apps(Change):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        study.apps.require_something()
        study.apps.check()

    def make(self, plane: ControlPlane, only: str | None = None) -> list[Tally]:
        return _roll_out(self.study.apps, plane, only)


def deploy(apps: Application, plane: ControlPlane) -> Result:
    before = plane.server.cluster.fork()
    plane.server.apply(apps.objects)
    return Result(plane, before, _roll_out(apps, plane))


def _roll_out(apps: Application, plane: ControlPlane, only: str | None = None) -> list[Tally]:
    controllers = apps.controllers(plane.server, only)
    plane.run(controllers)
    return [Tally.of(controller, plane) for controller in controllers]


QUESTION = Apps
