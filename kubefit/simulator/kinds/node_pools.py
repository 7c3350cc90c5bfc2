"""Views of the objects that describe pools of nodes: Karpenter's, and eksctl's configuration file."""

import re
from typing import Annotated, Any, Literal

import msgspec

from kubefit.scheduling.objects.base import ApiObject, Condition, Count, Labels, Metadata, View
from kubefit.scheduling.objects.kinds import FieldTree, KindSpec
from kubefit.scheduling.objects.node import Taint
from kubefit.scheduling.objects.pod_spec import Positive
from kubefit.scheduling.objects.quantity import Quantity, ResourceList, parse_quantity
from kubefit.scheduling.objects.selectors import Requirement

NODE_POOL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"

_SELECTED_MEMORY = re.compile(r"[0-9]{1,6}(\.[0-9]+)? ?([GgMm][Ii]?[Bb]?)?")
_PERCENTAGE = re.compile(r"(100|[0-9]{1,2}(\.[0-9]+)?)%")
_KUBELET_SETTING = re.compile(r"max-?pods|(?:kube|system)-?reserved|eviction-?hard|hugepages|with-taints", re.I)


def kubelet_settings_in(script: Any) -> Any:
    """Return the names of the kubelet settings that a boot script mentions. The rest may be secret, and is not kept."""
    if isinstance(script, list | tuple):
        return [*filter(None, map(kubelet_settings_in, script))]
    if not isinstance(script, str):
        return script and True
    return " ".join(dict.fromkeys(_KUBELET_SETTING.findall(script)))


class Unread(View, frozen=True):
    """A setting of which only the presence is read, so that a report can say that it is not followed."""


class PoolRequirement(View, frozen=True):
    """An entry of a NodePool's `requirements`."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    values: tuple[str, ...] = ()
    min_values: Positive | None = None

    def __post_init__(self) -> None:
        if self.operator == "In" and not self.values:
            raise ValueError("the operator In needs values.")
        if self.operator[:2] in ("Gt", "Lt") and not re.fullmatch("[0-9]{1,18}", " ".join(self.values)):
            raise ValueError(f"the operator {self.operator} takes exactly one whole number.")

    @property
    def rule(self) -> Requirement | None:
        """Return it as a node selector's requirement, or None if it asks nothing."""
        match self.operator:
            case "Gte":
                return Requirement(self.key, "Gt", (str(int(self.values[0]) - 1),))
            case "Lte":
                return Requirement(self.key, "Lt", (str(int(self.values[0]) + 1),))
            case "Exists" | "DoesNotExist":
                return Requirement(self.key, self.operator)
            case operator:
                return Requirement(self.key, operator, self.values) if self.values else None


class KubeletSettings(View, frozen=True):
    """The settings of a kubelet that decide how much room its node has."""

    max_pods: Count | None = None
    pods_per_core: Count | None = None
    kube_reserved: ResourceList = {}
    system_reserved: ResourceList = {}
    eviction_hard: dict[str, str] = {}

    def __post_init__(self) -> None:
        for threshold in self.eviction_hard.values():
            if not _PERCENTAGE.fullmatch(threshold):
                parse_quantity(threshold)


class NodeClassRef(View, frozen=True):
    """The node class that a NodePool names. Before `v1` the name alone was enough."""

    name: str = ""
    kind: str = ""


class NodeClaimSpec(View, frozen=True):
    """The `spec` of a NodePool's template."""

    node_class_ref: NodeClassRef = NodeClassRef()
    requirements: tuple[PoolRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    kubelet: KubeletSettings | None = None
    """Where `v1beta1` has what is now in the node class."""


class NodeClaimMetadata(View, frozen=True):
    """The `metadata` of a NodePool's template."""

    labels: Labels = {}


class NodeClaimTemplate(View, frozen=True):
    """What every node of a NodePool has in common."""

    metadata: NodeClaimMetadata = NodeClaimMetadata()
    spec: NodeClaimSpec = NodeClaimSpec()


class NodeBudget(View, frozen=True):
    """A limit on how many of a NodePool's nodes may be disrupted at once."""

    nodes: str | int = "10%"
    reasons: tuple[str, ...] = ()
    schedule: str = ""


class Disruption(View, frozen=True):
    """The `disruption` of a NodePool."""

    consolidation_policy: str = ""
    consolidate_after: str = ""
    budgets: tuple[NodeBudget, ...] = ()

    def forbids(self, reason: str) -> bool:
        """Return whether a budget allows no disruption for this reason at any time."""
        always = (own for own in self.budgets if not own.schedule and (not own.reasons or reason in own.reasons))
        return any(own.nodes in (0, "0", "0%") for own in always)


class NodePoolSpec(View, frozen=True):
    """The spec of a NodePool."""

    template: NodeClaimTemplate = NodeClaimTemplate()
    limits: ResourceList = {}
    weight: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    replicas: Count | None = None
    disruption: Disruption = Disruption()


class NodePoolStatus(View, frozen=True):
    """The status of a NodePool."""

    conditions: tuple[Condition, ...] = ()


class NodePool(ApiObject, frozen=True):
    """A NodePool of Karpenter."""

    namespaced = False

    spec: NodePoolSpec = NodePoolSpec()
    status: NodePoolStatus = NodePoolStatus()


class NodeOverlay(ApiObject, frozen=True):
    """A NodeOverlay of Karpenter, of which only the presence is read."""

    namespaced = False


class AmiTerm(View, frozen=True):
    """An entry of `amiSelectorTerms`."""

    alias: str = ""


class Ebs(View, frozen=True):
    """The volume of a block device."""

    volume_size: Quantity | None = None


class BlockDevice(View, frozen=True):
    """An entry of `blockDeviceMappings`."""

    device_name: str = ""
    root_volume: bool = False
    ebs: Ebs = Ebs()


class EphemeralStorage(View, frozen=True):
    """The disk of a node of EKS Auto Mode."""

    size: Quantity | None = None


class NodeClassSpec(View, frozen=True):
    """The spec of any provider's node class. Each has some of these fields."""

    kubelet: KubeletSettings | None = None
    ami_family: str = ""
    ami_selector_terms: tuple[AmiTerm, ...] = ()
    block_device_mappings: tuple[BlockDevice, ...] = ()
    instance_store_policy: str = ""
    user_data: str = ""
    ephemeral_storage: EphemeralStorage = EphemeralStorage()
    max_pods: Positive | None = None
    os_disk_size_gb: Positive | None = msgspec.field(default=None, name="osDiskSizeGB")
    capacity_reservation_selector_terms: tuple[Unread, ...] = ()
    network_interfaces: tuple[Unread, ...] = ()
    placement_group_selector: Unread | None = None


class Subnet(View, frozen=True):
    """A subnet that a node class has found."""

    zone: str = ""
    zone_id: str = msgspec.field(default="", name="zoneID")


class Ami(View, frozen=True):
    """An image that a node class has found, with the instance types that can run it."""

    requirements: tuple[PoolRequirement, ...] = ()


class NodeClassStatus(View, frozen=True):
    """The status of a node class."""

    subnets: tuple[Subnet, ...] = ()
    amis: tuple[Ami, ...] = ()


class AnyNodeClass(ApiObject, frozen=True):
    """The cloud's settings for the nodes of a NodePool."""

    namespaced = False

    spec: NodeClassSpec = NodeClassSpec()
    status: NodeClassStatus = NodeClassStatus()


class EC2NodeClass(AnyNodeClass, frozen=True):
    """The node class of Karpenter on AWS."""


class AKSNodeClass(AnyNodeClass, frozen=True):
    """The node class of Karpenter on Azure."""


class AutoModeNodeClass(AnyNodeClass, frozen=True):
    """The node class of EKS Auto Mode."""

    qualified_kind = "NodeClass.eks.amazonaws.com"


class InstancesDistribution(View, frozen=True):
    """The mixed instances of a self-managed node group."""

    instance_types: tuple[str, ...] = ()
    on_demand_percentage_above_base_capacity: Count = 100


class InstanceSelector(View, frozen=True):
    """The size by which eksctl chooses a node group's types."""

    cpus: Count = msgspec.field(default=0, name="vCPUs")
    memory: str | float = 0
    gpus: Count | None = None
    cpu_architecture: str = "x86_64"
    allow: str = ""
    deny: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.memory, str) and not _SELECTED_MEMORY.fullmatch(self.memory):
            raise ValueError('memory must be a size such as "16GiB".')


class BottlerocketSettings(View, frozen=True):
    """The settings that a node group gives Bottlerocket."""

    kubernetes: Unread | None = None


class Bottlerocket(View, frozen=True):
    """The `bottlerocket` of a node group."""

    settings: BottlerocketSettings = BottlerocketSettings()


class AutoModeConfig(View, frozen=True):
    """The `autoModeConfig` of a ClusterConfig."""

    enabled: bool = False


class EksctlNodeGroup(View, frozen=True):
    """An entry of `nodeGroups` or `managedNodeGroups`."""

    name: str = ""
    instance_type: str = ""
    instance_types: tuple[str, ...] = ()
    instances_distribution: InstancesDistribution = InstancesDistribution()
    instance_selector: InstanceSelector = InstanceSelector()
    spot: bool = False
    min_size: Count | None = None
    max_size: Count | None = None
    desired_capacity: Count | None = None
    volume_size: Positive = 80
    max_pods_per_node: Count | None = None
    labels: Labels = {}
    taints: tuple[Taint, ...] | Labels = ()
    """A list, or in the older form `VALUE:EFFECT` by key."""
    availability_zones: tuple[str, ...] = ()
    subnets: tuple[str, ...] = ()
    ami_family: str = ""
    kubelet_extra_config: KubeletSettings = KubeletSettings()
    override_bootstrap_command: str = ""
    pre_bootstrap_commands: tuple[str, ...] = ()
    bottlerocket: Bottlerocket = Bottlerocket()
    efa_enabled: bool = False
    launch_template: dict[str, str | int] | None = None


class ClusterConfigMetadata(Metadata, frozen=True):
    """The `metadata` of a ClusterConfig."""

    region: str = ""


class ClusterConfig(ApiObject, frozen=True):
    """eksctl's configuration file. No API server holds it."""

    namespaced = False
    qualified_kind = "ClusterConfig.eksctl.io"

    metadata: ClusterConfigMetadata = ClusterConfigMetadata()
    availability_zones: tuple[str, ...] = ()
    node_groups: tuple[EksctlNodeGroup, ...] = ()
    managed_node_groups: tuple[EksctlNodeGroup, ...] = ()
    fargate_profiles: tuple[Unread, ...] = ()
    auto_mode_config: AutoModeConfig = AutoModeConfig()


_NODE_CLAIM = FieldTree(
    "nodeClassRef taints kubelet",
    other="startupTaints expireAfter terminationGracePeriod resources",
    requirements=FieldTree("key operator values minValues"),
)
_NODE_POOL = FieldTree(
    other="apiVersion kind metadata status",
    spec=FieldTree("limits weight replicas", other="disruption", template=FieldTree("metadata", spec=_NODE_CLAIM)),
)
NODE_POOL_KINDS = (
    KindSpec(NodePool, "karpenter.sh/v1", "nodepools", _NODE_POOL, custom=True),
    KindSpec(NodeOverlay, "karpenter.sh/v1alpha1", "nodeoverlays", custom=True),
    KindSpec(EC2NodeClass, "karpenter.k8s.aws/v1", "ec2nodeclasses", custom=True),
    KindSpec(AKSNodeClass, "karpenter.azure.com/v1beta1", "aksnodeclasses", custom=True),
    KindSpec(AutoModeNodeClass, "eks.amazonaws.com/v1", "nodeclasses", custom=True),
    KindSpec(ClusterConfig, "eksctl.io/v1alpha5"),
)
