"""DynamicResources, as far as it touches pods without resource claims. Pods with claims are reported as unmodelled."""

from scheduling.framework import Cycle, Plugin, Rejection
from scheduling.framework.plugin import Sizing
from scheduling.plugins import reasons


class DynamicResources(Plugin):
    """Kubernetes' plugin for dynamic resource allocation, of which only the PostFilter message is reproduced."""

    name = "DynamicResources"
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def pre_filter(self, cycle: Cycle) -> None:
        cycle.state(_pre_filter_ran)

    def post_filter(self, cycle: Cycle) -> Rejection:
        # After an earlier PreFilter has failed, upstream looks for state that it never wrote. That ends PostFilter.
        if not cycle.has_state(_pre_filter_ran):
            return Rejection.final(reasons.NO_STATE)
        return Rejection.curable(reasons.NO_CLAIMS)


def _pre_filter_ran(cycle: Cycle) -> bool:
    return True
