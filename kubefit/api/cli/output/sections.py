"""Chooses and orders the blocks of a printed report. Text and Markdown both print these blocks."""

from collections.abc import Iterator

from kubefit.api.cli.output import own_sections
from kubefit.api.cli.output.blocks import Block, Command, Footer, Note, Notes, Row, Table
from kubefit.api.fields import gates_as_text
from kubefit.scheduling.text import counted, listed, number, percent, rounded_amount
from kubefit.simulator.schema.questions import PendingSection
from kubefit.simulator.schema.report import (
    Explanation,
    GangReport,
    PodSetReport,
    PreemptedPod,
    QueueUse,
    Remark,
    Report,
    Utilization,
    WhatIfChange,
    WorkloadReport,
)

_MOST_ROWS = 20
_MOST_NOTES = 10
_ALWAYS_SHOWN = ("cpu", "memory", "pods")


def sections(report: Report, verbose: bool, command: str | None = None) -> Iterator[Block]:
    """Yield the blocks under the headline. Each list puts failures first, since only --verbose shows all of it."""
    for block in _blocks(report, verbose):
        if isinstance(block, Table) and block.rows:
            kept = len(block.rows) if verbose else _MOST_ROWS
            yield block._replace(rows=block.rows[:kept], omitted=len(block.rows[kept:]))
        elif isinstance(block, Notes) and block.notes:
            kept = len(block.notes) if verbose else _MOST_NOTES
            yield block._replace(notes=block.notes[:kept], omitted=len(block.notes[kept:]))
    if command:
        has_them = isinstance(report.section, PendingSection) and report.section.nodes
        yield Command("To try other types of node" if has_them else "To find the nodes that it would take", command)
    if report.kubernetes_version:
        gates = f", with {gates_as_text(report.feature_gates)}" if report.feature_gates else ""
        yield Footer(f"By the rules of Kubernetes {report.kubernetes_version}{gates}.")


def _blocks(report: Report, verbose: bool) -> Iterator[Table | Notes]:
    workloads = sorted(report.workloads, key=lambda workload: not workload.missing)
    yield _remarks("Refused by the API server", report.refused or [])
    yield from own_sections.blocks(report, verbose)
    if report.what_if:
        rows = [*map(_change_row, report.what_if.changed)]
        yield Table("What is assumed", ["Workload", "Kind", ">Replicas", "Each pod asks for"], rows)
    yield Table("Workloads", ["Workload", "Kind", ">Placed", ">Wanted", ">Nodes"], [*map(_workload_row, workloads)])
    short = (gang for own in workloads for gang in (own.gang, *(own.other_gangs or ())) if gang)
    gangs = [*{gang.name: _gang_row(gang) for gang in short}.values()]
    yield Table("Gangs below their minimum", ["Gang", "System", ">Minimum", ">Running", ">Would fit"], gangs)
    yield _pod_sets(workloads)
    explained = report.section.explained if isinstance(report.section, PendingSection) else ()
    unexplained = (workload for workload in workloads if str(workload.ref) not in explained)
    yield Notes("Why not", [note for note in map(_why_not, unexplained) if note.lines])
    if verbose:
        yield Notes("Requirements of a pod", [note for note in map(_requirements, workloads) if note.lines])
        yield _pods_by_node(workloads)
    yield _queues(report.queues or [])
    yield _utilization(report.utilization, verbose)
    if gpu := report.gpu:
        cards = [number(round(count, 2)) for count in (gpu.total, gpu.idle, gpu.stranded)]
        yield Table("GPUs", [">Cards", ">Idle", ">Idle but stranded"], [Row(cards)])
    yield _preempted(report.preempted)
    yield Notes("Already pending", [Note(entry.pod, [entry.message]) for entry in report.pending])
    yield from _explanations(report.explanations, verbose)
    yield _remarks("Not modelled", report.unmodelled)
    yield _remarks("Warnings", report.warnings)


def _workload_row(workload: WorkloadReport) -> Row:
    counts = workload.placed, workload.desired, len(workload.replicas_on_nodes)
    return Row([workload.ref.key, workload.kind, *(f"{count:,}" for count in counts)], bool(workload.missing))


def _change_row(change: WhatIfChange) -> Row:
    name = change.ref.key + (f" ({change.pod_set})" if change.pod_set else "")
    replicas = "" if change.replicas is None else f"{change.replicas_before:,} to {change.replicas:,}"
    before, after = change.requests_before or {}, change.requests or {}
    sizes = (
        f"{resource} {rounded_amount(resource, before.get(resource, 0))} to {rounded_amount(resource, amount)}"
        for resource, amount in after.items()
        if amount != before.get(resource, 0)
    )
    return Row([name, change.kind, replicas, ", ".join(sizes)])


def _gang_row(gang: GangReport) -> Row:
    fitted = "not tried" if gang.fitted is None else f"{gang.fitted:,}"
    return Row([gang.name, gang.system, f"{gang.minimum:,}", f"{gang.running:,}", fitted], failed=True)


def _why_not(workload: WorkloadReport) -> Note:
    advice = (entry.message for entry in workload.advice or ())
    lines = dict.fromkeys([workload.cause, workload.message, *advice, workload.no_advice])
    return Note(workload.ref.key, [line for line in lines if line])


def _requirements(workload: WorkloadReport) -> Note:
    if len(workload.pod_sets or ()) > 1:
        return Note(workload.ref.key, [f"{own.name}: {_asks_for(own)}" for own in workload.pod_sets or ()])
    selector = [f"{label}={value}" for label, value in workload.node_selector.items()]
    line = _asks_for(workload) + (f", on nodes with {', '.join(selector)}" if selector else "")
    return Note(workload.ref.key, [line])


def _asks_for(pods: WorkloadReport | PodSetReport) -> str:
    amounts = (f"{name} {rounded_amount(name, value)}" for name, value in pods.requests.items() if value)
    return ", ".join([*amounts, *pods.claims]) or "no requests"


def _pod_sets(workloads: list[WorkloadReport]) -> Table:
    rows = [
        Row(
            [workload.ref.key, own.name, f"{own.placed:,}", f"{own.desired:,}", _asks_for(own)],
            own.placed < own.desired,
        )
        for workload in workloads
        for own in workload.pod_sets or ()
        if len(workload.pod_sets or ()) > 1
    ]
    return Table("Pod sets", ["Workload", "Pod set", ">Placed", ">Wanted", "Each pod asks for"], rows)


def _pods_by_node(workloads: list[WorkloadReport]) -> Notes:
    on_nodes: dict[str, list[str]] = {}
    for workload in workloads:
        for node, count in workload.replicas_on_nodes.items():
            on_nodes.setdefault(node, []).append(f"{workload.ref.key} ({count:,})")
    return Notes("Pods by node", [Note(node, [listed(pods, None)]) for node, pods in sorted(on_nodes.items())])


def _queues(queues: list[QueueUse]) -> Table:
    rows = []
    for use in queues:
        amounts = (rounded_amount(use.resource, amount) for amount in (use.before, use.after, use.nominal, use.most))
        rows.append(Row([use.queue, use.flavor, use.resource, *amounts]))
    columns = ["ClusterQueue", "Flavor", "Resource", ">Before", ">After", ">Nominal", ">With borrowing"]
    return Table("Quota held in Kueue", columns, rows)


def _utilization(utilization: dict[str, Utilization], verbose: bool) -> Table:
    rows = []
    for resource, use in utilization.items():
        total, before, after = use.allocatable, use.before, use.after
        if verbose or before or after or (total and resource in _ALWAYS_SHOWN):
            shares = [
                f"{rounded_amount(resource, used)} {f'({percent(used, whole)})':>6}"
                for used, whole in ((before, use.had), (after, total))
            ]
            had = "" if use.had == total else f"{rounded_amount(resource, use.had)} to "
            rows.append(Row([resource, *shares, had + rounded_amount(resource, total)]))
    return Table("Requested", ["Resource", ">Before", ">After", ">Allocatable"], rows)


def _preempted(preempted: list[PreemptedPod]) -> Table:
    rows = [
        Row([entry.pod, entry.by, entry.from_node, entry.to_node or "no node"], not entry.to_node)
        for entry in preempted
    ]
    return Table("Preempted", ["Pod", "By", "From", "To"], sorted(rows, key=lambda row: not row.failed))


def _explanations(explanations: list[Explanation], verbose: bool) -> Iterator[Table | Notes]:
    shown = explanations if verbose else sorted(explanations, key=lambda why: why.node is not None)[:_MOST_NOTES]
    for why in shown:
        title = f"Why {why.pod} went to {why.node}" if why.node else f"Why {why.pod} has no node"
        yield Table(title, ["Node", ">Score", "Because"], _verdicts(why))
    if unshown := len(explanations) - len(shown):
        yield Notes(
            "Not explained", [Note(counted(unshown, "more pod"), ["name them to --explain, or add --verbose."])]
        )


def _verdicts(why: Explanation) -> list[Row]:
    totals = {node: sum(scores.values()) for node, scores in why.scores.items()}
    rows = []
    for node in sorted(why.feasible, key=lambda node: (node != why.node, -totals.get(node, 0))):
        parts = [f"{plugin} {score}" for plugin, score in why.scores.get(node, {}).items() if score]
        rows.append(Row([node, str(totals.get(node, "")), ", ".join(parts) or "passes every filter"]))
    rows += [Row([node, "", ", ".join(reasons)], failed=True) for node, reasons in why.reasons.items()]
    if not rows or (why.feasible and not why.node):  # Such a pod gave its node back with its gang.
        rows.insert(0, Row(["all", "", why.message or ""], failed=True))
    return rows


def _remarks(title: str, remarks: list[Remark]) -> Notes:
    return Notes(title, [Note(remark.object or "The cluster", [remark.message]) for remark in remarks])
