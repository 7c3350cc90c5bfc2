"""Says why the pools that a prediction chooses from cannot add the nodes that it needs."""

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import counted, listed
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.emulators.prediction.plans import Counts
from kubefit.simulator.node_groups.pools.pool import amount_in_words
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext


def require_groups(context: SimulationContext[Request]) -> None:
    if context.groups:
        return
    reasons = [
        f"{pool.notices[-1].about}: {pool.notices[-1].message}" for pool in context.node_groups.pools if pool.notices
    ]
    why = "no pool of the cluster can add one." if reasons else "the cluster has no NodePool and no labelled node pool."
    problem = f"is missing. A prediction needs at least one type of node to add, and {why}"
    raise InputError(" ".join([problem, *reasons[:3]]), object="request", field="nodeGroups")


def limits_in_words(options: NodeGroupOptions, nearest: Counts, unlimited: Counts, proven: bool) -> str:
    """Name the limits that stop the `nearest` plan, and say how high they must be for the `unlimited` one."""
    stopping, raised = [], []
    for (pool, name), limit in options.pool_limits.items():
        over, left = -limit.left_after(enumerate(unlimited)), limit.left_after(enumerate(nearest))
        if over > 0 or any(nearest[group] and amount > left for group, amount in limit.usage.items()):
            stopping.append(pool.limit_in_words(name))
        if over > 0:
            raised.append(f"{amount_in_words(name, pool.used[name] + limit.left + over)} for {pool.title}")
    lead = "No plan exists" if proven else "The search found no plan"
    enough = f"With a limit of {listed(raised)}, {counted(sum(unlimited), 'more node')} would make room."
    return f"{lead} within {', and '.join(stopping)}. {enough}"
