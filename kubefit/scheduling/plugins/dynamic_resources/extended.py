"""Extended resources that a DeviceClass provides, on nodes where no device plugin does."""

from collections.abc import Collection, Iterator, Mapping

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_spec import Container
from kubefit.scheduling.objects.quantity import MAX_AMOUNT
from kubefit.scheduling.plugins.dynamic_resources.objects import DeviceClass, ExactRequest
from kubefit.scheduling.plugins.dynamic_resources.requests import Wanted, choice_of
from kubefit.scheduling.plugins.dynamic_resources.rules import Rules, rules_of
from kubefit.scheduling.versions import KubernetesVersion

ENTRY = "<extended-resources>"
"""What reports call the claim that the scheduler makes for a pod's extended resources."""
IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"


def providers(objects: ObjectStore, kubernetes: KubernetesVersion) -> Mapping[str, DeviceClass]:
    """Return the class behind each extended resource."""
    if not objects.has(DeviceClass) or not rules_of(kubernetes).extended_resources:
        return {}
    return objects.derived(DeviceClass, _by_resource)


def _by_resource(classes: list[DeviceClass]) -> dict[str, DeviceClass]:
    """Of two classes for one resource, the newer wins, and then the first by name."""
    ranked = sorted(classes, key=lambda known: known.name, reverse=True)
    ranked.sort(key=lambda known: known.metadata.creation_timestamp or "~")
    named = {known.spec.extended_resource_name: known for known in ranked if known.spec.extended_resource_name}
    return named | {IMPLICIT_PREFIX + known.name: known for known in classes}


def asked_by(template: PodTemplate, objects: ObjectStore, kubernetes: KubernetesVersion) -> dict[str, DeviceClass]:
    """Return those of the pod's resources that NodeResourcesFit may leave to DRA, each with its class."""
    if not (classes := providers(objects, kubernetes)):
        return {}
    return {name: classes[name] for name, amount in template.requests.items() if amount and name in classes}


def provided_to(template: PodTemplate, objects: ObjectStore, kubernetes: KubernetesVersion) -> dict[str, DeviceClass]:
    """Return the resources that the pod asks for and for which it may be given devices, each with its class."""
    classes = asked_by(template, objects, kubernetes)
    if classes and rules_of(kubernetes).alpha_extended_resources:
        return {name: known for name, known in classes.items() if not name.startswith(IMPLICIT_PREFIX)}
    return classes


def nodes_left_to_dra(cluster: Cluster, resource: str) -> Mask:
    """Return the nodes on which no device plugin offers the resource. To 1.34, one that offers 0 of it counts."""
    if rules_of(cluster.kubernetes).alpha_extended_resources:
        return cluster.nodes.derived(_not_listing, resource)
    offers_none: Mask = cluster.allocatable_of(resource) == 0
    return offers_none


def allocatable_beside_dra(cluster: Cluster, resources: Collection[str]) -> Ints:
    """Return the nodes' allocatable as NodeResourcesFit sees it: without a limit where DRA provides the resource."""
    allocatable = cluster.nodes.allocatable.copy()
    for resource in resources:
        allocatable[cluster.nodes.row(resource), nodes_left_to_dra(cluster, resource)] = MAX_AMOUNT
    return allocatable


def _not_listing(nodes: NodeTable, resource: str) -> Mask:
    return ~nodes.named(node.name for node in nodes.nodes if resource in node.allocatable)


def claim_for(template: PodTemplate, classes: Mapping[str, DeviceClass], rules: Rules) -> Wanted:
    """Return the claim that the scheduler makes for these of the pod's resources."""
    requests = (
        (choice_of(name, ExactRequest(count=count), classes[resource], rules)._replace(resource=resource),)
        for name, resource, count in _requests(template, classes, rules)
    )
    return Wanted(tuple(requests))


def _requests(template: PodTemplate, resources: Collection[str], rules: Rules) -> Iterator[tuple[str, str, int]]:
    spec = template.spec
    lasting = [*spec.containers, *(init for init in spec.init_containers if init.is_sidecar)]
    # From 1.35, an init container uses the devices of the containers that start after it.
    lacking = {name: template.requests[name] - sum(_asked(each, name) for each in lasting) for name in resources}
    for index, container in enumerate(spec.all_containers):
        reuses = not rules.alpha_extended_resources and index < len(spec.init_containers) and not container.is_sidecar
        for place, name in enumerate(sorted(container.resources.requests)):
            count = _asked(container, name) if name in resources else 0
            if count and reuses:
                count = min(count, lacking[name])
                lacking[name] -= count
            if count > 0:
                yield f"container-{index}-request-{place}", name, count


def _asked(container: Container, resource: str) -> int:
    asked = container.resources.requests.get(resource)
    return asked.value if asked else 0
