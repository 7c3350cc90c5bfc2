"""Finds how much more quota a ClusterQueue needs to admit a workload."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from kubefit.scheduling.objects.quantity import PODS, quantity_of
from kubefit.scheduling.text import listed
from kubefit.simulator.kinds.kueue import ClusterQueue, FlavorQuotas
from kubefit.simulator.kueue.jobs import Job
from kubefit.simulator.kueue.queues import Queues
from kubefit.simulator.kueue.quota import FlavorResource
from kubefit.simulator.schema.report import Advice, RuleAdvice
from kubefit.simulator.simulation.advice.runner import AdviceRunner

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
    short = [reason.quota for reason in queues.wait_of(job.key).reasons if reason.quota]
    in_line = [other for other in queues.waiting.values() if queues.cluster_queue_of(other) is queue]
    own = [other for other in in_line if other.key.owner == job.key.owner]
    for flavor in list(dict.fromkeys(what.flavor for what in short))[:_MOST_FLAVORS]:
        # Other jobs that wait may be first to take what is added, and then it has to be enough for them too.
        for jobs in (own, in_line) if len(in_line) > len(own) else (own,):
            quotas = {what: _nominal_for(jobs, queue, what, queues) for what in short if what.flavor == flavor}
            if runner.fits(objects=[_with_quotas(queue, quotas)]):
                yield _advice(runner, queue, quotas)
                break


def _nominal_for(jobs: list[Job], queue: ClusterQueue, what: FlavorResource, queues: Queues) -> int:
    """Return the nominal quota that leaves room for these jobs beside those that were admitted."""
    pod_sets = [pod_set for job in jobs for pod_set in job.pod_sets]
    wanted = sum(each.size * (each.template.requests | {PODS: 1}).get(what.resource, 0) for each in pod_sets)
    tree, name = queues.tree, queue.name
    nominal, used, available = tree.quota(name, what).nominal, tree.used(name, what), tree.available(name, what)
    is_overdrawn = used > tree.available(name, what, if_idle=True)
    return used + wanted if is_overdrawn else nominal + max(0, wanted - available)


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
    return RuleAdvice(runner.sentence(words), "clusterQueue", queue.name)
