"""What the drivers publish: GPUs, their partitions, network cards, and devices on the network."""

import uuid
from collections.abc import Sequence
from typing import Any

from tests.conformance.cases import Json
from tests.conformance.generation.dra.vocabulary import (
    DEVICE_TAINTS,
    EXTENDED,
    EXTENDED_NAMES,
    FABRIC,
    GPU,
    MIG,
    MODELS,
    NIC,
    PARTITIONS,
    PCIE_ROOT,
    SHARES,
    DeviceCase,
    Model,
    amounts,
    attributes,
    device_class,
    node_selector,
    partitions,
    resource_slice,
    selectors,
)
from tests.conformance.generation.vocabulary import RACK, ZONE


def identifier(case: DeviceCase) -> str:
    return str(uuid.UUID(int=case.dice.getrandbits(128), version=4))


def add_classes(case: DeviceCase) -> None:
    named = {c: {"extendedResourceName": name} for c, name in EXTENDED_NAMES.items() if EXTENDED in case.gates}
    case.objects += [
        device_class(GPU, GPU, "gpu", **named.get(GPU, {})),
        device_class(MIG, GPU, "mig"),
        device_class(NIC, NIC, **named.get(NIC, {})),
        device_class(FABRIC, FABRIC),
        device_class("large-gpu", GPU, "gpu"),
    ]
    large = selectors(f"device.capacity['{GPU}'].memory.compareTo(quantity('32Gi')) >= 0")
    case.objects[-1]["spec"]["selectors"] += large["selectors"]


def publish(case: DeviceCase, node: str, driver: str, devices: list[Json], pool: str = "", **spec: Any) -> None:
    name = case.unique(f"{node}-{driver}")
    case.objects.append(resource_slice(name, driver, pool or node, devices, nodeName=node, **spec))
    case.free.setdefault(node, []).extend((case.objects[-1]["spec"], device) for device in devices)


def random_gpu(case: DeviceCase, index: int, count: int, model: Model, driver_version: str) -> Json:
    about = {
        "type": "gpu",
        "uuid": f"GPU-{identifier(case)}",
        "index": index,
        "productName": model.name,
        "architecture": model.architecture,
        "cudaComputeCapability": model.capability,
        "driverVersion": driver_version,
    }
    if model.architecture in ("Ampere", "Hopper", "Blackwell"):
        about["nvlink"] = case.dice.chance(0.8)
    if case.dice.chance(0.95):
        about[PCIE_ROOT] = f"pci0000:{index * 2 // max(count, 2) * 40:02}"
    return {"name": f"gpu-{index}", "attributes": attributes(about), "capacity": amounts({"memory": model.memory})}


def add_gpus(case: DeviceCase, node: Json) -> None:
    dice, name = case.dice, node["metadata"]["name"]
    version = dice.choice(["535.183.6", "570.86.15", "580.65.6"])
    if EXTENDED in case.gates and dice.chance(0.3):  # a device plugin serves this node
        for section in ("capacity", "allocatable"):
            node["status"][section][EXTENDED_NAMES[GPU]] = "4"
    elif PARTITIONS in case.gates and dice.chance(0.75):
        count = dice.choice([1, 2, 2])
        cut = [partitions(random_gpu(case, i, count, MODELS[2], version), case.profiles) for i in range(count)]
        publish(case, name, GPU, [d for _, devices in cut for d in devices], sharedCounters=[c for c, _ in cut])
    elif dice.chance(0.9):
        count, model, mixed = dice.choice([1, 2, 4, 4, 4, 8, 8]), dice.choice(case.models), dice.chance(0.2)
        gpus = [random_gpu(case, i, count, dice.choice(case.models) if mixed else model, version) for i in range(count)]
        if SHARES in case.gates and dice.chance(0.5):
            gpus = [shareable(case, gpus[0], "memory", ("1Gi", "2Gi", "4Gi", "12Gi"))]
        publish_gpus(case, name, gpus)


def publish_gpus(case: DeviceCase, node: str, gpus: list[Json]) -> None:
    dice = case.dice
    if dice.chance(0.3):
        dice.shuffle(gpus)
    style = dice.weighted(whole=15, split=2 if len(gpus) > 1 else 0, stale=2)
    if style == "split":
        publish(case, node, GPU, gpus[: len(gpus) // 2], of=2)
        publish(case, node, GPU, gpus[len(gpus) // 2 :], of=2)
    else:
        publish(case, node, GPU, gpus, generation=3)
    if style == "stale":
        gone = [random_gpu(case, i, 8, MODELS[3], "535.183.6") for i in range(8)]
        case.objects.append(resource_slice(f"{node}-stale", GPU, node, gone, nodeName=node, generation=2))


def shareable(case: DeviceCase, device: Json, capacity: str, sizes: Sequence[str]) -> Json:
    step, small, usual, large = sizes
    policy = {
        "range": {"default": usual, "validRange": {"min": small, "max": large, "step": step}},
        "least": {"default": small, "validRange": {"min": small}},
        "values": {"default": small, "validValues": [small, usual, large]},
    }.get(case.dice.weighted(range=3, least=2, values=2, none=2))
    if policy:
        device["capacity"][capacity]["requestPolicy"] = policy
    return device | {"allowMultipleAllocations": True}


def add_nics(case: DeviceCase, node: str) -> None:
    dice, nics = case.dice, []
    for index in range(dice.choice([0, 1, 1, 1, 2] if SHARES in case.gates else [0, 1, 2, 2, 4])):
        about = {"ifName": f"eth{index}", "rdma": dice.chance(0.7), PCIE_ROOT: f"pci0000:{dice.choice([0, 40]):02}"}
        capacity = amounts({"bandwidth": dice.choice(["25G", "25G", "100G"])})
        nics.append({"name": f"nic-{index}", "attributes": attributes(about), "capacity": capacity})
    if SHARES in case.gates:  # each in a slice of its own, or 1.34 would check the wrong one's capacity
        for nic in nics:
            shared = shareable(case, nic, "bandwidth", ("1G", "2G", "5G", "20G"))
            publish(case, node, NIC, [shared], f"{node}/{nic['name']}")
    elif nics:
        publish(case, node, NIC, nics)


def add_fabric(case: DeviceCase) -> None:
    """Devices on the network, which several nodes reach."""
    dice = case.dice
    style = dice.weighted(zone=3, rack=2, everywhere=1, each=6 if PARTITIONS in case.gates else 0)
    key = RACK if style == "rack" else ZONE
    places = sorted({node["metadata"]["labels"].get(key, "nowhere") for node in case.nodes})
    reaches: list[Json] = [{"nodeSelector": node_selector(key, place)} for place in dice.some(places, 2, 3)]
    if style in ("everywhere", "each"):
        reaches = [{"allNodes": True} if style == "everywhere" else {"perDeviceNodeSelection": True}]
    for number, reach in enumerate(reaches):
        devices: list[Json] = [
            {"name": f"fpga-{i}", "attributes": attributes({"image": dice.choice(["video", "crypto"])})}
            for i in range(dice.randint(2, 5))
        ]
        for device in devices if style == "each" else []:
            in_zone = {"nodeSelector": node_selector(ZONE, dice.choice(places))}
            own: list[Json] = [{"nodeName": case.node_name()}, in_zone, in_zone, {"allNodes": True}]
            device |= dice.choice(own)
        case.objects.append(resource_slice(f"fabric-{number}", FABRIC, f"shelf-{number}", devices, **reach))


def random_taint(case: DeviceCase) -> Json:
    key, value = case.dice.choice(DEVICE_TAINTS)
    return {"key": key, "effect": case.dice.choice(["NoSchedule", "NoExecute"])} | ({"value": value} if value else {})


def add_taints(case: DeviceCase) -> None:
    dice = case.dice
    for _, device in (pair for pairs in case.free.values() for pair in pairs):
        if "consumesCounters" not in device and dice.chance(0.3):
            device["taints"] = [random_taint(case)]
    for _ in range(dice.randint(0, 2) if PARTITIONS not in case.gates else 0):
        chosen = dice.choice(
            [
                {"driver": GPU, "pool": case.node_name()},
                {"driver": GPU, "device": f"gpu-{dice.randint(0, 2)}"},
                {"driver": NIC},
                {"deviceClassName": "large-gpu"},
                selectors(f"device.attributes['{GPU}'].index >= 2"),  # an error, as on a NIC, is no match
            ]
        )
        spec = {"deviceSelector": chosen, "taint": random_taint(case)}
        case.add("resource.k8s.io/v1alpha3", "DeviceTaintRule", case.unique("rule"), spec=spec)
