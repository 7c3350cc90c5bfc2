"""What a plugin can tell the simulator beside its scheduling decisions. It inherits the protocols that it needs.

The methods are class methods, because they matter whether or not a profile runs the plugin. Each has a default that
says nothing. simulator/devices.py is their only caller.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.devices import Device
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim


class Usage(NamedTuple):
    """How much of one thing every node has, and how much of that is in use."""

    capacity: Ints
    used: Ints


class DeviceInventory:
    """A plugin that hands out things which Kubernetes does not count, and reports who has them."""

    name: ClassVar[str]

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        """Return totals to report beside the ordinary resources. Be quick where no node has such devices."""
        return {}

    @classmethod
    def amounts(cls, pod: Pod) -> Amounts:
        """Return the least that the pod takes of each total in `usage`. A prediction's lower bound counts on it."""
        return {}

    @classmethod
    def devices(cls, cluster: Cluster, node: int) -> Iterable[Device]:
        """Return the node's devices, which reports list under `devices` and its page draws."""
        return ()


class VendorReport(DeviceInventory):
    """An inventory that describes a node in its vendor's own JSON, which scripts read, in place of `devices`."""

    @classmethod
    def nodes_to_report(cls, cluster: Cluster, with_new_pods: Iterable[int]) -> Iterable[int]:
        """Return the nodes that a report describes. By default, they are those with any of the totals in `usage`."""
        return {node for usage in cls.usage(cluster).values() for node in usage.capacity.nonzero()[0].tolist()}

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        """Return the fields to add to the node's entry."""
        return {}

    @classmethod
    def devices_in(cls, described: Mapping[str, Any]) -> Iterable[Device]:
        """Return the devices to draw for a node's entry, which may have been stored by an earlier release."""
        return ()


class Detection:
    """A plugin that is turned on when the input calls for it, unless the request names a scheduler."""

    name: ClassVar[str]

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        """Return what the pod asks of this plugin, as a noun phrase. Raise InputError for a malformed annotation."""
        return None

    @classmethod
    def is_expected(cls, cluster: Cluster, pods: Sequence[Pod]) -> bool:
        """Return True if the input shows that the real scheduler runs this plugin, whatever the pods ask for."""
        return False


def unmet_demand(pod: Pod, demand: str, plugin: str) -> Notice:
    """Return the remark that a pod is placed without what it asks of a plugin that is not enabled."""
    message = f"It asks for {demand}, and is placed without that: the scheduler has no {plugin} plugin."
    return Notice(pod.workload, message, unmodelled=True)


class InputChecks:
    """A plugin that checks the input, and says what it cannot model. `enabled` is whether a profile runs it."""

    name: ClassVar[str]

    @classmethod
    def validate(cls, item: ApiObject | Pod) -> str | None:
        """Check an object as it is read. Raise InputError if it is malformed, or return a warning."""
        return None

    @classmethod
    def pod_notices(cls, pod: Pod, objects: ObjectStore, enabled: bool) -> Iterable[Notice]:
        """Return remarks on a pod that is about to be scheduled."""
        return ()

    @classmethod
    def cluster_notices(cls, cluster: Cluster, enabled: bool) -> Iterable[Notice]:
        """Return remarks on the snapshot."""
        return ()

    @classmethod
    def node_group_warnings(cls, models: Cluster) -> Iterable[str]:
        """Return warnings on the request's node groups, if the plugin is enabled. `models` has one node of each."""
        return ()


class PodLifecycle:
    """A plugin whose allocations matter when a pod is created, resized or made again."""

    name: ClassVar[str]
    writes: ClassVar[tuple[str, ...]] = ()
    """The annotations and labels that it puts on a pod. A pod that is made again starts without them."""
    amends: ClassVar[tuple[str, ...]] = ()
    """Annotations of the pod's own that it fills in. A pod that is made again has them as its workload does."""
    allocates_cpu_and_memory: ClassVar[bool] = False
    """Whether a pod that is resized needs a new allocation from it, even if it asks for the same devices."""

    @classmethod
    def absorb_claims(
        cls, claims: Sequence[PersistentVolumeClaim], objects: ObjectStore
    ) -> tuple[list[str], dict[str, str]]:
        """Return which of a StatefulSet pod's new claims the plugin provides, and annotations that ask for them."""
        return [], {}

    @classmethod
    def local_data(cls, pod: Pod) -> str | None:
        """Return what the plugin holds for the pod that cannot leave its node, as a noun phrase."""
        return None

    @classmethod
    def moves_devices(cls, old: Pod, new: Pod) -> bool:
        """Return True if an in-place resize changes the pod's NUMA nodes, so its devices must be chosen again."""
        return False


class ClusterLoading:
    """A plugin that has a part in building the cluster, from a snapshot or from node groups."""

    old_names: ClassVar[Mapping[str, str]] = {}
    """The current name of each resource that has been renamed. Pods and nodes are read with the current ones."""

    @classmethod
    def placeholders(cls, cluster: Cluster) -> Iterable[Pod]:
        """Return pods that hold room for the plugin's objects. Those with no node are scheduled as others are."""
        return ()

    @classmethod
    def take_stock(cls, cluster: Cluster) -> Iterable[ApiObject]:
        """Return objects that record what can be told only from the snapshot as it came, before any pod has left."""
        return ()

    @classmethod
    def emptied(cls, annotations: Mapping[str, str]) -> Mapping[str, str]:
        """Return the annotations for a copy of a node, or of a `per_node` object, without the record of use."""
        return annotations
