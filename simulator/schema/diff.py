"""What differs between two reports."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from scheduling.objects.quantity import CPU
from scheduling.text import exact_amount, number
from simulator.schema.questions import QUESTIONS
from simulator.schema.report import Part, Verdict, with_verdicts

_UTILIZATION = "utilization"
_AMOUNT = re.compile(r"(?:^|\.)(?:utilization\.(.+)\.\w+|requests\.(.+))$")
"""Finds the resource in the path of an amount."""
_REMARKS = ("refused", "unmodelled", "warnings")
_WORKLOAD_FIELDS = ("desired", "placed", "cause", "requests", "rollout")
_SECTIONS = [name for name, spec in QUESTIONS.items() if spec.section]
_OTHER_FIELDS = ("kubernetesVersion", "featureGates", "trials", *_SECTIONS, "costs", "gpu")
_NAME_FIELDS = ("name", "node", "pod", "label")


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
    old, new = dict(_facts(before)), dict(_facts(after))
    # A report leaves out `allocatableBefore` where it equals `allocatable`.
    for about, field in old.keys() ^ new.keys():
        if about == _UTILIZATION and field.endswith(".allocatableBefore"):
            for facts in (old, new):
                facts.setdefault((about, field), facts.get((about, field.removesuffix("Before"))))
    differences = [Difference(*key, old.get(key), new.get(key)) for key in new | old if old.get(key) != new.get(key)]
    names = [dict.fromkeys(node["name"] for node in report.get("nodes", ())) for report in (before, after)]
    gone, added = ([name for name in own if name not in other] for own, other in (names, names[::-1]))
    if gone or added:
        differences.insert(0, Difference("nodes", "only in this report", gone, added))
    return Diff(Answer(before["verdict"], before["summary"]), Answer(after["verdict"], after["summary"]), differences)


def _facts(report: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], Any]]:
    """Yield each value that is compared, under what it is about and its field."""
    yield ("verdict", "verdict"), report["verdict"]
    yield from (((f"Node/{node['name']}", "state"), node.get("state")) for node in report.get("nodes", ()))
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
    for part in _OTHER_FIELDS:
        yield from (((part, path or part), value) for path, value in _leaves(report.get(part)))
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
