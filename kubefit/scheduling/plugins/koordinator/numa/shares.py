"""Divides a pod's requests among the zones of its mask."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.quantity import CPU, Amounts
from kubefit.scheduling.text import listed


class Share(NamedTuple):
    """The amount of one resource that a pod takes from one zone."""

    zone: int
    resource: str
    amount: int
    is_all_that_was_free: bool
    """If True, the amount is written with the zone's kind of suffix, and otherwise with the pod's."""


def divide(
    requests: Amounts, zones: Sequence[int], free: Mapping[int, Amounts], cpu_step: int
) -> tuple[Share, ...] | Rejection:
    """Divide evenly, in one round. Shares of cpu are multiples of `cpu_step` millicores, unless a zone has less."""
    shares, short = [], []
    for name, left in sorted(requests.items()):
        if not any(name in amounts for amounts in free.values()):
            continue
        step = cpu_step if name == CPU else 1
        for done, zone in enumerate(_in_turn(zones, name, free)):
            whole = -(-left // 1000) * 1000 if step > 1 else left
            ask, room = whole // step // (len(zones) - done) * step, free[zone].get(name, 0)
            if taken := min(ask, room):
                shares.append(Share(zone, name, taken, ask >= room))
                left -= taken
        if left:
            short.append(name)
    if short:
        detail = f"The NUMA nodes that the topology policy chose have too little {listed(short)} free."
        cause = Cause(f"is short of {listed(short)} on its NUMA nodes", detail)
        return Rejection.curable(", ".join(f"Insufficient NUMA {name}" for name in short), cause)
    return tuple(sorted(shares))


def _in_turn(zones: Sequence[int], resource: str, free: Mapping[int, Amounts]) -> list[int]:
    """Order the zones as upstream does: it means least free first, but looks them up by position, not by number."""

    def free_in(zone: int) -> int:
        return free[zone].get(resource, 0) if zone in free else 0

    order = list(zones)
    for start in range(1, len(order)):
        position = start
        while position and free_in(position) < free_in(position - 1):
            order[position], order[position - 1] = order[position - 1], order[position]
            position -= 1
    return order
