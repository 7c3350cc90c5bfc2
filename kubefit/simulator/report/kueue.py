"""Reports where workloads stand in Kueue's queues, and the use of those queues' quota."""

from collections.abc import Iterable, Iterator, Mapping

from kubefit.scheduling.notices import Notice, how_to_fetch
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.text import shown
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.kinds.kueue import QUEUE_NAME, ClusterQueue, LocalQueue, QueuedWorkload
from kubefit.simulator.kueue.managed import DEFAULT_QUEUE
from kubefit.simulator.kueue.quota import FlavorResource
from kubefit.simulator.schema.report import QueueReport, QueueUse, WorkloadReport
from kubefit.simulator.simulation.result import WorkloadResult

_FETCH = how_to_fetch("clusterqueues,localqueues,resourceflavors,workloads.kueue.x-k8s.io -A")


def queue_of(plane: ControlPlane, results: list[WorkloadResult]) -> QueueReport | None:
    """Return where the jobs of one object's workloads stand, or None if Kueue has none of them."""
    if plane.kueue is None:
        return None
    roster = plane.kueue.roster
    members = {member.key: member for result in results for member in roster.members.read(result.ref).values()}
    if not members:
        return None
    admissions = [admission for key in members if (admission := roster.queues.admitted.get(key))]
    name = [*members.values()][-1].local_queue
    local = plane.cluster.objects.get(LocalQueue, name, results[0].ref.namespace)
    return QueueReport(
        name=local.spec.cluster_queue if local else next((held.cluster_queue for held in admissions), None),
        local_queue=name,
        admitted=len(admissions) == len(members),
        flavors=list(dict.fromkeys(what.flavor for admission in admissions for what in admission.usage)),
    )


def queue_use(
    plane: ControlPlane, workloads: Iterable[WorkloadReport], apps: Iterable[ApiObject]
) -> list[QueueUse] | None:
    """Return each quota of the ClusterQueues that these workloads are in, or that are among the apps."""
    if plane.kueue is None:
        return None
    names = dict.fromkeys(workload.queue.name for workload in workloads if workload.queue and workload.queue.name)
    names |= dict.fromkeys(item.name for item in apps if isinstance(item, ClusterQueue))
    before, after = plane.kueue.quota_before, plane.kueue.roster.queues.tree
    rows = [
        QueueUse(
            queue.name,
            *what,
            nominal=after.quota(queue.name, what).nominal,
            most=after.available(queue.name, what, if_idle=True),
            before=before.used(queue.name, what),
            after=after.used(queue.name, what),
        )
        for queue in filter(None, (plane.cluster.objects.get(ClusterQueue, name) for name in names))
        for group in queue.spec.resource_groups
        for flavor in group.flavors
        for what in (FlavorResource(flavor.name, quota.name) for quota in flavor.resources)
    ]
    return rows or None


def unqueued_notices(plane: ControlPlane, workload: WorkloadResult, settings: Mapping[str, str]) -> Iterator[Notice]:
    """Yield a notice if a workload's pods were placed with no regard for its queue. `settings` has its labels."""
    objects, namespace, name = plane.cluster.objects, workload.ref.namespace, settings.get(QUEUE_NAME)
    if plane.kueue is None:
        lack = f"The snapshot lacks the ClusterQueues, so that is not applied. {_FETCH}"
        if name:
            yield Notice(workload.ref, f"Kueue decides when its pods start ({QUEUE_NAME}={shown(name)}). {lack}", True)
        elif default := objects.get(LocalQueue, DEFAULT_QUEUE, namespace):
            yield Notice(default.ref, f"It may hold back new pods in the namespace {namespace}. {lack}", True)
    elif name and plane.pods_of(workload.ref) and not plane.kueue.roster.members.read(workload.ref):
        message = f"It names the LocalQueue {shown(name)}, but Kueue's default configuration leaves it alone."
        yield Notice(workload.ref, f"{message} Its pods are placed without a queue.", True)


def notices_about_records(apps: Iterable[ApiObject]) -> Iterator[Notice]:
    message = "A Workload of Kueue's is read only from the snapshot. Among the apps, it takes no quota."
    return (Notice(item.ref, message, unmodelled=True) for item in apps if isinstance(item, QueuedWorkload))
