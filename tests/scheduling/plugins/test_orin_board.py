import pytest

from tests.builders import ask, deploy, deployment, node, placed, pod, warned
from tests.device_builders import BOARD, devices, orin_node, orin_room, slots, written

POLICY = "superedge.io/pod-bind-orin-policy"


def configured(policy):
    plugins = {"multiPoint": {"enabled": [{"name": "OrinBoard"}]}}
    return {"profiles": [{"plugins": plugins, "pluginConfig": [{"name": "OrinBoard", "args": {"policy": policy}}]}]}


def holder(name, board, *numbers, **fields):
    return pod(name, on="n1", limits=slots(*numbers), annotations={BOARD: str(board)}, **fields)


@pytest.mark.parametrize(
    ("args", "annotation", "board"),
    [("binpack", None, "0"), ("spread", None, "1"), ("binpack", "spread", "1"), ("spread", "binpack", "0")],
)
def test_the_pods_policy_wins_over_the_args(args, annotation, board):
    asking = pod(limits=slots(1), annotations=annotation and {POLICY: annotation})
    assert written(deploy(orin_node("n1", {1, 2}, {1, 2, 3}), asking, scheduler=configured(args)), BOARD) == [board]


def test_spread_scores_by_free_slots():
    snapshot = [orin_node("n1", {1, 2}, {1, 2, 3}), orin_node("n2", {1, 2, 3})]
    report = deploy(snapshot, pod(limits=slots(1)), scheduler=configured("spread"), explain=True)
    assert {name: each["OrinBoard"] for name, each in report["explanations"][0]["scores"].items()} == {
        "n1": 100,
        "n2": 60,
    }


def test_an_unknown_policy_is_named():
    report = deploy(orin_node("n1", {1}), pod(limits=slots(1), annotations={POLICY: "pack"}))
    assert report["workloads"][0]["reasons"] == {'unknown orin policy "pack"': 1}


def test_all_of_a_pods_slots_are_on_one_board():
    snapshot = [orin_node("n1", {1, 2}, {1, 2}), holder("a", 0, 1), holder("b", 1, 2)]
    report = deploy(snapshot, pod(limits=slots(1, 2)), scheduler="orin")
    assert report["workloads"][0]["reasons"] == {"n1 has not enough resource": 1}
    assert "the slots 1 and 2 on one Orin board" in report["workloads"][0]["cause"]


def test_a_batch_takes_each_board_once_and_the_report_shows_who_has_what():
    report = deploy(orin_node("n1", {1, 2, 3}, {1, 3}, {1, 2}), deployment("cam", 3, limits=slots(1, 3)))
    assert written(report, BOARD) == ["1", "0"]
    assert devices(report, "boards", "free") == [1, 0, 2]
    assert devices(report, "boards", "slots")[0] == [
        {"index": 1, "holders": ["default/cam-1"]},
        {"index": 2, "holders": []},
        {"index": 3, "holders": ["default/cam-1"]},
    ]
    assert report["utilization"]["superedge.io/device-orin"] == {"allocatable": 7, "before": 0, "after": 4}
    assert "superedge.io/device-board-0" not in report["utilization"]


def test_later_pods_can_select_the_label_that_it_writes():
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {BOARD: "0"}}}
    follower = pod("log", affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    assert placed(deploy(orin_node("n1", {1}), [pod(limits=slots(1)), follower])) == 2


def test_preemption_frees_one_board():
    snapshot = [orin_node("n1", {1, 2}, {1, 2}), holder("a", 0, 1, priority=9), holder("b", 1, 2, priority=1)]
    report = deploy(snapshot, pod(limits=slots(1, 2), priority=5))
    assert ([each["pod"] for each in report["preempted"]], written(report, BOARD)) == (["default/b"], ["1"])


def test_a_node_group_brings_empty_boards():
    snapshot = [orin_node("n1", {1, 2}, {1}), holder("a", 0, 1, 2)]
    apps, groups = deployment("cam", 3, limits=slots(1, 2)), [{"name": "new", "like": "n1"}]
    assert ask("prediction", snapshot, apps, nodeGroups=groups)["prediction"]["total"] == 3


def test_what_cannot_be_read_is_left_out_with_a_warning():
    boards = node(more=orin_room({1}, {1}) | {"superedge.io/device-board-0": "12"})
    report = deploy([boards, holder("old", "left", 1)], pod(limits=slots(1)))
    assert written(report, BOARD) == ["1"]
    assert warned(report, "Node/n1", "device-board-0 is 12")
    assert warned(report, "Pod/default/old", "holds no slot")


def test_a_scheduler_without_it_says_so():
    report = deploy(orin_node("n1", {1}), pod(limits=slots(1)), scheduler="default")
    assert "no OrinBoard plugin" in report["unmodelled"][0]["message"]
