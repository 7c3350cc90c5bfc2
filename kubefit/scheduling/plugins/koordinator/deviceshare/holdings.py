"""Reads and writes the annotation that records which devices a pod holds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kubefit.scheduling.objects.base import Int32, View
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import Amounts, Quantity, ResourceList, amounts, with_current_names
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import Card, VirtualFunction

Slot = tuple[str, int]
"""A device by type and minor."""
Shares = Counts[tuple[str, int, str]]
"""Amounts by device type, minor and resource."""
TakenFunctions = frozenset[tuple[str, int, str]]
"""Virtual functions by their device's type and minor, and their own busID."""


class _Extension(View, frozen=True):
    vfs: tuple[VirtualFunction, ...] = ()


class _Allocated(View, frozen=True, omit_defaults=False):
    minor: Int32 = 0
    resources: ResourceList = {}


class _AllocatedWithFunctions(_Allocated, frozen=True):
    extension: _Extension = _Extension()


_Written = dict[str, tuple[_AllocatedWithFunctions, ...]]


class DeviceHolding(NamedTuple):
    """The device shares and virtual functions that one bound pod holds."""

    shares: Shares
    functions: TakenFunctions


class Grant(NamedTuple):
    """One device's part in an allocation."""

    card: Card
    share: Amounts
    function: VirtualFunction | None


Allocation = tuple[Grant, ...]


def holding_of(pod: Pod) -> DeviceHolding | None:
    """Return what the pod's annotation says it holds, whatever it requests, or None if the JSON is broken."""
    text = pod.annotations.get(names.DEVICE_ALLOCATED)
    return _holding(text) if text else None


@lru_cache(maxsize=16384)
def _holding(text: str) -> DeviceHolding | None:
    by_type = annotations.read_or(text, _Written, {})
    entries = [(kind, entry) for kind, listed in by_type.items() for entry in listed]
    shares = Counts.total(
        {(kind, entry.minor, name): count}
        for kind, entry in entries
        for name, count in amounts(with_current_names(entry.resources, names.OLD_NAMES)).items()
    )
    functions = frozenset((kind, entry.minor, vf.bus) for kind, entry in entries for vf in entry.extension.vfs)
    return DeviceHolding(shares, functions) if by_type else None


def unreadable_holding(pod: Pod) -> str | None:
    text = pod.annotations.get(names.DEVICE_ALLOCATED)
    problem = annotations.problem_in(text, _Written) if text and not holding_of(pod) else None
    return annotations.warning([(names.DEVICE_ALLOCATED, problem)], "Koordinator would hand its devices out again.")


def slots_in(shares: Shares) -> frozenset[Slot]:
    return frozenset(key[:2] for key in shares)


def annotation_for(allocation: Sequence[Grant], *, binary_memory: bool) -> str:
    by_type: dict[str, list[_Allocated]] = {}
    for card, share, function in sorted(allocation, key=lambda grant: grant.card.type):
        resources = {
            name: Quantity(count * 1000, binary=binary_memory and name == names.GPU_MEMORY)
            for name, count in sorted(share.items())
        }
        by_type.setdefault(card.type, []).append(
            _AllocatedWithFunctions(card.minor, resources, _Extension((function,)))
            if function
            else _Allocated(card.minor, resources)
        )
    return annotations.written(by_type)
