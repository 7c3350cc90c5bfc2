"""The fields and labels of operators' objects that decide where their pods may go, whole and as they are stored."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import HOST, ZONE, deploy, node, placed
from tests.operator_builders import (
    custom,
    live,
    prometheus,
    ray_cluster_spec,
    rollout,
    running_rollout,
    template,
)

NODES = [node(name, 16, zone=name, more={"nvidia.com/gpu": "8"}) for name in ("a", "b")]
CLAIM = {"spec": {"storageClassName": "missing", "resources": {"requests": {"storage": "1Gi"}}}}
ON_GPUS = [{"name": "main", "resources": {"limits": {"nvidia.com/gpu": "1"}}}]


def apart(labels):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def spread(among):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "minDomains": 3}
    return [rule | {"additionalLabelSelectors": among}]


def postgres(**spec):
    return custom("postgresql.cnpg.io/v1", "Cluster", "db", instances=3, **spec)


def agent(**spec):
    return custom("monitoring.coreos.com/v1alpha1", "PrometheusAgent", "edge", **spec)


def pooler(**spec):
    return custom("postgresql.cnpg.io/v1", "Pooler", "db-rw", cluster={"name": "db"}, **spec)


def kafka(labels):
    api, ours = "kafka.strimzi.io/v1", {"labels": {"strimzi.io/cluster": "events"}}
    return [
        custom(api, "Kafka", "events", kafka={"template": {"pod": {"affinity": apart(labels)}}}),
        custom(api, "KafkaNodePool", "brokers", metadata=ours, replicas=3, roles=["broker"]),
    ]


def model(metadata, **predictor):
    predictor = {"containers": ON_GPUS, **predictor}
    return custom("serving.kserve.io/v1beta1", "InferenceService", "m", metadata=metadata, predictor=predictor)


def spark(**spec):
    return custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", driver={}, executor={}, **spec)


def both_ways(apps, snapshot=()):
    whole = deploy([*NODES, *snapshot], apps)
    stored = deploy([*map(scrub, [*NODES, *snapshot])], [*map(scrub, apps)])
    assert whole | {"timings": None} == stored | {"timings": None}
    return whole


FOLLOWED = {
    "Prometheus takes its port on the host": ([prometheus(3, hostNetwork=True)], 2),
    "unless it listens locally": ([prometheus(3, hostNetwork=True, listenLocal=True)], 3),
    "Prometheus spreads all its pods": ([prometheus(2, shards=2, topologySpreadConstraints=spread("OnResource"))], 2),
    "or each shard's": ([prometheus(3, shards=2, topologySpreadConstraints=spread("OnShard"))], 4),
    "an agent spreads its pods": ([agent(replicas=2, shards=2, topologySpreadConstraints=spread("OnResource"))], 2),
    "an agent on each node": ([agent(mode="DaemonSet", shards=3)], 2),
    "a Pooler without a template": ([pooler()], 1),
    "a Pooler's label": (
        [
            pooler(
                instances=3, template={"spec": {"containers": [], "affinity": apart({"cnpg.io/poolerName": "db-rw"})}}
            )
        ],
        2,
    ),
    "a Pooler takes its ports on the host": ([pooler(instances=3, template={"spec": {"hostNetwork": True}})], 2),
    "CloudNativePG's scratch volume": ([postgres(ephemeralVolumeSource={"volumeClaimTemplate": CLAIM})], 0),
    "Strimzi's standard labels": (
        kafka({"app.kubernetes.io/name": "kafka", "app.kubernetes.io/instance": "events"}),
        2,
    ),
    "Strimzi's label for a role": (kafka({"strimzi.io/broker-role": "true"}), 2),
    "a role that the pool lacks": (kafka({"strimzi.io/controller-role": "true"}), 3),
    "KServe hands labels down": ([model({"labels": {"a": "b"}}, minReplicas=3, affinity=apart({"a": "b"}))], 2),
    "KServe's accelerator": ([model({"annotations": {"serving.kserve.io/gke-accelerator": "nvidia-l4"}})], 0),
    "KServe's initial scale": ([model({"annotations": {"autoscaling.knative.dev/initial-scale": "4"}})], 4),
    "an empty clusterSelector selects no cluster": (
        [custom("ray.io/v1", "RayJob", "r", clusterSelector={}, rayClusterSpec=ray_cluster_spec(2))],
        4,
    ),
    "Spark's GPUs": (
        [spark(sparkConf={"spark.executor.resource.gpu.vendor": "amd.com", "spark.executor.resource.gpu.amount": "1"})],
        1,
    ),
    "an elastic PyTorchJob's minimum": (
        [
            custom(
                "kubeflow.org/v1",
                "PyTorchJob",
                "t",
                elasticPolicy={"minReplicas": 4, "metrics": [{"type": "Resource"}]},
                pytorchReplicaSpecs={"Worker": {"template": template("1")}},
            )
        ],
        4,
    ),
}
NOT_FOLLOWED = {
    "spec.plugins": postgres(plugins=[{"name": "backups.example.com"}]),
    "cnpg.io/podPatch": postgres(metadata={"annotations": {"cnpg.io/podPatch": "[]"}}),
    "spec.shardingStrategy": prometheus(shardingStrategy={"mode": "Topology"}),
    "node.selector": spark(sparkConf={"spark.kubernetes.node.selector.pool": "spot"}),
    "spec.batchSchedulerOptions": spark(batchSchedulerOptions={"queue": "small"}),
    "resource-percentage": custom(
        "serving.knative.dev/v1",
        "Service",
        "fn",
        template=template("1")
        | {"metadata": {"annotations": {"queue.sidecar.serving.knative.dev/resource-percentage": "20"}}},
    ),
    "sidecar.istio.io/inject": model({}, annotations={"sidecar.istio.io/inject": "true"}),
}


@pytest.mark.parametrize(("apps", "pods"), FOLLOWED.values(), ids=FOLLOWED)
def test_a_field_is_followed(apps, pods):
    report = both_ways(apps)
    assert (placed(report), report["complete"]) == (pods, True)


@pytest.mark.parametrize(("field", "item"), NOT_FOLLOWED.items(), ids=NOT_FOLLOWED)
def test_a_field_that_is_not_followed_is_named(field, item):
    report = both_ways([item])
    assert report["verdict"] == "unknown"
    assert field in report["unmodelled"][0]["message"]


@pytest.mark.parametrize(("step", "verdict"), [("experiment", "unknown"), ("pause", "yes")])
def test_an_experiment_among_a_canarys_steps_is_unmodelled(step, verdict):
    strategy = {"canary": {"steps": [{"setWeight": 20}, {step: {"duration": "1h"}}]}}
    running = running_rollout(rollout(strategy=strategy), "a", "b")
    assert both_ways([rollout(strategy=strategy, image="app:2")], running)["verdict"] == verdict


def test_a_label_that_the_installer_added_replaces_no_pod():
    installed = live(model({"labels": {"app.kubernetes.io/managed-by": "Helm"}}))
    assert "rollout" not in both_ways([model({})], [installed])["workloads"][0]
    assert both_ways([model({"labels": {"tier": "gold"}})], [installed])["workloads"][0]["rollout"]["peak"] == 2
