import re

import pytest

from kubefit.simulator.kinds import BUILT_IN_KINDS, all_kinds
from kubefit.simulator.manifests import misspellings

POD = "spec.template.spec"
CONTAINER = f"{POD}.containers[0]"

SHAPES = {spec.kind: spec.fields for spec in BUILT_IN_KINDS if spec.fields}


def with_field(kind, path, value=None):
    """An object that has only the field at this path."""
    for step in reversed(re.findall(r"\[0\]|[^.\[]+", path)):
        value = [value] if step == "[0]" else {step: value}
    return {"kind": kind} | value


@pytest.mark.parametrize(
    ("kind", "path", "meant"),
    [
        ("Deployment", f"{CONTAINER}.resouces", "resources"),
        ("Deployment", f"{CONTAINER}.resources.request", "requests"),
        ("Deployment", f"{CONTAINER}.ports[0].hostport", "hostPort"),
        ("Deployment", f"{POD}.nodeselector", "nodeSelector"),
        ("Deployment", f"{POD}.node_selector", "nodeSelector"),
        ("Deployment", f"{POD}.toleration", "tolerations"),
        ("Deployment", f"{POD}.priorityClass", "priorityClassName"),
        ("Deployment", f"{POD}.affinity.podAntiAfinity", "podAntiAffinity"),
        ("Deployment", f"{POD}.topologySpreadConstraints[0].labelSelector.matchLabel", "matchLabels"),
        ("Deployment", "spec.replica", "replicas"),
        ("Deployment", "spec.Replicas", "replicas"),
        ("Deployment", "spec.template.metadata.lables", "labels"),
        ("StatefulSet", "spec.volumeClaimTemplates[0].spec.storageClass", "storageClassName"),
        ("CronJob", "spec.jobTemplate.spec.paralelism", "parallelism"),
        ("Node", "spec.taint", "taints"),
        ("Node", "status.allocateable", "allocatable"),
        ("PriorityClass", "globaldefault", "globalDefault"),
        ("Deployment", "spec.template.resources", f"{POD}.containers.resources"),
        ("Deployment", f"{CONTAINER}.nodeSelector", f"{POD}.nodeSelector"),
        ("Deployment", f"{CONTAINER}.limits", f"{POD}.containers.resources.limits"),
        ("Deployment", "spec.nodeSelector", f"{POD}.nodeSelector"),
        ("Deployment", "spec.template.replicas", "spec.replicas"),
        ("Deployment", f"{POD}.replicas", "spec.replicas"),
        ("Deployment", f"{POD}.podAntiAffinity", f"{POD}.affinity.podAntiAffinity"),
        ("Deployment", "spec.template.labels", "spec.template.metadata.labels"),
        ("Pod", "spec.containers[0].tolerations", "spec.tolerations"),
        ("Node", "taints", "spec.taints"),
    ],
)
def test_a_slip_that_changes_the_answer_gets_a_suggestion(kind, path, meant):
    assert misspellings(with_field(kind, path)) == [
        f'{path} is not a Kubernetes field, and has no effect. Did you mean "{meant}"?'
    ]


@pytest.mark.parametrize(
    ("kind", "path", "ending"),
    [
        ("Deployment", f"{CONTAINER}.resources.cpu", 'under "requests"?'),
        ("Deployment", "spec.selector.app", 'under "matchLabels"?'),
        ("Pod", "spec.affinity.whatever", "has no effect."),
        ("Job", "spec.replicas", "has no effect."),
    ],
)
def test_a_stray_field_is_reported_where_every_field_counts(kind, path, ending):
    [warning] = misspellings(with_field(kind, path))
    assert warning.startswith(path)
    assert warning.endswith(ending)


@pytest.mark.parametrize(
    "manifest",
    [
        pytest.param(with_field("Pod", "spec.containers[0].imagePulPolicy"), id="no bearing on the answer"),
        pytest.param(with_field("Pod", "spec.somethingNew"), id="a field of a later version"),
        pytest.param(with_field("Pod", "spec.resources"), id="pod-level resources"),
        pytest.param(with_field("Pod", "metadata.labels.resouces"), id="a label"),
        pytest.param(with_field("Pod", "spec.containers", ["a", None]), id="wrong types are for validation"),
        pytest.param(with_field("Pod", "spec.nodeselector") | {"metadata": {"resourceVersion": "1"}}, id="dumped"),
        pytest.param(with_field("Job", "spec.replicas") | {"apiVersion": "batch.volcano.sh/v1"}, id="a namesake"),
        *({"apiVersion": "v1", "kind": kind} for kind in ("PodTemplate", "Service", "Role", "ResourceClaim")),
    ],
)
def test_no_warning(manifest):
    assert misspellings(manifest) == []


@pytest.mark.parametrize("kind", ["Deploymnet", "Deployments"])
def test_a_misspelt_kind(kind):
    assert misspellings({"apiVersion": "apps/v1", "kind": kind}) == [
        f'kind "{kind}" is not a Kubernetes kind. Did you mean "Deployment"?'
    ]


def unknown_to_us(shape, model, path):
    from kubernetes import client

    for attribute, field in model.attribute_map.items():
        if field not in shape.known:
            yield f"{path}.{field}"
        elif field in shape.children:
            inner = re.search(r"V\d\w+", model.openapi_types[attribute])[0]
            yield from unknown_to_us(shape.children[field], getattr(client, inner), f"{path}.{field}")


@pytest.mark.parametrize("kind", [kind for kind in SHAPES if not all_kinds()[kind].custom])
def test_every_field_of_the_official_client_is_known(kind):
    from kubernetes import client

    model = getattr(client, all_kinds()[kind].api_version.rpartition("/")[2].upper() + kind)
    assert list(unknown_to_us(SHAPES[kind], model, kind)) == []
