"""A request's `whatIf`: other replica counts and pod sizes, for the cluster's workloads and the apps alike.

It is part of the apps, so a question that rolls those out has it with no further code.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from kubefit.scheduling.errors import LimitExceeded
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.pod_sets import as_reported, pod_set_of
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator import limits
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.caching import cached_property
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.controllers import scaling_controller, with_replicas
from kubefit.simulator.controllers.controller import Controller, KeptPodsController
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.operators.expansion import Expansion
from kubefit.simulator.replica_template import sample_pod
from kubefit.simulator.schema.report import WhatIfChange, WhatIfReport
from kubefit.simulator.schema.request import WhatIfRequest
from kubefit.simulator.simulation.custom import CustomApps, scales_of
from kubefit.simulator.simulation.what_if.notices import notices_about
from kubefit.simulator.simulation.what_if.recommendations import Recommendations, resize_pods
from kubefit.simulator.simulation.what_if.replicas import Counts, ReplicaRule
from kubefit.simulator.simulation.what_if.subjects import Subjects


class WhatIf:
    """The counts and sizes that a request assumes. It is false, and changes nothing, where it assumes none."""

    def __init__(
        self, asked: WhatIfRequest, custom: CustomApps, objects: Sequence[ApiObject], given: Sequence[Workload]
    ) -> None:
        """`objects` and `given` are the apps' objects and workloads."""
        self.asked, self._custom, self._snapshot = asked, custom, custom.snapshot
        self._subjects = Subjects(asked, custom, objects, given)
        self.replicas = ReplicaRule(asked, self._subjects)
        self.recommendations = Recommendations(self._subjects)
        self._changes: dict[tuple[ObjectRef, str | None], WhatIfChange] = {}
        """By object and pod set. It is filled as a question meets the workloads, and every run finds the same."""
        self._touched: set[ObjectRef] = set()

    def __bool__(self) -> bool:
        return bool(self.asked or self.replicas.named)

    def check(self) -> None:
        """Raise LimitExceeded if the new counts make too many pods. It looks at no pod, so that submitting is quick."""
        subjects = self._subjects
        known = (*self._snapshot.owners.workloads.values(), *subjects.named, *subjects.given)
        counts = {own.ref: self.replicas.of(own.ref, own.replicas) for own in known if not pod_set_of(own.ref)}
        pod_sets = (own for expansion in subjects.objects for own in self._rescaled(expansion).workloads)
        self._check_total(sum(counts.values()) + sum(own.replicas for own in pod_sets))

    def scaled(self, workload: Workload) -> Workload:
        """Return a built-in workload at its assumed count."""
        ref = workload.ref
        if not self or pod_set_of(ref) or not traits_of(ref.kind).scalable:
            return workload
        before = self._subjects.count_of(workload)
        after = self.replicas.of(ref, before)
        if ref in self.replicas.named.workloads:
            self._touched.add(ref)
        elif after != before:
            self._note(ref, None, replicas_before=before, replicas=after)
        else:
            return workload
        return with_replicas(workload, after)

    def scaled_object(self, expansion: Expansion) -> Expansion:
        """Return an object of a custom kind with its pod sets at their assumed counts."""
        if not self:
            return expansion
        ref, before = expansion.owner.ref, scales_of(expansion)
        named = self.replicas.named.scales_of(expansion)
        for name, after in self.replicas.scales(expansion).items():
            self._touched.add(ref)
            if name not in named:
                self._note(ref, name, replicas_before=before[name], replicas=after)
        return self._rescaled(expansion)

    def set_counts(self, named: Counts) -> None:
        """Take these counts, which the request gives by name, over any that would be assumed."""
        self.replicas.name(named)
        self.check()

    def scale(self, plane: ControlPlane, resized: Mapping[ObjectRef, int], only: ObjectRef | None) -> list[Controller]:
        """Run the controllers of the cluster's workloads that change, for a question that installs no apps."""
        controllers = self.controllers(plane.server, resized, only)
        if controllers:
            plane.run(controllers)
        return controllers

    def resize(self, plane: ControlPlane, only: ObjectRef | None = None) -> dict[ObjectRef, int]:
        """Give the pods that exist, and all later ones, their recommended sizes.

        Return the workloads of which a pod has changed, each with how many pods it had.
        """
        if not self.asked.recommendations:
            return {}
        server = plane.server
        server.recommended = sizes = self.recommendations.by_target
        for workload in self._subjects.inferred:
            server.adopt_orphans(workload)
        for workload in self._subjects.given:
            if size := server.size_for(workload.ref):
                server.adopt_orphans(workload, running=False)
                new = server.admission.admit(sample_pod(workload, server.cluster.objects).template)
                self.note_size(workload.ref, new.requests, size(new).requests)
        sized = [ref for ref in server.members.shared if ref in sizes or as_reported(ref) in sizes]
        counts = {ref: sum(not pod.terminating for pod in server.pods_of(ref).values()) for ref in sized}
        resized = resize_pods(plane, [ref for ref in sized if only in (None, ref)])
        for ref, (before, after) in resized.items():
            self.note_size(ref, before.requests, after.requests)
        objects = {as_reported(ref) for ref in resized}
        return {ref: count for ref, count in counts.items() if as_reported(ref) in objects and only in (None, ref)}

    def controllers(
        self,
        server: ApiServer,
        resized: Mapping[ObjectRef, int],
        only: ObjectRef | None = None,
        *,
        but: Iterable[Controller] = (),
    ) -> list[Controller]:
        """Return the controllers of the cluster's workloads that change, `but` for those that the question has."""
        if not self:
            return []
        taken = {as_reported(controller.ref) for controller in but}
        workloads = [own for own in self._scaled_in_cluster(server, taken, only) if only in (None, own.ref)]
        self._check_total(sum(workload.replicas for workload in workloads))
        scaling = [scaling_controller(server, workload) for workload in workloads]
        # Those that shrink go first, so that the quota they free is there for the others.
        scaling.sort(key=lambda controller: len(server.pods_of(controller.ref)) <= controller.desired)
        taken.update(as_reported(workload.ref) for workload in workloads)
        kept = (ref for ref in resized if as_reported(ref) not in taken)
        return [*scaling, *(KeptPodsController(server, ref, resized[ref]) for ref in kept)]

    def touches(self, workload: ObjectRef) -> bool:
        """Return whether the question's runs so far have changed this workload."""
        return as_reported(workload) in self._touched

    def note_size(self, workload: ObjectRef, before: Amounts, after: Amounts) -> None:
        if before != after:
            pod_set = pod_set_of(workload)
            self._note(as_reported(workload), pod_set.name if pod_set else None, requests_before=before, requests=after)

    @cached_property
    def notices(self) -> list[Notice]:
        return [*notices_about(self.asked, self._subjects, self.replicas)] if self else []

    def report(self) -> WhatIfReport | None:
        asked = self.asked
        changed = [*self._changes.values()]
        return WhatIfReport(changed, asked.autoscalers, asked.growth, asked.recommendations) if asked else None

    def _check_total(self, pods: int) -> None:
        if pods > limits.MAX_PODS:
            problem = f"brings the pods to {pods:,}, over the limit of {limits.MAX_PODS:,}."
            raise LimitExceeded(problem, object="request", field="whatIf" if self.asked else "workloads")

    def _rescaled(self, expansion: Expansion) -> Expansion:
        scales = self.replicas.scales(expansion)
        return self._custom.scaled(expansion, scales) if scales else expansion

    def _scaled_in_cluster(
        self, server: ApiServer, taken: set[ObjectRef], only: ObjectRef | None
    ) -> Iterator[Workload]:
        def is_meant(ref: ObjectRef) -> bool:
            return ref not in taken and (only is None or as_reported(only) == ref)

        for live in self._subjects.in_cluster:
            if is_meant(live.ref) and (workload := self.scaled(live)) is not live:
                yield workload
        for expansion in self._snapshot.custom.values():
            if is_meant(expansion.owner.ref) and (scaled := self.scaled_object(expansion)) is not expansion:
                for notice in (notice for notice in scaled.notices if notice.unmodelled):
                    server.history.leave_out(notice.about, notice.message)
                yield from self._custom.as_they_run(scaled)

    def _note(self, ref: ObjectRef, pod_set: str | None, **facts: int | Amounts) -> None:
        """Record facts about a change. The first stand, since advice and copies meet a workload again."""
        self._touched.add(ref)
        change = self._changes.get((ref, pod_set)) or WhatIfChange(*ref, pod_set)
        if all(getattr(change, name) is None for name in facts):
            self._changes[ref, pod_set] = replace(change, **facts)
