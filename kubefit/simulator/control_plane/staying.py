"""Decides which pods stay on a node that is drained or unreachable."""

from kubefit.scheduling.objects.node import UNREACHABLE
from kubefit.scheduling.objects.pod import DAEMON_ANNOTATION, Pod
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.node_groups.node_pods import is_custom_daemon, is_static


def goes_with_its_node(pod: Pod) -> bool:
    """Return True for daemon pods, static pods and placeholders, which cannot move to another node."""
    return (
        pod.placeholder
        or traits_of(pod.workload.kind).one_per_node
        or is_static(pod)
        or pod.annotations.get(DAEMON_ANNOTATION) == "true"
        or any(traits_of(owner.kind).one_per_node for owner in pod.template.owners)
        or is_custom_daemon(pod, pod.workload.kind)
    )


def outlasts_an_outage(pod: Pod) -> bool:
    """Return whether the pod tolerates an unreachable node for ever, so that nothing evicts or replaces it."""
    # The taint eviction controller goes by the first toleration that matches.
    first = next(
        (toleration for toleration in pod.template.spec.tolerations if toleration.tolerates(UNREACHABLE)), None
    )
    return first is not None and first.toleration_seconds is None and not pod.terminating
