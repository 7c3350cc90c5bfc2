import pytest

from tests.builders import deploy, deployment, manifest, node, pod, workload


def problem_with(apps):
    with pytest.raises(ValueError, match=r": ") as caught:
        deploy(node(), apps)
    return str(caught.value)


@pytest.mark.parametrize(
    ("apps", "expected"),
    [
        (deployment(replicas="3"), 'Deployment default/web: spec.replicas: must be a whole number, not "3".'),
        (deployment(replicas=-1), "Deployment default/web: spec.replicas: must be at least 0, not -1."),
        (
            deployment(nodeSelector={"zone": "a", "spot": True}),
            "spec.template.spec.nodeSelector.spot: must be a string, but YAML reads an unquoted yes",
        ),
        (pod(labels={"version": 2}), 'metadata.labels.version: must be a string, not the number 2. Write "2".'),
        (pod(tolerations=[{"effect": "NoSchedul"}]), 'Did you mean "NoSchedule"?'),
        (pod(topologySpreadConstraints=[{"maxSkew": 1}]), 'Constraints[0]: needs the field "topologyKey".'),
        (pod(tolerations={"key": "a"}), "spec.tolerations: must be a list, not a mapping."),
        (
            deployment(spec={"strategy": {"rollingUpdate": {"maxSurge": "one"}}}),
            "maxSurge must be a whole number or a percentage",
        ),
        (
            manifest("CronJob", "nightly", spec={"jobTemplate": {"spec": {"parallelism": "x"}}}),
            "CronJob default/nightly: spec.jobTemplate.spec.parallelism: must be a whole number",
        ),
        (pod(labels={"note": "\ud800"}), "Pod p: holds half of a surrogate pair"),
    ],
)
def test_errors_name_the_object_the_field_and_the_way_out(apps, expected):
    assert expected in problem_with(apps)


@pytest.mark.parametrize(
    ("apps", "field"),
    [
        (pod(cpu=2, limits={"cpu": 1}), "spec.containers[0].resources.requests"),
        (manifest("Deployment", "web", spec={}), "spec.template.spec.containers"),
        (workload("Deployment", "web", labels={"app": "other"}), "spec.template.metadata.labels"),
    ],
)
def test_an_object_that_can_be_read_but_is_invalid_is_refused_by_field(apps, field):
    [refused] = deploy(node(), apps)["refused"]
    assert field in refused["message"]


def test_null_is_read_as_absent():
    chart = deployment(affinity=None, tolerations=None, spec={"replicas": None, "strategy": None})
    chart["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": None, "limits": {"cpu": 1}}
    assert deploy(node(), chart)["utilization"]["cpu"]["after"] == 1000


def test_a_label_with_no_value_is_empty():
    machine = node()
    machine["metadata"]["labels"]["role"] = None
    assert deploy(machine, pod(nodeSelector={"role": ""}))["fits"]


def test_half_a_surrogate_pair_in_a_field_that_is_only_validated_is_an_answer():
    assert deploy(node(), pod(containers=[{"name": "main", "image": "app", "env": "\ud800"}]))["refused"]
