"""The pods of each built-in description, on objects written for these tests. The sizes are model-labelled."""

import json
import random

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.operators.registry import built_in
from kubefit.simulator.scrubbing import scrub
from tests.builders import HOST, deploy, deployment, node, nodes_by_pod, pod
from tests.operator_builders import (
    custom,
    leader_worker_set,
    prometheus,
    pytorch_job,
    ray_cluster_spec,
    rollout,
    template,
)

MI = 2**20
SECRET = "hunter2"
POD = template("1", "1Gi", labels={"app": "a"}, env=SECRET)
ONE = (1000, 1024)
SIZE = {"requests": {"cpu": "1", "memory": "1Gi"}}
JOB = {"spec": {"parallelism": 3, "completions": 2, "template": POD}}
RAY = {"head": (1, 1000, 0), "gpu": (2, 1000, 256)}
MACHINE = {"domain": {"cpu": {"cores": 2}, "memory": {"guest": "1Gi"}, "devices": {}}}


def one(name, /, **spec):
    kind = built_in()[name]
    return custom(f"{kind.group}/{kind.version}", kind.kind, "a", **spec)


def named(item, name, **metadata):
    return item | {"metadata": {"name": name, **metadata}}


RUNTIME = one(
    "ClusterTrainingRuntime.trainer.kubeflow.org",
    template={
        "spec": {
            "replicatedJobs": [
                {"name": "node", "template": {"spec": {"template": {"spec": {"containers": [{"name": "node"}]}}}}}
            ]
        }
    },
)
SERVING = one(
    "ClusterServingRuntime.serving.kserve.io",
    supportedModelFormats=[{"name": "onnx", "autoSelect": True}],
    containers=[{"name": "kserve-container", "resources": SIZE}],
)
KAFKA = one("Kafka.kafka.strimzi.io", kafka={"resources": SIZE}, kafkaExporter={})
POOL = named(one("KafkaNodePool.kafka.strimzi.io", replicas=3), "pool", labels={"strimzi.io/cluster": "a"})
BORROWING = one("Rollout.argoproj.io", replicas=2, workloadRef={"kind": "Deployment", "name": "web"})
TRAIN_JOB = one(
    "TrainJob.trainer.kubeflow.org", runtimeRef={"name": "a"}, trainer={"numNodes": 4, "resourcesPerNode": SIZE}
)
INFERENCE = one(
    "InferenceService.serving.kserve.io", predictor={"minReplicas": 2, "model": {"modelFormat": {"name": "onnx"}}}
)

# Each case is an object, the objects that it refers to, and by pod set the count, millicores and MiB.
BOUNCER = {"name": "pgbouncer", "resources": SIZE}
CASES = [
    (BORROWING, [deployment("web", 0, "1", "1Gi")], {"pods": (2, *ONE)}),
    (one("DeploymentConfig.apps.openshift.io", replicas=2, template=POD), [], {"pods": (2, *ONE)}),
    (one("CloneSet.apps.kruise.io", template=POD), [], {"pods": (1, *ONE)}),
    (one("StatefulSet.apps.kruise.io", replicas=3, template=POD), [], {"pods": (3, *ONE)}),
    (
        one(
            "Service.serving.knative.dev",
            template=POD | {"metadata": {"annotations": {"autoscaling.knative.dev/min-scale": "3"}}},
        ),
        [],
        {"revision": (3, 1025, 1024)},
    ),
    (one("ScaledJob.keda.sh", minReplicaCount=2, jobTargetRef=JOB["spec"]), [], {"pods": (4, *ONE)}),
    (leader_worker_set(2, 4, leader_cpu="2"), [], {"leader": (2, 2000, 0), "worker": (6, 1000, 0)}),
    (
        one("JobSet.jobset.x-k8s.io", replicatedJobs=[{"name": "w", "replicas": 3, "template": JOB}]),
        [],
        {"w": (6, *ONE)},
    ),
    (one("RayCluster.ray.io", **ray_cluster_spec(9, maxReplicas=2, numOfHosts=2)), [], RAY | {"gpu": (4, 1000, 256)}),
    (one("RayJob.ray.io", rayClusterSpec=ray_cluster_spec()), [], RAY | {"submitter": (1, 500, 200)}),
    (one("RayService.ray.io", rayClusterConfig=ray_cluster_spec()), [], RAY),
    (pytorch_job(), [], {"Master": (1, 1000, 0), "Worker": (2, 1000, 10)}),
    (one("TFJob.kubeflow.org", tfReplicaSpecs={"PS": {"template": POD}}), [], {"PS": (1, *ONE)}),
    (
        one("MPIJob.kubeflow.org", mpiReplicaSpecs={"Launcher": {"template": POD}, "Worker": {"template": POD}}),
        [],
        {"Launcher": (1, *ONE), "Worker": (0, *ONE)},
    ),
    (TRAIN_JOB, [RUNTIME], {"node": (4, *ONE)}),
    (one("Job.batch.volcano.sh", tasks=[{"name": "t", "replicas": 2, "template": POD}]), [], {"t": (2, *ONE)}),
    (prometheus(2, shards=2, thanos={"resources": SIZE}), [], {"pods": (4, 2010, 1074)}),
    (one("PrometheusAgent.monitoring.coreos.com", replicas=2, shards=3, resources=SIZE), [], {"pods": (6, 1010, 1074)}),
    (one("Alertmanager.monitoring.coreos.com", resources={"limits": {"memory": "1Gi"}}), [], {"pods": (1, 10, 250)}),
    (one("ThanosRuler.monitoring.coreos.com", replicas=2, resources=SIZE), [], {"pods": (2, 1010, 1074)}),
    (
        one(
            "OpenTelemetryCollector.opentelemetry.io",
            resources=SIZE,
            autoscaler={"minReplicas": 2},
            targetAllocator={"enabled": True},
        ),
        [],
        {"collector": (2, *ONE), "targetAllocator": (1, 0, 0)},
    ),
    (one("Cluster.postgresql.cnpg.io", instances=3, resources=SIZE), [], {"instances": (3, *ONE)}),
    (
        one("postgresql.acid.zalan.do", numberOfInstances=2, sidecars=[{"name": "s"}], enableConnectionPooler=True),
        [],
        {"instances": (2, 200, 200), "pooler": (2, 500, 100)},
    ),
    (
        one("Pooler.postgresql.cnpg.io", instances=3, template={"spec": {"containers": [BOUNCER]}}),
        [],
        {"pods": (3, *ONE)},
    ),
    (POOL, [KAFKA], {"pods": (3, *ONE)}),
    (KAFKA, [POOL], {"kafkaExporter": (1, 0, 0)}),
    (
        one("Elasticsearch.elasticsearch.k8s.elastic.co", nodeSets=[{"name": "hot", "count": 2}]),
        [],
        {"hot": (2, 100, 2048)},
    ),
    (one("Kibana.kibana.k8s.elastic.co", count=1), [], {"pods": (1, 100, 2048)}),
    (one("RabbitmqCluster.rabbitmq.com", replicas=3), [], {"server": (3, 1000, 2048)}),
    (INFERENCE, [SERVING], {"predictor": (2, 1025, 1024)}),
    (
        one(
            "SparkApplication.sparkoperator.k8s.io",
            type="Python",
            driver={"memory": "512m"},
            executor={"memory": "10g", "instances": 2},
        ),
        [],
        {"driver": (1, 1000, 896), "executor": (2, 1000, 14336)},
    ),
    (
        one(
            "FlinkDeployment.flink.apache.org",
            job={"parallelism": 5},
            flinkConfiguration={"taskmanager.numberOfTaskSlots": "2"},
            jobManager={"resource": {"cpu": 1, "memory": "1024m"}},
            taskManager={"resource": {"cpu": 2, "memory": "2g"}},
        ),
        [],
        {"jobManager": (1, *ONE), "taskManager": (3, 2000, 2048)},
    ),
    (one("VirtualMachineInstance.kubevirt.io", **MACHINE), [], {"launcher": (1, 205, 1353)}),
    (
        one("VirtualMachine.kubevirt.io", runStrategy="Always", template={"spec": MACHINE}),
        [],
        {"launcher": (1, 205, 1353)},
    ),
]
EACH_CASE = pytest.mark.parametrize(("item", "others", "sizes"), CASES, ids=[case[0]["kind"] for case in CASES])


def test_every_kind_has_a_case():
    tested = {f"{item['kind']}.{item['apiVersion'].partition('/')[0]}" for item, _, _ in CASES}
    assert tested == {name for name, kind in built_in().items() if kind.pod_sets}


@EACH_CASE
def test_its_pod_sets_are_the_same_as_written_and_as_stored(item, others, sizes):
    stored = [*map(scrub, [item, *others])]
    assert SECRET not in json.dumps(stored)
    for apps in ([item, *others], [*map(scrub, stored)]):
        (row,) = (own for own in deploy(node(cpu=64, memory="256Gi"), apps)["workloads"] if own["kind"] == item["kind"])
        found = {
            own["name"]: (own["desired"], own["requests"].get("cpu", 0), own["requests"].get("memory", 0) // MI)
            for own in row["podSets"]
        }
        assert found == sizes


@EACH_CASE
def test_applying_it_over_itself_changes_nothing(item, others, sizes):
    cluster = node(cpu=64, memory="256Gi")
    first, again = (
        deploy(snapshot, [item, *others]) for snapshot in (cluster, [cluster, *map(scrub, [item, *others])])
    )
    assert (
        again["utilization"]["cpu"]["before"]
        == again["utilization"]["cpu"]["after"]
        == first["utilization"]["cpu"]["after"]
    )
    assert not any(row.get("rollout") for row in again["workloads"])


@pytest.mark.parametrize("item", [BORROWING, TRAIN_JOB, INFERENCE, POOL, KAFKA], ids=lambda item: item["kind"])
def test_a_missing_second_object_is_unmodelled(item):
    report = deploy(node(cpu=64), item)
    assert report["verdict"] == "unknown"
    assert "in the input" in report["unmodelled"][0]["message"]


@EACH_CASE
def test_a_wrong_value_anywhere_is_an_input_error_or_an_answer(item, others, sizes):
    chance = random.Random(item["kind"])
    for _ in range(2):
        spoilt = holder = json.loads(json.dumps(item))
        key = "spec"
        while isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.8:
            holder = holder[key]
            key = chance.choice(range(len(holder)) if isinstance(holder, list) else sorted(holder))
        holder[key] = chance.choice(["text", -1, 1.5, True, None, [], {}, ["text"], [{}], {"a": ["b"]}])
        try:
            answer = deploy(node(), [spoilt, *others])["verdict"]
        except InputError as error:
            answer = error.object.split()[0]
        assert answer in ("yes", "no", "unknown", item["kind"])


def test_the_operators_placement_rules_hold():
    rules = {"podAntiAffinityType": "required"}
    report = deploy([node("n1"), node("n2")], one("Cluster.postgresql.cnpg.io", instances=3, affinity=rules))
    assert (sorted(nodes_by_pod(report).values()), report["fits"]) == (["n1", "n2"], False)


def test_other_pods_can_select_on_the_operators_labels():
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"prometheus": "main"}}}
    shy = pod(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    assert not deploy([node(), prometheus()], shy)["fits"]


@pytest.mark.parametrize(
    ("api_version", "kind", "advice"),
    [
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "`helm template`"),
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "`flux build kustomization`"),
        ("argoproj.io/v1alpha1", "Application", "`argocd app manifests`"),
        ("install.istio.io/v1alpha1", "IstioOperator", "`istioctl manifest generate`"),
        ("operators.coreos.com/v1alpha1", "Subscription", "once the operator is installed"),
        ("argoproj.io/v1alpha1", "CronWorkflow", "Ask `capacity`"),
        ("tekton.dev/v1", "PipelineRun", "Ask `capacity`"),
    ],
)
def test_a_wrapper_says_what_to_give_in_its_place(api_version, kind, advice):
    report = deploy(node(), [custom(api_version, kind, "a"), rollout()])
    assert report["verdict"] == "unknown"
    assert advice in report["unmodelled"][0]["message"]


@pytest.mark.parametrize(("cpu", "verdict"), [("3", "yes"), ("5", "unknown")])
def test_jobs_that_never_overlap_do_not_count_together(cpu, verdict):
    def job(name, cpu, **fields):
        return {"name": name, "template": {"spec": {"template": template(limits={"cpu": cpu})}}, **fields}

    stages = [job("fetch", cpu), job("train", "4", dependsOn=[{"name": "fetch", "status": "Complete"}])]
    report = deploy(node(cpu=4), scrub(one("JobSet.jobset.x-k8s.io", replicatedJobs=stages)))
    assert (report["verdict"], [*nodes_by_pod(report)]) == (verdict, ["a-train-0-0"])
