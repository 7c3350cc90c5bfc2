"""Computes the utilisation gauges, and the map that shows every node's utilisation."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from kubefit.api.pages.listing import Json
from kubefit.simulator.schema.report import NodeSummary, Utilization

_MOST_CARDS = 36
_MOST_LARGE_SQUARES = 900
_ALWAYS_SHOWN = ("cpu", "memory", "pods")
_BANDS = (50, 75, 90)
_OF_DEVICE_CLASS = ".deviceclass.resource.k8s.io/devices"

STATES = {"unreachable": "unreachable", "notReady": "not ready", "cordoned": "cordoned"}
"""The words for each state of a node that is out of service."""


def percent(part: float, whole: float) -> int:
    """Return a rounded percentage that is 0 only when empty, and is never rounded up to 100."""
    if not whole:
        return 100 if part else 0
    if 0 < part < whole:
        return min(max(round(100 * part / whole), 1), 99)
    return round(100 * part / whole)


def band(percentage: int) -> int:
    return sum(percentage >= edge for edge in _BANDS)


class Gauge(NamedTuple):
    """A bar that shows how much of one resource is requested, before and after a job."""

    resource: str
    allocatable: int
    before: int
    after: int
    had: int

    @classmethod
    def of(cls, resource: str, use: Utilization) -> "Gauge":
        return cls(resource, use.allocatable, use.before, use.after, use.had)

    @property
    def exists(self) -> bool:
        return bool(self.allocatable or self.had)

    @property
    def was(self) -> int:
        return percent(self.before, self.had)

    @property
    def now(self) -> int:
        return percent(self.after, self.allocatable)

    @property
    def kept(self) -> int:
        return min(self.was, self.now, 100)

    @property
    def change(self) -> int:
        return min(max(self.was, self.now), 100) - self.kept

    @property
    def band(self) -> int:
        return band(self.now)


def gauges(utilization: dict[str, Utilization]) -> list[Gauge]:
    """Return a gauge for each resource, except storage and huge pages that no pod requests."""
    return [
        gauge
        for resource, use in utilization.items()
        if (gauge := Gauge.of(resource, use)).before or gauge.after or (gauge.exists and _matters(resource))
    ]


def _matters(resource: str) -> bool:
    return resource in _ALWAYS_SHOWN or "/" in resource


def summary_of(node: Json) -> NodeSummary:
    """Return a stored cluster's node in a report's form, with the same use before and after."""
    uses = {
        name: Utilization(use["allocatable"], use["requested"], use["requested"])
        for name, use in node["utilization"].items()
    }
    return NodeSummary(node["name"], node["zone"], node["group"], uses, node["state"])


def as_it_was(node: NodeSummary) -> NodeSummary:
    """Return a report's node with the use that it had before the job."""
    uses = {name: Utilization(use.had, use.before, use.before) for name, use in node.utilization.items()}
    return NodeSummary(node.name, node.zone, None, uses, node.state)


def totals(nodes: Iterable[NodeSummary]) -> dict[str, Utilization]:
    """Return a cluster's utilisation, from that of its nodes."""
    uses: dict[str, list[tuple[int, ...]]] = {}
    for node in nodes:
        for resource, use in node.utilization.items():
            uses.setdefault(resource, []).append((use.allocatable, use.before, use.after, use.had))
    return {resource: Utilization.of(*map(sum, zip(*own, strict=True))) for resource, own in uses.items()}


def short_names(resources: Sequence[str]) -> dict[str, str]:
    """Return each resource's name without its vendor's domain, unless another resource would then have the same.

    The devices of a DeviceClass go by the name of the class.
    """
    short = {resource: resource.removesuffix(_OF_DEVICE_CLASS).rpartition("/")[2] for resource in resources}
    uses = Counter(short.values())
    return {resource: name if uses[name] == 1 else resource for resource, name in short.items()}


def in_natural_order(name: str) -> list[str | int]:
    """Return a sort key that puts big-2 before big-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))]


class Tile(NamedTuple):
    """One node on the node map, with the percentage of `resource` that is requested."""

    node: NodeSummary
    url: str
    resource: str
    full: int | None
    """The percentage requested, or None if the node lacks the resource."""
    goes: bool

    @property
    def mark(self) -> str:
        return " goes" if self.goes else " added" if self.node.group else ""

    @property
    def band(self) -> int | str:
        return "out" if self.node.state else "none" if self.full is None else band(self.full)

    @property
    def gauges(self) -> list[Gauge]:
        return [gauge for gauge in gauges(self.node.utilization) if gauge.resource != "pods" or gauge.now >= 50]

    @property
    def words(self) -> str:
        use = f"no {self.resource}" if self.full is None else f"{self.full}% of {self.resource}"
        state = f"{STATES[self.node.state]}, " if self.node.state else ""
        change = ", goes" if self.goes else f", added ({self.node.group})" if self.node.group else ""
        return f"{self.node.name}: {state}{use}{change}"


@dataclass
class Zone:
    """The nodes of one zone on the node map."""

    name: str
    tiles: list[Tile]

    @property
    def added(self) -> int:
        return sum(bool(tile.node.group) for tile in self.tiles)

    @property
    def states(self) -> list[tuple[str, int]]:
        return list(Counter(STATES[tile.node.state] for tile in self.tiles if tile.node.state).items())

    @property
    def going(self) -> int:
        return sum(tile.goes for tile in self.tiles)

    @property
    def spread(self) -> str:
        """Describe the lowest, highest and median utilisation of the zone's nodes that are in service."""
        shares = sorted(tile.full for tile in self.tiles if tile.full is not None and not tile.node.state)
        return f"From {shares[0]}% to {shares[-1]}% full, median {shares[len(shares) // 2]}%" if shares else ""

    @property
    def squares(self) -> SafeString:
        """Return the HTML for the nodes' squares. A loop in the template would take several times as long."""
        return format_html_join(
            "",
            '<a href="{}" class="b{}{}" style="--v:{}%" title="{}" tabindex="-1"></a>',
            ((tile.url, tile.band, tile.mark, min(tile.full or 0, 100), tile.words) for tile in self.tiles),
        )


class NodeMap(NamedTuple):
    """The map of all nodes' utilisation, grouped by zone."""

    zones: list[Zone]
    style: str
    by: str
    resources: dict[str, str]
    """The label of each resource."""
    any_added: bool
    any_going: bool
    any_without: bool
    out_of_service: int


def node_map(
    request: HttpRequest,
    nodes: Sequence[NodeSummary],
    resources: list[str],
    url: str,
    going: frozenset[str] = frozenset(),
) -> NodeMap:
    """Build the map. Each node links to `url`, with its name in place of `{}`. `?by=` chooses the resource."""
    by = request.GET.get("by", "")
    by = by if by in resources else ""

    def tile_of(node: NodeSummary) -> Tile:
        goes = node.name in going  # The report has no page for such a node.
        link = "#removed" if goes else url.replace("{}", quote(node.name, safe=""))
        return Tile(node, link, *fullness(node, by), goes)

    tiles = [*map(tile_of, nodes)]
    cards = len(tiles) <= _MOST_CARDS

    def place(tile: Tile) -> tuple[object, ...]:
        # Squares have no names to be found by, and in order of fullness they read as a chart.
        within = in_natural_order(tile.node.name) if cards else -(-1 if tile.full is None else tile.full)
        return (
            not tile.node.zone,
            tile.node.zone or "",
            bool(tile.node.group),
            bool(tile.node.state) and not cards,
            within,
        )

    by_zone = groupby(sorted(tiles, key=place), lambda tile: tile.node.zone or "")
    return NodeMap(
        zones=[Zone(name, list(members)) for name, members in by_zone],
        style="cards" if cards else "squares" if len(tiles) <= _MOST_LARGE_SQUARES else "squares small",
        by=by,
        resources=short_names(resources),
        any_added=any(node.group for node in nodes),
        any_going=bool(going),
        any_without=any(tile.band == "none" for tile in tiles),
        out_of_service=sum(bool(node.state) for node in nodes),
    )


def fullness(node: NodeSummary, resource: str = "") -> tuple[str, int | None]:
    """Return the name and requested percentage of `resource`, or by default of the node's fullest resource."""
    shares = {name: percent(use.after, use.allocatable) for name, use in node.utilization.items()}
    # A shared card counts as taken from its first pod on, however much of it is left.
    telling = (name for name in shares if not name.endswith("/gpu-count"))
    name = resource or max(telling, key=shares.__getitem__, default="resources")
    return name, shares.get(name)
