"""Parses, converts and prints Kubernetes quantities without losing precision."""

import re
from collections.abc import Mapping
from functools import lru_cache

CPU = "cpu"
MEMORY = "memory"
EPHEMERAL_STORAGE = "ephemeral-storage"
PODS = "pods"
HUGEPAGES_PREFIX = "hugepages-"

MAX_AMOUNT = 2**63 - 1

_GRAMMAR = re.compile(r"([+-]?)([0-9]{0,64})(?:\.([0-9]{0,64}))?(?:[eE]([+-]?[0-9]{1,3})|([a-zA-Z]*))")
BINARY_UNITS = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_POWERS_OF_TEN = {"E": 18, "P": 15, "T": 12, "G": 9, "M": 6, "k": 3, "": 0, "m": -3, "u": -6, "n": -9}
_DECIMAL = {suffix: 10**power for suffix, power in _POWERS_OF_TEN.items() if power > 0}


class Quantity:
    """An amount in thousandths, which is as fine as the API server keeps it."""

    __slots__ = ("binary", "milli")

    def __init__(self, milli: int, *, binary: bool = False) -> None:
        self.milli = milli
        self.binary = binary

    @property
    def value(self) -> int:
        """The amount in whole units, rounded up."""
        return -(-self.milli // 1000)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self.milli == other.milli

    def __hash__(self) -> int:
        return hash(self.milli)

    def __str__(self) -> str:
        """Return the canonical spelling, as Kubernetes prints it."""
        if self.milli % 1000:
            return f"{self.milli}m"
        value = self.milli // 1000
        for suffix, unit in (BINARY_UNITS if self.binary else _DECIMAL).items():
            if value and value % unit == 0:
                return f"{value // unit}{suffix}"
        return str(value)

    def __repr__(self) -> str:
        return f"Quantity({self})"


ResourceList = dict[str, Quantity]
Amounts = dict[str, int]
"""Amounts by resource in the scheduler's units: millicores for cpu, and whole units for the rest."""


@lru_cache(maxsize=65536, typed=True)
def parse_quantity(written: str | int | float) -> Quantity:
    """Parse a quantity, or raise ValueError with a suggestion where there is an obvious one."""
    text = str(written).strip()
    match = _GRAMMAR.fullmatch(text)
    if not match or not (match[2] or match[3]):
        raise ValueError(_not_a_quantity(text))
    sign, whole, fraction, exponent, suffix = match.groups(default="")
    if suffix not in BINARY_UNITS and suffix not in _POWERS_OF_TEN:
        raise ValueError(_not_a_quantity(text))
    digits = int(whole + fraction) * BINARY_UNITS.get(suffix, 1)
    power = 3 - len(fraction) + (int(exponent) if exponent else _POWERS_OF_TEN.get(suffix, 0))
    milli = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    if sign == "-" and milli:
        raise ValueError(f'"{text}" is negative.')
    if milli > MAX_AMOUNT * 1000:
        if suffix not in BINARY_UNITS:
            raise ValueError(f'"{text}" is too large for a 64-bit amount.')
        milli = MAX_AMOUNT * 1000  # Kubernetes caps binary quantities, so "8Ei" is valid.
    return Quantity(milli, binary=suffix in BINARY_UNITS)


def _not_a_quantity(text: str) -> str:
    problem = f'"{text[:40]}" is not a quantity.'
    if match := re.fullmatch(r"([0-9.]+) *([kmgtpe])(i?b?)", text, re.IGNORECASE):
        number, prefix, rest = match.groups()
        suffix = f"{prefix.upper()}i" if rest or prefix in "Kg" else prefix
        if (guess := number + suffix) != text:
            return f'{problem} Did you mean "{guess}"?'
    return problem


def amount(resource: str, milli: int) -> int:
    return min(milli if resource == CPU else -(-milli // 1000), MAX_AMOUNT)


def amounts(resources: Mapping[str, Quantity]) -> Amounts:
    return {name: amount(name, quantity.milli) for name, quantity in resources.items()}


def with_current_names(resources: ResourceList, old_names: Mapping[str, str]) -> ResourceList:
    """Rename deprecated resources to their current names, unless the list has the current name too."""
    if old_names.keys().isdisjoint(resources):
        return resources
    return {
        name if (new := old_names.get(name, name)) in resources else new: value for name, value in resources.items()
    }


def quantity_of(resource: str, counted: int) -> Quantity:
    """Return an amount in the scheduler's units as a quantity. This is the inverse of `amount`."""
    return Quantity(counted if resource == CPU else counted * 1000, binary=is_bytes(resource))


def is_bytes(resource: str) -> bool:
    return resource.endswith((MEMORY, "storage", "alibabacloud.com/gpu-mem")) or HUGEPAGES_PREFIX in resource


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource
