"""The fields of a workload that the API server does not let an update change."""

from typing import Any

from kubefit.scheduling.objects.volumes import BETA_CLASS, ClaimTemplate
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.kinds import traits_of

POD_IS_FIXED = (
    "spec: Forbidden: pod updates may not change fields other than `spec.containers[*].image`,"
    "`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing "
    "tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"
)
_STATEFUL_SET_IS_FIXED = (
    "spec: Forbidden: updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', "
    "'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are "
    "forbidden"
)


def immutable_change(live: Workload, new: Workload, *, template_changes: bool) -> str | None:
    """Return the API server's message if it refuses this update."""
    traits, field = traits_of(live.kind), None
    changes_selector = set(live.selector.requirements) != set(new.selector.requirements)
    if traits.has_ordinals:
        if changes_selector or _changes_stateful_set(live, new):
            return invalid(live.kind, live.name, _STATEFUL_SET_IS_FIXED)
    elif traits.runs_to_completion:
        field = _fixed_field_of_job(live, new, template_changes)
    elif changes_selector and traits.group:  # A ReplicationController's selector can change.
        field = "selector"
    return field and invalid(live.kind, live.name, f"spec.{field}: Invalid value: field is immutable")


def invalid(kind: str, name: str, problem: str) -> str:
    group = traits_of(kind).group
    return f'{kind}{group and "."}{group} "{name}" is invalid: {problem}'


def _changes_stateful_set(live: Workload, new: Workload) -> bool:
    def claim(template: ClaimTemplate) -> Any:
        metadata = template.metadata
        return metadata.name, metadata.labels, metadata.annotations.get(BETA_CLASS), template.spec

    old, spec = live.spec, new.spec
    return (
        old.pod_management_policy != spec.pod_management_policy
        or bool(old.service_name and spec.service_name and old.service_name != spec.service_name)
        or [*map(claim, old.volume_claim_templates)] != [*map(claim, spec.volume_claim_templates)]
    )


def _fixed_field_of_job(live: Workload, new: Workload, template_changes: bool) -> str | None:
    old, spec = live.spec, new.spec
    # A Job that waits may be told where to run, as a queue does when it admits one.
    is_redirected = old.suspend and [(own.image, own.resources) for own in old.template.spec.containers] == [
        (own.image, own.resources) for own in spec.template.spec.containers
    ]
    is_elastic = spec.completion_mode == "Indexed" and spec.completions == spec.parallelism
    if old.completion_mode != spec.completion_mode:
        return "completionMode"
    if (spec.completions or 1) != (old.completions or 1) and not is_elastic:
        return "completions"
    return "template" if template_changes and not is_redirected else None
