"""Defines the database tables. The models only hold and decode data; `workers` decides when it may change."""

import uuid
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from kubefit.simulator.store import packing


class Snapshot(models.Model):
    """An immutable list of scrubbed manifests, stored once however many clusters and jobs use it."""

    digest = models.CharField(primary_key=True, max_length=64)
    format = models.PositiveSmallIntegerField()
    size = models.BigIntegerField(help_text="Bytes of JSON, unpacked.")
    used_at = models.DateTimeField(default=timezone.now, help_text="When it was last stored, or left by a cluster.")
    data = models.BinaryField()

    @staticmethod
    def of(packed: packing.PackedList) -> "Snapshot":
        return Snapshot(digest=packed.digest, format=packing.FORMAT, size=packed.size, data=packed.data)

    @staticmethod
    def keep(packed: packing.PackedList) -> None:
        if not Snapshot.objects.filter(pk=packed.digest).update(used_at=timezone.now()):
            Snapshot.objects.bulk_create([Snapshot.of(packed)], ignore_conflicts=True)

    def manifests(self) -> Iterator[dict[str, Any]]:
        """Yield the objects, which share their equal parts and must not be changed."""
        return packing.unpack_manifests(self.data, self.format)


class Cluster(models.Model):
    """A stored cluster: its name, its latest snapshot and any simulated nodes."""

    name = models.CharField(primary_key=True, max_length=253)
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    added = models.ForeignKey(Snapshot, models.PROTECT, related_name="+", null=True, help_text="Simulated nodes.")
    snapshot_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    format = models.PositiveSmallIntegerField()
    packed_overview = models.BinaryField()

    class Meta:
        ordering = ["name"]
        default_permissions = ()
        permissions = [("change_clusters", "Can create, change and delete clusters")]

    @property
    def digests(self) -> tuple[str, ...]:
        return tuple(digest for digest in (self.snapshot_id, self.added_id) if digest)

    @property
    def overview(self) -> dict[str, Any]:
        """Return the counts of `objects` by kind and of simulated nodes in `nodeGroups`, and the first `warnings`."""
        overview: dict[str, Any] = packing.unpack(self.packed_overview, self.format)
        return overview


class Status(models.TextChoices):
    """The status of a job."""

    QUEUING = "queuing"
    PROCESSING = "processing"
    SUCCEED = "succeed"  # It fits.
    FAILED = "failed"  # It does not fit.
    STOPPED = "stopped"  # There is no answer.


UNFINISHED = (Status.QUEUING, Status.PROCESSING)


class JobManager(models.Manager["Job"]):
    """The default manager of jobs, which loads a job's request and context only when they are read."""

    def get_queryset(self) -> models.QuerySet["Job"]:
        return super().get_queryset().defer("packed_request", "packed_context")


class Job(models.Model):
    """One submitted request, with its status, its progress and the lease of the worker that runs it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    kind = models.CharField(max_length=32)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, related_name="+", null=True)
    parent = models.ForeignKey(
        "self", models.CASCADE, related_name="+", null=True, help_text="The job of which this one explains a pod."
    )
    standing_check = models.ForeignKey(
        "Check", models.SET_NULL, related_name="runs", null=True, help_text="The check of which this is a run."
    )
    callback_url = models.TextField(null=True)
    # A name, not a key: a job outlives its cluster.
    cluster = models.CharField(max_length=253, null=True)
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+", null=True)
    added = models.ForeignKey(Snapshot, models.PROTECT, related_name="+", null=True)
    overlay = models.ForeignKey(Snapshot, models.PROTECT, related_name="+", null=True)
    snapshot_at = models.DateTimeField(null=True)
    idempotency_key = models.CharField(max_length=64, null=True, unique=True, help_text="Hashed with the owner.")
    fingerprint = models.CharField(max_length=64, help_text="Tells a repeat from another request with the same key.")

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUING)
    verdict = models.CharField(max_length=16, null=True, help_text="That of its report.")
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    summary = models.TextField(null=True)
    error = models.TextField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    sent_at = models.DateTimeField(help_text="When its id last went to the broker.")
    attempts = models.PositiveSmallIntegerField(default=0)
    claim = models.UUIDField(null=True, help_text="Only the attempt that holds this may write.")
    lease_until = models.DateTimeField(null=True)
    worker = models.CharField(max_length=300, null=True)

    format = models.PositiveSmallIntegerField()
    packed_context = models.BinaryField()
    packed_request = models.BinaryField()

    objects = JobManager()

    class Meta:
        default_permissions = ()
        permissions = [("manage_jobs", "Can stop and delete other users' jobs")]
        indexes = [
            models.Index(fields=["status", "sent_at"], name="job_by_status"),
            models.Index(fields=["created_at"], name="job_by_age"),
            models.Index(fields=["cluster", "created_at"], name="job_by_cluster"),
            models.Index(fields=["status", "owner", "created_at"], name="job_by_turn"),
            models.Index(fields=["owner", "started_at"], name="job_by_last_start"),
        ]

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def answered(self) -> bool:
        return self.status in (Status.SUCCEED, Status.FAILED)

    @property
    def labels(self) -> dict[str, str]:
        return {label.key: label.value for label in self.label_rows.all()}

    @property
    def request(self) -> dict[str, Any]:
        """Return the submitted request, scrubbed and without `cluster` and `snapshot`."""
        request: dict[str, Any] = packing.unpack(self.packed_request, self.format)
        return request

    @property
    def context(self) -> dict[str, Any]:
        """Return the data that the submitter stored for its own later use. The simulator never sees it."""
        context: dict[str, Any] = packing.unpack(self.packed_context, self.format)
        return context


class JobLabel(models.Model):
    """One label of a job. It has a row so that the list of jobs can be filtered by an index."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="label_rows")
    key = models.CharField(max_length=253)
    value = models.CharField(max_length=253)

    class Meta:
        default_permissions = ()
        ordering = ["key"]
        indexes = [models.Index(fields=["key", "value"], name="label_by_text")]

    @staticmethod
    def attach(job: Job, labels: dict[str, str]) -> None:
        JobLabel.objects.bulk_create([JobLabel(job=job, key=key, value=value) for key, value in labels.items()])


class Check(models.Model):
    """A saved question about a stored cluster, which is asked again whenever that cluster changes."""

    name = models.CharField(primary_key=True, max_length=253)
    kind = models.CharField(max_length=32)
    cluster = models.CharField(max_length=253, db_index=True, help_text="A name, since a check outlives its cluster.")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, related_name="+", null=True)
    labels = models.JSONField(default=dict)
    callback_url = models.TextField(null=True)
    overlay = models.ForeignKey(Snapshot, models.PROTECT, related_name="+", null=True)
    fingerprint = models.CharField(max_length=64, help_text="Of the question. Its runs have the same one.")
    format = models.PositiveSmallIntegerField()
    packed_request = models.BinaryField()

    verdict = models.CharField(max_length=16, null=True)
    summary = models.TextField(null=True)
    error = models.TextField(null=True, help_text="Why it has no verdict.")
    changed_at = models.DateTimeField(null=True, help_text="When its verdict last changed.")

    class Meta:
        ordering = ["name"]
        default_permissions = ()
        permissions = [("change_checks", "Can create, change and delete checks")]

    @property
    def request(self) -> dict[str, Any]:
        request: dict[str, Any] = packing.unpack(self.packed_request, self.format)
        return request


class Callback(models.Model):
    """A POST that is still to be delivered. It is stored in the transaction of the event that it tells of."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    url = models.TextField()
    body = models.TextField()
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()


class Secret(models.Model):
    """A secret that the service made up, and that all its processes share."""

    name = models.CharField(primary_key=True, max_length=32)
    value = models.TextField()

    class Meta:
        default_permissions = ()


SNAPSHOT_FIELDS: tuple[tuple[type[models.Model], str], ...] = (
    (Cluster, "snapshot"),
    (Cluster, "added"),
    (Job, "snapshot"),
    (Job, "added"),
    (Job, "overlay"),
    (Check, "overlay"),
)
"""Every field that refers to a snapshot."""


class JobReport(models.Model):
    """A job's report. The lists that grow with the cluster are kept apart, so that polling a job never reads them."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    format = models.PositiveSmallIntegerField()
    body = models.BinaryField()
    nodes = models.BinaryField()
    placements = models.BinaryField()
    explanations = models.BinaryField(null=True, help_text="All of them, where the body has only the first.")


class Worker(models.Model):
    """A process that runs jobs. It counts as alive while it keeps updating `seen_at`."""

    name = models.CharField(primary_key=True, max_length=300, help_text="host:pid")
    seen_at = models.DateTimeField()
    preloaded = models.CharField(max_length=64, null=True, help_text="The last snapshot that it read ahead of a job.")

    class Meta:
        default_permissions = ()


class Tally(models.Model):
    """Running totals of finished jobs. Metrics cannot count the jobs themselves, which retention removes."""

    kind = models.CharField(max_length=32)
    status = models.CharField(max_length=16, choices=Status)
    within_ms = models.BigIntegerField(help_text="The upper edge of the duration's bucket.")
    jobs = models.BigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["kind", "status", "within_ms"], name="one_tally_a_bucket")]


class Token(models.Model):
    """A user's API token, of which only the id and a hash are stored."""

    id = models.CharField(primary_key=True, max_length=16, help_text="The token's public part.")
    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()


class FailedLogin(models.Model):
    """A login attempt whose password was wrong, or is still being checked."""

    user = models.CharField(max_length=64, help_text="A hash of the name given, which may be a mistyped password.")
    address = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()
