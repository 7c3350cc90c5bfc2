"""An explanation costs a whole run, so it is a worker's job, made once, and rationed."""

import pytest

from kubefit.api.pages import explanation
from kubefit.api.pages.forms import examples
from kubefit.simulator.emulators import KINDS
from kubefit.simulator.store.models import Job
from kubefit.workers import explaining, jobs
from tests.builders import deployment, node
from tests.support.in_process import work


@pytest.fixture
def job(api, monkeypatch):
    monkeypatch.setattr(explanation, "_PATIENCE_SECONDS", 0)
    api.put("clusters/prod/", node("before"))
    return api.ask("apps/?cluster=prod", deployment(replicas=5, cpu="100m"))


def look_at(api, job, name):
    return api.get(f"{job['url']}?pod=default/{name}", Accept="text/html")


def open_pod(api, job, name):
    """Do what a click on the pod does."""
    asked = api.post(f"{job['url']}?pod=default/{name}&form", Accept="text/html")
    return api.get(asked["Location"], Accept="text/html") if asked.status_code == 303 else asked


def test_looking_at_a_pods_page_queues_nothing(api, job):
    assert "Explain this pod" in look_at(api, job, "web-0").text
    assert api.get(f"{job['url']}?pod=default/web-0").json()["id"] == job["id"]
    assert Job.objects.count() == 1


def test_an_explanation_needs_a_pod(api, job):
    assert api.post(f"{job['url']}?form", Accept="text/html").status_code == 400


def test_a_worker_explains_the_pod_once_on_the_jobs_own_snapshot(api, job):
    api.put("clusters/prod/", node("after"))
    for _ in range(2):
        assert "Waiting for a worker" in open_pod(api, job, "web-0").text
    work()
    assert ">before</a></h2>" in open_pod(api, job, "web-0").text
    assert Job.objects.count() == 2
    assert [each["id"] for each in api.get("jobs/").json()["results"]] == [job["id"]]
    api.delete(job["url"])
    assert not Job.objects.exists()


def test_a_pod_that_the_report_explains_needs_no_second_run(api):
    job = api.ask("apps/", {"snapshot": node("n1"), "apps": deployment(), "explain": True})
    assert ">n1</a></h2>" in open_pod(api, job, "web-0").text
    assert Job.objects.count() == 1


def test_only_a_few_are_worked_out_at_once(api, job):
    most = explaining.MOST_AT_ONCE
    assert [open_pod(api, job, f"web-{index}").status_code for index in range(most + 1)] == [200] * most + [429]
    work()
    assert open_pod(api, job, f"web-{most}").status_code == 200


def test_one_that_was_stopped_runs_again_only_when_asked(api, job):
    open_pod(api, job, "web-0")
    jobs.stop(Job.objects.get(parent=job["id"]))
    assert "Try again" in look_at(api, job, "web-0").text
    open_pod(api, job, "web-0")
    work()
    assert "Goes to" in look_at(api, job, "web-0").text


def test_a_name_that_was_never_scheduled_says_so(api, job):
    open_pod(api, job, "nothing")
    work()
    assert "Never scheduled" in open_pod(api, job, "nothing").text


@pytest.mark.parametrize("kind", KINDS)
def test_in_every_kind_the_explanation_is_of_the_placement_that_the_report_has(api, monkeypatch, kind):
    monkeypatch.setattr(explanation, "_PATIENCE_SECONDS", 0)
    job = api.ask(f"{kind}/", examples.request(kind) | {"trials": 2})
    last = api.get(job["url"] + "placements/").json()["results"][-1]
    address = f"{job['url']}?pod={last['pod']}"
    api.post(f"{address}&form", Accept="text/html")
    work()
    page = api.get(address, Accept="text/html").text
    assert f">{last['node']}</a></h2>" in page
    assert "another answer" not in page
