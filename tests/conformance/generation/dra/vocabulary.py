"""The drivers, devices and requests that random DRA cases draw on, and the state of such a case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case, Mix
from tests.conformance.generation.nodes import random_node
from tests.conformance.generation.vocabulary import expression, resource
from tests.conformance.recording.claims import API

GPU, MIG, NIC, FABRIC = "gpu.nvidia.com", "mig.nvidia.com", "nic.example.com", "fabric.example.com"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
ADMIN_LABEL = "resource.kubernetes.io/admin-access"
PARTITIONS, SHARES = "DRAPartitionableDevices", "DRAConsumableCapacity"
TAINTS, EXTENDED = "DRADeviceTaints", "DRAExtendedResource"
EXTENDED_NAMES = {GPU: "nvidia.com/gpu", NIC: "example.com/nic"}
DEVICE_TAINTS = (("example.com/unhealthy", "ecc"), ("example.com/unhealthy", "xid"), ("example.com/reserved", ""))


@dataclass(frozen=True)
class Model:
    name: str
    architecture: str
    capability: str
    memory: str


MODELS = (
    Model("Tesla T4", "Turing", "7.5.0", "15Gi"),
    Model("NVIDIA L4", "Ada Lovelace", "8.9.0", "23034Mi"),
    Model("NVIDIA A100-SXM4-40GB", "Ampere", "8.0.0", "40Gi"),
    Model("NVIDIA H100 80GB HBM3", "Hopper", "9.0.0", "81559Mi"),
    Model("NVIDIA B200", "Blackwell", "10.0.0", "183359Mi"),
)
# The ways to cut an A100. Each profile: multiprocessors, memory slices, and the slices at which it may start.
PROFILES = {
    "1g.5gb": (14, 1, range(7)),
    "2g.10gb": (28, 2, (0, 2, 4)),
    "3g.20gb": (42, 4, (0, 4)),
    "4g.20gb": (56, 4, (0,)),
    "7g.40gb": (98, 8, (0,)),
}


def attributes(values: Json) -> Json:
    """A string that looks like 1.2.3 becomes a version."""

    def kind(value: object) -> str:
        if isinstance(value, str):
            return "version" if value[:1].isdigit() and value.count(".") >= 2 else "string"
        return "bool" if isinstance(value, bool) else "int"

    return {name: {kind(value): value} for name, value in values.items()}


def amounts(values: Json) -> Json:
    return {name: {"value": str(value)} for name, value in values.items()}


def selectors(*expressions: str) -> Json:
    return {"selectors": [{"cel": {"expression": text}} for text in expressions]} if expressions else {}


def device_class(name: str, driver: str, kind: str = "", **spec: Any) -> Json:
    text = f"device.driver == '{driver}'" + (f" && device.attributes['{driver}'].type == '{kind}'" if kind else "")
    return resource(API, "DeviceClass", name, spec=selectors(text) | spec)


def resource_slice(name: str, driver: str, pool: str, devices: Sequence[Json], **spec: Any) -> Json:
    about = {"name": pool, "generation": spec.pop("generation", 1), "resourceSliceCount": spec.pop("of", 1)}
    return resource(
        API, "ResourceSlice", name, spec={"driver": driver, "pool": about, "devices": list(devices), **spec}
    )


def node_selector(key: str, value: str) -> Json:
    field = "matchFields" if key == "metadata.name" else "matchExpressions"
    return {"nodeSelectorTerms": [{field: [expression(key, "In", [value])]}]}


def exactly(name: str, class_name: str, *expressions: str, **fields: Any) -> Json:
    return {"name": name, "exactly": {"deviceClassName": class_name, **selectors(*expressions), **fields}}


def first_available(name: str, *choices: Json) -> Json:
    return {"name": name, "firstAvailable": [{"name": choice["name"], **choice["exactly"]} for choice in choices]}


def claim_spec(*requests: Json, constraints: Sequence[Json] = ()) -> Json:
    return {"devices": {"requests": list(requests)} | ({"constraints": list(constraints)} if constraints else {})}


def use_claim(pod: Json, name: str, source: Json) -> None:
    field = "resourceClaimName" if source["kind"] == "ResourceClaim" else "resourceClaimTemplateName"
    pod["spec"].setdefault("resourceClaims", []).append({"name": name, field: source["metadata"]["name"]})
    pod["spec"]["containers"][0].setdefault("resources", {}).setdefault("claims", []).append({"name": name})


def partitions(gpu: Json, profiles: Sequence[str]) -> tuple[Json, list[Json]]:
    """One GPU's counter set, and the overlapping devices that draw on it, the whole GPU first."""
    counter_set = f"{gpu['name']}-counters"

    def counters(multiprocessors: int, start: int, size: int) -> Json:
        slices = {f"memory-slice-{i}": 1 for i in range(start, start + size)}
        return amounts({"multiprocessors": multiprocessors, "memory": f"{size * 5}Gi", **slices})

    devices = [gpu | {"consumesCounters": [{"counterSet": counter_set, "counters": counters(98, 0, 8)}]}]
    for profile in profiles:
        multiprocessors, size, starts = PROFILES[profile]
        about = {"type": "mig", "profile": profile, "parentUUID": gpu["attributes"]["uuid"]["string"]}
        devices += [
            {
                "name": f"{gpu['name']}-mig-{profile.replace('.', '')}-{start}",
                "attributes": attributes(about),
                "capacity": amounts({"multiprocessors": multiprocessors, "memory": f"{size * 5}Gi"}),
                "consumesCounters": [{"counterSet": counter_set, "counters": counters(multiprocessors, start, size)}],
            }
            for start in starts
        ]
    return {"name": counter_set, "counters": counters(98, 0, 8)}, devices


class DeviceCase(Case):
    """Ordinary nodes and pods, with devices on the nodes and claims on the pods."""

    def __init__(self, gates: Sequence[str], seed: str) -> None:
        super().__init__(Mix(selection=0.04, spread=0.04, priority=0.2, size=0.06, oversized=0.03), seed)
        if self.prioritised:
            self.mix = Mix(selection=0.04, size=0.15, oversized=0.08)
        self.gates, self.namespaces = gates, ["default"]
        self.nodes = [random_node(self, f"n{i}") for i in range(self.dice.randint(3, 7))]
        self.models = self.dice.some(MODELS, 2, 3)
        self.profiles = sorted(self.dice.some(list(PROFILES), 3, 4))
        self.free: dict[str, list[tuple[Json, Json]]] = {}  # by node: a slice's spec, and a device that a pod may hold
        self.shared: list[Json] = []
        self.templates: list[Json] = []
        self.has_fabric = self.dice.chance(0.5 if not gates or PARTITIONS in gates else 0.2)
