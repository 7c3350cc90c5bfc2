"""Finds how much more quota a ClusterQueue needs to admit a workload."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from scheduling.objects.quantity import quantity_of
from scheduling.text import listed
from simulator.kinds.kueue import ClusterQueue, FlavorQuotas
from simulator.kueue.quota import FlavorResource
from simulator.schema.report import Advice, RuleAdvice
from simulator.simulation.advice.runner import AdviceRunner

_MOST_FLAVORS = 3


def more_quota(runner: AdviceRunner) -> Iterator[Advice]:
    """Yield, for each flavor that would serve, the nominal quotas at which all the workload's pods run."""
    kueue, pod = runner.kueue, runner.workload.first_unplaced
    member = kueue.roster.member(pod) if kueue and pod else None
    if kueue is None or pod is None or member is None or (job := kueue.roster.queues.waiting.get(member.key)) is None:
        return
    queues = kueue.roster.queues
    if (queue := queues.cluster_queue_of(job)) is None:
        return
    # Each further job of the workload, such as the next pod of a Deployment, needs as much again.
    others = sum(key.owner == job.key.owner for key in queues.waiting) - 1
    by_flavor: dict[str, dict[FlavorResource, int]] = {}
    for reason in queues.wait_of(job.key).reasons:
        if what := reason.quota:
            lacking = reason.lacking + others * reason.wanted
            by_flavor.setdefault(what.flavor, {})[what] = queues.tree.quota(queue.name, what).nominal + lacking
    for quotas in list(by_flavor.values())[:_MOST_FLAVORS]:
        if runner.fits(objects=[_with_quotas(queue, quotas)]):
            yield _advice(runner, queue, quotas)


def _with_quotas(queue: ClusterQueue, quotas: Mapping[FlavorResource, int]) -> ClusterQueue:
    def raised(flavor: FlavorQuotas) -> FlavorQuotas:
        resources = (
            replace(quota, nominal_quota=quantity_of(quota.name, amount))
            if (amount := quotas.get(FlavorResource(flavor.name, quota.name)))
            else quota
            for quota in flavor.resources
        )
        return replace(flavor, resources=tuple(resources))

    groups = (replace(group, flavors=tuple(map(raised, group.flavors))) for group in queue.spec.resource_groups)
    return replace(queue, spec=replace(queue.spec, resource_groups=tuple(groups)))


def _advice(runner: AdviceRunner, queue: ClusterQueue, quotas: Mapping[FlavorResource, int]) -> Advice:
    sizes = listed(f"{quantity_of(what.resource, amount)} {what.resource}" for what, amount in quotas.items())
    flavor = next(iter(quotas)).flavor
    words = f"With a nominalQuota of {sizes} for the flavor {flavor} in the ClusterQueue {queue.name}"
    return RuleAdvice(f"{words}, {runner.outcome}.", "clusterQueue", queue.name)
