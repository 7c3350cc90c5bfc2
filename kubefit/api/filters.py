"""Narrows the lists of placements and nodes by a query, so that a page, its JSON and its CSV have the same rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from django.http import QueryDict

from kubefit.simulator.schema.report import NodeSummary, Placement
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job

T = TypeVar("T")
Rows = TypeVar("Rows", bound=Iterable[Any])


def matching(rows: Rows, words: str, text: Callable[[Any], str]) -> Rows | list[Any]:
    """Return the rows whose text contains the words, in any case."""
    wanted = words.strip().lower()
    return [row for row in rows if wanted in text(row).lower()] if wanted else rows


def placements_of_workload(job: Job, query: QueryDict) -> Sequence[Placement]:
    stored, workload = reports.placements(job), query.get("workload")
    return stored.where("workload", workload) if workload else stored


def nodes_of_group(job: Job, query: QueryDict, row: type[T]) -> Sequence[T]:
    stored, group = reports.nodes(job, row), query.get("group")
    return stored.where("group", group) if group else stored


def stored_nodes_of_group(nodes: list[dict[str, Any]], query: QueryDict) -> list[dict[str, Any]]:
    group = query.get("group")
    return [node for node in nodes if node["group"] == group] if group else nodes


def placement_text(row: Placement) -> str:
    return f"{row.pod} {row.workload} {row.node}"


def node_text(node: NodeSummary) -> str:
    return " ".join(filter(None, (node.name, node.zone, node.group, node.state)))


def stored_node_text(node: Mapping[str, Any]) -> str:
    labels = (f"{key}={value}" for key, value in node["labels"].items())
    return " ".join(filter(None, (node["name"], node["zone"], node["group"], node["state"], *labels)))
