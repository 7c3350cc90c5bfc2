"""Reads what users send into a flat list of Kubernetes objects, as plain JSON data."""

from simulator.manifests.lists import looks_like_manifests, read_manifests
from simulator.manifests.names import Manifest, describe
from simulator.manifests.spelling import misspellings
from simulator.manifests.text import read_documents

__all__ = [
    "Manifest",
    "describe",
    "looks_like_manifests",
    "misspellings",
    "read_documents",
    "read_manifests",
]
