"""One group: what a count must allow for, and when no count helps."""

import json

import pytest

from kubefit.simulator.emulators.prediction.evaluate import PlanEvaluator
from tests.builders import HOST, ZONE, container, daemon_set, deployment, manifest, node, pod, running, stateful_set
from tests.simulator.emulators.prediction.asking import answer, apart, group, predict, refusal, spread

GPU = "nvidia.com/gpu"
TAINT = {"key": "dedicated", "effect": "NoSchedule"}
ANY_TAINT = [{"operator": "Exists"}]


@pytest.fixture
def runs(monkeypatch):
    """The counts of every run that is made."""
    made, trial = [], PlanEvaluator.trial
    monkeypatch.setattr(
        PlanEvaluator, "trial", lambda self, counts, seed: made.append(counts) or trial(self, counts, seed)
    )
    return made


def on_port(protocol="TCP"):
    return {"containers": [container(ports=[{"containerPort": 80, "hostPort": 8080, "protocol": protocol}])]}


def claims(size, storage_class):
    spec = {"storageClassName": storage_class, "resources": {"requests": {"storage": size}}}
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}


@pytest.mark.parametrize(
    ("snapshot", "apps", "nodes", "needed"),
    [
        pytest.param([], deployment("web", 8, 1), group(), 2, id="plain"),
        pytest.param([node()], deployment("web", 4, 1), group(), 0, id="free room is used first"),
        pytest.param([node(unschedulable=True)], deployment("web", 4, 1), group(), 1, id="a cordoned node is no room"),
        pytest.param([daemon_set(cpu="500m")], deployment("web", 8, 1), group(), 3, id="a DaemonSet"),
        pytest.param([], [deployment("web", 8, 1), daemon_set(cpu="500m")], group(), 3, id="a DaemonSet in the apps"),
        pytest.param([], deployment("web", 8, 1), group(reserved={"cpu": "100m"}), 3, id="reserved resources"),
        pytest.param([], deployment("web", 8, 3), group(), 8, id="pods are not cut up"),
        pytest.param(
            [], [deployment("a", 3, "2100m"), deployment("b", 3, "2200m")], group(), 6, id="nor are two sizes"
        ),
        pytest.param([], deployment("web", 2, 1), group(count=5), 5, id="count is the least"),
        pytest.param([], deployment("web", 8, 1), group(max=2), 2, id="max may be reached"),
        pytest.param([], deployment("web", 3, **on_port()), group(), 3, id="a host port"),
        pytest.param(
            [daemon_set(**on_port("UDP"))], deployment("web", 3, **on_port()), group(), 3, id="UDP is no clash"
        ),
        pytest.param([], deployment("web", 5, **apart("web", HOST)), group(), 5, id="anti-affinity"),
        pytest.param([], deployment("web", 8, more={GPU: 1}), group(more={GPU: 4}), 2, id="a time-sliced GPU"),
        pytest.param([], pod(nodeSelector={ZONE: "c"}), group(zones=["a", "b", "c"]), 3, id="zones are dealt in turn"),
        pytest.param(
            [], deployment("web", 3, **apart("web", ZONE)), group(zones=list("abc")), 3, id="one in each zone"
        ),
    ],
)
def test_the_count_is_found_and_proven(snapshot, apps, nodes, needed):
    assert answer(predict(snapshot, apps, nodes)) == (needed, needed)


@pytest.mark.parametrize(("pods", "needed"), [(100, 4), (101, 5)])
def test_daemon_sets_take_pod_slots(pods, needed):
    daemons = [daemon_set(f"agent-{index}") for index in range(4)]
    assert answer(predict(daemons, deployment("web", pods, "1m"), group(more={"pods": 29}))) == (needed, needed)


@pytest.mark.parametrize(
    ("snapshot", "needed"),
    [
        pytest.param([daemon_set(cpu="500m", tolerations=ANY_TAINT)], 3, id="Exists alone tolerates the taint"),
        pytest.param([daemon_set(cpu="500m")], 2, id="no toleration"),
        pytest.param([daemon_set(cpu=1, tolerations=ANY_TAINT, nodeSelector={"a": "b"})], 2, id="a selector misses"),
        pytest.param([daemon_set(limits={"cpu": "500m"}, tolerations=ANY_TAINT)], 3, id="a limit is the request"),
        pytest.param(
            [
                daemon_set(tolerations=ANY_TAINT),
                manifest(
                    "LimitRange", "l", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "500m"}}]}
                ),
            ],
            3,
            id="a LimitRange gives the request",
        ),
        pytest.param([daemon_set(cpu=5, tolerations=ANY_TAINT)], 2, id="one that cannot fit takes nothing"),
    ],
)
def test_which_daemon_sets_count(snapshot, needed):
    report = predict(snapshot, deployment("web", 8, 1, tolerations=ANY_TAINT), group(taints=[TAINT]))
    assert answer(report) == (needed, needed)


def test_new_nodes_have_the_attach_limit():
    limit = manifest("CSINode", "n1", spec={"drivers": [{"name": "ebs", "nodeID": "n1", "allocatable": {"count": 25}}]})
    storage = manifest("StorageClass", "gp3", provisioner="ebs", volumeBindingMode="WaitForFirstConsumer")
    report = predict(
        storage, stateful_set("db", 30, spec=claims("1Gi", "gp3")), {"name": "g", "template": [node(), limit]}
    )
    assert answer(report) == (2, 2)


def test_a_node_cloned_from_one_with_a_full_disk_starts_empty():
    size = str(100 * 2**30)
    disks = json.dumps({"vgs": [{"name": "pool", "capacity": size, "requested": size}]})
    full = node(annotations={"simon/node-local-storage": disks})
    report = predict(full, stateful_set("db", 3, spec=claims("60Gi", "open-local-lvm")), {"name": "g", "like": "n1"})
    assert answer(report) == (3, 3)


def test_spread_needs_no_zone_that_does_not_exist():
    assert answer(predict([], deployment("web", 3, **spread("web", ZONE)), group(zones=["a"]))) == (1, 1)


def test_min_domains_is_cured_by_other_zones():
    apps = deployment("web", 3, **spread("web", ZONE, minDomains=3))
    report = predict(node(zone="a"), apps, *(group(zone, zones=[zone]) for zone in "abc"))
    assert report["prediction"]["nodes"] == {"a": 0, "b": 1, "c": 1}
    assert "minDomains is 3" in refusal(predict(node(zone="a"), apps, group(zones=["a"])))


@pytest.mark.parametrize(
    ("snapshot", "apps", "nodes", "words"),
    [
        pytest.param(
            [daemon_set(cpu="1500m")], pod("big", 15), group(cpu=16), ["big is short of cpu", "14500m"], id="too large"
        ),
        pytest.param([], pod("p", nodeSelector={"disk": "ssd"}), group(), ["default/p", "disk=ssd"], id="a selector"),
        pytest.param([], pod("p"), group(taints=[TAINT]), ["default/p", "dedicated:NoSchedule"], id="a taint"),
        pytest.param(
            [daemon_set(**on_port())], deployment("web", 3, **on_port()), group(), ["web-0", "8080/TCP"], id="a port"
        ),
        pytest.param(
            [manifest("ResourceQuota", "team", spec={"hard": {"cpu": 10}}), node(cpu=64), pod("old", 9, on="n1")],
            deployment("web", 3, "500m"),
            group(),
            ["default/web is over the ResourceQuota team"],
            id="a quota",
        ),
        pytest.param(
            [node("b", zone="b"), node("c", zone="c"), pod("pb", 4, on="b"), pod("pc", 4, on="c")],
            deployment("web", 3, 1, **spread("web", ZONE)),
            group(zones=["a"]),
            ["web-1 would break its spread", "belongs in b and c"],
            id="the other zones are full",
        ),
        pytest.param(
            [], deployment("web", 3, **apart("web", ZONE)), group(zones=["a", "b"]), ["web-2", ZONE], id="too few zones"
        ),
        pytest.param(
            [node(), pod("old", 4, on="n1")], daemon_set(cpu=1), group(), ["on n1", "agent"], id="a full node"
        ),
        pytest.param([], pod("p", schedulingGates=[{"name": "wait"}]), group(), ["default/p", "wait"], id="a gate"),
        pytest.param([], deployment("web", 9, 1), group(max=2), ["max of 2 for g", "web-8"], id="max is too low"),
    ],
)
def test_a_hopeless_case_names_the_pod_and_the_cause(runs, snapshot, apps, nodes, words):
    summary = refusal(predict(snapshot, apps, nodes))
    assert [word for word in words if word not in summary] == [], summary
    assert len(runs) <= 4


def test_only_the_hopeless_workload_is_shown_as_short():
    report = predict([], [deployment("web", 40, 1), pod("big", 5)])
    assert refusal(report).startswith("No number of nodes helps: default/big is short of cpu.")
    assert [each["placed"] for each in report["workloads"]] == [40, 0]


def test_a_count_is_found_below_one_that_fails():
    """The third node brings a zone that the pods must spread to and cannot use."""
    blocker = daemon_set(cpu=4, nodeSelector={ZONE: "c"})
    apps = deployment("web", 8, 1, **spread("web", ZONE))
    assert answer(predict(blocker, apps, group(zones=list("abc"))))[0] == 2
    refusal(predict(blocker, apps, group(zones=list("abc"), count=3)))


def test_pods_that_avoid_each_others_switch():
    report = predict([], deployment("web", 3, **apart("web", "accessSwitch")), group(nodesPerSwitch=2))
    assert report["prediction"]["access"] == [
        {"name": "g-switch-0", "nodeNumber": 2, "nodeNameList": ["g-0", "g-1"]},
        {"name": "g-switch-1", "nodeNumber": 2, "nodeNameList": ["g-2", "g-3"]},
        {"name": "g-switch-2", "nodeNumber": 1, "nodeNameList": ["g-4"]},
    ]


@pytest.mark.parametrize(("selector", "needed"), [({HOST: "g-6"}, 7), ({"accessSwitch": "g-switch-2"}, 9)])
def test_a_pod_may_name_a_node_that_is_yet_to_be_added(selector, needed):
    assert answer(predict([], pod(nodeSelector=selector), group(nodesPerSwitch=4)))[0] == needed


def test_zones_follow_the_numbers_that_the_cluster_leaves_free():
    taken = node("g-1", unschedulable=True)
    assert answer(predict(taken, pod(nodeSelector={ZONE: "b"}), group(zones=["a", "b"])))[0] == 3


def test_a_rollout_needs_room_for_its_surge_and_not_for_two_copies():
    careful = deployment("web", 4, 1, spec={"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}})
    cluster = [node(), *running(deployment("web", 4, 1, labels={"version": "1"}), *["n1"] * 4)]
    assert answer(predict(cluster, careful)) == (1, 0)
    assert answer(predict(cluster, deployment("web", 4, 1))) == (0, 0)


def test_a_large_prediction_takes_a_handful_of_runs(runs):
    apps = [deployment(f"app-{index}", 100, f"{300 + 170 * index}m") for index in range(8)]
    total, bound = answer(predict(daemon_set(cpu="200m"), apps))
    assert bound <= total
    assert (total - 1,) in runs
    assert len(runs) <= 12 + total - bound


def test_the_report_shows_the_plan():
    report = predict([], deployment("web", 12, 1), group(price=0.77))
    assert report["prediction"] == {
        "nodes": {"g": 3},
        "total": 3,
        "cost": 2.31,
        "lowerBound": {"total": 3, "cost": 2.31},
        "access": [],
    }
    assert report["workloads"][0]["replicasOnNodes"] == {"g-0": 4, "g-1": 4, "g-2": 4}
    assert report["summary"] == "Add 3 nodes of the group g. The cost is 2.31, and no plan costs less. All 12 pods fit."
