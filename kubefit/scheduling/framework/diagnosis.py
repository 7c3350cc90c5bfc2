"""Explains a cycle's outcome, both in kube-scheduler's words and in plain ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.framework.cycle import Cycle, Rejected
from kubefit.scheduling.framework.filters import Cause, Rejection
from kubefit.scheduling.text import counted

_NODE = "{node}"


@dataclass(frozen=True)
class Failure:
    """The reasons why a pod could not be scheduled."""

    message: str
    """The FailedScheduling text."""
    causes: tuple[Cause, ...]
    """The causes in plain words. Those of the nodes that passed the most filters come first."""
    reasons: dict[str, int] = field(default_factory=dict)
    """How many nodes gave each reason."""
    plugins: frozenset[str] = frozenset()
    """The plugins that were first to reject some node."""
    waits_for_pods: bool = False
    """Whether another pod's arrival could cure it."""
    nodes_could_help: bool = True
    """Whether the pod reached the filters, so that more nodes might help."""

    @classmethod
    def before_filters(cls, message: str, cause: Cause) -> "Failure":
        return cls(message, (cause,), nodes_could_help=False)

    @property
    def telling_causes(self) -> list[Cause]:
        """Return the causes without those that go without saying, unless there are no others."""
        return [cause for cause in self.causes if not cause.goes_without_saying] or list(self.causes)


@dataclass(frozen=True)
class Explanation:
    """The feasible nodes with their scores by plugin, and the reasons why each other node was rejected."""

    feasible: list[str]
    reasons: dict[str, list[str]]
    scores: dict[str, dict[str, int]]


def count_reasons(groups: Iterable[tuple[Rejection, Ints]], names: Sequence[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for rejection, nodes in groups:
        for reason in rejection.reasons:
            if _NODE in reason:
                counts.update(reason.replace(_NODE, names[node]) for node in nodes.tolist())
            elif len(nodes):
                counts[reason] += len(nodes)
    return counts


def unavailable(total: int, counts: Counter[str]) -> str:
    """Return the "0/N nodes are available" message. Upstream sorts entries as strings, so "10 …" precedes "2 …"."""
    return f"0/{total} nodes are available: {', '.join(sorted(f'{n} {reason}' for reason, n in counts.items()))}."


def diagnose(cycle: Cycle, post_filter: Sequence[str]) -> Failure:
    total = cycle.cluster.node_count
    groups = list(cycle.rejected())
    counts = count_reasons(((group.rejection, group.nodes) for group in groups), cycle.cluster.nodes.names)
    if cycle.refusal:
        message = f"0/{total} nodes are available: {', '.join(cycle.refusal.reasons)}."
    else:
        message = unavailable(total, counts)
    return Failure(
        message=f"{message} {', '.join(post_filter)}".rstrip(),
        causes=_causes(groups),
        reasons=dict(counts),
        plugins=frozenset(group.plugin.name for group in groups),
        waits_for_pods=any(group.plugin.waits_for_pods for group in groups),
        nodes_could_help=cycle.refusal is None,
    )


def causes_among(cycle: Cycle, nodes: Mask) -> tuple[Cause, ...]:
    """Return the causes for which these nodes were rejected, ignoring all other nodes."""
    groups = (group._replace(nodes=group.nodes[nodes[group.nodes]]) for group in cycle.rejected())
    return _causes([group for group in groups if len(group.nodes)])


def explain(cycle: Cycle) -> Explanation:
    names = cycle.cluster.nodes.names
    feasible = np.flatnonzero(cycle.feasible)
    reasons = {
        node: [reason.replace(_NODE, names[node]) for reason in group.rejection.reasons]
        for group in cycle.rejected()
        for node in group.nodes.tolist()
    }
    columns = {plugin: scores[feasible].tolist() for plugin, scores in cycle.weighted_scores().items()}
    feasible_names = [names[node] for node in feasible.tolist()]
    return Explanation(
        feasible=feasible_names,
        reasons={names[node]: reasons[node] for node in sorted(reasons)},
        scores={
            name: dict(zip(columns, row, strict=True))
            for name, row in zip(feasible_names, zip(*columns.values(), strict=True), strict=False)
        },
    )


def plain_cause(plugin: str, rejection: Rejection, node_count: int) -> Cause:
    """Return a generic cause for a rejection that has none of its own."""
    reason = "; ".join(rejection.reasons).replace(_NODE, "NODE")
    return Cause(f"is turned away by {plugin} ({reason})", f"{plugin} rejects {counted(node_count, 'node')}: {reason}.")


def _causes(groups: list[Rejected]) -> tuple[Cause, ...]:
    causes: list[Cause] = []
    for node_filter, members in groupby(reversed(groups), key=lambda group: group.filter):
        own = sorted(members, key=lambda group: -len(group.nodes))
        causes += node_filter.causes([(group.rejection, group.nodes) for group in own]) or [
            plain_cause(group.plugin.name, group.rejection, len(group.nodes)) for group in own[:3]
        ]
    return tuple(dict.fromkeys(causes))
