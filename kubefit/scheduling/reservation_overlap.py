"""Avoids counting resources twice when a pod runs inside a Koordinator reservation."""

from collections.abc import Sequence

from kubefit.scheduling.node_table import NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW, NodeTable
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import CPU, MEMORY, PODS

Overlap = dict[int, int]
"""The amounts that would be counted twice on one node, by row of `Cluster.requested`."""

_NON_ZERO_ROWS = {CPU: [NON_ZERO_CPU_ROW], MEMORY: [NON_ZERO_MEMORY_ROW]}


def overlap_among(pods: Sequence[Pod], nodes: NodeTable) -> Overlap | None:
    """Return what both a placeholder and the pods inside it request, or None if no placeholder admits pods."""
    reservations = [(pod, list(filter(pod.reserved_for, pods))) for pod in pods if pod.reserved_for]
    overlap: Overlap = {}
    for placeholder, inside in reservations:
        for resource, held in placeholder.template.requests.items():
            if resource in nodes.rows and resource != PODS:
                shared = min(held, sum(pod.template.requests.get(resource, 0) for pod in inside))
                for row in (nodes.rows[resource], *_NON_ZERO_ROWS.get(resource, ())):
                    overlap[row] = overlap.get(row, 0) + shared
    return overlap if reservations else None
