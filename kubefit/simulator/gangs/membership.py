"""Tells from a pod which gang it asks to join, and keeps count of the members that have a node."""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self

from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.objects.base import Namespace
from kubefit.scheduling.objects.gangs import VolcanoGroup
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.quantity import PODS, Amounts
from kubefit.simulator.admission import gang_keys as keys
from kubefit.simulator.gangs.operators import operator_group

Source = Literal["label", "volcano", "owner", "operator", "podGroup", "workloadRef"]
"""How a pod comes by its gang. Coscheduling and Koordinator both read a `label`, and Volcano groups by `owner`."""

_MADE_BY_VOLCANO = re.compile(r"podgroup-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class GangRef(NamedTuple):
    """The identity of a gang."""

    source: Source
    namespace: str
    name: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


def gang_of(pod: Pod) -> GangRef | None:
    """Return the gang that a pod names, whether or not its scheduler heeds that. Every pod of Volcano's has one."""
    template, annotations = pod.template, pod.annotations
    spec, namespace = template.spec, template.namespace
    if made := operator_group(pod.workload):
        return GangRef("operator", namespace, made.name)
    if spec.scheduler_name == keys.VOLCANO:
        name = volcano_group_name(pod)
        if name and not _MADE_BY_VOLCANO.fullmatch(name):
            return GangRef("volcano", namespace, name)
        # Volcano makes a group for each owner. New pods cannot know its name, which comes from a UID.
        owner, pod_set = template.controller or pod.ref, pod_set_of(pod.workload)
        return GangRef("owner", namespace, pod_set.stem if pod_set else f"{owner.name}-{owner.kind.lower()}")
    if spec.scheduling_group and spec.scheduling_group.pod_group_name:
        return GangRef("podGroup", namespace, spec.scheduling_group.pod_group_name)
    if ref := spec.workload_ref:
        name = "/".join(filter(None, (ref.name, ref.pod_group, ref.pod_group_replica_key)))
        return GangRef("workloadRef", namespace, name)
    name = first_of(template.labels, keys.GANG_LABELS) or annotations.get(keys.KOORDINATOR_NAME)
    return GangRef("label", namespace, name) if name else None


def volcano_group_name(pod: Pod) -> str | None:
    return first_of(pod.annotations, keys.VOLCANO_GROUP_NAMES)


def first_of(settings: Mapping[str, str], spellings: Iterable[str]) -> str | None:
    """Return the value of a label or annotation that has several keys."""
    return next(filter(None, map(settings.get, spellings)), None) if settings else None


def charge_of(pod: Pod) -> Amounts:
    """Return what a pod counts for in a queue, or towards a group's `minResources`."""
    return pod.template.requests | {PODS: 1}


class Running(Ledger):
    """A ledger of the pods that have a node by gang, and of what they use by Volcano queue."""

    watches = (VolcanoGroup, Namespace)

    def __init__(self, cluster: Cluster) -> None:
        objects = cluster.objects
        self.members: CopyOnWrite[GangRef, dict[Pod, None]] = CopyOnWrite(dict)
        self.used: CopyOnWrite[str, Counter[str]] = CopyOnWrite(Counter)
        self._group_queues = {(group.namespace, group.name): group.spec.queue for group in objects.all(VolcanoGroup)}
        self._namespace_queues = {
            namespace.name: namespace.metadata.annotations.get(keys.VOLCANO_QUEUE)
            for namespace in objects.all(Namespace)
        }
        for pod, node in cluster.bound_pods():
            self.add_pod(pod, node)

    def queue_of(self, pod: Pod) -> str:
        """Return the queue of one of Volcano's pods: its group's, else its own, else its namespace's."""
        made = operator_group(pod.workload)
        queue = (made and made.spec.queue) or self._group_queues.get((pod.namespace, volcano_group_name(pod) or ""))
        if queue is None:
            queue = first_of(pod.annotations, keys.VOLCANO_QUEUES)
        if queue and queue != keys.DEFAULT_QUEUE:
            return queue
        return self._namespace_queues.get(pod.namespace) or keys.DEFAULT_QUEUE

    def add_pod(self, pod: Pod, node: int) -> None:
        if not pod.terminating and (ref := gang_of(pod)):
            self.members.edit(ref)[pod] = None
            if pod.template.spec.scheduler_name == keys.VOLCANO:
                self.used.edit(self.queue_of(pod)).update(charge_of(pod))

    def remove_pod(self, pod: Pod, node: int) -> None:
        if not pod.terminating and (ref := gang_of(pod)):
            del self.members.edit(ref)[pod]
            if pod.template.spec.scheduler_name == keys.VOLCANO:
                self.used.edit(self.queue_of(pod)).subtract(charge_of(pod))

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.members, twin.used = self.members.fork(), self.used.fork()
        return twin
