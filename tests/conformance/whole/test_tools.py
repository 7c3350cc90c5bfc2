"""Tests of the generator, the recorder and the comparison, on which the whole-cluster suites rest."""

import pytest

from tests.conformance.cases import read_cases, write_cases
from tests.conformance.control_plane import has_binaries
from tests.conformance.whole.cases import SUITES, stored_cases
from tests.conformance.whole.cluster import BINARIES, WholeCluster
from tests.conformance.whole.compare import replay
from tests.conformance.whole.families import generate
from tests.conformance.whole.manifests import edited
from tests.conformance.whole.recorder import record, recorded_cases
from tests.conformance.whole.replay import main as replay_command
from tests.support.needs import need

CASES = stored_cases()
STUCK_ROLLOUT, SCALE, RESIZE = "rollout-1-000", "victim-on-the-crowded-node", "resize-past-a-quota"
BLOCKED_DRAIN, FINISHED_DRAIN, REFUSAL = "drains-1-000", "drains-1-002", "negative-replicas"
WEB = "expect.workloads.Deployment/web"


@pytest.fixture(scope="module")
def cluster():
    need(has_binaries(BINARIES), f"{', '.join(BINARIES)}, on PATH or in KUBE_BIN")
    with WholeCluster() as started:
        yield started


def test_the_generated_suite_is_what_seed_1_generates():
    recorded = read_cases(SUITES["generated"])
    assert recorded
    for case in recorded:
        family, seed, number = case["name"].split("-")
        made = generate(family, seed, int(number))
        assert made["setup"] == case["setup"]
        assert made["request"] | {"namespace": case["name"]} == case["request"]


def test_no_two_stored_cases_share_a_name():
    assert len(CASES) == sum(len(read_cases(path)) for path in SUITES.values())


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        pytest.param(STUCK_ROLLOUT, 2, id="a rollout, with prompt and with late kubelets"),
        pytest.param(BLOCKED_DRAIN, 1, id="a drain"),
        pytest.param(RESIZE, 1, id="a resize under a quota"),
    ],
)
def test_the_recorder_reproduces_a_stored_case(cluster, name, runs):
    stored = CASES[name]
    recorded = record(cluster, {key: stored[key] for key in ("name", "setup", "request")}, runs)
    assert recorded["expect"] == stored["expect"]
    assert [obj["kind"] for obj in recorded["snapshot"]] == [obj["kind"] for obj in stored["snapshot"]]


def test_a_case_whose_runs_end_differently_is_left_out(cluster, capsys):
    # Only the first run is in the namespace that has the case's name.
    app = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "unsteady"}}
    case = {"name": "unsteady", "setup": [], "request": {"kind": "apps", "apps": [app]}}
    assert list(recorded_cases(cluster, [case])) == []
    assert 'unsteady: left out: it ended as {"fits": true' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "changes", "difference"),
    [
        (STUCK_ROLLOUT, {"expect.fits": True}, "fits"),
        (STUCK_ROLLOUT, {f"{WEB}.desired": 4}, "Deployment/web desired"),
        (STUCK_ROLLOUT, {f"{WEB}.placed": 1}, "Deployment/web placed"),
        (STUCK_ROLLOUT, {f"{WEB}.stuck": False}, "Deployment/web stuck"),
        (SCALE, {f"{WEB}.nodes": {"n0": 2}}, "Deployment/web nodes"),
        (RESIZE, {"expect.inPlace": 2}, "inPlace"),
        (FINISHED_DRAIN, {"expect.fits": False}, "fits"),
        (FINISHED_DRAIN, {"expect.unplaced": 1}, "unplaced"),
        (FINISHED_DRAIN, {"expect.ends": False}, "ends"),
        (BLOCKED_DRAIN, {"expect": CASES[FINISHED_DRAIN]["expect"]}, "ends"),
        (REFUSAL, {"expect.refused": []}, "raised"),
        pytest.param(STUCK_ROLLOUT, {"expect.fits": True, "mayWarn": True}, "fits", id="mayWarn needs a warning"),
    ],
)
def test_each_expectation_can_fail(name, changes, difference):
    assert replay(CASES[name]).differences == []
    assert any(found.startswith(difference) for found in replay(edited(CASES[name], changes)).differences)


def test_replay_prints_each_disagreement_and_the_longest_run(tmp_path, capsys):
    right = CASES[STUCK_ROLLOUT]
    wrong = edited(right, {"name": "wrong", "expect.fits": True})
    write_cases(tmp_path / "cases.jsonl", [right, wrong, right, right])
    assert replay_command([str(tmp_path / "cases.jsonl")]) == 1
    assert capsys.readouterr().out.splitlines() == [
        "wrong: fits: got False, want True",
        "3 of 4 cases agree, and the longest run of agreeing cases is 2",
    ]
