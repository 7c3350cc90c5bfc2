"""Validates workloads: their selectors, templates and strategies, and the settings of Jobs and CronJobs."""

import re
from functools import cache
from zoneinfo import available_timezones

from kubefit.scheduling.objects.workloads import (
    DaemonSet,
    Deployment,
    Job,
    ReplicationController,
    StatefulSet,
    Workload,
)
from kubefit.simulator.admission.validation.pods import claim_problems, pod_problems
from kubefit.simulator.admission.validation.problems import (
    Problem,
    Problems,
    dns_label_problems,
    forbidden,
    invalid_value,
    labels_problems,
    negatives,
    percentage_problems,
    required,
    selector_problems,
    unsupported,
    value_problems,
)
from kubefit.simulator.admission.validation.schedules import schedule_problem
from kubefit.simulator.admission.written import (
    WrittenCronJob,
    WrittenCronJobSpec,
    WrittenObject,
    WrittenPod,
    WrittenWorkload,
    WrittenWorkloadSpec,
)

_LONGEST_HASH = 10
_time_zones = cache(available_timezones)


def workload_problems(workload: Workload, written: WrittenObject) -> Problems:
    path = "spec"
    if isinstance(written, WrittenCronJob):
        yield from _cron_job_problems(written.spec)
        path, written = "spec.jobTemplate.spec", written.spec.job_template
    assert isinstance(written, WrittenWorkload)
    spec = written.spec
    yield from _selector_problems(workload, path)
    yield from labels_problems(spec.template.metadata.labels, f"{path}.template.labels")
    claims = [claim.metadata.name for claim in workload.spec.volume_claim_templates]
    yield from pod_problems(spec.template.spec, f"{path}.template.spec", is_template=True, claims=claims)
    if isinstance(workload, Job):
        yield from _job_problems(workload, spec, path)
        return
    yield from unsupported("spec.template.spec.restartPolicy", spec.template.spec.restart_policy, "Always")
    if spec.template.spec.active_deadline_seconds is not None:
        kind = "ReplicaSet" if isinstance(workload, Deployment) else workload.kind
        detail = f"activeDeadlineSeconds in {kind} is not Supported"
        yield forbidden("spec.template.spec.activeDeadlineSeconds", detail)
    yield from negatives("spec", minReadySeconds=spec.min_ready_seconds)
    if isinstance(workload, Deployment):
        yield from _deployment_problems(workload, spec)
    elif isinstance(workload, StatefulSet):
        yield from _stateful_set_problems(workload, spec)
    elif isinstance(workload, DaemonSet):
        yield from _daemon_set_problems(workload, spec)


def replica_problems(kind: str, name: str, template: WrittenPod) -> Problems:
    """Yield the problems that the API server finds only in a workload's pods, and not in the workload."""
    if kind == "StatefulSet":
        # Its pods get the label controller-revision-hash, whose value is its name and a hash.
        yield from value_problems("metadata.labels", f"{name}-{'x' * _LONGEST_HASH}")
    for index, container in enumerate(template.spec.containers):
        if container.image != container.image.strip():
            detail = "must not have leading or trailing whitespace"
            yield invalid_value(f"spec.containers[{index}].image", container.image, detail)


def _selector_problems(workload: Workload, path: str) -> Problems:
    selector, labels = workload.spec.selector, workload.spec.template.metadata.labels
    if selector is None:
        if not isinstance(workload, Job | ReplicationController):
            yield required("spec.selector").excused()
        return
    yield from selector_problems(selector, f"{path}.selector")
    if not workload.selector.requirements and not isinstance(workload, Job):
        yield invalid_value("spec.selector", {}, f"empty selector is invalid for {workload.kind.lower()}")
    if not workload.selector.matches(labels):
        detail = "`selector` does not match template `labels`"
        yield invalid_value(f"{path}.template.metadata.labels", labels or None, detail)


def _is_zero(value: int | str | None) -> bool:
    return value is not None and not int(str(value).rstrip("%"))


def _deployment_problems(deployment: Deployment, spec: WrittenWorkloadSpec) -> Problems:
    strategy, path = deployment.spec.strategy, "spec.strategy.rollingUpdate"
    rolling = strategy.rolling_update
    yield from unsupported("spec.strategy", strategy.type, "Recreate", "RollingUpdate")
    if strategy.type == "Recreate" and spec.strategy.rolling_update:
        yield forbidden(path, "may not be specified when strategy `type` is 'Recreate'")
    elif _is_zero(rolling.max_surge) and _is_zero(rolling.max_unavailable):
        yield invalid_value(f"{path}.maxUnavailable", rolling.max_unavailable, "may not be 0 when `maxSurge` is 0")
    yield from percentage_problems(f"{path}.maxUnavailable", rolling.max_unavailable)
    yield from negatives("spec", revisionHistoryLimit=spec.revision_history_limit)
    if (deadline := spec.progress_deadline_seconds) <= spec.min_ready_seconds:
        yield invalid_value("spec.progressDeadlineSeconds", deadline, "must be greater than minReadySeconds")


def _stateful_set_problems(stateful_set: StatefulSet, spec: WrittenWorkloadSpec) -> Problems:
    kind, path = stateful_set.spec.update_strategy.type, "spec.updateStrategy"
    if kind == "Recreate":
        yield invalid_value(path, {"Type": kind, "RollingUpdate": None}, "must be 'RollingUpdate' or 'OnDelete'")
    elif kind == "OnDelete" and spec.update_strategy.rolling_update:
        yield Problem(f"{path}.rollingUpdate", "Invalid value: only allowed for updateStrategy 'RollingUpdate'")
    if spec.service_name:
        yield from dns_label_problems("spec.serviceName", spec.service_name)
    for index, claim in enumerate(stateful_set.spec.volume_claim_templates):
        yield from claim_problems(claim.spec, f"spec.volumeClaimTemplates[{index}].spec")


def _daemon_set_problems(daemon_set: DaemonSet, spec: WrittenWorkloadSpec) -> Problems:
    strategy, path = daemon_set.spec.update_strategy, "spec.updateStrategy.rollingUpdate"
    yield from unsupported("spec.updateStrategy", strategy.type, "RollingUpdate", "OnDelete")
    yield from negatives("spec", revisionHistoryLimit=spec.revision_history_limit)
    if strategy.type != "RollingUpdate":
        return
    surge, unavailable = strategy.rolling_update.max_surge or 0, strategy.rolling_update.max_unavailable
    yield from percentage_problems(f"{path}.maxUnavailable", unavailable)
    yield from percentage_problems(f"{path}.maxSurge", surge)
    if _is_zero(surge) and _is_zero(unavailable):
        yield required(f"{path}.maxUnavailable", "cannot be 0 when maxSurge is 0")
    elif not _is_zero(surge) and not _is_zero(unavailable):
        yield invalid_value(f"{path}.maxSurge", surge, "may not be set when maxUnavailable is non-zero")


def _job_problems(job: Job, spec: WrittenWorkloadSpec, path: str) -> Problems:
    policy, field = spec.template.spec.restart_policy, f"{path}.template.spec.restartPolicy"
    if policy in ("", "Always"):
        yield required(field, 'valid values: "OnFailure", "Never"')
    elif spec.pod_failure_policy and policy != "Never":
        yield invalid_value(field, policy, 'only "Never" is supported when podFailurePolicy is specified')
    if job.spec.selector and not spec.manual_selector and not job.metadata.is_live:
        yield Problem(f"{path}.selector", "Invalid value: `selector` will be auto-generated", in_sketches=True)
    if not spec.manual_selector:
        yield from value_problems("spec.template.labels", job.name if not job.metadata.generate_name else "")
    yield from negatives(
        path,
        activeDeadlineSeconds=spec.active_deadline_seconds,
        backoffLimit=spec.backoff_limit,
        ttlSecondsAfterFinished=spec.ttl_seconds_after_finished,
        backoffLimitPerIndex=spec.backoff_limit_per_index,
        maxFailedIndexes=spec.max_failed_indexes,
    )
    yield from unsupported(f"{path}.completionMode", spec.completion_mode, "NonIndexed", "Indexed")
    replacements = ("Failed",) if spec.pod_failure_policy else ("Failed", "TerminatingOrFailed")
    yield from unsupported(f"{path}.podReplacementPolicy", spec.pod_replacement_policy, *replacements)
    yield from _index_problems(job, spec, path)


def _index_problems(job: Job, spec: WrittenWorkloadSpec, path: str) -> Problems:
    if spec.max_failed_indexes is not None and spec.backoff_limit_per_index is None:
        yield required(f"{path}.backoffLimitPerIndex", "when maxFailedIndexes is specified")
    if spec.completion_mode != "Indexed":
        if (limit := spec.backoff_limit_per_index) is not None:
            yield invalid_value(f"{path}.backoffLimitPerIndex", limit, "requires indexed completion mode")
        if spec.success_policy:
            yield Problem(f"{path}.successPolicy", "Invalid value: requires indexed completion mode")
    elif job.spec.completions is None:
        # A Job that states neither gets one completion. A CronJob's template is not defaulted.
        if spec.parallelism is not None or path != "spec":
            yield required(f"{path}.completions", "when completion mode is Indexed")
    elif path == "spec" and not re.fullmatch(r"[^.]{1,63}", last := f"{job.name}-{max(job.spec.completions - 1, 0)}"):
        yield invalid_value("metadata.name", job.name, f"will not able to create pod with invalid DNS label: {last}")


def _cron_job_problems(spec: WrittenCronJobSpec) -> Problems:
    if not spec.schedule:
        yield required("spec.schedule").excused()
    elif problem := schedule_problem(spec.schedule):
        yield invalid_value("spec.schedule", spec.schedule, problem)
    # A machine without a time zone database cannot tell.
    if spec.time_zone is not None and _time_zones() and spec.time_zone not in _time_zones():
        yield invalid_value("spec.timeZone", spec.time_zone, f"unknown time zone {spec.time_zone[:80]}")
    yield from unsupported("spec.concurrencyPolicy", spec.concurrency_policy, "Allow", "Forbid", "Replace")
    yield from negatives(
        "spec",
        startingDeadlineSeconds=spec.starting_deadline_seconds,
        successfulJobsHistoryLimit=spec.successful_jobs_history_limit,
        failedJobsHistoryLimit=spec.failed_jobs_history_limit,
    )
