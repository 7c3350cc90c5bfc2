"""The plugins that gate, sort and bind pods."""

from kubefit.scheduling.framework import Cause, Plugin, Rejection
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.text import listed


class SchedulingGates(Plugin):
    """Kubernetes' PreEnqueue plugin, which holds back pods that have scheduling gates."""

    name = "SchedulingGates"
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def pre_enqueue(self, pod: Pod) -> Rejection | None:
        if not pod.template.spec.scheduling_gates:
            return None
        gates = listed(gate.name for gate in pod.template.spec.scheduling_gates)
        detail = f"Its pods are not tried until the scheduling gate {gates} is removed."
        return Rejection.final(reasons.GATED, Cause(f"is held by the scheduling gate {gates}", detail))


class PrioritySort(Plugin):
    """Kubernetes' QueueSort plugin, which puts pods of higher priority first."""

    name = "PrioritySort"
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def sort_key(self, pod: Pod) -> int:
        return -pod.template.priority


class DefaultBinder(Plugin):
    """A plugin that does nothing, so that a configuration can name it. The framework applies bindings itself."""

    name = "DefaultBinder"
    sizing = Sizing.NOWHERE
    reads_bound_pods = False
