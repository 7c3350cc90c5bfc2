"""How large a pod and a node are."""

import pytest

from tests.builders import container, daemon_set, deploy, deployment, manifest, node, placed, pod

SIDECAR = container("proxy", "200m", restartPolicy="Always")
SANDBOX = manifest("RuntimeClass", "sandbox", overhead={"podFixed": {"cpu": "250m"}})
LIVE = {"resourceVersion": "1"}


def cpu_of(apps, *snapshot):
    use = deploy([node(cpu=64), *snapshot], apps)["utilization"]["cpu"]
    return use["after"] - use["before"]


def cpu_held_by(*snapshot):
    return deploy([node(cpu=64), *snapshot], pod("probe"))["utilization"]["cpu"]["before"]


@pytest.mark.parametrize(
    ("apps", "millicores"),
    [
        pytest.param(
            pod(initContainers=[container("init", 2)], containers=[container("a", "500m"), container("b", "500m")]),
            2000,
            id="the largest init container, or the others together",
        ),
        pytest.param(pod(cpu="500m", initContainers=[SIDECAR, container("init", 1)]), 1200, id="sidecar, then init"),
        pytest.param(pod(cpu="500m", initContainers=[container("init", 1), SIDECAR]), 1000, id="init, then sidecar"),
        pytest.param(pod(limits={"cpu": 2}), 2000, id="a limit with no request"),
        pytest.param(daemon_set(limits={"cpu": 2}), 2000, id="the same in a DaemonSet"),
        pytest.param(pod(cpu=1, runtimeClassName="sandbox"), 1250, id="overhead"),
        pytest.param(pod(cpu=1, resources={"requests": {"cpu": 3}}), 3000, id="a pod-level request"),
        pytest.param(pod(resources={"limits": {"cpu": 3}}), 3000, id="a pod-level limit"),
    ],
)
def test_a_new_pod(apps, millicores):
    assert cpu_of(apps, SANDBOX) == millicores


def test_a_gpu_limit_is_its_request():
    report = deploy(node(more={"nvidia.com/gpu": "2"}), deployment(replicas=3, limits={"nvidia.com/gpu": 1}))
    assert placed(report) == 2


def test_a_dumped_pod_has_its_overhead_once():
    dumped = pod(cpu=1, on="n1", runtimeClassName="sandbox", overhead={"cpu": "250m"}, metadata=LIVE)
    assert cpu_held_by(SANDBOX, dumped) == 1250


@pytest.mark.parametrize(
    ("spec", "status", "conditions", "held"),
    [
        pytest.param({"cpu": 1}, 2, [], 2000, id="shrinking holds the old size"),
        pytest.param({"cpu": 3}, 2, [], 3000, id="growing holds the new size"),
        pytest.param({"limits": {"cpu": 3}}, 2, [], 3000, id="even where that comes from a limit"),
        pytest.param({"cpu": 3}, 2, [{"type": "PodResizePending", "reason": "Infeasible"}], 2000, id="unless refused"),
    ],
)
def test_a_resize_under_way(spec, status, conditions, held):
    statuses = [{"name": "main", "resources": {"requests": {"cpu": status}}}]
    assert cpu_held_by(pod(on="n1", status={"containerStatuses": statuses, "conditions": conditions}, **spec)) == held


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_finished_pod_frees_its_cpu_and_its_slot(phase):
    assert deploy([node(pods=1), pod("done", 3, on="n1", status={"phase": phase})], pod(cpu=4))["fits"]


def test_allocatable_counts_and_is_not_discounted_again():
    machine = node()
    machine["status"]["allocatable"] = machine["status"]["capacity"] | {"cpu": "3920m"}
    assert placed(deploy(machine, deployment(replicas=4, cpu=1))) == 3
    assert deploy(machine, pod(cpu="3920m"))["fits"]


def test_free_room_on_many_nodes_is_not_room_on_one():
    report = deploy([node(f"n{index}", 8) for index in range(10)], pod(cpu=12))
    assert report["workloads"][0]["reasons"] == {"Insufficient cpu": 10}


@pytest.mark.parametrize("closed", [{"unschedulable": True}, {"taints": [{"key": "a", "effect": "NoSchedule"}]}])
def test_an_unusable_node_adds_no_room(closed):
    assert placed(deploy([node("open"), node("closed", **closed)], deployment(replicas=8, cpu=1))) == 4


def test_a_resource_that_only_added_nodes_offer_is_not_free_elsewhere():
    snapshot = [node(), pod("odd", on="n1", more={"example.com/dongle": 1}, priority=-1)]
    group = {"name": "new", "resources": {"cpu": 1, "example.com/dongle": 1}}
    report = deploy(snapshot, pod(cpu=4, priority=1), nodeGroups=[group])
    assert report["utilization"]["example.com/dongle"] == {
        "allocatable": 1,
        "allocatableBefore": 0,
        "before": 1,
        "after": 1,
    }
