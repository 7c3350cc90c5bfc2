"""Views of the resource.k8s.io kinds. Each reads v1, v1beta2 and v1beta1 alike."""

from functools import cached_property
from typing import Annotated, Literal

import msgspec

from kubefit.scheduling.objects.base import ApiObject, View
from kubefit.scheduling.objects.quantity import Quantity, ResourceList
from kubefit.scheduling.objects.selectors import NodeSelector

Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
DeviceCount = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Expression(View, frozen=True):
    """A selector's `cel`."""

    expression: str = ""


class DeviceSelector(View, frozen=True):
    """An entry of the `selectors` of a class, a request or a taint rule."""

    cel: Expression = Expression()


class Attribute(View, frozen=True):
    """An attribute of a device. One of its fields is set."""

    text: Annotated[str, msgspec.Meta(max_length=256)] | None = msgspec.field(default=None, name="string")
    number: Int64 | None = msgspec.field(default=None, name="int")
    flag: bool | None = msgspec.field(default=None, name="bool")
    version: Annotated[str, msgspec.Meta(max_length=256)] | None = None


class ValidRange(View, frozen=True):
    """The amounts of a capacity that a request may consume."""

    min: Quantity = Quantity(0)
    max: Quantity | None = None
    step: Quantity | None = None


class RequestPolicy(View, frozen=True):
    """How a request for part of a capacity is rounded."""

    default: Quantity | None = None
    valid_range: ValidRange | None = None
    valid_values: tuple[Quantity, ...] = ()


class Capacity(View, frozen=True):
    """A capacity of a device, or a counter."""

    value: Quantity = Quantity(0)
    request_policy: RequestPolicy | None = None


class CounterSet(View, frozen=True):
    """An entry of a slice's `sharedCounters`."""

    name: str = ""
    counters: dict[str, Capacity] = {}


class CounterConsumption(View, frozen=True):
    """An entry of a device's `consumesCounters`."""

    counter_set: str = ""
    counters: dict[str, Capacity] = {}


class DeviceTaint(View, frozen=True):
    """A taint on a device. An effect that the scheduler does not know, such as None, keeps no pod away."""

    key: str = ""
    value: str = ""
    effect: str = ""

    @property
    def is_hard(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class DeviceToleration(View, frozen=True):
    """A request's toleration of device taints."""

    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: DeviceTaint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class NodeAccess(View, frozen=True):
    """The fields by which a slice, or one device, says which nodes can use it."""

    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False


class DeviceFields(NodeAccess, frozen=True):
    """All of a device but its name."""

    attributes: Annotated[dict[str, Attribute], msgspec.Meta(max_length=64)] = {}
    capacity: Annotated[dict[str, Capacity], msgspec.Meta(max_length=64)] = {}
    consumes_counters: tuple[CounterConsumption, ...] = ()
    taints: tuple[DeviceTaint, ...] = ()
    allow_multiple_allocations: bool = False
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()


class SliceDevice(DeviceFields, frozen=True):
    """An entry of a slice's `devices`."""

    name: str = ""
    basic: DeviceFields | None = None
    """Where v1beta1 has the device's fields."""

    @property
    def fields(self) -> DeviceFields:
        return self.basic or self


class ResourcePool(View, frozen=True):
    """A slice's `pool`."""

    name: str = ""
    generation: Int64 = 0
    resource_slice_count: DeviceCount = 1


class SliceSpec(NodeAccess, frozen=True):
    """The spec of a ResourceSlice."""

    driver: str = ""
    pool: ResourcePool = ResourcePool()
    per_device_node_selection: bool = False
    devices: tuple[SliceDevice, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()


class ResourceSlice(ApiObject, frozen=True, dict=True, gc=True):
    """Some of the devices that a driver offers."""

    namespaced = False

    spec: SliceSpec = SliceSpec()

    @cached_property
    def device_names(self) -> tuple[str, ...]:
        return tuple([device.name for device in self.spec.devices])

    @cached_property
    def has_counters(self) -> bool:
        return bool(self.spec.shared_counters) or any(device.fields.consumes_counters for device in self.spec.devices)

    @cached_property
    def binds_late(self) -> bool:
        return any(device.fields.binding_conditions for device in self.spec.devices)

    @cached_property
    def digests(self) -> dict[frozenset[str] | None, bytes]:
        """A cache for the inventory. It is kept here because a slice outlives the forks of its cluster."""
        return {}


class DeviceClassSpec(View, frozen=True):
    """The spec of a DeviceClass."""

    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(ApiObject, frozen=True):
    """A named kind of device, which every request starts from."""

    namespaced = False

    spec: DeviceClassSpec = DeviceClassSpec()


class TaintSelector(View, frozen=True):
    """A taint rule's `deviceSelector`. A field that is left out matches every device."""

    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class_name: str | None = None
    selectors: tuple[DeviceSelector, ...] = ()


class TaintRuleSpec(View, frozen=True):
    """The spec of a DeviceTaintRule. Without a selector, it matches no device."""

    device_selector: TaintSelector | None = None
    taint: DeviceTaint = DeviceTaint()


class DeviceTaintRule(ApiObject, frozen=True):
    """A taint that an administrator puts on devices."""

    namespaced = False

    spec: TaintRuleSpec = TaintRuleSpec()


class CapacityRequests(View, frozen=True):
    """A request's `capacity`."""

    requests: ResourceList = {}


class ExactRequest(View, frozen=True):
    """A request's `exactly`, or an entry of its `firstAvailable`."""

    name: str = ""
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: Literal["", "ExactCount", "All"] = ""
    count: DeviceCount = 0
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: CapacityRequests = CapacityRequests()


class DeviceRequest(ExactRequest, frozen=True):
    """An entry of a claim's `requests`. In v1beta1, it has the fields of `exactly` itself."""

    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()

    @property
    def is_for_admin(self) -> bool:
        return (self.exactly or self).admin_access

    @property
    def choices(self) -> list[tuple[str, ExactRequest]]:
        """The ways to meet the request, the preferred one first, each with the name that its results get."""
        if self.first_available:
            return [(f"{self.name}/{choice.name}", choice) for choice in self.first_available]
        return [(self.name, self.exactly or self)]


class DeviceConstraint(View, frozen=True):
    """An entry of a claim's `constraints`."""

    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(View, frozen=True):
    """A claim's `devices`."""

    requests: Annotated[tuple[DeviceRequest, ...], msgspec.Meta(max_length=32)] = ()
    constraints: Annotated[tuple[DeviceConstraint, ...], msgspec.Meta(max_length=32)] = ()


class ClaimSpec(View, frozen=True):
    """The spec of a ResourceClaim."""

    devices: DeviceClaim = DeviceClaim()


class AllocationResult(View, frozen=True):
    """One device that a claim was given."""

    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    share_id: str = msgspec.field(default="", name="shareID")
    consumed_capacity: ResourceList = {}


class AllocationResults(View, frozen=True):
    """An allocation's `devices`."""

    results: tuple[AllocationResult, ...] = ()


class Allocation(View, frozen=True):
    """A claim's `status.allocation`."""

    devices: AllocationResults = AllocationResults()
    node_selector: NodeSelector | None = None


class Consumer(View, frozen=True):
    """An entry of a claim's `status.reservedFor`."""

    resource: str = "pods"
    name: str = ""
    uid: str = ""


class ClaimStatus(View, frozen=True):
    """The status of a ResourceClaim."""

    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(ApiObject, frozen=True):
    """A request for devices, which the pods that name it share."""

    spec: ClaimSpec | None = None
    """None where release 97b39c3 stored the claim, since it kept only the name."""
    status: ClaimStatus = ClaimStatus()

    @property
    def claim_spec(self) -> ClaimSpec | None:
        return self.spec


class ClaimTemplateSpec(View, frozen=True):
    """The spec of a ResourceClaimTemplate."""

    spec: ClaimSpec | None = None


class ResourceClaimTemplate(ApiObject, frozen=True):
    """The spec from which each pod gets a claim of its own."""

    spec: ClaimTemplateSpec = ClaimTemplateSpec()

    @property
    def claim_spec(self) -> ClaimSpec | None:
        return self.spec.spec


def expressions(selectors: tuple[DeviceSelector, ...]) -> tuple[str, ...]:
    return tuple([selector.cel.expression for selector in selectors])
