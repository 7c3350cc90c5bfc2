"""Standing checks, labels and diffs, with the test as the worker."""

from datetime import timedelta

import pytest
from django.utils import timezone

from kubefit.api import tokens
from kubefit.simulator.store.models import Job, Status
from kubefit.workers import check_runs, claims, sweeper
from tests.builders import deployment, node
from tests.support.in_process import problem, work

QUESTION = {"kind": "apps", "cluster": "prod", "apps": deployment(replicas=2, cpu=3), "labels": {"team": "shop"}}
HTML = {"Accept": "text/html"}


def resize(api, nodes):
    assert api.put("clusters/prod/", [node(f"n{number}") for number in range(nodes)]).status_code in (200, 201)


def check(api):
    return api.get("checks/shop/").json()


def metric(api):
    [line] = [line for line in api.get("/metrics").text.splitlines() if line.startswith("kubefit_check_fits{")]
    return line


@pytest.fixture
def saved(api):
    resize(api, 2)
    created = api.put("checks/shop/", QUESTION)
    assert (created.status_code, created.json()["verdict"], created.json()["running"]) == (201, None, True)
    work()
    return check(api)


def test_a_run_that_ends_while_the_page_is_built_is_not_shown_without_its_verdict(api, monkeypatch):
    resize(api, 2)
    api.put("checks/shop/", QUESTION)
    monkeypatch.setattr("kubefit.api.pages.checks.runs_of", lambda check: (work(), check_runs.runs_of(check))[1])
    assert 'aria-label="Verdict"' in api.get("checks/shop/", **HTML).text


def test_a_check_follows_its_cluster(api, saved):
    assert (saved["verdict"], saved["job"]["labels"], saved["job"]["check"]) == ("yes", {"team": "shop"}, "shop")
    assert metric(api) == 'kubefit_check_fits{check="shop",cluster="prod"} 1.0'
    resize(api, 3)
    work()
    assert check(api)["changedAt"] == saved["changedAt"]
    resize(api, 1)
    work()
    now = check(api)
    assert [run["verdict"] for run in now["history"]] == ["no", "yes", "yes"]
    assert (now["changedAt"] > saved["changedAt"], metric(api)[-3:]) == (True, "0.0")
    api.post("clusters/prod/nodes/", {"name": "more", "like": "n0"})
    work()
    assert check(api)["verdict"] == "yes"


def test_changes_are_merged_into_the_run_that_waits(api, saved):
    for nodes in (3, 4, 5, 1):
        resize(api, nodes)
    assert Job.objects.filter(status=Status.QUEUING).count() == 1
    work()
    assert [run["verdict"] for run in check(api)["history"]] == ["no", "yes"]


def test_a_change_during_a_run_is_asked_about_after_it(api, saved):
    resize(api, 3)
    running = claims.claim(Job.objects.get(status=Status.QUEUING).pk)
    resize(api, 1)
    assert not Job.objects.filter(status=Status.QUEUING).exists()
    claims.give_up(running, "Out of time.")
    assert (check(api)["verdict"], check(api)["error"], metric(api)[-3:]) == (None, "Out of time.", "0.0")
    work()
    assert check(api)["verdict"] == "no"


def test_the_sweeper_makes_up_for_a_process_that_died_after_storing_a_snapshot(api, saved, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr(check_runs, "ask_due", lambda **_: None)
        resize(api, 1)
    check_runs.ask_due()
    work()
    assert check(api)["verdict"] == "no"


def test_saving_it_again_asks_only_a_new_question(api, saved):
    again = api.put("checks/shop/", QUESTION | {"labels": {}})
    assert (again.status_code, again.json()["verdict"], again.json()["running"]) == (200, "yes", False)
    replaced = api.put("checks/shop/", QUESTION | {"apps": deployment(replicas=3, cpu=3)}).json()
    assert (replaced["verdict"], len(replaced["history"])) == (None, 1)
    work()
    assert check(api)["verdict"] == "no"


@pytest.mark.parametrize("with_a_run_waiting", [False, True])
def test_a_check_does_not_say_yes_of_a_cluster_that_is_gone(api, saved, with_a_run_waiting):
    resize(api, 3 if with_a_run_waiting else 2)
    api.delete("clusters/prod/")
    work()
    assert (check(api)["verdict"], check(api)["error"]) == (None, "There is no cluster named prod.")
    resize(api, 2)
    work()
    assert (check(api)["verdict"], check(api)["error"]) == ("yes", None)


def test_it_keeps_its_last_runs_and_those_around_a_change_however_old(api, saved, monkeypatch):
    monkeypatch.setattr(check_runs, "KEPT_RUNS", 2)
    for nodes in (3, 1, 4, 5, 6, 7, 8):
        resize(api, nodes)
        work()
    long_ago = timezone.now() - timedelta(days=100)
    for job in Job.objects.all():
        Job.objects.filter(pk=job.pk).update(created_at=job.created_at - timedelta(days=100), finished_at=long_ago)
    sweeper.remove_old()
    nodes = [len(api.get(f"jobs/{run['id']}/nodes/").json()["results"]) for run in check(api)["history"]]
    assert nodes == [8, 7, 4, 1, 3]


def test_deleting_it_leaves_the_runs_that_ended(api, saved):
    resize(api, 3)
    assert api.delete("checks/shop/").status_code == 204
    assert 'no check named "shop"' in problem(api.get("checks/shop/"), 404)["detail"]
    assert [(job["status"], job["check"]) for job in api.get("jobs/").json()["results"]] == [("succeed", None)]


@pytest.mark.parametrize(
    ("route", "change", "field"),
    [
        ("checks/Shop/", {}, "name"),
        ("checks/shop/", {"kind": None}, "kind"),
        ("checks/shop/", {"kind": ["apps"]}, "kind"),
        ("checks/shop/", {"cluster": None}, "cluster"),
        ("checks/shop/", {"cluster": "prdo"}, "cluster"),
        ("checks/shop/", {"seed": "x"}, "seed"),
        ("checks/shop/", {"labels": {"a": 1}}, "labels.a"),
        ("checks/shop/", {"labels": {"a=b": "c"}}, "labels"),
        ("checks/shop/", {"callbackUrl": "http://127.0.0.1/"}, "callbackUrl"),
        ("checks/shop/?job=7", {}, "job"),
    ],
)
def test_a_bad_check_changes_nothing(api, saved, route, change, field):
    assert problem(api.put(route, QUESTION | change), 400)["field"] == field
    assert check(api) == saved


def test_changing_a_check_takes_a_permission(api, saved, settings, django_user_model):
    settings.ANONYMOUS_ACCESS = "none"
    login = {"Authorization": f"Bearer {tokens.create(django_user_model.objects.create_user('ada'))}"}
    assert api.get("checks/shop/", **login).status_code == 200
    for response in (api.put("checks/shop/", QUESTION, **login), api.delete("checks/shop/", **login)):
        assert "change-checks" in problem(response, 403)["detail"]


def test_a_check_from_the_query_or_from_a_job(api, saved):
    assert api.put("checks/nodes/?kind=drain&cluster=prod&each=node").json()["request"]["each"] == "node"
    assert api.put(f"checks/copy/?job={saved['job']['id']}").json()["request"] == saved["request"]
    assert [listed["name"] for listed in api.get("checks/").json()["results"]] == ["copy", "nodes", "shop"]


def test_what_changed(api, saved):
    resize(api, 1)
    work()
    latest = check(api)["job"]["url"]
    found = api.get(f"{latest}diff/?against={saved['job']['id']}").json()
    assert found == api.get(f"{latest}diff/").json()
    assert (found["before"]["verdict"], found["after"]["verdict"]) == ("yes", "no")
    differences = {(one["about"], one["field"]): (one["before"], one["after"]) for one in found["differences"]}
    assert differences["Deployment/default/web", "placed"] == (2, 1)
    assert differences["nodes", "only in this report"] == (["n1"], [])
    assert differences["utilization", "cpu.allocatable"] == (8000, 4000)
    for route in (f"{latest}diff/", "checks/shop/"):
        assert "Deployment/default/web" in api.get(route, **HTML).text
    for route in ("", "checks/"):
        assert "/checks/shop/" in api.get(route, **HTML).text
    for against in ("", "?against=7"):
        assert problem(api.get(f"{saved['job']['url']}diff/{against}"), 400)["field"] == "against"


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("label=pr=7", ["a", "b"]),
        ("label=pr=7&label=repo=a", ["a"]),
        ("label=repo", ["a", "b", "<i>=c"]),
        ("label=repo=%3Ci%3E%3Dc", ["<i>=c"]),
        ("label=repo=A", []),
    ],
)
def test_the_list_of_jobs_is_filtered_by_label(api, query, found):
    resize(api, 1)
    for repo in "ab":
        api.submit(f"apps/?cluster=prod&labels=pr=7,repo={repo}", deployment())
    odd = api.submit("apps/", QUESTION | {"labels": {"repo": "<i>=c"}})
    assert [job["labels"]["repo"] for job in api.get(f"jobs/?{query}").json()["results"]][::-1] == found
    assert "repo=&lt;i&gt;=c" in api.get(odd["url"], **HTML).text
