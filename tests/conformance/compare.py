"""Offers a case's pods to `simulate`, and words each way in which the answer differs from the recorded one."""

import json
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from kubefit.simulator.emulators import simulate
from tests.conformance.cases import Json, advance, pod_key, unordered

SUFFIXES = {"": 1, "m": Fraction(1, 1000), "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
SUFFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


class Disagreement(NamedTuple):
    case: str
    step: int
    differences: list[str]

    def __str__(self) -> str:
        return "\n    ".join([f"{self.case} step {self.step}:", *self.differences])


def disagreements(case: Json) -> list[Disagreement]:
    """Each step starts from the state that the real system was in, so one wrong answer spoils no later step."""
    found, snapshot = [], case["snapshot"]
    for number, step in enumerate(case["steps"]):
        request = {"kind": "apps", "snapshot": snapshot, "apps": [step["pod"]], "explain": True}
        request |= {key: case[key] for key in ("scheduler", "kubernetesVersion", "featureGates") if case.get(key)}
        try:
            wrong = list(differences(step, simulate(request)))
        except Exception as error:
            wrong = [f"raised {error!r}"]
        if wrong:
            found.append(Disagreement(case["name"], number, wrong))
        snapshot = advance(snapshot, step)
    return found


def differences(step: Json, report: Json) -> Iterator[str]:
    expect, pod = step["expect"], pod_key(step["pod"])
    placement = next((item for item in report["placements"] if item["pod"] == pod), {})
    why = next((item for item in report["explanations"] if item["pod"] == pod), {})
    node = placement.get("node")

    pairs = [("placed", node is not None, expect["node"] is not None)]
    if node is not None and node not in expect.get("best", [node]):
        yield f"node: got {node}, want one of {expect['best']}"
    if "feasible" in expect:
        pairs.append(("feasible", sorted(why.get("feasible", [])), sorted(expect["feasible"])))
    for name, reasons in expect.get("reasons", {}).items():
        pairs.append((f"reasons on {name}", sorted(why.get("reasons", {}).get(name, [])), sorted(reasons)))
    for name, scores in expect.get("scores", {}).items():
        ours = why.get("scores", {}).get(name, {})
        pairs += [(f"{plugin} on {name}", ours.get(plugin, 0), score) for plugin, score in scores.items()]
    if "message" in expect:
        pairs.append(("message", why.get("message"), expect["message"]))
    yield from (f"{what}: got {got!r}, want {want!r}" for what, got, want in pairs if got != want)

    if node is None or node != expect["node"]:
        return
    for key, want in expect.get("annotations", {}).items():
        got = placement.get("annotations", {}).get(key)
        if meaning(got) != meaning(want):
            yield f"{key}: got {got}, want {want}"
    if "devices" in expect and (got := unordered(placement.get("devices", {}))) != unordered(expect["devices"]):
        yield f"devices: got {got}, want {unordered(expect['devices'])}"
    victims = sorted(item["pod"] for item in report["preempted"] if item["by"] == pod)
    if victims != sorted(expect.get("victims", victims)):
        yield f"victims: got {victims}, want {sorted(expect['victims'])}"


def meaning(value: Any) -> Any:
    """An annotation's value with its spelling removed: JSON is parsed, and 1Gi equals 1073741824."""
    if isinstance(value, dict):
        return {key: meaning(item) for key, item in value.items()}
    if isinstance(value, list):
        return [meaning(item) for item in value]
    if isinstance(value, str):
        if value.startswith(("{", "[")):
            return meaning(json.loads(value))
        if (match := re.fullmatch(r"(\d+(?:\.\d+)?)([A-Za-z]*)", value)) and match[2] in SUFFIXES:
            return Fraction(match[1]) * SUFFIXES[match[2]]
    return value
