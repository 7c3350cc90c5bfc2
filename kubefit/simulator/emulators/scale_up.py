"""Works out what a cluster's own pools could add for the pods that a question leaves without a node."""

from pkgutil import resolve_name
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.text import counted, listed
from kubefit.simulator.control_plane import Progress
from kubefit.simulator.instance_types.prices import type_label
from kubefit.simulator.node_groups.pools import PoolObjects
from kubefit.simulator.node_groups.pools.labelled import by_pool
from kubefit.simulator.schema.questions import AppsRequest, PendingSection, PredictionRequest, PredictionSection
from kubefit.simulator.schema.report import ScaleUp
from kubefit.simulator.schema.request import Request, WorkloadChange
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.costs import Bill
from kubefit.simulator.simulation.follow_up import waiting_for_nodes
from kubefit.simulator.simulation.question import finishing
from kubefit.simulator.simulation.result import Result

_MOST_WORK, _FEWEST_NODES = 500_000, 250
"""The most that pods to place, times the cluster's nodes, may come to. A larger question is left to `prediction`."""


def add_scale_up(context: SimulationContext[Request], result: Result, progress: Progress | None) -> None:
    """Set `scale_up` on the result of `apps`, `horizontal` or `pending`, where the cluster has pools."""
    if result.fits or not (request := _as_prediction(context.request, result)):
        return
    snapshot, objects = context.snapshot, PoolObjects(context.snapshot.catalog, context.apps.catalog)
    work = sum(workload.desired for workload in result.workloads) * max(len(snapshot.nodes), _FEWEST_NODES)
    if work > _MOST_WORK or not (objects.node_pools or objects.providers or by_pool(snapshot.catalog.all(Node))):
        return
    if not waiting_for_nodes(result):
        return
    try:
        asked = SimulationContext(request, context.given_snapshot, as_autoscaled=True)
        prediction = resolve_name(asked.spec.runner)
        planned = prediction(asked).solve_without_advice(finishing(progress)) if asked.groups else None
    except InputError as error:  # The question that was asked has its answer all the same.
        result.plane.history.warn("scaleUp", f"What the cluster's pools could add is not known. {error}")
        return
    notices = asked.pool_notices
    if planned:
        result.scale_up = _scale_up(asked, planned)
        notices += Bill(asked, planned.plane.cluster).warnings()
    else:
        result.scale_up = ScaleUp(False, "No pool of the cluster can add a node.", {}, {}, None)
    for about, message, _ in notices:
        result.plane.history.warn(about, message)


def _as_prediction(request: Request, result: Result) -> PredictionRequest | None:
    """Return the prediction that places the same pods, if there is one. Nodes that were asked for rule it out."""
    if request.node_groups or (isinstance(request, AppsRequest) and request.restart):
        return None
    fields: dict[str, Any] = {name: getattr(request, name) for name in Request.__struct_fields__}
    fields |= {"kind": "prediction", "snapshot": [], "explain": False}
    if request.kind == "horizontal" and result.follow_up:
        return PredictionRequest(
            **fields, workloads=decode(result.follow_up.workloads or [], tuple[WorkloadChange, ...])
        )
    # `pending` gives the nodes itself, unless something stops the pools that manifests describe.
    is_stopped = isinstance(own := result.section, PendingSection) and not own.nodes
    is_stopped = is_stopped and result.follow_up is not None and not result.follow_up.node_groups
    return PredictionRequest(**fields) if request.kind == "apps" or is_stopped else None


def _scale_up(context: SimulationContext[PredictionRequest], planned: Result) -> ScaleUp:
    pools = context.node_groups.pools
    is_karpenter = all(isinstance(pool.about, ObjectRef) and pool.about.kind == "NodePool" for pool in pools)
    if not isinstance(plan := planned.section, PredictionSection):
        who = "Karpenter" if is_karpenter else "The cluster's pools"
        if planned.workloads and not any(workload.missing for workload in planned.workloads):
            who += " could make room for these pods, but"
            return ScaleUp(False, f"{who} not for all of the cluster's. {planned.headline}", {}, {}, None)
        return ScaleUp(False, f"{who} could not make room. {planned.headline}", {}, {}, None)
    nodes = {name: count for name, count in plan.nodes.items() if count}
    totals = {pool: sum(nodes.get(own.group.name, 0) for own in pool.sources) for pool in pools}
    used = {pool: total for pool, total in totals.items() if total}
    # The group of a pool that has one type is named after the pool, which would not say what the nodes are.
    types = {pool.name: type_label(pool.sources[0].node(0)) for pool in used if len(used) == len(pool.sources) == 1}
    what = listed((f"{count:,} {types.get(name) or name}" for name, count in nodes.items()), most=6)
    who = listed(pool.title for pool in used) or "the pools"
    message = f"{who[0].upper()}{who[1:]} could add {counted(plan.total, 'node')} to make room: {what}"
    costs = Bill(context, planned.plane.cluster).costs()
    message += f", for {costs.in_words(plan.cost)} at {costs.basis}." if costs and plan.cost is not None else "."
    if any(pool.weight is None and not pool.limits for pool in used) and not is_karpenter:
        message += " That takes an autoscaler, and a maximum size that allows it."
    return ScaleUp(True, message, {pool.name: total for pool, total in used.items()}, nodes, plan.cost)
