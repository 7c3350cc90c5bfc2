"""The part of a report that only one kind of question has."""

from collections.abc import Iterator
from typing import Any

from api.cli.output.blocks import Note, Notes, Row, Table
from api.cli.output.words import counted, listed, number

Json = dict[str, Any]

_MOST_NAMES = 3


def blocks(report: Json, verbose: bool) -> Iterator[Table | Notes]:
    for field, describe in _SECTIONS.items():
        if report.get(field):
            yield from describe(report[field], None if verbose else _MOST_NAMES)


def _prediction(plan: Json, most: int | None) -> Iterator[Table | Notes]:
    yield Table(
        "Nodes to add", ["Group", ">Nodes"], [Row([group, f"{count:,}"]) for group, count in plan["nodes"].items()]
    )
    totals = {"This plan": plan, "No plan can beat": plan.get("lowerBound")}
    yield Notes("In all", [Note(label, [_total(total)]) for label, total in totals.items() if total])
    switches = [
        Row([switch["name"], f"{switch['nodeNumber']:,}", listed(switch["nodeNameList"], most)])
        for switch in plan.get("access") or ()
    ]
    yield Table("Access switches", ["Switch", ">Nodes", "Names"], switches)


def _total(plan: Json) -> str:
    return counted(plan["total"], "node") + (f", cost {number(plan['cost'])}" if plan.get("cost") else "")


def _capacity(capacity: Json, most: int | None) -> Iterator[Notes]:
    notes = [Note("Copies that fit", [f"{capacity['copies']:,}"])]
    if capacity["message"]:
        notes.append(Note("The next one", [capacity["message"]]))
    yield Notes("Capacity", notes)


def _vertical(resized: Json, most: int | None) -> Iterator[Table]:
    row = Row([f"{resized[field]:,}" for field in ("inPlace", "moved", "unplaced")], resized["unplaced"] > 0)
    yield Table("Resized pods", [">In place", ">Moved", ">No room"], [row])


def _drain(drain: Json, most: int | None) -> Iterator[Table]:
    rows = [
        Row(
            [
                scenario["name"],
                _yes(scenario["fits"]),
                f"{scenario['moved']:,}",
                f"{scenario['unplaced']:,}",
                listed(scenario["blockedBy"], most),
            ],
            not scenario["fits"],
        )
        for scenario in drain["scenarios"]
    ]
    yield Table("Scenarios", ["Without", "Fits", ">Moved", ">Unplaced", "Eviction blocked by"], rows)


def _trials(trials: Json, most: int | None) -> Iterator[Notes]:
    if trials["run"] > 1:
        yield Notes("Trials", [Note("Runs that fit", [f"{trials['fit']:,} of {trials['run']:,}. The worst is shown."])])


def _yes(fits: bool) -> str:
    return "yes" if fits else "no"


_SECTIONS = {
    "prediction": _prediction,
    "capacity": _capacity,
    "vertical": _vertical,
    "drain": _drain,
    "trials": _trials,
}
