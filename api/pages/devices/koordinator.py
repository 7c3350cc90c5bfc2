"""Koordinator's devices, NUMA cells and reservations, which come as its own debugging routes give them."""

from collections.abc import Iterator
from itertools import groupby

from api.cli.output.words import amount
from api.pages.devices.shapes import Device, Holder, Meter, Slot, meter, slots_of
from api.pages.page import Json
from scheduling.objects.quantity import amounts, parse_quantity
from scheduling.plugins.koordinator import names

_LABELS = {names.GPU_CORE: "Compute, %", names.GPU_MEMORY: "Memory", names.RDMA: "Share, %", names.FPGA: "Share, %"}


def gpus(node: Json) -> Iterator[Device]:
    return _devices(node, "gpu")


def other_devices(node: Json) -> Iterator[Device]:
    for kind in node.get("deviceSummary", {}).get("deviceTotalDetail", ()):
        if kind != "gpu":
            yield from _devices(node, kind)


def cells(node: Json) -> Iterator[Device]:
    numa = node.get("numa", {})
    if "cpuTopology" not in numa:
        return
    pods = {f"{pod['namespace']}/{pod['name']}": pod for pod in numa["allocatedPods"] or ()}
    pinned = {name: _cpus(pod.get("cpuset")) for name, pod in pods.items()}
    reserved = _cpus(numa["reservedCPUs"])
    # A core's threads stand side by side.
    cpus = sorted(numa["cpuTopology"]["cpuDetails"].values(), key=lambda c: (c["nodeID"], c["coreID"], c["cpuID"]))
    for cell, members in groupby(cpus, lambda cpu: cpu["nodeID"]):
        own = list(members)
        ids = [cpu["cpuID"] for cpu in own]
        slots = [Slot(cpu, [name for name in pods if cpu in pinned[name]], cpu in reserved) for cpu in ids]
        total, used = _share(numa["numaNodeResources"], cell), _share(numa["allocatedNUMANodeResources"], cell)
        meters = [
            meter("Pinned CPUs", sum(bool(slot.holders) for slot in slots), sum(not slot.reserved for slot in slots)),
            *(_meters(total, used) if used else ()),
        ]
        parts = {
            name: slots_of(name, slots) or _words(_share(pod.get("numaNodeResources"), cell))
            for name, pod in pods.items()
        }
        holders = [Holder(name, part) for name, part in sorted(parts.items()) if part]
        yield Device(f"Cell {cell}", f"socket {own[0]['socketID']}", meters, holders, slots)


def reservations(node: Json) -> Iterator[Device]:
    for each in node.get("reservations", ()):
        meters = _meters(_counts(each["allocatable"]), _counts(each["allocated"]))
        yield Device(each["name"], "for one pod" if each["allocateOnce"] else "", meters, [*map(Holder, each["pods"])])


def _devices(node: Json, kind: str) -> Iterator[Device]:
    summary = node.get("deviceSummary")
    if not summary:
        return
    used, held = summary["deviceUsedDetail"].get(kind, {}), summary["allocateSet"].get(kind, {})
    for minor, total in sorted(summary["deviceTotalDetail"].get(kind, {}).items(), key=lambda pair: int(pair[0])):
        holders = [Holder(pod, _part(_counts(minors[minor]))) for pod, minors in held.items() if minor in minors]
        # The memory ratio only says again what the bytes do.
        room = {name: count for name, count in _counts(total).items() if name != names.GPU_MEMORY_RATIO}
        meters = _meters(room or _counts(total), _counts(used.get(minor, {})))
        yield Device(f"{kind.upper()} {minor}", "", meters, holders, healthy=bool(total))


def _meters(total: dict[str, int], used: dict[str, int]) -> list[Meter]:
    return [meter(_LABELS.get(name, name), used.get(name, 0), count, name) for name, count in total.items()]


def _part(held: dict[str, int]) -> str:
    share = next((held[name] for name in (names.GPU_MEMORY_RATIO, names.RDMA, names.FPGA) if name in held), None)
    return _words(held) if share is None else f"{share}%"


def _words(held: dict[str, int]) -> str:
    return ", ".join(f"{amount(name, count)} {name}" for name, count in held.items())


def _counts(quantities: dict[str, str]) -> dict[str, int]:
    return dict(amounts({name: parse_quantity(text) for name, text in quantities.items()}))


def _share(by_cell: list[Json] | None, cell: int) -> dict[str, int]:
    return next((_counts(each.get("resources") or {}) for each in by_cell or () if each["node"] == cell), {})


def _cpus(cpuset: str | None) -> set[int]:
    spans = (span.partition("-") for span in (cpuset or "").split(",") if span)
    return {cpu for first, _, last in spans for cpu in range(int(first), int(last or first) + 1)}
