"""The controllers' base classes, and the controllers of bare pods and placeholders."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace as replace_template
from enum import Enum, auto
from functools import cached_property

from msgspec.structs import replace

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import counted
from kubefit.simulator import devices
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.updates import Update, unchanged
from kubefit.simulator.controllers.pod_set_turns import Turns
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.replica_template import ReplicaTemplate, revision_of, sample_pod


class ReconcileMode(Enum):
    """The changes that a controller may make to its workload's pods."""

    FILL = auto()
    """Create the pods that are lacking, and delete none."""
    SCALE = auto()
    """Reach the count. Pods that exist stay as they are."""
    ROLL = auto()
    """Reach the count, and replace the pods of other revisions as far as the workload's strategy does."""


class Controller(ABC):
    """The base class of everything that creates and deletes the pods of one object."""

    ref: ObjectRef
    desired: int
    peak: int | None = None
    """Of a rollout, the most pods that existed at once."""
    works_in_steps = False
    """Whether placing its pods may let it make more."""

    def __init__(self, server: ApiServer) -> None:
        self.server = server

    @abstractmethod
    def reconcile(self) -> list[Pod]:
        """Create and delete the pods that can be now, and return the new ones. It runs whenever pods come or go."""

    @abstractmethod
    def sample(self) -> Pod:
        """Return an example of this controller's pods, without creating it."""

    def counted(self) -> list[Pod]:
        """Return the pods that count towards `desired`, bound or not."""
        return [pod for pod in self.server.pods_of(self.ref).values() if not pod.terminating]

    def lacking(self) -> int:
        """Estimate how many pods are still to be created, for showing progress."""
        return self.desired if self.peak else max(0, self.desired - len(self.server.pods_of(self.ref)))

    def obstacle(self) -> Failure | None:
        """Return what keeps it from its count, where that is neither the scheduler nor admission."""
        return None

    def is_available(self, name: str) -> bool:
        """Return True if the pod runs and is ready. One that is terminating will be, once it is made again."""
        pod = self.server.pods_of(self.ref).get(name)
        return pod is not None and bool(pod.node) and (not pod.unready or pod.terminating)

    def delete(self, name: str) -> None:
        if pod := self.server.pods_of(self.ref).get(name):
            self.server.delete(pod)


class WorkloadController(Controller):
    """The base class of the controllers that create pods from a workload's template."""

    works_in_steps = True

    turns: Turns | None = None
    """Of a pod set, how far the update of its object has got."""

    waits_for_terminating = False
    """Whether a terminating pod keeps its place until it is gone, and is then made again from the template."""

    def __init__(self, server: ApiServer, workload: Workload, mode: ReconcileMode, update: Update) -> None:
        super().__init__(server)
        self.workload, self.mode, self.ref, self.update = workload, mode, workload.ref, update
        self.desired = workload.replicas
        self.outdated: dict[str, None] = {}
        """The names of the pods that a rollout has yet to replace."""
        rolls = mode is ReconcileMode.ROLL and not update.keeps_pods
        if rolls and (traits_of(workload.kind).revision_label or update.restarts):
            pods = server.pods_of(self.ref).values()
            existing = [pod for pod in pods if self.waits_for_terminating or not pod.terminating]
            self.outdated = dict.fromkeys(
                pod.name for pod in existing if update.is_new_revision or revision_of(pod) != update.revision
            )
            self.peak = len(existing) if self.outdated else None

    @cached_property
    def replica(self) -> ReplicaTemplate:
        draft = self.draft()
        return draft._replace(template=self.server.admit(draft.template, self.ref))

    def sample(self) -> Pod:
        pod = sample_pod(self.workload, self.server.cluster.objects)
        return replace(pod, template=self.server.admission.admit(pod.template))

    def draft(self) -> ReplicaTemplate:
        snapshot, update = self.server.snapshot, self.update
        if self.mode is not ReconcileMode.ROLL and (live := snapshot.owners.workloads.get(self.ref)):
            update = unchanged(snapshot, live)
        is_new = self.mode is ReconcileMode.ROLL and update.is_new_revision
        return self.server.replica_template(self.workload, new_revision=is_new, revision=update.revision)

    def old_replica(self, revision: str | None) -> ReplicaTemplate | None:
        """Return the admitted template of an earlier revision, if the snapshot has it or one of its pods."""
        server, spec = self.server, self.workload.spec
        if template := self.update.old_templates.get(revision):
            earlier = replace(self.workload, spec=replace(spec, template=template))
            draft = server.replica_template(earlier, new_revision=False, revision=revision)
            return draft._replace(template=server.admission.admit(draft.template))
        sibling = next((pod for pod in server.pods_of(self.ref).values() if revision_of(pod) == revision), None)
        if sibling is None:
            return None
        fresh = devices.without_allocations(sibling)
        return ReplicaTemplate(fresh.template, fresh.annotations, spec.volume_claim_templates)

    def counted(self) -> list[Pod]:
        return [pod for pod in super().counted() if pod.name not in self.outdated]

    def delete(self, name: str) -> None:
        self.outdated.pop(name, None)
        super().delete(name)

    def keep_old(self, names: Collection[str], why: str) -> None:
        """Count these outdated pods as the workload's own, since its strategy does not replace them."""
        if names:
            message = f"{why} it keeps {counted(len(names), 'old pod')}, so the new template is not tried there."
            self.server.history.warn(self.ref, message)
            self.outdated = {name: None for name in self.outdated if name not in names}

    def obstacle(self) -> Failure | None:
        """Return the failure of a workload that waits for one of its pods to become ready, if one is not."""
        name = next((pod.name for pod in self.server.pods_of(self.ref).values() if pod.unready), None)
        if name is None:
            return None
        cause = Cause(
            f"waits for {name} to be ready", f"Its pod {name} is not ready, and it goes no further until then."
        )
        return Failure.before_filters(f"waiting for pod {name} to be running and ready", cause)

    def record_peak(self) -> None:
        if self.peak is not None:
            self.peak = max(self.peak, len(self.server.pods_of(self.ref)))


class BarePodController(Controller):
    """The controller of a Pod that was applied directly. The pod replaces any of the same name."""

    def __init__(self, server: ApiServer, pod: Pod, *, admitted: bool) -> None:
        super().__init__(server)
        self.ref, self.desired = pod.ref, 1
        self._admitted, self._created = admitted, False
        if admitted and pod.node:
            pod = replace(devices.without_allocations(pod), node=pod.node)
        template = pod.template
        if admitted and pod.node:
            server.history.warn("apps", "Pods copied from a cluster are scheduled afresh, whatever their nodeName.")
        elif pod.node:
            template = template.with_spec(node_name=pod.node)
        if template.resizing:
            template = replace_template(template, resizing={})
        template = server.altered(template, self.ref) if admitted else server.admit(template, self.ref)
        self._pod = replace(pod, template=template, workload=self.ref, node="", start_time=None, terminating=False)
        if not server.claim_name(pod.namespace, pod.name):
            self._delete_namesake()

    def reconcile(self) -> list[Pod]:
        if self._created:
            return []
        self._created = self.server.create(self._pod, admitted_before=self._admitted)
        return [self._pod] if self._created else []

    def sample(self) -> Pod:
        return self._pod

    def _delete_namesake(self) -> None:
        snapshot, pod = self.server.snapshot, self._pod
        known = snapshot.catalog.entries.get(ObjectRef("Pod", pod.namespace, pod.name))
        workload = snapshot.owners.of(known) if isinstance(known, Pod) else self.ref
        if namesake := self.server.pods_of(workload).get(pod.name):
            self.server.delete(namesake)


class KeptPodController(Controller):
    """The controller of an applied Pod that the cluster already has, and that stays as it is."""

    def __init__(self, server: ApiServer, pod: Pod) -> None:
        super().__init__(server)
        self.ref, self.desired, self._pod = pod.ref, 1, pod

    def reconcile(self) -> list[Pod]:
        return []

    def sample(self) -> Pod:
        return self._pod


class KeptPodsController(Controller):
    """A controller that only counts the pods of a workload whose count does not change."""

    def __init__(self, server: ApiServer, workload: ObjectRef, desired: int) -> None:
        super().__init__(server)
        self.ref, self.desired = workload, desired
        pods = server.pods_of(workload) or server.snapshot.state.members.read(workload)
        self._pod = next(iter(pods.values()), None) or Pod(
            workload.name, PodTemplate(workload.namespace, {}, PodSpec())
        )

    def reconcile(self) -> list[Pod]:
        return []

    def sample(self) -> Pod:
        return self._pod


class PlaceholderController(Controller):
    """The controller of a placeholder, such as a reservation. It is no real pod, so admission and quotas skip it."""

    def __init__(self, server: ApiServer, pod: Pod) -> None:
        super().__init__(server)
        self.ref, self.desired = pod.workload, 1
        template = pod.template.with_spec(node_name=pod.node) if pod.node else pod.template
        annotations = devices.without_allocations(pod).annotations
        self._pod = replace(pod, template=server.altered(template, self.ref), annotations=annotations, node="")
        # Applying one that has its node already does not move it.
        self._created = any(member.node for member in server.pods_of(self.ref).values())

    def reconcile(self) -> list[Pod]:
        if self._created:
            return []
        self._created = True
        self.server.members.edit(self.ref)[self._pod.name] = self._pod
        return [self._pod]

    def sample(self) -> Pod:
        return self._pod

    def counted(self) -> list[Pod]:
        """Return the placeholder even if a pod has used it up, since it did get a node."""
        return super().counted() or ([self.server.used_up[self.ref]] if self.ref in self.server.used_up else [])
