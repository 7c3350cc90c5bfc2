"""Reads Koordinator's own JSON for devices, NUMA cells and reservations into the form that the pages draw."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from kubefit.scheduling.objects.devices import Device, Holder, Meter, Slot, slots_of
from kubefit.scheduling.objects.quantity import amounts, parse_quantity
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.bits import members
from kubefit.scheduling.plugins.koordinator.numa.cpus import parse_cpus
from kubefit.scheduling.text import rounded_amount

Json = Mapping[str, Any]

_LABELS = {names.GPU_CORE: "Compute, %", names.GPU_MEMORY: "Memory", names.RDMA: "Share, %", names.FPGA: "Share, %"}


def devices(node: Json) -> Iterator[Device]:
    for kind in node.get("deviceSummary", {}).get("deviceTotalDetail", ()):
        yield from _devices(node["deviceSummary"], kind)


def cells(node: Json) -> Iterator[Device]:
    numa = node.get("numa", {})
    if "message" in numa:
        yield Device("NUMA cells", "Topology", numa["message"], healthy=False)
    if "cpuTopology" not in numa:
        return
    pods = {f"{pod['namespace']}/{pod['name']}": pod for pod in numa["allocatedPods"] or ()}
    pinned = {name: set(members(parse_cpus(pod.get("cpuset") or "") or 0)) for name, pod in pods.items()}
    reserved = set(members(parse_cpus(numa["reservedCPUs"] or "") or 0))
    # A core's threads stand side by side.
    cpus = sorted(numa["cpuTopology"]["cpuDetails"].values(), key=lambda c: (c["nodeID"], c["coreID"], c["cpuID"]))
    for cell, in_cell in groupby(cpus, lambda cpu: cpu["nodeID"]):
        own = list(in_cell)
        ids = [cpu["cpuID"] for cpu in own]
        slots = [Slot(cpu, tuple(name for name in pods if cpu in pinned[name]), cpu in reserved) for cpu in ids]
        total, used = _share(numa["numaNodeResources"], cell), _share(numa["allocatedNUMANodeResources"], cell)
        meters = [
            Meter("Pinned CPUs", sum(bool(slot.holders) for slot in slots), sum(not slot.reserved for slot in slots)),
            *(_meters(total, used) if used else ()),
        ]
        parts = {
            name: slots_of(name, slots) or _words(_share(pod.get("numaNodeResources"), cell))
            for name, pod in pods.items()
        }
        holders = [Holder(name, part) for name, part in sorted(parts.items()) if part]
        yield Device("NUMA cells", f"Cell {cell}", f"socket {own[0]['socketID']}", (*meters,), (*holders,), (*slots,))


def reservations(node: Json) -> Iterator[Device]:
    for reservation in node.get("reservations", ()):
        meters = _meters(_counts(reservation["allocatable"]), _counts(reservation["allocated"]))
        yield Device(
            "Reservations",
            reservation["name"],
            "for one pod" if reservation["allocateOnce"] else "",
            meters,
            (*map(Holder, reservation["pods"]),),
        )


def _devices(summary: Json, kind: str) -> Iterator[Device]:
    group = "GPUs" if kind == "gpu" else "Other devices"
    used, held = summary["deviceUsedDetail"].get(kind, {}), summary["allocateSet"].get(kind, {})
    for minor, total in sorted(summary["deviceTotalDetail"].get(kind, {}).items(), key=lambda pair: int(pair[0])):
        holders = [Holder(pod, _part(_counts(minors[minor]))) for pod, minors in held.items() if minor in minors]
        # The memory ratio only says again what the bytes do.
        room = {name: count for name, count in _counts(total).items() if name != names.GPU_MEMORY_RATIO}
        meters = _meters(room or _counts(total), _counts(used.get(minor, {})))
        yield Device(group, f"{kind.upper()} {minor}", "", meters, (*holders,), healthy=bool(total))


def _meters(total: dict[str, int], used: dict[str, int]) -> tuple[Meter, ...]:
    return tuple(Meter(_LABELS.get(name, name), used.get(name, 0), count, name) for name, count in total.items())


def _part(held: dict[str, int]) -> str:
    share = next((held[name] for name in (names.GPU_MEMORY_RATIO, names.RDMA, names.FPGA) if name in held), None)
    return _words(held) if share is None else f"{share}%"


def _words(held: dict[str, int]) -> str:
    return ", ".join(f"{rounded_amount(name, count)} {name}" for name, count in held.items())


def _counts(quantities: dict[str, str]) -> dict[str, int]:
    return dict(amounts({name: parse_quantity(text) for name, text in quantities.items()}))


def _share(by_cell: list[Json] | None, cell: int) -> dict[str, int]:
    return next((_counts(entry.get("resources") or {}) for entry in by_cell or () if entry["node"] == cell), {})
