"""Reads the local volumes that a pod asks for, by its annotation or by claims."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.decoding import decode_annotation
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim, StorageClass
from kubefit.scheduling.objects.workloads import StatefulSet
from kubefit.scheduling.plugins.open_local.objects import POD_STORAGE, PROVISIONERS, PodStorage, VolumeEntry

LVM = "lvm"
MEDIA = ("ssd", "hdd")
KINDS = ("LVM", "SSD", "HDD")

_KIND_OF_CLASS = {"open-local-lvm": "LVM", "yoda-lvm-default": "LVM"} | {
    f"{family}-{form}-{medium}": medium.upper()
    for family in ("open-local", "yoda")
    for form in ("device", "mountpoint")
    for medium in MEDIA
}


class LocalVolume(NamedTuple):
    """One local volume that a pod needs."""

    size: int
    medium: str
    """Either ``lvm``, or the medium of the whole disk that it takes."""
    group: str = ""
    """The volume group that it must come from, if any."""


def entries_of(pod: Pod) -> tuple[VolumeEntry, ...]:
    """Return all entries of the pod's annotation, including those of a kind that is skipped."""
    text = pod.annotations.get(POD_STORAGE)
    return () if text is None else entries_in(text, pod.title)


def entries_in(text: str, title: str) -> tuple[VolumeEntry, ...]:
    try:
        return _parsed(text)
    except InputError as error:
        raise InputError(error.problem, object=title, field=error.field) from None


def own_entries(pod: Pod, objects: ObjectStore) -> Sequence[VolumeEntry]:
    """Return the annotation's entries or, without one, those of its StatefulSet's templates that have no claim."""
    kind, _, name = pod.workload
    owner = objects.get(StatefulSet, name, pod.namespace) if kind == "StatefulSet" else None
    if owner is None or POD_STORAGE in pod.annotations:
        return entries_of(pod)
    entries = (
        entry_for(PersistentVolumeClaim(template.metadata, template.spec), objects)
        for template in owner.spec.volume_claim_templates
        if not objects.get(PersistentVolumeClaim, f"{template.metadata.name}-{pod.name}", pod.namespace)
    )
    return [entry for entry in entries if entry]


def annotation_of(entries: Iterable[VolumeEntry]) -> str:
    volumes = [{"size": str(entry.size.value), "kind": entry.kind, "scName": entry.sc_name} for entry in entries]
    return msgspec.json.encode({"volumes": volumes}).decode()


def entry_for(claim: PersistentVolumeClaim, objects: ObjectStore) -> VolumeEntry | None:
    """Return the claim as an entry, or None if its class is not Open-Local's by name or by provisioner."""
    kind = _KIND_OF_CLASS.get(claim.class_name)
    found = objects.get(StorageClass, claim.class_name)
    if kind is None and found and found.provisioner in PROVISIONERS:
        volume_type = found.parameters.get("volumeType")
        if volume_type == "LVM":
            kind = "LVM"
        elif volume_type in ("Device", "MountPoint") and found.parameters.get("mediaType") in MEDIA:
            kind = found.parameters["mediaType"].upper()
    size = claim.size or claim.spec.resources.limits.get("storage", Quantity(0)).value
    return VolumeEntry(Quantity(size * 1000), kind, claim.class_name) if kind else None


def unbound_claims(pod: Pod, objects: ObjectStore) -> Iterator[tuple[PersistentVolumeClaim, VolumeEntry]]:
    """Yield the pod's local claims that have no volume yet."""
    for name in dict.fromkeys(pod.claim_names):
        claim = objects.get(PersistentVolumeClaim, name, pod.namespace)
        if claim and not claim.spec.volume_name and (entry := entry_for(claim, objects)):
            yield claim, entry


def is_lvm(entry: VolumeEntry) -> bool:
    return _KIND_OF_CLASS.get(entry.sc_name, entry.kind) == "LVM"


def resolved(entries: Iterable[VolumeEntry], objects: ObjectStore) -> tuple[LocalVolume, ...]:
    """Turn entries into volumes by their StorageClass. If that is missing or names no medium, the kind decides."""
    volumes = []
    for entry in entries:
        if entry.kind in KINDS:
            found = objects.get(StorageClass, entry.sc_name)
            parameters = found.parameters if found else {}
            if is_lvm(entry):
                volumes.append(LocalVolume(entry.size.value, LVM, parameters.get("vgName", "")))
            else:
                media = parameters.get("mediaType"), entry.kind.lower(), _KIND_OF_CLASS.get(entry.sc_name, "").lower()
                volumes.append(LocalVolume(entry.size.value, next(medium for medium in media if medium in MEDIA)))
    return tuple(volumes)


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[VolumeEntry, ...]:
    return decode_annotation(text, PodStorage, object="", key=POD_STORAGE).volumes
