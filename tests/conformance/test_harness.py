"""The evidence is worth only as much as the tools that make and check it."""

import pytest

from tests.conformance.cases import SUITES, read_cases
from tests.conformance.compare import differences
from tests.conformance.control_plane import has_binaries
from tests.conformance.fresh import compare_fresh
from tests.conformance.generation.families import FAMILIES, generate
from tests.support.needs import need

POD = {"kind": "Pod", "metadata": {"name": "web"}}
REPORT = {
    "placements": [{"pod": "default/web", "node": "n1", "annotations": {"gpu": '{"memory": "1Gi"}'}}],
    "preempted": [{"pod": "default/old", "by": "default/web"}],
    "explanations": [
        {
            "pod": "default/web",
            "message": None,
            "feasible": ["n1", "n2"],
            "reasons": {"n3": ["Too many pods"]},
            "scores": {"n1": {"ImageLocality": 5}},
        }
    ],
}
RIGHT = {
    "node": "n1",
    "best": ["n2", "n1"],
    "feasible": ["n2", "n1"],
    "reasons": {"n3": ["Too many pods"]},
    "scores": {"n1": {"ImageLocality": 5}},
    "annotations": {"gpu": {"memory": 2**30}},
    "victims": ["default/old"],
}
WRONG = {
    "node": None,
    "best": ["n2"],
    "feasible": ["n1"],
    "reasons": {"n3": ["Insufficient cpu"]},
    "scores": {"n1": {"ImageLocality": 6}},
    "message": "0/3 nodes are available",
    "annotations": {"gpu": {"memory": 10**9}},
    "victims": [],
}


def test_a_right_answer_has_no_differences():
    assert list(differences({"pod": POD, "expect": RIGHT}, REPORT)) == []


@pytest.mark.parametrize("key", WRONG)
def test_each_expectation_can_fail(key):
    assert len(list(differences({"pod": POD, "expect": RIGHT | {key: WRONG[key]}}, REPORT))) == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_the_recorded_suites_are_what_seed_1_generates(family):
    for recorded in read_cases(SUITES[f"kube-{family}"]):
        made = generate(family, "1", int(recorded["name"].rpartition("-")[2]))
        assert (made["scheduler"], made["snapshot"]) == (recorded["scheduler"], recorded["snapshot"])
        offered = [step["pod"] for step in recorded["steps"]]
        assert [step["pod"] for step in made["steps"]][: len(offered)] == offered


def test_a_case_recorded_now_agrees(tmp_path):
    need(has_binaries(), "etcd, kube-apiserver and kube-scheduler, on PATH or in KUBE_BIN")
    steps, failed = compare_fresh(["mixed"], "smoke", 10, tmp_path)
    assert (steps >= 10, failed, list(tmp_path.iterdir())) == (True, 0, [])
