"""Holds manifests that may never be looked at again as bytes, which take a small part of the memory."""

import zlib
from collections.abc import Iterator, MutableMapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.simulator.manifests.names import Manifest
from kubefit.simulator.manifests.revisions import Revision, pod_spec_of, with_images, with_pod_spec

_BATCH_BYTES = 2**17


def without_managed_fields(manifest: Manifest) -> Manifest:
    """Return the object without its `managedFields`, which nothing reads and which may be half of it."""
    if isinstance(metadata := manifest.get("metadata"), dict) and "managedFields" in metadata:
        return manifest | {"metadata": {key: metadata[key] for key in metadata if key != "managedFields"}}
    return manifest


def packed(manifest: Manifest) -> bytes:
    """Return an object that was parsed from text as bytes, without its `managedFields`."""
    # The encoder's own result has room to spare.
    return bytes(memoryview(msgspec.json.encode(without_managed_fields(manifest))))


def unpacked(data: bytes) -> Manifest:
    manifest: Manifest = msgspec.json.decode(data)
    return manifest


class _Batch:
    """Packed manifests that are compressed together once there are enough, since neighbours are much alike."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._size = 0
        self._compressed = b""

    @property
    def is_full(self) -> bool:
        return bool(self._compressed)

    def add(self, line: bytes) -> int:
        """Return the manifest's index."""
        index = len(self._lines)
        self._lines.append(line)
        self._size += len(line)
        if self._size >= _BATCH_BYTES:
            self._compressed, self._lines = zlib.compress(b"\n".join(self._lines), 1), []
        return index

    def __getitem__(self, index: int) -> bytes:
        return (_lines_of(self._compressed) if self.is_full else self._lines)[index]


@lru_cache(maxsize=2)
def _lines_of(compressed: bytes) -> list[bytes]:
    return zlib.decompress(compressed).split(b"\n")


class _Packed(NamedTuple):
    batch: _Batch
    line: int
    first_revision: "_Packed | None" = None
    """If this is set, the line has only a list of images in place of its pod spec, and the rest is in that one."""

    def manifest(self) -> Manifest:
        manifest = unpacked(self.batch[self.line])
        if self.first_revision is None:
            return manifest
        return with_pod_spec(manifest, with_images(pod_spec_of(self.first_revision.manifest()), pod_spec_of(manifest)))


class PackedManifests(MutableMapping[ObjectRef, Manifest]):
    """Manifests by name. While `packs` is set they are held as bytes, which each look-up then decodes."""

    def __init__(self, held: dict[ObjectRef, Manifest | _Packed] | None = None) -> None:
        self._held = held or {}
        self._batch = _Batch()
        self._likeness = b""
        self._first_revision: _Packed | None = None
        self.packs = False

    def add_revision(self, ref: ObjectRef, manifest: Manifest, revision: Revision) -> None:
        """Pack a ReplicaSet, without what its pod spec has in common with those before it."""
        if revision.likeness == self._likeness:
            self._held[ref] = self._pack(with_pod_spec(manifest, revision.images), self._first_revision)
        else:
            self._held[ref] = self._first_revision = self._pack(manifest)
            self._likeness = revision.likeness

    def _pack(self, manifest: Manifest, first_revision: _Packed | None = None) -> _Packed:
        if self._batch.is_full:
            self._batch = _Batch()
        return _Packed(self._batch, self._batch.add(packed(manifest)), first_revision)

    def __getitem__(self, ref: ObjectRef) -> Manifest:
        held = self._held[ref]
        return held.manifest() if isinstance(held, _Packed) else held

    def __setitem__(self, ref: ObjectRef, manifest: Manifest) -> None:
        self._held[ref] = self._pack(manifest) if self.packs else manifest

    def __delitem__(self, ref: ObjectRef) -> None:
        del self._held[ref]

    def __contains__(self, ref: object) -> bool:
        return ref in self._held

    def __iter__(self) -> Iterator[ObjectRef]:
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)

    def __or__(self, other: "PackedManifests") -> "PackedManifests":
        return PackedManifests(self._held | other._held)
