"""Views of nodes, taints and tolerations."""

import re
from typing import Annotated, Literal

import msgspec

from kubefit.scheduling.objects.base import ApiObject, View
from kubefit.scheduling.objects.quantity import ResourceList

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
OS = "kubernetes.io/os"
ARCH = "kubernetes.io/arch"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
BETA_INSTANCE_TYPE = "beta.kubernetes.io/instance-type"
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

NodeState = Literal["unreachable", "notReady", "cordoned"]
_STATES: dict[str, NodeState] = {UNREACHABLE.key: "unreachable", NOT_READY.key: "notReady", CORDON.key: "cordoned"}


class Toleration(View, frozen=True):
    """A pod's toleration of taints."""

    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self._accepts(taint.value))
        )

    @property
    def compares(self) -> bool:
        return self.operator in ("Gt", "Lt")

    def _accepts(self, value: str) -> bool:
        if not self.compares:
            return value == self.value
        if not is_decimal_integer(value) or not is_decimal_integer(self.value):
            return False
        return int(value) > int(self.value) if self.operator == "Gt" else int(value) < int(self.value)


def is_decimal_integer(text: str) -> bool:
    """Return whether `Gt` and `Lt` can compare this: a 64-bit integer with no plus sign or leading zero."""
    return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text)) and -(2**63) <= int(text) < 2**63


class NodeSpec(View, frozen=True):
    """The spec of a Node."""

    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeImage(View, frozen=True):
    """An image that a node has pulled."""

    names: tuple[str, ...] = ()
    size_bytes: Annotated[int, msgspec.Meta(ge=-1, le=2**53)] = 0


class NodeInfo(View, frozen=True):
    """The `nodeInfo` of a Node."""

    kubelet_version: str = ""


class NodeStatus(View, frozen=True):
    """The status of a Node."""

    capacity: ResourceList = {}
    allocatable: ResourceList = {}
    images: tuple[NodeImage, ...] = ()
    node_info: NodeInfo = NodeInfo()
    declared_features: tuple[str, ...] = ()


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
    def state(self) -> NodeState | None:
        """Why it is out of service, if it is. Of several reasons, this is the gravest."""
        if not self.spec.taints:
            return "cordoned" if self.spec.unschedulable else None
        keys = {taint.key for taint in self.spec.taints if taint.is_hard}
        if self.spec.unschedulable:
            keys.add(CORDON.key)
        return next((state for key, state in _STATES.items() if key in keys), None)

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
