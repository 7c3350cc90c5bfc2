"""Which view reads which kind."""

from functools import cache
from typing import Any

from scheduling.errors import InputError
from scheduling.objects import autoscalers, policies, volumes, workloads
from scheduling.objects.base import ApiObject, Namespace
from scheduling.objects.decoding import decode
from scheduling.objects.node import Node
from scheduling.objects.pod_spec import PodManifest
from scheduling.plugins.registry import all_plugins
from simulator.manifests import Manifest, describe


class SnapshotInfo(ApiObject, frozen=True):
    """What a live sync says about its own snapshot."""

    api_groups = ("kubefit.io",)
    namespaced = False

    taken_at: Any = None
    fetched: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    """The custom kinds that the API server could not list."""


_BUILT_IN: tuple[type[ApiObject], ...] = (
    Namespace,
    Node,
    SnapshotInfo,
    autoscalers.HorizontalPodAutoscaler,
    autoscalers.VerticalPodAutoscaler,
    policies.LimitRange,
    policies.PodDisruptionBudget,
    policies.PriorityClass,
    policies.ResourceQuota,
    policies.RuntimeClass,
    volumes.CSIDriver,
    volumes.CSINode,
    volumes.CSIStorageCapacity,
    volumes.PersistentVolume,
    volumes.PersistentVolumeClaim,
    volumes.StorageClass,
    volumes.VolumeAttachment,
    workloads.CronJob,
    workloads.DaemonSet,
    workloads.Deployment,
    workloads.Job,
    workloads.ReplicaSet,
    workloads.ReplicationController,
    workloads.Service,
    workloads.StatefulSet,
)


@cache
def views() -> dict[str, type[ApiObject]]:
    of_plugins = (view for plugin in all_plugins().values() for view in plugin.reads)
    return {view.__name__: view for view in (*of_plugins, *_BUILT_IN)} | {"Pod": PodManifest}


def api_group(manifest: Manifest) -> str:
    return str(manifest.get("apiVersion") or "").rpartition("/")[0]


def view_of(manifest: Manifest) -> type[ApiObject] | None:
    """None for a kind with no bearing on scheduling, and for a custom one that borrows a name, like Volcano's Job."""
    view, group = views().get(manifest["kind"]), api_group(manifest)
    return view if view and (group in view.api_groups or "." not in group) else None


def read_object(manifest: Manifest, view: type[ApiObject], namespace: str) -> ApiObject:
    try:
        if view is workloads.CronJob:
            return _read_cron_job(manifest)
        return decode(_with_label_selector(manifest) if view is workloads.ReplicationController else manifest, view)
    except InputError as error:
        metadata = manifest["metadata"]
        if view.namespaced and not metadata.get("namespace"):
            manifest = manifest | {"metadata": metadata | {"namespace": namespace}}
        raise InputError(error.problem, object=describe(manifest), field=error.field) from None


def _read_cron_job(manifest: Manifest) -> ApiObject:
    spec = decode(manifest.get("spec") or {}, dict[str, Any], field="spec")
    template = decode(spec.get("jobTemplate") or {}, dict[str, Any], field="spec.jobTemplate")
    job = decode(template.get("spec") or {}, dict[str, Any], field="spec.jobTemplate.spec")
    job |= {"suspend": True} if spec.get("suspend") is True else {}
    run = decode(job, workloads.WorkloadSpec, field="spec.jobTemplate.spec")
    return workloads.CronJob(decode(manifest, ApiObject).metadata, run)


def _with_label_selector(manifest: Manifest) -> Manifest:
    """A ReplicationController's selector is bare labels."""
    spec = manifest.get("spec")
    if not isinstance(spec, dict) or spec.get("selector") is None:
        return manifest
    return manifest | {"spec": spec | {"selector": {"matchLabels": spec["selector"]} if spec["selector"] else None}}
