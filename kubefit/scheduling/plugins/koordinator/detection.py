"""Detects whether the input comes from a cluster that runs Koordinator."""

from collections.abc import Iterable

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import Device
from kubefit.scheduling.plugins.koordinator.numa.objects import NodeResourceTopology
from kubefit.scheduling.plugins.koordinator.reservation.objects import Reservation


class NodeMetric(ApiObject, frozen=True):
    """A Koordinator NodeMetric."""

    namespaced = False


class NodeSLO(NodeMetric, frozen=True):
    """A Koordinator NodeSLO."""


class ClusterColocationProfile(ApiObject, frozen=True):
    """A Koordinator ClusterColocationProfile, which makes its webhook rewrite the pods that it selects."""

    namespaced = False


KINDS = (
    KindSpec(NodeMetric, "slo.koordinator.sh/v1alpha1"),
    KindSpec(NodeSLO, "slo.koordinator.sh/v1alpha1"),
    KindSpec(ClusterColocationProfile, "config.koordinator.sh/v1alpha1"),
)
"""The kinds of which only the presence is read."""


def pod_shows_koordinator(pod: Pod) -> bool:
    template = pod.template
    return (
        template.spec.scheduler_name == names.SCHEDULER
        or _any_of_koordinator((*pod.annotations, *template.labels))
        or any(_any_of_koordinator((*c.resources.requests, *c.resources.limits)) for c in template.spec.all_containers)
    )


def cluster_shows_koordinator(cluster: Cluster) -> bool:
    """Return whether the cluster runs Koordinator. A bare NodeResourceTopology does not count: others use it too."""
    objects = cluster.objects
    return (
        objects.has(Device)
        or objects.has(Reservation)
        or any(objects.has(kind.view) for kind in KINDS)
        or _any_of_koordinator(cluster.nodes.rows)
        or any(_any_of_koordinator((*node.labels, *node.metadata.annotations)) for node in cluster.nodes.nodes)
        or any(_any_of_koordinator(report.metadata.annotations) for report in objects.all(NodeResourceTopology))
    )


def _any_of_koordinator(keys: Iterable[str]) -> bool:
    return f"{names.DOMAIN}/" in " ".join(keys)
