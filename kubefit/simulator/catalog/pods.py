"""Converts Pod objects to the engine's pods. Pods that are alike share one template."""

from typing import TypeGuard

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.pod import GENERATED_CLAIMS, Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import PodManifest, PodSpec
from kubefit.scheduling.objects.requests import resizing_containers

_NO_ANNOTATIONS: dict[str, str] = {}


def scheduling_spec(spec: PodSpec) -> PodSpec:
    """Drop the volumes that do not affect scheduling. A token volume's unique name would stop template sharing."""
    return replace(
        spec,
        volumes=tuple(volume for volume in spec.volumes if volume.bears_on_scheduling),
        node_volumes=tuple(volume.name for volume in spec.volumes if volume.empty_dir or volume.host_path),
        memory_volumes=tuple(own.name for own in spec.volumes if own.empty_dir and own.empty_dir.medium == "Memory"),
    )


class PodReader:
    """A converter from Pod objects to the engine's pods, which gives identical pods the same template."""

    def __init__(self, admitted: set[PodTemplate]) -> None:
        self._admitted = admitted
        self._templates: dict[bytes, PodTemplate] = {}
        self._encode = msgspec.msgpack.Encoder(enc_hook=lambda quantity: str(quantity.milli)).encode

    @staticmethod
    def reads(item: ApiObject) -> TypeGuard[PodManifest]:
        return type(item) is PodManifest

    def pod(self, manifest: PodManifest, name: str, namespace: str) -> Pod | None:
        """Return the engine's pod, or None if the pod has finished or is terminating without a node."""
        metadata, spec, status = manifest.metadata, manifest.spec, manifest.status
        terminating = bool(metadata.deletion_timestamp)
        if status.phase in ("Succeeded", "Failed") or (terminating and not spec.node_name):
            return None
        resizing = (
            resizing_containers(spec, status)
            if status.container_statuses or status.init_container_statuses or status.resources
            else {}
        )
        shared = replace(scheduling_spec(spec) if spec.volumes else spec, node_name="")
        live = metadata.is_live
        likeness = self._encode((namespace, metadata.labels, metadata.owner_references, shared, resizing, live))
        template = self._templates.get(likeness)
        if template is None:
            template = PodTemplate(namespace, metadata.labels, shared, metadata.owner_references, resizing)
            self._templates[likeness] = template
            if live:
                self._admitted.add(template)
        annotations = metadata.annotations or _NO_ANNOTATIONS
        if status.resource_claim_statuses and not spec.node_name:
            pairs = (f"{entry.name}={entry.resource_claim_name}" for entry in status.resource_claim_statuses)
            annotations = annotations | {GENERATED_CLAIMS: " ".join(pairs)}
        return Pod(
            name,
            template,
            annotations,
            node=spec.node_name,
            nominated_node=status.nominated_node_name,
            uid=metadata.uid,
            start_time=status.start_time,
            terminating=terminating,
            unready=bool(spec.node_name) and status.is_unready,
            starting=bool(spec.node_name) and status.phase == "Pending",
            fixed_size=status.lacks_resize_support,
        )
