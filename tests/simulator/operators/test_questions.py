"""Custom kinds are scaled, resized, copied and predicted for, or the answer says that they cannot be."""

import pytest

from kubefit.scheduling.errors import InputError
from tests.builders import HOST, ask, deploy, manifest, node, warned
from tests.operator_builders import (
    LWS,
    cpu_in_use,
    custom,
    leader_worker_set,
    pod_sets,
    prometheus,
    pytorch_job,
    ray_cluster_spec,
    rollout,
    running_leader_worker_set,
    running_prometheus,
    running_rollout,
    template,
)

LLM = [node(cpu=7), *running_leader_worker_set(leader_worker_set(), ("n1", "n1"), ("n1", "n1"))]
MONITORED = [node(cpu=8), *running_prometheus(prometheus(), "n1", "n1", reloader="100m")]
WEB = [node(cpu=8), *running_rollout(rollout(), "n1", "n1")]


def scale(snapshot, kind, name, replicas, **entry):
    return ask("horizontal", snapshot, workloads=[{"kind": kind, "name": name, "replicas": replicas, **entry}])


def resize(snapshot, kind, name, cpu, container=None, **entry):
    containers = [{"name": container, "resources": {"requests": {"cpu": cpu}}}]
    return ask("vertical", snapshot, workloads=[{"kind": kind, "name": name, "containers": containers, **entry}])


def two_worker_groups():
    spec = ray_cluster_spec()
    spec["workerGroupSpecs"].append({"groupName": "tpu", "replicas": 0, "numOfHosts": 2, "template": template("1")})
    return [node(cpu=16), custom("ray.io/v1", "RayCluster", "ray", **spec)]


@pytest.mark.parametrize(("groups", "fits", "cpu"), [(3, True, 6000), (4, False, 7000), (1, True, 2000), (0, True, 0)])
def test_a_leader_worker_set_scales_by_groups(groups, fits, cpu):
    report = scale(LLM, "LeaderWorkerSet", "llm", groups)
    (row,) = report["workloads"]
    assert (row["current"], row["desired"], report["fits"], cpu_in_use(report)) == (4, 2 * groups, fits, cpu)
    assert not warned(report, "not in the cluster")


@pytest.mark.parametrize(
    ("kind", "name"),
    [("Prometheus", "main"), ("prometheus.monitoring.coreos.com", "main"), ("StatefulSet", "prometheus-main")],
)
def test_it_is_named_by_its_kind_or_by_its_child(kind, name):
    assert cpu_in_use(scale(MONITORED, kind, name, 3)) == 3 * 1100


def test_only_workers_of_a_training_job_scale():
    assert pod_sets(scale([node(cpu=8), pytorch_job()], "PyTorchJob", "train", 5)) == {
        "Master": (1, 1),
        "Worker": (5, 5),
    }


def test_a_pod_set_is_named_where_several_could_scale():
    report = scale(two_worker_groups(), "RayCluster", "ray", 3, podSet="tpu")
    assert pod_sets(report) == {"head": (1, 1), "gpu": (2, 2), "tpu": (6, 6)}


@pytest.mark.parametrize(
    ("name", "entry", "words"),
    [
        ("ray", {}, r"has several counts \(gpu and tpu\). Name one in `podSet`"),
        ("ray", {"podSet": "head"}, "the pod set head of RayCluster default/ray has no count that can be scaled"),
        ("ray", {"podSet": "cpu"}, 'has no pod set "cpu", only head, gpu and tpu'),
        ("rey", {}, 'has no RayCluster default/rey. Did you mean "ray"'),
    ],
)
def test_what_cannot_be_scaled_says_so(name, entry, words):
    with pytest.raises(InputError, match=words):
        scale(two_worker_groups(), "RayCluster", name, 3, **entry)


@pytest.mark.parametrize(
    "scaler",
    [
        manifest(
            "HorizontalPodAutoscaler",
            "web",
            spec={"scaleTargetRef": {"kind": "Rollout", "name": "web"}, "maxReplicas": 9},
        ),
        custom(
            "keda.sh/v1alpha1",
            "ScaledObject",
            "web",
            scaleTargetRef={"kind": "Rollout", "name": "web"},
            maxReplicaCount=9,
        ),
    ],
)
def test_an_autoscaler_takes_it_to_its_maximum(scaler):
    assert pod_sets(ask("horizontal", WEB, scaler)) == {"pods": (9, 8)}


def test_a_manifest_gives_the_new_count():
    assert pod_sets(ask("horizontal", WEB, rollout(5))) == {"pods": (5, 5)}
    patch = custom("argoproj.io/v1alpha1", "Rollout", "web", replicas=6)
    assert pod_sets(ask("horizontal", WEB, patch)) == {"pods": (6, 6)}


def test_the_operators_own_autoscaler_is_mentioned():
    cluster = custom("ray.io/v1", "RayCluster", "ray", enableInTreeAutoscaling=True, **ray_cluster_spec(maxReplicas=30))
    assert warned(deploy(node(cpu=8), cluster), "may scale gpu from 2 to 30")


def test_figures_resize_the_pod_sets_that_are_meant():
    assert cpu_in_use(resize(LLM, "LeaderWorkerSet", "llm", "1500m")) == 6000
    assert cpu_in_use(resize(LLM, "LeaderWorkerSet", "llm", "2", podSet="worker")) == 6000
    report = resize(MONITORED, "Prometheus", "main", "3", "prometheus")
    assert (report["vertical"]["inPlace"], cpu_in_use(report)) == (2, 6200)


def test_a_manifest_gives_the_new_size():
    report = ask("vertical", MONITORED, prometheus(cpu="3"))
    assert (report["vertical"]["inPlace"], cpu_in_use(report), report["verdict"]) == (2, 6200, "yes")


def test_a_vertical_autoscaler_sizes_its_pods():
    status = {"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": "2"}}]}}
    scaler = manifest(
        "VerticalPodAutoscaler", "web", spec={"targetRef": {"kind": "Rollout", "name": "web"}}, status=status
    )
    assert cpu_in_use(ask("vertical", WEB, scaler)) == 4000
    assert cpu_in_use(scale([*WEB, scaler], "Rollout", "web", 3)) == 4000


def test_capacity_counts_whole_copies():
    report = ask("capacity", node(cpu=13), leader_worker_set(1, size=3))
    assert (report["capacity"]["copies"], pod_sets(report)) == (4, {"leader": (4, 4), "worker": (8, 8)})
    assert not any("/" in each["pod"].partition("/")[2] for each in report["placements"])


@pytest.mark.parametrize("label", ["group-key", "group-index"])
@pytest.mark.parametrize(
    ("rules", "copies"),
    [
        ({"podAntiAffinity": "matchLabelKeys"}, 4),
        ({"podAffinity": "matchLabelKeys"}, 4),
        ({"podAffinity": "matchLabelKeys", "podAntiAffinity": "mismatchLabelKeys"}, 2),
    ],
)
def test_the_groups_of_each_copy_are_new_groups(label, rules, copies):
    term, required = {"topologyKey": HOST, "labelSelector": {}}, "requiredDuringSchedulingIgnoredDuringExecution"
    affinity = {rule: {required: [term | {keys: [f"{LWS}/{label}"]}]} for rule, keys in rules.items()}
    app = leader_worker_set(1)
    app["spec"]["leaderWorkerTemplate"] = {"size": 2, "workerTemplate": template("1", affinity=affinity)}
    assert ask("capacity", [node("n1"), node("n2")], app)["capacity"]["copies"] == copies


def test_a_prediction_buys_nodes_for_all_pod_sets():
    group = {"name": "big", "resources": {"cpu": "4", "memory": "16Gi", "pods": "110"}}
    report = ask("prediction", None, leader_worker_set(3, size=4, cpu="2"), nodeGroups=[group])
    assert (report["prediction"]["total"], pod_sets(report)) == (6, {"leader": (3, 3), "worker": (9, 9)})


def test_new_nodes_get_the_pods_of_a_collector_that_runs_on_each():
    resources = {"requests": {"cpu": "1"}}
    agent = custom("opentelemetry.io/v1beta1", "OpenTelemetryCollector", "otel", mode="daemonset", resources=resources)
    group = {"name": "big", "resources": {"cpu": "4", "memory": "16Gi", "pods": "110"}}
    assert ask("prediction", agent, rollout(12), nodeGroups=[group])["prediction"]["total"] == 4


def test_pod_security_reads_the_template_that_an_object_states():
    namespace = manifest("Namespace", "default", labels={"pod-security.kubernetes.io/enforce": "baseline"})
    report = deploy([node(), namespace], rollout(hostNetwork=True))
    assert not report["fits"]
    assert "Pod Security" in report["summary"]


def test_advice_is_for_a_pod_set_in_all_its_groups():
    (row,) = deploy(node(cpu=7), leader_worker_set(3, size=3))["workloads"]
    assert (
        row["advice"][0]["message"]
        == "With a cpu request of 666m (now 1) for the pod set worker, all 9 pods would fit."
    )


@pytest.mark.parametrize(
    ("leader_cpu", "cpu", "where"), [("5", "1", "set leader"), ("5", "5", "sets leader and worker")]
)
def test_advice_makes_the_whole_object_fit(leader_cpu, cpu, where):
    nodes = [node(f"n{number}", 4) for number in range(4)]
    (advice,) = deploy(nodes, leader_worker_set(2, 2, cpu, leader_cpu))["workloads"][0]["advice"]
    assert advice["message"] == f"With a cpu request of 4 (now 5) for the pod {where}, all 4 pods would fit."


def test_a_change_that_helps_only_one_pod_set_is_no_advice():
    spec = ray_cluster_spec(head_cpu="5", template=template("1", nodeSelector={"pool": "gpu"}))
    assert deploy(node(cpu=4), custom("ray.io/v1", "RayCluster", "r", **spec))["workloads"][0]["advice"] == []
