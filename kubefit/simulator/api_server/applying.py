"""Applies the apps' objects, and records those that the API server would not store."""

from collections import Counter
from collections.abc import Sequence

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import DEFAULT_NAMESPACE, ApiObject, Namespace, ObjectRef
from kubefit.scheduling.objects.policies import PriorityClass, ResourceQuota
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim, StorageClass
from kubefit.simulator.admission.counts import resource_of, usage_of
from kubefit.simulator.admission.pod_rules import PodRules, standard_in
from kubefit.simulator.admission.pod_security import violations
from kubefit.simulator.admission.reading import pod_of, read_written
from kubefit.simulator.admission.resource_claims import claim_problems
from kubefit.simulator.admission.validation import Submission, invalid
from kubefit.simulator.admission.validation.updates import update_problems
from kubefit.simulator.admission.written import WrittenObject, WrittenPod, WrittenStorageClass
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.catalog.objects import view_of
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.manifests.hooks import hook_of

_NO_EXPANSION = (
    "only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize"
)


def apply_apps(server: ApiServer, objects: Sequence[ApiObject], submissions: Sequence[Submission]) -> None:
    """Store those of the objects that the API server accepts. The others go into the history's `refusals`."""
    _Apply(server, objects).run(submissions)


def not_stored(message: str) -> Failure:
    """Return why a workload that the API server refused with this message has no pods."""
    cause = Cause("is refused by the API server", "The API server would not store it, so more nodes would not help.")
    return Failure.before_filters(message, cause)


class _Apply:
    """One `kubectl apply`. Namespaces and quotas go first, so that they hold for the other objects."""

    def __init__(self, server: ApiServer, objects: Sequence[ApiObject]) -> None:
        self._server, self._history, self._catalog = server, server.history, server.snapshot.catalog
        self._objects = {applied.ref: applied for applied in objects}
        self._taken_as_existing: Counter[tuple[str, str]] = Counter()

    def run(self, submissions: Sequence[Submission]) -> None:
        server, refusals = self._server, self._history.refusals
        for is_first in (True, False):
            for submission in submissions:
                if _goes_first(submission.ref) == is_first:
                    self._admit(submission)
            batch = [new for ref, new in self._objects.items() if _goes_first(ref) == is_first and ref not in refusals]
            if batch or not is_first:
                server.apply(batch)
        pods = {given.ref: pod for given in submissions if given.ref not in refusals and (pod := pod_of(given.written))}
        server.pod_rules = PodRules(
            self._catalog.templates, pods, {given.ref: given.pod_problems for given in submissions}
        )
        for ref, pod in pods.items():
            self._warn_of_pod(ref, pod)

    def _admit(self, submission: Submission) -> None:
        ref = submission.ref
        for warning in submission.warnings:
            self._history.warn(ref, warning)
        message = (
            submission.refusal
            or self._namespace_refusal(submission)
            or self._update_refusal(submission)
            or self._claim_refusal(submission)
            or self._count_refusal(submission)
        )
        if not message:
            return
        self._history.refusals[ref] = message
        if ref not in self._catalog.entries:
            self._server.bar(ref, not_stored(message))

    def _namespace_refusal(self, submission: Submission) -> str | None:
        ref, objects = submission.ref, self._server.cluster.objects
        if not ref.namespace or not view_of(submission.manifest) or ref in self._catalog.entries:
            return None
        home = objects.get(Namespace, ref.namespace)
        if home and home.metadata.deletion_timestamp:
            reason = f"unable to create new content in namespace {home.name} because it is being terminated"
            return _forbidden(submission, reason)
        is_listed = (
            home or ref.namespace == DEFAULT_NAMESPACE or ObjectRef("Namespace", "", ref.namespace) in self._objects
        )
        if not is_listed and self._server.snapshot.objects.has(Namespace):
            message = (
                "It is in neither the snapshot nor the apps, and is taken to exist. Nothing is created without it."
            )
            self._history.warn(ObjectRef("Namespace", "", ref.namespace), message)
        return None

    def _update_refusal(self, submission: Submission) -> str | None:
        ref = submission.ref
        if ref not in self._catalog.other_manifests or ref not in self._objects or submission.written is None:
            return None
        if hook_of(submission.manifest):
            return None  # A hook is deleted and created again.
        new = self._objects[ref]
        if (old := self._server.snapshot.objects.get(type(new), ref.name, ref.namespace)) is None:
            return None
        if problems := list(update_problems(old, new, self._stored(ref), submission.written)):
            return invalid(ref, submission.manifest, problems)
        if isinstance(old, PersistentVolumeClaim) and isinstance(new, PersistentVolumeClaim) and new.size > old.size:
            return self._expansion_refusal(submission, old, new)
        return None

    def _expansion_refusal(
        self, submission: Submission, old: PersistentVolumeClaim, new: PersistentVolumeClaim
    ) -> str | None:
        server, class_ref = self._server, ObjectRef(StorageClass.__name__, "", old.class_name)
        stored = None if class_ref in self._objects else self._stored(class_ref)
        # A class without a reclaimPolicy is a sketch, which may have left out allowVolumeExpansion too.
        if isinstance(stored, WrittenStorageClass) and stored.reclaim_policy and not stored.allow_volume_expansion:
            return _forbidden(submission, _NO_EXPANSION)
        refusal = server.admission.claim_refusal(new) or server.quotas.charge_expansion(old, new.size)
        return refusal and _forbidden(submission, refusal.reason)

    def _claim_refusal(self, submission: Submission) -> str | None:
        cluster, new = self._server.cluster, self._objects.get(submission.ref)
        problems = list(claim_problems(new, cluster.objects, cluster.kubernetes)) if new else []
        return invalid(submission.ref, submission.manifest, problems) if problems else None

    def _count_refusal(self, submission: Submission) -> str | None:
        """Charge an object to the quotas on counts. Workloads, pods and claims are charged as they are stored."""
        ref, quotas = submission.ref, self._server.quotas
        if ref.kind == PersistentVolumeClaim.__name__ or not quotas.limit(ref.namespace):
            return None
        if ref.kind == "Pod" or traits_of(ref.kind).counted_by_quotas:
            return None
        usage, resource = usage_of(submission.manifest), resource_of(submission.manifest)
        if stored := self._catalog.other_manifests.get(ref):
            refusal = quotas.charge_usage(ref.namespace, usage - usage_of(stored))
            return refusal and _forbidden(submission, refusal.reason)
        if (refusal := quotas.charge_usage(ref.namespace, usage)) is None:
            return None
        message = _forbidden(submission, refusal.reason)
        if self._taken_as_existing[ref.namespace, resource] >= self._unlisted(ref.namespace, resource):
            return message
        self._taken_as_existing[ref.namespace, resource] += 1
        doubt = f"The snapshot does not list the {resource} that the quota counts, so it is taken to be one of them."
        self._history.leave_out(ref, f"{doubt} If it is new, it is refused: {message}")
        return None

    def _unlisted(self, namespace: str, resource: str) -> int:
        """Return how many more objects of a resource a quota's status counts than the snapshot has."""
        quotas = self._server.snapshot.objects.by_namespace(ResourceQuota).get(namespace, ())
        names = resource, f"count/{resource}"
        used = [quota.status.used[name].value for quota in quotas for name in names if name in quota.status.used]
        others = self._catalog.other_manifests.items()
        listed = sum(ref.namespace == namespace and resource_of(manifest) == resource for ref, manifest in others)
        return max(used, default=0) - listed

    def _stored(self, ref: ObjectRef) -> WrittenObject | None:
        manifest = self._catalog.other_manifests.get(ref)
        try:
            return read_written(manifest) if manifest and view_of(manifest) else None
        except InputError:
            return None

    def _warn_of_pod(self, ref: ObjectRef, pod: WrittenPod) -> None:
        objects = self._server.cluster.objects
        standard = standard_in(self._server.cluster, ref.namespace, "warn")
        if standard and (found := violations(pod, standard)):
            self._history.warn(ref, f'It would violate PodSecurity "{standard}": {found}.')
        stated, name = pod.spec.priority, pod.spec.priority_class_name
        if stated is None or (name and not objects.get(PriorityClass, name)):
            return
        if stated != (computed := self._server.admission.priority_of(name)):
            reason = (
                f"the integer value of priority ({stated}) must not be provided in pod spec; "
                f"priority admission controller computed {computed} from the given PriorityClass name"
            )
            self._history.warn(ref, f"The API server would refuse its pods ({reason}). The stated priority is used.")


def _goes_first(ref: ObjectRef) -> bool:
    return ref.kind in (Namespace.__name__, ResourceQuota.__name__)


def _forbidden(submission: Submission, reason: str) -> str:
    return f'{resource_of(submission.manifest)} "{submission.ref.name}" is forbidden: {reason}'
