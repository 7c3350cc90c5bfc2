import csv
import io
import uuid

import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kubefit.api import renderers
from kubefit.simulator.emulators import KINDS, simulate
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.schema.report import NodeSummary
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job, JobReport, Snapshot
from tests.builders import node, pod
from tests.support.in_process import problem, work
from tests.support.load import deployment, group, small


def whole(job):
    lists = {"placements": list(reports.placements(job)), "nodes": list(reports.nodes(job, dict))}
    return reports.body(job) | msgspec.to_builtins(lists)


def test_a_job_is_accepted_then_answered(api):
    response = api.post("apps/", small())
    job = response.json()
    assert (response.status_code, response["Location"]) == (202, job["url"])
    assert (job["status"], job["report"], job["startedAt"], job["finishedAt"]) == ("queuing", None, None, None)

    work()
    job = api.get(job["url"]).json()
    assert (job["kind"], job["status"], job["error"]) == ("apps", "succeed", None)
    assert job["createdAt"] <= job["startedAt"] <= job["finishedAt"]
    assert job["progress"] == {"done": 5, "total": 5}
    assert job["report"]["workloads"][0]["placed"] == 5
    assert job["report"].keys().isdisjoint({"placements", "nodes"})


def test_what_does_not_fit_is_failed_and_has_its_report(api):
    job = api.ask("apps/", small() | {"apps": deployment(cpu="5")})
    assert (job["status"], job["error"], job["report"]["fits"]) == ("failed", None, False)


def test_a_wait_that_runs_out_gives_the_job_as_it_is(api):
    job = api.submit("apps/?wait=0.05", small())
    assert api.get(job["url"] + "?wait=0.05").json()["status"] == "queuing"


def test_every_kind_has_a_route():
    assert set(QUESTIONS) == set(KINDS)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("apps", {"apps": deployment("new", 4), "seed": 3, "explain": True, "nodeGroups": [group("extra")]}),
        ("horizontal", {"workloads": [{"kind": "Deployment", "namespace": "shop", "name": "web", "replicas": 9}]}),
        ("vertical", {"apps": deployment(replicas=2, cpu="2")}),
        ("prediction", {"apps": deployment("new", 9, "3"), "nodeGroups": [group("extra", 0)]}),
        ("capacity", {"apps": deployment("new", cpu="1")}),
        ("drain", {"each": "node"}),
        ("consolidate", {"survive": "node"}),
        ("compare", {"apps": deployment("new", 4), "schedulers": {"a": "default", "b": "binpack"}}),
    ],
)
def test_a_jobs_request_gives_the_same_report_in_the_library(api, kind, fields):
    api.put("clusters/prod/", [node("n1"), node("n2"), deployment(replicas=2)])
    api.post("clusters/prod/nodes/", group())
    job = api.ask(f"{kind}/", {"cluster": "prod", "snapshot": node("n2", cpu="8")} | fields)
    api.put("clusters/prod/", node("other"))

    stored = whole(Job.objects.get())
    request = api.request_of(job)
    assert simulate(request) | {"timings": None} == stored | {"timings": None}
    assert [manifest["metadata"]["name"] for manifest in request["snapshot"]] == ["n1", "n2", "web", "spare-0", "n2"]


def test_an_inline_snapshot_is_stored_once_and_gives_the_librarys_report(api):
    for _ in range(2):
        api.ask("apps/", small())
    assert Snapshot.objects.count() == 1
    expected = simulate(small() | {"kind": "apps"}) | {"timings": None}
    assert [whole(job) | {"timings": None} for job in Job.objects.all()] == [expected] * 2


def test_the_list_is_newest_first_paged_and_filtered(api):
    api.put("clusters/prod/", node("n1"))
    done = api.ask("apps/", small())["id"]
    on_prod = api.submit("apps/?cluster=prod", deployment())["id"]
    last = api.submit("capacity/", small())["id"]

    def ids(route):
        page = api.get(route).json()
        return [job["id"] for job in page["results"]] + (ids(page["next"]) if page["next"] else [])

    assert len(api.get("jobs/?limit=2").json()["results"]) == 2
    assert ids("jobs/?limit=2") == [last, on_prod, done]
    assert ids("jobs/?status=succeed") == [done]
    assert ids("jobs/?cluster=prod") == [on_prod]
    assert ids("jobs/?kind=apps&status=queuing&status=stopped") == [on_prod]


@pytest.mark.parametrize(
    "query", ["status=done", "kind=pods", "limit=0", "cluster=%00", "cursor=cD1ub25zZW5zZQ==", "cursor=x"]
)
def test_a_bad_filter_is_named(api, query):
    assert problem(api.get(f"jobs/?{query}"), 400)["field"] == query.split("=")[0]


def test_the_long_lists_are_paged_or_whole_as_csv(api):
    url = api.ask("apps/", small())["url"]
    placements = api.get(url + "placements/").json()["results"]
    page = api.get(url + "placements/?limit=3").json()
    assert (page["count"], len(page["results"])) == (5, 3)
    assert page["results"] + api.get(page["next"]).json()["results"] == placements

    table = list(csv.DictReader(io.StringIO(api.get(url + "placements/?format=csv&limit=1").text)))
    assert [(row["pod"], row["node"]) for row in table] == [(row["pod"], row["node"]) for row in placements]
    nodes = list(csv.DictReader(io.StringIO(api.get(url + "nodes/", Accept="text/csv").text)))
    assert [(row["name"], row["cpu.allocatable"]) for row in nodes] == [("n0", "4000"), ("n1", "4000"), ("n2", "4000")]
    assert sum(int(row["cpu.after"]) for row in nodes) == 500


def test_pages_and_csv_give_what_was_allocatable_before_and_say_that_no_advice_was_found(api):
    snapshot, groups = [node(pods=1), pod(cpu=1, on="n1")], [{"name": "more", "like": "n1"}]
    url = api.ask("apps/", {"snapshot": snapshot, "apps": deployment("web", 2), "nodeGroups": groups})["url"]
    nodes = csv.DictReader(io.StringIO(api.get(url + "nodes/?format=csv").text))
    assert [row["cpu.allocatableBefore"] for row in nodes] == ["4000", "0"]
    page = api.get(url, Accept="text/html").text
    assert '<span class="percent">25%</span>' in page
    assert "No advice was found" in page


def test_csv_never_hands_a_spreadsheet_a_formula():
    rows = [NodeSummary("n1", "=1+1", 'a,"b', {})]
    assert renderers.nodes_csv(rows).splitlines()[1] == 'n1,\'=1+1,"a,""b"'


def test_a_job_with_no_answer_has_no_lists(api):
    url = api.submit("apps/", small())["url"]
    assert "queuing" in problem(api.get(url + "placements/?format=csv"), 409)["detail"]


def test_a_stopped_job_never_runs(api):
    url = api.submit("apps/", small())["url"]
    stopped = api.post(url + "stop/").json()
    work()
    assert (stopped["status"], stopped["report"], stopped["error"]) == ("stopped", None, "Stopped by request.")
    assert api.get(url).json() == stopped


def test_stopping_a_finished_job_leaves_it_alone(api):
    job = api.ask("apps/", small())
    assert api.post(job["url"] + "stop/").json() == job


def test_deleting_a_job_removes_its_report(api):
    url = api.ask("apps/", small())["url"]
    assert api.delete(url).status_code == 204
    problem(api.get(url), 404)
    assert not JobReport.objects.exists()


@pytest.mark.parametrize(
    ("method", "route", "status"),
    [("GET", f"jobs/{uuid.UUID(int=0)}/", 404), ("GET", "jobs/12/", 404), ("GET", "/x", 404), ("PUT", "jobs/", 405)],
)
def test_every_error_is_a_problem_document(api, method, route, status):
    assert problem(api.send(method, route), status)["detail"]


def test_a_repeat_with_the_same_key_gets_the_same_job(api):
    first = api.submit("apps/", small(), Idempotency_Key="a")
    assert api.submit("apps/", small(), Idempotency_Key="a")["id"] == first["id"]
    assert api.submit("apps/", small(), Idempotency_Key="b")["id"] != first["id"]
    assert first["id"] in problem(api.post("apps/?seed=1", small(), Idempotency_Key="a"), 422)["detail"]
    assert Job.objects.count() == 2


def test_a_full_queue_refuses_until_it_has_room(api, settings):
    settings.MAX_QUEUED_JOBS = 1
    api.submit("apps/", small(), Idempotency_Key="a")
    refused = api.post("apps/", small())
    problem(refused, 429)
    assert refused["Retry-After"]
    api.submit("apps/", small(), Idempotency_Key="a")
    work()
    api.submit("apps/", small())


def test_metrics_count_jobs_even_once_they_are_deleted(api):
    api.delete(api.ask("apps/", small())["url"])
    api.submit("apps/", small())
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(api.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["kubefit_queue_depth",] == 1
    assert samples["kubefit_queue_age_seconds",] > 0
    assert samples["kubefit_jobs_finished_total", "apps", "succeed"] == 1
    assert samples["kubefit_jobs_finished_total", "apps", "failed"] == 0
    assert samples["kubefit_job_duration_seconds_count", "apps"] == 1
    assert samples["kubefit_job_duration_seconds_sum", "apps"] > 0


def test_a_browser_gets_the_job_as_a_page(api):
    job = api.ask("apps/", small())
    page = api.get(job["url"], Accept="text/html")
    assert page["Content-Type"].startswith("text/html")
    assert job["id"] in page.text
