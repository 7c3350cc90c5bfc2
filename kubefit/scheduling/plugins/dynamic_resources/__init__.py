"""Dynamic Resource Allocation (DRA): gives a pod's ResourceClaims devices from the drivers' ResourceSlices."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Binding, Cause, Cycle, Device, Filter, Plugin, Rejection, Scorer, Usage
from kubefit.scheduling.framework.devices import ClusterLoading, DeviceInventory, InputChecks, PodLifecycle
from kubefit.scheduling.framework.plugin import Retry, Sizing
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.pod import GENERATED_CLAIMS, Pod, PodTemplate
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.dynamic_resources import causes, checks, extended, fields, objects, totals
from kubefit.scheduling.plugins.dynamic_resources.demand import Demand, demand_of
from kubefit.scheduling.plugins.dynamic_resources.filtering import AwaitingFilter, ChoiceScorer, ClaimFilter
from kubefit.scheduling.plugins.dynamic_resources.holdings import PLUGIN
from kubefit.scheduling.plugins.dynamic_resources.pod_claims import Awaited
from kubefit.scheduling.plugins.dynamic_resources.stock import stock_of
from kubefit.scheduling.versions import Behavior

MOST_CONSUMERS = 256
"""How many pods may share one claim."""

_API = "resource.k8s.io/v1"


class DynamicResources(Plugin, DeviceInventory, InputChecks, PodLifecycle, ClusterLoading):
    """Kubernetes' plugin for dynamic resource allocation."""

    name = PLUGIN
    # They count as custom because a cluster before 1.34 lacks them, or serves a beta version.
    kinds = (
        KindSpec(objects.DeviceClass, _API, "deviceclasses", fields.CLASS, custom=True),
        KindSpec(objects.ResourceSlice, _API, "resourceslices", custom=True),
        KindSpec(objects.ResourceClaim, _API, "resourceclaims", fields.CLAIM, custom=True),
        KindSpec(objects.ResourceClaimTemplate, _API, "resourceclaimtemplates", fields.TEMPLATE, custom=True),
        KindSpec(objects.DeviceTaintRule, "resource.k8s.io/v1alpha3", "devicetaintrules", custom=True),
    )
    sizing = Sizing.NOWHERE
    only_places = True
    writes = (GENERATED_CLAIMS,)

    def binds(self, cycle: Cycle) -> bool:
        return cycle.state(_demand) is not None

    def pods_seen(self, cycle: Cycle) -> int | None:
        return None if cycle.state(_demand) is None else cycle.cluster.version

    def pre_filter(self, cycle: Cycle) -> Rejection | Filter | None:
        cycle.state(_pre_filter_ran)
        if extended.providers(cycle.cluster.objects, self.kubernetes):
            cycle.suits_size = partial(_neither_has_provided_resources, cycle.cluster, cycle.template)
        demand = cycle.state(_demand)
        if isinstance(demand, Awaited):
            return AwaitingFilter(demand, cycle.cluster)
        if demand and (missing := demand.missing_class):
            return Rejection.final(reasons.NO_DEVICE_CLASS.format(*missing), causes.of_missing_class(missing))
        return None

    def filter(self, cycle: Cycle) -> Filter | None:
        demand = cycle.state(_demand)
        return ClaimFilter(demand, cycle.pod, cycle.cluster) if isinstance(demand, Demand) else None

    def post_filter(self, cycle: Cycle) -> Retry | Rejection | None:
        # After an earlier PreFilter has failed, upstream looks for state that it never wrote. That ends PostFilter.
        if not cycle.has_state(_pre_filter_ran):
            return Rejection.final(reasons.NO_STATE)
        demand = cycle.state(_demand)
        has_claims = isinstance(demand, Demand) and not demand.missing_class
        if isinstance(demand, Demand) and (retry := _deallocation(cycle, demand)):
            return retry
        if not self.kubernetes.has(Behavior.DEALLOCATION_REASON):
            return None
        return Rejection.curable(reasons.STILL_UNSCHEDULABLE if has_claims else reasons.NO_CLAIMS)

    def score(self, cycle: Cycle) -> Scorer | None:
        demand = cycle.state(_demand)
        if not isinstance(demand, Demand) or not self.kubernetes.has(Behavior.DRA_SCORES):
            return None
        scorer = ChoiceScorer(demand, cycle.cluster)
        return scorer if scorer.points else None

    def reserve(self, cycle: Cycle, binding: Binding) -> Rejection | None:
        demand = cycle.state(_demand)
        if isinstance(demand, Demand):
            if (given := demand.given_on(binding.node)) is None:  # The profile does not run this plugin's filter.
                return Rejection.final(reasons.CANNOT_ALLOCATE)
            binding.holdings[self.name] = given
            if any(claim.key for claim in demand.unallocated):
                cycle.reusable = False  # The next replica shares the claim that this one allocates.
        return None

    def unreserve(self, cycle: Cycle, binding: Binding) -> None:
        binding.holdings.pop(self.name, None)

    def pre_bind(self, cycle: Cycle, binding: Binding) -> Rejection | None:
        if not isinstance(demand := cycle.state(_demand), Demand):
            return None
        for _, claim, _ in demand.held:
            standing = demand.ledger.stock.standing.get(claim)
            others = sum(name != binding.pod.name for name in standing.consumers) if standing else 0
            if demand.ledger.claims[claim][1] + others >= MOST_CONSUMERS:
                detail = f"At most {MOST_CONSUMERS} pods can share the ResourceClaim {claim}. Use a template instead."
                reason = reasons.TOO_MANY_CONSUMERS.format(claim.partition("/")[2], MOST_CONSUMERS + 1, MOST_CONSUMERS)
                return Rejection.final(reason, Cause(f"has too many pods on the ResourceClaim {claim}", detail))
        return None

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        return totals.usage(cluster)

    @classmethod
    def devices(cls, cluster: Cluster, node: int) -> Iterable[Device]:
        return totals.devices_of(cluster, node) if cluster.objects.has(objects.ResourceSlice) else ()

    @classmethod
    def validate(cls, item: ApiObject | Pod) -> None:
        if type(item) in _VIEWS and isinstance(item, ApiObject):
            checks.validate(item)

    @classmethod
    def take_stock(cls, cluster: Cluster) -> Iterable[ApiObject]:
        return filter(None, [stock_of(cluster)])


_VIEWS = frozenset(kind.view for kind in DynamicResources.kinds)


def _pre_filter_ran(cycle: Cycle) -> bool:
    return True


def _demand(cycle: Cycle) -> Demand | Awaited | None:
    return demand_of(cycle.pod, cycle.cluster)


def _neither_has_provided_resources(cluster: Cluster, old: PodTemplate, new: PodTemplate) -> bool:
    return not any(extended.provided_to(template, cluster.objects, cluster.kubernetes) for template in (old, new))


def _deallocation(cycle: Cycle, demand: Demand) -> Retry | None:
    """Free a claim whose allocation kept the pod off some node, if no other pod has reserved it."""
    stock = demand.ledger.stock
    for group in cycle.rejected() if demand.held and stock.standing else ():
        for _, claim, _ in group.filter.unusable_on(group.nodes) if isinstance(group.filter, ClaimFilter) else ():
            if not demand.ledger.claims[claim][1] and set(stock.standing[claim].consumers) <= {cycle.pod.name}:
                return Retry([replace(stock, standing={k: v for k, v in stock.standing.items() if k != claim})])
    return None
