"""What `kubernetesVersion` and `featureGates` change, beyond the recorded steps of tests/conformance."""

import re
from pathlib import Path

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.versions import GATES, RELEASES, Behavior, KubernetesVersion
from kubefit.simulator.emulators import prepare
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.snapshot import Snapshot
from tests.builders import (
    HOST,
    ZONE,
    ask,
    container,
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
from tests.conformance.whole.manifests import edited

LIVE = {"resourceVersion": "1"}
COMPARING = {"kubernetesVersion": "1.35", "featureGates": {"TaintTolerationComparisonOperators": True}}


def kubelet(name, version, **fields):
    return edited(node(name, **fields), {"status.nodeInfo": {"kubeletVersion": version}})


def synced(version):
    return manifest("SnapshotInfo", "sync", serverVersion=version) | {"apiVersion": "kubefit.io/v1"}


def under(version, snapshot, apps, kind="apps", **fields):
    """The report, which must be the same on what the service would store."""
    whole, stored = (
        ask(kind, [*map(keep, snapshot)], [*map(keep, apps)] or None, kubernetesVersion=version, **fields)
        for keep in (dict, scrub)
    )
    assert whole | {"timings": None} == stored | {"timings": None}
    return whole


def message(report):
    return report["workloads"][0]["message"]


def left_out(report):
    return [entry["object"] for entry in report["unmodelled"]]


@pytest.mark.parametrize(
    ("snapshot", "asked", "used", "warning"),
    [
        pytest.param([node()], None, "1.34", None, id="nothing says"),
        pytest.param([kubelet("a", "v1.9.0"), kubelet("b", "v1.33.4-eks-abc")], None, "1.33", None, id="a kubelet"),
        pytest.param([kubelet("a", "fake")], None, "1.34", None, id="a kubelet without a version"),
        pytest.param([kubelet("a", "v1.33.0"), synced("v1.35.1+k3s1")], None, "1.35", None, id="the server leads"),
        pytest.param([node(), synced("v1.35.1")], "v1.32.3-gke.1200", "1.32", None, id="the request leads"),
        pytest.param([node()], 1.36, "1.36", None, id="unquoted"),
        pytest.param([kubelet("a", "v1.29.0")], None, "1.32", "kubelet runs Kubernetes 1.29", id="too old"),
        pytest.param([node()], "1.40", "1.37", "asks for Kubernetes 1.40", id="too new"),
    ],
)
def test_the_version_that_is_used(snapshot, asked, used, warning):
    report = under(asked, snapshot, [pod()])
    assert (report["kubernetesVersion"], report["verdict"]) == (used, "yes")
    assert warned(report, "kubernetesVersion", warning or "") is bool(warning)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"kubernetesVersion": 1.3}, 'kubernetesVersion: must be a string.*Write "1.30"'),
        ({"kubernetesVersion": "latest"}, 'kubernetesVersion: "latest" is not a version'),
        ({"featureGates": {"ImageVolume": "true"}}, "featureGates.ImageVolume: must be true or false"),
        ({"featureGates": {"A=true": True}}, 'featureGates: "A=true" is not the name'),
        ({"scheduler": {"profiles": [{"plugins": {"placementScore": {}}}]}}, "before Kubernetes 1.36"),
    ],
)
def test_bad_values(fields, error):
    with pytest.raises(InputError, match=error):
        deploy([node()], [pod()], **fields)


def test_a_gate_that_is_not_modelled_leaves_the_answer_unknown_unless_allowed():
    gates = {"ImageVolumes": True, "ImageVolume": True}
    report = deploy([node()], [pod()], featureGates=gates)
    assert (report["verdict"], left_out(report)) == ("unknown", ["FeatureGate/ImageVolumes"])
    assert 'Did you mean "ImageVolume"?' in report["unmodelled"][0]["message"]
    assert report["featureGates"] == {"ImageVolume": True}
    assert deploy([node()], [pod()], featureGates=gates, allow=["FeatureGate/ImageVolumes"])["verdict"] == "yes"


def test_the_docs_say_from_which_version_each_gate_is_on():
    page = (Path(__file__).parents[2] / "docs/reference/versions.md").read_text()
    rows = re.findall(r"^\| ([\w. ]+) \| (`\w+`(?:, `\w+`)*) \|$", page, re.MULTILINE)
    assert {gate: since for since, gates in rows for gate in re.findall(r"\w+", gates)} == {
        gate: next((name for name in RELEASES if KubernetesVersion.of(name).has(gate)), "None of these")
        for gate in GATES
    }


def test_every_gate_and_behavior_is_read():
    root = Path(__file__).parents[2]
    files = {*root.glob("kubefit/scheduling/**/*.py"), *root.glob("kubefit/simulator/**/*.py")} - {
        root / "kubefit/scheduling/versions.py"
    }
    code = "".join(file.read_text() for file in files)
    names = [*(f'"{gate}"' for gate in GATES), *(f"Behavior.{behavior.name}" for behavior in Behavior)]
    assert [name for name in names if name not in code] == []


def test_asking_for_a_name_that_the_table_lacks_is_a_bug():
    with pytest.raises(KeyError):
        KubernetesVersion.of("1.34").has("DRAPartitionableDevice")


@pytest.mark.parametrize("version", RELEASES)
def test_every_compared_scheduler_has_the_version(version):
    point = RELEASES[version].extension_points
    own = {"profiles": [{"plugins": {name: {} for name in point}}]}
    tainted = node(taints=[{"key": "a", "effect": "NoSchedule"}])
    report = ask("compare", [tainted], [pod()], schedulers={"own": own}, kubernetesVersion=version)
    assert ("taint {a: }" in message(report)) is (version in ("1.32", "1.33"))


def test_jobs_of_different_versions_share_a_snapshot_without_changing_it():
    base = Snapshot.read([node(cpu=4), pod("old", on="n1", resources={"requests": {"cpu": "3"}})])
    requests = ({"kind": "apps", "apps": [pod(cpu="2")], "kubernetesVersion": name} for name in ("1.34", "1.33") * 2)
    assert [prepare(request, base).answer()["fits"] for request in requests] == [False, True, False, True]


def test_pod_level_resources_are_dropped_before_they_are_validated():
    app = pod(cpu="1", resources={"requests": {"cpu": "100m"}})
    assert under("1.34", [node()], [app])["refused"]
    report = under("1.33", [node()], [app])
    assert report["fits"]
    assert warned(report, "drops its pod-level resources")


def stored(item):
    return item | {"metadata": item["metadata"] | LIVE}


ONE_CPU = {"resources": {"requests": {"cpu": "1"}}}
SIGNS_OF_GATES = {
    "PodLevelResources": ("1.33", pod("old", on="n1", **ONE_CPU)),
    "InPlacePodLevelResourcesVerticalScaling": (
        "1.35",
        pod("old", on="n1", status={"resources": {"requests": {"cpu": "2"}}}, **ONE_CPU),
    ),
    "TaintTolerationComparisonOperators": (
        "1.37",
        workload("DaemonSet", "ds", nodeSelector={"a": "b"}, tolerations=[{"operator": "Gt", "value": "1"}]),
    ),
    "VolumeAttributesClass": ("1.33", manifest("PersistentVolumeClaim", "c", spec={"volumeAttributesClassName": "a"})),
    "VolumeLimitScaling": ("1.36", manifest("CSIDriver", "d", spec={"preventPodSchedulingIfMissing": True})),
}


@pytest.mark.parametrize("gate", SIGNS_OF_GATES)
def test_a_stored_field_shows_that_its_gate_may_be_on(gate):
    version, item = SIGNS_OF_GATES[gate]
    report = under(version, [node(), stored(item)], [pod()])
    assert (report["verdict"], left_out(report)) == ("unknown", [f"FeatureGate/{gate}"])
    assert under(version, [node(), stored(item)], [pod()], featureGates={gate: True})["verdict"] == "yes"


@pytest.mark.parametrize(
    ("version", "spec", "held", "reason", "fits"),
    [
        ("1.35", "1", "3", None, True),
        ("1.36", "1", "3", None, False),
        ("1.36", "3", "1", "Deferred", False),
        ("1.36", "3", "1", "Infeasible", True),
    ],
)
def test_a_pod_level_resize_holds_the_larger_size(version, spec, held, reason, fits):
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    status = {"resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": held}, "conditions": conditions}
    old = pod("old", on="n1", resources={"requests": {"cpu": spec}}, status=status)
    assert under(version, [node(cpu=4), old], [pod(cpu="2")])["fits"] is fits


@pytest.mark.parametrize(("version", "cpu"), [("1.36", 2000), ("1.37", 500)])
def test_pod_level_requests_are_defaulted_before_or_after_a_limit_range(version, cpu):
    limits = manifest("LimitRange", "limits", spec={"limits": [{"defaultRequest": {"cpu": "500m"}}]})
    report = under(version, [node(), limits], [pod(resources={"limits": {"cpu": "2"}})])
    assert report["workloads"][0]["requests"]["cpu"] == cpu


@pytest.mark.parametrize(
    ("spec", "feature"),
    [
        ({"hostNetwork": True, "hostUsers": False}, "UserNamespacesHostNetworkSupport"),
        (
            {"containers": [container(restartPolicy="Never", restartPolicyRules=[{"action": "RestartAllContainers"}])]},
            "RestartAllContainersOnContainerExits",
        ),
    ],
)
def test_a_pod_needs_a_node_that_declares_its_features(spec, feature):
    declaring = edited(node("new", cpu=1), {"status.declaredFeatures": [feature]})
    report = under("1.35", [node()], [pod(**spec)])
    assert (report["verdict"], feature in report["unmodelled"][0]["message"]) == ("unknown", True)
    assert nodes_by_pod(under("1.36", [node(), declaring], [pod(**spec)])) == {"p": "new"}
    refusal = message(under("1.36", [node()], [pod(**spec)]))
    assert "1 node(s) didn't match Pod's required features." in refusal
    assert "1 Preemption is not helpful" in refusal


@pytest.mark.parametrize(
    ("operator", "value", "fits"),
    [("Gt", "950", True), ("Gt", "900", False), ("Lt", "-5", True), ("Gt", "0950", False), ("Gt", "high", False)],
)
def test_a_toleration_compares_a_taints_value(operator, value, fits):
    tainted = node(taints=[{"key": "sla", "value": value, "effect": "NoSchedule"}])
    app = pod(tolerations=[{"key": "sla", "operator": operator, "value": "900"}])
    assert deploy([tainted], [app], **COMPARING)["fits"] is fits
    assert f'Unsupported value: "{operator}"' in deploy([tainted], [app])["refused"][0]["message"]


def test_a_stored_comparison_matters_only_when_its_pod_moves():
    tainted = node("n2", taints=[{"key": "sla", "value": "950", "effect": "NoSchedule"}])
    web = deployment(replicas=1, tolerations=[{"key": "sla", "operator": "Gt", "value": "900"}])
    snapshot = [node(), tainted, *running(web, "n1")]
    assert deploy(snapshot, [pod()])["verdict"] == "yes"
    report = ask("drain", snapshot, nodes=["n1"])
    assert (report["fits"], left_out(report)) == (False, ["Deployment/default/web"])
    assert ask("drain", snapshot, nodes=["n1"], **COMPARING)["verdict"] == "yes"


NEWER_TOLERATION = {"tolerations": [{"key": "a", "operator": "SemverGt", "value": "1.2"}]}
ROLLOUT = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
NEWER_TERM = {"topologyKey": ZONE, "labelSelector": {"matchExpressions": [{"key": "a", "operator": "Absent"}]}}
NEWER_RULE = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [NEWER_TERM]}}}


@pytest.mark.parametrize(
    ("item", "verdict"),
    [
        pytest.param(pod("old", on="n1", **NEWER_TOLERATION), "yes", id="a toleration of a pod that stays"),
        pytest.param(pod("old", on="n1", **NEWER_RULE), "unknown", id="a rule that other pods must meet"),
        pytest.param(node("n2", taints=[{"key": "a", "effect": "Quarantine"}]), "unknown", id="a taint"),
        pytest.param(
            stored(node("n2", taints=[{"key": "a", "effect": "NoScheduleV2"}])),
            "unknown",
            id="a stored value that looks like a misspelling",
        ),
        pytest.param(
            workload("DaemonSet", "ds", nodeSelector={"a": "b"}, **NEWER_TOLERATION),
            "unknown",
            id="a DaemonSet, though it makes no pod",
        ),
        pytest.param(
            stored(deployment(**NEWER_TOLERATION)) | ROLLOUT,
            "unknown",
            id="the template of a custom kind",
        ),
        pytest.param(deployment(**NEWER_TOLERATION) | ROLLOUT, "unknown", id="that of one written by hand"),
        pytest.param(manifest("ResourceQuota", "q", spec={"scopes": ["Gangs"]}), "unknown", id="a scope"),
        pytest.param(manifest("StorageClass", "s", volumeBindingMode="Lazy"), "unknown", id="a binding mode"),
        pytest.param(
            manifest("CronJob", "c", spec={"jobTemplate": workload("Job", "c", **NEWER_TOLERATION)}),
            "yes",
            id="a CronJob",
        ),
    ],
)
def test_a_newer_enum_value_leaves_a_snapshot_readable(item, verdict):
    assert under(None, [node(), item], [pod()])["verdict"] == verdict


def test_a_newer_value_is_unmodelled_once_its_pod_is_scheduled():
    snapshot = [node(), node("n2"), *running(deployment(replicas=1, **NEWER_TOLERATION), "n1")]
    report = under(None, snapshot, [], "drain", nodes=["n1"])
    assert report["verdict"] == "unknown"
    assert 'tolerations[0].operator is "SemverGt"' in report["unmodelled"][0]["message"]


def test_a_custom_object_with_a_newer_value_keeps_its_pods_and_can_be_scaled():
    rollout = deployment(replicas=1, **NEWER_TOLERATION) | ROLLOUT
    patch = ROLLOUT | {"metadata": rollout["metadata"], "spec": {"replicas": 3}}
    report = under(None, [node(), stored(rollout)], [patch], "horizontal")
    assert (report["verdict"], report["workloads"][0]["placed"]) == ("unknown", 3)
    with pytest.raises(InputError, match="SemverGt"):
        deploy([node()], [rollout])


def test_a_newer_value_is_taken_as_the_fields_default():
    old = running(deployment(replicas=1, spec={"strategy": {"type": "InPlace"}}), "n1")
    report = deploy([node(), *old], [deployment(replicas=1, cpu="1")])
    assert report["unmodelled"][0]["message"].endswith("It is taken as RollingUpdate.")


def test_a_misspelling_or_a_value_among_the_apps_is_still_an_error():
    with pytest.raises(InputError, match='Did you mean "NoSchedule"'):
        deploy([node(taints=[{"key": "a", "effect": "NoShedule"}])], [pod()])
    with pytest.raises(InputError, match="SemverGt"):
        deploy([node()], [pod(**NEWER_TOLERATION)])


@pytest.mark.parametrize(("version", "count"), [("1.34", 3), ("1.35", 2)])
def test_selectors_see_the_zone_that_binding_gives_a_pod(version, count):
    in_a = {"topologyKey": HOST, "labelSelector": {"matchLabels": {ZONE: "a"}}}
    away = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [in_a]}}
    nodes = [node("n1", zone="a"), node("n2", zone="a")]
    assert placed(under(version, nodes, [deployment(replicas=3, affinity=away)])) == count


def storage(driver=None, **claim):
    """A class, its driver, a claim, and a pod that uses it."""
    spec = {"storageClassName": "s", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}
    provisioner = "csi.example.com" if driver else "kubernetes.io/no-provisioner"
    objects = [
        manifest("StorageClass", "s", provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer"),
        manifest("CSIDriver", "csi.example.com", spec=driver or {}),
        manifest("PersistentVolumeClaim", "data", spec=spec | claim),
    ]
    return objects, [pod(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])]


def local_volume(on, size, **spec):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [on]}]}
    spec |= {"storageClassName": "s", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}}
    return manifest("PersistentVolume", on, spec=spec | {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})


@pytest.mark.parametrize(("version", "given", "fits"), [("1.33", "", True), ("1.34", "", False), ("1.34", "a", True)])
def test_a_volume_must_have_the_claims_attributes_class(version, given, fits):
    objects, apps = storage(volumeAttributesClassName="a")
    volume = local_volume("n1", "10Gi", volumeAttributesClassName=given)
    assert under(version, [node(), volume, *objects], apps)["fits"] is fits


@pytest.mark.parametrize(("version", "scores"), [("1.36", [None, None]), ("1.37", [50, 90])])
@pytest.mark.parametrize("driver", [None, {"storageCapacity": True}])
def test_storage_capacity_scores(version, scores, driver):
    objects, apps = storage(driver)
    for name, size in (("n1", "20Gi"), ("n2", "100Gi")):
        room = {"storageClassName": "s", "nodeTopology": {"matchLabels": {HOST: name}}, "capacity": size}
        objects += [node(name), manifest("CSIStorageCapacity", name, **room) if driver else local_volume(name, size)]
    by_node = under(version, objects, apps, explain=True)["explanations"][0]["scores"]
    assert [by_node[name].get("VolumeBinding") for name in ("n1", "n2")] == scores


def test_a_driver_can_keep_pods_off_the_nodes_that_lack_it():
    objects, apps = storage({"preventPodSchedulingIfMissing": True})
    assert under("1.36", [node(), *objects], apps)["fits"]
    assert message(under("1.37", [node(), *objects], apps)).startswith(
        "0/1 nodes are available: 1 csi.example.com CSI driver is not installed on the node. "
    )
    installed = manifest("CSINode", "n2", spec={"drivers": [{"name": "csi.example.com"}]})
    assert nodes_by_pod(under("1.37", [node(), node("n2", cpu=1), installed, *objects], apps)) == {"p": "n2"}


@pytest.mark.parametrize(("version", "score"), [("1.35", 0), ("1.36", 100), ("1.37", 49)])
def test_an_image_volume_scores(version, score):
    images = {"status.images": [{"names": ["model:1"], "sizeBytes": 1000 * 2**20}]}
    nodes = [edited(node(name), images) for name in ("n1", "n2")]
    report = under(version, nodes, [pod(volumes=[{"name": "m", "image": {"reference": "model:1"}}])], explain=True)
    assert report["explanations"][0]["scores"]["n1"]["ImageLocality"] == score


@pytest.mark.parametrize(("version", "verdict"), [("1.36", "yes"), ("1.37", "unknown")])
def test_the_room_of_a_gated_pods_nomination_is_unmodelled(version, verdict):
    gated = pod("gated", schedulingGates=[{"name": "wait"}], status={"nominatedNodeName": "n1"})
    assert under(version, [node(), gated], [pod()])["verdict"] == verdict


@pytest.mark.parametrize(
    ("version", "policy", "most", "count"),
    [
        ("1.36", "Parallel", 2, 0),
        ("1.37", "Parallel", 1, 0),
        ("1.37", "Parallel", 2, 4),
        ("1.37", "OrderedReady", "50%", 4),
        ("1.37", "OrderedReady", "49%", 0),
        ("1.37", "Parallel", 3, 4),
    ],
)
def test_a_stateful_set_replaces_several_pods_at_once(version, policy, most, count):
    """No new pod may share the node with the old db-2, so the rollout needs it deleted along with db-3."""
    spec = {"podManagementPolicy": policy, "updateStrategy": {"rollingUpdate": {"maxUnavailable": most}}}
    old = running(stateful_set(replicas=4, cpu="1", spec=spec), *["n1"] * 4)
    old[3] = edited(old[3], {"metadata.labels": {"app": "db", "old": "yes"}})
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"old": "yes"}}}
    away = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    report = under(version, [node(cpu=4), *old], [stateful_set(replicas=4, cpu="1", spec=spec, affinity=away)])
    assert placed(report) == count
    assert warned(report, "maxUnavailable has no effect") is (version == "1.36")


def autoscaler(*metrics):
    target = {"kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 0, "maxReplicas": 3, "metrics": [{"type": one} for one in metrics]}
    return manifest("HorizontalPodAutoscaler", "web", spec=spec)


def required_value(value):
    term = {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": [value]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


@pytest.mark.parametrize(
    ("app", "accepting", "refusing", "words"),
    [
        (autoscaler("External"), "1.37", "1.36", "spec.minReplicas: Invalid value: 0"),
        (autoscaler("Resource"), None, "1.37", "at least one Object or External metric"),
        (manifest("Service", "1st", spec={"ports": [{"port": 80}]}), "1.36", "1.35", "DNS-1035"),
        (pod(affinity=required_value("a b")), "1.32", "1.33", "a valid label must"),
        (pod(containers=[container(restartPolicy="Never")]), "1.34", "1.33", "may not be set for non-init"),
        (stateful_set(spec={"serviceName": "A_b"}), "1.32", "1.33", "spec.serviceName"),
        (
            stateful_set(spec={"updateStrategy": {"rollingUpdate": {"maxUnavailable": 0}}}),
            "1.36",
            "1.37",
            "be 0",
        ),
    ],
)
def test_validation_by_version(app, accepting, refusing, words):
    assert words in under(refusing, [node()], [app, deployment()])["refused"][0]["message"]
    assert not accepting or under(accepting, [node()], [app, deployment()])["fits"]


def test_an_older_server_stores_an_invalid_stateful_set_and_refuses_its_pods():
    report = under("1.33", [node()], [stateful_set(containers=[container("A_")])])
    assert (report["fits"], report["refused"]) == (False, [])
    assert message(report).startswith('Pod "db-0" is invalid: spec.containers[0].name')


CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
PROBES_A_HOST = pod(containers=[container(readinessProbe={"tcpSocket": {"host": "db", "port": 80}})])
OWN_ROOT = pod(hostUsers=False, containers=[container(securityContext=CONFINED | {"runAsUser": 0})])
UNMASKED = pod(hostUsers=False, containers=[container(securityContext=CONFINED | {"procMount": "Unmasked"})])
TUNED = pod(securityContext={"sysctls": [{"name": "net.ipv4.tcp_notsent_lowat", "value": "1"}]})


@pytest.mark.parametrize(
    ("version", "standard", "app", "fits"),
    [
        ("1.33", "baseline:latest", PROBES_A_HOST, True),
        ("1.33", "baseline:v1.34", PROBES_A_HOST, True),
        ("1.34", "baseline:latest", PROBES_A_HOST, False),
        ("1.34", "restricted:latest", OWN_ROOT, False),
        ("1.35", "restricted:latest", OWN_ROOT, True),
        ("1.35", "restricted:v1.34", OWN_ROOT, False),
        ("1.34", "baseline:latest", UNMASKED, False),
        ("1.35", "baseline:latest", UNMASKED, True),
        ("1.35", "restricted:latest", UNMASKED, False),
        ("1.36", "baseline:latest", TUNED, False),
        ("1.37", "baseline:latest", TUNED, True),
    ],
)
def test_pod_security_has_the_rules_of_the_version(version, standard, app, fits):
    keys = ("pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/enforce-version")
    namespace = manifest("Namespace", "default", labels=dict(zip(keys, standard.split(":"), strict=True)))
    assert under(version, [node(), namespace], [app])["fits"] is fits


RESTARTS = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
WHOLE = {"resources": {"requests": {"cpu": "3"}}}


@pytest.mark.parametrize(
    ("version", "limit", "own", "spec", "why"),
    [
        ("1.32", "2Gi", {}, {}, "InPlacePodVerticalScaling is off"),
        ("1.33", "2Gi", {}, {}, None),
        ("1.33", "1Gi", {}, {}, "memory limit of main cannot be decreased"),
        ("1.33", "1Gi", RESTARTS, {}, None),
        ("1.34", "1Gi", {}, {}, None),
        ("1.35", "2Gi", {}, WHOLE, "pod-level resources"),
        ("1.36", "2Gi", {}, WHOLE, None),
    ],
)
def test_which_resizes_happen_in_place(version, limit, own, spec, why):
    old, new = (
        deployment(replicas=1, containers=[container("main", cpu, "1Mi", limits={"memory": most}, **own)], **spec)
        for cpu, most in (("1", "2Gi"), ("2", limit))
    )
    report = under(version, [node(), *running(old, "n1")], [new], "vertical")
    assert report["workloads"][0]["vertical"]["inPlace"] == (0 if why else 1)
    assert not why or warned(report, why)
