"""Validation and Pod Security beside a real API server: the same objects are refused, in the same words."""

import pytest

from kubefit.simulator.admission.counts import resource_of
from tests.builders import deploy, manifest, node, pod
from tests.conformance.control_plane import ApiError, ControlPlane, has_binaries, wait_until
from tests.conformance.whole.manifests import edited
from tests.refusal_cases import INVALID, INVALID_AS_A_WHOLE, INVALID_ON_A_REAL_CLUSTER, PODS, UPDATES, VALID
from tests.support.needs import need

WORDED_ALIKE = INVALID | INVALID_ON_A_REAL_CLUSTER
REAL_NODE = edited(node(), {"metadata.resourceVersion": "1"})


@pytest.fixture(scope="module")
def server():
    need(has_binaries(), "etcd and kube-apiserver, on PATH or in KUBE_BIN")
    with ControlPlane(["--allow-privileged"]) as plane:
        wait_until(lambda: not real_refusal(plane, pod()), "the default namespace")
        yield plane


def path_of(app, namespace="default"):
    root = "/api/v1" if app["apiVersion"] == "v1" else f"/apis/{app['apiVersion']}"
    scope = "" if app["kind"].endswith("Class") else f"/namespaces/{namespace}"
    return f"{root}{scope}/{resource_of(app).partition('.')[0]}"


def real_refusal(server, app, method="POST", path=None):
    try:
        server.request(method, f"{path or path_of(app)}?dryRun=All", app)
    except ApiError as error:
        return str(error)
    return ""


def our_refusal(app, *snapshot, **fields):
    report = deploy([REAL_NODE, *snapshot], [pod("other", namespace="other"), app], **fields)
    return "".join(refused["message"] for refused in report["refused"])


def assert_same_words(ours, real):
    """The API server may go on to further errors that follow from the first."""
    subject, _, problems = ours.partition(" is invalid: ")
    assert ours
    assert subject in real
    assert problems.removeprefix("[").removesuffix("]") in real


@pytest.mark.parametrize("app", WORDED_ALIKE.values(), ids=WORDED_ALIKE)
def test_an_invalid_object_is_refused_in_the_same_words(server, app):
    assert_same_words(our_refusal(app), real_refusal(server, app))


@pytest.mark.parametrize("app", INVALID_AS_A_WHOLE.values(), ids=INVALID_AS_A_WHOLE)
def test_an_invalid_object_is_refused_in_other_words(server, app):
    assert real_refusal(server, app)
    assert our_refusal(app)


@pytest.mark.parametrize("app", VALID.values(), ids=VALID)
def test_a_valid_object_is_accepted(server, app):
    assert real_refusal(server, app) == our_refusal(app) == ""


@pytest.mark.parametrize(("live", "changes"), UPDATES.values(), ids=UPDATES)
def test_an_immutable_field_is_refused_in_the_same_words(server, live, changes):
    stored, app = server.request("POST", path_of(live), live), edited(live, changes)
    path = f"{path_of(live)}/{live['metadata']['name']}"
    real, unchanged = real_refusal(server, app, "PATCH", path), real_refusal(server, live, "PATCH", path)
    server.request("DELETE", path)
    assert unchanged == our_refusal(live, stored) == ""
    assert_same_words(our_refusal(app, stored), real)


@pytest.mark.parametrize("version", ["latest", "v1.28", "v1.21"])
@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_pod_security_refuses_in_the_same_words(server, level, version):
    name = f"{level}-{version.replace('.', '-')}"
    labels = {"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version}
    namespace = server.request("POST", "/api/v1/namespaces", manifest("Namespace", name, labels=labels))
    real = {
        case: real_refusal(server, app, path=path_of(app, name)).removeprefix("403: ") for case, app in PODS.items()
    }
    assert {case: our_refusal(app, namespace, namespace=name) for case, app in PODS.items()} == real
