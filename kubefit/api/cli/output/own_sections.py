"""Builds the printed blocks for the report section that is specific to each question."""

from collections.abc import Callable, Iterator
from typing import Any

from kubefit.api.cli.output.blocks import Note, Notes, Row, Table
from kubefit.api.fields import section_in_words
from kubefit.scheduling.text import counted, listed, money, number, percent, rounded_amount
from kubefit.simulator.schema.questions import (
    CapacitySection,
    CompareSection,
    ConsolidateSection,
    DrainSection,
    PendingSection,
    PlanTotals,
    PredictionSection,
    Scenario,
    UpgradeSection,
    UpgradeStep,
    VerticalSection,
)
from kubefit.simulator.schema.report import Cost, Costs, GroupCost, Part, Report, verdict_of

_MOST_NAMES = 3
_MOST_CAUSES = 10
_MOST_STEPS = 10


def blocks(report: Report, verbose: bool) -> Iterator[Table | Notes]:
    most = None if verbose else _MOST_NAMES
    if isinstance(report.section, DrainSection):
        yield from _drain(report.section, most, report.complete)
    elif isinstance(report.section, PredictionSection):
        yield from _prediction(report.section, report.costs, most)
    elif isinstance(report.section, ConsolidateSection):
        yield from _consolidate(report.section, report.costs, most)
    elif report.section:
        yield from _SECTIONS.get(type(report.section), _plain)(report.section, most)
    if (
        report.costs
        and report.section is not None
        and not isinstance(report.section, PredictionSection | ConsolidateSection)
    ):
        yield _added_nodes("Added nodes", report.costs)
        yield Notes("Cost", [*_totals(report.costs)])
    if report.trials and report.trials.run > 1:
        runs = f"{report.trials.fit:,} of {report.trials.run:,}. The worst is shown."
        yield Notes("Trials", [Note("Runs that fit", [runs])])


def _plain(section: Part, most: int | None) -> Iterator[Notes]:
    """Yield the fields of a section that has no function in `_SECTIONS`, as notes."""
    yield Notes("Answer", [Note(title, [text]) for title, text in section_in_words(section, most)])


def _prediction(plan: PredictionSection, costs: Costs | None, most: int | None) -> Iterator[Table | Notes]:
    if costs and plan.cost is not None:
        yield _added_nodes("Nodes to add", costs)
    else:
        rows = [Row([group, f"{count:,}"]) for group, count in plan.nodes.items() if count or len(plan.nodes) <= 10]
        yield Table("Nodes to add", ["Group", ">Nodes"], rows)
    totals = {"This plan": plan, **({"No plan can beat": plan.lower_bound} if plan.has_bound else {})}
    notes = [Note(label, [_total(total, costs)]) for label, total in totals.items()]
    yield Notes("In all", [*notes, *(_totals(costs, with_added=False) if costs else ())])
    switches = [
        Row([switch.name, f"{switch.node_number:,}", listed(switch.node_name_list, most)]) for switch in plan.access
    ]
    yield Table("Access switches", ["Switch", ">Nodes", "Names"], switches)


def _consolidate(plan: ConsolidateSection, costs: Costs | None, most: int | None) -> Iterator[Table | Notes]:
    if costs and plan.currency:
        yield _added_nodes("Nodes to add", costs)
    else:
        yield Table("Nodes to add", ["Group", ">Nodes"], [Row([own, f"{count:,}"]) for own, count in plan.add.items()])
    rows = [
        Row(
            [
                own.name,
                own.zone or "",
                own.instance_type or "",
                f"{own.moved:,}",
                *([f"{own.monthly:,.2f}"] if plan.currency else []),
            ]
        )
        for own in plan.removed
    ]
    headings = [
        "Node",
        "Zone",
        "Instance type",
        ">Pods that move",
        *([f">{plan.currency} a month"] if plan.currency else []),
    ]
    yield Table("Nodes to remove", headings, rows, hint=plan.HOW_TO)
    if plan.cost_before is not None and plan.cost_after is not None and plan.lower_bound.cost is not None:
        totals = {"Today": plan.cost_before, "With this plan": plan.cost_after}
        totals |= {"No plan can beat": plan.lower_bound.cost} if plan.lower_bound.cost else {}
        rows = [Row([label, money(cost), f"{Cost.of(0, cost).monthly:,.2f}"]) for label, cost in totals.items()]
        headings = ["The cluster", f">{plan.currency} an hour", f">{plan.currency} a month"]
        yield Table("Cost", headings, rows, hint=f"At {costs.basis}." if costs else "")
    by_reason: dict[str, list[str]] = {}
    for kept in plan.kept:
        by_reason.setdefault(kept.message, []).append(kept.node)
    yield Notes("Why the others stay", [Note(listed(nodes, most), [reason]) for reason, nodes in by_reason.items()])


def _total(plan: PlanTotals, costs: Costs | None) -> str:
    cost = plan.cost and (costs.in_words(plan.cost) if costs else f"cost {number(plan.cost)}")
    return counted(plan.total, "node") + (f", {cost}" if cost else "")


def _added_nodes(title: str, costs: Costs) -> Table:
    money_headings = [">Price", f">{costs.currency} an hour", f">{costs.currency} a month"]
    headings = ["Group", "Instance type", ">CPU", ">Memory", ">Pods", ">Nodes", *money_headings]
    return Table(title, headings, [*map(_group_row, costs.groups)])


def _group_row(group: GroupCost) -> Row:
    room = [rounded_amount(name, group.allocatable.get(name, 0)) for name in ("cpu", "memory", "pods")]
    cost = group.cost
    amounts = [money(group.price or 0), money(cost.hourly), f"{cost.monthly:,.2f}"] if cost else ["-"] * 3
    return Row([group.name, group.instance_type or "", *room, f"{group.count:,}", *amounts])


def _totals(costs: Costs, *, with_added: bool = True) -> Iterator[Note]:
    for label, cost in [("Added", costs.added)] * with_added + [("The cluster today", costs.existing)]:
        if cost.nodes:
            yield Note(label, [f"{counted(cost.nodes, 'node')}, {costs.in_words(cost.hourly)}"])
    yield Note("Prices", [costs.basis])


def _capacity(capacity: CapacitySection, most: int | None) -> Iterator[Notes]:
    notes = [Note("Copies that fit", [f"{capacity.copies:,}"])]
    if capacity.message:
        notes.append(Note("The next one", [capacity.message]))
    yield Notes("Capacity", notes)


def _vertical(resized: VerticalSection, most: int | None) -> Iterator[Table]:
    row = Row([f"{count:,}" for count in (resized.in_place, resized.moved, resized.unplaced)], resized.unplaced > 0)
    yield Table("Resized pods", [">In place", ">Moved", ">No room"], [row])
    rows = [
        Row(
            [pod.pod, pod.from_node or "", pod.to_node or "no room"],
            pod.outcome != "moved",
        )
        for pod in resized.pods
        if pod.outcome != "inPlace"
    ]
    yield Table("Pods that cannot stay", ["Pod", "From", "To"], sorted(rows, key=lambda row: not row.failed))


def _drain(drain: DrainSection, most: int | None, complete: bool) -> Iterator[Table | Notes]:
    rows = [
        Row(
            [
                scenario.name,
                verdict_of(scenario.fits, complete),
                f"{scenario.moved:,}",
                f"{scenario.unplaced:,}",
                listed(scenario.blocked_by, most),
            ],
            not scenario.fits,
        )
        for scenario in drain.scenarios
    ]
    title = "Scenarios" if drain.mode in (None, "cordon") else f"Scenarios, in {drain.mode} mode"
    yield Table(title, ["Without", "Fits", ">Moved", ">Unplaced", "Eviction blocked by"], rows)
    notes = (Note(scenario.name, [*_obstacles(scenario, most)]) for scenario in drain.scenarios)
    yield Notes("In the way", [note for note in notes if note.lines])


def _obstacles(scenario: Scenario, most: int | None) -> Iterator[str]:
    for label, pods in (
        ("No other node takes", scenario.unplaced_pods),
        ("Only the Nodes that stay (see nodeTaintsPolicy) hold back", scenario.waiting_for_removal),
        ("As mayLose allows, no node is left for", scenario.lost_pods),
        ("Kept there by their tolerations:", scenario.staying_pods),
        ("No controller would re-create", scenario.no_controller),
        ("Local volumes stay behind for", [entry.pod for entry in scenario.local_volumes]),
    ):
        if pods:
            yield f"{label} {listed(pods, most)}."
    yield from (f"{entry.budget}: {entry.message}" for entry in scenario.budgets)


def _upgrade(upgrade: UpgradeSection, most: int | None) -> Iterator[Table | Notes]:
    rows = [_step_row(number, step) for number, step in enumerate(upgrade.steps, 1)]
    if most and upgrade.stalls_at:
        rows = rows[-_MOST_STEPS:]
    title = "Steps" if len(rows) == len(upgrade.steps) else f"The last {len(rows)} steps"
    headings = [">Step", ">Added", "Drained", "Zone", ">Added after", ">Moved", ">Unplaced", "Budgets"]
    counts = f"a surge of {upgrade.max_surge:,} and {upgrade.max_unavailable:,} unavailable"
    yield Table(f"{title}, with {counts}", headings, rows)
    last = upgrade.steps[-1]
    lines = [f"No node takes {listed(last.unplaced_pods, most)}."] if last.unplaced_pods else []
    lines += [f"{entry.budget}: {entry.message}" for entry in last.budgets]
    yield Notes("In the way", [Note(f"Step {upgrade.stalls_at:,}", lines)] if upgrade.stalls_at else [])


def _step_row(number: int, step: UpgradeStep) -> Row:
    budgets = [
        f"{words} {listed(name.partition('/')[2] for name in names)}"
        for words, names in (("blocked by", step.blocked_by), ("waits for", step.waits_for))
        if names
    ]
    figures = (f"{count:,}" for count in (step.add_after, step.moved, step.unplaced))
    cells = [f"{number:,}", f"{step.add:,}", listed(step.drain), listed(step.zones), *figures, "; ".join(budgets)]
    return Row(cells, step.stalls)


def _compare(comparison: CompareSection, most: int | None) -> Iterator[Table]:
    entries = comparison.schedulers
    resources = [name for name, use in entries[0].utilization.items() if name != "pods" and use.after]
    rows = []
    for entry in entries:
        counts = [f"{count:,}" for count in (entry.placed, entry.desired, entry.preempted, entry.nodes_used)]
        uses = [entry.utilization[name] for name in resources]
        shares = [percent(use.after, use.allocatable) for use in uses]
        stranded = [number(round(entry.gpu.stranded, 2))] if entry.gpu else []
        rows.append(Row([entry.name, entry.verdict, *counts, *shares, *stranded], not entry.fits))
    headings = ["Scheduler", "Fits", ">Placed", ">Wanted", ">Preempted", ">Nodes used", *(f">{r}" for r in resources)]
    headings += [">Stranded GPUs"] if entries[0].gpu else []
    yield Table(f"Schedulers (the rest of the report is for {comparison.best})", headings, rows)


def _pending(pending: PendingSection, most: int | None) -> Iterator[Table | Notes]:
    for group in pending.causes if most is None else pending.causes[:_MOST_CAUSES]:
        notes = [
            Note(
                f"{own.workload} ({listed([pod.partition('/')[2] for pod in own.pods], most)})"
                if not own.workload.startswith("Pod/")
                else own.workload,
                [*dict.fromkeys([own.detail, *([own.message] if most is None else []), *own.help])],
            )
            for own in group.workloads
        ]
        yield Notes(group.title, notes)
    rest = [] if most is None else pending.causes[_MOST_CAUSES:]
    yield Notes(
        "Other causes", [Note(group.title, [listed(own.workload for own in group.workloads)]) for group in rest]
    )
    if needed := pending.nodes:
        rows = [Row([own.name, own.like or "", f"{own.count:,}"]) for own in needed.groups]
        yield Table(f"The nodes that would place {counted(needed.pods, 'pod')}", ["Group", "Like", ">Nodes"], rows)
    rows = [Row([own.pod, own.node, own.note or ""]) for own in pending.placeable]
    yield Table("Would get a node now", ["Pod", "Node", "Notes"], rows, hint=pending.IF_IT_STAYS)
    rows = [Row([own.pod, own.node]) for own in pending.on_nodes]
    yield Table("Pending on a node", ["Pod", "Node"], rows, hint=pending.NOT_THE_SCHEDULERS)


_SECTIONS: dict[type, Callable[[Any, int | None], Iterator[Table | Notes]]] = {
    CapacitySection: _capacity,
    VerticalSection: _vertical,
    UpgradeSection: _upgrade,
    CompareSection: _compare,
    PendingSection: _pending,
}
