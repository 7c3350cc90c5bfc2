"""What a report says where the input lacks something about DRA, or has something that is not followed."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import deploy, node, placed, pod, warned
from tests.dra_builders import (
    DRIVER,
    allocated,
    device,
    device_class,
    devices_given,
    exactly,
    from_template,
    gpu_node,
    resource,
    resource_slice,
    sharing,
    template,
)

BASE = [device_class(), template()]
ONE_GPU = {"more": {"example.com/gpu": "1"}}


def left_out(report):
    return " ".join(entry["message"] for entry in report["unmodelled"])


@pytest.mark.parametrize("kind", ["DeviceClass", "ResourceSlice", "ResourceClaimTemplate"])
def test_a_kind_that_the_dump_lacks_keeps_the_pod_pending_and_is_named(kind):
    report = deploy([each for each in (*BASE, *gpu_node()) if each["kind"] != kind], [pod(**from_template())])
    assert report["verdict"] == "no"
    assert warned(report, f"the input lacks all {kind}")


def test_a_running_pod_holds_a_device_for_its_extended_resource_though_its_claim_is_not_in_the_dump():
    snapshot = [device_class(extendedResourceName="example.com/gpu"), *gpu_node(), pod("old", on="n1", **ONE_GPU)]
    report = deploy(snapshot, [pod("a", **ONE_GPU), pod("b", **ONE_GPU)], kubernetesVersion="1.36")
    assert devices_given(report) == [["n1/gpu-1"]]
    assert warned(report, "lacks the allocations of 1 pod")


def test_a_running_pod_with_only_some_of_its_claims_is_unmodelled():
    claims = [*sharing()["resourceClaims"], {"name": "own", "resourceClaimTemplateName": "gpu"}]
    snapshot = [*BASE, *gpu_node(), pod("old", on="n1", resourceClaims=claims), allocated("shared", "n1", "gpu-0")]
    assert "The devices of default/old are unknown" in left_out(deploy(snapshot, [pod(**from_template())]))


def test_the_cause_names_the_extended_resource():
    snapshot = [device_class(extendedResourceName="example.com/gpu"), *gpu_node(gpus=0)]
    cause = deploy(snapshot, [pod(**ONE_GPU)], kubernetesVersion="1.36")["workloads"][0]["cause"]
    assert cause.startswith("Its request for example.com/gpu asks for 1 device of the class gpu")


@pytest.mark.parametrize(("claims", "verdict"), [(from_template(), "unknown"), (sharing(), "yes")])
def test_a_pod_with_a_node_name_needs_claims_that_are_allocated_already(claims, verdict):
    report = deploy([*BASE, *gpu_node(), allocated("shared", "n1", "gpu-0")], [pod(on="n1", **claims)])
    assert report["verdict"] == verdict


@pytest.mark.parametrize(
    ("effect", "tolerations", "verdict"),
    [("NoExecute", [], "unknown"), ("NoExecute", [{"operator": "Exists"}], "yes"), ("NoSchedule", [], "yes")],
)
def test_a_taint_that_would_evict_a_running_pod_is_unmodelled(effect, tolerations, verdict):
    held = allocated("shared", "n1", "gpu-0", users=["old"])
    held["spec"]["devices"]["requests"][0]["exactly"]["tolerations"] = tolerations
    spec = {"deviceSelector": {"driver": DRIVER}, "taint": {"key": "ecc", "effect": effect}}
    apps = [resource("DeviceTaintRule", "bad", spec, "v1beta2"), pod()]
    report = deploy([*BASE, *gpu_node(), pod("old", on="n1", **sharing()), held], apps, kubernetesVersion="1.37")
    assert report["verdict"] == verdict
    assert ("ecc:NoExecute would evict 1 pod (default/old)" in left_out(report)) is (verdict == "unknown")


@pytest.mark.parametrize(("is_on", "pool", "verdict"), [(True, "b", "yes"), (False, "a", "unknown")])
def test_devices_with_binding_conditions_come_last_under_their_gate(is_on, pool, verdict):
    late = resource_slice("a", [device("gpu", fields={"bindingConditions": ["attached"]})], nodeName="n1")
    snapshot = [*BASE, node(), late, resource_slice("b", [device("gpu")], nodeName="n1")]
    report = deploy(snapshot, [pod(**from_template())], featureGates={"DRADeviceBindingConditions": is_on})
    assert (devices_given(report), report["verdict"]) == ([[f"{pool}/gpu"]], verdict)


@pytest.mark.parametrize(("attribute", "verdict"), [("numa", "unknown"), ("model", "yes")])
def test_an_attribute_of_a_newer_type_is_unmodelled_where_it_is_read(attribute, verdict):
    card = device("gpu-0", model="a100")
    card["attributes"]["numa"] = {"ints": [0, 1]}
    apps = [template(constraints=[{"matchAttribute": f"{DRIVER}/{attribute}"}]), pod(**from_template())]
    assert deploy([device_class(), node(), scrub(resource_slice("n1", [card]))], apps)["verdict"] == verdict


@pytest.mark.parametrize("sent", [dict, scrub])
@pytest.mark.parametrize(
    ("written", "words"),
    [
        (template(cout=2), 'exactly.cout is not a Kubernetes field, and has no effect. Did you mean "count"?'),
        (template(selector=[]), 'Did you mean "selectors"?'),
        (template("gpu", {"name": "gpu", **exactly()}), "a request has its fields under `exactly` in v1"),
        (template() | {"apiVersion": "resource.k8s.io/v1beta1"}, "a request has no `exactly` in v1beta1"),
        (template() | {"apiVersion": "resource.k8s.io/v1alpha3"}, "it is not served in v1alpha3"),
    ],
)
def test_a_template_that_kubectl_would_refuse_gets_a_warning(written, words, sent):
    assert warned(deploy([device_class(), *gpu_node()], [sent(written), pod(**from_template())]), words)


def test_a_correct_template_gets_no_warning():
    assert deploy([device_class(), *gpu_node()], [template(count=2), pod(**from_template())])["warnings"] == []


@pytest.mark.parametrize("sent", [dict, scrub])
@pytest.mark.parametrize(("claims", "count"), [({}, 0), (from_template(), 1)])
def test_a_container_may_use_only_the_claims_of_its_pod(claims, count, sent):
    using = pod(containers=[{"name": "c", "image": "c", "resources": {"claims": [{"name": "gpu"}]}}], **claims)
    report = deploy([*BASE, *gpu_node()], [sent(using)])
    assert placed(report) == count
    assert ("pod.spec.resourceClaims which is empty" in str(report["refused"])) is (count == 0)
