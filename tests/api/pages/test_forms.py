"""The form's two directions, and where its errors go. tests/browser/ has what needs a browser."""

import pytest
import yaml
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from api.pages.forms.form import UPLOAD_AGAIN, Form
from simulator.store.models import Job
from tests.builders import deployment, node, running
from tests.support.in_process import problem

APPS = yaml.dump(deployment("new"))
BAD_NODE = yaml.dump(node("odd", cpu="lots"))
GROUP = {"nodeGroups-4-name": "spare", "nodeGroups-4-like": "n1"}
CONFIGURATION = {"profiles": [{"schedulerName": "default-scheduler"}]}


def post(api, kind, fields):
    body = encode_multipart(BOUNDARY, fields)
    return api.post(f"{kind}/?form", body, content_type=MULTIPART_CONTENT, Accept="text/html")


@pytest.fixture
def prod(api):
    api.put("clusters/prod/", [node("n1"), *running(deployment("web", 1, "1"), "n1")])
    return {"cluster": "prod"}


@pytest.mark.parametrize(
    "request_",
    [
        {"kind": "apps", "apps": [deployment(labels={"on": "1e3"})], "snapshot": [node()], "namespace": "shop"},
        {"kind": "apps", "scheduler": "binpack", "seed": -3, "trials": 5, "order": "shuffled", "tieBreak": "fixed"},
        {"kind": "apps", "scheduler": CONFIGURATION},
        {"kind": "apps", "prices": {"m7i.large": 0.125, "batch": 1250.5, "tiny": 1e-05}, "currency": "EUR"},
        {"kind": "apps", "nodeGroups": [{"instanceType": ["aws:m7i.large"], "maxPods": 20, "diskSize": "80Gi"}]},
        {"kind": "apps", "kubernetesVersion": "1.40", "featureGates": {"ImageVolume": True, "DRAAdminAccess": False}},
        {"kind": "horizontal", "workloads": [{"kind": "StatefulSet", "namespace": "a", "name": "db", "replicas": 0}]},
        {
            "kind": "vertical",
            "workloads": [
                {
                    "name": "web",
                    "containers": [
                        {"name": "a", "resources": {"requests": {"cpu": "1", "example.com/fpga": "1"}}},
                        {"name": "b", "resources": {"limits": {"memory": "1Gi"}}},
                    ],
                }
            ],
        },
        {
            "kind": "prediction",
            "maxUtilization": {"cpu": 0.8},
            "survive": "zone",
            "nodeGroups": [
                {"name": "a", "resources": {"cpu": "8", "memory": "1Gi", "pods": "58"}, "price": 0.00005, "max": 9},
                {"name": "b", "like": "n1", "zones": ["x", "y"], "labels": {"a": "b"}, "reserved": {"cpu": "1"}},
                {"name": "c", "template": [node()], "count": 2, "nodesPerSwitch": 4},
                {"name": "d", "like": "n1", "taints": [{"key": "gpu", "value": "", "effect": "NoSchedule"}]},
            ],
        },
        {"kind": "capacity", "limit": 7},
        {"kind": "pending", "pods": ["shop/web-0", "batch/*"]},
        {"kind": "drain", "whatIf": {"autoscalers": "max", "growth": 1.3, "recommendations": True}},
        {"kind": "prediction", "workloads": [{"name": "web", "replicas": 40}]},
        {"kind": "drain", "nodes": ["n1", "n2"], "selector": {"pool": "spot"}, "each": "node"},
        {"kind": "drain", "each": "zone", "mode": "outage", "mayLose": ["volumes"], "requireEviction": True},
        {"kind": "consolidate", "nodes": ["n1"], "maxUtilization": {"cpu": 0.8}, "survive": "node"},
        {"kind": "upgrade", "selector": {"pool": "old"}, "maxSurge": "10%", "maxUnavailable": "2"},
        {"kind": "compare", "schedulers": {"binpack": "binpack", "now": "default", "own": CONFIGURATION}},
    ],
    ids=lambda request: request["kind"],
)
@pytest.mark.django_db
def test_a_request_comes_back_unchanged_from_the_form(request_):
    filled = Form(request_["kind"])
    filled.fill(request_)
    assert Form(request_["kind"], {each.key: each.parts for each in filled.inputs}).request() == request_


@pytest.mark.parametrize(
    ("kind", "fields", "key", "words"),
    [
        ("apps", {}, "apps", "nothing to place"),
        ("apps", {"apps": "a: [b"}, "apps", "line 2"),
        ("apps", {"apps": yaml.dump(deployment(memory="1GB"))}, "apps", "Deployment default/web"),
        ("apps", {"apps": APPS, "cluster": "gone"}, "cluster", 'no cluster named "gone"'),
        ("apps", {"apps": APPS, "snapshot": BAD_NODE}, "snapshot", "Node odd"),
        ("apps", {"apps": APPS, "namespace": "A B"}, "namespace", "would refuse"),
        ("apps", {"apps": APPS, "seed": "x"}, "seed", 'Seed: "x" is not a number.'),
        ("apps", {"apps": APPS, "kubernetesVersion": "new"}, "kubernetesVersion", '"new" is not a version'),
        ("apps", {"apps": APPS, "featureGates": "ImageVolume"}, "featureGates", "is not NAME=true or NAME=false"),
        ("apps", {"whatIf.growth": "lots"}, "whatIf.growth", "neither a factor"),
        ("apps", {"whatIf.growth": "-100%"}, "whatIf.growth", "must be"),
        ("apps", {"apps": APPS, "trials": "0"}, "trials", "Trials: must be at least 1"),
        ("apps", {"apps": APPS, "configuration": "profiles: 3"}, "configuration", "must be a list"),
        ("apps", {"apps": APPS, "nodeGroups-0-like": "n1"}, "nodeGroups-0-name", "Name: is missing."),
        ("apps", {"apps": APPS, **GROUP, "nodeGroups-4-like": "n2"}, "nodeGroups-4-like", 'no node "n2"'),
        ("apps", {"apps": APPS, **GROUP, "nodeGroups-4-count": "-1"}, "nodeGroups-4-count", "at least 0"),
        ("apps", {"apps": APPS, **GROUP, "nodeGroups-4-taints": "gpu"}, "nodeGroups-4-taints", "KEY=VALUE:EFFECT"),
        (
            "apps",
            {"apps": APPS, "nodeGroups-0-name": "a", "nodeGroups-0-template": BAD_NODE},
            "nodeGroups-0-template",
            "Node odd",
        ),
        ("horizontal", {"workloads-0-name": "web"}, "workloads-0-replicas", "Replicas: is missing."),
        (
            "vertical",
            {
                f"workloads-{row}-{key}": text
                for row, cpu in enumerate(["2", "x"])
                for key, text in {"name": "web", "containers.resources.requests.cpu": cpu}.items()
            },
            "workloads-1-containers.resources.requests.cpu",
            'CPU request: "x" is not a quantity.',
        ),
        ("prediction", {"apps": APPS, **GROUP, "maxUtilization": "cpu=180%"}, "maxUtilization", "at most"),
        ("capacity", {"apps": APPS, "limit": "0"}, "limit", "at least 1"),
        ("drain", {"nodes": "n9"}, "nodes", 'no node "n9"'),
        ("drain", {"selector": "spot"}, "selector", "KEY=VALUE"),
        ("compare", {"apps": APPS}, "schedulers", "Choose some"),
    ],
)
def test_an_error_goes_to_its_field(api, prod, kind, fields, key, words):
    response = post(api, kind, prod | fields)
    assert response.status_code == 400
    (blamed,) = [each for each in response.context["form"].inputs if each.error]
    assert (blamed.key, words in blamed.error) == (key, True), blamed.error
    assert f'aria-describedby="{key}-error"' in response.text
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("horizontal", {}, "has nothing to scale"),
        ("horizontal", {"workloads-0-name": "wab", "workloads-0-replicas": "2"}, "has no Deployment default/wab"),
        ("prediction", {"apps": APPS}, "Node types: is missing"),
        ("apps", {"apps": APPS, "nodeGroups-0-name": "a"}, "needs exactly one of"),
    ],
)
def test_an_error_about_no_one_field_is_shown_all_the_same(api, prod, kind, fields, words):
    response = post(api, kind, prod | fields)
    assert response.status_code == 400
    assert words in response.text


def test_a_full_queue_keeps_what_was_typed(api, prod, settings):
    settings.MAX_QUEUED_JOBS = 1
    api.submit("apps/?cluster=prod", APPS)
    response = post(api, "apps", prod | {"apps": APPS})
    assert response.status_code == 429
    assert "name: new" in response.text


def test_a_snapshot_too_long_to_show_is_asked_for_again(api):
    job = api.submit("apps/", {"snapshot": [node(f"n{index}") for index in range(3000)], "apps": APPS})
    page = api.get(f"apps/?from={job['id']}", Accept="text/html").text
    assert UPLOAD_AGAIN in page
    assert "name: new" in page


def test_the_form_is_for_browsers_alone(api):
    problem(api.get("apps/"), 405)
    assert api.get("apps/?from=nonsense", Accept="text/html").status_code == 400
