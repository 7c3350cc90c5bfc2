"""Reads what users send into a flat list of Kubernetes objects, as plain JSON data."""

from kubefit.simulator.manifests.files import (
    ManifestStream,
    read_documents,
    read_manifests,
    stream_file,
    stream_manifests,
)
from kubefit.simulator.manifests.lists import looks_like_manifests
from kubefit.simulator.manifests.names import Manifest, describe
from kubefit.simulator.manifests.spelling import misspellings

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
