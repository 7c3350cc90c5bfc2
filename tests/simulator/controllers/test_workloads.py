"""From workloads to pods, and a cluster that settles first."""

import pytest

from tests.builders import (
    HOST,
    ZONE,
    container,
    daemon_set,
    deploy,
    deployment,
    manifest,
    node,
    nodes_by_pod,
    placed,
    pod,
    running,
    stateful_set,
    warned,
    workload,
)

PROBE = pod("probe")


def job(name="etl", status=None, **spec):
    made = workload("Job", name, cpu=1, spec=spec)
    del made["spec"]["selector"]
    return made | {"status": status or {}}


def cron_job(**spec):
    return manifest("CronJob", "nightly", spec={"jobTemplate": {"spec": job(parallelism=3)["spec"]}, **spec})


def created_by_settling(*snapshot):
    return sorted(nodes_by_pod(deploy([node(cpu=64), *snapshot], PROBE)).keys() - {"probe"})


@pytest.mark.parametrize(
    ("apps", "desired"),
    [
        (deployment(), 1),
        (deployment(replicas=0), 0),
        (workload("ReplicaSet", "web", 3), 3),
        (workload("ReplicationController", "web", 2, spec={"selector": {"app": "web"}}), 2),
        (job(), 1),
        (job(parallelism=5, completions=3), 3),
        (job(parallelism=2, completions=10), 2),
        (job(parallelism=2, suspend=True), 0),
        (cron_job(), 3),
        (cron_job(suspend=True), 0),
    ],
)
def test_how_many_pods_a_workload_wants(apps, desired):
    report = deploy(node(cpu=64), apps)
    assert [(each["kind"], each["desired"], each["placed"]) for each in report["workloads"]] == [
        (apps["kind"], desired, desired)
    ]


def test_stateful_set_pods_are_named_by_ordinal():
    report = deploy(node(), [deployment("db", 1), stateful_set("db", 2, spec={"ordinals": {"start": 5}})])
    assert list(nodes_by_pod(report)) == ["db-deployment-0", "db-5", "db-6"]


@pytest.mark.parametrize(("policy", "names"), [("OrderedReady", ["db-0"]), ("Parallel", ["db-0", "db-2"])])
def test_an_ordered_stateful_set_stops_at_the_first_pod_that_does_not_fit(policy, names):
    not_the_second = {"matchLabels": {"apps.kubernetes.io/pod-index": "1"}}
    terms = [{"topologyKey": HOST, "labelSelector": not_the_second}]
    guard = pod(
        "guard", on="n1", affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    )
    report = deploy([node(), guard], stateful_set(replicas=3, spec={"podManagementPolicy": policy}))
    assert list(nodes_by_pod(report)) == names


def test_a_selector_can_pick_out_one_pod_of_a_stateful_set():
    second = {"matchLabels": {"statefulset.kubernetes.io/pod-name": "db-1"}}
    terms = [{"topologyKey": HOST, "labelSelector": second}]
    backup = pod("backup", affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})
    where = nodes_by_pod(deploy([node(f"n{n}") for n in range(3)], [backup, stateful_set(replicas=3)]))
    assert len(set(where.values())) == 3
    assert where["backup"] == where["db-1"]


def test_a_daemon_set_has_tolerations_of_its_own():
    nodes = [
        node("plain"),
        node(
            "cordoned", unschedulable=True, taints=[{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]
        ),
        node("tainted", taints=[{"key": "gpu", "effect": "NoSchedule"}]),
    ]
    report = deploy(nodes, daemon_set())
    assert report["fits"]
    assert report["workloads"][0]["replicasOnNodes"] == {"plain": 1, "cordoned": 1}


def test_a_daemon_set_is_wanted_even_on_a_node_with_no_room():
    (agent,) = deploy([node("big"), node("small", 1)], daemon_set(cpu=2))["workloads"]
    assert (agent["desired"], agent["placed"]) == (2, 1)
    assert agent["reasons"] == {"Insufficient cpu": 1, "node(s) didn't satisfy plugin(s) [NodeAffinity]": 1}


def test_a_pod_that_names_its_node_goes_there_past_a_cordon_but_not_past_its_size():
    nodes = [node("n1"), node("n2", unschedulable=True)]
    assert nodes_by_pod(deploy(nodes, pod(cpu=4, on="n2"))) == {"p": "n2"}
    assert not deploy(nodes, pod(cpu=5, on="n2"))["fits"]


def test_a_pod_waits_for_a_later_one_that_it_needs():
    terms = [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "db"}}}]
    web = deployment(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})
    report = deploy([node("n1"), node("n2")], [web, deployment("db")])
    assert list(nodes_by_pod(report)) == ["db-0", "web-0"]
    assert len(set(nodes_by_pod(report).values())) == 1


def test_replicas_are_spread_by_default():
    nodes = [node("large", 64, "256Gi", zone="a"), node("small", zone="b")]
    assert deploy(nodes, deployment(replicas=4, cpu="100m"))["workloads"][0]["replicasOnNodes"] == {
        "large": 2,
        "small": 2,
    }


@pytest.mark.parametrize(("domains", "fitting"), [(1, 3), (3, 1)])
def test_a_hard_spread_counts_only_the_zones_that_exist(domains, fitting):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "minDomains": domains}
    web = deployment(replicas=3, topologySpreadConstraints=[rule | {"labelSelector": {"matchLabels": {"app": "web"}}}])
    assert placed(deploy(node(zone="a"), web)) == fitting


def test_settling_creates_only_what_is_lacking():
    snapshot = running(deployment(replicas=3), "n1")
    assert created_by_settling(*snapshot) == ["web-0", "web-1"]
    assert warned(deploy([node(), *snapshot], PROBE), "2 pods")


def test_settling_deletes_nothing():
    report = deploy([node(), *running(deployment(replicas=1, cpu=1), "n1", "n1", "n1")], PROBE)
    assert report["utilization"]["cpu"]["after"] == 3000


def test_a_deployment_its_replica_sets_and_its_pods_are_one_thing():
    web = deployment(replicas=2)
    owner = {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": True}]}
    replica_set = workload("ReplicaSet", "web", 2)
    replica_set["metadata"] = {"name": "web-5d9c", **owner}
    pods = running(replica_set, "n1", "n1")[1:]
    assert created_by_settling(web, replica_set, *pods) == []
    assert created_by_settling(web, *pods) == [], "the chain is broken, so the selector decides"
    assert created_by_settling(web, *(pod(f"p{n}", on="n1", labels={"app": "web"}) for n in range(2))) == []
    assert created_by_settling(web, replica_set) == ["web-0", "web-1"]
    assert placed(deploy(node(), [web, replica_set, *pods])) == 2


@pytest.mark.parametrize(
    "idle",
    [
        cron_job(),
        job(suspend=True),
        job(status={"conditions": [{"type": "Complete", "status": "True"}]}),
        job(completions=2, status={"succeeded": 2}),
    ],
)
def test_what_creates_nothing_while_settling(idle):
    assert created_by_settling(idle) == []


def test_a_terminating_pod_holds_its_room_and_is_replaced():
    web, old = running(deployment(replicas=1, cpu=1), "n1")
    old["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert deploy([node(), web, old], PROBE)["utilization"]["cpu"]["before"] == 2000


def test_pending_pods_take_their_room_first():
    assert not deploy([node(), pod("waiting", 3)], pod(cpu=3))["fits"]


def test_a_pod_that_is_already_stuck_is_listed_apart():
    report = deploy([node(), pod("stuck", nodeSelector={"os": "plan9"})], deployment())
    assert report["fits"]
    assert [each["pod"] for each in report["pending"]] == ["default/stuck"]
    assert report["pending"][0]["message"].startswith("0/1 nodes are available: 1 node(s) didn't match")


def test_under_restart_a_pod_replaces_its_namesake():
    report = deploy([node(), pod("p", 3, on="n1")], pod("p", 4), restart=True)
    assert report["utilization"]["cpu"] == {"allocatable": 4000, "before": 3000, "after": 4000}


def test_new_pods_get_the_sidecar_that_running_ones_were_given():
    web, old = running(deployment(replicas=1, cpu=1), "n1")
    old["spec"]["containers"] = [container("main", 1), container("istio-proxy", "100m")]
    report = deploy([node(cpu=8), web, old], deployment(replicas=3, cpu=2))
    assert report["utilization"]["cpu"]["after"] == 6300
    assert warned(report, "Deployment/default/web", "istio-proxy")


def test_a_container_that_the_new_template_drops_is_not_taken_for_a_sidecar():
    before = deployment(replicas=1, containers=[container("main", 1), container("logs", 1)])
    assert deploy([node(), *running(before, "n1")], deployment(cpu=1))["utilization"]["cpu"]["after"] == 1000


@pytest.mark.parametrize("owner", [workload("ReplicaSet", "canary-5d4f"), None])
def test_overlapping_selectors_give_a_pod_to_the_likelier_workload(owner):
    labels = {"app": "web", "track": "canary"}
    canary = deployment("canary", 1, cpu=1, labels=labels, spec={"selector": {"matchLabels": labels}})
    its_pod = pod("canary-5d4f-x", cpu=1, on="n1", labels=labels, owner=owner)
    report = deploy([node(), *running(deployment(replicas=1, cpu=1), "n1"), canary, its_pod], pod())
    assert report["utilization"]["cpu"]["before"] == 2000


def test_a_dump_without_replica_sets_is_counted_once_as_apps():
    its_pod = pod("web-5d4f-x", cpu=1, labels={"app": "web"}, owner=workload("ReplicaSet", "web-5d4f"))
    report = deploy(node(), [deployment(replicas=1, cpu=1), its_pod, pod("alike", labels={"app": "web"})])
    assert [each["name"] for each in report["workloads"]] == ["web", "alike"]


def test_a_deployment_takes_over_from_a_replica_set_that_had_to_settle():
    replica_set = workload("ReplicaSet", "web-5d4f", 2, cpu=1, labels={"app": "web"}, spec={"selector": None})
    report = deploy([node(), replica_set], deployment(replicas=2, cpu=1))
    assert report["utilization"]["cpu"]["after"] == 2000


@pytest.mark.parametrize("condition", ["FailureTarget", "SuccessCriteriaMet"])
def test_a_job_that_is_winding_up_creates_nothing(condition):
    job = workload("Job", "etl", cpu=1) | {"status": {"conditions": [{"type": condition, "status": "True"}]}}
    assert deploy([node(), job], pod())["utilization"]["cpu"]["before"] == 0


@pytest.mark.parametrize(
    ("idle", "words"),
    [
        (daemon_set("idle", nodeSelector={"disk": "ssd"}), "No node's labels"),
        (workload("Job", "idle") | {"status": {"succeeded": 1}}, "has finished"),
        (pod("idle", status={"phase": "Succeeded"}), "has finished"),
    ],
)
def test_what_makes_no_pods_is_mentioned(idle, words):
    report = deploy(node(), [pod(), idle])
    assert placed(report) == 1
    assert warned(report, "default/idle", words)
