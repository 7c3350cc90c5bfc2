"""Finds what real nodes might have that a group's simulated nodes lack, and that would let a pod run on them."""

from collections.abc import Iterator

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import EPHEMERAL_STORAGE
from kubefit.scheduling.objects.selectors import NodeSelector
from kubefit.scheduling.objects.volumes import CSIDriver, PersistentVolume, PersistentVolumeClaim, StorageClass
from kubefit.scheduling.text import listed
from kubefit.simulator.api_server.extended_resources import is_for_its_resource
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.emulators.prediction.options import node_of
from kubefit.simulator.node_groups import NodeSource


def doubts_about(pod: Pod, source: NodeSource, plane: ControlPlane) -> Iterator[str]:
    """Yield a sentence for each reason why the group's real nodes might take a pod that its simulated ones refuse."""
    node, objects, group = node_of(source, 0), plane.cluster.objects, source.group.name
    if keys := sorted(key for key in _keys_needed(pod, objects) if source.lacks_a_label_of_real_nodes(key)):
        yield f"Real nodes of {group} would have a value for {listed(keys)}. Give it in `zones` or `labels`."
    if pod.template.requests.get(EPHEMERAL_STORAGE) and EPHEMERAL_STORAGE not in node.allocatable:
        yield f"Real nodes of {group} would have {EPHEMERAL_STORAGE}. Give it in `resources`."
    if pod.template.spec.resource_claims and not source.slices and source.group.like is None:
        yield f"The nodes of {group} have no ResourceSlices. Use `like`, or a `template` that has them."
    if plane.snapshot.tolerates_extended_resources is None:
        for taint in node.spec.taints:
            if is_for_its_resource(taint, pod.template) and not pod.template.tolerates(taint):
                yield f"It would tolerate {taint} if the API server runs ExtendedResourceToleration."
    for storage_class in _unbound_classes(pod, objects):
        driver = objects.get(CSIDriver, storage_class.provisioner)
        if not storage_class.provisions:
            yield f"New nodes of {group} have no PersistentVolumes of {storage_class.name} until some are added."
        elif driver and driver.spec.storage_capacity and storage_class.name not in source.storage_classes:
            yield f"The capacity of {storage_class.name} on {group} is unknown. A `template` can give it."


def _claims(pod: Pod, objects: ObjectStore) -> Iterator[PersistentVolumeClaim]:
    return filter(None, (objects.get(PersistentVolumeClaim, name, pod.namespace) for name in pod.claim_names))


def _unbound_classes(pod: Pod, objects: ObjectStore) -> Iterator[StorageClass]:
    names = dict.fromkeys(claim.class_name for claim in _claims(pod, objects) if not claim.spec.volume_name)
    return filter(None, (objects.get(StorageClass, name) for name in names))


def _keys_needed(pod: Pod, objects: ObjectStore) -> set[str]:
    """Return the label keys that the pod's rules and volumes require a node to have."""
    spec = pod.template.spec
    volumes = filter(None, (objects.get(PersistentVolume, claim.spec.volume_name) for claim in _claims(pod, objects)))
    selectors: list[NodeSelector | None] = [
        spec.affinity.node_affinity.required,
        *(volume.spec.node_affinity.required for volume in volumes),
        *(storage_class.allowed_nodes for storage_class in _unbound_classes(pod, objects)),
    ]
    terms = (term for selector in selectors if selector for term in selector.node_selector_terms)
    rules = (rule for term in terms for rule in term.match_expressions)
    return {
        *spec.node_selector,
        *(rule.key for rule in rules if not rule.accepts(None)),
        *(rule.topology_key for rule in spec.topology_spread_constraints if rule.is_hard),
        *(term.topology_key for term in spec.affinity.pod_affinity.required),
    }
