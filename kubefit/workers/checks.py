"""Saves and deletes standing checks."""

from typing import Any

from django.contrib.auth.models import User

from kubefit.scheduling.errors import InputError
from kubefit.simulator.store import database
from kubefit.simulator.store.models import UNFINISHED, Check, Job, Snapshot
from kubefit.workers import callbacks, check_runs, clusters, jobs


def find(name: str) -> Check | None:
    return Check.objects.filter(pk=name).first() if clusters.is_name(name) else None


def callback_of(name: str) -> str | None:
    """Return the URL of a check's callback, if there is one and it is still allowed."""
    check = find(name)
    try:
        return callbacks.checked_url(check.callback_url) if check and check.callback_url else None
    except InputError:
        return None


def save(name: str, request: dict[str, Any], owner: User | None) -> bool:
    """Create or replace a check, and ask it if its question is new. Return whether it was created."""
    clusters.check_name(name, field="name")
    submission = jobs.Submission.of(request)
    if submission.cluster is None:
        raise InputError("is missing. A check is about a stored cluster.", field="cluster")
    model = submission.checked_job(owner)
    fields = ("kind", "cluster", "owner", "overlay_id", "format", "packed_request", "callback_url")
    saved = {field: getattr(model, field) for field in fields} | {"labels": submission.labels}
    with database.atomic():
        if submission.inline.size:
            Snapshot.keep(submission.inline)
        check, created = Check.objects.update_or_create(name=name, defaults=saved)
        if check.fingerprint != submission.fingerprint:  # What it said so far was about another question.
            _let_go_of_runs(check)
            unanswered = dict.fromkeys(("verdict", "summary", "error", "changed_at"))
            Check.objects.filter(pk=name).update(fingerprint=submission.fingerprint, **unanswered)
    check_runs.ask_due(name=name)
    return created


def delete(name: str) -> None:
    with database.atomic():
        if check := check_runs.locked(name):
            _let_go_of_runs(check)
            check.delete()


def _let_go_of_runs(check: Check) -> None:
    """Delete the run that has not ended. The others become ordinary jobs."""
    for job in Job.objects.filter(standing_check=check, status__in=UNFINISHED):
        jobs.delete(job)
    Job.objects.filter(standing_check=check).update(standing_check=None)
