"""Finds the version of Kubernetes that a snapshot shows, and what in it that version or kubefit does not follow."""

from collections.abc import Iterator
from typing import NamedTuple

from scheduling.notices import Notice
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.objects.workloads import Workload
from scheduling.versions import DEFAULT_VERSION, Behavior, KubernetesVersion, nearest_release, parse_version
from simulator.catalog import Catalog
from simulator.kinds import SnapshotInfo


class StatedVersion(NamedTuple):
    """A version as a request or a snapshot gives it, which may be outside the modelled ones."""

    number: tuple[int, int]
    source: str
    """The words that come before the number in a sentence."""


def version_in(catalog: Catalog) -> StatedVersion | None:
    """Return the synced server's version, or else the newest kubelet's."""
    for info in catalog.all(SnapshotInfo):
        if number := parse_version(info.server_version):
            return StatedVersion(number, "The API server runs")
    # A virtual kubelet gives its own version, not the cluster's.
    written = {node.status.node_info.kubelet_version for node in catalog.all(Node) if not node.is_virtual}
    newest = max(filter(None, map(parse_version, written)), default=None)
    return newest and StatedVersion(newest, "The newest kubelet runs")


def release_of(stated: StatedVersion | None) -> str:
    return nearest_release(stated.number) if stated else DEFAULT_VERSION.name


def newer_values_in(catalog: Catalog) -> Iterator[Notice]:
    """Yield the values that are unknown here and could change any answer. The others wait until their pod is placed."""
    for ref, values in catalog.newer_values.items():
        entry = catalog.entries[ref]
        for value in values if entry is not None else ():
            if value.is_seen_by_other_pods or not isinstance(entry, Pod | Workload):
                yield Notice(ref, value.message, unmodelled=True)


def gates_in_use(catalog: Catalog, kubernetes: KubernetesVersion) -> Iterator[Notice]:
    """Yield a notice if an API server stored pod-level resources that this version does not count."""
    if not kubernetes.has("PodLevelResources") and any(map(_has_pod_level_requests, catalog.admitted)):
        message = (
            f"Stored pods have pod-level resources, which Kubernetes {kubernetes.name} drops unless this gate is on. "
            "They are not counted. If the cluster has it on, set it in featureGates."
        )
        yield Notice("FeatureGate/PodLevelResources", message, unmodelled=True)


def _has_pod_level_requests(template: PodTemplate) -> bool:
    return bool(template.spec.resources.requests)


def held_nominations(pending: list[Pod], kubernetes: KubernetesVersion) -> Iterator[Notice]:
    for pod in pending if kubernetes.has(Behavior.GATED_PODS_KEEP_NOMINATION) else ():
        if pod.nominated_node and pod.template.spec.scheduling_gates:
            message = f"While it is gated, pods of no higher priority must leave it room on {pod.nominated_node}."
            yield Notice(pod.ref, f"{message} Here they may take that room.", unmodelled=True)
