"""Pod objects to the engine's pods, with one template for all that are alike."""

from typing import TypeGuard

import msgspec
from msgspec.structs import replace

from scheduling.objects.base import ApiObject
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.objects.pod_spec import PodManifest, PodSpec
from scheduling.objects.requests import resizing_containers

_NO_ANNOTATIONS: dict[str, str] = {}


def scheduling_spec(spec: PodSpec) -> PodSpec:
    """Without the volumes that decide nothing. A pod's token volume has a name of its own, and would set it apart."""
    return replace(
        spec,
        volumes=tuple(each for each in spec.volumes if each.bears_on_scheduling),
        node_volumes=tuple(each.name for each in spec.volumes if each.empty_dir or each.host_path),
    )


class PodReader:
    def __init__(self, admitted: set[PodTemplate]) -> None:
        self._admitted = admitted
        self._templates: dict[bytes, PodTemplate] = {}
        self._encode = msgspec.msgpack.Encoder(enc_hook=lambda quantity: str(quantity.milli)).encode

    @staticmethod
    def reads(item: ApiObject) -> TypeGuard[PodManifest]:
        return type(item) is PodManifest

    def pod(self, manifest: PodManifest, name: str, namespace: str) -> Pod | None:
        """None for a pod that holds nothing and never will."""
        metadata, spec, status = manifest.metadata, manifest.spec, manifest.status
        terminating = bool(metadata.deletion_timestamp)
        if status.phase in ("Succeeded", "Failed") or (terminating and not spec.node_name):
            return None
        resizing = (
            resizing_containers(spec, status) if status.container_statuses or status.init_container_statuses else {}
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
        return Pod(
            name,
            template,
            metadata.annotations or _NO_ANNOTATIONS,
            node=spec.node_name,
            nominated_node=status.nominated_node_name,
            uid=metadata.uid,
            start_time=status.start_time,
            terminating=terminating,
        )
