"""Lets the ReplicaSets of a Deployment share the parts of their views that are equal, which is nearly all of them."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.pod_spec import Container, PodSpec
from kubefit.scheduling.objects.workloads import ReplicaSet
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.manifests.revisions import Revision, with_pod_spec


class Revisions:
    """The last ReplicaSet that was read whole. A dump lists those of one Deployment side by side."""

    def __init__(self) -> None:
        self._likeness = b""
        self._last = ReplicaSet()

    def sharing(self, view: ApiObject, revision: Revision) -> ApiObject:
        """Return an equal view of a ReplicaSet that was read whole, and remember it."""
        shared: ReplicaSet = _sharing(view, self._last)
        self._likeness, self._last = revision.likeness, shared
        return shared

    def read(self, manifest: Manifest, revision: Revision) -> ReplicaSet | None:
        """Return the view of a ReplicaSet, or None if it is invalid or its pod spec differs in more than images."""
        if revision.likeness != self._likeness:
            return None
        last = self._last
        try:
            # A view in place of a mapping is taken as it is.
            view = decode(with_pod_spec(manifest, _with_images(last.spec.template.spec, revision.images)), ReplicaSet)
        except InputError:
            return None
        metadata = replace(
            view.metadata,
            namespace=_shared(view.metadata.namespace, last.metadata.namespace),
            labels=_shared(view.metadata.labels, view.spec.template.metadata.labels),
            owner_references=_shared(view.metadata.owner_references, last.metadata.owner_references),
        )
        return ReplicaSet(metadata, view.spec, _shared(view.status, last.status))


def _with_images(spec: PodSpec, images: list[str]) -> PodSpec:
    left = iter(images)
    containers = _containers(spec.containers, left)
    init_containers = spec.init_containers and _containers(spec.init_containers, left)
    return replace(spec, containers=containers, init_containers=init_containers)


def _containers(containers: tuple[Container, ...], images: Iterator[str]) -> tuple[Container, ...]:
    pairs = zip(containers, images, strict=False)
    return tuple([own if own.image == image else replace(own, image=image) for own, image in pairs])


def _shared(new: Any, old: Any) -> Any:
    return old if new == old else new


def _sharing(new: Any, old: Any) -> Any:
    if type(new) is not type(old):
        return new
    if isinstance(new, Struct):
        return type(new)(*_parts(astuple(new), astuple(old)))
    return tuple(_parts(new, old)) if type(new) is tuple and len(new) == len(old) else new


def _parts(new: tuple[Any, ...], old: tuple[Any, ...]) -> list[Any]:
    return [theirs if own == theirs else _sharing(own, theirs) for own, theirs in zip(new, old, strict=True)]
