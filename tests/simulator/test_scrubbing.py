"""Only what a question reads is stored, and every question gives the same answer on that as on the whole."""

import copy
import json
from pathlib import Path

import pytest

from kubefit.simulator.emulators import simulate
from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.scrubbing import scrub, scrub_scheduler
from tests.builders import container, deployment, manifest, node, pod, pod_spec, workload
from tests.conformance.cases import SUITES, read_cases

EXAMPLES = Path(__file__).parents[2] / "examples"
SECRET = "hunter2"


def custom(api_version, kind, **fields):
    return manifest(kind, "a", **fields) | {"apiVersion": api_version}


PROCESS = container(
    env=[{"name": "PASSWORD", "value": SECRET}],
    command=["login", SECRET],
    args=[SECRET],
    livenessProbe={"httpGet": {"path": f"/?key={SECRET}", "httpHeaders": [{"name": "A", "value": SECRET}]}},
)
RUN = {"template": {"metadata": {"annotations": {"token": SECRET}}, "spec": {"containers": [PROCESS]}}}
TERMINATED = {"containerStatuses": [{"name": "main", "lastState": {"terminated": {"message": SECRET}}}]}
HOLDING_SECRETS = {
    "a kubeconfig": {"apiVersion": "v1", "kind": "Config", "users": [{"user": {"token": SECRET}}]},
    "a Secret": manifest("Secret", "a", data={"a": SECRET}, annotations={"a": SECRET}, labels={"a": SECRET}),
    "a ConfigMap": manifest("ConfigMap", "a", data={"a": SECRET}),
    "Flux's values": custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec={"values": {"replicas": 2, "a": SECRET}}),
    "Argo's values": custom("argoproj.io/v1alpha1", "Application", spec={"source": {"helm": {"values": SECRET}}}),
    "k3s' values": custom("helm.cattle.io/v1", "HelmChart", spec={"valuesContent": SECRET}),
    "a Route's key": custom("route.openshift.io/v1", "Route", spec={"tls": {"key": SECRET}}),
    "extraEnv": custom(
        "a.io/v1", "Db", spec={"groups": [{"a": SECRET}, {"containers": [PROCESS], "extraEnv": SECRET}]}
    ),
    "a kind that borrows a name": custom("serving.knative.dev/v1", "Service", spec=RUN | {"selector": {"a": SECRET}}),
    "a pod": pod(containers=[PROCESS], ephemeralContainers=[PROCESS], annotations={"a": SECRET}, status=TERMINATED),
    "a pod's volumes": pod(
        volumes=[{"name": "a", "hostPath": {"path": SECRET}, "csi": {"volumeAttributes": {"a": SECRET}}}]
    ),
    "a misspelt field": pod(containers=[container(resouces={"a": SECRET})]),
    "a CronJob": manifest("CronJob", "a", spec={"jobTemplate": {"spec": RUN}, "template": RUN["template"]}),
    "a ReplicationController": manifest("ReplicationController", "a", spec=RUN),
    "a node": node(annotations={"join-token": SECRET}, providerID=SECRET),
    "a volume": manifest(
        "PersistentVolume", "a", spec={"mountOptions": [SECRET], "csi": {"volumeAttributes": {"a": SECRET}}}
    ),
    "a class": manifest("StorageClass", "a", parameters={"restuserkey": SECRET}, mountOptions=[SECRET]),
    "Koordinator's unread annotations": pod(annotations={"gang.scheduling.koordinator.sh/mode": SECRET}),
    "a mapping for a timestamp": manifest("Secret", "a", metadata={"creationTimestamp": {"a": SECRET}}),
    "a list for a version": manifest("Secret", "a", metadata={"resourceVersion": [SECRET]}),
    "text for suspend": manifest("CronJob", "a", spec={"suspend": SECRET, "jobTemplate": {"spec": RUN}}),
    "managedFields": manifest("Service", "a", metadata={"managedFields": [{"fieldsV1": {SECRET: {}}}]}),
}


def answer(snapshot, apps, **fields):
    return simulate({"kind": "apps", "snapshot": snapshot, "apps": apps, **fields}) | {"timings": None}


def assert_same_answer(snapshot, apps, **fields):
    before = copy.deepcopy([snapshot, apps])
    scrubbed = [[*map(scrub, manifests)] for manifests in (snapshot, apps)]
    assert [snapshot, apps] == before
    assert [[*map(scrub, manifests)] for manifests in scrubbed] == scrubbed
    stored = fields | {"scheduler": scrub_scheduler(fields.get("scheduler"))}
    assert answer(*scrubbed, **stored) == answer(snapshot, apps, **fields)


@pytest.mark.parametrize("holder", HOLDING_SECRETS.values(), ids=HOLDING_SECRETS)
def test_no_secret_is_kept_and_the_answer_stays(holder):
    assert SECRET in json.dumps(holder)
    assert SECRET not in json.dumps(scrub(holder))
    assert_same_answer([node("other")], [holder, deployment()])


def test_of_an_unread_kind_only_its_name_is_kept():
    secret = manifest("Secret", "a", namespace="shop", labels={"a": "b"}, type="Opaque")
    assert scrub(secret) == {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": "shop"}}


@pytest.mark.parametrize(
    "app",
    [
        pytest.param(deployment(spec={"nodeSelector": {"a": "b"}, "replica": 3}), id="misplaced fields"),
        pytest.param(pod(containers=[container(), container("b", resources={"cpu": "1"})]), id="in a list"),
        pytest.param(
            manifest(
                "CronJob",
                "a",
                spec={"jobTemplate": {"metadata": {"lables": {}}, "spec": {"template": {"spec": pod_spec()}}}},
            ),
            id="under a field that is not read",
        ),
        pytest.param(workload("ReplicationController", "a", spec={"selector": {"app": "a"}}), id="bare labels"),
    ],
)
def test_warnings_and_odd_shapes_survive(app):
    assert_same_answer([node()], [app])


@pytest.mark.parametrize("app", [pod(annotations={"scrape": True}), pod(containers="main"), pod(affinity=[1])])
def test_what_is_invalid_is_still_refused(app):
    with pytest.raises(ValueError, match="must be"):
        answer([node()], [scrub(app)])


@pytest.mark.parametrize("folder", sorted(path.parent.name for path in EXAMPLES.glob("*/cluster.yaml")))
def test_the_examples_give_the_same_answer(folder):
    files = {path.name: read_manifests(path.read_bytes(), path.name) for path in (EXAMPLES / folder).glob("*.yaml")}
    snapshot, apps = files["cluster.yaml"], files.get("apps.yaml") or files["train.yaml"]
    assert_same_answer(snapshot, apps, explain=True)


@pytest.mark.parametrize("suite", SUITES)
def test_recorded_cases_give_the_same_answer(suite):
    for case in read_cases(SUITES[suite])[:2]:
        pods = [step["pod"] for step in case["steps"]]
        assert_same_answer(case["snapshot"], pods, scheduler=case.get("scheduler"), explain=True)


def test_a_schedulers_secrets_are_dropped_and_its_answer_stays():
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    scheduler = {
        "clientConnection": {"kubeconfig": SECRET},
        "extenders": [
            {"urlPrefix": f"https://ada:{SECRET}@gpu.example/x?key={SECRET}", "tlsConfig": {"keyData": SECRET}}
        ],
        "profiles": [
            {"pluginConfig": [fit, {"name": "TargetLoadPacking", "args": {"metricProvider": {"token": SECRET}}}]}
        ],
    }
    assert SECRET not in json.dumps(scrub_scheduler(scheduler))
    report = answer([node("a"), node("b")], [deployment(replicas=2, cpu=1)], scheduler=scheduler)
    assert [each["object"] for each in report["unmodelled"]] == ["Extender/https://gpu.example/x"]
    assert_same_answer([node("a"), node("b")], [deployment(replicas=2, cpu=1)], scheduler=scheduler)


def test_an_unread_annotation_of_koordinator_keeps_its_key():
    assert scrub(node(annotations={"a.koordinator.sh/b": SECRET}))["metadata"]["annotations"] == {
        "a.koordinator.sh/b": ""
    }
