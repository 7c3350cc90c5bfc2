"""Views of nodes, taints and tolerations."""

from typing import Annotated, Literal

import msgspec

from scheduling.objects.base import ApiObject, View
from scheduling.objects.quantity import ResourceList

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
NODE_GROUP = "kubefit.io/node-group"
"""The annotation on a simulated node that names its group."""


class Taint(View, frozen=True):
    """A taint on a node."""

    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""

    @property
    def is_hard(self) -> bool:
        return self.effect != "PreferNoSchedule"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
NOT_READY = Taint("node.kubernetes.io/not-ready", "NoExecute")
UNREACHABLE = Taint("node.kubernetes.io/unreachable", "NoExecute")


class Toleration(View, frozen=True):
    """A pod's toleration of taints."""

    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class NodeSpec(View, frozen=True):
    """The spec of a Node."""

    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeImage(View, frozen=True):
    """An image that a node has pulled."""

    names: tuple[str, ...] = ()
    size_bytes: Annotated[int, msgspec.Meta(ge=-1, le=2**53)] = 0


class NodeStatus(View, frozen=True):
    """The status of a Node."""

    capacity: ResourceList = {}
    allocatable: ResourceList = {}
    images: tuple[NodeImage, ...] = ()


class Node(ApiObject, frozen=True):
    """A v1 Node."""

    namespaced = False

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @property
    def allocatable(self) -> ResourceList:
        return self.status.allocatable or self.status.capacity

    @property
    def zone(self) -> str | None:
        return self.labels.get(ZONE) or self.labels.get(BETA_ZONE)

    @property
    def is_virtual(self) -> bool:
        """Whether it stands for a serverless platform, so that its allocatable is no machine's."""
        return (
            self.labels.get("type") in ("virtual-kubelet", "virtual-node")
            or self.labels.get("eks.amazonaws.com/compute-type") == "fargate"
            or any(taint.key.startswith(("virtual-kubelet.io/", "virtual-node.")) for taint in self.spec.taints)
        )

    @property
    def group(self) -> str | None:
        return self.metadata.annotations.get(NODE_GROUP)
