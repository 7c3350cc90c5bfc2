"""Can these workloads run this many replicas?"""

from scheduling.errors import InputError
from scheduling.framework.diagnosis import listed
from scheduling.objects.autoscalers import HorizontalPodAutoscaler
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import Deployment, ReplicaSet, ReplicationController, StatefulSet, Workload
from simulator.controllers.control_plane import ControlPlane
from simulator.controllers.controller import Aim, Controller
from simulator.controllers.workloads import controller_for, with_replicas
from simulator.emulators.application import check_pod_count, check_workload
from simulator.emulators.change import Change
from simulator.emulators.result import Tally
from simulator.emulators.study import Study
from simulator.emulators.targets import Targets, adopt, completed, outgrown
from simulator.manifests.names import shown
from simulator.notes import Note

_SCALABLE = (Deployment, StatefulSet, ReplicaSet, ReplicationController)
_KEDA = "ScaledObject"


class Horizontal(Change):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self._targets = targets = Targets(study, _SCALABLE)
        self._unread_autoscalers = [
            Note(
                f"{_KEDA}/{namespace}/{name}", "KEDA's autoscalers are not read. Give its maxReplicaCount in workloads."
            )
            for namespace, name in _scaled_objects(study)
        ]
        counts = self._counts()
        if not counts:
            targets.require_in_cluster(list(targets.written.values()))
        named = {ref: with_replicas(workload, replicas) for ref, (workload, replicas) in counts.items()}
        self.workloads = {ref: completed(each, study.snapshot) for ref, each in (targets.written | named).items()}
        if not self.workloads:
            raise InputError("has nothing to scale. Give workloads, or apps with replicas or an HPA.", object="request")
        for workload in self.workloads.values():
            self._check(workload)
        check_pod_count(sum(each.replicas for each in self.workloads.values()), list(self.workloads.values()))

    def make(self, plane: ControlPlane, only: str | None = None) -> list[Tally]:
        server = plane.server
        server.history.unmodelled |= dict.fromkeys(self._unread_autoscalers, True)
        controllers: list[Controller] = []
        for workload in self.workloads.values() if only is None else filter(None, [self.workloads.get(only)]):
            adopt(server, workload)
            if workload.ref not in server.snapshot.owners.workloads and not server.pods_of(workload.ref):
                server.history.warn(workload.ref, "It is not in the cluster, so all its pods are new.")
            if more := outgrown(server, workload, server.pods_of(workload.ref).values()):
                message = (
                    f"Its template asks for more {listed(more)} than the pods that it has, which stay as they are."
                )
                server.history.warn(workload.ref, f"{message} Ask `apps` about a rollout.")
            controllers.append(controller_for(server, workload, Aim.SCALE))
        controllers += self.study.apps.lone_pods(server, only).values()
        existing = {each: each.counted() for each in controllers}
        # Those that shrink go first, so that the quota they free is there for the others.
        plane.run(sorted(controllers, key=lambda each: len(existing[each]) <= each.desired))
        tallies = [Tally.of(controller, plane) for controller in controllers]
        for tally, pods in zip(tallies, existing.values(), strict=True):
            tally.extra["current"] = sum(bool(pod.node) for pod in pods)
        return tallies

    def _counts(self) -> dict[str, tuple[Workload, int]]:
        """What overrides a manifest's own `replicas`: an HPA, and over that an entry of `workloads`."""
        counts: dict[str, tuple[Workload, int]] = {}
        for autoscaler in self.study.apps.catalog.all(HorizontalPodAutoscaler):
            workload = self._targets.of_autoscaler(autoscaler, autoscaler.spec.scale_target_ref, "spec.scaleTargetRef")
            if autoscaler.spec.max_replicas is None:
                raise InputError("is missing.", object=autoscaler.title, field="spec.maxReplicas")
            _, other = counts.get(workload.ref, (workload, 0))
            counts[workload.ref] = workload, max(other, autoscaler.spec.max_replicas)
        for field, change in self._targets.listed():
            workload = self._targets.of_entry(change, field)
            if change.containers:
                raise InputError(
                    "belongs to vertical, not to horizontal.", object="request", field=f"{field}.containers"
                )
            if change.replicas is None:
                raise InputError('needs the field "replicas".', object="request", field=field)
            counts[workload.ref] = workload, change.replicas
        return counts

    def _check(self, workload: Workload) -> None:
        if workload.ref in self._targets.written:
            check_workload(workload)
        elif isinstance(workload, StatefulSet) and workload.ref not in self.study.snapshot.owners.workloads:
            pods: list[Pod] = self._targets.pods(workload)
            if any(pod.claim_names for pod in pods):
                problem = "is not in the snapshot, and its pods do not tell which claims a new one needs. Add it."
                raise InputError(problem, object=workload.title)


def _scaled_objects(study: Study) -> list[tuple[str, str]]:
    """Their namespaces and names. To other questions they are objects with no bearing on scheduling."""
    found = (each.get("metadata") or {} for each in study.request.apps if each["kind"] == _KEDA)
    return [(shown(each.get("namespace") or study.request.namespace), shown(each.get("name"), 253)) for each in found]


QUESTION = Horizontal
