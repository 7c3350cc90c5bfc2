"""What differs between two reports."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from kubefit.scheduling.objects.quantity import CPU
from kubefit.scheduling.text import exact_amount, number
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.schema.report import Part, Verdict, with_verdicts

_UTILIZATION = "utilization"
_AMOUNT = re.compile(r"(?:^|\.)(?:utilization\.(.+)\.\w+|requests\.(.+))$")
"""Finds the resource in the path of an amount."""
_REMARKS = ("refused", "unmodelled", "warnings")
_WORKLOAD_FIELDS = ("desired", "placed", "cause", "requests", "rollout")
_SECTIONS = [spec.section_name for spec in QUESTIONS.values() if spec.section]
_OTHER_FIELDS = ("kubernetesVersion", "featureGates", "trials", *_SECTIONS, "costs", "gpu")
_STEP_FIELDS = ("drain", "unplaced", "blockedBy")
_NAME_FIELDS = ("name", "pod", "node", "label", "budget")


class Answer(Part):
    """A report's verdict and summary."""

    verdict: Verdict
    summary: str


class Difference(Part):
    """One field that differs. It is null on the side that lacks it."""

    about: str
    """A workload, a pod or another object, or the part of the report, such as `nodes` or `prediction`."""
    field: str
    before: Any
    after: Any

    @property
    def in_words(self) -> tuple[str, str]:
        """The two values as a table shows them."""
        return self._shown(self.before), self._shown(self.after)

    def _shown(self, value: Any) -> str:
        if value is None or isinstance(value, str):
            return value or "none"
        if type(value) is int and (found := _AMOUNT.search(f"{self.about}.{self.field}")):
            resource = found[1] or found[2]
            return number(value / 1000) if resource == CPU and value >= 1000 else exact_amount(resource, value)
        if isinstance(value, list):
            return ", ".join(map(self._shown, value)) or "none"
        return number(value) if type(value) is int else msgspec.json.encode(value).decode()


class Diff(Part):
    """What differs between two reports. Which node each pod went to is left out, since ties move pods for no reason."""

    before: Answer
    after: Answer
    differences: list[Difference]


def diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> Diff:
    """Compare two reports, given as plain data. Their `nodes` need only have names and states."""
    before, after = with_verdicts(before), with_verdicts(after)
    # A node that the question took away is still in the cluster, but its report does not say in what state.
    taken = {*_taken_away(before), *_taken_away(after)}
    old, new = dict(_facts(before, taken)), dict(_facts(after, taken))
    # A report leaves out `allocatableBefore` where it equals `allocatable`.
    for about, field in old.keys() ^ new.keys():
        if about == _UTILIZATION and field.endswith(".allocatableBefore"):
            for facts in (old, new):
                facts.setdefault((about, field), facts.get((about, field.removesuffix("Before"))))
    differences = [Difference(*key, old.get(key), new.get(key)) for key in new | old if old.get(key) != new.get(key)]
    names = [dict.fromkeys(_node_names(report)) for report in (before, after)]
    gone, added = ([name for name in own if name not in other] for own, other in (names, names[::-1]))
    if gone or added:
        differences.insert(0, Difference("nodes", "only in this report", gone, added))
    return Diff(Answer(before["verdict"], before["summary"]), Answer(after["verdict"], after["summary"]), differences)


def _steps(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [*report.get("upgrade", {}).get("steps", ())]


def _taken_away(report: Mapping[str, Any]) -> Iterator[str]:
    yield from report.get("drain", {}).get("lostNodes", ())
    yield from report.get("consolidate", {}).get("remove", ())
    yield from (name for step in _steps(report) for name in step["drain"])


def _node_names(report: Mapping[str, Any]) -> list[str]:
    """Return a report's nodes as they were before its question took any away or replaced them."""
    if "nodes" not in report:
        return []
    replacements = {name for step in _steps(report) for name in step["newNodes"]}
    return [node["name"] for node in report["nodes"] if node["name"] not in replacements] + [*_taken_away(report)]


def _figures(report: Mapping[str, Any], part: str) -> Any:
    """Return a part of a report, without the lists that repeat others or that one more node would shift."""
    match part, report.get(part):
        case "consolidate", {"removed": _, **rest}:
            return rest
        case "upgrade", {"steps": steps, **rest}:
            stalled = {field: steps[-1].get(field) for field in _STEP_FIELDS} if rest["stallsAt"] else {}
            return rest | {"moved": sum(step["moved"] for step in steps), "stalled": stalled}
        case "whyPending", {"causes": causes, "placeable": placeable, **rest}:
            pods = {cause["cause"]: cause["pods"] for cause in causes}
            return rest | {"causes": pods, "placeable": [own["pod"] for own in placeable]}
    return report.get(part)


def _facts(report: Mapping[str, Any], taken_away: set[str]) -> Iterator[tuple[tuple[str, str], Any]]:
    """Yield each value that is compared, under what it is about and its field."""
    yield ("verdict", "verdict"), report["verdict"]
    # The question's own figures come before the workloads, of which there may be hundreds.
    for part in _OTHER_FIELDS:
        yield from (((part, path or part), value) for path, value in _leaves(_figures(report, part)))
    for node in report.get("nodes", ()):
        if node["name"] not in taken_away:
            yield (f"Node/{node['name']}", "state"), node.get("state")
    for workload in report["workloads"]:
        about = "/".join(filter(None, (workload["kind"], workload["namespace"], workload["name"])))
        own = {field: workload.get(field) for field in _WORKLOAD_FIELDS}
        yield from (((about, path), value) for path, value in _leaves(own))
    for part in _REMARKS:
        messages: dict[str, list[str]] = {}
        for remark in report.get(part, ()):
            messages.setdefault(remark["object"], []).append(remark["message"])
        yield from (((about, part), " ".join(texts)) for about, texts in messages.items())
    yield from (((f"Pod/{pod['pod']}", "pending"), pod["message"]) for pod in report["pending"])
    yield from (((f"Pod/{pod['pod']}", "preempted by"), pod["by"]) for pod in report["preempted"])
    yield from (((_UTILIZATION, path), value) for path, value in _leaves(report[_UTILIZATION]))


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the plain values inside a value, by path. A list's objects go by their names where they have any."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        names = [next((item[field] for field in _NAME_FIELDS if field in item), None) for item in value]
        are_named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        value = dict(zip(names if are_named else map(str, range(len(value))), value, strict=True))
    if not isinstance(value, dict):
        yield path, value
        return
    for key, inner in value.items():
        if not (key in _NAME_FIELDS and path.endswith(f".{inner}")):
            yield from _leaves(inner, f"{path}.{key}" if path else key)
