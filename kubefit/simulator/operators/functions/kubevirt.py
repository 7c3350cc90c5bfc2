"""The pod in which KubeVirt runs a virtual machine."""

import math
from collections import Counter

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.objects.volumes import ClaimSpec, Resources
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.description import Value
from kubefit.simulator.operators.functions.lookup import Find, NotFollowed, is_missing, second_object
from kubefit.simulator.operators.templates import merged
from kubefit.simulator.operators.values import Scope

_MIB = 2**20
_VCPUS_A_CORE = 10
_DEVICE = "devices.kubevirt.io/"
_FROM_INSTANCETYPE = {
    "nodeSelector": "spec.nodeSelector",
    "domain": {
        "cpu": {
            "sockets": "spec.cpu.guest",
            "dedicatedCpuPlacement": "spec.cpu.dedicatedCPUPlacement",
            "isolateEmulatorThread": "spec.cpu.isolateEmulatorThread",
        },
        "memory": "spec.memory",
        "devices": {"gpus": "spec.gpus", "hostDevices": "spec.hostDevices"},
    },
}


def virtual_machine(machine: Scope, find: Find) -> Manifest:
    """Derive the launcher's size, node selector and volumes, of a VirtualMachine or a VirtualMachineInstance."""
    strategy = machine.at("spec.runStrategy")
    runs = machine.holds("spec.running") or strategy in ("Always", "RerunOnFailure", "Once")
    runs = runs or (strategy == "Manual" and machine.holds("status.created"))
    instance = machine.within("spec.template.spec" if machine.root["kind"] == "VirtualMachine" else "spec")
    if name := machine.text("spec.instancetype.name"):
        is_local = machine.text("spec.instancetype.kind").lower() == "virtualmachineinstancetype"
        kind = "VirtualMachineInstancetype" if is_local else "VirtualMachineClusterInstancetype"
        size = second_object(find, f"{kind}.instancetype.kubevirt.io", machine.text("$namespace") * is_local, name)
        if size is None and runs:
            raise NotFollowed(is_missing(kind, name, "its size is unknown"))
        instance = instance.within(".", merged(instance.item, size.get(_FROM_INSTANCETYPE) if size else None))
    selector = {"kubevirt.io/schedulable": "true", **(instance.get(".nodeSelector", Labels) or {})}
    if instance.holds(".domain.cpu.dedicatedCpuPlacement"):
        selector["cpumanager"] = "true"
    consoles = (instance.at(f".domain.devices.{name}") for name in ("autoattachSerialConsole", "logSerialConsole"))
    return {
        "isStopped": not runs,
        "resources": _resources(instance),
        "logsConsole": False not in consoles,
        "template": {"spec": {"nodeSelector": selector, "volumes": _volumes(machine, instance)}},
    }


def _resources(instance: Scope) -> Manifest:
    stated = instance.get(".domain.resources", Resources) or {}
    requests, limits = (f".domain.resources.{part}" for part in ("requests", "limits"))
    cpu = _amount(instance, [f"{requests}.cpu", f"{limits}.cpu"]).milli
    topology = [instance.number(f".domain.cpu.{part}") for part in ("sockets", "cores", "threads")]
    vcpus = (
        math.prod(filter(None, topology))
        if any(topology)
        else max(_amount(instance, [f"{limits}.cpu", f"{requests}.cpu"]).value, 1)
    )
    if instance.holds(".domain.cpu.dedicatedCpuPlacement"):
        cpu = 1000 * (vcpus + instance.holds(".domain.cpu.isolateEmulatorThread"))
    memory = _amount(instance, [f"{requests}.memory", f"{limits}.memory", ".domain.memory.guest"]).value
    exact = _devices(instance)
    if page_size := instance.text(".domain.memory.hugepages.pageSize"):
        exact[f"hugepages-{page_size}"] = pages = min(memory, _amount(instance, ".domain.memory.guest").value or memory)
        memory -= pages
    wanted = {
        "cpu": f"{cpu or 1000 * vcpus // _VCPUS_A_CORE}m",
        "memory": memory + _overhead(instance, vcpus, is_guaranteed=_is_guaranteed(stated)),
        "ephemeral-storage": 50_000_000 + _amount(instance, f"{requests}.ephemeral-storage").value,
    }
    limited = {name: amount for name, amount in stated.get("limits", {}).items() if name == "cpu"}
    if limit := _amount(instance, f"{limits}.memory").value:
        limited["memory"] = limit + _overhead(instance, vcpus, is_guaranteed=_is_guaranteed(stated))
    return {"requests": stated.get("requests", {}) | wanted, "limits": limited | exact}


def _is_guaranteed(stated: Manifest) -> bool:
    size = decode(stated, Resources)
    return all(
        name in size.limits and size.requests.get(name, size.limits[name]) == size.limits[name]
        for name in ("cpu", "memory")
    )


def _overhead(instance: Scope, vcpus: int, *, is_guaranteed: bool) -> int:
    """Return the memory that the hypervisor and its helpers take beside the guest's."""
    devices = ".domain.devices"
    passes_through = instance.any_holds((f"{devices}.gpus", f"{devices}.hostDevices"))
    passes_through |= any(interface.holds(".sriov") for interface in instance.each(f"{devices}.interfaces"))
    probes = sum(instance.holds(f".{name}Probe.exec") for name in ("liveness", "readiness"))
    mebibytes = (
        240,
        8 * (vcpus + 1),
        32 * (instance.at(f"{devices}.autoattachGraphicsDevice") is not False),
        1024 * passes_through,
        128 * (instance.at(".architecture") == "arm64"),
        100 * (is_guaranteed or instance.holds(".domain.cpu.dedicatedCpuPlacement")),
        53 * instance.holds(f"{devices}.tpm"),
        probes and 100 + 10 * probes,
    )
    page_tables = math.ceil(_amount(instance, ".domain.resources.requests.memory").value / 1000) * 1000 // 512
    return sum(mebibytes) * _MIB + page_tables


def _devices(instance: Scope) -> dict[str, int]:
    devices = Counter(
        own.text(".deviceName") for kind in ("gpus", "hostDevices") for own in instance.each(f".domain.devices.{kind}")
    )
    models = [interface.text([".model", "virtio"]) for interface in instance.each(".domain.devices.interfaces")]
    if not models and instance.at(".domain.devices.autoattachPodInterface") is not False:
        models = ["virtio"]
    devices.update({f"{_DEVICE}kvm": 1, f"{_DEVICE}tun": bool(models), f"{_DEVICE}vhost-net": "virtio" in models})
    return {name: int(count) for name, count in devices.items() if name and count}


def _volumes(machine: Scope, instance: Scope) -> list[Manifest]:
    """Return the volumes that are claims. One from `dataVolumeTemplates` is made with the machine."""
    made = {
        own.text(".metadata.name"): own.get([".spec.pvc", ".spec.storage"], ClaimSpec)
        for own in machine.each("spec.dataVolumeTemplates")
    }
    volumes = []
    for volume in instance.each(".volumes"):
        if claim := volume.text([".persistentVolumeClaim.claimName", ".dataVolume.name"]):
            source: Manifest = {"persistentVolumeClaim": {"claimName": claim}}
            if spec := made.get(claim):
                source = {"ephemeral": {"volumeClaimTemplate": {"spec": {"accessModes": ["ReadWriteOnce"]} | spec}}}
            volumes.append({"name": volume.text(".name"), **source})
    return volumes


def _amount(scope: Scope, value: Value) -> Quantity:
    return decode(scope.get(value, Quantity) or 0, Quantity)
