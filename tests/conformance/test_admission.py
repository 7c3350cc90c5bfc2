"""Quotas and LimitRanges beside a real API server: pods are refused in the same words, or get the same size."""

import json
from itertools import count

import pytest

from kubefit.scheduling.objects.quantity import amount, parse_quantity
from tests.builders import container, deploy, manifest, node, pod
from tests.conformance.control_plane import ApiError, ControlPlane, has_binaries, wait_until
from tests.support.needs import need

PODS = [
    pod(),
    pod(cpu="250m", memory="100Mi"),
    pod(cpu=2, memory="3Gi"),
    pod(limits={"cpu": "1500m", "memory": "1G"}),
    pod(cpu="100m", memory="64Mi", limits={"cpu": 1, "memory": "512Mi"}),
    pod(cpu="100m", limits={"cpu": 1}, activeDeadlineSeconds=5, initContainers=[container("init", limits={"cpu": 3})]),
]
LIMITS = [
    {"type": "Container", "defaultRequest": {"cpu": "500m"}, "default": {"cpu": 4, "memory": "4Gi"}},
    {"type": "Container", "max": {"cpu": 2}},
    {"type": "Container", "min": {"memory": "128Mi"}},
    {"type": "Container", "default": {"cpu": 2}, "maxLimitRequestRatio": {"cpu": 4}},
    {"type": "Container", "default": {"memory": "1Gi"}},
    {"type": "Pod", "max": {"cpu": 2}},
    {"type": "Pod", "min": {"cpu": "200m"}},
]
QUOTAS = [
    {"hard": {"cpu": "1", "memory": "2Gi"}},
    {"hard": {"limits.cpu": "1200m", "requests.memory": "2Gi"}},
    {"hard": {"pods": "0"}, "scopes": ["BestEffort"]},
    {"hard": {"pods": "0"}, "scopes": ["Terminating"]},
    {"hard": {"requests.cpu": "1"}, "scopes": ["NotBestEffort", "NotTerminating"]},
]
NAMESPACES = (f"admission-{number}" for number in count())


@pytest.fixture(scope="module")
def server():
    need(has_binaries(), "etcd and kube-apiserver, on PATH or in KUBE_BIN")
    with ControlPlane() as plane:
        yield plane


def under(server, plural, policy):
    """A new namespace with this policy in force. No controller runs, so a quota's status is written here."""
    name = next(NAMESPACES)
    server.request("POST", "/api/v1/namespaces", manifest("Namespace", name))
    server.request("POST", f"/api/v1/namespaces/{name}/{plural}", policy)
    if hard := policy["spec"].get("hard"):
        status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
        server.request("PATCH", f"/api/v1/namespaces/{name}/{plural}/policy/status", {"status": status})
    return name


def real_answer(server, namespace, each):
    try:
        stored = server.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", each)
    except ApiError as error:
        return str(error)
    stated = [
        c["resources"].get("requests", {})
        for c in stored["spec"]["containers"] + stored["spec"].get("initContainers", [])
    ]
    names = {name for requests in stated for name in requests}
    return {
        name: max(amount(name, parse_quantity(requests.get(name, 0)).milli) for requests in stated) for name in names
    }


def differences(server, namespace, policy):
    for each in PODS:
        real, (ours,) = real_answer(server, namespace, each), deploy([node(cpu=64), policy], each)["workloads"]
        if isinstance(real, str):
            agrees = ours["message"] is not None and ours["message"].partition("forbidden: ")[2] in real
        else:
            agrees = ours["message"] is None and ours["requests"] == real
        if not agrees:
            yield json.dumps({"pod": each["spec"], "real": real, "ours": [ours["message"], ours["requests"]]})


def test_admission_agrees_with_a_real_api_server(server):
    policies = [("limitranges", manifest("LimitRange", "policy", spec={"limits": [limit]})) for limit in LIMITS]
    policies += [("resourcequotas", manifest("ResourceQuota", "policy", spec=spec)) for spec in QUOTAS]
    namespaces = [under(server, plural, policy) for plural, policy in policies]
    # Admission reads from caches, which fill in order.
    wait_until(lambda: "exceeded quota" in real_answer(server, namespaces[-1], PODS[2]), "the last quota to be seen")
    found = [
        line
        for name, (_, policy) in zip(namespaces, policies, strict=True)
        for line in differences(server, name, policy)
    ]
    assert not found, "\n".join(found)
