"""Nodes that are drained, unreachable or deleted, and what becomes of their pods."""

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.scrubbing import scrub
from tests.builders import (
    HOST,
    ZONE,
    ask,
    container,
    daemon_set,
    deployment,
    manifest,
    node,
    nodes_by_pod,
    pod,
    running,
    stateful_set,
    warned,
    workload,
)

TWO = [node("n1"), node("n2")]
ZONES = [node(f"{zone}1", zone=zone) for zone in "abc"]
MORE = [{"name": "more", "resources": {"cpu": "4", "memory": "16Gi"}}]
UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
NOT_READY = UNREACHABLE | {"key": "node.kubernetes.io/not-ready"}
READY = {}
UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
STARTING = {"phase": "Pending"}


def drain(snapshot, **fields):
    return ask("drain", snapshot, **{"nodes": ["n1"], **fields})


def worst(report):
    return report["drain"]["scenarios"][0]


def spread(key, **fields):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", **fields}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]}


def budget(name="web", status=None, **spec):
    return manifest(
        "PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": "web"}}, **spec}, status=status
    )


def with_statuses(objects, *statuses):
    owner, *pods = objects
    return [owner, *(member | {"status": status} for member, status in zip(pods, statuses, strict=True))]


def live(member):
    return member | {"metadata": member["metadata"] | {"resourceVersion": "1", "uid": member["metadata"]["name"]}}


def database(zone="a", on="a1"):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    return [
        manifest("PersistentVolume", "disk", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
        manifest("PersistentVolumeClaim", "data", annotations=bound, spec={"volumeName": "disk"}),
        running(stateful_set("db", 1, cpu=3, volumes=volumes), on),
    ]


@pytest.mark.parametrize("key", [HOST, ZONE])
@pytest.mark.parametrize(
    ("mode", "policy", "unplaced"),
    [
        pytest.param("cordon", "Ignore", 2, id="a cordoned node is still a domain"),
        pytest.param("outage", "Ignore", 2, id="so is an unreachable one"),
        pytest.param("remove", "Ignore", 0, id="a deleted one is not"),
        pytest.param("cordon", "Honor", 0, id="the cordon is a taint"),
        pytest.param("outage", "Honor", 0, id="so is the outage"),
    ],
)
def test_nodes_that_stay_count_for_spread(key, mode, policy, unplaced):
    web = deployment("web", 6, "500m", **spread(key, nodeTaintsPolicy=policy))
    report = ask("drain", [ZONES, web], each="zone", mode=mode)
    assert [scenario["unplaced"] for scenario in report["drain"]["scenarios"]] == [unplaced] * 3
    assert len(worst(report).get("waitingForRemoval", [])) == unplaced
    assert ("nodeTaintsPolicy" in report["summary"]) == bool(unplaced)


def test_spread_is_not_blamed_where_there_is_no_room_either():
    report = ask("drain", [ZONES, deployment("web", 3, 3, **spread(ZONE))], nodes=["a1"])
    assert (report["fits"], "nodeTaintsPolicy" in report["summary"]) == (False, False)


def test_going_back_to_the_drained_node_is_no_advice():
    [web] = drain([TWO, running(deployment("web", 2, 3), "n1", "n2")])["workloads"]
    assert [advice.get("rule") for advice in web["advice"]] == [None]


@pytest.mark.parametrize(
    ("mode", "tolerations", "staying", "unplaced"),
    [
        pytest.param("cordon", [{"operator": "Exists"}], 1, 0, id="it comes back to a cordoned node"),
        pytest.param("cordon", [UNREACHABLE], 0, 1, id="another toleration does not"),
        pytest.param("remove", [{"operator": "Exists"}], 0, 1, id="a deleted node keeps nothing"),
        pytest.param("outage", [UNREACHABLE], 1, 0, id="it is never evicted"),
        pytest.param("outage", [UNREACHABLE | {"tolerationSeconds": 6000}], 0, 1, id="it is evicted in the end"),
        pytest.param("outage", [], 0, 1, id="the default toleration ends"),
        pytest.param("outage", [{"operator": "Exists", "effect": "NoSchedule"}], 0, 1, id="nothing starts there"),
    ],
)
def test_tolerating_pods(mode, tolerations, staying, unplaced):
    web = running(deployment("web", 1, 3, tolerations=tolerations), "n1")
    scenario = worst(drain([node("n1"), node("n2", 1), web], mode=mode))
    assert (len(scenario.get("stayingPods", [])), scenario["unplaced"], scenario["moved"]) == (staying, unplaced, 0)


@pytest.mark.parametrize(("may_lose", "verdict"), [([], "unknown"), (["Deployment/default/web"], "yes")])
def test_a_pod_that_is_never_replaced_is_no_yes(may_lose, verdict):
    web = running(deployment("web", 1, 3, tolerations=[{"operator": "Exists"}]), "n1")
    assert drain([node("n1"), node("n2"), web], mode="outage", mayLose=may_lose)["verdict"] == verdict
    plan = ask("prediction", [node("n1"), node("n2"), web], survive="node", nodeGroups=MORE, mayLose=may_lose)
    assert plan["verdict"] == verdict
    assert "on an unreachable node. Every other pod still has a node" in plan["summary"]


def test_the_running_pods_tolerations_decide_although_its_template_has_none():
    _, member = running(deployment("web", 1, tolerations=[NOT_READY, UNREACHABLE]), "n1")
    report = drain([TWO, deployment("web", 1), live(member)], mode="outage")
    assert (worst(report)["moved"], report["verdict"]) == (0, "unknown")


@pytest.mark.parametrize(("mode", "fits"), [("cordon", True), ("outage", True), ("remove", False)])
def test_daemon_pods_stay_with_their_node_and_count_for_affinity(mode, fits):
    near = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "agent"}}}
    web = deployment("web", 1, affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near]}})
    agent = daemon_set("agent", nodeSelector={HOST: "n1"})
    snapshot = [node("n1", zone="a"), node("n2", zone="a"), running(agent, "n1"), running(web, "n1")]
    assert drain(snapshot, mode=mode)["fits"] is fits


PINNED = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
ON_N1 = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [PINNED]}}}


@pytest.mark.parametrize(
    ("kind", "fields", "unplaced"),
    [
        ("NodeAgent", {"annotations": {"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"}}, 0),
        ("NodeAgent", {"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}, 0),
        ("ExtendedDaemonSetReplicaSet", {}, 0),
        ("DaemonSet", {}, 0),
        ("Database", {}, 1),
    ],
)
def test_daemon_pods_of_custom_kinds(kind, fields, unplaced):
    owner = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "agent"}}
    agent = scrub(pod("agent-1", on="n1", owner=owner, affinity=ON_N1, **fields))
    scenario = worst(drain([TWO, agent], mode="remove"))
    assert (scenario["moved"], scenario["unplaced"]) == (0, unplaced)


ALWAYS = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
NO_HEALTHY_PODS = {"disruptionsAllowed": 0, "currentHealthy": 0, "desiredHealthy": 1}


@pytest.mark.parametrize(
    ("statuses", "budgets", "lasting"),
    [
        pytest.param([UNREADY] * 3, [budget(minAvailable=1)], [True], id="too few are healthy"),
        pytest.param([UNREADY] * 3, [budget(minAvailable=1, **ALWAYS)], [], id="AlwaysAllow"),
        pytest.param([UNREADY] * 3, [budget(status=NO_HEALTHY_PODS, minAvailable=1, **ALWAYS)], [], id="with a status"),
        pytest.param([UNREADY, UNREADY, READY], [budget(minAvailable=1)], [], id="just enough are healthy"),
        pytest.param([UNREADY] * 3, [budget(minAvailable=0)], [True], id="none are wanted and none are healthy"),
        pytest.param([READY, READY, UNREADY], [budget(maxUnavailable=1)], [True], id="another node's pod used it up"),
        pytest.param([UNREADY, READY, READY], [budget(maxUnavailable=1)], [False], id="a replacement gives it back"),
        pytest.param([STARTING, STARTING, READY], [budget(maxUnavailable=0)], [], id="pending pods ask no budget"),
        pytest.param([STARTING] * 3, [budget(minAvailable=1), budget("too", minAvailable=1)], [], id="not even two"),
        pytest.param([UNREADY] * 3, [budget(**ALWAYS), budget("too", **ALWAYS)], [True] * 2, id="unready ones do"),
    ],
)
def test_eviction_of_pods_that_are_not_ready(statuses, budgets, lasting):
    web = with_statuses(running(deployment("web", 3), "n1", "n1", "n2"), *statuses)
    report = drain([TWO, list(map(scrub, budgets)), web])
    assert [block["lasting"] for block in worst(report)["budgets"]] == lasting


@pytest.mark.parametrize(("spec", "blocked"), [({"maxUnavailable": 1}, True), ({"minAvailable": 1}, False)])
def test_a_budget_that_needs_a_scale_allows_nothing_for_a_job(spec, blocked):
    job = running(workload("Job", "web", spec={"parallelism": 2}), "n1", "n2")
    assert bool(worst(drain([TWO, job, budget(**spec)]))["blockedBy"]) is blocked


@pytest.mark.parametrize(
    ("unavailable", "fields", "fits", "blocked"),
    [
        pytest.param(0, {}, True, True, id="by default it is only named"),
        pytest.param(0, {"requireEviction": True}, False, True, id="it blocks for good"),
        pytest.param(0, {"requireEviction": True, "mode": "remove"}, False, True, id="nodes are drained first"),
        pytest.param(1, {"requireEviction": True}, True, True, id="it only delays"),
        pytest.param(0, {"requireEviction": True, "mode": "outage"}, True, False, id="an outage asks no budget"),
    ],
)
def test_require_eviction(unavailable, fields, fits, blocked):
    report = drain([TWO, running(deployment("web", 2), "n1", "n1"), budget(maxUnavailable=unavailable)], **fields)
    assert (report["fits"], bool(worst(report)["blockedBy"])) == (fits, blocked)
    assert report["summary"].startswith("Without n1" if fits else "Eviction would be blocked")


ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}


@pytest.mark.parametrize(
    ("kind", "spec", "change", "fits"),
    [
        ("ReplicaSet", {}, {"cpu": 5}, False),
        ("ReplicaSet", {}, {"cpu": 1, "nodeSelector": {"pool": "gone"}}, False),
        ("ReplicationController", {"selector": {"app": "web"}}, {"cpu": 5}, False),
        ("StatefulSet", ON_DELETE, {"cpu": 5}, False),
        ("StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, {"cpu": 5}, True),
        ("Deployment", {"paused": True}, {"cpu": 5}, True),
    ],
)
def test_a_replacement_comes_from_the_template_that_its_controller_uses(kind, spec, change, fits):
    _, member = running(workload(kind, "web", 1, cpu=1), "n1")
    assert drain([TWO, workload(kind, "web", 1, spec=spec, **change), member])["fits"] is fits


@pytest.mark.parametrize(("sidecar", "fits"), [(1, True), (2, False)])
def test_a_smaller_template_keeps_the_injected_containers(sidecar, fits):
    _, member = running(workload("ReplicaSet", "web", 1, cpu=2), "n1")
    member["spec"]["containers"] = [container(cpu=2), container("proxy", sidecar)]
    assert drain([node("n1"), node("n2", 2), workload("ReplicaSet", "web", 1, cpu=1), member])["fits"] is fits


@pytest.mark.parametrize(
    ("sibling", "annotations", "fits"),
    [
        pytest.param(1, {}, True, id="a resize in place is undone"),
        pytest.param(3, {}, False, id="a webhook sizes them all"),
        pytest.param(1, {"vpaUpdates": "Pod resources updated"}, False, id="an autoscaler sizes it again"),
    ],
)
def test_a_deployments_pod_comes_from_its_replica_set(sibling, annotations, fits):
    replica_set = workload("ReplicaSet", "web-1", 2, cpu=1, labels={"app": "web"})
    own = {"owner": replica_set, "labels": {"app": "web"}}
    pods = [pod("a", 3, on="n1", annotations=annotations, **own), pod("b", sibling, on="n2", **own)]
    assert drain([node("n1"), node("n2", sibling + 1), deployment("web", 2, cpu=9), replica_set, pods])["fits"] is fits


def test_a_quota_that_is_overdrawn_refuses_the_replacement():
    quota = manifest("ResourceQuota", "cap", spec={"hard": {"pods": "1"}})
    report = drain([TWO, quota, running(deployment("web", 2), "n1", "n2")])
    assert (worst(report)["unplaced"], "exceeded quota" in report["workloads"][0]["message"]) == (1, True)


@pytest.mark.parametrize(
    ("policy", "first", "unplaced"),
    [("OrderedReady", READY, 0), ("OrderedReady", UNREADY, 2), ("Parallel", UNREADY, 0)],
)
def test_an_ordered_stateful_set_waits_for_its_earlier_pods(policy, first, unplaced):
    db = running(stateful_set("db", 3, spec={"podManagementPolicy": policy}), "n2", "n1", "n1")
    report = drain([TWO, with_statuses(db, first, READY, READY)])
    assert (worst(report)["unplaced"], "waits for db-0" in report["summary"]) == (unplaced, bool(unplaced))


@pytest.mark.parametrize("mode", ["cordon", "outage"])
def test_an_outage_says_that_a_stateful_pod_must_be_force_deleted(mode):
    report = drain([TWO, running(stateful_set("db", 1), "n1")], mode=mode)
    assert nodes_by_pod(report) == {"db-0": "n2"}
    assert warned(report, "StatefulSet/default/db", "force-deleted") is (mode == "outage")


def test_a_selector_does_not_drain_added_nodes():
    snapshot = [node("n1", labels={"pool": "general"}), deployment("web", 3, "1100m")]
    report = ask(
        "drain", snapshot, selector={"pool": "general"}, nodeGroups=[{"name": "new", "like": "n1", "count": 3}]
    )
    assert (report["fits"], [entry["name"] for entry in report["nodes"]]) == (True, ["new-0", "new-1", "new-2"])


@pytest.mark.parametrize(
    ("may_lose", "lost"),
    [
        ("volumes", True),
        (["volumes"], True),
        (["StatefulSet/default/db"], True),
        (["sts/default/db"], True),
        (["Pod/default/db-0"], True),
        (["Deployment/default/db"], False),
    ],
)
def test_may_lose(may_lose, lost):
    report = ask("drain", [ZONES, database()], each="zone", mayLose=may_lose)
    assert (report["fits"], worst(report).get("lostPods")) == (lost, ["default/db-0"] if lost else None)
    assert warned(report, "mayLose", "There is no") is not lost
    assert not report["pending"]
    plan = ask("prediction", [ZONES, database()], survive="zone", nodeGroups=MORE, mayLose=may_lose)["prediction"]
    assert (plan and (plan["total"], plan["lowerBound"]["total"], plan["lostPods"])) == (
        (0, 0, ["default/db-0"]) if lost else None
    )


def test_volumes_excuse_no_pod_that_only_lacks_room():
    report = ask("drain", [ZONES, node("a2", 1, zone="a"), database()], nodes=["a1"], mayLose="volumes")
    assert worst(report)["unplacedPods"] == ["default/db-0"]


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("drain", {"nodes": ["n1"], "mayLose": ["db"]}, 'mayLose: "db" is neither'),
        ("drain", {"nodes": ["n1"], "mode": "delete"}, "mode"),
        ("prediction", {"nodeGroups": MORE, "mayLose": "volumes"}, "mayLose: needs `survive`"),
    ],
)
def test_bad_requests(kind, fields, words):
    with pytest.raises(InputError, match=words):
        ask(kind, TWO, **fields)


@pytest.mark.parametrize(("policy", "fits"), [("Ignore", False), ("Honor", True)])
def test_survive_means_an_outage(policy, fits):
    web = deployment("web", 6, "500m", **spread(ZONE, nodeTaintsPolicy=policy))
    report = ask("prediction", [ZONES, web], survive="zone", nodeGroups=MORE)
    assert (report["fits"], "nodeTaintsPolicy" in report["summary"]) == (fits, not fits)


def test_added_nodes_without_a_zone_are_dealt_over_the_zones():
    snapshot = [ZONES[:2], running(deployment("web", 2, 4), "a1", "b1")]
    report = ask("prediction", snapshot, survive="zone", nodeGroups=MORE)
    assert [entry["zone"] for entry in report["nodes"]] == ["a", "b", "a", "b"]
    assert warned(report, "nodeGroups", "dealt over a and b")
    assert not ask("drain", snapshot, each="zone", nodeGroups=MORE)["fits"]


@pytest.mark.parametrize(
    ("owner", "written"),
    [
        pytest.param(deployment("web", 2, 3, tolerations=[UNREACHABLE]), None, id="pods that are never replaced"),
        pytest.param(workload("ReplicaSet", "web", 2, 3), workload("ReplicaSet", "web", 2, 1), id="a smaller template"),
    ],
)
def test_the_bound_asks_no_room_that_an_outage_does_not_need(owner, written):
    _, *pods = running(owner, "n1", "n2")
    plan = ask("prediction", [TWO, written or owner, pods], survive="node", nodeGroups=MORE)["prediction"]
    assert (plan["total"], plan["lowerBound"]["total"]) == (0, 0)
