"""The controller for each kind of workload."""

from msgspec.structs import replace

from scheduling.objects.workloads import DaemonSet, Deployment, Job, ReplicationController, StatefulSet, Workload
from simulator.controllers.api_server import ApiServer
from simulator.controllers.controller import Aim, WorkloadController
from simulator.controllers.daemon_set import Daemons
from simulator.controllers.replicas import Replicas
from simulator.controllers.stateful_set import Ordinals


def controller_for(server: ApiServer, workload: Workload, aim: Aim) -> WorkloadController:
    """A workload that leaves `replicas` out keeps the count that it has in the cluster."""
    if aim is not Aim.FILL:
        if isinstance(workload, Deployment) and workload.ref not in server.snapshot.owners.workloads:
            _adopt_replica_sets(server, workload)
        if isinstance(workload, StatefulSet) and workload.ref not in server.snapshot.owners.workloads:
            _adopt_orphans(server, workload)
        if workload.spec.replicas is None and not isinstance(workload, Job | DaemonSet):
            workload = with_replicas(workload, live_replicas(server, workload))
    if aim is Aim.ROLL and _changes_selector(server, workload):
        message = "Its selector differs from the live one, and cannot be changed. It would have to be deleted first."
        server.history.warn(workload.ref, message)
    kind = Daemons if isinstance(workload, DaemonSet) else Ordinals if isinstance(workload, StatefulSet) else Replicas
    return kind(server, workload, aim)


def with_replicas(workload: Workload, replicas: int) -> Workload:
    return replace(workload, spec=replace(workload.spec, replicas=replicas))


def live_replicas(server: ApiServer, workload: Workload) -> int:
    known = server.snapshot.owners.workloads.get(workload.ref)
    if known and known.spec.replicas is not None:
        return known.spec.replicas
    return sum(not pod.terminating for pod in server.pods_of(workload.ref).values()) or 1


def _changes_selector(server: ApiServer, workload: Workload) -> bool:
    known = server.snapshot.owners.workloads.get(workload.ref)
    if known is None or isinstance(workload, Job | ReplicationController):
        return False
    return set(known.selector.requirements) != set(workload.selector.requirements)


def _adopt_orphans(server: ApiServer, stateful_set: StatefulSet) -> None:
    """The pods that it left behind when it was deleted with --cascade=orphan, as is done to change its claims."""
    start = stateful_set.spec.ordinals.start
    for ordinal in range(start, start + stateful_set.replicas):
        pod = server.bare_pod(stateful_set.namespace, f"{stateful_set.name}-{ordinal}")
        if pod and stateful_set.selector.matches(pod.template.labels):
            server.reassign(pod, stateful_set.ref)


def _adopt_replica_sets(server: ApiServer, deployment: Deployment) -> None:
    """The dump may have a Deployment's pods and not the Deployment. Their ReplicaSet's name gives them away."""
    for ref in server.snapshot.replica_sets_by_stem.get((deployment.namespace, deployment.name), ()):
        for pod in list(server.pods_of(ref).values()):
            if deployment.selector.matches(pod.template.labels):
                server.reassign(pod, deployment.ref)
