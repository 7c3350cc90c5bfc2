"""Converts reports to kubesim's format. The misspelt keys are part of its protocol."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from kubefit.api.kubesim.submitting import CONTEXT_KEY
from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, Quantity
from kubefit.simulator.schema.questions import AccessSwitch, PredictionSection
from kubefit.simulator.schema.report import Report, WorkloadReport
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job

Json = dict[str, Any]


def job_report(job: Job) -> Json:
    report = reports.read(job) if job.answered else None
    plan = report.section if report else None
    return {
        "job": str(job.pk),
        "status": job.status,
        "report": report and _reviews(job, report),
        "prediction": _node_review(plan) if isinstance(plan, PredictionSection) else None,
    }


def review_list(job: Job) -> Json:
    return {"reportList": job_report(job)["report"]}


def prediction(job: Job) -> Json:
    """Return the deprecated prediction's response. The first app that fails and all later apps count as failed."""
    report = reports.read(job)
    reviews = _reviews(job, report)
    failed = (index for index, review in enumerate(reviews) if review["status"]["reason"]["Type"] != "Schedulable")
    fitting = next(failed, len(reviews))
    # Apps that all have their nodes may have taken them from running pods.
    otherwise = "" if report.fits else report.summary
    return {
        "successAppsName": [review["spec"]["podRequirements"][0]["usName"] for review in reviews[:fitting]],
        "successAppsCount": fitting,
        "failedAppsCount": len(reviews) - fitting,
        "firstAppFailedReason": reviews[fitting]["status"]["reason"]["Message"]
        if fitting < len(reviews)
        else otherwise,
        "predictionGo": report.fits,
        "reportList": {"reportList": reviews[: fitting + 1]},
    }


def _reviews(job: Job, report: Report) -> list[Json]:
    by_ref = {str(workload.ref): workload for workload in report.workloads}
    apps = job.context.get(CONTEXT_KEY)
    workloads = report.workloads if apps is None else [by_ref[_ref(app)] for app in apps]
    if earlier := {_ref(app): app["notCounted"] for app in apps or () if app["notCounted"]}:
        nodes: dict[str, list[str]] = {}
        for placement in reports.placements(job):
            nodes.setdefault(placement.workload, []).append(placement.node)
        workloads = [_beyond(one, earlier.get(str(one.ref), 0), nodes.get(str(one.ref), [])) for one in workloads]
    # Where no number of nodes helps, only the summary says why.
    why = report.summary if job.kind == "prediction" and not report.fits else ""
    created = (job.finished_at or job.created_at).strftime("%Y-%m-%dT%H:%M:%SZ")
    return [_review(workload, created, why) for workload in workloads]


def _ref(app: Json) -> str:
    return "{kind}/{namespace}/{name}".format_map(app)


def _beyond(workload: WorkloadReport, today: int, nodes: list[str]) -> WorkloadReport:
    """Return the report without the `today` existing replicas. `nodes` may begin with their pending pods' nodes."""
    placed = max(0, workload.placed - today)
    on_nodes = Counter(nodes[-placed:] if placed else ())
    return replace(workload, desired=workload.desired - today, placed=placed, replicas_on_nodes=on_nodes)


def _review(workload: WorkloadReport, created: str, why: str) -> Json:
    name, placed = workload.name, workload.placed
    if placed >= workload.desired:
        reason = {"Type": "Schedulable", "Message": f"Schedule the number of simulated pods: {placed}"}
        failures = None
    else:
        reason = {"Type": "Unschedulable", "Message": " ".join(filter(None, (workload.message, why)))}
        # A quota, say, stops a pod before any node is asked.
        counts = workload.reasons or {reason["Message"]: 0}
        failures = [{"reason": text, "count": count} for text, count in counts.items()]
    on_nodes = [{"nodeName": node, "replicas": count} for node, count in workload.replicas_on_nodes.items()]
    requirements = {
        "usName": name,
        "nodeSelectors": workload.node_selector or None,
        "resources": _resources(workload.requests),
    }
    return {
        "spec": {"desiredReplicas": workload.desired, "podRequirements": [requirements]},
        "status": {
            "creationTimestamp": created,
            "replicas": placed,
            "reason": reason,
            "pods": [{"usName": name, "replicasOnNodes": on_nodes, "failSummary": failures}],
        },
    }


def _resources(requests: dict[str, int]) -> Json:
    memory = min((str(Quantity(requests.get(MEMORY, 0) * 1000, binary=binary)) for binary in (True, False)), key=len)
    scalars = {name: amount for name, amount in requests.items() if name not in (CPU, MEMORY, EPHEMERAL_STORAGE)}
    return {
        "primaryResources": {CPU: str(Quantity(requests.get(CPU, 0))), MEMORY: memory, "nvdia.com/gpu": "0"},
        "scalarResources": scalars or None,
    }


def _node_review(plan: PredictionSection) -> Json:
    total = plan.total
    return {
        "spec": {"minNode": max(0, total - 1), "maxNode": max(1, total), "predictionNode": total},
        "status": {"predictionNode": total, "netType": "", "access": sorted(plan.access, key=_switch_order)},
    }


def _switch_order(switch: AccessSwitch) -> tuple[int, str]:
    return len(switch.name), switch.name
