"""Finds the pods that come with a node although no workload in the snapshot makes them, and copies them."""

from collections.abc import Iterable

import msgspec

from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import CORDON, Node
from kubefit.scheduling.objects.pod import DAEMON_ANNOTATION, MIRROR_ANNOTATION, Pod
from kubefit.scheduling.plugins.node_affinity import named_nodes
from kubefit.simulator import devices
from kubefit.simulator.admission import Admission
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.kinds import WORKLOAD_KINDS
from kubefit.simulator.manifests import Manifest

_CUSTOM_DAEMON_KINDS = ("ExtendedDaemonSet", "ExtendedDaemonSetReplicaSet")
_BUILT_IN_KINDS = {"Pod", *(kind.kind for kind in WORKLOAD_KINDS)}


def is_static(pod: Pod) -> bool:
    return MIRROR_ANNOTATION in pod.annotations or any(owner.kind == "Node" for owner in pod.template.owners)


def is_custom_daemon(pod: Pod, owner_kind: str) -> bool:
    """Return whether an operator made the pod as the DaemonSet controller would: for one node, cordoned or not."""
    template = pod.template
    return owner_kind not in _BUILT_IN_KINDS and (
        owner_kind in _CUSTOM_DAEMON_KINDS
        or pod.annotations.get(DAEMON_ANNOTATION) == "true"
        or (template.tolerates(CORDON) and named_nodes(template.spec.affinity.node_affinity.required) == {pod.node})
    )


def pods_that_come_with(node: str, catalog: Catalog) -> list[Pod]:
    """Return a node's static pods, and its pods of DaemonSets that the catalog lacks or that are of a custom kind."""
    pods = (pod for pod in catalog.all(Pod) if pod.node == node and not pod.terminating)
    return [pod for pod in pods if is_static(pod) or _is_of_unknown_daemon_set(pod, catalog)]


def static_pods_of_all(nodes: list[Node], catalog: Catalog) -> list[Pod]:
    """Return one copy of each static pod that all of these nodes run."""
    names = {node.name for node in nodes}
    copies: dict[tuple[str, str], dict[str, Pod]] = {}
    for pod in catalog.all(Pod) if names else ():
        if pod.node in names and is_static(pod):
            copies.setdefault((pod.namespace, stem_of(pod)), {})[pod.node] = pod
    return [next(iter(by_node.values())) for by_node in copies.values() if len(by_node) == len(names)]


def stem_of(pod: Pod) -> str:
    """Return the name of a pod without the part that is its own or its node's."""
    owner = pod.template.controller
    return owner.name if owner and not is_static(pod) else pod.name.removesuffix(f"-{pod.node}")


def copies_on(node: Manifest, pods: Iterable[Pod]) -> list[Manifest]:
    """Return these pods as a new node would run them. A DaemonSet's pod needs a node that admits it."""
    return [_copy(pod, node["metadata"]["name"]) for pod in pods if is_static(pod) or _admits(node, pod)]


def _is_of_unknown_daemon_set(pod: Pod, catalog: Catalog) -> bool:
    owner = pod.template.controller
    if owner is None or ObjectRef(owner.kind, pod.namespace, owner.name) in catalog.entries:
        return False
    return "DaemonSet" in owner.kind or owner.kind == "Daemon" or is_custom_daemon(pod, owner.kind)


def _is_pinned(pod: Pod) -> bool:
    return bool(named_nodes(pod.template.spec.affinity.node_affinity.required))


def _admits(manifest: Manifest, pod: Pod) -> bool:
    nodes = NodeTable(list(Catalog.read([manifest]).all(Node)))
    template = pod.template.with_required_nodes(None) if _is_pinned(pod) else pod.template
    return bool((nodes.selected_by(template) & ~nodes.barred_by_taints(template.spec.tolerations)).all())


def _copy(pod: Pod, node: str) -> Manifest:
    fresh = devices.without_allocations(pod)
    template = fresh.template.pinned_to(node) if _is_pinned(pod) else fresh.template
    # A pod that was written by hand may state only limits, or only the name of its priority.
    template = Admission(ObjectStore()).admit(template).with_spec(node_name=node, node_volumes=())
    static = is_static(pod)
    # The copy has no controller in the simulation, so this is what ties it to its node when that is lost.
    mark = {MIRROR_ANNOTATION: ""} if static else {DAEMON_ANNOTATION: "true"}
    metadata = {
        "name": f"{stem_of(pod)}-{node}",
        "namespace": pod.namespace,
        "labels": template.labels,
        "annotations": {**fresh.annotations, **mark},
        "ownerReferences": [owned_by(node)] if static else msgspec.to_builtins(list(template.owners)),
        "resourceVersion": "1",  # It is admitted already, so no LimitRange changes it.
    }
    spec = msgspec.json.decode(msgspec.json.encode(template.spec, enc_hook=str))
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def owned_by(node: str) -> Manifest:
    return {"apiVersion": "v1", "kind": "Node", "name": node, "controller": True}
