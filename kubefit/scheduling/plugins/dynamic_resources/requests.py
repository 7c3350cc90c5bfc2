"""A claim's spec as the allocator reads it. It has no names of objects, so equal claims share their answers."""

from collections.abc import Iterable
from typing import NamedTuple

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.plugins.dynamic_resources.cel import compiled
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    ClaimSpec,
    DeviceClass,
    DeviceConstraint,
    DeviceToleration,
    ExactRequest,
    expressions,
)
from kubefit.scheduling.plugins.dynamic_resources.rules import Rules

MOST_DEVICES = 32
"""How many devices one claim may have."""
MOST_CHOICES = 8
"""How many entries `firstAvailable` may have."""
ALL = 0
"""The `number` of a request for all devices."""


class Choice(NamedTuple):
    """An exact request, or one entry of `firstAvailable`."""

    name: str
    class_name: str
    class_selectors: tuple[str, ...]
    selectors: tuple[str, ...] = ()
    number: int = 1
    """How many devices it asks for, or ALL."""
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: tuple[tuple[str, int], ...] = ()
    """In thousandths."""
    resource: str = ""
    """The extended resource for which the scheduler made it, if any."""

    def is_under(self, constraint: DeviceConstraint) -> bool:
        covered = constraint.requests
        return not covered or self.name in covered or self.name.partition("/")[0] in covered


class Wanted(NamedTuple):
    """One claim that is still to be allocated."""

    requests: tuple[tuple[Choice, ...], ...]
    constraints: tuple[DeviceConstraint, ...] = ()

    @property
    def choices(self) -> list[Choice]:
        return [choice for request in self.requests for choice in request]


class MissingClass(NamedTuple):
    """A request that names a DeviceClass which does not exist."""

    request: str
    class_name: str


def wanted_by(spec: ClaimSpec, objects: ObjectStore, rules: Rules) -> Wanted | MissingClass:
    requests = []
    for request in spec.devices.requests:
        choices = []
        for name, written in request.choices:
            if (device_class := objects.get(DeviceClass, written.device_class_name)) is None:
                return MissingClass(name, written.device_class_name)
            choices.append(choice_of(name, written, device_class, rules))
        requests.append(tuple(choices))
    constraints = spec.devices.constraints
    return Wanted(tuple(requests), tuple(c for c in constraints if c.match_attribute or rules.consumable_capacity))


def choice_of(name: str, written: ExactRequest, device_class: DeviceClass, rules: Rules) -> Choice:
    """The API server drops the fields of a gate that is off, so they are left out here too."""
    capacity = written.capacity.requests if rules.consumable_capacity else {}
    return Choice(
        name,
        device_class.name,
        expressions(device_class.spec.selectors),
        expressions(written.selectors),
        ALL if written.allocation_mode == "All" else written.count or 1,
        written.admin_access and rules.admin_access,
        written.tolerations,
        tuple([(key, amount.milli) for key, amount in capacity.items()]),
    )


def attributes_read(claims: Iterable[Wanted]) -> frozenset[str] | None:
    """Return the names, without domains, of the attributes that can change the claims' allocation, or None for all."""
    names: set[str] = set()
    for claim in claims:
        names.update((rule.match_attribute or rule.distinct_attribute).rpartition("/")[2] for rule in claim.constraints)
        for choice in claim.choices:
            for expression in choice.class_selectors + choice.selectors:
                if (read := compiled(expression).names) is None:
                    return None
                names |= read
    return frozenset(names)
