"""Whether the input comes from a cluster that runs Koordinator."""

from collections.abc import Iterable

from scheduling.cluster import Cluster
from scheduling.objects.base import ApiObject
from scheduling.objects.kinds import KindSpec
from scheduling.objects.pod import Pod
from scheduling.plugins.koordinator import names
from scheduling.plugins.koordinator.deviceshare.objects import Device
from scheduling.plugins.koordinator.numa.objects import NodeResourceTopology
from scheduling.plugins.koordinator.reservation.objects import Reservation


class NodeMetric(ApiObject, frozen=True):
    namespaced = False


class NodeSLO(NodeMetric, frozen=True):
    pass


class ClusterColocationProfile(ApiObject, frozen=True):
    """Has Koordinator's webhook rewrite the pods that it selects."""

    namespaced = False


KINDS = (
    KindSpec(NodeMetric, "slo.koordinator.sh/v1alpha1"),
    KindSpec(NodeSLO, "slo.koordinator.sh/v1alpha1"),
    KindSpec(ClusterColocationProfile, "config.koordinator.sh/v1alpha1"),
)
"""Only their presence is read."""


def pod_shows_koordinator(pod: Pod) -> bool:
    template = pod.template
    return (
        template.spec.scheduler_name == names.SCHEDULER
        or _any_of_koordinator((*pod.annotations, *template.labels))
        or any(_any_of_koordinator((*c.resources.requests, *c.resources.limits)) for c in template.spec.all_containers)
    )


def cluster_shows_koordinator(cluster: Cluster) -> bool:
    """A bare NodeResourceTopology is no sign, since other schedulers use that kind too."""
    objects = cluster.objects
    return (
        objects.has(Device)
        or objects.has(Reservation)
        or any(objects.has(kind.view) for kind in KINDS)
        or _any_of_koordinator(cluster.nodes.rows)
        or any(_any_of_koordinator((*node.labels, *node.metadata.annotations)) for node in cluster.nodes.nodes)
        or any(_any_of_koordinator(each.metadata.annotations) for each in objects.all(NodeResourceTopology))
    )


def _any_of_koordinator(keys: Iterable[str]) -> bool:
    return f"{names.DOMAIN}/" in " ".join(keys)
