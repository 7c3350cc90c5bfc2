"""Scrubs all stored snapshots, jobs and checks again, by this release's rules."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db import connection

from kubefit.scheduling.framework.configuration import without_login
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.store import database, packing
from kubefit.simulator.store.models import SNAPSHOT_FIELDS, Check, Job, JobReport, Snapshot
from kubefit.workers import jobs


def purge() -> tuple[int, int]:
    """Rewrite the snapshots and jobs that hold more than they need, and return how many of each there were."""
    snapshots = sum(map(_purge_snapshot, list(Snapshot.objects.values_list("pk", flat=True))))
    requests = sum(map(_purge_job, list(Job.objects.values_list("pk", flat=True))))
    for check in Check.objects.all():
        unchanged = Check.objects.filter(pk=check.pk, fingerprint=check.fingerprint)
        unchanged.update(packed_request=packing.pack(_scrubbed(check.request)))
    # Both databases leave the bytes of deleted rows in their files until these are rebuilt.
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            tables = (model._meta.db_table for model in (Snapshot, Job, JobReport, Check))
            cursor.execute(f"VACUUM FULL {', '.join(tables)}")
    return snapshots, requests


def _purge_snapshot(digest: str) -> bool:
    old = Snapshot.objects.filter(pk=digest).first()
    if old is None:
        return False
    new = packing.pack_manifests(map(scrub, old.manifests()))
    if new.digest == digest:
        return False
    with database.atomic():
        Snapshot.keep(new)
        for model, field in SNAPSHOT_FIELDS:
            model._default_manager.filter(**{field: digest}).update(**{field: new.digest})
        old.delete()
    return True


def _purge_job(job_id: UUID) -> bool:
    job = Job.objects.defer(None).filter(pk=job_id).first()
    if job is None:
        return False
    old = job.request
    new = _scrubbed(old)
    if new == old:
        return False
    urls = sorted((url for url in _extender_urls(old) if url != without_login(url)), key=len, reverse=True)
    with database.atomic():
        summary = _without_logins(job.summary, urls)
        Job.objects.filter(pk=job_id).update(packed_request=packing.pack(new), summary=summary)
        # A report names the extenders that were not called.
        for body, format in JobReport.objects.filter(pk=job_id).values_list("body", "format") if urls else ():
            cleaned = _without_logins(packing.unpack(body, format), urls)
            JobReport.objects.filter(pk=job_id).update(body=packing.pack(cleaned))
    return True


def _scrubbed(request: dict[str, Any]) -> dict[str, Any]:
    return jobs.with_scrubbed_schedulers(jobs.with_scrubbed_manifests(request))


def _extender_urls(request: dict[str, Any]) -> Iterator[str]:
    for config in (request.get("scheduler"), *(request.get("schedulers") or {}).values()):
        if isinstance(config, dict):
            yield from (extender.get("urlPrefix") or "" for extender in config.get("extenders") or () if extender)


def _without_logins(value: Any, urls: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without_logins(item, urls) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_logins(item, urls) for item in value]
    for url in urls if isinstance(value, str) else ():
        value = value.replace(url, without_login(url))
    return value
