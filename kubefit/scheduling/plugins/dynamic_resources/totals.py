"""Counts devices: for a report's utilization, for a node's page, and for a prediction's lower bound."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from kubefit.scheduling.arrays import Floats, Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Device, Holder, Meter, Usage
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import MEMORY
from kubefit.scheduling.plugins.dynamic_resources import extended
from kubefit.scheduling.plugins.dynamic_resources.allocations import Allocations
from kubefit.scheduling.plugins.dynamic_resources.allocator import Search
from kubefit.scheduling.plugins.dynamic_resources.holdings import DeviceId
from kubefit.scheduling.plugins.dynamic_resources.node_devices import Offered, OutOfBudget
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    DeviceClass,
    DeviceToleration,
    ExactRequest,
    ResourceSlice,
)
from kubefit.scheduling.plugins.dynamic_resources.pod_claims import Awaited, claims_of
from kubefit.scheduling.plugins.dynamic_resources.requests import Choice, MissingClass, Wanted, choice_of, wanted_by
from kubefit.scheduling.plugins.dynamic_resources.rules import rules_of
from kubefit.scheduling.text import listed, rounded_amount

_MODEL_ATTRIBUTES = ("productName", "model", "profile")
_EVERY_TAINT = (DeviceToleration(operator="Exists"),)


def resource_of(class_name: str) -> str:
    """Return the name under which quotas, and reports, count the devices of a class."""
    return f"{class_name}.deviceclass.resource.k8s.io/devices"


def any_of(device_class: DeviceClass, cluster: Cluster) -> Choice:
    """Return a request that any device of the class meets."""
    return choice_of("", ExactRequest(tolerations=_EVERY_TAINT), device_class, rules_of(cluster.kubernetes))


def usage(cluster: Cluster) -> dict[str, Usage]:
    """Count the devices of each class that belong to one node. One that overlaps a device in use counts as used."""
    if not cluster.objects.has(ResourceSlice):
        return {}
    totals = {}
    with suppress(OutOfBudget):
        for device_class in cluster.objects.all(DeviceClass):
            totals[resource_of(device_class.name)] = _usage_of(any_of(device_class, cluster), cluster)
        for resource, device_class in extended.providers(cluster.objects, cluster.kubernetes).items():
            if not resource.startswith(extended.IMPLICIT_PREFIX):
                by_dra, of_class = extended.nodes_left_to_dra(cluster, resource), totals[resource_of(device_class.name)]
                of_plugin = cluster.allocatable_of(resource), cluster.requested_of(resource)
                totals[resource] = Usage(*(np.where(by_dra, *pair) for pair in zip(of_class, of_plugin, strict=True)))
    return totals


def _usage_of(choice: Choice, cluster: Cluster) -> Usage:
    networked = cluster.ledger(Allocations).inventory.networked

    def own(search: Search, positions: list[int]) -> int:
        return sum(search.devices[position].pool.id not in networked for position in positions)

    total = _by_node(choice, cluster, lambda search: own(search, search.matching(choice)))
    free = _by_node(choice, cluster, lambda search: own(search, [*filter(search.is_idle, search.available(choice))]))
    return Usage(total, total - free)


def _by_node(choice: Choice, cluster: Cluster, count: Callable[[Search], int]) -> Ints:
    answers = cluster.ledger(Allocations).ask((Wanted(((choice,),)),))
    samples, positions = answers.distinct(np.arange(len(cluster.nodes)))
    return np.array([count(answers.search(node)) for node in samples], dtype=np.int64)[positions]


def least_devices(pod: Pod, cluster: Cluster, is_its_own: Callable[[str], bool]) -> Counter[Choice]:
    """Return the least that the pod's claims take of the devices that each of some requests could have.

    A named claim counts only if `is_its_own` holds for its namespace and name.
    """
    needs: Counter[Choice] = Counter()
    claims = claims_of(pod, cluster.objects)
    ledger = cluster.ledger(Allocations)
    for _, key, spec in () if isinstance(claims, Awaited) else claims:
        if spec is None or (key and (key in ledger.claims or not is_its_own(key))):
            continue
        wanted = wanted_by(spec, cluster.objects, ledger.inventory.rules)
        for first, *others in () if isinstance(wanted, MissingClass) else wanted.requests:
            if not first.admin_access and all(other.class_name == first.class_name for other in others):
                of_class = Choice("", first.class_name, first.class_selectors, tolerations=_EVERY_TAINT)
                selected = of_class if others else first._replace(name="", number=1)
                needs.update(dict.fromkeys((of_class, selected), min(each.number or 1 for each in (first, *others))))
    return needs


def most_devices(choice: Choice, cluster: Cluster) -> Floats:
    """Return a number for each node that the devices which such requests can still get there do not exceed."""
    try:
        most = _by_node(choice, cluster, lambda search: -1 if (most := search.most(choice)) is None else most)
    except OutOfBudget:
        return np.full(len(cluster.nodes), np.inf)
    return np.where(most < 0, np.inf, most)


def with_provided_devices(resource: str, free: Floats, cluster: Cluster) -> Floats:
    """Return how much of a resource the nodes have free, with a class's devices where DRA provides the resource."""
    if (device_class := extended.providers(cluster.objects, cluster.kubernetes).get(resource)) is None:
        return free
    is_ignored = resource.startswith(extended.IMPLICIT_PREFIX) and rules_of(cluster.kubernetes).alpha_extended_resources
    most = np.inf if is_ignored else most_devices(any_of(device_class, cluster), cluster)
    return np.where(extended.nodes_left_to_dra(cluster, resource), most, free)


def devices_of(cluster: Cluster, node: int) -> Iterator[Device]:
    """Yield the devices that the node can use, with their holders."""
    ledger = cluster.ledger(Allocations)
    offered = ledger.inventory.devices_on(node)
    holders: dict[tuple[DeviceId, str], list[Holder]] = {}
    admins: dict[DeviceId, list[Holder]] = {}
    for pod in cluster.pods_on[node]:
        for _, claim, allocated in ledger.stock.held_by(pod):
            for grant in allocated.grants:
                if grant.admin_access:
                    admins.setdefault(grant.device, []).append(Holder(pod.key, "admin access"))
                else:
                    holders.setdefault((grant.device, claim or pod.key), []).append(Holder(pod.key))
    uses = ledger.uses(offered.pools)
    search = Search((), offered, uses, ledger.inventory.rules, steps=0)
    for position, device in enumerate(offered.devices):
        identity = (*device.pool.id, device.name)
        users = [
            Holder(
                holder.name, listed(f"{rounded_amount(*_in_units(name, part))} {name}" for name, part in share or ())
            )
            for taker, share in ledger.takers.get(identity, ())
            for holder in holders.get((identity, taker), [Holder(taker)])
        ]
        is_overlapped = not users and not search.has_counters(position)
        if search.is_shared(position) and None not in uses[position]:
            meters = tuple(_capacities(device, dict(entry for share in uses[position] for entry in share or ())))
        else:
            meters = (Meter("device", int(bool(users) or is_overlapped), 1),)
        about = ", ".join(_about(device, is_overlapped, device.pool.id in ledger.inventory.networked))
        if device.is_in_reach:
            everyone = tuple(dict.fromkeys([*users, *admins.get(identity, ())]))
            yield Device(device.pool.id[0], device.name, about, meters, everyone, healthy=not device.taints)


def _in_units(capacity: str, milli: int) -> tuple[str, int]:
    return MEMORY if MEMORY in capacity.lower() else "", milli // 1000


def _capacities(device: Offered, used: dict[str, int]) -> Iterator[Meter]:
    for name, capacity in device.fields.capacity.items():
        resource, total = _in_units(name, capacity.value.milli)
        yield Meter(name, used.get(name, 0) // 1000, total, resource)


def _about(device: Offered, is_overlapped: bool, is_networked: bool) -> Iterator[str]:
    attributes = device.fields.attributes
    yield from (text for name in _MODEL_ATTRIBUTES if name in attributes and (text := attributes[name].text))
    if is_networked:
        yield f"in the pool {device.pool.id[1]}, which other nodes use too"
    if device.taints:
        yield f"tainted {listed(device.taints)}"
    if is_overlapped:
        yield "overlaps a device in use"
