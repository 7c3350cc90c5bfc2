"""Applying a custom object that the cluster has already."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import deploy, deployment, manifest, node, nodes_by_pod, warned
from tests.operator_builders import (
    cpu_in_use,
    custom,
    leader_worker_set,
    live,
    owned,
    pod_sets,
    pytorch_job,
    ray_cluster_spec,
    ray_pods,
    rollout,
    running_leader_worker_set,
    running_rollout,
    template,
)

BLUE_GREEN = {"blueGreen": {"activeService": "web"}}


@pytest.mark.parametrize(
    ("strategy", "room"),
    [
        pytest.param(BLUE_GREEN, 8, id="blue-green needs twice its room"),
        pytest.param({"canary": {"trafficRouting": {"nginx": {}}}}, 8, id="so does a canary behind a router"),
        pytest.param({"canary": {"maxUnavailable": 0}}, 5, id="a plain canary needs its surge"),
    ],
)
def test_the_room_that_a_rollout_needs(strategy, room):
    def update(cpu):
        snapshot = [node(cpu=cpu), *running_rollout(rollout(4, strategy=strategy), *["n1"] * 4)]
        return deploy(snapshot, rollout(4, strategy=strategy, env="new"))

    assert update(room)["workloads"][0]["rollout"] == {"peak": room, "stuck": False}
    assert cpu_in_use(update(room)) == 4000
    assert update(room - 1)["workloads"][0]["rollout"]["stuck"]


def test_a_first_blue_green_deploy_goes_straight_to_full_size():
    assert deploy(node(cpu=4), rollout(4, strategy=BLUE_GREEN))["verdict"] == "yes"


def test_restart_rolls_what_has_not_changed():
    web = rollout(strategy=BLUE_GREEN)
    snapshot = [node(cpu=3), *running_rollout(web, "n1", "n1")]
    assert (deploy(snapshot, web)["fits"], deploy(snapshot, web, restart=True)["fits"]) == (True, False)


def test_a_count_that_is_left_out_stays_as_it_is():
    snapshot = [node(cpu=8), *running_rollout(rollout(3), "n1", "n1", "n1")]
    assert pod_sets(deploy(snapshot, rollout(None))) == {"pods": (3, 3)}


def test_an_autoscaler_holds_it_within_its_bounds():
    target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
    scaler = manifest(
        "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 9}
    )
    assert pod_sets(deploy(node(cpu=8), [rollout(), scaler])) == {"pods": (4, 4)}
    assert pod_sets(deploy([node(cpu=8), *running_rollout(rollout(), "n1", "n1")], scaler)) == {"pods": (4, 4)}


def test_a_new_template_in_the_deployment_that_it_refers_to_rolls_it():
    borrowing = rollout(strategy=BLUE_GREEN)
    _, *parts = running_rollout(borrowing, "n1", "n1")
    del borrowing["spec"]["template"]
    borrowing["spec"]["workloadRef"] = {"kind": "Deployment", "name": "web"}
    snapshot = [node(cpu=4), deployment("web", 0, "1"), live(borrowing), *parts]
    assert deploy(snapshot, deployment("web", 0, "1"))["placements"] == []
    report = deploy(snapshot, deployment("web", 0, "1500m"))
    assert [(row["kind"], row["desired"], row["placed"]) for row in report["workloads"]][1:] == [("Rollout", 2, 1)]


def test_a_field_that_only_an_update_reads_is_unmodelled_only_then():
    strategy = {"canary": {"trafficRouting": {"nginx": {}}, "dynamicStableScale": True}}
    snapshot = [node(cpu=8), *running_rollout(rollout(strategy=strategy), "n1", "n1")]
    assert deploy(snapshot, rollout(strategy=strategy))["verdict"] == "yes"
    (gap,) = deploy(snapshot, rollout(strategy=strategy, image="app:2"))["unmodelled"]
    assert "dynamicStableScale" in gap["message"]


def canary(scale, **routing):
    return {"canary": {"trafficRouting": {"nginx": {}, **routing}, "steps": [{"pause": {}}, {"setCanaryScale": scale}]}}


@pytest.mark.parametrize(
    ("strategy", "fields"),
    [
        (canary({"replicas": 2}), []),
        (canary({"replicas": 3}), ["spec.strategy.canary.steps[1].setCanaryScale.replicas"]),
        (canary({"weight": 150}), ["spec.strategy.canary.steps[1].setCanaryScale.weight"]),
        (canary({"weight": 150}, maxTrafficWeight=1000), []),
        ({"blueGreen": {"previewReplicaCount": 1}}, []),
        ({"blueGreen": {"previewReplicaCount": 3}}, ["spec.strategy.blueGreen.previewReplicaCount"]),
    ],
)
def test_an_update_with_more_new_pods_than_replicas_is_unmodelled(strategy, fields):
    snapshot = [node(cpu=4), *running_rollout(rollout(strategy=strategy), "n1", "n1")]
    assert deploy(snapshot, rollout(strategy=strategy))["verdict"] == "yes"
    changed = rollout(strategy=strategy, image="app:2")
    for app in (changed, scrub(changed)):
        report = deploy(snapshot, app)
        assert (report["fits"], [gap["message"].split()[1] for gap in report["unmodelled"]]) == (True, fields)


class TestLeaderWorkerSet:
    SNAPSHOT = (node(cpu=8), *running_leader_worker_set(leader_worker_set(cpu="2"), ("n1", "n1"), ("n1", "n1")))

    def test_a_group_is_replaced_whole_and_the_last_goes_first(self):
        report = deploy(self.SNAPSHOT, leader_worker_set(cpu="1", leader_cpu="3"))
        assert (report["fits"], [*nodes_by_pod(report)]) == (True, ["llm-1", "llm-1-1", "llm-0", "llm-0-1"])

    def test_a_group_that_does_not_fit_stops_the_rollout(self):
        report = deploy(self.SNAPSHOT, leader_worker_set(cpu="2", leader_cpu="3"))
        assert ([*nodes_by_pod(report)], report["workloads"][0]["rollout"]["stuck"]) == (["llm-1"], True)

    def test_fewer_groups_free_their_room(self):
        report = deploy(self.SNAPSHOT, leader_worker_set(1, cpu="2"))
        assert (pod_sets(report), cpu_in_use(report)) == ({"leader": (1, 1), "worker": (1, 1)}, 4000)


@pytest.mark.parametrize(("cpu", "fits"), [(6, True), (5, False)])
def test_a_ray_service_starts_a_whole_second_cluster(cpu, fits):
    service = custom("ray.io/v1", "RayService", "serve", rayClusterConfig=ray_cluster_spec())
    cluster = owned(custom("ray.io/v1", "RayCluster", "serve-x7k2p", **ray_cluster_spec()), service)
    snapshot = [node(cpu=cpu), live(service), live(cluster), *ray_pods(ray_cluster_spec(), cluster, "n1", "n1", "n1")]
    service = custom("ray.io/v1", "RayService", "serve", rayClusterConfig=ray_cluster_spec())
    service["spec"]["rayClusterConfig"]["headGroupSpec"]["template"] = template("1", image="app:2")
    report = deploy(snapshot, service)
    assert (report["fits"], cpu_in_use(report)) == (fits, 3000 if fits else 5000)


def test_a_ray_cluster_keeps_its_old_pods_and_says_so():
    cluster = custom("ray.io/v1", "RayCluster", "ray", **ray_cluster_spec())
    snapshot = [node(cpu=8), live(cluster), *ray_pods(ray_cluster_spec(), cluster, "n1", "n1", "n1")]
    report = deploy(snapshot, custom("ray.io/v1", "RayCluster", "ray", **ray_cluster_spec(3, cpu="2")))
    assert cpu_in_use(report) == 5000
    assert warned(report, "RayCluster/default/ray", "keeps 2 old pods")


@pytest.mark.parametrize(("cpu", "fits"), [(4, True), (3, False)])
def test_a_renamed_node_set_comes_up_beside_the_old(cpu, fits):
    def search(name):
        own = {"spec": {"containers": [{"name": "elasticsearch", "resources": {"requests": {"cpu": "1"}}}]}}
        node_set = {"name": name, "count": 2, "podTemplate": own, "volumeClaimTemplates": []}
        own["spec"]["volumes"] = [{"name": "elasticsearch-data", "emptyDir": {}}]
        return custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "logs", nodeSets=[node_set])

    report = deploy([node(cpu=cpu), search("old")], search("new"))
    assert (report["fits"], cpu_in_use(report)) == (fits, 2000 if fits else 3000)


def test_spark_is_stopped_before_it_is_submitted_again():
    def spark(driver, executor):
        sizes = {"driver": {"cores": driver}, "executor": {"cores": executor, "instances": 2}}
        return custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", **sizes)

    report = deploy([node(cpu=5), spark(1, 2)], spark(3, 1))
    assert (report["fits"], pod_sets(report)) == (True, {"driver": (1, 1), "executor": (2, 2)})


def test_a_job_set_cannot_be_changed_but_can_be_run_again():
    def job_set(cpu):
        job = {"name": "work", "template": {"spec": {"template": template(cpu)}}}
        return custom("jobset.x-k8s.io/v1alpha2", "JobSet", "batch", replicatedJobs=[job])

    snapshot = [node(), job_set("3")]
    (refusal,) = deploy(snapshot, job_set("4"))["refused"]
    assert refusal["object"] == "JobSet/default/batch"
    assert "immutable" in refusal["message"]
    assert cpu_in_use(deploy(snapshot, job_set("4"), restart=True)) == 4000


def test_a_job_that_has_finished_does_not_run_again():
    finished = pytorch_job(status={"conditions": [{"type": "Succeeded", "status": "True"}]})
    assert cpu_in_use(deploy([node(), finished], pytorch_job())) == 0
