"""Finds the version of Kubernetes that a snapshot shows, and what in it that version or kubefit does not follow."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.requests import WHOLE_POD
from kubefit.scheduling.objects.volumes import CSIDriver, PersistentVolumeClaim
from kubefit.scheduling.objects.workloads import DaemonSet, Workload
from kubefit.scheduling.versions import DEFAULT_VERSION, Behavior, KubernetesVersion, nearest_release, parse_version
from kubefit.simulator.admission.gated_fields import COMPARISONS
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.kinds import SnapshotInfo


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
        # A DaemonSet's template decides which nodes get a pod at all.
        can_wait = isinstance(entry, Pod | Workload) and not isinstance(entry, DaemonSet)
        for value in values if entry is not None else ():
            if value.is_seen_by_other_pods or not can_wait:
                yield Notice(ref, value.message, unmodelled=True)


def gates_in_use(catalog: Catalog, kubernetes: KubernetesVersion) -> Iterator[Notice]:
    """Yield a notice for each gate that is off here, though a stored field that could change the answer needs it."""
    for gate, (sign, is_shown_by) in _SIGNS_OF_GATES.items():
        if not kubernetes.has(gate) and is_shown_by(catalog):
            message = (
                f"{sign}, which has no effect in Kubernetes {kubernetes.name} while this gate is off. "
                "If the cluster has it on, set featureGates or kubernetesVersion."
            )
            yield Notice(f"FeatureGate/{gate}", message, unmodelled=True)


# An API server drops each of these fields while its gate is off, so a stored one shows that the gate is or was on.
_SIGNS_OF_GATES: dict[str, tuple[str, Callable[[Catalog], bool]]] = {
    "PodLevelResources": (
        "A stored pod has a pod-level request",
        lambda catalog: any(template.spec.resources.requests for template in catalog.admitted),
    ),
    "InPlacePodLevelResourcesVerticalScaling": (
        "A pod has a pod-level resize in progress",
        lambda catalog: any(WHOLE_POD in pod.template.resizing for pod in catalog.all(Pod)),
    ),
    COMPARISONS: (
        "A DaemonSet has a toleration with Gt or Lt",
        lambda catalog: any(
            toleration.compares for own in catalog.all(DaemonSet) for toleration in own.spec.template.spec.tolerations
        ),
    ),
    "VolumeAttributesClass": (
        "A stored claim that is not yet bound has a volumeAttributesClassName",
        lambda catalog: any(
            claim.spec.volume_attributes_class_name and claim.metadata.is_live and not claim.spec.volume_name
            for claim in catalog.all(PersistentVolumeClaim)
        ),
    ),
    "VolumeLimitScaling": (
        "A stored CSIDriver has preventPodSchedulingIfMissing",
        lambda catalog: any(
            driver.spec.prevent_pod_scheduling_if_missing and driver.metadata.is_live
            for driver in catalog.all(CSIDriver)
        ),
    ),
}


def held_nominations(pending: list[Pod], kubernetes: KubernetesVersion) -> Iterator[Notice]:
    for pod in pending if kubernetes.has(Behavior.GATED_PODS_KEEP_NOMINATION) else ():
        if pod.nominated_node and pod.template.spec.scheduling_gates:
            message = f"While it is gated, pods of no higher priority must leave it room on {pod.nominated_node}."
            yield Notice(pod.ref, f"{message} Here they may take that room.", unmodelled=True)
