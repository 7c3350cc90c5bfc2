"""A small cluster, and an app to try on it."""

from pathlib import Path

from simulator.manifests import read_manifests
from simulator.store.models import Cluster
from workers import clusters

NAME = "example"
CLUSTER = Path(__file__).with_name("cluster.yaml")
APPS = Path(__file__).with_name("shop.yaml")


def load() -> Cluster:
    """Stores the cluster, unless there is one of its name already."""
    return clusters.get_or_create(NAME, read_manifests(CLUSTER.read_bytes(), CLUSTER.name))
