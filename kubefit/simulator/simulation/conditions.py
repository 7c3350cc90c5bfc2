"""Checks a request's `survive` and `maxUtilization`."""

from collections.abc import Mapping

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.simulator.devices import usage_of
from kubefit.simulator.schema.questions import FailureDomain
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext


def check_conditions(
    context: SimulationContext[Request], survive: FailureDomain | None, max_utilization: Mapping[str, float]
) -> None:
    if not max_utilization and survive != "zone":
        return
    models = context.model_nodes
    if survive == "zone" and not any(node.zone for node in (*models.nodes.nodes, *context.snapshot.nodes.values())):
        raise InputError("no node has a zone. Give the node groups `zones`.", object="request", field="survive")
    known = set(usage_of(models))
    if not known.issuperset(max_utilization):
        known |= set(usage_of(context.snapshot.state.cluster.fork()))
    for resource in max_utilization:
        if resource not in known:
            problem = f'no node or node group has "{resource[:80]}".{did_you_mean(resource, sorted(known))}'
            raise InputError(problem, object="request", field="maxUtilization")
