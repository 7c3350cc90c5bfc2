"""The table of the kinds that kubefit reads. Reading, scrubbing, syncing and the questions all go by it."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from kubefit.scheduling.objects import autoscalers, policies, volumes, workloads
from kubefit.scheduling.objects.base import ApiObject, Namespace
from kubefit.scheduling.objects.gangs import GANG_KINDS
from kubefit.scheduling.objects.kinds import LABEL, PATH_SEGMENT, SUBDOMAIN, KindSpec
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod_spec import PodManifest
from kubefit.simulator.kinds import fields
from kubefit.simulator.kinds.kueue import KUEUE_KINDS
from kubefit.simulator.kinds.node_pools import NODE_POOL_KINDS

TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"


class SnapshotInfo(ApiObject, frozen=True):
    """What a live sync says about its own snapshot."""

    namespaced = False

    taken_at: Any = None
    server_version: str = ""
    fetched: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    """The custom kinds that the API server could not list."""


@dataclass(frozen=True)
class WorkloadKind(KindSpec):
    """A kind that makes pods. Other code asks these traits, and never which kind a workload is."""

    view: type[workloads.Workload]
    controller: str = "kubefit.simulator.controllers.replicas:ReplicaController"
    """The class that makes its pods. It is named and not imported, because controllers are built on this table."""
    short_name: str = ""
    """As kubectl abbreviates it."""
    scalable: bool = False
    """Whether `replicas` is its count of pods, so that `horizontal` can change it."""
    revision_label: str = ""
    """The label that tells the pods of one template from those of the next."""
    owns_replica_sets: bool = False
    """Whether its pods belong to a ReplicaSet for each template, and are rolled out by `strategy`."""
    has_ordinals: bool = False
    """Whether each pod has a number and claims of its own, and comes back under the same name."""
    one_per_node: bool = False
    """Whether it has a pod on every node that admits one, which goes when the node does."""
    runs_to_completion: bool = False
    runs_on_schedule: bool = False
    """Whether it has pods only now and then, through objects that it makes for each run."""
    counted_by_quotas: bool = True

    @property
    def resource(self) -> str:
        """Return the kind's name in a quota, such as ``deployments.apps``."""
        return f"{self.plural}.{self.group}".rstrip(".")


WORKLOAD_KINDS = (
    WorkloadKind(
        workloads.Deployment, "apps/v1", "deployments", fields.DEPLOYMENT,
        short_name="deploy", scalable=True, revision_label=TEMPLATE_HASH, owns_replica_sets=True,
    ),
    WorkloadKind(
        workloads.StatefulSet, "apps/v1", "statefulsets", fields.STATEFUL_SET, LABEL,
        controller="kubefit.simulator.controllers.stateful_set:StatefulSetController",
        short_name="sts", scalable=True, revision_label=REVISION_HASH, has_ordinals=True,
    ),
    WorkloadKind(
        workloads.DaemonSet, "apps/v1", "daemonsets", fields.DAEMON_SET,
        controller="kubefit.simulator.controllers.daemon_set:DaemonSetController",
        short_name="ds", revision_label=REVISION_HASH, one_per_node=True,
    ),
    WorkloadKind(
        workloads.ReplicaSet, "apps/v1", "replicasets", fields.REPLICA_SET,
        short_name="rs", scalable=True,
    ),
    WorkloadKind(
        workloads.ReplicationController, "v1", "replicationcontrollers", fields.REPLICATION_CONTROLLER,
        short_name="rc", scalable=True,
    ),
    WorkloadKind(workloads.Job, "batch/v1", "jobs", fields.JOB, runs_to_completion=True),
    WorkloadKind(
        workloads.CronJob, "batch/v1", "cronjobs", fields.CRON_JOB,
        SUBDOMAIN._replace(longest=52),  # Its Jobs' names add 11 characters, and must fit in a label.
        short_name="cj", runs_to_completion=True, runs_on_schedule=True,
    ),
)  # fmt: skip

_STORAGE = "storage.k8s.io/v1"
BUILT_IN_KINDS = (
    KindSpec(Namespace, "v1", "namespaces", fields.NAMESPACE, LABEL),
    KindSpec(Node, "v1", "nodes", fields.NODE),
    KindSpec(PodManifest, "v1", "pods", fields.POD),
    KindSpec(workloads.Service, "v1", "services", name_rule=LABEL),
    KindSpec(policies.LimitRange, "v1", "limitranges", fields.LIMIT_RANGE),
    KindSpec(policies.ResourceQuota, "v1", "resourcequotas", fields.RESOURCE_QUOTA),
    KindSpec(volumes.PersistentVolume, "v1", "persistentvolumes", fields.PERSISTENT_VOLUME),
    KindSpec(volumes.PersistentVolumeClaim, "v1", "persistentvolumeclaims", fields.PERSISTENT_VOLUME_CLAIM),
    *WORKLOAD_KINDS,
    KindSpec(autoscalers.HorizontalPodAutoscaler, "autoscaling/v2", "horizontalpodautoscalers", fields.HPA),
    KindSpec(policies.PodDisruptionBudget, "policy/v1", "poddisruptionbudgets", fields.PDB, PATH_SEGMENT),
    KindSpec(policies.PriorityClass, "scheduling.k8s.io/v1", "priorityclasses", fields.PRIORITY_CLASS),
    KindSpec(policies.RuntimeClass, "node.k8s.io/v1", "runtimeclasses", fields.RUNTIME_CLASS),
    KindSpec(volumes.StorageClass, _STORAGE, "storageclasses", fields.STORAGE_CLASS),
    KindSpec(volumes.CSINode, _STORAGE, "csinodes", fields.CSI_NODE),
    KindSpec(volumes.CSIDriver, _STORAGE, "csidrivers", name_rule=PATH_SEGMENT),
    KindSpec(volumes.CSIStorageCapacity, _STORAGE, "csistoragecapacities"),
    KindSpec(volumes.VolumeAttachment, _STORAGE, "volumeattachments"),
    KindSpec(autoscalers.VerticalPodAutoscaler, "autoscaling.k8s.io/v1", "verticalpodautoscalers", custom=True),
    KindSpec(autoscalers.ScaledObject, "keda.sh/v1alpha1", "scaledobjects", custom=True),
    *GANG_KINDS,
    *KUEUE_KINDS,
    *NODE_POOL_KINDS,
    KindSpec(SnapshotInfo, "kubefit.io/v1"),
)

_TRAITS = {kind.kind: kind for kind in WORKLOAD_KINDS}
_NO_TRAITS = WorkloadKind(workloads.Workload, "", counted_by_quotas=False)


def traits_of(kind: str) -> WorkloadKind:
    """Return the entry of a workload kind. A bare pod, or a controller of an unknown kind, has none of the traits."""
    return _TRAITS.get(kind, _NO_TRAITS)


@cache
def all_kinds() -> dict[str, KindSpec]:
    """Return every kind by its name, with those that plugins read."""
    from kubefit.scheduling.plugins.registry import all_plugins  # It imports NumPy, which `--help` should not wait for.

    kinds = {spec.name: spec for spec in BUILT_IN_KINDS}
    return kinds | {
        spec.name: spec for plugin in all_plugins().values() for spec in plugin.kinds if spec.name not in kinds
    }


@lru_cache(maxsize=1024)
@lru_cache(maxsize=1024)
def spec_of(kind: str, api_version: str) -> KindSpec | None:
    """Return the entry for a manifest's `kind` and `apiVersion`, or None if kubefit does not read that kind."""
    group = api_version.rpartition("/")[0]
    spec = all_kinds().get(f"{kind}.{group}") or all_kinds().get(kind)
    return spec if spec and spec.kind == kind and spec.is_served_in(group) else None


def served_kinds() -> list[KindSpec]:
    """Return the kinds that a sync fetches."""
    return [spec for spec in all_kinds().values() if spec.plural]
