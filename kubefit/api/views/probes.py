"""For orchestrators and Prometheus. Metrics come from the database, so any web process gives the whole picture."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from django.db import Error as DatabaseError
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from kubefit.api import problems
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.store import database, health
from kubefit.simulator.store.models import UNFINISHED, Callback, Check, Cluster, Job, Status, Tally
from kubefit.workers import broker, claims, sweeper


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    """Ready means that a job would be accepted. That takes no broker, since a job waits in the database."""
    checks = {"database": health.database_is_writable(), "disk": health.disks_have_room()}
    try:
        workers: int | None = sweeper.live_workers().count() if checks["database"] else None
    except DatabaseError:
        workers = None
    ready = all(checks.values())
    body = {"status": "ok" if ready else "unavailable", **checks, "broker": _broker_is_up()}
    return JsonResponse(body | {"workers": workers}, status=200 if ready else 503)


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        return HttpResponse(generate_latest(_Metrics()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
    except DatabaseError as error:
        return problems.respond(request, error)


def _broker_is_up() -> bool:
    database.release_connection()
    return broker.is_up()


class _Metrics(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _present()
        yield from _totals()


def _present() -> Iterator[Metric]:
    now = timezone.now()
    unfinished = Job.objects.filter(status__in=UNFINISHED).values_list("status")
    found = {status: (jobs, oldest) for status, jobs, oldest in unfinished.annotate(Count("pk"), Min("created_at"))}
    queuing, oldest = found.get(Status.QUEUING, (0, now))
    yield GaugeMetricFamily("kubefit_queue_depth", "Jobs waiting for a worker.", queuing)
    yield GaugeMetricFamily("kubefit_queue_age_seconds", "Age of the oldest of them.", (now - oldest).total_seconds())
    yield GaugeMetricFamily("kubefit_jobs_processing", "Jobs being run.", found.get(Status.PROCESSING, (0, now))[0])
    yield GaugeMetricFamily("kubefit_broker_up", "1 if the broker answers, else 0.", _broker_is_up())
    yield GaugeMetricFamily("kubefit_workers", "Live processes that run jobs.", sweeper.live_workers().count())
    ages = GaugeMetricFamily("kubefit_snapshot_age_seconds", "Age of each cluster's snapshot.", labels=["cluster"])
    for name, taken in Cluster.objects.values_list("name", "snapshot_at"):
        ages.add_metric([name], (now - taken).total_seconds())
    yield ages
    fits = GaugeMetricFamily(
        "kubefit_check_fits", "1 if the check's verdict is yes, else 0.", labels=["check", "cluster"]
    )
    for name, cluster, verdict in Check.objects.values_list("name", "cluster", "verdict"):
        fits.add_metric([name, cluster], verdict == "yes")
    yield fits
    yield GaugeMetricFamily(
        "kubefit_callbacks_waiting", "Callbacks that are not delivered yet.", Callback.objects.count()
    )


def _totals() -> Iterator[Metric]:
    # Series start at zero, or a rate would miss each one's first job.
    outcomes = Counter(
        {(kind, status): 0 for kind in QUESTIONS for status in Status.values if status not in UNFINISHED}
    )
    buckets: Counter[tuple[str, int]] = Counter()
    seconds: defaultdict[str, float] = defaultdict(float)
    for tally in Tally.objects.all():
        outcomes[tally.kind, tally.status] += tally.jobs
        buckets[tally.kind, tally.within_ms] += tally.jobs
        seconds[tally.kind] += tally.seconds

    finished = CounterMetricFamily("kubefit_jobs_finished", "Jobs that have ended.", labels=["kind", "status"])
    for labels, jobs in outcomes.items():
        finished.add_metric(labels, jobs)
    yield finished

    durations = HistogramMetricFamily("kubefit_job_duration_seconds", "From a job's start to its end.", labels=["kind"])
    edges = ["+Inf" if ms == claims.LONGER else str(ms / 1000) for ms in claims.DURATION_BUCKETS_MS]
    for kind in QUESTIONS:
        counts = accumulate(buckets[kind, ms] for ms in claims.DURATION_BUCKETS_MS)
        durations.add_metric([kind], list(zip(edges, counts, strict=True)), seconds[kind])
    yield durations
