"""Races between workers, clients and the sweeper, each played out one step at a time."""

from datetime import timedelta

import pytest
from django.utils import timezone

from kubefit.simulator.store.models import Cluster, Job, JobReport, Snapshot
from kubefit.workers import broker, claims, clusters, jobs, runner, sweeper
from tests.builders import node
from tests.support.load import deployment, small

pytestmark = pytest.mark.django_db(transaction=True)

REPORT = {"verdict": "yes", "fits": True, "summary": "It fits."}
LONG_AGO = timezone.now() - timedelta(days=31)


@pytest.fixture
def job():
    broker.app.control.purge()
    return jobs.submit(small() | {"kind": "apps"})


def expire():
    Job.objects.update(lease_until=LONG_AGO)
    sweeper.take_back_expired()


def status():
    return Job.objects.get().status


def test_only_one_worker_gets_a_job(job):
    assert claims.claim(job.pk).attempts == 1
    assert claims.claim(job.pk) is None


def test_a_live_lease_is_left_alone(job):
    claims.claim(job.pk)
    sweeper.take_back_expired()
    assert status() == "processing"


def test_a_lease_renewed_just_before_the_sweeper_acts_is_kept(job):
    held = claims.claim(job.pk)
    Job.objects.update(lease_until=LONG_AGO)
    seen_by_the_sweeper = Job.objects.get()
    assert claims.renew(held, 1, 5)
    assert not claims.take_back(seen_by_the_sweeper)


def test_a_worker_that_lost_its_lease_can_write_nothing(job):
    first = claims.claim(job.pk)
    expire()
    second = claims.claim(job.pk)
    assert not any([claims.renew(first, 1, 5), claims.finish(first, REPORT, 5), claims.give_up(first, "late")])
    assert not claims.hand_back(first)
    assert claims.finish(second, REPORT, 5)
    assert not claims.finish(second, REPORT, 5)
    assert (status(), JobReport.objects.count()) == ("succeed", 1)


@pytest.mark.parametrize("end", [jobs.stop, jobs.delete])
def test_a_report_that_comes_after_a_stop_is_dropped(job, end):
    held = claims.claim(job.pk)
    end(job)
    assert not claims.finish(held, REPORT, 5)
    assert not JobReport.objects.exists()


def test_the_third_lost_attempt_is_the_last_but_shutdowns_do_not_count(job):
    for _ in range(5):
        claims.hand_back(claims.claim(job.pk))
    for expected in ("queuing", "queuing", "stopped"):
        claims.claim(job.pk)
        expire()
        assert status() == expected


def test_a_fault_in_the_engine_stops_the_job_and_is_logged_under_its_id(job, monkeypatch, caplog):
    monkeypatch.setattr(jobs, "question", lambda job: 1 / 0)
    runner.run(job.pk)
    assert status() == "stopped"
    assert "ZeroDivisionError" in Job.objects.get().error
    assert [record.job for record in caplog.records if record.exc_info] == [f"job={job.pk} "]


def test_a_lost_message_is_sent_again_but_a_waiting_one_is_not(job):
    Job.objects.update(sent_at=LONG_AGO)
    sweeper.resend_lost()
    assert broker.depth() == 1

    broker.app.control.purge()
    jobs.submit(small() | {"kind": "apps"})
    sweeper.resend_lost()
    assert broker.depth() == 2
    assert Job.objects.get(pk=job.pk).sent_at > LONG_AGO


def test_retention_removes_old_jobs_and_the_snapshots_that_nothing_uses(job):
    clusters.replace_snapshot("prod", [node("first")])
    waiting = jobs.submit({"kind": "apps", "cluster": "prod", "apps": deployment(), "snapshot": node("over")})
    clusters.replace_snapshot("prod", [node("second")])
    clusters.replace_snapshot("prod", [node("third")])
    runner.run(job.pk)

    sweeper.remove_old()
    assert (Job.objects.count(), Snapshot.objects.count()) == (2, 5)

    Job.objects.update(created_at=LONG_AGO)
    Job.objects.filter(pk=job.pk).update(finished_at=LONG_AGO)
    Snapshot.objects.update(used_at=LONG_AGO)
    sweeper.remove_old()
    assert (Job.objects.get(), JobReport.objects.count()) == (waiting, 0)
    kept = {waiting.snapshot_id, waiting.overlay_id, Cluster.objects.get().snapshot_id}
    assert set(Snapshot.objects.values_list("pk", flat=True)) == kept


def test_a_retention_of_zero_keeps_jobs_for_ever(job, settings):
    settings.RETENTION_DAYS = 0
    runner.run(job.pk)
    Job.objects.update(created_at=LONG_AGO, finished_at=LONG_AGO)
    sweeper.remove_old()
    assert status() == "succeed"


def test_a_large_snapshot_is_left_to_an_idle_worker_that_has_read_it(job, monkeypatch):
    with monkeypatch.context() as other:
        other.setattr(claims, "worker_name", lambda: "other:1")
        sweeper.report_alive()
        runner.run(job.pk)
    monkeypatch.setattr("kubefit.workers.cache.holds", lambda digests: False)
    Snapshot.objects.update(size=10**9)
    repeat = jobs.submit(small() | {"kind": "apps"})

    runner.run(repeat.pk)
    assert Job.objects.get(pk=repeat.pk).status == "queuing"
    runner.run(repeat.pk, passes=10)
    assert Job.objects.get(pk=repeat.pk).status == "succeed"
