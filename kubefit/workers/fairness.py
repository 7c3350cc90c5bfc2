"""Chooses the job that runs next, so that users take turns however many jobs each has queued."""

from uuid import UUID

from django.db.models import Max, Min

from kubefit.simulator.store.models import Job, Status


def next_job() -> UUID | None:
    """Return the oldest queuing job of the user whose turn it is. Everyone without a login counts as one user."""
    queuing = Job.objects.filter(status=Status.QUEUING)
    if len(first := queuing.values_list("pk", flat=True)[:2]) < 2:
        return first[0] if first else None
    oldest = dict(queuing.values_list("owner").annotate(Min("created_at")))
    if not oldest:
        return None
    owner = min(oldest, key=lambda owner: (*_share_of(owner), oldest[owner])) if len(oldest) > 1 else next(iter(oldest))
    # Another worker may have taken that user's last job meanwhile.
    return queuing.filter(owner=owner).order_by("created_at").values_list("pk", flat=True).first() or next_job()


def _share_of(owner: int | None) -> tuple[int, float]:
    """Return the user's number of running jobs and latest start time. The user with the lowest pair goes first."""
    jobs = Job.objects.filter(owner=owner)
    last_start = jobs.aggregate(at=Max("started_at"))["at"]
    return jobs.filter(status=Status.PROCESSING).count(), last_start.timestamp() if last_start else 0
