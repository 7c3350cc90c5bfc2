"""Refuses a workload's pods for fields that the engine's pod template lacks, such as their security contexts."""

from collections.abc import Callable, Mapping, Sequence

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.objects.base import Namespace, ObjectRef
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.simulator.admission import Refusal
from kubefit.simulator.admission.pod_security import Standard, standard_of, violations
from kubefit.simulator.admission.reading import pod_of, read_written
from kubefit.simulator.admission.validation.problems import Problem, joined
from kubefit.simulator.admission.validation.workloads import replica_problems
from kubefit.simulator.admission.written import WrittenPod
from kubefit.simulator.manifests import Manifest

_UNKNOWN = "Its namespace enforces Pod Security, but the snapshot lacks its template, so its new pods are not checked."
_MADE_BY_OPERATOR = "Its namespace enforces Pod Security, but its operator writes its pods, so they are not checked."


def standard_in(cluster: Cluster, namespace: str, mode: str) -> Standard | None:
    home = cluster.objects.get(Namespace, namespace)
    return standard_of(home.metadata.labels, mode, cluster.kubernetes) if home else None


class PodRules:
    """Pod Security and the validation of pods, for the workloads of a snapshot and those applied over it."""

    def __init__(
        self,
        stored: Mapping[ObjectRef, Manifest],
        applied: Mapping[ObjectRef, WrittenPod],
        problems: Mapping[ObjectRef, Sequence[Problem]] | None = None,
    ) -> None:
        """`problems` are those that validating the applied workloads left for their pods."""
        self._stored, self._applied, self._problems = stored, applied, problems or {}
        self._answers: dict[tuple[ObjectRef, Standard | None], tuple[Refusal | None, str | None]] = {}

    def refusal(self, ref: ObjectRef, cluster: Cluster, warn: Callable[[ObjectRef, str], None]) -> Refusal | None:
        key = ref, standard_in(cluster, ref.namespace, "enforce")
        if key not in self._answers:
            self._answers[key] = self._answer(*key)
        refusal, warning = self._answers[key]
        if warning:
            warn(ref, warning)
        return refusal

    def _answer(self, ref: ObjectRef, standard: Standard | None) -> tuple[Refusal | None, str | None]:
        pod = self._applied.get(ref)
        if pod and (problems := [*self._problems.get(ref, ()), *replica_problems(ref.kind, ref.name, pod)]):
            reason = joined(problems)
            cause = Cause("makes pods that are invalid", f"The API server refuses its pods: {reason}.")
            return Refusal(reason, cause, is_invalid=True), None
        if standard is None:
            return None, None
        if (pod := pod or self._stored_pod(ref)) is None:
            return None, _MADE_BY_OPERATOR if pod_set_of(ref) else _UNKNOWN
        if not (found := violations(pod, standard)):
            return None, None
        detail = f"The namespace {ref.namespace} enforces the Pod Security standard {standard}, against which it has"
        cause = Cause(f"violates Pod Security ({standard.level})", f"{detail} {found}. More nodes would not help.")
        return Refusal(f'violates PodSecurity "{standard}": {found}', cause), None

    def _stored_pod(self, ref: ObjectRef) -> WrittenPod | None:
        try:
            if (pod_set := pod_set_of(ref)) and pod_set.written:
                return pod_of(read_written({"kind": "Pod", "metadata": {}, **pod_set.written}))
            pod = pod_of(read_written(self._stored[ref])) if ref in self._stored else None
        except InputError:
            return None
        # Scrubbing does not keep the security contexts of a pod that an API server has stored.
        return None if pod and ref.kind == "Pod" and pod.metadata.is_live else pod
