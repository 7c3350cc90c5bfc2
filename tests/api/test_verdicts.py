"""A job, the list of jobs and their pages give one of three verdicts."""

import importlib
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from kubefit.simulator.store.models import Job
from tests.builders import deployment, node
from tests.support.in_process import problem

FLEET = {"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": {"name": "f"}}
APPS = {"yes": [deployment(cpu=1)], "no": [deployment(cpu=9), FLEET], "unknown": [deployment(cpu=1), FLEET]}


def page(api, url):
    return api.get(url, Accept="text/html").content.decode()


@pytest.fixture
def jobs(api):
    return {verdict: api.ask("apps/", {"snapshot": [node()], "apps": given}) for verdict, given in APPS.items()}


def test_jobs_and_their_list_have_the_verdict(api, jobs):
    for verdict, job in jobs.items():
        assert (job["verdict"], job["report"]["verdict"]) == (verdict, verdict)
        assert job["status"] == ("failed" if verdict == "no" else "succeed")
        [row] = api.get(f"jobs/?verdict={verdict}").json()["results"]
        assert (row["id"], row["verdict"]) == (job["id"], verdict)
        assert api.get(f"{job['url']}nodes/?format=csv")["Kubefit-Verdict"] == verdict
    assert len(api.get("jobs/?verdict=no&verdict=unknown").json()["results"]) == 2
    assert api.get("jobs/?verdict=maybe").status_code == 400


def test_a_job_without_an_answer_has_no_verdict(api):
    assert api.post("apps/", {"snapshot": [node()], "apps": APPS["yes"]}).json()["verdict"] is None


def test_the_migration_gives_stored_jobs_their_verdicts(jobs):
    Job.objects.update(verdict=None)
    migration = importlib.import_module("kubefit.simulator.store.migrations.0002_turns_logins_and_explanations")
    migration.add_verdicts(apps, SimpleNamespace(connection=connection))
    assert [Job.objects.get(pk=job["id"]).verdict for job in jobs.values()] == list(jobs)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("apps", {}),
        ("drain", {"each": "node"}),
        ("compare", {"schedulers": {"a": "default", "b": "binpack"}}),
        ("prediction", {"nodeGroups": [{"name": "more", "like": "n1"}]}),
    ],
)
def test_no_page_shows_unknown_as_a_fit(api, kind, fields):
    job = api.ask(f"{kind}/", {"snapshot": [node("n1"), node("n2")], "apps": APPS["unknown"], **fields})
    for text in (page(api, job["url"]), page(api, "jobs/")):
        assert "Unknown" in text
        assert "status good" not in text
        assert "verdict good" not in text


@pytest.mark.parametrize("restart", [False, True])
def test_a_prediction_is_offered_only_for_the_same_question(api, restart):
    job = api.ask("apps/", {"snapshot": [node()], "apps": APPS["no"], "restart": restart})
    assert ("How many nodes would it take?" in page(api, job["url"])) is not restart


def test_allow_is_checked_and_applied(api):
    request = {"snapshot": [node()], "apps": APPS["unknown"]}
    assert api.ask("apps/", request | {"allow": ["Fleet"]})["verdict"] == "yes"
    assert problem(api.post("apps/", request | {"allow": ["Fleet/f"]}), 400)["field"] == "allow[0]"
