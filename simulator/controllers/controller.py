"""The controllers' base classes, and the controllers of bare pods and placeholders."""

from abc import ABC, abstractmethod
from dataclasses import replace as replace_template
from enum import Enum, auto
from functools import cached_property

from msgspec.structs import replace

from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import Workload
from scheduling.text import counted
from simulator import devices
from simulator.api_server import ApiServer
from simulator.replica_template import ReplicaTemplate, sample_pod


class ReconcileMode(Enum):
    """The changes that a controller may make to its workload's pods."""

    FILL = auto()
    """Create the pods that are lacking, and delete none."""
    SCALE = auto()
    """Reach the count. Pods that exist stay as they are."""
    ROLL = auto()
    """Reach the count, with every pod made from the template as it is now."""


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

    def is_waiting(self, name: str) -> bool:
        pod = self.server.pods_of(self.ref).get(name)
        return pod is not None and not pod.node

    def delete(self, name: str) -> None:
        if pod := self.server.pods_of(self.ref).get(name):
            self.server.delete(pod)


class WorkloadController(Controller):
    """The base class of the controllers that create pods from a workload's template."""

    works_in_steps = True

    waits_for_terminating = False
    """Whether a terminating pod keeps its place until it is gone, and is then made again from the template."""

    def __init__(self, server: ApiServer, workload: Workload, mode: ReconcileMode) -> None:
        super().__init__(server)
        self.workload, self.mode, self.ref = workload, mode, workload.ref
        self.desired = workload.replicas
        self.outdated: dict[str, None] = {}
        """The names of the pods that a rollout has yet to replace."""
        pods = server.pods_of(self.ref).values() if mode is ReconcileMode.ROLL else ()
        if existing := [pod for pod in pods if self.waits_for_terminating or not pod.terminating]:
            self.outdated = dict.fromkeys(pod.name for pod in existing)
            self.peak = len(existing)

    @cached_property
    def replica(self) -> ReplicaTemplate:
        draft = self.draft()
        return draft._replace(template=self.server.admit(draft.template, self.ref))

    def sample(self) -> Pod:
        pod = sample_pod(self.workload, self.server.cluster.objects)
        return replace(pod, template=self.server.admission.admit(pod.template))

    def draft(self) -> ReplicaTemplate:
        return self.server.replica_template(self.workload, new_revision=self.mode is ReconcileMode.ROLL)

    def counted(self) -> list[Pod]:
        return [pod for pod in super().counted() if pod.name not in self.outdated]

    def delete(self, name: str) -> None:
        self.outdated.pop(name, None)
        super().delete(name)

    def mention_kept(self, count: int, why: str) -> None:
        if count:
            message = f"Under {why} it keeps {counted(count, 'old pod')}, so the new template is not tried there."
            self.server.history.warn(self.ref, message)

    def note_peak(self) -> None:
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
