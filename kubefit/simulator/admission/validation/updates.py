"""Finds the immutable fields that an apply would change in a claim, a volume, a class, a quota or a Service."""

from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.policies import PriorityClass, ResourceQuota
from kubefit.scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim, StorageClass
from kubefit.simulator.admission.validation.problems import Problem, Problems, forbidden, invalid_value
from kubefit.simulator.admission.written import (
    WrittenClaim,
    WrittenObject,
    WrittenRuntimeClass,
    WrittenService,
    WrittenStorageClass,
)

_IMMUTABLE = "field is immutable"


def update_problems(old: ApiObject, new: ApiObject, stored: WrittenObject | None, given: WrittenObject) -> Problems:
    """Yield the problems of an update. A field that either side lacks is taken as unchanged.

    An apply keeps what it leaves out, and a snapshot that was written by hand may lack the field.
    """
    match old, new:
        case PersistentVolumeClaim(), PersistentVolumeClaim():
            yield from _claim_problems(old, new, stored)
        case PersistentVolume(), PersistentVolume():
            if _differ(*(volume.spec.csi and volume.attachment for volume in (old, new))):
                yield forbidden(
                    "spec.persistentvolumesource", "spec.persistentvolumesource is immutable after creation"
                )
            if _differ(old.spec.node_affinity.required, new.spec.node_affinity.required):
                yield Problem("nodeAffinity", f"Invalid value: {_IMMUTABLE}")
        case StorageClass(), StorageClass():
            yield from _storage_class_problems(old, new, stored, given)
        case PriorityClass(), PriorityClass():
            if old.value != new.value:
                yield forbidden("value", "may not be changed in an update.")
            if _differ(old.preemption_policy or "PreemptLowerPriority", new.preemption_policy):
                yield invalid_value("preemptionPolicy", new.preemption_policy, _IMMUTABLE)
        case ResourceQuota(), ResourceQuota() if new.spec.scopes and set(old.spec.scopes) != set(new.spec.scopes):
            yield invalid_value("spec.scopes", new.spec.scopes, _IMMUTABLE)
    match stored, given:
        case WrittenRuntimeClass(handler=before), WrittenRuntimeClass(handler=after) if _differ(before, after):
            yield invalid_value("handler", after, _IMMUTABLE)
        case WrittenService(spec=live), WrittenService(spec=wanted) if _differ(live.cluster_ip, wanted.cluster_ip):
            yield invalid_value("spec.clusterIPs[0]", [wanted.cluster_ip], "may not change once set")


def _differ(old: object, new: object) -> bool:
    return bool(old and new and old != new)


def _claim_problems(old: PersistentVolumeClaim, new: PersistentVolumeClaim, stored: WrittenObject | None) -> Problems:
    before, after = old.spec, new.spec
    is_bound = old.is_bound or old.status.phase == "Bound"
    if (
        _differ(before.access_modes, after.access_modes)
        or _differ(before.volume_name, after.volume_name)
        or (None not in (classes := {before.storage_class_name, after.storage_class_name}) and len(classes) > 1)
        or (after.volume_mode == "Block" and before.volume_mode != "Block")
        or (after.selector and after.selector != before.selector)
        or (_differ(old.size, new.size) and old.status.phase and not is_bound)
    ):
        detail = "except resources.requests and volumeAttributesClassName for bound claims"
        yield forbidden("spec", f"spec is immutable after creation {detail}")
    capacity = stored.status.capacity.get("storage") if isinstance(stored, WrittenClaim) else None
    if 0 < new.size < old.size and (capacity is None or new.size <= capacity.value):
        yield forbidden("spec.resources.requests.storage", "field can not be less than status.capacity")


def _storage_class_problems(
    old: StorageClass, new: StorageClass, stored: WrittenObject | None, given: WrittenObject
) -> Problems:
    # The API server always fills in reclaimPolicy. A class without it is a sketch, which may lack its parameters too.
    is_whole = isinstance(stored, WrittenStorageClass) and stored.reclaim_policy
    if is_whole and isinstance(stored, WrittenStorageClass) and isinstance(given, WrittenStorageClass):
        if stored.parameters_digest != given.parameters_digest:
            yield forbidden("parameters", "updates to parameters are forbidden.")
        if _differ(stored.reclaim_policy, given.reclaim_policy):
            yield forbidden("reclaimPolicy", "updates to reclaimPolicy are forbidden.")
    if _differ(old.provisioner, new.provisioner):
        yield forbidden("provisioner", "updates to provisioner are forbidden.")
    if old.volume_binding_mode != new.volume_binding_mode:
        yield invalid_value("volumeBindingMode", new.volume_binding_mode, _IMMUTABLE)
