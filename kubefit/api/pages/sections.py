"""Builds the part of a job's page that is specific to its question.

Its template is pages/job/KIND.html, which gets the section under its name. A function here can prepare it.
"""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from msgspec.structs import asdict

from kubefit.api.fields import section_in_words
from kubefit.api.pages import gauges, job_lists
from kubefit.api.pages.listing import Json, listing
from kubefit.simulator.schema.questions import (
    QUESTIONS,
    CapacitySection,
    CompareSection,
    ConsolidateSection,
    DrainSection,
    PendingCause,
    PendingSection,
    PredictionSection,
    UpgradeSection,
    VerticalSection,
)
from kubefit.simulator.schema.report import NodeSummary, Report, Utilization
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job

_OUTCOMES = ("unplaced", "moved", "inPlace")
_MOST_ITEMS = 20


def own_section(request: HttpRequest, job: Job, report: Report) -> Json:
    if not report.section:
        return {}
    prepare = _PREPARED.get(type(report.section))
    return {
        QUESTIONS[job.kind].section_name: asdict(report.section)
        | (prepare(request, job, report.section) if prepare else {}),
        "section_templates": [f"pages/job/{job.kind}.html", "pages/job/section.html"],
        "section_in_words": lambda: list(section_in_words(report.section, _MOST_ITEMS)),
    }


def _prediction(request: HttpRequest, job: Job, plan: PredictionSection) -> Json:
    groups = {group.get("name"): group for group in job.request.get("nodeGroups") or ()}
    rows = [
        {
            "name": name,
            "count": count,
            "group": groups.get(name, {}),
            "cost": None if (price := groups.get(name, {}).get("price")) is None else price * count,
            "share": gauges.percent(count, plan.total),
        }
        for name, count in plan.nodes.items()
        if count or name in groups
    ]
    own, least = plan.measure, plan.lower_bound.measure
    return {
        "groups": rows,
        "priced": plan.cost is not None,
        "has_bound": plan.has_bound,
        "is_best": own - least < 1e-9,
        "saving": 100 * (own - least) / own if own else 0,
        "switches": listing(request, "switches", plan.access, 10),
    }


def _capacity(request: HttpRequest, job: Job, capacity: CapacitySection) -> Json:
    return {"limit": job.request.get("limit")}


def _vertical(request: HttpRequest, job: Job, resized: VerticalSection) -> Json:
    pods = sorted(resized.pods, key=lambda pod: _OUTCOMES.index(pod.outcome))
    return {"pods": listing(request, "resized", pods, 10, lambda pod: pod.pod)}


def _drain(request: HttpRequest, job: Job, drain: DrainSection) -> Json:
    scenarios = drain.scenarios
    return {
        "shown": scenarios[0].name if len(scenarios) > 1 else None,
        "mode": drain.mode,
        "fitting": sum(scenario.fits for scenario in scenarios),
        "scenarios": listing(request, "scenarios", scenarios, 10, lambda scenario: scenario.name),
    }


def _upgrade(request: HttpRequest, job: Job, upgrade: UpgradeSection) -> Json:
    steps = [*enumerate(upgrade.steps, 1)]
    return {
        "last": upgrade.steps[-1],
        "all_steps": steps,
        "not_reached": range(upgrade.total_steps - len(steps)),
        "steps": listing(request, "steps", steps, 20, lambda row: " ".join([*row[1].drain, *row[1].zones])),
    }


def _consolidate(request: HttpRequest, job: Job, plan: ConsolidateSection) -> Json:
    remaining = list(reports.nodes(job, NodeSummary))
    today = [gauges.as_it_was(node) for node in (*remaining, *plan.removed) if node.group not in plan.add]
    resources = [gauge.resource for gauge in gauges.gauges(gauges.totals(today))]
    return {
        "nodes_before": len(today),
        "nodes_after": len(remaining),
        "saving": abs(plan.monthly_saving or 0),
        "how_to": plan.HOW_TO,
        "removed": listing(request, "removed", [*enumerate(plan.removed, 1)], 10, lambda row: row[1].name),
        "kept": listing(request, "kept", plan.kept, 10, lambda row: f"{row.node} {row.message}"),
        "map": gauges.node_map(request, today, resources, job_lists.node_url(job), going=frozenset(plan.remove)),
    }


def _compare(request: HttpRequest, job: Job, compared: CompareSection) -> Json:
    schedulers = compared.schedulers
    resources = dict.fromkeys(gauge.resource for one in schedulers for gauge in gauges.gauges(one.utilization))
    outcomes = {
        one.name: (one.verdict, one.placed, one.preempted, one.nodes_used, one.gpu, one.trials) for one in schedulers
    }
    return {
        "tied": list(outcomes.values()).count(outcomes[compared.best]) > 1,
        "has_gpu": any(one.gpu for one in schedulers),
        "has_trials": any(one.trials for one in schedulers),
        "resources": [(resource, [_gauge(resource, one.utilization) for one in schedulers]) for resource in resources],
    }


def _pending(request: HttpRequest, job: Job, pending: PendingSection) -> Json:
    def words(cause: PendingCause) -> str:
        return " ".join([cause.cause, *(pod for own in cause.workloads for pod in own.pods)])

    return {
        "causes": listing(request, "causes", pending.causes, 10, words),
        "placeable": listing(request, "placeable", pending.placeable, 10, lambda row: row.pod),
        "on_nodes": listing(request, "starting", pending.on_nodes, 10, lambda row: f"{row.pod} {row.node}"),
        "if_it_stays": pending.IF_IT_STAYS,
        "not_the_schedulers": pending.NOT_THE_SCHEDULERS,
    }


def _gauge(resource: str, utilization: dict[str, Utilization]) -> gauges.Gauge | None:
    return gauges.Gauge.of(resource, utilization[resource]) if resource in utilization else None


_PREPARED: dict[type, Callable[[HttpRequest, Job, Any], Json]] = {
    PredictionSection: _prediction,
    CapacitySection: _capacity,
    VerticalSection: _vertical,
    DrainSection: _drain,
    UpgradeSection: _upgrade,
    ConsolidateSection: _consolidate,
    CompareSection: _compare,
    PendingSection: _pending,
}
