"""Room that a stand-in holds and other pods then use. The node is charged for it once."""

from collections.abc import Sequence

from scheduling.node_table import NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW, NodeTable
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import CPU, MEMORY, PODS

Loans = dict[int, int]
"""By row of the node's requested amounts."""

_NON_ZERO_ROWS = {CPU: [NON_ZERO_CPU_ROW], MEMORY: [NON_ZERO_MEMORY_ROW]}


def loans_among(pods: Sequence[Pod], nodes: NodeTable) -> Loans | None:
    """What both a stand-in and its borrowers ask for on one node. None if it has no stand-in that lends."""
    lenders = [(pod, list(filter(pod.lends_to, pods))) for pod in pods if pod.lends_to]
    loans: Loans = {}
    for lender, borrowers in lenders:
        for resource, held in lender.template.requests.items():
            if resource in nodes.rows and resource != PODS:
                lent = min(held, sum(pod.template.requests.get(resource, 0) for pod in borrowers))
                for row in (nodes.rows[resource], *_NON_ZERO_ROWS.get(resource, ())):
                    loans[row] = loans.get(row, 0) + lent
    return loans if lenders else None
