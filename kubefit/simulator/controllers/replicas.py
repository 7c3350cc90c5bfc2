"""Workloads whose pods are interchangeable: Deployments, ReplicaSets, ReplicationControllers and Jobs."""

import weakref
from functools import partial
from itertools import count, islice

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.pod import JOB_INDEX_LABEL, Pod
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.updates import Update
from kubefit.simulator.controllers.attachments import attached_elsewhere, multi_attach
from kubefit.simulator.controllers.controller import ReconcileMode, WorkloadController
from kubefit.simulator.controllers.replica_set import PodSet
from kubefit.simulator.controllers.rollout import Rollout
from kubefit.simulator.kinds import traits_of


class ReplicaController(WorkloadController):
    """The controller of a workload that wants a number of alike pods."""

    def __init__(self, server: ApiServer, workload: Workload, mode: ReconcileMode, update: Update) -> None:
        super().__init__(server, workload, mode, update)
        # Weakly, so that a fork is freed as soon as it is dropped, without waiting for the cycle collector.
        owner = weakref.proxy(self)
        self._pods = PodSet(owner, super().counted(), partial(ReplicaController._create, owner))
        needs_replica_set = (
            mode is ReconcileMode.ROLL and traits_of(workload.kind).owns_replica_sets and update.is_new_revision
        )
        self._is_paused = mode is ReconcileMode.ROLL and workload.spec.paused
        is_held = self._is_paused or (needs_replica_set and not server.create_replica_set(workload))
        has_old_revision = self.outdated or (is_held and needs_replica_set and update.old_templates)
        self._rollout = Rollout(owner, self._pods, is_held=is_held) if has_old_revision else None
        if self._rollout is None and not (is_held and needs_replica_set):
            self._pods.wanted = max(self.desired, self._pods.wanted if mode is ReconcileMode.FILL else 0)
        if self._is_paused:
            self.keep_old(self.outdated, "While it is paused")
            self.peak = None
        self._unattached: dict[str, str] = {}

    def reconcile(self) -> list[Pod]:
        if self.turns and self.turns.holds(self.ref):
            return []
        if self._rollout is None:
            return self._pods.sync()
        had_unattached, self._unattached = bool(self._unattached), attached_elsewhere(self.server, self.workload)
        created = self._rollout.step(had_unattached=had_unattached)
        if self._is_paused:
            self.outdated = {}
        return created

    def is_available(self, name: str) -> bool:
        return super().is_available(name) and name not in self._unattached

    def counted(self) -> list[Pod]:
        unattached = attached_elsewhere(self.server, self.workload) if self.mode is not ReconcileMode.FILL else {}
        return [pod for pod in super().counted() if pod.name not in unattached] if unattached else super().counted()

    def obstacle(self) -> Failure | None:
        if unattached := attached_elsewhere(self.server, self.workload):
            return multi_attach(next(iter(unattached.values())))
        if self._is_paused:
            cause = Cause("is paused", "It is paused, so it makes no pods from this template until it is resumed.")
            return Failure.before_filters("deployment is paused", cause)
        return super().obstacle()

    def _create(self, number: int) -> list[Pod]:
        server, workload, replica = self.server, self.workload, self.replica
        # Unless a rule reads their index, a Job's pods share one template, which is far quicker.
        if workload.spec.completion_mode != "Indexed" or JOB_INDEX_LABEL not in replica.template.spec.compared_labels():
            return server.create_replicas(workload, replica, number)
        taken = {pod.template.labels.get(JOB_INDEX_LABEL) for pod in server.pods_of(self.ref).values()}
        indexes = islice((index for index in map(str, count()) if index not in taken), number)
        templates = (replica.template.with_labels({JOB_INDEX_LABEL: index}) for index in indexes)
        return [
            pod
            for template in templates
            for pod in server.create_replicas(workload, replica._replace(template=template), 1)
        ]
