"""Spreads a workload's pods over zones, hosts or any other label's values."""

from typing import Literal

from kubefit.scheduling.framework import Cycle, Filter, Plugin, Scorer
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.objects.base import Strict
from kubefit.scheduling.objects.node import HOSTNAME, ZONE
from kubefit.scheduling.objects.pod_spec import SpreadConstraint
from kubefit.scheduling.plugins.pod_topology_spread.constraints import SelectedPods, constraints_of
from kubefit.scheduling.plugins.pod_topology_spread.filtering import SpreadFilter
from kubefit.scheduling.plugins.pod_topology_spread.scoring import SpreadScorer

SYSTEM_DEFAULTS = (SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"), SpreadConstraint(5, ZONE, "ScheduleAnyway"))


class PodTopologySpreadArgs(Strict, frozen=True):
    """The args of PodTopologySpread."""

    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[SpreadConstraint, ...] = ()

    def __post_init__(self) -> None:
        if self.defaulting_type == "System" and self.default_constraints:
            raise ValueError("defaultConstraints needs defaultingType: List.")

    @property
    def defaults(self) -> tuple[SpreadConstraint, ...]:
        return SYSTEM_DEFAULTS if self.defaulting_type == "System" else self.default_constraints


class PodTopologySpread(Plugin):
    """Kubernetes' plugin for topology spread constraints."""

    name = "PodTopologySpread"
    only_places = True
    sizing = Sizing.NOWHERE
    Args = PodTopologySpreadArgs
    args: PodTopologySpreadArgs
    waits_for_pods = True

    def pods_seen(self, cycle: Cycle) -> int:
        return cycle.state(SelectedPods).total()

    def filter(self, cycle: Cycle) -> Filter | None:
        constraints = constraints_of(cycle, self.args.defaults, "DoNotSchedule", needs_all_keys=True)
        return SpreadFilter(constraints) if constraints else None

    def score(self, cycle: Cycle) -> Scorer | None:
        # The system defaults must work on clusters without zones, so they alone take nodes that lack a key.
        needs_all_keys = bool(cycle.template.spec.topology_spread_constraints) or self.args.defaulting_type != "System"
        constraints = constraints_of(cycle, self.args.defaults, "ScheduleAnyway", needs_all_keys=needs_all_keys)
        return SpreadScorer(cycle.cluster.nodes, constraints, needs_all_keys=needs_all_keys) if constraints else None
