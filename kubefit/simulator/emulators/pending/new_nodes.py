"""Finds the nodes that it would take to place the pending pods, by asking `prediction`."""

from typing import Any

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane import Progress
from kubefit.simulator.emulators.prediction import Prediction
from kubefit.simulator.schema.questions import NeededGroup, NeededNodes, PendingRequest, PredictionRequest
from kubefit.simulator.schema.request import NodeGroup, Request
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.result import Result


def nodes_for(
    context: SimulationContext[PendingRequest],
    result: Result,
    waiting: list[Pod],
    progress: Progress | None,
) -> tuple[NeededNodes | None, set[str]]:
    """Return the nodes to add, and those of the waiting pods that they would place. It is None if they place none."""
    if (follow_up := result.follow_up) is None:
        return None, set()
    groups = msgspec.convert(follow_up.node_groups or (), tuple[NodeGroup, ...]) or context.request.node_groups
    fields: dict[str, Any] = {name: getattr(context.request, name) for name in Request.__struct_fields__}
    fields |= {"kind": follow_up.kind, "snapshot": [], "node_groups": groups, "explain": False}
    try:
        asked = SimulationContext(PredictionRequest(**fields), context.snapshot, as_autoscaled=True)
        question = Prediction(asked)
    except InputError as error:  # As where only some of the groups have a price. The causes stand all the same.
        result.plane.history.warn("nodeGroups", f"The nodes that would help could not be worked out. {error}")
        return None, set()
    planned = question.solve(progress)
    plan, pods_of = planned.section, planned.plane.pods_of
    helped = {pod.key for pod in waiting if (now := pods_of(pod.workload).get(pod.name)) and now.node}
    if plan is None or not plan.total or not helped:
        return None, set()
    used = [NeededGroup(name, count, asked.groups[name].group.like) for name, count in plan.nodes.items() if count]
    return NeededNodes(plan.total, len(helped), used), helped
