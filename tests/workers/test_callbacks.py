"""Callbacks, sent to a receiver on loopback and verified by Standard Webhooks' own library."""

import json

import pytest
from django.db.models.functions import Now
from standardwebhooks import Webhook

from kubefit.scheduling.errors import InputError
from kubefit.simulator.store.models import Callback
from kubefit.workers import callbacks, delivering
from tests.builders import deployment, node
from tests.support.in_process import problem, work
from tests.support.receiver import receiver

QUESTION = {"kind": "apps", "apps": deployment(replicas=2, cpu=3)}


@pytest.fixture
def hook(settings):
    with receiver() as server:
        settings.CALLBACK_HOSTS = [server.host]
        yield server


def attempt():
    """Makes the next attempt of every callback now."""
    Callback.objects.update(due_at=Now())
    for callback in delivering.claim_due(10):
        delivering.deliver(callback)


def received(hook):
    calls = [hook.calls.get_nowait() for _ in range(hook.calls.qsize())]
    assert {path for path, _, _ in calls} <= {"/hook?key=1"}
    return [Webhook(delivering.signing_secret()).verify(body, headers) for _, headers, body in calls]


def test_a_job_that_ends_is_announced(api, hook):
    job = api.ask("apps/", QUESTION | {"snapshot": node(), "callbackUrl": hook.url, "labels": {"pr": "7"}})
    assert hook.url not in json.dumps(job) + json.dumps(api.request_of(job))
    stopped = api.submit(f"apps/?callbackUrl={hook.url}", QUESTION | {"snapshot": node()})
    api.post(f"{stopped['url']}stop/")
    attempt()
    events = {event["data"]["id"]: event for event in received(hook)}
    ended = events[job["id"]]
    assert ended["type"] == "job.finished"
    assert ended["data"].items() >= {"verdict": "no", "summary": job["summary"], "labels": {"pr": "7"}}.items()
    assert (events[stopped["id"]]["data"]["status"], Callback.objects.count()) == ("stopped", 0)


def test_a_check_is_announced_only_when_its_verdict_changes(api, hook):
    api.put("clusters/prod/", node("n0"))
    api.put("checks/shop/", QUESTION | {"cluster": "prod", "callbackUrl": hook.url})
    for count in (1, 2, 3):
        api.put("clusters/prod/", [node(f"n{number}") for number in range(count)])
        work()
        attempt()
    changes = [(event["data"]["previousVerdict"], event["data"]["verdict"]) for event in received(hook)]
    assert changes == [(None, "no"), ("no", "yes")]


@pytest.mark.parametrize(
    ("statuses", "attempts"),
    [([500, 307, 404], 4), ([410], 1), ([503] * 20, len(delivering.RETRY_SECONDS) + 1), ([None], 2)],
    ids=["no redirect is followed", "gone", "given up", "silent"],
)
def test_retries(api, hook, monkeypatch, statuses, attempts):
    monkeypatch.setattr(delivering, "_ATTEMPT_SECONDS", 1 if None in statuses else 10)
    hook.statuses = list(statuses)
    api.ask("apps/", QUESTION | {"snapshot": node(), "callbackUrl": hook.url})
    while Callback.objects.exists():
        attempt()
        assert not delivering.claim_due(10)
    assert len({headers["webhook-id"] for _, headers, _ in hook.calls.queue}) == 1
    assert len(received(hook)) == attempts


def test_a_host_that_is_no_longer_named_gets_nothing(api, hook, settings):
    api.ask("apps/", QUESTION | {"snapshot": node(), "callbackUrl": hook.url})
    settings.CALLBACK_HOSTS = []
    attempt()
    assert (received(hook), Callback.objects.count()) == ([], 0)
    refusal = problem(api.post("apps/", QUESTION | {"snapshot": node(), "callbackUrl": hook.url}), 400)
    assert "KUBEFIT_CALLBACK_HOSTS" in refusal["detail"]


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://CI.example/hook", True),
        ("http://ci.example:8080", True),
        ("https://a.hooks.example/", True),
        ("https://chat.example/", True),
        ("http://chat.example/", False),
        ("https://hooks.example/", False),
        ("https://myhooks.example/", False),
        ("https://ci.example.other.example/", False),
        ("https://ci.example@other.example/", False),
        ("https://ada@ci.example/", False),
        ("https://ci.example/a b", False),
        ("https://ci.example:99999/", False),
        ("ftp://ci.example:21/", False),
        ("ci.example", False),
        (7, False),
    ],
)
def test_which_urls_are_accepted(settings, url, is_allowed):
    """Only the text is checked. Nothing is sent."""
    settings.CALLBACK_HOSTS = ["ci.example", "*.hooks.example", "chat.example:443"]
    if is_allowed:
        assert callbacks.checked_url(url) == url
    else:
        with pytest.raises(InputError, match="callbackUrl"):
            callbacks.checked_url(url)
