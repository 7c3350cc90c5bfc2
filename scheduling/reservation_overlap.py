"""Avoids counting resources twice when a pod runs inside a Koordinator reservation."""

from collections.abc import Sequence

from scheduling.node_table import NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW, NodeTable
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import CPU, MEMORY, PODS

Overlap = dict[int, int]
"""By row of the node's requested amounts."""

_NON_ZERO_ROWS = {CPU: [NON_ZERO_CPU_ROW], MEMORY: [NON_ZERO_MEMORY_ROW]}


def overlap_among(pods: Sequence[Pod], nodes: NodeTable) -> Overlap | None:
    """What both a placeholder and its borrowers ask for on one node. None if it has no placeholder that lends."""
    lenders = [(pod, list(filter(pod.reserved_for, pods))) for pod in pods if pod.reserved_for]
    overlap: Overlap = {}
    for lender, borrowers in lenders:
        for resource, held in lender.template.requests.items():
            if resource in nodes.rows and resource != PODS:
                lent = min(held, sum(pod.template.requests.get(resource, 0) for pod in borrowers))
                for row in (nodes.rows[resource], *_NON_ZERO_ROWS.get(resource, ())):
                    overlap[row] = overlap.get(row, 0) + lent
    return overlap if lenders else None
