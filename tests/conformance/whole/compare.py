"""Puts a case's request to `simulate`, and words each way in which the answer differs from how it really ended."""

import copy
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kubefit.simulator.emulators import simulate
from tests.conformance.cases import Json
from tests.conformance.whole.cases import reference_key

Comparison = tuple[str, Any, Any]  # what is compared, kubefit's value and the real one


class Replay(NamedTuple):
    """What kubefit said about a case, and how that differs from the recording."""

    case: Json
    differences: list[str]
    messages: list[str]

    def __str__(self) -> str:
        return f"{self.case['name']}: {'; '.join(self.differences) or 'agrees'}"

    def in_full(self) -> str:
        real = [json.dumps(self.case["expect"]), *self.case["notes"]]
        lines = [*(f"Kubernetes: {line}" for line in real), *(f"kubefit: {line}" for line in self.messages)]
        return "\n    ".join([str(self), *lines])


def replay(case: Json, seed: int = 0, answer: Callable[[Json], Json] = simulate) -> Replay:
    request = copy.deepcopy(case["request"] | {"snapshot": case["snapshot"], "seed": seed})
    try:
        report = answer(request)
    except Exception as error:
        both_refuse = isinstance(error, ValueError) and case["expect"].get("refused")
        return Replay(case, [] if both_refuse else [f"raised {error!r}"], [str(error)])
    notices = [notice["message"] for notice in report["warnings"] + report["unmodelled"]]
    comparisons = () if case.get("mayWarn") and notices else COMPARISONS[request["kind"]](case["expect"], report)
    differences = [f"{what}: got {got!r}, want {want!r}" for what, got, want in comparisons if got != want]
    return Replay(case, differences, [report["summary"], *notices])


def _workloads(expect: Json, report: Json) -> Iterator[Comparison]:
    yield "fits", report["fits"], expect["fits"]
    reported = {reference_key(workload): workload for workload in report["workloads"]}
    for key, real in expect["workloads"].items():
        ours = reported.get(key, {})
        yield f"{key} desired", ours.get("desired"), real["desired"]
        yield f"{key} placed", ours.get("placed"), real["placed"]
        if real["old"]:
            yield f"{key} stuck", ours.get("rollout", {}).get("stuck", False), real["stuck"]
        if "nodes" in real:
            yield f"{key} nodes", ours.get("replicasOnNodes"), real["nodes"]


def _drain(expect: Json, report: Json) -> Iterator[Comparison]:
    (scenario,) = report["drain"]["scenarios"]
    if expect["ends"]:
        yield "fits", scenario["fits"], expect["fits"]
        yield "unplaced", scenario["unplaced"], expect["unplaced"]
    # Where pods are left without a node, a lasting budget says only that the drain may not end.
    if not expect["ends"] or expect["fits"]:
        yield "ends", not any(budget["lasting"] for budget in scenario["budgets"]), expect["ends"]


def _resize(expect: Json, report: Json) -> Iterator[Comparison]:
    yield "inPlace", report["vertical"]["inPlace"], expect["inPlace"]


COMPARISONS = {"apps": _workloads, "horizontal": _workloads, "drain": _drain, "vertical": _resize}
