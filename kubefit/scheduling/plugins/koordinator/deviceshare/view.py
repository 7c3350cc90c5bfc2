"""Computes how much of each of a node's devices is free for one pod, and how each scores."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from kubefit.scheduling.framework import Rejection
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.plugins.koordinator.bits import subsets
from kubefit.scheduling.plugins.koordinator.deviceshare.holdings import Grant, Shares, TakenFunctions, slots_in
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import Card, Inventory, VirtualFunction
from kubefit.scheduling.plugins.koordinator.deviceshare.request import DeviceRequest
from kubefit.scheduling.plugins.koordinator.deviceshare.wants import Want, Wants, wants_on
from kubefit.scheduling.plugins.koordinator.strategy import AllocationStrategy, fullness_score

_MOST_REMEMBERED = 4096


class Candidate(NamedTuple):
    """One device with what is free on it, as a candidate for one request."""

    rank: tuple[int, int]
    """A sort key that puts the highest score first, then the lowest minor."""
    card: Card
    free: Amounts
    has_share: bool
    grant: Grant | None
    """What the pod would get of it, or None if it lacks the share or a virtual function that the pod asks for."""


View = Mapping[str, Sequence[Candidate]]
"""The candidate devices by requested type, in order of rank."""


class Viewer:
    """Builds views for one request on all nodes with the same inventory, and caches each device's few states."""

    def __init__(self, inventory: Inventory, request: DeviceRequest, strategy: AllocationStrategy) -> None:
        found = wants_on(inventory, request)
        self.refusal = found if isinstance(found, Rejection) else None
        self.wants: Wants = {} if isinstance(found, Rejection) else found
        self.large_enough = [mask for mask in subsets(inventory.zones) if self._is_large_enough(inventory, mask)]
        """The masks that have enough devices, whatever their health, use and labels. The narrowest are first."""
        self._strategy = strategy
        self._keys = {
            kind: [(card, [(kind, card.minor, name) for name in card.total | want.share]) for card in want.cards]
            for kind, want in self.wants.items()
        }
        self._known: dict[tuple[object, ...], Candidate] = {}

    def view(self, used: Shares, taken: TakenFunctions) -> View:
        view, known = {}, self._known
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        for kind, cards in self._keys.items():
            want, seen = self.wants[kind], []
            for card, keys in cards:
                function = _function(card, want, taken)
                key = kind, card.minor, function, *map(used.get, keys)
                seen.append(known.get(key) or known.setdefault(key, self._see(card, _free(card, want, used), function)))
            view[kind] = sorted(seen)
        return view

    def view_within(self, kind: str, allowance: Shares, taken: TakenFunctions) -> list[Candidate]:
        """Return only the devices in `allowance`, each with no more free than it allows."""
        want, slots, seen = self.wants[kind], slots_in(allowance), []
        for card in want.cards:
            if (kind, card.minor) in slots:
                free = {name: min(n, allowance.get((kind, card.minor, name), 0)) for name, n in card.total.items()}
                seen.append(self._see(card, free, _function(card, want, taken)))
        return sorted(seen)

    def node_score(self, view: View) -> int:
        """Return the node's score. As upstream, the share is added once, however many devices the pod needs."""
        return sum([self._score(kind, [(device.card, device.free) for device in seen]) for kind, seen in view.items()])

    def _score(self, kind: str, devices: Sequence[tuple[Card, Amounts]]) -> int:
        terms, share = [], self.wants[kind].share
        for resource in self._strategy.resources:
            name, total, unused = resource.name, 0, 0
            for card, free in devices:
                if name in card.total:
                    total, unused = total + card.total[name], unused + free[name]
            terms.append((resource.weight, total, total - unused + share.get(name, 0)))
        return fullness_score(terms, packs=self._strategy.packs)

    def _see(self, card: Card, free: Amounts, function: VirtualFunction | None) -> Candidate:
        want = self.wants[card.type]
        has_share = any(free.values()) and all(free.get(name, count) >= count for name, count in want.share.items())
        gives = has_share and (function or want.hint.vf_selector is None)
        rank = -self._score(card.type, [(card, free)]), card.minor
        return Candidate(rank, card, free, has_share, Grant(card, want.share, function) if gives else None)

    def _is_large_enough(self, inventory: Inventory, mask: int) -> bool:
        return not self.refusal and all(
            sum(bool(card.zone_bit & mask) for card in inventory.cards[kind]) >= want.number
            for kind, want in self.wants.items()
        )


viewer_of = lru_cache(maxsize=16384)(Viewer)


def in_zones(view: View, mask: int) -> View:
    if not mask:
        return view
    return {kind: [device for device in seen if device.card.zone_bit & mask] for kind, seen in view.items()}


def _free(card: Card, want: Want, used: Shares) -> Amounts:
    """Return what is free on the device. A resource that it does not list is left out until some pod holds it there."""
    kind, minor = card.type, card.minor
    free = {name: max(0, total - used.get((kind, minor, name), 0)) for name, total in card.total.items()}
    return {name: 0 for name in want.share if (kind, minor, name) in used} | free


def _function(card: Card, want: Want, taken: TakenFunctions) -> VirtualFunction | None:
    selector = want.hint.vf_selector
    if selector is None:
        return None
    offered = (vf for group in card.vf_groups if selector.matches(group.labels) for vf in group.vfs)
    untaken = (vf for vf in offered if (card.type, card.minor, vf.bus) not in taken)
    return min(untaken, key=lambda vf: vf.bus, default=None)
