"""A small cluster, and an app to try on it."""

from pathlib import Path

NAME = "example"
CLUSTER = Path(__file__).with_name("cluster.yaml")
APPS = Path(__file__).with_name("shop.yaml")
WASTEFUL = Path(__file__).with_name("wasteful.yaml")
PENDING = Path(__file__).with_name("pending.yaml")


def load() -> None:
    """Store the example cluster, unless a cluster of that name exists."""
    # Imported here so that the paths above can be had without Django.
    from kubefit.workers import clusters

    clusters.get_or_create(NAME, clusters.scrubbed(CLUSTER.read_bytes(), CLUSTER.name))
