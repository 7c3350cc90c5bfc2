"""One node's devices in a flat list, with what the allocator asks about each."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubefit.scheduling.plugins.dynamic_resources.cel import DeviceFacts, compiled, evaluated
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    Attribute,
    Capacity,
    DeviceFields,
    DeviceTaint,
    NodeAccess,
    ResourceSlice,
    SliceDevice,
)
from kubefit.scheduling.plugins.dynamic_resources.pools import Pool
from kubefit.scheduling.plugins.dynamic_resources.requests import Choice

Share = tuple[tuple[str, int], ...]
"""What one allocation consumes of a shared device: thousandths, by capacity."""
Use = tuple[Share | None, ...]
"""The allocations that a device has. None is one that holds all of it."""

_BUDGET = 200_000_000
"""The limit on the sum of the costs of all evaluations of selectors."""
_LEAST_COST = 1_000


class Fault(NamedTuple):
    """An error of the allocator, which fails the pod on every node."""

    text: str
    """It follows the claim's name, if it has a `claim`."""
    claim: int | None = None
    """The claim's position among those being allocated."""


class Offered(NamedTuple):
    """A device that a node can see."""

    pool: Pool
    name: str
    fields: DeviceFields
    access: NodeAccess
    """The slice, or the device itself, whichever says which nodes can use it."""
    is_in_reach: bool
    slice_positions: range
    taints: tuple[DeviceTaint, ...]
    draws: tuple[tuple[int, int], ...]
    """The position of each counter that it consumes, with the amount."""

    def attribute(self, qualified: str) -> Attribute | None:
        domain, _, name = qualified.rpartition("/")
        attributes = self.fields.attributes
        return attributes.get(qualified) or (attributes.get(name) if domain == self.pool.id[0] else None)

    def untolerated_by(self, choice: Choice) -> list[DeviceTaint]:
        return [taint for taint in self.taints if not any(each.tolerates(taint) for each in choice.tolerations)]

    def __str__(self) -> str:
        return "/".join((*self.pool.id, self.name))


class OutOfBudget(Exception):
    """Selectors have taken as much work as one cluster may ask for."""


class Verdicts:
    """A cache of what selectors say of devices. Devices that are equal in all that a selector reads share an entry."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, DeviceFacts], bool | str] = {}
        self._budget = _BUDGET

    def of(self, selectors: tuple[str, ...], driver: str, device: DeviceFields) -> bool | str:
        """Return whether all the selectors match the device, or the error of the first that fails."""
        for number, expression in enumerate(selectors):
            selector = compiled(expression)
            key = expression, _facts(driver, device, selector.names)
            if (verdict := self._known.get(key)) is None:
                self._budget -= max(selector.cost, _LEAST_COST)
                if self._budget < 0:
                    raise OutOfBudget
                verdict = self._known[key] = evaluated(*key)
            if verdict is not True:
                return verdict and f"selector #{number}: {verdict}"
        return True


def _facts(driver: str, device: DeviceFields, names: frozenset[str] | None) -> DeviceFacts:
    if names is not None and not names:
        return DeviceFacts(driver, (), (), device.allow_multiple_allocations)

    def read(keys: dict[str, Attribute] | dict[str, Capacity]) -> list[tuple[str, str]]:
        wanted = (key for key in keys if names is None or key.rpartition("/")[2] in names)
        return [(key, key if "/" in key else f"{driver}/{key}") for key in wanted]

    return DeviceFacts(
        driver,
        tuple([(full, device.attributes[key]) for key, full in read(device.attributes)]),
        tuple([(full, device.capacity[key].value.milli) for key, full in read(device.capacity)]),
        device.allow_multiple_allocations,
    )


class NodeDevices:
    """The devices of a node's pools, with the counters that they share."""

    def __init__(
        self,
        pools: Sequence[Pool],
        verdicts: Verdicts,
        taints_of: Callable[[Pool, SliceDevice], tuple[DeviceTaint, ...]],
    ) -> None:
        self.pools, self._verdicts = pools, verdicts
        self.devices: list[Offered] = []
        self.counters: list[int] = []
        """The value of each counter."""
        self.counter_slices: list[ResourceSlice | None] = []
        """The slice that defines each counter."""
        self.counter_sets: list[int] = []
        """For each counter, the position of the first counter of its set."""
        self._selected: dict[tuple[object, ...], list[tuple[int, Fault | None]]] = {}
        for pool in pools:
            first, sets = len(self.devices), [self._add_counters(source) for source in pool.slices]
            of_pool = {key: position for own in sets for key, position in own.items()}
            for source, own in zip(pool.slices, sets, strict=True):
                spec, start = source.spec, len(self.devices)
                positions, counters = range(start, start + len(spec.devices)), of_pool | own
                self.devices += [
                    Offered(
                        pool,
                        device.name,
                        device.fields,
                        device.fields if spec.per_device_node_selection else spec,
                        position - first not in pool.out_of_reach,
                        positions,
                        taints_of(pool, device),
                        self._draws(device.fields, counters),
                    )
                    for position, device in zip(positions, spec.devices, strict=True)
                ]

    def selected_by(self, choice: Choice) -> list[tuple[int, Fault | None]]:
        """Return the positions of the devices that the selectors match, and of those on which one of them fails."""
        key = choice.class_name, choice.class_selectors, choice.selectors
        if key not in self._selected:
            found: list[tuple[int, Fault | None]] = []
            for position, device in enumerate(self.devices):
                driver = device.pool.id[0]
                if isinstance(verdict := self._verdicts.of(choice.class_selectors, driver, device.fields), str):
                    found.append((position, Fault(f"class {choice.class_name}: {verdict}")))
                elif verdict and isinstance(verdict := self._verdicts.of(choice.selectors, driver, device.fields), str):
                    found.append((position, Fault(f": {verdict}", claim=0)))
                elif verdict and device.is_in_reach:
                    found.append((position, None))
            self._selected[key] = found
        return self._selected[key]

    def counters_left(self, uses: Sequence[Use]) -> list[int]:
        left = self.counters.copy()
        for device, use in zip(self.devices, uses, strict=True) if left else ():
            for counter, amount in device.draws if use else ():
                left[counter] -= amount
        return left

    def _add_counters(self, source: ResourceSlice) -> dict[tuple[str, str], int]:
        positions = {}
        for counter_set in source.spec.shared_counters:
            self.counter_sets += [len(self.counters)] * len(counter_set.counters)
            for name, counter in counter_set.counters.items():
                positions[counter_set.name, name] = len(self.counters)
                self.counters.append(counter.value.milli)
                self.counter_slices.append(source)
        return positions

    def _draws(self, device: DeviceFields, counters: dict[tuple[str, str], int]) -> tuple[tuple[int, int], ...]:
        draws = []
        for consumption in device.consumes_counters:
            for name, amount in consumption.counters.items():
                if (key := (consumption.counter_set, name)) not in counters:  # There is none of it to be had.
                    counters[key] = len(self.counters)
                    self.counter_sets.append(len(self.counters))
                    self.counters.append(0)
                    self.counter_slices.append(None)
                draws.append((counters[key], amount.value.milli))
        return tuple(draws)


def share_of(choice: Choice, device: DeviceFields, use: Sequence[Share | None]) -> Share | None:
    """Return what the request would consume of each of the device's capacities, or None if that is not to be had."""
    asked = dict(choice.capacity)
    if not asked.keys() <= device.capacity.keys():
        return None
    left = {name: capacity.value.milli for name, capacity in device.capacity.items()}
    for name, amount in (entry for share in use for entry in share or ()):
        left[name] = left.get(name, 0) - amount
    share = []
    for name, capacity in device.capacity.items():
        if (rounded := _rounded(asked.get(name), capacity)) is None or rounded > left[name]:
            return None
        share.append((name, rounded))
    return tuple(share)


def _rounded(asked: int | None, capacity: Capacity) -> int | None:
    policy = capacity.request_policy
    if asked is None:
        return (policy.default if policy and policy.default else capacity.value).milli
    if policy and (limits := policy.valid_range):
        least, step = limits.min.milli, (limits.step.milli if limits.step else 0) or 1
        amount = least + -(-max(asked - least, 0) // step) * step
        return None if limits.max and amount > limits.max.milli else amount
    if policy and policy.valid_values:
        return next((value.milli for value in policy.valid_values if value.milli >= asked), None)
    return asked
