"""Reads what users send into a flat list of Kubernetes objects, as plain JSON data."""

from simulator.manifests.files import ManifestStream, read_documents, read_manifests, stream_file, stream_manifests
from simulator.manifests.lists import looks_like_manifests
from simulator.manifests.names import Manifest, describe
from simulator.manifests.spelling import misspellings

__all__ = [
    "Manifest",
    "ManifestStream",
    "describe",
    "looks_like_manifests",
    "misspellings",
    "read_documents",
    "read_manifests",
    "stream_file",
    "stream_manifests",
]
