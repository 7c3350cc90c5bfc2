"""Answers whether every pod would get a node after `kubectl apply` of the apps."""

from typing import TypeVar

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.schema.questions import AppsRequest
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.change import Change
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.follow_up import follow_up
from kubefit.simulator.simulation.result import Result, WorkloadResult

R = TypeVar("R", bound=Request)


class Apps(Change[R]):
    """The question that applies manifests."""

    def __init__(self, context: SimulationContext[R]) -> None:
        super().__init__(context)
        # A change to a ConfigMap alone has to pass a gate, but it gives `compare` nothing to compare.
        # Nodes alone were meant as the snapshot.
        needs_more = context.request.kind != "apps" or context.apps.catalog.counts().keys() <= {"Node"}
        if needs_more and not context.request.what_if:
            context.apps.require_something()

    def solve(self, progress: Progress | None) -> Result:
        result, request = super().solve(progress), self.context.request
        # A prediction restarts nothing, so it would answer another question.
        if isinstance(request, AppsRequest) and not request.restart:
            result.follow_up = follow_up(request, result)
        return result

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        request = self.context.request
        return self.context.apps.roll_out(plane, only, restart=isinstance(request, AppsRequest) and request.restart)
