import pytest

from kubefit.simulator.emulators import simulate
from kubefit.simulator.scrubbing import scrub
from tests import consolidation_cases as cases
from tests import kueue_builders as kueue
from tests.builders import (
    HOST,
    ZONE,
    ask,
    daemon_set,
    deployment,
    manifest,
    node,
    pod,
    running,
    stateful_set,
    warned,
    workload,
)

TYPE = "node.kubernetes.io/instance-type"
SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
KEEP = "karpenter.sh/do-not-disrupt"
SCRATCH = [{"name": "tmp", "emptyDir": {}}]
IN_A_POOL = {"labels": {"karpenter.sh/nodepool": "main"}}


def consolidate(snapshot, apps=None, **fields):
    return ask("consolidate", snapshot, apps, **fields)


def plan(snapshot, **fields):
    return consolidate(snapshot, **fields)["consolidate"]


def one_pod_each(count, cpu="1", **rules):
    nodes = [node(f"n{index}", zone="abc"[index % 3], labels={TYPE: "old"}) for index in range(count)]
    return [*nodes, *running(deployment("web", count, cpu, **rules), *(f"n{index}" for index in range(count)))]


def web(**fields):
    return running(deployment("web", 1, "1", **fields), "n1")


def budget(**spec):
    return manifest("PodDisruptionBudget", "web", spec={"selector": {"matchLabels": {"app": "web"}}, **spec})


def node_pool(**spec):
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "main"}, "spec": spec}


def on_a_local_volume():
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}
    volume = {"local": {"path": "/d"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}, "status": {"phase": "Bound"}}
    return [
        manifest("PersistentVolume", "disk", spec=volume),
        manifest("PersistentVolumeClaim", "data", spec={"volumeName": "disk"}, **bound),
        *web(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
    ]


def protected_for(duration):
    old, new = ({"startTime": f"2025-01-01T{hour}:00:00Z"} for hour in ("08", "10"))
    return [
        pod("job", on="n1", annotations={KEEP: duration, SAFE: "true"}, status=old),
        pod("later", on="n2", status=new),
    ]


def test_the_plan_says_what_goes_and_what_that_saves():
    report = consolidate(one_pod_each(6), prices={"old": 0.5})
    found = report["consolidate"]
    assert (len(found["remove"]), found["add"], found["moved"]) == (4, {}, 4)
    assert (found["costBefore"], found["costAfter"], found["monthlySaving"]) == (3, 1, 1460)
    assert found["lowerBound"] == {"total": 2, "cost": 1}
    assert [own["node"] for own in found["kept"]] == [own["name"] for own in report["nodes"]]
    assert all("is short of cpu" in own["message"] for own in found["kept"])
    assert report["summary"].startswith("4 of 6 nodes can go, which saves 1,460.00 USD a month (67%).")


def test_without_a_price_for_every_node_they_are_counted():
    report = consolidate([*one_pod_each(2), node("other")], prices={"old": 0.5})
    found = report["consolidate"]
    assert (found["costBefore"], found["costAfter"], found["lowerBound"]) == (None, None, {"total": 1, "cost": None})
    assert warned(report, "No price is known for other")


@pytest.mark.parametrize(
    ("own", "objects", "reason"),
    [
        ({"labels": {"node-role.kubernetes.io/control-plane": ""}}, [], "control-plane"),
        ({"labels": {"type": "virtual-kubelet"}}, [], "virtual"),
        ({"annotations": {KEEP: "true"}}, [], KEEP),
        ({"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}, [], "scale-down-disabled"),
        ({}, web(annotations={KEEP: "true"}), KEEP),
        ({}, web(annotations={KEEP: "false"}), None),
        ({}, running(daemon_set(annotations={KEEP: "true"}), "n1", "n2"), KEEP),
        ({}, protected_for("2h30m"), "may not have passed"),
        ({}, protected_for("90m"), None),
        ({}, web(annotations={SAFE: "false"}), SAFE),
        ({}, running(daemon_set(annotations={SAFE: "false"}, volumes=SCRATCH), "n1", "n2"), None),
        ({}, [pod(on="n1")], "has no controller"),
        ({}, [pod(on="n1", annotations={SAFE: "true"})], None),
        ({}, [pod(on="n1", priority=-11)], None),
        ({}, web(volumes=SCRATCH), "local storage in tmp"),
        ({}, web(volumes=[{"name": "logs", "hostPath": {"path": "/l"}}]), "local storage in logs"),
        ({}, web(volumes=[{"name": "shm", "emptyDir": {"medium": "Memory"}}]), None),
        ({}, web(volumes=SCRATCH, annotations={f"{SAFE}-local-volumes": "a,tmp"}), None),
        (IN_A_POOL, web(volumes=SCRATCH), None),
        ({}, on_a_local_volume(), "volume data"),
        ({}, [*web(), budget(maxUnavailable=0)], "budget default/web"),
        ({}, [*web(), budget(maxUnavailable=1)], None),
        ({}, web(nodeSelector={HOST: "n1"}), f"{HOST}=n1"),
        ({}, web(nodeSelector={HOST: "n1"}, schedulerName="own"), "not certain. Its scheduler, own, is unknown"),
        (IN_A_POOL, [node_pool(replicas=1)], "fixed number"),
        (IN_A_POOL, [node_pool(disruption={"consolidateAfter": "Never"})], "consolidateAfter: Never"),
        (IN_A_POOL, [node_pool(disruption={"consolidateAfter": "1h"})], None),
        (IN_A_POOL, [node_pool(disruption={"consolidationPolicy": "WhenEmpty"})], None),
        (IN_A_POOL, [node_pool(disruption={"consolidationPolicy": "WhenEmpty"}), *web()], "WhenEmpty"),
        (IN_A_POOL, [node_pool(disruption={"budgets": [{"nodes": "0"}]})], "never allows"),
        (IN_A_POOL, [node_pool(disruption={"budgets": [{"nodes": "0", "reasons": ["Drifted"]}]})], None),
        (
            IN_A_POOL,
            [node_pool(disruption={"budgets": [{"nodes": "0", "schedule": "@daily", "duration": "1h"}]})],
            None,
        ),
    ],
)
def test_what_keeps_a_node(own, objects, reason):
    snapshot = [node("n1", **own), node("n2"), *objects]
    found = plan(snapshot, nodes=["n1"])
    assert found["remove"] == ([] if reason else ["n1"])
    assert [reason in kept["message"] for kept in found["kept"]] == ([True] if reason else [])
    assert found["lowerBound"]["total"] == (2 if reason else 1)
    assert plan([*map(scrub, snapshot)], nodes=["n1"]) == found


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        (running(deployment("web", 1, "2"), "n2"), None),
        (running(deployment("web", 1, "2", annotations={KEEP: "true"}), "n2"), KEEP),
        (running(deployment("web", 1, "2", annotations={SAFE: "false"}), "n2"), SAFE),
        (running(deployment("web", 1, "2", volumes=SCRATCH), "n2"), "local storage"),
        ([*running(deployment("web", 1, "2"), "n2"), budget(maxUnavailable=0)], "budget default/web"),
        ([pod("bare", "2", on="n2")], "is preempted by"),
    ],
)
def test_a_pod_that_moves_preempts_none_that_is_protected(objects, reason):
    urgent = running(deployment("urgent", 1, "3", priority=10), "n1")
    found = plan([node("n1"), node("n2"), node("n3", 2), *urgent, *objects], nodes=["n1"])
    assert found["remove"] == ([] if reason else ["n1"])
    assert all(reason in kept["message"] and "urgent-old-0" in kept["message"] for kept in found["kept"])


def test_under_what_if_the_obstacles_are_those_of_today():
    nodes = [node(f"n{index}") for index in range(4)]
    found = plan([*nodes, *web(volumes=SCRATCH)], whatIf={"growth": 4})
    assert [kept["node"] for kept in found["kept"]] == ["n1"]
    [kept] = plan([*nodes, *web(), budget(minAvailable=1)], whatIf={"growth": 4})["kept"]
    assert (kept["node"], "budget default/web" in kept["message"]) == ("n1", True)


def test_a_job_of_kueue_may_move_to_another_rack():
    job = kueue.job("a", 4, topology=("required", kueue.RACK))
    found = plan([*kueue.racks(xa1=2, xa2=2, xb1=4), *kueue.queue(99), job])
    assert (sorted(found["remove"]), found["lowerBound"]["total"]) == (["xa1", "xa2"], 1)


def test_a_volume_that_is_yet_to_be_made_does_not_raise_the_bound():
    storage = manifest("StorageClass", "ebs", provisioner="ebs.csi.aws.com", volumeBindingMode="WaitForFirstConsumer")
    spec = {"storageClassName": "ebs", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    database = stateful_set("db", 1, "3", spec={"volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": spec}]})
    groups = [
        {"name": name, "resources": {"cpu": cpu, "memory": "64Gi"}, "zones": [zone], "price": price}
        for name, cpu, zone, price in (("dear", "64", "b", 2), ("cheap", "8", "c", 0.5))
    ]
    snapshot = [node(zone="a", labels={TYPE: "old"}), storage]
    found = consolidate(snapshot, [database], prices={"old": 1}, nodeGroups=groups)["consolidate"]
    assert (found["add"], found["costAfter"], found["lowerBound"]["cost"]) == ({"cheap": 1}, 0.5, 0.5)


def test_no_more_free_nodes_are_added_than_it_takes():
    found = plan(one_pod_each(3), prices={"old": 1}, nodeGroups=[{"name": "free", "like": "n0", "price": 0}])
    assert (len(found["remove"]), found["add"]) == (3, {"free": 1})


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "Without it, no node would be left."),
        ({"survive": "zone"}, "Even with every node, losing a would leave no node."),
    ],
)
def test_the_last_node_or_zone(fields, reason):
    found = plan([node("n1", zone="a"), node("n2", zone="a"), *web()], **fields)
    assert {kept["message"] for kept in found["kept"]} == {reason}


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([node("n2"), pod("huge", "99")], "no room for 1 pending pod: default/huge"),
        ([node("n2", labels={"type": "virtual-kubelet"}), *web()], "virtual node"),
        ([node("n2"), *running(workload("Job", "batch", restartPolicy="Never"), "n1")], "backoffLimit"),
    ],
)
def test_what_to_know_before_carrying_it_out(objects, words):
    assert warned(consolidate([node("n1"), *objects], nodes=["n1"]), words)


def test_may_lose_lets_a_node_go_but_with_survive_is_only_about_failures():
    snapshot = [node("n1"), node("n2"), node("n3"), *on_a_local_volume()]
    found = plan(snapshot, nodes=["n1"], mayLose="volumes")
    assert (found["remove"], found["lostPods"]) == (["n1"], ["default/web-old-0"])
    found = plan(snapshot, mayLose="volumes", survive="node")
    assert (sorted(found["remove"]), found["lostPods"]) == (["n2", "n3"], ["default/web-old-0"])


@pytest.mark.parametrize(("priority", "removed"), [(-1, 0), (-11, 1)])
def test_pods_that_hold_headroom_keep_their_room(priority, removed):
    assert len(plan(one_pod_each(2, "3", priority=priority), nodes=["n1"])["remove"]) == removed


@pytest.mark.parametrize(
    ("fields", "remaining", "reason"),
    [
        ({"maxUtilization": {"cpu": 0.5}}, 3, "maxUtilization of 50% for cpu"),
        ({"survive": "node"}, 3, "losing n"),
        ({"survive": "zone"}, 3, "losing "),
        ({"whatIf": {"growth": 2}}, 3, "short of cpu"),
        ({"trials": 3}, 2, "short of cpu"),
    ],
)
def test_the_plan_keeps_the_conditions(fields, remaining, reason):
    found = plan(one_pod_each(6), **fields)
    assert len(found["kept"]) == found["lowerBound"]["total"] == remaining
    assert all(reason in kept["message"] for kept in found["kept"])


def test_a_cluster_that_breaks_a_condition_already_stays_as_it_is():
    report = consolidate(one_pod_each(2), maxUtilization={"cpu": 0.1})
    assert (report["fits"], report["consolidate"]["remove"]) == (True, [])
    assert "Even with every node, requests would be over the maxUtilization" in report["summary"]


def test_growth_that_does_not_fit_takes_new_nodes():
    assert not consolidate(one_pod_each(2, "3"), whatIf={"growth": 2})["fits"]
    report = consolidate(one_pod_each(2, "3"), whatIf={"growth": 2}, nodeGroups=[{"name": "more", "like": "n0"}])
    assert (report["fits"], report["consolidate"]["add"], report["consolidate"]["remove"]) == (True, {"more": 2}, [])


def test_a_pod_that_was_pending_before_does_not_decide():
    report = consolidate([*one_pod_each(2), pod("huge", "99")])
    assert (report["fits"], len(report["consolidate"]["remove"]), len(report["pending"])) == (True, 1, 1)


@pytest.mark.parametrize(("group", "removed", "added"), [({}, 3, 3), ({"max": 1}, 1, 1), ({"price": 0.5}, 0, 0)])
def test_nodes_give_way_only_to_cheaper_ones(group, removed, added):
    groups = [{"name": "arm", "resources": {"cpu": "4", "memory": "16Gi"}, "price": 0.3} | group]
    found = plan(one_pod_each(3, "3"), prices={"old": 0.5}, nodeGroups=groups)
    assert (len(found["remove"]), found["add"].get("arm", 0)) == (removed, added)
    assert found["costAfter"] == found["lowerBound"]["cost"] == pytest.approx(1.5 - 0.2 * added)


@pytest.mark.parametrize(("limits", "replaced"), [({}, 3), ({"cpu": 8}, 2), ({"cpu": 3}, 0)])
def test_a_node_pool_replaces_nodes_within_its_limits(limits, replaced):
    types = {"key": TYPE, "operator": "In", "values": ["m6i.xlarge"]}
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    pool = node_pool(limits=limits, template={"spec": {"requirements": [types], "nodeClassRef": node_class}})
    found = plan(one_pod_each(3, "3"), prices={"old": 0.5}, nodeGroups=[{"name": "main", "template": pool}])
    assert len(found["remove"]) == sum(found["add"].values()) == replaced
    assert found["costAfter"] == pytest.approx(found["lowerBound"]["cost"])


def test_one_type_is_tried_where_the_cheapest_mix_has_its_cpu_and_its_pod_slots_on_different_nodes():
    nodes = [node(f"n{index}", labels={TYPE: "old"}) for index in range(30)]
    snapshot = [*nodes, *running(deployment("web", 180, "500m"), *(f"n{index % 30}" for index in range(180)))]
    shapes = {"cores": ("64", "4", 0.5), "slots": ("1", "200", 0.1), "even": ("15", "30", 0.6)}
    groups = [
        {"name": name, "resources": {"cpu": cpu, "memory": "64Gi", "pods": pods}, "price": price}
        for name, (cpu, pods, price) in shapes.items()
    ]
    found = plan(snapshot, prices={"old": 1}, nodeGroups=groups)
    assert (len(found["remove"]), found["add"]) == (30, {"even": 6})


def test_a_cluster_too_large_to_try_each_node_still_has_a_reason_for_each():
    term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    snapshot = [*one_pod_each(90, "500m"), *running(deployment("api", 1), "n0")]
    snapshot += running(deployment("db", 30, "1", labels={"app": "db"}), *(f"n{index}" for index in range(30)))
    found = plan(snapshot)
    assert len(found["kept"]) == found["lowerBound"]["total"] == 19
    assert all("short by 3 cpu" in kept["message"] for kept in found["kept"])
    assert ask("drain", snapshot, nodes=found["remove"], mode="remove")["fits"]
    found = plan([*one_pod_each(70, affinity=apart), node("empty")])
    assert len(found["remove"]) == 1
    assert all("a node of their own" in kept["message"] for kept in found["kept"])


def test_emptying_a_zone_warns_of_the_spread_that_cordoned_nodes_hold_up():
    rule = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    rules = [rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]
    assert warned(consolidate(one_pod_each(3, topologySpreadConstraints=rules)), "web", "until those are deleted")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"nodes": ["n9"]}, 'no node "n9"'),
        ({"nodes": ["n0"], "selector": {"a": "b"}}, "not both"),
        ({"maxUtilization": {"cpus": 0.5}}, "maxUtilization"),
        ({"snapshot": []}, "has no nodes"),
    ],
)
def test_bad_input(fields, message):
    with pytest.raises(ValueError, match=message):
        simulate({"kind": "consolidate", "snapshot": one_pod_each(2)} | fields)


@pytest.mark.parametrize("seed", range(8))
def test_the_plan_holds_and_the_bound_is_never_above_the_best(seed):
    request = cases.random_request(seed, most_nodes=4)
    report = simulate(request)
    found, best = report["consolidate"], cases.best(request)
    cost, bound = cases.cost_and_bound(report)
    if best is None:
        assert (found["remove"], found["add"]) == ([], {})
    else:
        assert bound <= best[0] + 1e-9
        assert found["lowerBound"]["total"] <= best[1]
        assert cost <= best[0] + 1e-9
    if found["remove"] or found["add"]:
        assert cases.holds(request, found["remove"], found["add"].get("new", 0))
