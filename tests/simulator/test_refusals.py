"""What the API server would refuse is an answer, in every question, and the same after scrubbing."""

import json

import pytest

from kubefit.simulator.emulators import prepare
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.snapshot import Snapshot
from tests.builders import ask, daemon_set, deploy, deployment, manifest, node, placed, pod, running, warned
from tests.conformance.whole.manifests import edited
from tests.refusal_cases import (
    CLAIM,
    CLASS,
    DB,
    GPU,
    HARDENED,
    INVALID,
    INVALID_AS_A_WHOLE,
    INVALID_ON_A_REAL_CLUSTER,
    JOB,
    PODS,
    SERVICE,
    UPDATES,
    VALID,
    WEB,
    in_container,
    in_pod,
    in_spec,
)

HALF_A_GPU = in_container(resources={"limits": {GPU: 0.5}})
REFUSED = INVALID | INVALID_AS_A_WHOLE
BALANCER = in_spec(SERVICE, type="LoadBalancer")
LIVE = {"resourceVersion": "1"}


def answer(snapshot, *apps):
    """Return the report, which must be the same for the scrubbed objects."""
    report = deploy([node(), *snapshot], list(apps)) | {"timings": None}
    assert deploy([*map(scrub, [node(), *snapshot])], [*map(scrub, apps)]) | {"timings": None} == report
    return report


def refused(report):
    return {entry["object"].replace("/default/", "/"): entry["message"] for entry in report["refused"]}


def namespace(**modes):
    labels = {f"pod-security.kubernetes.io/{mode.replace('_', '-')}": level for mode, level in modes.items()}
    return manifest("Namespace", "default", labels=labels)


def quota(hard, used=None):
    return manifest("ResourceQuota", "quota", spec={"hard": hard}, status={"used": used or {}})


@pytest.mark.parametrize("app", REFUSED.values(), ids=REFUSED)
def test_an_invalid_object_is_refused_and_the_rest_is_applied(app):
    report = answer([], app, pod("other"))
    assert list(refused(report)) == [f"{app['kind']}/{app['metadata']['name']}"]
    assert (report["fits"], placed(report)) == (False, 1)


@pytest.mark.parametrize("app", VALID.values(), ids=VALID)
def test_a_valid_object_is_not_refused(app):
    assert answer([], app, pod("other"))["refused"] == []


def test_a_fraction_of_a_gpu_is_refused():
    report = deploy(node(more={GPU: "2"}), HALF_A_GPU)
    field = f"spec.template.spec.containers[0].resources.limits[{GPU}]"
    message = f'Deployment.apps "web" is invalid: {field}: Invalid value: "500m": must be an integer'
    assert (refused(report), placed(report)) == ({"Deployment/web": message}, 0)


@pytest.mark.parametrize(
    ("app", "words"),
    [
        pytest.param(in_container(image=None), "image: Required", id="no image"),
        pytest.param(in_container(name=None), "name: Required", id="no container name"),
        pytest.param(in_spec(WEB, selector=None), "spec.selector: Required", id="no selector"),
        pytest.param(in_pod(JOB, restartPolicy=None), "restartPolicy", id="a Job"),
        pytest.param(in_container(env=[{"name": "PORT", "value": 80}]), "must be a string", id="a number in env"),
        pytest.param(WEB | {"apiVersion": "extensions/v1beta1"}, "no matches for kind", id="an old apiVersion"),
        pytest.param(edited(WEB, {"metadata.namespace": "shop"}), "Namespace/shop", id="no Namespace"),
        pytest.param(in_pod(priority=5), "must not be provided", id="a stated priority"),
    ],
)
def test_a_sketch_keeps_its_answer_with_a_warning(app, words):
    report = answer([namespace()], app)
    assert report["fits"]
    assert warned(report, words)


@pytest.mark.parametrize("app", INVALID_ON_A_REAL_CLUSTER.values(), ids=INVALID_ON_A_REAL_CLUSTER)
def test_some_faults_are_refused_only_on_a_real_cluster(app):
    real = edited(node(), {"metadata.resourceVersion": "1"})
    assert (len(deploy(real, app)["refused"]), len(deploy(node(), app)["refused"])) == (1, 0)


@pytest.mark.parametrize(
    "fields",
    [
        {"env": {"PASSWORD": "hunter2"}},
        {"env": ["PASSWORD=hunter2"]},
        {"env": [["PASSWORD", "hunter2"]]},
        {"env": [{"name": "A", "value": {"b": "hunter2"}}]},
        {"livenessProbe": {"exec": ["login", "hunter2"]}},
        {"lifecycle": {"preStop": {"exec": {"command": ["hunter2"]}}}},
    ],
)
def test_a_malformed_field_leaks_no_secret(fields):
    app = in_container(**fields)
    assert "hunter2" not in json.dumps([scrub(app), answer([], app)])


@pytest.mark.parametrize(
    ("kind", "fields"),
    [("capacity", {}), ("drain", {"nodes": ["n2"]}), ("horizontal", {}), ("vertical", {})],
)
def test_every_question_reports_a_refusal(kind, fields):
    app = in_container(resources={"requests": {"cpu": "200m"}, "limits": {"cpu": "100m"}})
    report = ask(kind, [node(), node("n2"), *running(WEB, "n1", "n1")], app, **fields)
    assert (report["fits"], list(refused(report))) == (False, ["Deployment/web"])
    assert report["utilization"]["cpu"]["after"] == report["utilization"]["cpu"]["before"]


@pytest.mark.parametrize("apps", [[HALF_A_GPU], [WEB, INVALID["unnamed ports"]]], ids=["a workload", "a Service"])
def test_no_number_of_nodes_helps_a_refused_object(apps):
    report = ask("prediction", [node()], apps, nodeGroups=[{"name": "more", "like": "n1"}])
    assert not report["fits"]
    assert ". No number of nodes helps while an object is refused." in report["summary"]


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("horizontal", {"replicas": 3}),
        ("vertical", {"template": {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 1}}}]}}}),
    ],
)
def test_a_patch_is_not_validated_as_a_whole_object(kind, spec):
    hardened = in_container(securityContext=HARDENED)
    snapshot = [node(), namespace(enforce="restricted"), *running(hardened, "n1", "n1")]
    report = ask(kind, snapshot, manifest("Deployment", "web", spec=spec))
    assert (report["fits"], report["warnings"]) == (True, [])


@pytest.mark.parametrize(("length", "fits"), [(52, True), (55, False)])
def test_a_stateful_sets_name_must_leave_room_for_its_revision(length, fits):
    report = answer([CLASS], edited(DB, {"metadata.name": "d" * length, "spec.volumeClaimTemplates": None}))
    assert (report["fits"], report["refused"]) == (fits, [])


@pytest.mark.parametrize(("live", "changes"), UPDATES.values(), ids=UPDATES)
def test_an_immutable_field_cannot_change(live, changes):
    assert len(answer([live], edited(live, changes), pod())["refused"]) == 1
    assert answer([live], live, pod())["refused"] == []


@pytest.mark.parametrize(
    ("size", "expands", "words"),
    [("1Mi", True, "can not be less"), ("2Gi", False, "must support resize"), ("9Gi", True, "exceeded quota")],
)
def test_a_bound_claim_may_only_grow_where_it_can(size, expands, words):
    claim = in_spec(CLAIM, storageClassName="fast")
    snapshot = [claim | {"status": {"phase": "Bound"}}, quota({"requests.storage": "5Gi"})]
    resized = edited(claim, {"spec.resources.requests.storage": size})
    report = answer([*snapshot, CLASS | {"allowVolumeExpansion": expands}], resized, pod())
    assert words in refused(report)["PersistentVolumeClaim/data"]


@pytest.mark.parametrize(
    ("modes", "app", "fits"),
    [
        pytest.param({"enforce": "baseline"}, daemon_set(hostNetwork=True), False, id="the host's network"),
        pytest.param({"enforce": "baseline"}, WEB, True, id="plain under baseline"),
        pytest.param({"enforce": "restricted"}, WEB, False, id="plain under restricted"),
        pytest.param({"enforce": "restricted"}, in_container(securityContext=HARDENED), True, id="hardened"),
        pytest.param(
            {"enforce": "restricted", "enforce_version": "v1.21"},
            in_container(securityContext=HARDENED | {"capabilities": None}),
            True,
            id="a version before the rule",
        ),
    ],
)
def test_pod_security_refuses_the_pods_and_not_their_workload(modes, app, fits):
    for report in (answer([namespace(**modes)], app), answer([], app, namespace(**modes))):
        assert (report["fits"], report["refused"]) == (fits, [])
        assert fits or "is forbidden: violates PodSecurity" in report["workloads"][0]["message"]


@pytest.mark.parametrize("name", PODS)
def test_pod_security_refuses_a_bare_pod_itself(name):
    report = answer([namespace(enforce="restricted")], PODS[name])
    assert list(refused(report)) == ([] if name in ("hardened", "on Windows") else ["Pod/p"])


def test_pod_security_keeps_a_drained_pod_from_being_made_again():
    snapshot = [node(), node("n2"), namespace(enforce="baseline"), *running(deployment(hostPID=True), "n1")]
    report = ask("drain", snapshot, nodes=["n1"])
    assert not report["fits"]
    assert "violates PodSecurity" in json.dumps(report)


def test_pod_security_may_only_warn():
    report = answer([namespace(warn="restricted")], WEB)
    assert report["fits"]
    assert warned(report, 'would violate PodSecurity "restricted:latest"')


@pytest.mark.parametrize("context", [{}, None])
@pytest.mark.parametrize("scrubbed", [False, True], ids=["whole", "stored without a digest"])
def test_pod_security_holds_for_a_workload_of_the_snapshot(context, scrubbed):
    manifests = [node(), namespace(enforce="restricted"), *running(in_pod(securityContext=context), "n1", "n1")]
    request = {"kind": "horizontal", "workloads": [{"name": "web", "replicas": 3}]}
    report = prepare(request, Snapshot.read(manifests, scrubbed=scrubbed)).answer()
    assert "violates Pod Security" in report["summary"]


def test_pods_without_their_workload_are_not_held_to_pod_security():
    snapshot = [node(), namespace(enforce="restricted"), *running(WEB, "n1", "n1")[1:]]
    report = ask("horizontal", snapshot, workloads=[{"name": "web", "replicas": 3}])
    assert report["fits"]
    assert warned(report, "its new pods are not checked")


@pytest.mark.parametrize(
    ("resource", "app"),
    [
        ("services", SERVICE),
        ("services.loadbalancers", BALANCER),
        ("services.nodeports", BALANCER),
        ("configmaps", manifest("ConfigMap", "a")),
        ("count/secrets", manifest("Secret", "a")),
        ("persistentvolumeclaims", CLAIM),
        ("count/jobs.batch", JOB),
        ("count/replicasets.apps", deployment() | {"kind": "ReplicaSet"}),
        ("count/ingresses.networking.k8s.io", manifest("Ingress", "a") | {"apiVersion": "networking.k8s.io/v1"}),
        ("count/policies.example.com", manifest("Policy", "a") | {"apiVersion": "example.com/v1"}),
    ],
)
def test_a_quota_counts_new_objects_only(resource, app):
    snapshot = [quota({resource: 1}), app]
    report = answer(snapshot, app, edited(app, {"metadata.name": "second"}), pod())
    ((name, message),) = refused(report).items()
    assert name == f"{app['kind']}/second"
    assert message.endswith(f"requested: {resource}=1, used: {resource}=1, limited: {resource}=1")


def test_a_quota_counts_quotas():
    second = edited(quota({"pods": 0}), {"metadata.name": "second"})
    report = answer([quota({"resourcequotas": 1})], second, pod())
    assert (list(refused(report)), placed(report)) == (["ResourceQuota/second"], 1)


@pytest.mark.parametrize(("spec", "fits"), [({"type": "ClusterIP"}, False), ({}, False), (BALANCER["spec"], True)])
def test_a_service_that_becomes_a_load_balancer_is_charged(spec, fits):
    live = manifest("Service", "web", metadata=LIVE, spec=spec)
    assert answer([quota({"services.loadbalancers": 0}), live], BALANCER, pod())["fits"] is fits


@pytest.mark.parametrize(("count", "fits", "complete"), [(1, True, True), (2, True, False), (4, False, False)])
def test_secrets_that_a_snapshot_does_not_list_may_be_among_the_apps(count, fits, complete):
    secrets = [manifest("Secret", f"s{number}") for number in range(count)]
    report = answer([quota({"secrets": 3}, used={"secrets": 2})], *secrets, pod())
    assert (report["fits"], report["complete"]) == (fits, complete)
