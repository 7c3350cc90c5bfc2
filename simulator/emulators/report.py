"""A result as the plain data that users get."""

from typing import Any

from scheduling.cluster import Cluster
from scheduling.framework.scheduler import Outcome
from simulator.controllers.control_plane import ControlPlane
from simulator.emulators.overdrawn import overdrawn_storage
from simulator.emulators.result import Result, Tally
from simulator.emulators.study import Study
from simulator.emulators.summary import summarise
from simulator.gpus import gpu_figures
from simulator.notes import Note, as_json
from simulator.usage import ResourceUse, devices_by_node, usage_of

Json = dict[str, Any]


def write_report(study: Study, result: Result) -> Json:
    plane = result.plane
    history, profiles = plane.server.history, plane.settings.profiles
    # A pod that only settled takes its room either way. In a prediction, though, such pods are part of the question.
    met = [
        note for note, asked_about in history.unmodelled.items() if asked_about or study.request.kind == "prediction"
    ]
    left_out = study.unmodelled(profiles) + met + overdrawn_storage(plane.server)
    return {
        "fits": result.fits,
        "complete": not left_out,
        "summary": summarise(result, left_out),
        "workloads": [_workload(tally) for tally in result.tallies],
        **result.sections,
        "placements": [
            {
                "pod": each.pod.key,
                "workload": each.pod.workload,
                "node": each.pod.node,
                "annotations": each.annotations or {},
            }
            for each in history.placements
        ],
        "preempted": _preempted(plane),
        "pending": _pending(result),
        **_utilization(result.before, plane.server.cluster),
        **_gpu(plane),
        "explanations": [_explanation(outcome) for outcome in history.explained.values()],
        "unmodelled": as_json([*left_out, *history.unmodelled]),
        "warnings": as_json([*study.warnings(profiles), *history.warnings, *_unexplained(plane)]),
    }


def _workload(tally: Tally) -> Json:
    kind, _, rest = tally.ref.partition("/")
    namespace, _, name = rest.rpartition("/")
    failure, template = tally.failure, tally.sample.template if tally.sample else None
    return {
        "kind": kind,
        "namespace": namespace,
        "name": name,
        "desired": tally.desired,
        "placed": tally.placed,
        "replicasOnNodes": dict(tally.on_nodes),
        "message": failure.message if failure else None,
        "reasons": dict(failure.reasons) if failure else {},
        "cause": " ".join(cause.detail for cause in failure.causes) if failure else None,
        "firstUnplaced": tally.first_unplaced.key if tally.first_unplaced else None,
        "requests": dict(template.requests) if template else {},
        "nodeSelector": dict(template.spec.node_selector) if template else {},
        **tally.extra,
    }


def _preempted(plane: ControlPlane) -> list[Json]:
    rows = []
    for each in plane.server.history.preemptions:
        successor = plane.server.pods_of(each.victim.workload).get(each.victim.name) if each.made_again else None
        destination = (successor.node or None) if successor else None
        rows.append({"pod": each.victim.key, "from": each.victim.node, "by": each.by.key, "to": destination})
    return rows


def _pending(result: Result) -> list[Json]:
    """Pods without a node that the question is not about, and did not displace."""
    asked_about = {tally.ref for tally in result.tallies}
    displaced = {each.victim.key for each in result.plane.server.history.preemptions if not each.while_settling}
    return [
        {"pod": attempt.pod.key, "message": attempt.failure.message}
        for attempt in result.plane.waiting()
        if attempt.pod.workload not in asked_about or attempt.pod.key in result.stuck_before
        if attempt.pod.key not in displaced
    ]


def _utilization(before: Cluster, after: Cluster) -> Json:
    earlier, later = usage_of(before), usage_of(after)
    nothing = [0] * len(after.nodes)
    columns = {
        name: (use.allocatable, earlier.get(name, ResourceUse(nothing, nothing)).requested, use.requested)
        for name, use in later.items()
    }
    totals = {name: {"allocatable": sum(a), "before": sum(b), "after": sum(c)} for name, (a, b, c) in columns.items()}
    devices = devices_by_node(after)
    nodes = [
        {
            "name": after.nodes.names[node],
            "zone": after.nodes[node].zone,
            "group": after.nodes[node].group,
            "utilization": {
                name: {"allocatable": allocatable[node], "before": was[node], "after": now[node]}
                for name, (allocatable, was, now) in columns.items()
                if allocatable[node] or now[node]
            },
            **devices.get(node, {}),
        }
        for node in after.node_positions()
    ]
    return {"utilization": totals, "nodes": nodes}


def _gpu(plane: ControlPlane) -> Json:
    pods = (pod for members in plane.server.members.shared.values() for pod in members.values())
    figures = gpu_figures(plane.server.cluster, pods)
    return {"gpu": figures} if figures else {}


def _explanation(outcome: Outcome) -> Json:
    why = outcome.explanation
    assert why is not None
    return {
        "pod": outcome.pod.key,
        "node": outcome.pod.node or None,
        "message": outcome.failure.message if outcome.failure else None,
        "feasible": why.feasible,
        "reasons": why.reasons,
        "scores": why.scores,
    }


def _unexplained(plane: ControlPlane) -> list[Note]:
    wanted = plane.settings.explain
    if isinstance(wanted, bool):
        return []
    pods = [outcome.pod for outcome in plane.server.history.explained.values()]
    found = {name for pod in pods for name in (pod.key, pod.workload, pod.workload.partition("/")[2])}
    return [Note("explain", f"No pod or workload called {name} was scheduled.") for name in sorted(wanted - found)]
