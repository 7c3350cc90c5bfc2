"""Plots GPU allocation against load, as an SVG file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555")
_WIDTH, _HEIGHT = 920, 420
_TOP, _BOTTOM, _PANEL_WIDTH = 70, 365, 370
_CLOSE_UP_GAP = 1.0
"""The second panel starts where some policy has fallen this many points behind the load."""


class _Axis(NamedTuple):
    low: float
    high: float
    start: float
    end: float

    def at(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)

    def ticks(self) -> range:
        step = next(
            spacing for spacing in (1, 2, 5, 10, 20, 50, 100, 200, 500) if (self.high - self.low) / spacing <= 8
        )
        return range(math.ceil(self.low / step) * step, math.floor(self.high) + 1, step)


def plot(curves: Mapping[str, Sequence[float]]) -> str:
    """Return the SVG, with a close-up as its second panel. A curve is the allocation at each percent of load."""
    last = max(1, *(len(curve) - 1 for curve in curves.values()))
    behind = (
        load for curve in curves.values() for load, allocation in enumerate(curve) if load - allocation > _CLOSE_UP_GAP
    )
    parting = max(0, min(min(behind, default=last), last - 5) - 5)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" role="img" '
        'font-family="system-ui, sans-serif" font-size="13" fill="#222">',
        "<title>GPU allocation against load, by policy</title>",
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        *_legend(curves),
        *_panel(curves, _Axis(0, last, 70, 70 + _PANEL_WIDTH), "The whole run"),
        *_panel(curves, _Axis(parting, last, 530, 530 + _PANEL_WIDTH), "Where the policies part"),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


def _legend(curves: Mapping[str, Sequence[float]]) -> Iterator[str]:
    left = 20
    for colour, (policy, curve) in zip(_COLOURS, curves.items(), strict=False):
        label = f"{policy} {curve[-1]:.1f}%"
        yield f'<path d="M{left} 20h18" stroke="{colour}" stroke-width="3"/>'
        yield f'<text x="{left + 23}" y="24">{escape(label)}</text>'
        left += 48 + 7 * len(label)


def _panel(curves: Mapping[str, Sequence[float]], x: _Axis, title: str) -> Iterator[str]:
    shown = [list(enumerate(curve))[int(x.low) :] for curve in curves.values()]
    values = [allocation for points in shown for _, allocation in points]
    y = _Axis(math.floor(min(values)), math.floor(max(values)) + 1, _BOTTOM, _TOP)
    middle = (x.start + x.end) / 2
    for tick in x.ticks():
        yield f'<path d="M{x.at(tick)} {_TOP}V{_BOTTOM}" stroke="#e4e4e4"/>'
        yield f'<text x="{x.at(tick)}" y="{_BOTTOM + 18}" text-anchor="middle">{tick}</text>'
    for tick in y.ticks():
        yield f'<path d="M{x.start} {y.at(tick)}H{x.end}" stroke="#e4e4e4"/>'
        yield f'<text x="{x.start - 8}" y="{y.at(tick) + 4:g}" text-anchor="end">{tick}</text>'
    yield f'<text x="{middle}" y="{_TOP - 12}" text-anchor="middle" font-weight="600">{title}</text>'
    yield f'<text x="{middle}" y="{_BOTTOM + 42}" text-anchor="middle">GPU asked for, % of the cluster</text>'
    turned = f"translate({x.start - 42} {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    yield f'<text transform="{turned}" text-anchor="middle">GPU allocated, %</text>'
    for colour, points in zip(_COLOURS, shown, strict=False):
        line = " ".join(f"{x.at(load)},{y.at(allocation)}" for load, allocation in points)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
