"""The base class and helpers for plugins that allocate devices on the node that a pod gets."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from kubefit.scheduling.framework import Binding, Cycle, Plugin, Rejection
from kubefit.scheduling.framework.devices import PodLifecycle
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.workloads import Workload

A = TypeVar("A", bound=Hashable)


class Allocator(Plugin, PodLifecycle, ABC, Generic[A]):
    """A plugin that allocates in Reserve, undoes that in Unreserve, and writes the result in PreBind."""

    @abstractmethod
    def allocate(self, cycle: Cycle, node: int) -> A | Rejection | None:
        """Return what the pod would get on this node, or None if it asks for nothing."""

    @abstractmethod
    def write(self, cycle: Cycle, binding: Binding, allocation: A) -> None: ...

    def reserve(self, cycle: Cycle, binding: Binding) -> Rejection | None:
        allocation = self.allocate(cycle, binding.node)
        if allocation is None or isinstance(allocation, Rejection):
            return allocation
        binding.holdings[self.name] = allocation
        return None

    def unreserve(self, cycle: Cycle, binding: Binding) -> None:
        binding.holdings.pop(self.name, None)

    def pre_bind(self, cycle: Cycle, binding: Binding) -> Rejection | None:
        if self.name in binding.holdings:
            self.write(cycle, binding, binding.holdings[self.name])
        return None


def pod_annotations(item: ApiObject | Pod) -> Mapping[str, str]:
    """Return a pod's annotations, or those that a workload gives its pods."""
    if isinstance(item, Pod):
        return item.annotations
    return item.spec.template.metadata.annotations if isinstance(item, Workload) else {}


def misplaced(item: ApiObject | Pod, keys: Iterable[str]) -> str | None:
    """Return a warning if a workload has on itself an annotation that is meant for its pods."""
    if isinstance(item, Workload):
        for key in keys:
            if key in item.metadata.annotations and key not in pod_annotations(item):
                return f"Its annotation {key} has no effect where it is. Move it to the pod template."
    return None


def occupancy(total: int, used: int, holders: Iterable[str]) -> dict[str, Any]:
    """Return the fields that reports give for every device."""
    return {"total": total, "used": used, "free": max(0, total - used), "holders": sorted(set(holders))}
