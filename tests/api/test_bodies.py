"""Every way of sending a request means the same."""

import gzip
import json

import pytest
import yaml

from kubefit.simulator import limits
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.store.models import Job
from tests.builders import node
from tests.support.in_process import problem
from tests.support.load import deployment, group

APP = deployment(replicas=3)
REQUEST = {"cluster": "prod", "apps": [APP]}
FORM = "multipart/form-data; boundary=cut"


def form(*parts):
    """Each part is a name and its bytes, with a file name between them if it is an upload."""
    body = b""
    for name, *file_name, data in parts:
        upload = f'; filename="{file_name[0]}"' if file_name else ""
        body += f'--cut\r\nContent-Disposition: form-data; name="{name}"{upload}\r\n\r\n'.encode() + data + b"\r\n"
    return body + b"--cut--\r\n"


@pytest.fixture(autouse=True)
def prod(api):
    assert api.put("clusters/prod/", [node("n1"), node("n2")]).status_code == 201


@pytest.mark.parametrize(
    ("route", "body", "options"),
    [
        pytest.param("apps/", REQUEST, {"content_type": "application/json"}, id="a request as JSON"),
        pytest.param("apps", REQUEST, {}, id="no trailing slash, and curl's content type"),
        pytest.param("apps/", yaml.dump(REQUEST), {"content_type": ""}, id="YAML with no content type"),
        pytest.param("apps/?cluster=prod", yaml.dump(APP), {}, id="one bare manifest"),
        pytest.param("apps/?cluster=prod", [APP], {}, id="a bare list"),
        pytest.param("apps/?cluster=prod", {"items": [APP]}, {}, id="a List with no kind"),
        pytest.param("apps/?cluster=prod", yaml.dump(APP).encode("utf-16"), {}, id="UTF-16"),
        pytest.param("apps/?cluster=prod", REQUEST | {"cluster": "other"}, {}, id="the query wins"),
        pytest.param("apps/", gzip.compress(json.dumps(REQUEST).encode()), {"Content_Encoding": "gzip"}, id="gzip"),
        pytest.param("apps/", gzip.compress(json.dumps(REQUEST).encode()), {}, id="gzip that does not say so"),
        pytest.param(
            "apps/",
            form(("cluster", b"prod"), ("apps", "shop.yaml.gz", gzip.compress(yaml.dump(APP).encode()))),
            {"content_type": FORM},
            id="a form with a gzipped file",
        ),
        pytest.param(
            "apps/?cluster=prod",
            form(("apps", yaml.dump(APP).encode("utf-16"))),
            {"content_type": FORM},
            id="a form whose text is UTF-16",
        ),
    ],
)
def test_ways_to_send(api, route, body, options):
    job = api.submit(route, body, **options)
    assert job["cluster"] == "prod"
    assert Job.objects.get().request == {"kind": "apps", "apps": [scrub(APP)]}


def test_a_repeated_part_adds_to_the_field(api):
    parts = [("apps", f"{name}.yaml", yaml.dump(deployment(name)).encode()) for name in ("a", "b")]
    job = api.ask("apps/?cluster=prod", form(*parts), content_type=FORM)
    assert [workload["name"] for workload in job["report"]["workloads"]] == ["a", "b"]


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("apps/?seed=7&trials=2&explain=true", {"seed": 7, "trials": 2, "explain": True}),
        ("apps/?explain", {"explain": True}),
        ("apps/?explain=shop/web,shop/web-0&explain=shop/web-1", {"explain": ["shop/web", "shop/web-0", "shop/web-1"]}),
        ("apps/?namespace=123&scheduler=binpack", {"namespace": "123", "scheduler": "binpack"}),
        (f"apps/?nodeGroups={json.dumps(group())}", {"nodeGroups": [group()]}),
        (
            f"prediction/?nodeGroups={json.dumps([group()])}&maxUtilization=cpu=0.8",
            {"nodeGroups": [group()], "maxUtilization": {"cpu": 0.8}},
        ),
        ("capacity/?limit=4", {"limit": 4}),
    ],
)
def test_the_query_gives_each_field_its_type(api, route, fields):
    api.submit(route, REQUEST)
    assert Job.objects.get().request == {"kind": route.split("/")[0], "apps": [scrub(APP)]} | fields


def test_a_query_that_says_it_all_needs_no_body(api):
    api.submit("drain/?cluster=prod&nodes=n1")
    assert Job.objects.get().request == {"kind": "drain", "nodes": ["n1"]}


@pytest.mark.parametrize(
    ("route", "body", "options", "status", "says"),
    [
        ("apps/?cluster=prod", b"", {}, 400, "is empty"),
        ("apps/?cluster=prod", "# nothing\n---\n", {}, 400, "is empty"),
        ("apps/?cluster=prod", "shop.yaml", {}, 400, "--data-binary @FILE"),
        ("apps/", '{"cluster": "prod", "apps": [', {}, 400, "cut short"),
        ("apps/", "[" * 100_000, {}, 400, "limit of 100 levels"),
        ("apps/", gzip.compress(b"{}", mtime=0)[:-6], {}, 400, "cannot be unpacked"),
        ("apps/", gzip.compress(gzip.compress(b"{}", mtime=0), mtime=0), {}, 400, "twice"),
        ("apps/", REQUEST, {"Content_Encoding": "br"}, 415, "gzip"),
        ("apps/", form(("apps", yaml.dump(APP).encode()))[:-40], {"content_type": FORM}, 400, "broke off"),
        ("apps/", b"--", {"content_type": "multipart/form-data"}, 400, "boundary"),
        ("apps/?cluster=prod", form(("apps", "shop.yaml", b"")), {"content_type": FORM}, 400, "apps (shop.yaml)"),
        ("apps/", REQUEST | {"cluster": "prdo"}, {}, 400, 'Did you mean "prod"?'),
        ("apps/", REQUEST | {"cluster": "a\0b"}, {}, 400, "no cluster"),
        ("apps/", REQUEST | {"cluster": ["prod"]}, {}, 400, "cluster: must be"),
        ("apps/", REQUEST | {"kind": "drain"}, {}, 400, "kind: this route"),
        ("apps/", REQUEST | {"nodegroups": []}, {}, 400, 'Did you mean "nodeGroups"?'),
        ("apps/?seed=many", REQUEST, {}, 400, "seed"),
        ("apps/?wait=soon", REQUEST, {}, 400, "wait"),
        ("apps/?wait=nan", REQUEST, {}, 400, "wait"),
        ("apps/?format=xml", REQUEST, {}, 400, "format"),
        ("drain/?cluster=prod&selector=pool!=a", b"", {}, 400, "key=value"),
        ("apps/", REQUEST | {"trials": limits.MAX_TRIALS + 1}, {}, 400, "trials"),
        ("apps/?cluster=prod", deployment(replicas=limits.MAX_PODS + 1), {}, 400, "limit of 1,000,000"),
        ("apps/", REQUEST | {"nodeGroups": [group(count=limits.MAX_NODES + 1)]}, {}, 400, "limit of 20,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_at_once(api, route, body, options, status, says):
    assert says in problem(api.post(route, body, **options), status)["detail"]
    assert not Job.objects.exists()


def test_an_error_names_the_object_and_the_field(api):
    refused = problem(api.post("apps/?cluster=prod", deployment(cpu="lots")), 400)
    assert refused["object"] == "Deployment shop/web"
    assert refused["field"] == "spec.template.spec.containers[0].resources.requests.cpu"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        pytest.param(b" " * 5001, "", id="plain"),
        pytest.param(gzip.compress(b" " * 5001), "", id="once unpacked"),
        pytest.param(form(*[("apps", "a.gz", gzip.compress(b" " * 3000))] * 2), FORM, id="its parts taken together"),
    ],
)
def test_a_body_past_the_limit(api, monkeypatch, body, content_type):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 5000)
    assert "KUBEFIT_MAX_BODY_BYTES" in problem(api.post("apps/", body, content_type=content_type), 413)["detail"]
