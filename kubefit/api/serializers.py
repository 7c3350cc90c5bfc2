"""Serializes jobs and clusters for API responses."""

from typing import Any, get_args

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from kubefit.api.schema import COUNTS, REMARKS, nullable, ref
from kubefit.simulator.schema.report import Verdict
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import UNFINISHED, Check, Cluster, Job, Status
from kubefit.workers.check_runs import runs_of


class ProgressSerializer(serializers.Serializer[Job]):
    """A job's progress: how much of its work is done, out of the total."""

    done = serializers.IntegerField()
    total = serializers.IntegerField()


class JobListingSerializer(serializers.Serializer[Job]):
    """A job without its report."""

    id = serializers.UUIDField()
    url = serializers.SerializerMethodField()
    kind = serializers.CharField()
    cluster = serializers.CharField(allow_null=True)
    owner = serializers.CharField(allow_null=True)
    labels = serializers.DictField(child=serializers.CharField())
    check = serializers.CharField(source="standing_check_id", allow_null=True)
    snapshotAt = serializers.DateTimeField(source="snapshot_at", allow_null=True)
    status = serializers.ChoiceField(Status.values)
    verdict = serializers.ChoiceField(get_args(Verdict), allow_null=True)
    progress = ProgressSerializer(source="*")
    createdAt = serializers.DateTimeField(source="created_at")
    startedAt = serializers.DateTimeField(source="started_at", allow_null=True)
    finishedAt = serializers.DateTimeField(source="finished_at", allow_null=True)
    summary = serializers.CharField(allow_null=True)
    error = serializers.CharField(allow_null=True)

    def get_url(self, job: Job) -> str:
        return str(self.context["request"].build_absolute_uri(reverse("job", args=[job.pk])))


class JobSerializer(JobListingSerializer):
    """A job with its report, which is null until the job has an answer."""

    report = serializers.SerializerMethodField()

    @extend_schema_field(nullable(ref("Report")))
    def get_report(self, job: Job) -> dict[str, Any] | None:
        return reports.body(job)


class ClusterSerializer(serializers.Serializer[Cluster]):
    """A stored cluster, with its object counts, simulated node groups and warnings."""

    name = serializers.CharField()
    url = serializers.SerializerMethodField()
    snapshotAt = serializers.DateTimeField(source="snapshot_at")
    updatedAt = serializers.DateTimeField(source="updated_at")
    nodes = serializers.SerializerMethodField()
    pods = serializers.SerializerMethodField()
    objects = serializers.SerializerMethodField()
    nodeGroups = serializers.SerializerMethodField()
    warnings = serializers.SerializerMethodField()

    def get_url(self, cluster: Cluster) -> str:
        return str(self.context["request"].build_absolute_uri(reverse("cluster", args=[cluster.name])))

    def get_nodes(self, cluster: Cluster) -> int:
        return int(cluster.overview["objects"].get("Node", 0))

    def get_pods(self, cluster: Cluster) -> int:
        return int(cluster.overview["objects"].get("Pod", 0))

    @extend_schema_field(COUNTS)
    def get_objects(self, cluster: Cluster) -> Any:
        return cluster.overview["objects"]

    @extend_schema_field(COUNTS)
    def get_nodeGroups(self, cluster: Cluster) -> Any:
        return cluster.overview["nodeGroups"]

    @extend_schema_field(REMARKS)
    def get_warnings(self, cluster: Cluster) -> Any:
        return cluster.overview["warnings"]


class CheckListingSerializer(serializers.Serializer[Check]):
    """A standing check. `job` is its last run that has ended, or else its first run."""

    name = serializers.CharField()
    url = serializers.SerializerMethodField()
    kind = serializers.CharField()
    cluster = serializers.CharField()
    owner = serializers.CharField(allow_null=True)
    labels = serializers.DictField(child=serializers.CharField())
    verdict = serializers.ChoiceField(get_args(Verdict), allow_null=True)
    summary = serializers.CharField(allow_null=True)
    error = serializers.CharField(allow_null=True)
    changedAt = serializers.DateTimeField(source="changed_at", allow_null=True)
    running = serializers.SerializerMethodField()
    job = serializers.SerializerMethodField()

    def get_url(self, check: Check) -> str:
        return str(self.context["request"].build_absolute_uri(reverse("check", args=[check.name])))

    def get_running(self, check: Check) -> bool:
        return runs_of(check).filter(status__in=UNFINISHED).exists()

    @extend_schema_field(nullable(ref("JobListing")))
    def get_job(self, check: Check) -> Any:
        job = runs_of(check).exclude(status__in=UNFINISHED).first() or runs_of(check).first()
        return job and JobListingSerializer(job, context=self.context).data


class CheckSerializer(CheckListingSerializer):
    """A standing check with its question, and with the runs that it has kept, newest first."""

    request = serializers.DictField()
    history = serializers.SerializerMethodField()

    @extend_schema_field(JobListingSerializer(many=True))
    def get_history(self, check: Check) -> Any:
        runs: Any = runs_of(check).select_related("owner").prefetch_related("label_rows")
        return JobListingSerializer(runs, many=True, context=self.context).data
