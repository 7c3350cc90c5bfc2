"""What new pods learn from running ones. Each case is also asked of the scrubbed manifests that the service stores."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import (
    HOST,
    ask,
    container,
    daemon_set,
    deploy,
    deployment,
    manifest,
    node,
    placed,
    pod,
    stateful_set,
    warned,
    workload,
)

LIVE = {"resourceVersion": "7"}
NIC, GPU = "example.com/nic", "nvidia.com/gpu"
NODES = [
    node("n1", labels={"pool": "a"}, more={NIC: "2"}),
    node("n2", labels={"pool": "b"}),
    node("n3", taints=[{"key": "team", "effect": "NoSchedule"}]),
]
"""They hold 8 pods of 1 cpu, or 12 that tolerate the taint."""
IN_POOL = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["a"]}]}]}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
APART = {REQUIRED: [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}]}


@pytest.fixture(params=[list, lambda manifests: list(map(scrub, manifests))], ids=["whole", "scrubbed"])
def stored(request):
    return request.param


def revision(**spec):
    owner = {"ownerReferences": [{"kind": "Deployment", "name": "web", "controller": True}]}
    replica_set = workload("ReplicaSet", "web-1", 1, **{"cpu": 1} | spec, labels={"app": "web"})
    return replica_set | {"metadata": replica_set["metadata"] | owner}


def sibling(name="web-1-x", owner=None, labels=None, **spec):
    labels = {"app": "web"} | (labels or {})
    return pod(name, on="n1", owner=owner or revision(), labels=labels, metadata=LIVE, **{"cpu": 1} | spec)


def scaled(snapshot, kind="Deployment"):
    return placed(ask("horizontal", snapshot, workloads=[{"kind": kind, "name": "web", "replicas": 20}]))


def autoscaler(kind="Deployment", name="web", cpu=2, **spec):
    status = {"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": cpu}}]}}
    return manifest(
        "VerticalPodAutoscaler", name, spec={"targetRef": {"kind": kind, "name": name}} | spec, status=status
    )


MUTATIONS = [
    pytest.param({"more": {NIC: 1}}, 2, id="a resource"),
    pytest.param({"cpu": 2}, 4, id="a larger request"),
    pytest.param({"overhead": {"cpu": 1}}, 4, id="overhead"),
    pytest.param({"containers": [container(cpu=1), container("logs", 1)]}, 4, id="a container"),
    pytest.param({"nodeSelector": {"pool": "a"}}, 4, id="a node selector"),
    pytest.param({"affinity": {"nodeAffinity": {REQUIRED: IN_POOL}}}, 4, id="node affinity"),
    pytest.param({"tolerations": [{"key": "team", "operator": "Exists"}]}, 12, id="a toleration"),
    pytest.param({"affinity": {"podAntiAffinity": APART}}, 2, id="anti-affinity"),
    pytest.param({"volumes": [{"name": "d", "awsElasticBlockStore": {"volumeID": "v"}}]}, 2, id="a volume"),
]


@pytest.mark.parametrize(("mutation", "fitting"), MUTATIONS)
def test_new_pods_get_what_admission_gave_running_ones(stored, mutation, fitting):
    assert scaled(stored([*NODES, deployment(replicas=1, cpu=1), revision(), sibling(**mutation)])) == fitting


@pytest.mark.parametrize("old", [case.values[0] for case in MUTATIONS], ids=[case.id for case in MUTATIONS])
def test_what_an_older_revision_declared_is_not_learnt(stored, old):
    snapshot = stored([*NODES, deployment(replicas=1, cpu=1), revision(**old), sibling(**old)])
    assert (
        placed(deploy(snapshot, deployment(replicas=20, cpu=1, spec={"strategy": {"type": "Recreate"}}), restart=True))
        == 8
    )


@pytest.mark.parametrize(
    ("pods", "fitting"),
    [
        pytest.param([{"cpu": 2}, {}], 7, id="one pod was resized in place"),
        pytest.param([{"cpu": "500m"}], 8, id="a lone smaller pod"),
        pytest.param([{"cpu": "500m"}, {"cpu": "500m"}], 16, id="every pod was made smaller"),
        pytest.param([{"nodeSelector": {HOST: "n1"}}], 8, id="a pod was tied to its node"),
    ],
)
def test_what_belongs_to_one_pod_is_not_learnt(pods, fitting):
    siblings = [sibling(f"web-1-{index}", **spec) for index, spec in enumerate(pods)]
    assert scaled([*NODES, deployment(replicas=len(pods), cpu=1), revision(), *siblings]) == fitting


@pytest.mark.parametrize(("current", "fitting"), [("old", 4), ("new", 8)])
def test_a_stateful_set_s_status_says_which_pods_are_of_its_template(stored, current, fitting):
    web = stateful_set("web", 1, cpu=1, spec={"updateStrategy": {"type": "OnDelete"}})
    web["status"] = {"updateRevision": current}
    first = sibling("web-0", web, {"controller-revision-hash": "old"}, nodeSelector={"pool": "a"})
    assert scaled(stored([*NODES, web, first]), "StatefulSet") == fitting


@pytest.mark.parametrize(
    ("fields", "fitting"),
    [
        pytest.param({}, 4, id="nothing speaks against it"),
        pytest.param({"status": {"replicas": 1, "updatedReplicas": 1}}, 4, id="it is rolled out"),
        pytest.param({"status": {"replicas": 1}}, 8, id="no pod is up to date"),
    ],
)
def test_without_its_replica_set_a_pod_is_compared_with_the_deployment(stored, fields, fitting):
    web = deployment(replicas=1, cpu=1) | fields
    assert scaled(stored([*NODES, web, sibling(nodeSelector={"pool": "a"})])) == fitting


def test_a_pod_with_another_image_is_of_an_older_revision_but_shows_a_known_sidecar():
    containers = [container(cpu=1, image="app:0"), container("dropped", 1), container("istio-proxy", 1)]
    snapshot = [*NODES, deployment(replicas=1, cpu=1), sibling(containers=containers, nodeSelector={"pool": "a"})]
    assert scaled(snapshot) == 3


@pytest.mark.parametrize(
    ("new", "cpu"),
    [
        pytest.param({"cpu": "500m"}, 1500, id="a new request replaces the webhook's"),
        pytest.param({"cpu": 1, "labels": {"sidecar.istio.io/inject": "false"}}, 1000, id="injection is turned off"),
    ],
)
def test_a_changed_template_has_the_last_word(new, cpu):
    old = sibling(containers=[container(cpu=2), container("istio-proxy", 1)])
    report = deploy([*NODES, deployment(replicas=1, cpu=1), revision(), old], deployment(replicas=1, **new))
    assert report["utilization"]["cpu"]["after"] == cpu


@pytest.mark.parametrize(
    ("spec", "fitting"),
    [
        pytest.param({}, 4, id="by default"),
        pytest.param({"updatePolicy": {"updateMode": "Initial"}}, 4, id="Initial"),
        pytest.param({"updatePolicy": {"updateMode": "Off"}}, 8, id="Off"),
        pytest.param(
            {"resourcePolicy": {"containerPolicies": [{"containerName": "*", "maxAllowed": {"cpu": "1300m"}}]}},
            6,
            id="within its policy",
        ),
    ],
)
def test_a_vpa_sizes_new_pods(stored, spec, fitting):
    assert scaled(stored([*NODES, deployment(replicas=1, cpu=1), sibling(), autoscaler(**spec)])) == fitting


@pytest.mark.parametrize(("more", "needed"), [([autoscaler("DaemonSet", "agent")], 3), ([], 2)])
def test_a_vpa_sizes_daemon_set_pods_on_new_nodes(stored, more, needed):
    agent = daemon_set(cpu="100m")
    snapshot = stored([node(), agent, sibling("agent-x", agent, {"app": "agent"}, cpu=2), *more])
    report = ask("prediction", snapshot, deployment(replicas=8, cpu=1), nodeGroups=[{"name": "more", "like": "n1"}])
    assert (report["prediction"]["total"], report["prediction"]["lowerBound"]["total"]) == (needed, needed)


def gpu_user(declared, running):
    old = deployment("old", 1, limits={GPU: 1}, tolerations=declared)
    return [node(more={GPU: "1"}), old, sibling("old-x", old, {"app": "old"}, more={GPU: 1}, tolerations=running)]


TOLERANT = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]


@pytest.mark.parametrize(
    ("snapshot", "fits", "mentioned"),
    [
        pytest.param([], False, True, id="nothing shows it"),
        pytest.param(gpu_user([], TOLERANT), True, False, id="a pod was given the toleration"),
        pytest.param(gpu_user([], []), False, False, id="a pod was not given it"),
        pytest.param(gpu_user(TOLERANT, TOLERANT), False, True, id="its template has it anyway"),
        pytest.param([node(labels={"cloud.google.com/gke-nodepool": "a"})], True, False, id="GKE"),
    ],
)
@pytest.mark.parametrize("app", [deployment(limits={GPU: 1}), pod(limits={GPU: 1})], ids=["workload", "pod"])
def test_extended_resource_toleration(stored, snapshot, app, fits, mentioned):
    group = {
        "name": "g",
        "resources": {"cpu": 8, GPU: 1},
        "taints": [{"key": GPU, "value": "y", "effect": "NoSchedule"}],
    }
    report = deploy(stored(snapshot), app, nodeGroups=[group])
    assert (report["fits"], warned(report, "ExtendedResourceToleration")) == (fits, mentioned)
