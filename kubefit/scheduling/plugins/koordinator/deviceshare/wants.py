"""Computes how many devices a request needs on one node, and the share of each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import GPU, Card, Inventory
from kubefit.scheduling.plugins.koordinator.deviceshare.request import APPLY_FOR_ALL, WHOLE, DeviceHint, DeviceRequest
from kubefit.scheduling.text import exact_amount

_NOUNS = {GPU: "GPU", "rdma": "RDMA device", "fpga": "FPGA"}
_NO_HEALTHY_GPU = Rejection.final(
    "no healthy GPU Devices", Cause("finds no healthy GPU", "A GPU counts only if its Device says health: true.")
)


class Want(NamedTuple):
    """How many devices of one type a pod needs on a node, and how much of each."""

    cards: tuple[Card, ...]
    """The devices that the hint's selector allows."""
    number: int
    share: Amounts
    hint: DeviceHint
    shortage: Rejection
    """The rejection to give if too few devices have the share free."""


Wants = Mapping[str, Want]


def wants_on(inventory: Inventory, request: DeviceRequest) -> Wants | Rejection:
    """Return what the request needs of each type, or a rejection that no eviction would cure."""
    wants = {}
    for kind, asked in request.amounts.items():
        cards, hint = inventory.cards.get(kind, ()), request.hints[kind]
        allowed = tuple(card for card in cards if hint.selector is None or hint.selector.matches(card.labels))
        if not cards:
            return _lacking(kind)
        if kind == GPU and not any(card.total for card in cards):
            return _NO_HEALTHY_GPU
        number, share = _gpu_share(cards, asked) if kind == GPU else _plain_share(len(allowed), asked, hint)
        if not number:
            return _lacking(kind)
        wants[kind] = Want(allowed, number, share, hint, _shortage(kind, number, share, hint))
    for kind, want in wants.items():
        if want.hint.vf_selector is not None and not any(card.vf_groups for card in inventory.cards[kind]):
            detail = f"Each pod asks for a virtual function, and some nodes have no {_NOUNS[kind]} that offers any."
            return Rejection.final(f"Insufficient {kind} VirtualFunctions", Cause("finds no virtual functions", detail))
    return wants


def _gpu_share(cards: Sequence[Card], asked: Amounts) -> tuple[int, Amounts]:
    """Return the number of cards and the share of each. The memory ratio alone decides the number."""
    size = next(card.total[names.GPU_MEMORY] for card in cards if card.total)
    if names.GPU_MEMORY in asked:
        memory = asked[names.GPU_MEMORY]
        ratio = int(float(memory) / float(size) * WHOLE)  # As upstream, in doubles: 29Gi of 100Gi is 28.
    else:
        ratio = asked[names.GPU_MEMORY_RATIO]
        memory = ratio * size // WHOLE
    if ratio <= WHOLE or ratio % WHOLE:
        return 1, asked | {names.GPU_MEMORY: memory, names.GPU_MEMORY_RATIO: ratio}
    number = ratio // WHOLE
    core = asked.get(names.GPU_CORE, 0) // number
    return number, {names.GPU_CORE: core, names.GPU_MEMORY: memory // number, names.GPU_MEMORY_RATIO: WHOLE}


def _plain_share(allowed: int, asked: Amounts, hint: DeviceHint) -> tuple[int, Amounts]:
    [(name, count)] = asked.items()
    if count > WHOLE:
        return count // WHOLE, {name: WHOLE}
    if hint.strategy == APPLY_FOR_ALL:
        return allowed, asked  # Unhealthy ones count too, and then cannot be had.
    if hint.strategy == "RequestsAsCount":
        return count, {name: WHOLE if hint.exclusive_policy == "DeviceLevel" else 1}
    return 1, asked


def _lacking(kind: str) -> Rejection:
    detail = f"Some nodes have no Device that lists any {_NOUNS[kind]} that it may use."
    return Rejection.final(f"Insufficient {kind} devices", Cause(f"finds no {_NOUNS[kind]}", detail))


def _shortage(kind: str, number: int, share: Amounts, hint: DeviceHint) -> Rejection:
    noun = _NOUNS[kind]
    devices = f"one {noun}" if number == 1 else f"{number} {noun}s, each"
    amounts = ", ".join(
        f"{exact_amount(name, count)} {name.partition('/')[2]}" for name, count in share.items() if count
    )
    extra = "" if hint.vf_selector is None else " and a virtual function"
    detail = f"Each pod needs {devices} with {amounts}{extra} free. What is free on different ones does not add up."
    return Rejection.curable(f"Insufficient {kind} devices", Cause(f"is short of {noun}s", detail))
