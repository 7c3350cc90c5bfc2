"""JSON, and the report's long lists as CSV."""

import csv
from collections.abc import Iterable, Mapping
from io import StringIO
from typing import Any

import msgspec
from rest_framework import renderers
from rest_framework.exceptions import NotAcceptable
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from scheduling.errors import InputError
from simulator.store.reports import ListName

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Negotiation(DefaultContentNegotiation):
    """`?format=` outranks the Accept header, and a client that accepts nothing we have gets the default."""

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
    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        if data is None:
            return b""
        text = msgspec.json.encode(data, enc_hook=str)
        indent = self.get_indent(accepted_media_type or "", renderer_context or {})
        return (msgspec.json.format(text, indent=indent) if indent else text) + b"\n"


class CSVRenderer(JSONRenderer):
    """Lets a client ask for CSV. The view makes the table itself, so only errors come here."""

    media_type = "text/csv"
    format = "csv"


def as_csv(name: ListName, rows: Iterable[dict[str, Any]]) -> str:
    if name == "placements":
        columns = ["pod", "workload", "node", "annotations"]
        return _table(columns, ([row.get(column) for column in columns] for row in rows))
    nodes = list(rows)
    resources = dict.fromkeys(resource for node in nodes for resource in node["utilization"])
    columns = ["name", "zone", "group"]
    amounts = [(resource, amount) for resource in resources for amount in ("allocatable", "before", "after")]
    return _table(
        columns + [f"{resource}.{amount}" for resource, amount in amounts],
        (
            [node.get(column) for column in columns]
            + [node["utilization"].get(resource, {}).get(amount) for resource, amount in amounts]
            for node in nodes
        ),
    )


def _table(columns: list[str], rows: Iterable[list[Any]]) -> str:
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
