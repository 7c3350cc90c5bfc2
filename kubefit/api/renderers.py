"""Renders responses as JSON, and a report's placements and nodes as CSV."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from typing import Any

import msgspec
from django.http import HttpRequest
from rest_framework import renderers
from rest_framework.exceptions import NotAcceptable
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from kubefit.scheduling.errors import InputError
from kubefit.simulator.schema.report import NodeSummary, Placement

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def wants_page(request: HttpRequest) -> bool:
    """Return True if the client is a browser that will show the response, unless `?format=` asks for data."""
    if named := request.GET.get("format"):
        return named == renderers.BrowsableAPIRenderer.format
    return "text/html" in request.headers.get("Accept", "")


class Negotiation(DefaultContentNegotiation):
    """Content negotiation in which `?format=` overrides the Accept header, and no match gives the default format."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        offered = list(renderers)
        wanted = request.query_params.get("format")
        named = [renderer for renderer in offered if renderer.format == wanted] if wanted else offered
        if not named:
            formats = ", ".join(dict.fromkeys(renderer.format for renderer in offered))
            raise InputError(f"must be one of {formats}", field="format")
        try:
            return super().select_renderer(request, named, format_suffix)
        except (NotAcceptable, ValueError, LookupError):
            return named[0], named[0].media_type


class JSONRenderer(renderers.JSONRenderer):
    """A JSON renderer that encodes with msgspec."""

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        if data is None:
            return b""
        text = msgspec.json.encode(data, enc_hook=str)
        indent = self.get_indent(accepted_media_type or "", renderer_context or {})
        return (msgspec.json.format(text, indent=indent) if indent else text) + b"\n"


class CSVRenderer(JSONRenderer):
    """A renderer that lets a client ask for CSV. The view writes the table itself, so this renders only errors."""

    media_type = "text/csv"
    format = "csv"


def placements_csv(placements: Iterable[Placement]) -> str:
    columns = ["pod", "workload", "node", "annotations"]
    rows = list(placements)
    if any(row.devices for row in rows):  # It comes last, so that every other column has the same place in all reports.
        columns.append("devices")
    return _table(columns, ([getattr(row, column) or "" for column in columns] for row in rows))


def nodes_csv(nodes: Sequence[NodeSummary]) -> str:
    resources = dict.fromkeys(resource for node in nodes for resource in node.utilization)
    amounts = ("allocatable", "before", "after")
    columns = [(f"{resource}.{amount}", resource, amount) for resource in resources for amount in amounts]
    if any(use.allocatable_before is not None for node in nodes for use in node.utilization.values()):
        # These come last, so that every other column has the same place in all reports.
        columns += [(f"{resource}.allocatableBefore", resource, "had") for resource in resources]
    states = ["state"] if any(node.state for node in nodes) else []

    def row(node: NodeSummary) -> Iterator[Any]:
        yield from (node.name, node.zone, node.group)
        for _, resource, amount in columns:
            yield getattr(node.utilization[resource], amount) if resource in node.utilization else None
        if states:
            yield node.state

    return _table(["name", "zone", "group", *(heading for heading, _, _ in columns), *states], map(row, nodes))


def _table(columns: list[str], rows: Iterable[Iterable[Any]]) -> str:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return msgspec.json.encode(value).decode() if value else ""
    # A spreadsheet would run it.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
