import copy
import json

import pytest

from simulator.manifests import scrub

SECRET = "hunter2"
KEPT = {"name": "web", "image": "web:1", "resources": {"limits": {"cpu": 1}}, "envFrom": [{"secretRef": {"name": "a"}}]}
CONTAINER = KEPT | {
    "env": [{"name": "PASSWORD", "value": SECRET}],
    "command": ["login", SECRET],
    "args": [SECRET],
    "livenessProbe": {"exec": {"command": [SECRET]}, "periodSeconds": 5},
    "lifecycle": {"preStop": {"httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": SECRET}]}}},
}
SCRUBBED = KEPT | {
    "livenessProbe": {"exec": {}, "periodSeconds": 5},
    "lifecycle": {"preStop": {"httpGet": {"port": 80}}},
}
HOLDERS = {
    "Pod": lambda c: {"kind": "Pod", "spec": {"containers": [c], "initContainers": [c], "ephemeralContainers": [c]}},
    "dumped Pod": lambda c: {"kind": "Pod", "metadata": {"resourceVersion": "1"}, "spec": {"containers": [c]}},
    "CronJob": lambda c: {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": {"containers": [c]}}}}},
    "custom kind": lambda c: {"kind": "Workflow", "spec": {"resources": [{"script": c, "sidecars": [[c]]}]}},
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_what_a_container_runs_is_dropped_wherever_it_is(holder):
    manifest = holder(CONTAINER)
    before = copy.deepcopy(manifest)
    assert scrub(manifest) == holder(SCRUBBED)
    assert manifest == before
    assert scrub(scrub(manifest)) == scrub(manifest)


@pytest.mark.parametrize(
    "manifest",
    [
        {"kind": "Secret", "data": {"a": SECRET}, "stringData": {"a": SECRET}},
        {"kind": "ConfigMap", "data": {"a": SECRET}, "binaryData": {"a": SECRET}},
        {"kind": "Template", "objects": [{"kind": "Secret", "stringData": {"a": SECRET}}]},
        {"kind": "Service", "metadata": {"managedFields": [{"fieldsV1": {SECRET: {}}}]}},
        {"kind": "Job", "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET}}},
        {"kind": "Job", "metadata": {"annotations": {"kapp.k14s.io/original": SECRET}}},
        {"kind": "Pod", "spec": {"containers": [{"command": SECRET, "env": {"A": SECRET}}]}},
        {"kind": "Pod", "spec": {"containers": [{"resources": {"env": [{"value": SECRET}]}}]}},
        {"kind": "Function", "spec": {"env": {"A": SECRET}}},
    ],
)
def test_no_secret_survives(manifest):
    assert SECRET not in json.dumps(scrub(manifest))
    assert scrub(manifest)["kind"] == manifest["kind"]


@pytest.mark.parametrize(
    "manifest",
    [
        {"kind": "Pod", "metadata": {"labels": {"env": "prod", "image": "a"}, "annotations": {"command": "a"}}},
        {"kind": "Pod", "spec": {"nodeSelector": {"env": "prod"}, "futureField": {"data": 1}}},
        {"kind": "Service", "spec": {"selector": {"env": "prod", "args": "a"}}},
        {"kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [{"args": {"weight": 1}}]}]},
        {"kind": "CustomResourceDefinition", "spec": {"openAPIV3Schema": {"properties": {"env": {"type": "array"}}}}},
        {"kind": "Secret", "metadata": {"name": "a"}, "type": "Opaque"},
    ],
)
def test_the_rest_is_kept(manifest):
    assert scrub(manifest) is manifest
