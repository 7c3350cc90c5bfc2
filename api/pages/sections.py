"""The part of a job's page that only one kind of question has."""

from collections.abc import Callable

from rest_framework.request import Request

from api.pages import gauges
from api.pages.page import Json, listing
from simulator.store.models import Job

_OUTCOMES = ("unplaced", "moved", "inPlace")
_MEASURES = ("fits", "placed", "preempted", "nodesUsed", "gpu", "trials")


def own_sections(request: Request, job: Job, report: Json) -> Json:
    prepare = _SECTIONS.get(job.kind)
    return {job.kind: prepare(request, job, report[job.kind])} if prepare and report.get(job.kind) else {}


def _prediction(request: Request, job: Job, plan: Json) -> Json:
    groups = {group["name"]: group for group in job.request.get("nodeGroups") or ()}
    rows = [
        {
            "name": name,
            "count": count,
            "group": groups.get(name, {}),
            "cost": None if (price := groups.get(name, {}).get("price")) is None else price * count,
            "share": gauges.percent(count, plan["total"]),
        }
        for name, count in plan["nodes"].items()
    ]
    priced = any(row["cost"] is not None for row in rows)
    measure, bound = "cost" if priced else "total", plan.get("lowerBound") or {}
    excess = (plan.get(measure) or 0) - (bound.get(measure) or 0)
    return plan | {
        "groups": rows,
        "priced": priced,
        "is_best": bool(bound) and excess < 1e-9,
        "gap": 100 * excess / bound[measure] if bound.get(measure) else None,
        "switches": listing(request, "switches", plan.get("access") or (), 10),
    }


def _capacity(request: Request, job: Job, capacity: Json) -> Json:
    return capacity | {"limit": job.request.get("limit")}


def _vertical(request: Request, job: Job, resized: Json) -> Json:
    pods = sorted(resized["pods"], key=lambda pod: _OUTCOMES.index(pod["outcome"]))
    return resized | {"pods": listing(request, "resized", pods, 10, lambda pod: pod["pod"])}


def _drain(request: Request, job: Job, drain: Json) -> Json:
    scenarios = drain["scenarios"]
    return {
        "shown": scenarios[0]["name"] if len(scenarios) > 1 else None,
        "fitting": sum(scenario["fits"] for scenario in scenarios),
        "scenarios": listing(request, "scenarios", scenarios, 10, lambda scenario: scenario["name"]),
    }


def _compare(request: Request, job: Job, compared: Json) -> Json:
    schedulers = compared["schedulers"]
    resources = dict.fromkeys(each.resource for one in schedulers for each in gauges.gauges(one["utilization"]))
    outcomes = {one["name"]: [one.get(measure) for measure in _MEASURES] for one in schedulers}
    return compared | {
        "tied": list(outcomes.values()).count(outcomes[compared["best"]]) > 1,
        "has_gpu": any(one["gpu"] for one in schedulers),
        "has_trials": any(one.get("trials") for one in schedulers),
        "resources": [
            (resource, [_gauge(resource, one["utilization"]) for one in schedulers]) for resource in resources
        ],
    }


def _gauge(resource: str, utilization: Json) -> gauges.Gauge | None:
    return gauges.Gauge.of(resource, utilization[resource]) if resource in utilization else None


_SECTIONS: dict[str, Callable[[Request, Job, Json], Json]] = {
    "prediction": _prediction,
    "capacity": _capacity,
    "vertical": _vertical,
    "drain": _drain,
    "compare": _compare,
}
