"""The form's two directions, and where its errors go. tests/browser/ has what needs a browser."""

import re
from html import unescape

import pytest
import yaml
from django.http import QueryDict
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.utils.datastructures import MultiValueDict

from kubefit.api.pages.forms.form import QuestionForm, RequestForm
from kubefit.simulator.store.models import Check, Job
from tests.builders import deployment, node, running
from tests.support.in_process import problem, work
from tests.support.receiver import receiver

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
        {"kind": "capacity", "limit": 7, "labels": {"team": "shop"}},
        {"kind": "horizontal", "workloads": [{"kind": "OwnKind", "name": "db", "replicas": 2}]},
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
    data = QueryDict(mutable=True)
    for part in QuestionForm.from_request(request_["kind"], request_).with_rows():
        for name, value in RequestForm.entered(part).items():
            data.setlist(part.add_prefix(name), value if isinstance(value, list) else [getattr(value, "text", value)])
    form = QuestionForm(request_["kind"], data, MultiValueDict())
    assert form.is_valid(), form.errors
    assert form.request() == request_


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
        ("apps", {"apps": APPS, **GROUP, "nodeGroups-4-count": "0"}, "nodeGroups-4-count", "no node"),
        ("apps", {"apps": APPS, "nodeGroups-0-resources.memory": "32"}, "nodeGroups-0-resources.memory", '"32Gi"?'),
        ("apps", {"apps": APPS, "nodeGroups-0-resources": "gpu=1"}, "nodeGroups-0-resources", '"nvidia.com/gpu"?'),
        ("apps", {"apps": APPS, "labels": "a b=c"}, "labels", "Job labels: the key"),
        ("capacity", {"size.memory": "512m"}, "size.memory", 'Did you mean "512Mi"?'),
        ("capacity", {"apps": APPS, "size.cpu": "1"}, "apps", "not both"),
        ("prediction", {"apps": APPS, **GROUP, "mayLose": "volumes"}, "mayLose", "needs “Survive the loss of”"),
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
        ("upgrade", {"maxSurge": "0", "maxUnavailable": "0"}, "maxSurge", "where “Max unavailable” is 0"),
        ("drain", {"nodes": "n9"}, "nodes", 'no node "n9"'),
        ("drain", {"selector": "spot"}, "selector", "KEY=VALUE"),
        ("compare", {"apps": APPS}, "schedulers", "Choose some"),
    ],
)
def test_an_error_goes_to_its_field(api, prod, kind, fields, key, words):
    response = post(api, kind, prod | fields)
    assert response.status_code == 400
    ((blamed, error),) = re.findall(r'<p class="error" id="(.*?)_error">(.*?)</p>', response.text, re.DOTALL)
    assert (blamed, words in unescape(error)) == (key, True), error
    assert re.search(f'aria-describedby="[^"]*{key}_error"', response.text)
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("horizontal", {}, "has nothing to scale"),
        ("horizontal", {"workloads-0-name": "wab", "workloads-0-replicas": "2"}, "has no Deployment default/wab"),
        ("prediction", {"apps": APPS}, "Node types: is missing"),
        ("apps", {"apps": APPS, "nodeGroups-0-name": "a"}, "needs exactly one of an instance type, CPU and memory"),
        ("drain", {}, "Give them by name or by label"),
        ("vertical", {"workloads-0-name": "web"}, "This workload needs a new request or limit."),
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


def test_a_snapshot_that_is_no_longer_kept_is_an_error_and_not_an_empty_cluster(api):
    response = post(api, "apps", {"apps": APPS, "snapshot-kept": "0" * 64})
    assert (response.status_code, "no longer kept" in response.text) == (400, True)


def test_a_form_that_is_sent_twice_makes_one_job_unless_it_was_edited(api, prod):
    first, second, edited = (post(api, "apps", prod | {"apps": APPS, "once": "a", "seed": seed}) for seed in "112")
    assert first["Location"] == second["Location"] != edited["Location"]


def test_nodes_that_are_sent_twice_are_added_once(api, prod):
    fields = {"name": "spare", "like": "n1", "seen": ""}
    first, second = (post(api, "clusters/prod/nodes", fields) for _ in range(2))
    assert (first.status_code, second.status_code, "now 1 in spare" in second.text) == (303, 400, True)
    assert api.get("clusters/prod/").json()["nodeGroups"] == {"spare": 1}


def test_the_types_that_a_plan_chose_from_a_pattern_are_carried_with_their_counts(api, prod):
    group = {"name": "pool", "instanceType": "aws:m7i*"}
    job = api.ask("prediction/", prod | {"apps": deployment("new", 9, "3"), "nodeGroups": [group]})
    rows = api.get(f"apps/?from={job['id']}", Accept="text/html").context["form"].entered()["nodeGroups"]
    assert [(row["name"], row["instanceType"], int(row["count"])) for row in rows] == [
        (own["name"], own["instanceType"], own["count"]) for own in job["report"]["costs"]["groups"] if own["count"]
    ]
    assert rows


def test_a_callback_is_offered_only_where_the_operator_allows_one(api, prod, settings):
    assert "Callback URL" not in api.get("apps/", Accept="text/html").text
    with receiver() as hook:
        settings.CALLBACK_HOSTS = [hook.host]
        refused = post(api, "apps", prod | {"apps": APPS, "callbackUrl": "nonsense"})
        assert "Callback URL: must be an http://" in refused.text
        post(api, "apps", prod | {"apps": APPS, "callbackUrl": hook.url})
        job = Job.objects.get()
        again = api.get(f"apps/?from={job.pk}", Accept="text/html").text
        assert (job.callback_url, hook.url in again, "not carried over" in again) == (hook.url, False, True)

        body = encode_multipart(BOUNDARY, {"check": "shop", "callbackUrl": hook.url})
        api.post(f"checks/?form&job={job.pk}", body, content_type=MULTIPART_CONTENT, Accept="text/html")
        assert Check.objects.get().callback_url == hook.url


def test_the_form_is_for_browsers_alone(api):
    problem(api.get("apps/"), 405)
    assert api.get("apps/?from=nonsense", Accept="text/html").status_code == 400


def test_a_check_that_is_edited_in_the_browser_keeps_its_callback(api, prod, settings):
    settings.CALLBACK_HOSTS, url = ["127.0.0.1"], "http://127.0.0.1/hook"
    api.put("checks/zones/", prod | {"kind": "pending", "callbackUrl": url})
    job = api.submit("drain/", prod | {"each": "node"})
    body = encode_multipart(BOUNDARY, {"check": "zones"})
    api.post(f"checks/?form&job={job['id']}", body, content_type=MULTIPART_CONTENT, Accept="text/html")
    assert Check.objects.values_list("kind", "callback_url").get() == ("drain", url)


def test_a_diff_of_drains_does_not_call_the_pods_that_move_replicas(api, prod):
    before = api.submit("drain/", prod | {"nodes": ["n1"]})
    api.put("clusters/prod/", [node("n1"), node("n2"), *running(deployment("web", 1, "1"), "n1")])
    after = api.submit("drain/", prod | {"nodes": ["n1"]})
    work()
    assert "pods that get one" in api.get(f"{after['url']}diff/?against={before['id']}", Accept="text/html").text
