"""Validates an object among the apps as the API server does, and in its words."""

from typing import NamedTuple

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.versions import DEFAULT_VERSION, KubernetesVersion
from kubefit.simulator.admission.reading import pod_of, read_written
from kubefit.simulator.admission.validation.objects import object_problems, other_name_problems
from kubefit.simulator.admission.validation.pods import is_valid_resize, pod_problems
from kubefit.simulator.admission.validation.problems import Problem, joined, labels_problems
from kubefit.simulator.admission.validation.versions import found_only_in_pods, problems_under, request_shape_warnings
from kubefit.simulator.admission.validation.workloads import workload_problems
from kubefit.simulator.admission.written import WrittenObject, WrittenPod
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.catalog.objects import api_group, view_of
from kubefit.simulator.kinds import spec_of
from kubefit.simulator.manifests import Manifest

_REMOVED_GROUP_VERSIONS = frozenset(
    """extensions/v1beta1 apps/v1beta1 apps/v1beta2 batch/v1beta1 batch/v2alpha1 policy/v1beta1 autoscaling/v2beta1
    autoscaling/v2beta2 networking.k8s.io/v1beta1 rbac.authorization.k8s.io/v1beta1 rbac.authorization.k8s.io/v1alpha1
    apiextensions.k8s.io/v1beta1 admissionregistration.k8s.io/v1beta1 apiregistration.k8s.io/v1beta1
    scheduling.k8s.io/v1beta1 storage.k8s.io/v1beta1 node.k8s.io/v1beta1 discovery.k8s.io/v1beta1
    certificates.k8s.io/v1beta1 coordination.k8s.io/v1beta1 events.k8s.io/v1beta1 flowcontrol.apiserver.k8s.io/v1beta1
    flowcontrol.apiserver.k8s.io/v1beta2 flowcontrol.apiserver.k8s.io/v1beta3""".split()  # noqa: SIM905
)


class Submission(NamedTuple):
    """An object among the apps, with what the API server finds in it before it looks at the cluster."""

    ref: ObjectRef
    manifest: Manifest
    written: WrittenObject | None = None
    """This is None for a kind without a view, and for a patch."""
    refusal: str | None = None
    warnings: tuple[str, ...] = ()
    pod_problems: tuple[Problem, ...] = ()
    """What the API server finds only once it is asked for the workload's pods."""


def submissions_of(
    catalog: Catalog, *, patches: bool, real_cluster: bool, kubernetes: KubernetesVersion = DEFAULT_VERSION
) -> list[Submission]:
    """Validate the apps. With `patches`, a workload that lacks its selector or images only changes the live one.

    More is excused on a cluster that was written by hand, and so is no `real_cluster`.
    """
    submissions: list[Submission] = []
    for ref, manifest in {**catalog.other_manifests, **catalog.manifests}.items():
        if ref.kind != "Pod" or not manifest["metadata"].get("resourceVersion"):
            read = _read(ref, manifest)
            if read.written is not None and not (submissions and _is_valid_like(read, submissions[-1])):
                read = _validated(read, read.written, catalog.entries.get(ref), patches, real_cluster, kubernetes)
            submissions.append(read)
    return submissions


def invalid(ref: ObjectRef, manifest: Manifest, problems: list[Problem]) -> str:
    """Return the API server's message about an object with these problems."""
    kind = f"{manifest['kind']}.{api_group(manifest)}".rstrip(".")
    return f'{kind} "{ref.name}" is invalid: {joined(problems)}'


def _read(ref: ObjectRef, manifest: Manifest) -> Submission:
    warnings = _unserved_version(manifest)
    if view_of(manifest) is None:
        problems = list(other_name_problems(manifest))
        return Submission(ref, manifest, None, invalid(ref, manifest, problems) if problems else None, warnings)
    try:
        written = read_written(manifest)
    except InputError as error:
        # The value is left out, since scrubbing does not keep it.
        message = f"{ref.kind} cannot be handled as a {ref.kind}: {error.field} has a value of the wrong type"
        return Submission(ref, manifest, None, message, warnings)
    if ref.kind == "Pod" and written.metadata.is_live:
        return Submission(ref, manifest)
    return Submission(ref, manifest, written, None, warnings)


def _is_valid_like(submission: Submission, earlier: Submission) -> bool:
    """Return True for a pod that differs from a valid one only in its name and in sizes that are valid too."""
    pod, valid = submission.written, earlier.written
    if not (isinstance(pod, WrittenPod) and isinstance(valid, WrittenPod)) or earlier.refusal or earlier.warnings:
        return False
    return pod.metadata.labels == valid.metadata.labels and is_valid_resize(valid.spec, pod.spec)


def _validated(
    read: Submission,
    written: WrittenObject,
    entry: object,
    patches: bool,
    real_cluster: bool,
    kubernetes: KubernetesVersion,
) -> Submission:
    read = read._replace(warnings=read.warnings + request_shape_warnings(entry, read.manifest.get("apiVersion")))
    ref, manifest, warnings = read.ref, read.manifest, read.warnings
    problems = list(labels_problems(written.metadata.labels, "metadata.labels"))
    if isinstance(entry, Workload):
        problems += workload_problems(entry, written)
    elif isinstance(written, WrittenPod):
        problems += pod_problems(written.spec, "spec", is_template=False)
    elif isinstance(entry, ApiObject):
        problems += object_problems(entry, written)
    problems, pod = problems_under(kubernetes, problems, entry, written), pod_of(written)
    if not problems and not patches:
        return read
    lacks_image = pod is not None and not all(container.image for container in pod.spec.containers)
    lacks_selector = any(problem.field == "spec.selector" and problem.is_omission for problem in problems)
    is_patch = patches and pod is not None and (lacks_image or lacks_selector or not pod.spec.containers)
    if is_patch:
        problems = [problem for problem in problems if ".resources." in problem.field and not problem.is_omission]
    excused = _excused(problems, entry, pod, real_cluster)
    if excused:
        warnings += (f"The API server would refuse it as it is written ({joined(excused)}). It is taken as a sketch.",)
    problems = [problem for problem in problems if problem not in excused]
    later = found_only_in_pods(kubernetes, problems, entry)
    problems = [problem for problem in problems if problem not in later]
    refusal = invalid(ref, manifest, problems) if problems else None
    in_pods = tuple(problem._replace(field=problem.field.removeprefix("spec.template.")) for problem in later)
    return Submission(ref, manifest, None if is_patch else written, refusal, warnings, in_pods)


def _excused(problems: list[Problem], entry: object, pod: WrittenPod | None, real_cluster: bool) -> list[Problem]:
    """Return the problems that only get a warning. Some do only if the object or its cluster is a sketch anyway."""
    is_sketch = any(problem.in_sketches for problem in problems)

    def is_excused(problem: Problem) -> bool:
        if problem.is_omission and problem.field.endswith(".resources.limits"):
            return is_sketch
        if pod and not pod.spec.restart_policy and problem.field.endswith("spec.restartPolicy"):
            return is_sketch or not real_cluster
        if isinstance(entry, Workload) and entry.spec.volume_claim_templates and problem.text.startswith("Not found"):
            return not real_cluster  # Older API servers did not validate a StatefulSet's template.
        return problem.in_sketches

    return [problem for problem in problems if is_excused(problem)]


def _unserved_version(manifest: Manifest) -> tuple[str, ...]:
    kind, version = manifest["kind"], manifest.get("apiVersion")
    spec = spec_of(kind, str(version or ""))
    if spec and spec.custom:  # Kubernetes' PodGroup has a version that PriorityClass once had.
        return ()
    if not isinstance(version, str) or (kind, version) == ("HorizontalPodAutoscaler", "autoscaling/v1"):
        return ()
    is_other = spec is not None and spec.fields is not None and version != spec.api_version
    if not is_other and version not in _REMOVED_GROUP_VERSIONS:
        return ()
    problem = f'no matches for kind "{kind}" in version "{version[:80]}"'
    return (f"kubectl would refuse it ({problem}). It is taken as {spec.api_version if spec else 'served'}.",)
