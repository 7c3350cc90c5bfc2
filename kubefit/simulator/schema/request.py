"""The fields that every request has. Each question adds its own in questions.py."""

from typing import Annotated, Any, Literal

import msgspec

from kubefit.scheduling.objects.base import DEFAULT_NAMESPACE, Count, Labels, Strict
from kubefit.scheduling.objects.node import Taint
from kubefit.scheduling.objects.pod_spec import Positive
from kubefit.scheduling.objects.quantity import Quantity, ResourceList

Manifests = Annotated[Any, msgspec.Meta(description="Kubernetes objects, as data or as YAML or JSON text.")]
Money = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Order = Literal["given", "largest-first", "shuffled"]
SchedulerChoice = str | dict[str, Any]
"""A preset's name, or a KubeSchedulerConfiguration as an object or as text."""


class NodeGroup(Strict, frozen=True):
    """Nodes of one shape that a question adds to its cluster."""

    name: str = ""
    """May be left out with `instanceType`."""
    resources: ResourceList | None = None
    like: str | None = None
    template: Manifests = None
    instance_type: Annotated[
        str | tuple[str, ...] | None,
        msgspec.Meta(description="Such as aws:m7i.2xlarge. A question that chooses also takes aws:m7*, or a list."),
    ] = None
    region: Annotated[str | None, msgspec.Meta(description="Sets the instance type's price and zones.")] = None
    max_pods: Annotated[Positive | None, msgspec.Meta(description="Replaces the pod limit.")] = None
    disk_size: Annotated[Quantity | None, msgspec.Meta(description="The size of the instance type's boot disk.")] = None
    architectures: Annotated[
        tuple[Literal["amd64", "arm64"], ...],
        msgspec.Meta(description="Limits what a wildcard such as aws:m7* matches. By default the cluster's."),
    ] = ()
    count: Count | None = None
    max: Count | None = None
    reserved: ResourceList = {}
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    zones: tuple[str, ...] = ()
    price: Money | None = None
    nodes_per_switch: Positive | None = None
    switch_strategy: Literal["sit", "prd"] = "sit"
    """`sit` fills the switches in turn. `prd` first fills two of them evenly, the second taking the odd node."""

    @property
    def instance_types(self) -> tuple[str, ...]:
        return (self.instance_type,) if isinstance(self.instance_type, str) else self.instance_type or ()

    @property
    def nodes_on_shared_switches(self) -> int:
        return 2 * (self.nodes_per_switch or 0) if self.switch_strategy == "prd" else 0

    def switch_of(self, number: int) -> int | None:
        """Return a node's access switch.

        Alternating the first nodes gives `prd`'s split at any count, with no moves.
        """
        if self.nodes_per_switch is None:
            return None
        return (number + 1) % 2 if number < self.nodes_on_shared_switches else number // self.nodes_per_switch


class NewResources(Strict, frozen=True):
    """The requests and limits to set on a container."""

    requests: ResourceList = {}
    limits: ResourceList = {}


class ContainerChange(Strict, frozen=True):
    """A change to the resources of one container."""

    resources: NewResources
    name: str | None = None
    """May be left out where the pods have one container."""


class WorkloadChange(Strict, frozen=True):
    """A change to the replicas or container resources of one workload."""

    name: str
    kind: str = "Deployment"
    namespace: str | None = None
    replicas: Count | None = None
    containers: tuple[ContainerChange, ...] = ()
    pod_set: str | None = None
    """Which pod set of a custom kind is meant, where it has several that could be."""


class WhatIfRequest(Strict, frozen=True):
    """Other replica counts and pod sizes to assume, for the cluster's workloads and the apps alike."""

    autoscalers: Annotated[
        Literal["min", "max"] | None,
        msgspec.Meta(description="Put every HPA, KEDA object and operator's autoscaler at this end of its range."),
    ] = None
    growth: Annotated[
        Annotated[float, msgspec.Meta(gt=0, le=1000)] | None,
        msgspec.Meta(description="Then multiply all replicas by this, rounding up. 1.3 is 30% more."),
    ] = None
    recommendations: Annotated[
        bool, msgspec.Meta(description="Give pods the requests that their VerticalPodAutoscalers recommend.")
    ] = False

    def __bool__(self) -> bool:
        return bool(self.autoscalers or self.growth is not None or self.recommendations)


class Request(Strict, frozen=True):
    """A question's input."""

    kind: str = ""
    snapshot: Manifests = None
    apps: Manifests = None
    namespace: str = DEFAULT_NAMESPACE
    node_groups: tuple[NodeGroup, ...] = ()
    prices: Annotated[
        dict[str, Money],
        msgspec.Meta(description="Hourly prices by instance type or node group. They replace list prices."),
    ] = {}
    currency: Annotated[
        Annotated[str, msgspec.Meta(pattern="^[A-Z]{3}$")] | None,
        msgspec.Meta(description="The currency of your own prices. List prices are used only with USD, the default."),
    ] = None
    scheduler: SchedulerChoice | None = None
    seed: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] = 0
    tie_break: Literal["random", "fixed"] = "random"
    order: Order = "given"
    trials: Positive | None = None
    explain: bool | tuple[str, ...] = False
    allow: Annotated[
        tuple[str, ...],
        msgspec.Meta(description="KIND or KIND/NAMESPACE/NAME. These stay in `unmodelled`, but leave `complete` true."),
    ] = ()
    workload_kinds: Annotated[
        str | dict[str, Any] | tuple[dict[str, Any], ...],
        msgspec.Meta(description="Descriptions of your own kinds that make pods, as data or as YAML or JSON text."),
    ] = ()
    what_if: WhatIfRequest = WhatIfRequest()
    kubernetes_version: Annotated[
        str | None,
        msgspec.Meta(description="Such as \"1.33\". By default the synced server's, or else the newest kubelet's."),
    ] = None
    feature_gates: Annotated[
        dict[str, bool], msgspec.Meta(description="Feature gates by name, over the defaults of that version.")
    ] = {}
