"""A node's devices as one pod sees them: how much of each is free, and how it scores."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduling.objects.quantity import Amounts
from scheduling.plugins.koordinator.deviceshare.holdings import Shares, TakenFunctions, slots_in
from scheduling.plugins.koordinator.deviceshare.objects import Card, VirtualFunction
from scheduling.plugins.koordinator.deviceshare.wants import Want, Wants
from scheduling.plugins.koordinator.strategy import Strategy, fullness_score


class Seen(NamedTuple):
    card: Card
    free: Amounts
    has_share: bool
    function: VirtualFunction | None
    """The one that it would give, if the pod asks for one."""


View = Mapping[str, Sequence[Seen]]
"""By requested type: the highest score first, then the lowest minor."""


def view_of(wants: Wants, used: Shares, taken: TakenFunctions, strategy: Strategy) -> View:
    return {
        kind: _ranked([(card, _free(card, want, used)) for card in want.cards], want, taken, strategy)
        for kind, want in wants.items()
    }


def view_within(wants: Wants, allowance: Shares, taken: TakenFunctions, strategy: Strategy) -> View:
    """Only the devices in `allowance`, with no more free than it says."""
    slots, view = slots_in(allowance), {}
    for kind, want in wants.items():
        cards = [
            (card, {name: min(total, allowance.get((kind, card.minor, name), 0)) for name, total in card.total.items()})
            for card in want.cards
            if (kind, card.minor) in slots
        ]
        view[kind] = _ranked(cards, want, taken, strategy)
    return view


def in_zones(view: View, mask: int) -> View:
    if not mask:
        return view
    return {kind: [each for each in seen if each.card.zone_bit & mask] for kind, seen in view.items()}


def node_score(view: View, wants: Wants, strategy: Strategy) -> int:
    """As upstream, the share is added once, however many devices the pod needs."""
    score = 0
    for kind, seen in view.items():
        terms = []
        for each in strategy.resources:
            name, total, free = each.name, 0, 0
            for device in seen:
                total += device.card.total.get(name, 0)
                free += device.free.get(name, 0)
            terms.append((each.weight, total, total - free + wants[kind].share.get(name, 0)))
        score += fullness_score(terms, packs=strategy.packs)
    return score


def _free(card: Card, want: Want, used: Shares) -> Amounts:
    """A resource that the device does not list is left out, and so never compared, until some pod holds it there."""
    kind, minor = card.type, card.minor
    free = {name: max(0, total - used.get((kind, minor, name), 0)) for name, total in card.total.items()}
    for name in want.share:
        if name not in free and (kind, minor, name) in used:
            free[name] = 0
    return free


def _ranked(cards: list[tuple[Card, Amounts]], want: Want, taken: TakenFunctions, strategy: Strategy) -> list[Seen]:
    ranked = []
    last: tuple[Amounts, Amounts] | None = None
    score, has_share, share = 0, False, want.share
    for card, free in cards:
        if (card.total, free) != last:  # Neighbours are mostly alike.
            last = card.total, free
            has_share = any(free.values()) and all(free.get(name, count) >= count for name, count in share.items())
            terms = [
                (each.weight, total, total - free[each.name] + share.get(each.name, 0))
                for each in strategy.resources
                if (total := card.total.get(each.name))
            ]
            score = fullness_score(terms, packs=strategy.packs)
        ranked.append((-score, card.minor, Seen(card, free, has_share, _function(card, want, taken))))
    return [seen for _, _, seen in sorted(ranked)]


def _function(card: Card, want: Want, taken: TakenFunctions) -> VirtualFunction | None:
    selector = want.hint.vf_selector
    if selector is None:
        return None
    offered = (each for group in card.vf_groups if selector.matches(group.labels) for each in group.vfs)
    untaken = (each for each in offered if (card.type, card.minor, each.bus) not in taken)
    return min(untaken, key=lambda each: each.bus, default=None)
