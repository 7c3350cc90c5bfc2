"""Splits a ReplicaSet's pod spec into its images and the rest, which a Deployment's revisions often have in common."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple

from msgspec.msgpack import encode

from kubefit.simulator.manifests.names import Manifest

CONTAINER_LISTS = ("containers", "initContainers")


class Revision(NamedTuple):
    """The pod spec of a ReplicaSet."""

    likeness: bytes
    """The spec without its images. Unlike ==, the bytes tell true from 1."""
    images: list[str]


def revision_of(manifest: Manifest) -> Revision | None:
    """Return None if the ReplicaSet is malformed, or a container has no image."""
    try:
        spec = pod_spec_of(manifest)
        images = [container["image"] for key in CONTAINER_LISTS for container in spec.get(key, ())]
        "".join(images)  # Each must be a string.
        return Revision(encode(with_images(spec, repeat(""))), images)
    except (AttributeError, KeyError, TypeError, OverflowError, UnicodeEncodeError):
        return None


def pod_spec_of(workload: Manifest) -> Any:
    return workload["spec"]["template"]["spec"]


def with_pod_spec(workload: Manifest, pod_spec: Any) -> Manifest:
    spec = workload["spec"]
    return workload | {"spec": spec | {"template": spec["template"] | {"spec": pod_spec}}}


def with_images(spec: dict[str, Any], images: Iterable[str]) -> dict[str, Any]:
    """Return a pod spec with these images, of which the last are for its init containers."""
    spec, left = spec.copy(), iter(images)
    for key in CONTAINER_LISTS:
        if containers := spec.get(key):
            spec[key] = [container | {"image": next(left)} for container in containers]
    return spec
