"""Decides which pods stay on a node that is drained or unreachable."""

from scheduling.objects.node import CORDON, NOT_READY, UNREACHABLE, Toleration
from scheduling.objects.pod import DAEMON_ANNOTATION, MIRROR_ANNOTATION, Pod
from scheduling.plugins.node_affinity import named_nodes
from simulator.api_server import ApiServer
from simulator.control_plane.successors import stored_workload
from simulator.kinds import WORKLOAD_KINDS, traits_of

_CUSTOM_DAEMON_KINDS = ("ExtendedDaemonSet", "ExtendedDaemonSetReplicaSet")
_BUILT_IN_KINDS = {"Pod", *(kind.kind for kind in WORKLOAD_KINDS)}
_DEFAULTS_WITHOUT_SECONDS = {Toleration(taint.key, "Exists", effect="NoExecute") for taint in (NOT_READY, UNREACHABLE)}


def goes_with_its_node(pod: Pod) -> bool:
    """Return True for daemon pods, static pods and placeholders, which cannot move to another node."""
    return (
        pod.placeholder
        or traits_of(pod.workload.kind).one_per_node
        or MIRROR_ANNOTATION in pod.annotations
        or pod.annotations.get(DAEMON_ANNOTATION) == "true"
        or any(owner.kind == "Node" or traits_of(owner.kind).one_per_node for owner in pod.template.owners)
        or (pod.workload.kind not in _BUILT_IN_KINDS and _is_custom_daemon(pod))
    )


def outlasts_an_outage(server: ApiServer, pod: Pod) -> bool:
    """Return whether the pod tolerates an unreachable node for ever, so that nothing evicts or replaces it."""
    tolerations = pod.template.spec.tolerations
    # The taint eviction controller goes by the first toleration that matches.
    first = next((toleration for toleration in tolerations if toleration.tolerates(UNREACHABLE)), None)
    if first is None or first.toleration_seconds is not None or pod.terminating:
        return False
    if pod.template not in server.snapshot.catalog.admitted or not _DEFAULTS_WITHOUT_SECONDS.issubset(tolerations):
        return True
    # A stored snapshot may lack `tolerationSeconds`. This pair is then admission's, unless the template has it.
    workload = stored_workload(server, pod)
    return workload is not None and first in workload.spec.template.spec.tolerations


def _is_custom_daemon(pod: Pod) -> bool:
    """Return whether an operator made the pod as the DaemonSet controller would: for one node, cordoned or not."""
    template = pod.template
    return pod.workload.kind in _CUSTOM_DAEMON_KINDS or (
        template.tolerates(CORDON) and named_nodes(template.spec.affinity.node_affinity.required) == {pod.node}
    )
