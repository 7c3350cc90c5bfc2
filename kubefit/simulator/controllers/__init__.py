"""The controllers, which create and delete the pods of workloads. Each kind of controller has its own module."""

from functools import cache
from pkgutil import resolve_name

from msgspec.structs import replace

from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.updates import Update, unchanged
from kubefit.simulator.controllers.controller import ReconcileMode, WorkloadController
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kueue.managed import as_queued


def controller_for(
    server: ApiServer, workload: Workload, mode: ReconcileMode, update: Update | None = None
) -> WorkloadController:
    """Return the workload's controller. A workload that leaves `replicas` out keeps the count that it has."""
    traits, workload = traits_of(workload.kind), as_queued(workload, server.cluster.objects)
    if mode is not ReconcileMode.FILL:
        server.adopt_orphans(workload, running=mode is ReconcileMode.SCALE)
        if workload.spec.replicas is None and traits.scalable:
            workload = with_replicas(workload, live_replicas(server, workload))
    return _controller_class(traits.controller)(server, workload, mode, update or Update(workload))


def scaling_controller(server: ApiServer, workload: Workload) -> WorkloadController:
    """Return the controller that scales a workload. A rollout that is under way goes on at the new count."""
    live = server.snapshot.owners.workloads.get(workload.ref)
    if live and live.spec.template is workload.spec.template:
        return controller_for(server, workload, ReconcileMode.ROLL, unchanged(server.snapshot, live))
    return controller_for(server, workload, ReconcileMode.SCALE)


def with_replicas(workload: Workload, replicas: int) -> Workload:
    return replace(workload, spec=replace(workload.spec, replicas=replicas))


def live_replicas(server: ApiServer, workload: Workload) -> int:
    """Return the count that the workload has in the cluster, or 1 for a new one."""
    known = server.snapshot.owners.workloads.get(workload.ref)
    if known and known.spec.replicas is not None:
        return known.spec.replicas
    return sum(not pod.terminating for pod in server.pods_of(workload.ref).values()) or 1


@cache
def _controller_class(name: str) -> type[WorkloadController]:
    found: type[WorkloadController] = resolve_name(name)
    return found
