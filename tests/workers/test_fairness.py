import pytest
from django.contrib.auth.models import User

from kubefit.workers import claims, fairness, jobs
from tests.support.load import small

pytestmark = pytest.mark.django_db


def order(owners, finishing):
    """The order in which jobs start. Each letter is one job of that user, and "-" one that has no login."""
    users = {name: None if name == "-" else User.objects.create(username=name) for name in set(owners)}
    labels = {
        jobs.submit(small() | {"kind": "apps"}, owner=users[name]).pk: f"{name}{index}"
        for index, name in enumerate(owners)
    }
    started = []
    while job_id := fairness.next_job():
        job = claims.claim(job_id)
        started.append(labels[job_id])
        if started[-1][0] in finishing:
            claims.give_up(job, "It is over.")
    return " ".join(started)


def test_users_take_turns_and_each_ones_jobs_keep_their_order():
    assert order("aaaabb-", finishing="ab-") == "a0 b4 -6 a1 b5 a2 a3"


def test_a_user_with_a_job_running_waits_for_those_with_none():
    assert order("aabbb", finishing="b") == "a0 b2 b3 b4 a1"
