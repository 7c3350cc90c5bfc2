"""Reads the `nodes` and the `selector` of a request."""

from collections.abc import Mapping, Sequence

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.selectors import Selector


def chosen_nodes(nodes: Mapping[str, Node], names: Sequence[str], labels: Labels | None) -> list[Node]:
    """Return the nodes with these names or these labels, or all if neither is given."""
    if names and labels:
        raise InputError("takes nodes or a selector, not both.", object="request", field="selector")
    for name in names:
        if name not in nodes:
            problem = f'the cluster has no node "{name[:80]}".{did_you_mean(name, nodes)}'
            raise InputError(problem, object="request", field="nodes")
    if names:
        return [nodes[name] for name in dict.fromkeys(names)]
    selector = Selector.of(labels or {})
    chosen = [node for node in nodes.values() if selector.matches(node.labels)]
    if labels and not chosen:
        raise InputError(f"no node has the labels {str(selector)[:200]}.", object="request", field="selector")
    return chosen
