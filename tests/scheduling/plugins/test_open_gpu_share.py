import pytest

from kubefit.scheduling.errors import InputError
from tests.builders import ask, deploy, deployment, node, nodes_by_pod, placed, pod, running, warned
from tests.device_builders import ALI, GIB, INDEX, devices, gpu, gpu_node, gpu_room, written

ALIYUN = {"aliyun.com/gpu-count": "2", "aliyun.com/gpu-mem": "30"}


def holder(name, on="n1", priority=None, **share):
    return pod(name, on=on, annotations=gpu(**share), priority=priority)


def test_a_batch_fills_the_tightest_card_first_and_stops_when_no_card_has_room():
    report = deploy([gpu_node(gib=16), holder("old", gib=4, index=1)], deployment("web", 5, annotations=gpu(6)))
    assert written(report, INDEX) == ["1", "1", "0", "0"]
    assert devices(report, "cards", "free") == [4 * GIB, 0]
    assert devices(report, "cards", "holders")[1] == ["default/old", "default/web-0", "default/web-1"]
    assert report["utilization"][f"{ALI}gpu-mem"] == {"allocatable": 32 * GIB, "before": 4 * GIB, "after": 28 * GIB}
    assert report["workloads"][0]["reasons"] == {"Node:n1": 1}
    assert "the most free on any card it may use is 4Gi" in report["workloads"][0]["cause"]


@pytest.mark.parametrize(
    ("share", "cards"),
    [
        pytest.param(gpu(10), None, id="two cards with 6Gi free do not make 10Gi"),
        pytest.param(gpu(6), "0", id="a missing count is 1"),
        pytest.param(gpu(3, count=3), "0-0-1", id="slices of memory stack on a card"),
        pytest.param(gpu(milli=150, count=2), "0-1", id="thousandths are of different cards"),
        pytest.param(gpu(milli=100, count=3), None, id="so there are no more of them than cards"),
        pytest.param(gpu(milli=375), "0", id="thousandths count against the same memory"),
        pytest.param(gpu(milli=376), None, id="and no more"),
        pytest.param(gpu(1, count=0), None, id="a count of 0 fits nowhere"),
        pytest.param(gpu(6, index=1), "1", id="a preset index is kept"),
        pytest.param(gpu(4, count=2, index="1-1"), None, id="a preset index must have room"),
        pytest.param(gpu(1, index=2), None, id="a preset index must exist"),
        pytest.param(gpu(1, index="first"), "0", id="a malformed index is overwritten"),
        pytest.param(gpu(1, models="T4|V100"), "0", id="one of the wanted models"),
        pytest.param(gpu(1, models="V10|T4"), None, id="models match exactly"),
        pytest.param({f"{ALI}gpu-mem": "8Ei"}, None, id="the largest quantity does not wrap around"),
    ],
)
def test_two_cards_with_6gi_free_each(share, cards):
    snapshot = [gpu_node(gib=16, model="V100"), holder("old", gib=10, count=2, index="0-1")]
    assert written(deploy(snapshot, pod(annotations=share)), INDEX) == ([cards] if cards else [])


def test_thousandths_fill_a_card_of_any_size_exactly():
    odd = node(more={f"{ALI}gpu-count": "1", f"{ALI}gpu-mem": "1000003"})
    assert placed(deploy(odd, deployment("web", 9, annotations=gpu(milli=125)))) == 8


@pytest.mark.parametrize(
    ("snapshot", "share", "words"),
    [
        (node(), gpu(1), "finds no shared GPU"),
        (gpu_node(), gpu(1), "finds no shared GPU"),
        (gpu_node(model="T4"), gpu(milli=1, models="A100"), "finds no GPU of the model"),
        (gpu_node(), gpu(milli=1000, count=3), "no node it may use has room for more than 2"),
    ],
)
def test_the_cause_is_in_plain_words(snapshot, share, words):
    report = deploy(snapshot, pod(annotations=share))
    assert words in f"{report['summary']} {report['workloads'][0]['cause']}"


def test_the_aliyun_extenders_spelling():
    old = pod("old", on="n1", limits={"aliyun.com/gpu-mem": "8"}, annotations={"ALIYUN_COM_GPU_MEM_IDX": "1"})
    report = deploy([node(more=ALIYUN), old], deployment("web", 3, limits={"aliyun.com/gpu-mem": "6"}))
    assert written(report, "ALIYUN_COM_GPU_MEM_IDX") == ["1", "0", "0"]
    assert report["placements"][0]["annotations"] == {
        "ALIYUN_COM_GPU_MEM_IDX": "1",
        "ALIYUN_COM_GPU_MEM_POD": "6",
        "ALIYUN_COM_GPU_MEM_DEV": "15",
        "ALIYUN_COM_GPU_MEM_ASSIGNED": "false",
    }
    assert placed(deploy(node(more=ALIYUN), deployment("web", 3, limits={"aliyun.com/gpu-mem": "10"}))) == 2


def test_preemption_evicts_only_from_the_card_that_it_needs():
    snapshot = [gpu_node(gib=16), holder("a", gib=8, index=0, priority=9), holder("b", gib=4, index=0, priority=0)]
    snapshot += [holder("c", gib=12, index=1, priority=1)]
    report = deploy(snapshot, pod(annotations=gpu(16), priority=5))
    assert [each["pod"] for each in report["preempted"]] == ["default/c"]
    assert written(report, INDEX) == ["1"]


def test_a_drained_pod_loses_its_card_and_gets_a_new_one():
    web = running(deployment("web", 1, annotations=gpu(8)), "n1")
    web[1]["metadata"]["annotations"] = gpu(8, index=1)
    report = ask("drain", [gpu_node("n1", 2, 16), gpu_node("n2", 1, 16), *web], nodes=["n1"])
    assert report["fits"]
    assert written(report, INDEX) == ["0"]


def test_a_pod_copied_from_a_cluster_loses_its_card():
    copied = pod(on="elsewhere", annotations=gpu(8, index=7), metadata={"resourceVersion": "1"})
    assert written(deploy(gpu_node(gib=16), copied), INDEX) == ["0"]


def test_a_rollout_frees_the_old_pods_cards():
    strategy = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
    web = deployment("web", 2, annotations=gpu(16), spec=strategy)
    assert deploy([gpu_node(gib=16), web], web)["fits"]


def test_a_resized_pod_keeps_its_card_or_frees_it():
    web = running(deployment("web", 1, cpu=1, annotations=gpu(8)), "n1")
    web[1]["metadata"]["annotations"] = gpu(8, index=1)
    snapshot = [gpu_node("n1", 2, 16, cpu=4), gpu_node("n2", 2, 16, cpu=8), *web]
    stays, moves = (ask("vertical", snapshot, deployment("web", cpu=cpu, annotations=gpu(8))) for cpu in (2, 6))
    assert devices(stays, "cards", "used") == [0, 8 * GIB]
    assert (devices(moves, "cards", "used"), devices(moves, "cards", "used", "n2")) == ([0, 0], [8 * GIB, 0])


@pytest.mark.parametrize("source", [{"like": "n1"}, {"resources": {"cpu": "64", "memory": "64Gi", **gpu_room(2, 16)}}])
def test_a_prediction_counts_cards_and_not_their_total(source):
    snapshot = [gpu_node(gib=16), holder("old", gib=16, count=2, index="0-1")]
    apps = deployment("web", 7, annotations=gpu(10))
    prediction = ask("prediction", snapshot, apps, nodeGroups=[{"name": "new", **source}])["prediction"]
    assert prediction["total"] == 4
    assert 3 <= prediction["lowerBound"]["total"] <= 4


def test_capacity_counts_slices():
    assert ask("capacity", gpu_node(gib=16), pod(annotations=gpu(5)))["capacity"]["copies"] == 6


def test_it_is_turned_on_by_a_pod_that_needs_it_and_by_no_other():
    assert warned(deploy(gpu_node(gib=16), pod(annotations=gpu(1))), "Pod/default/p", "Open-Gpu-Share is turned on")
    assert deploy(gpu_node(gib=16), pod())["warnings"] == []


def test_a_scheduler_without_it_lists_every_such_pod():
    apps = [pod("plain"), pod("a", annotations=gpu(99)), pod("b", annotations=gpu(99))]
    report = deploy(node(), apps, scheduler="default")
    assert not report["complete"]
    assert [each["object"] for each in report["unmodelled"]] == ["Pod/default/a", "Pod/default/b"]


@pytest.mark.parametrize(("key", "value"), [("mem", "8GB"), ("count", "two"), ("milli", "1001"), ("milli", "0.5")])
@pytest.mark.parametrize(("make", "title"), [(pod, "Pod default/x"), (deployment, "Deployment default/x")])
def test_a_malformed_annotation_names_its_object(make, title, key, value):
    with pytest.raises(InputError, match=rf"^{title}: metadata.annotations\[{ALI}gpu-{key}\]: .*{value}"):
        deploy(gpu_node(gib=16), make("x", annotations=gpu(1) | {f"{ALI}gpu-{key}": value}))


def test_an_absurd_number_of_cards_names_its_node():
    with pytest.raises(InputError, match=r"^Node n1: status\.capacity"):
        deploy(gpu_node(cards=10**9), pod())


def test_what_takes_no_card_after_all_gets_a_warning():
    misplaced = deployment("web", 1)
    misplaced["metadata"]["annotations"] = gpu(8)
    snapshot = [gpu_node(gib=16), holder("lost", gib=8), holder("greedy", gib=17, index=1)]
    report = deploy(snapshot, [misplaced, pod("vague", annotations=gpu(count=1))])
    assert warned(report, "Deployment/default/web", "pod template")
    assert warned(report, "Pod/default/vague", "gets no GPU")
    assert warned(report, "Node/n1", "default/lost")
    assert warned(report, "Node/n1", "more of a GPU card than")
    assert devices(report, "cards", "free") == [16 * GIB, 0]


def test_simon_prefers_the_smallest_node_until_it_is_full():
    snapshot = [node("small", 4), node("medium", 8), node("large", 16, "64Gi")]
    scheduler = {"profiles": [{"plugins": {"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "Simon"}]}}}]}
    report = deploy(snapshot, deployment("web", 5, 1, "2Gi"), scheduler=scheduler, explain=True)
    assert list(nodes_by_pod(report).values()) == ["small"] * 4 + ["medium"]
    scores = [{name: each["Simon"] for name, each in why["scores"].items()} for why in report["explanations"]]
    assert (scores[0], scores[4]) == ({"small": 100, "medium": 29, "large": 0}, {"medium": 100, "large": 0})


def test_the_aliyun_extenders_amounts_are_not_bytes():
    host = node(more=ALIYUN | {"aliyun.com/gpu-mem": "32768"})
    cause = deploy(host, pod(limits={"aliyun.com/gpu-mem": "20480"}))["workloads"][0]["cause"]
    assert cause == "Each pod asks for 20480 aliyun.com/gpu-mem; the most free on any card it may use is 16384."
