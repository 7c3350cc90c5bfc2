"""The part of a report that only one kind of question has."""

from collections.abc import Iterator
from typing import Any

from api.cli.output.blocks import Note, Notes, Row, Table
from api.cli.output.words import listed, number, percent
from simulator.notes import counted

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
    rows = [
        Row(
            [pod["pod"], pod["from"] or "", pod["to"] if pod["outcome"] == "moved" else "no room"],
            pod["outcome"] != "moved",
        )
        for pod in resized["pods"]
        if pod["outcome"] != "inPlace"
    ]
    yield Table("Pods that cannot stay", ["Pod", "From", "To"], sorted(rows, key=lambda row: not row.failed))


def _drain(drain: Json, most: int | None) -> Iterator[Table | Notes]:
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
    notes = (Note(scenario["name"], [*_obstacles(scenario, most)]) for scenario in drain["scenarios"])
    yield Notes("In the way", [note for note in notes if note.lines])


def _obstacles(scenario: Json, most: int | None) -> Iterator[str]:
    for label, pods in (
        ("No other node takes", scenario["unplacedPods"]),
        ("No controller would re-create", scenario["noController"]),
        ("Local volumes stay behind for", [entry["pod"] for entry in scenario["localVolumes"]]),
    ):
        if pods:
            yield f"{label} {listed(pods, most)}."
    yield from (f"{entry['budget']}: {entry['message']}" for entry in scenario["budgets"])


def _compare(comparison: Json, most: int | None) -> Iterator[Table]:
    entries = comparison["schedulers"]
    resources = [name for name, use in entries[0]["utilization"].items() if name != "pods" and use["after"]]
    rows = []
    for entry in entries:
        counts = [f"{entry[field]:,}" for field in ("placed", "desired", "preempted", "nodesUsed")]
        uses = [entry["utilization"][name] for name in resources]
        shares = [percent(use["after"], use["allocatable"]) for use in uses]
        stranded = [number(round(entry["gpu"]["stranded"], 2))] if entry.get("gpu") else []
        rows.append(Row([entry["name"], _yes(entry["fits"]), *counts, *shares, *stranded], not entry["fits"]))
    headings = ["Scheduler", "Fits", ">Placed", ">Wanted", ">Preempted", ">Nodes used", *(f">{r}" for r in resources)]
    headings += [">Stranded GPUs"] if entries[0].get("gpu") else []
    yield Table(f"Schedulers (the rest of the report is for {comparison['best']})", headings, rows)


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
    "compare": _compare,
    "trials": _trials,
}
