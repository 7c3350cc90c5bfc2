"""Holds manifests that may never be looked at again as bytes, which take a tenth of the memory."""

from collections.abc import Iterator, MutableMapping

import msgspec

from scheduling.objects.base import ObjectRef
from simulator.manifests.names import Manifest


def packed(manifest: Manifest) -> bytes:
    """Return an object that was parsed from text as bytes, without its `managedFields`, which nothing reads."""
    if isinstance(metadata := manifest.get("metadata"), dict) and "managedFields" in metadata:
        manifest = manifest | {"metadata": {key: metadata[key] for key in metadata if key != "managedFields"}}
    # The encoder's own result has room to spare.
    return bytes(memoryview(msgspec.json.encode(manifest)))


def unpacked(data: bytes) -> Manifest:
    manifest: Manifest = msgspec.json.decode(data)
    return manifest


class PackedManifests(MutableMapping[ObjectRef, Manifest]):
    """Manifests by name. While `packs` is set they are held as bytes, which each look-up then decodes."""

    def __init__(self, held: dict[ObjectRef, Manifest | bytes] | None = None) -> None:
        self._held = held or {}
        self.packs = False

    def __getitem__(self, ref: ObjectRef) -> Manifest:
        held = self._held[ref]
        return unpacked(held) if isinstance(held, bytes) else held

    def __setitem__(self, ref: ObjectRef, manifest: Manifest) -> None:
        self._held[ref] = packed(manifest) if self.packs else manifest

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
