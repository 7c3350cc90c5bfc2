"""Defaults and binds a new PersistentVolumeClaim, before any pod that uses it is scheduled."""

from collections.abc import Iterable

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.node import ZONE
from kubefit.scheduling.objects.volumes import ClaimTemplate, PersistentVolume, PersistentVolumeClaim, StorageClass
from kubefit.scheduling.plugins.volumes.matching import OpenVolumes, bind, provision


def claim_from(template: ClaimTemplate, namespace: str, name: str) -> PersistentVolumeClaim:
    return PersistentVolumeClaim(replace(template.metadata, namespace=namespace, name=name), template.spec)


def with_default_class(claim: PersistentVolumeClaim, objects: ObjectStore) -> PersistentVolumeClaim:
    """Return the claim with the newest default StorageClass if it names none. An explicit empty name stays."""
    if claim.class_name or claim.spec.storage_class_name is not None:
        return claim
    newest = objects.derived(StorageClass, _newest_default)
    return replace(claim, spec=replace(claim.spec, storage_class_name=newest.name)) if newest else claim


def _newest_default(classes: list[StorageClass]) -> StorageClass | None:
    defaults = sorted((default for default in classes if default.is_default), key=lambda default: default.name)
    return max(defaults, key=lambda default: default.metadata.creation_timestamp or "", default=None)


def attached_to_one_node(names: Iterable[str], namespace: str, objects: ObjectStore) -> list[str]:
    """Return the named claims that only one node can mount. The scheduler does not check that."""
    claims = (objects.get(PersistentVolumeClaim, name, namespace) for name in names)
    return [claim.name for claim in claims if claim and claim.spec.access_modes == ("ReadWriteOnce",)]


def bind_at_once(claim: PersistentVolumeClaim, cluster: Cluster) -> tuple[list[ApiObject], str | None]:
    """Return the claim, its volume if it is bound without waiting for a pod, and any warning."""
    storage_class = cluster.objects.get(StorageClass, claim.class_name)
    if claim.spec.volume_name:
        named = cluster.objects.get(PersistentVolume, claim.spec.volume_name)
        owner = named.spec.claim_ref if named else None
        free = owner is None or (owner.namespace, owner.name) == (claim.namespace, claim.name)
        return bind(claim, named) if named and free else [claim], None
    if storage_class and storage_class.waits_for_consumer:
        return [claim], None
    if volume := cluster.ledger(OpenVolumes).best(claim):
        return bind(claim, volume), None
    if storage_class is None:
        lacking = f"the StorageClass {claim.class_name}" if claim.class_name else "a default StorageClass"
        return [claim], f"Its claims need {lacking}, which the snapshot lacks. {how_to_fetch('storageclasses,pv')}"
    if not storage_class.provisions:
        return [claim], None
    warning = None
    if cluster.nodes.label(ZONE).size > 2:
        warning = (
            f"The StorageClass {storage_class.name} binds immediately, so its provisioner may tie each new volume to a "
            "zone of its own choosing. The answer assumes that the volume can be reached from wherever the pod goes."
        )
    return bind(claim, provision(claim, storage_class, storage_class.allowed_nodes)), warning
