"""The kinds that bear on scheduling: where the API serves each, and how to know one that does not say its kind."""

import re
from typing import NamedTuple

from simulator.manifests.names import Manifest


class Resource(NamedTuple):
    kind: str
    api_version: str
    plural: str
    custom: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


RESOURCES = (
    Resource("Namespace", "v1", "namespaces"),
    Resource("Node", "v1", "nodes"),
    Resource("Pod", "v1", "pods"),
    Resource("Service", "v1", "services"),
    Resource("ReplicationController", "v1", "replicationcontrollers"),
    Resource("LimitRange", "v1", "limitranges"),
    Resource("ResourceQuota", "v1", "resourcequotas"),
    Resource("PersistentVolume", "v1", "persistentvolumes"),
    Resource("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
    Resource("Deployment", "apps/v1", "deployments"),
    Resource("ReplicaSet", "apps/v1", "replicasets"),
    Resource("StatefulSet", "apps/v1", "statefulsets"),
    Resource("DaemonSet", "apps/v1", "daemonsets"),
    Resource("Job", "batch/v1", "jobs"),
    Resource("CronJob", "batch/v1", "cronjobs"),
    Resource("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers"),
    Resource("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
    Resource("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"),
    Resource("RuntimeClass", "node.k8s.io/v1", "runtimeclasses"),
    Resource("StorageClass", "storage.k8s.io/v1", "storageclasses"),
    Resource("CSINode", "storage.k8s.io/v1", "csinodes"),
    Resource("CSIDriver", "storage.k8s.io/v1", "csidrivers"),
    Resource("CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities"),
    Resource("VolumeAttachment", "storage.k8s.io/v1", "volumeattachments"),
    Resource("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", "verticalpodautoscalers", custom=True),
    Resource("Device", "scheduling.koordinator.sh/v1alpha1", "devices", custom=True),
    Resource("Reservation", "scheduling.koordinator.sh/v1alpha1", "reservations", custom=True),
    Resource("NodeResourceTopology", "topology.node.k8s.io/v1alpha1", "noderesourcetopologies", custom=True),
    Resource("NodeLocalStorage", "csi.aliyun.com/v1alpha1", "nodelocalstorages", custom=True),
)
BY_KIND = {resource.kind: resource for resource in RESOURCES}
_BY_PLURAL = {resource.plural: resource for resource in RESOURCES}

_SELF_LINK = re.compile(
    r"/(?:api|apis(?=/[^/]+/))/(?P<version>v1|[^/]+/[^/]+)(?:/namespaces/[^/]+)?/(?P<plural>[^/]+)(?:/[^/]*)?"
)
# Fields that no other built-in kind has together.
_TELLTALES = (
    ("Node", "status.allocatable"),
    ("Node", "status.nodeInfo"),
    ("Pod", "spec.containers"),
    ("CronJob", "spec.jobTemplate"),
    ("Deployment", "spec.template spec.strategy"),
    ("StatefulSet", "spec.template spec.serviceName"),
    ("StatefulSet", "spec.template spec.podManagementPolicy"),
    ("DaemonSet", "spec.template status.desiredNumberScheduled"),
    ("Job", "spec.template spec.backoffLimit"),
    ("PersistentVolume", "spec.accessModes spec.capacity"),
    ("PersistentVolumeClaim", "spec.accessModes spec.resources"),
)


def type_from_link(manifest: Manifest) -> Manifest | None:
    """The ``apiVersion`` and ``kind`` that an object's or a list's ``selfLink`` points at."""
    metadata = manifest.get("metadata")
    link = metadata.get("selfLink") if isinstance(metadata, dict) else None
    found = _SELF_LINK.fullmatch(link) if isinstance(link, str) else None
    if found and (resource := _BY_PLURAL.get(found["plural"])):
        return {"apiVersion": found["version"], "kind": resource.kind}
    return None


def type_from_shape(manifest: Manifest) -> Manifest | None:
    """The ``apiVersion`` and ``kind`` of an object whose fields leave no doubt."""
    for kind, paths in _TELLTALES:
        if all(_has(manifest, *path.split(".")) for path in paths.split()):
            return {"apiVersion": BY_KIND[kind].api_version, "kind": kind}
    return None


def _has(manifest: Manifest, section: str, field: str) -> bool:
    return isinstance(manifest.get(section), dict) and field in manifest[section]
