import copy
import json
from collections import Counter
from pathlib import Path

import pytest

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator.manifests import describe, looks_like_manifests, misspellings, read_manifests

OTHERS_MANIFESTS = Path(__file__).parents[4] / "shared/data/manifests"


def named(kind, name="a", **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **metadata}}


def bare(name="a", **fields):
    return {"metadata": {"name": name}, **fields}


@pytest.mark.parametrize(
    ("value", "objects"),
    [
        pytest.param(None, [], id="nothing"),
        pytest.param(named("Pod"), ["Pod a"], id="one object"),
        pytest.param({"kind": "List", "items": [named("Pod"), named("Node")]}, ["Pod a", "Node a"], id="List"),
        pytest.param({"kind": "PodList", "items": [bare("a"), bare("b")]}, ["Pod a", "Pod b"], id="typed list"),
        pytest.param({"kind": "PodList", "items": [bare(kind="")]}, ["Pod a"], id="empty kind"),
        pytest.param({"kind": "List", "items": [{"kind": "JobList", "items": [bare()]}]}, ["Job a"], id="nested"),
        pytest.param([{"kind": "List", "items": None}, {"kind": "PodList"}, {}], [], id="empty lists"),
        pytest.param(named("AllowList"), ["AllowList a"], id="a custom kind that ends in List"),
        pytest.param(named("Menu") | {"items": [1]}, ["Menu a"], id="a custom kind with items"),
        pytest.param([json.dumps(named("Pod")), [named("Node")]], ["Pod a", "Node a"], id="texts and objects"),
        pytest.param(json.dumps([json.dumps(named("Pod"))]).encode(), ["Pod a"], id="texts in a text"),
        pytest.param({"metadata": {"selfLink": "/api/v1/nodes"}, "items": [bare()]}, ["Node a"], id="list's selfLink"),
        pytest.param(
            {"metadata": {"name": "a", "selfLink": "/apis/apps/v1/namespaces/b/replicasets/a"}},
            ["ReplicaSet a"],
            id="object's selfLink",
        ),
        pytest.param(
            {"metadata": {"name": "pods", "selfLink": "/api/v1/namespaces/pods/services/pods"}},
            ["Service pods"],
            id="selfLink with misleading names",
        ),
        pytest.param(
            {"items": [bare(status={"allocatable": {}}), bare(spec={"containers": []})]},
            ["Node a", "Pod a"],
            id="shapes",
        ),
        pytest.param({"kind": "Kustomization"}, ["Kustomization (no name)"], id="no metadata"),
    ],
)
def test_objects_are_found_and_the_input_is_left_alone(value, objects):
    before = copy.deepcopy(value)
    manifests = read_manifests(value, "f")
    assert [describe(manifest) for manifest in manifests] == objects
    assert value == before
    assert read_manifests(manifests, "f") == manifests


def test_items_take_their_api_version_from_a_typed_list():
    [item] = read_manifests({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [bare()]}, "f")
    assert item == {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}}


def test_complete_objects_are_not_copied():
    pod = named("Pod")
    assert read_manifests([pod], "f")[0] is pod


@pytest.mark.parametrize(
    ("value", "message"),
    [
        pytest.param("shop.yaml", "f: expected Kubernetes objects as YAML or JSON, but found plain text", id="a path"),
        pytest.param([named("Pod"), 5], r"f: \[1\]: expected Kubernetes objects", id="a number"),
        pytest.param("kind: A\n---\nreplicas: 2", 'f: document 2: has no "kind".* replicas', id="Helm values"),
        pytest.param(bare(spec={"containers": []}), 'object a has no "kind"', id="no kind outside a list"),
        pytest.param({"items": [bare(spec={"template": {}})]}, r'items\[0\]: object a has no "kind"', id="unclear"),
        pytest.param(named("Deployment."), "kind: must be a word", id="no kind could be called that"),
        pytest.param(named("pod"), 'kind: is case-sensitive. Did you mean "Pod"', id="a kind in lower case"),
        pytest.param({"kind": ["Pod"]}, "f: kind: must be a string", id="kind is a list"),
        pytest.param({"kind": "List", "items": {}}, "f: items: must be a list", id="items is a mapping"),
        pytest.param({"kind": "Status", "status": "Failure", "message": "forbidden"}, "forbidden", id="API error"),
        pytest.param({"kind": "Table", "columnDefinitions": []}, "-o json", id="API table"),
        pytest.param({"kind": "Pod"}, r"Pod \(no name\): metadata.name: is required", id="no name"),
        pytest.param({"kind": "Pod", "metadata": "a"}, "metadata: must be a mapping", id="metadata is text"),
        pytest.param("{kind: Pod, metadata: {name: 1}}", "Pod 1: metadata.name: .* Quote it", id="a number as name"),
        pytest.param("{kind: Pod, metadata: {name: a, namespace: no}}", "namespace: .* Quote it", id="a boolean"),
        pytest.param(named("Pod", namespace=["a"]), "metadata.namespace: must be a string", id="a list as namespace"),
        pytest.param(named("Pod", namespace="a.b"), 'metadata.namespace: Kubernetes would refuse "a.b"', id="dotted"),
    ],
)
def test_what_is_no_object_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        read_manifests(value, "f")


@pytest.mark.parametrize(
    ("kind", "accepted", "refused"),
    [
        ("Pod", ["a", "0", "a.b-c", "a" * 253], ["A", "a_b", "-a", "a-", "a..b", "a-.b", "a\n", "<b>", "é", "a" * 254]),
        ("Node", ["ip-10-0-0-1.ec2.internal"], ["node 1", "a/b", "a\x00"]),
        ("Namespace", ["a" * 63], ["a.b", "a" * 64]),
        ("StatefulSet", ["db"], ["d.b"]),
        ("CronJob", ["a" * 52], ["a" * 53]),
        ("PodDisruptionBudget", ["Any:Thing"], ["a/b", ".."]),
        ("ClusterRole", ["system:node"], []),
    ],
)
def test_names_follow_the_rule_of_their_kind(kind, accepted, refused):
    assert len(read_manifests([named(kind, name) for name in accepted], "f")) == len(accepted)
    for name in refused:
        with pytest.raises(InputError, match=r"metadata\.name: Kubernetes would refuse") as raised:
            read_manifests(named(kind, name), "f")
        assert str(raised.value).isprintable()


def test_a_generated_name_needs_only_a_valid_prefix():
    job = {"kind": "Job", "metadata": {"generateName": "etl-", "namespace": "batch"}}
    assert [describe(manifest) for manifest in read_manifests(job, "f")] == ["Job batch/etl-"]
    with pytest.raises(InputError, match="generateName"):
        read_manifests({"kind": "Job", "metadata": {"generateName": "ETL-"}}, "f")


def test_a_custom_kind_is_not_held_to_the_rule_of_its_namesake():
    service = named("Service", "a.b") | {"apiVersion": "serving.knative.dev/v1"}
    assert read_manifests(service, "f") == [service]


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(LimitExceeded):
        read_manifests(endless, "f")


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        ([], False),
        ([{"kind": "apps", "apps": []}], False),
        (["text"], False),
        ([[]], True),
        ([{}, {}], True),
        ([{"apiVersion": "v1"}], True),
        ([{"metadata": {}}], True),
        ([{"items": []}], True),
    ],
)
def test_bare_manifests_are_told_from_a_request(documents, expected):
    assert looks_like_manifests(documents) is expected


@pytest.mark.skipif(not OTHERS_MANIFESTS.is_dir(), reason="needs other projects' manifests in ../shared/data")
@pytest.mark.parametrize(
    ("file", "total", "some"),
    [
        ("argocd-ha.yaml", 61, {"Deployment": 6, "StatefulSet": 2}),
        ("cassandra.yaml", 2, {"StatefulSet": 1}),
        ("dra-shared-gpu.yaml", 5, {"Pod": 2}),
        ("kube-prometheus.yaml", 16, {"Role": 3, "CustomResourceDefinition": 1}),
        ("minikube-nodes.yaml", 1, {"Node": 1}),
        ("minikube-pods.yaml", 25, {"Pod": 25}),
        ("monitoring-statefulsets.json", 2, {"StatefulSet": 2}),
        ("nvidia-device-plugin.yaml", 1, {"DaemonSet": 1}),
        ("online-boutique.yaml", 35, {"Deployment": 12}),
        ("openshift-nodes.json", 6, {"Node": 6}),
        ("vllm-leaderworkerset.yaml", 2, {"LeaderWorkerSet": 1}),
    ],
)
def test_real_files_are_read_without_a_warning(file, total, some):
    manifests = read_manifests((OTHERS_MANIFESTS / file).read_bytes(), file)
    counts = Counter(manifest["kind"] for manifest in manifests)
    assert (counts.total(), {kind: counts[kind] for kind in some}) == (total, some)
    unstamped = [manifest | {"metadata": {}} for manifest in manifests]
    assert [warning for manifest in unstamped for warning in misspellings(manifest)] == []
