"""Tells from a snapshot whether the API server runs the admission plugin ExtendedResourceToleration."""

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import Node, Toleration
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.quantity import is_extended
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.snapshot.ownership import Owners

MANAGED = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/cluster",
    "kubernetes.azure.com/agentpool",
)
"""The node labels of GKE, EKS and AKS, which all turn the plugin on."""


def extended_resource_tolerations(template: PodTemplate) -> list[Toleration]:
    """Return the tolerations that the plugin would give to a pod."""
    if not template.names_a_vendor:
        return []
    resources = (container.resources for container in template.spec.all_containers)
    names = {name for asked in resources for name in (*asked.requests, *asked.limits) if is_extended(name)}
    return [Toleration(name, "Exists", effect="NoSchedule") for name in sorted(names)]


def tolerates_extended_resources(catalog: Catalog, owners: Owners, pods: set[PodTemplate]) -> bool | None:
    """Return whether the plugin is on, or None if neither these pods nor the nodes show it."""
    is_off = False
    for pod in pods:
        if not (tolerations := extended_resource_tolerations(pod)):
            continue
        has = {toleration for toleration in tolerations if toleration in pod.spec.tolerations}
        # A webhook that adds a resource runs after the plugin, so one toleration may be missing though it is on.
        is_off |= not has and pod in catalog.admitted and _asks_by_itself(pod, catalog, owners)
        if (source := _template_owner(pod, catalog, owners)) and has - set(source.spec.template.spec.tolerations):
            return True
    if is_off:
        return False
    return any(key in node.labels for node in catalog.all(Node) for key in MANAGED) or None


def _asks_by_itself(pod: PodTemplate, catalog: Catalog, owners: Owners) -> bool:
    source = _template_owner(pod, catalog, owners)
    return source is None or bool(extended_resource_tolerations(PodTemplate("", {}, source.spec.template.spec)))


def _template_owner(pod: PodTemplate, catalog: Catalog, owners: Owners) -> Workload | None:
    """Return the workload that has the pod's template: its own ReplicaSet, if the snapshot has that."""
    direct = (catalog.entries.get(ObjectRef(owner.kind, pod.namespace, owner.name)) for owner in pod.owners)
    ref = owners.of_template(pod)
    candidates = (*direct, owners.workloads.get(ref) if ref else None)
    return next(
        (found for found in candidates if isinstance(found, Workload) and found.spec.template.spec.containers), None
    )
