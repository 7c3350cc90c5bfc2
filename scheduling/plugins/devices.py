"""What the plugins for GPUs, disks, boards and CPUs have in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from scheduling.arrays import Ints
from scheduling.cluster import Cluster
from scheduling.framework import Plugin
from scheduling.object_store import ObjectStore
from scheduling.objects.base import ApiObject
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import Amounts
from scheduling.objects.volumes import PersistentVolumeClaim


class Usage(NamedTuple):
    """By node."""

    capacity: Ints
    used: Ints


class DevicePlugin(Plugin):
    """A plugin that hands out things which Kubernetes does not count.

    Beside the extension points, it tells the simulator when it is needed and what it holds. These are class methods,
    because they matter whether or not a profile has the plugin.
    """

    writes: ClassVar[tuple[str, ...]] = ()
    """The annotations and labels that it puts on a pod. A pod that is made again starts without them."""
    amends: ClassVar[tuple[str, ...]] = ()
    """Annotations of the pod's own that it fills in. A pod that is made again has them as its workload does."""
    old_names: ClassVar[Mapping[str, str]] = {}
    """Resources that are renamed as pods and nodes are read."""
    described_in_reports: ClassVar[bool] = True
    """False where `describe` is too long to give for every node, and is only for one node's own page."""

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        """What the pod asks of this plugin, as a noun phrase, or None. Raises InputError for a malformed annotation."""
        return None

    @classmethod
    def local_data(cls, pod: Pod) -> str | None:
        """What it holds for the pod that cannot leave the node, as a noun phrase, or None."""
        return None

    @classmethod
    def demand_by_claims(cls, pod: Pod, objects: ObjectStore) -> str | None:
        """Like `demand`, for what it asks through its PersistentVolumeClaims."""
        return None

    @classmethod
    def expected_by(cls, cluster: Cluster) -> bool:
        """Whether the cluster shows that its scheduler runs this plugin, whatever the new pods ask for."""
        return False

    @classmethod
    def signalled_by(cls, pod: Pod) -> bool:
        """As `expected_by`, of a pod that may ask nothing of the plugin."""
        return False

    @classmethod
    def unapplied_rules(cls, pod: Pod, objects: ObjectStore) -> Iterable[str]:
        """What the real system would do about the pod and this plugin does not, on or off. Each is `unmodelled`."""
        return ()

    @classmethod
    def doubts(cls, pod: Pod) -> Iterable[str]:
        """Warnings about a pod that is scheduled with this plugin on."""
        return ()

    @classmethod
    def check(cls, item: ApiObject | Pod) -> str | None:
        """Raise InputError if an annotation of this plugin is malformed, or return a warning. Sees every object."""
        return None

    @classmethod
    def absorb_claims(
        cls, claims: Sequence[PersistentVolumeClaim], objects: ObjectStore
    ) -> tuple[list[str], dict[str, str]]:
        """Of a StatefulSet pod's new claims, the names of those that it provides, and annotations that ask for them."""
        return [], {}

    @classmethod
    def take_stock(cls, cluster: Cluster) -> Iterable[ApiObject]:
        """Objects that record what can be told only from the snapshot as it came, before any pod has left."""
        return ()

    @classmethod
    def unsettles_devices(cls, old: Pod, new: Pod) -> bool:
        """Whether what it gives a pod that is resized on its node lies away from the devices that the pod had."""
        return False

    @classmethod
    def emptied(cls, annotations: Mapping[str, str]) -> Mapping[str, str]:
        """The annotations of a node, or of a `per_node` object, with this plugin's record of use wiped."""
        return annotations

    @classmethod
    def stand_ins(cls, cluster: Cluster) -> Iterable[Pod]:
        """Pods that stand for this plugin's objects. Those with no node are scheduled as the cluster settles."""
        return ()

    @classmethod
    def warnings(cls, cluster: Cluster) -> Iterable[tuple[str, str]]:
        """Objects, as reports name them, and what is wrong with each."""
        return ()

    @classmethod
    def warnings_when_off(cls, cluster: Cluster) -> Iterable[tuple[str, str]]:
        """As `warnings`, where no profile has the plugin."""
        return ()

    @classmethod
    def unmodelled_when_off(cls, cluster: Cluster) -> Iterable[tuple[str, str]]:
        """As `warnings_when_off`, of what makes any answer incomplete. The cluster is shared, so build no ledger."""
        return ()

    @classmethod
    def warnings_about_groups(cls, models: Cluster) -> Iterable[str]:
        """With this plugin on, what is wrong with the request's node groups. `models` has one node of each."""
        return ()

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        """Totals to report beside the ordinary resources. Empty, and quick, where no node has such devices."""
        return {}

    @classmethod
    def amounts(cls, pod: Pod) -> Amounts:
        """The least that the pod takes of each total in `usage`. A prediction's lower bound counts on it."""
        return {}

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        """The node's devices one by one, with their holders, as JSON. Empty where it has none."""
        return {}
