"""Says in plain words why a pod's claims cannot be allocated."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.plugins.dynamic_resources.allocator import Search
from kubefit.scheduling.plugins.dynamic_resources.demand import Demand
from kubefit.scheduling.plugins.dynamic_resources.holdings import Held
from kubefit.scheduling.plugins.dynamic_resources.node_devices import Offered, OutOfBudget
from kubefit.scheduling.plugins.dynamic_resources.requests import ALL, Choice, MissingClass, Wanted
from kubefit.scheduling.plugins.dynamic_resources.rules import Rules
from kubefit.scheduling.text import counted, listed, shown


def of_giving_up(rules: Rules) -> Cause:
    how_long = "for ten seconds" if rules.times_out else "without a time limit"
    detail = f"The search for its devices gave up on some nodes. The real scheduler searches a node {how_long}"
    return Cause("has claims that take too long to allocate", f"{detail}, and may find them.", is_in_doubt=True)


def of_fault(text: str) -> Cause:
    detail = f"An error on one node fails its pods on all: {shown(text, 300)}."
    if "no such key" in text:
        detail += " Test with has() for an attribute that some devices lack."
    return Cause("meets an error in allocating its devices", detail)


def of_missing_class(missing: MissingClass) -> Cause:
    detail = f"Its request {missing.request} names the DeviceClass {missing.class_name}, which does not exist."
    return Cause(f"lacks the DeviceClass {missing.class_name}", detail)


def of_claim_elsewhere(held: Held) -> Cause:
    where = " and ".join(map(str, held.allocated.selectors))
    detail = f"The ResourceClaim {held.claim} is allocated already, so its pods must run on a node with {where}."
    return Cause(f"is tied to the devices of the ResourceClaim {held.claim}", detail)


def of_shortage(demand: Demand, nodes: Ints) -> list[Cause]:
    """Return what is short on these nodes, on none of which the claims can be allocated."""
    causes = []
    for answers, members in demand.variants:
        if len(own := nodes if len(demand.variants) == 1 else np.intersect1d(nodes, members)):
            with suppress(OutOfBudget):
                causes.append(answers.cause(own, _shortage))
    return causes


def _shortage(claims: Sequence[Wanted], searches: list[Search]) -> Cause:
    short = [
        request
        for claim in claims
        for request in claim.requests
        if not any(_has_enough(search, choice) for choice in request for search in searches)
    ]
    if short:
        classes = listed(dict.fromkeys(choice.class_name for request in short for choice in request))
        named = [choice for request in short[:3] for choice in request]
        details = [_shortfall(choice, searches) for choice in named]
        if any(device.draws for choice in named for device in _matching(choice, searches)):
            details.append("A device is not free while one that overlaps it is in use.")
        return Cause(f"is short of {classes} devices", " ".join(dict.fromkeys(details)))
    names = listed(dict.fromkeys(one.resource or one.name.partition("/")[0] for own in claims for one in own.choices))
    rules = [
        f"the same {rule.match_attribute}" if rule.match_attribute else f"a different {rule.distinct_attribute}"
        for claim in claims
        for rule in claim.constraints
    ]
    if rules:
        detail = f"No node it may use has free devices for {names} that each have {listed(dict.fromkeys(rules))}."
        return Cause("finds no devices that meet its claims' constraints", detail)
    classes = listed(dict.fromkeys(choice.class_name for claim in claims for choice in claim.choices))
    return Cause(f"is short of {classes} devices", f"No node it may use has all the devices for {names} free at once.")


def _has_enough(search: Search, choice: Choice) -> bool:
    available = search.available(choice)
    if choice.number == ALL:
        return 0 < len(available) == len(search.matching(choice))
    return len(available) >= choice.number or any(map(search.is_shared, available))


def _matching(choice: Choice, searches: list[Search]) -> list[Offered]:
    return [search.devices[position] for search in searches for position in search.matching(choice)]


def _shortfall(choice: Choice, searches: list[Search]) -> str:
    asks = f"Its request {f'for {choice.resource}' if choice.resource else choice.name} asks for "
    asks += "all devices" if choice.number == ALL else counted(choice.number, "device")
    asks += f" of the class {choice.class_name}"
    if choice.capacity:
        amounts = (f"{_amount(amount)} of {name}" for name, amount in choice.capacity)
        asks += f" with {listed(amounts)}"
    if choice.selectors:
        asks += f" where {shown(' && '.join(' '.join(text.split()) for text in choice.selectors), 200)}"
    matching = _matching(choice, searches)
    if not matching:
        return f"{asks}; no node it may use has such a device."
    if choice.number == ALL:
        text = f"{asks}; no node it may use has all of them free."
    else:
        most = max(len(search.available(choice)) for search in searches)
        text = f"{asks}; the most free on any node it may use is {most}."
    if taints := dict.fromkeys(taint for device in matching for taint in device.untolerated_by(choice)):
        text += f" It does not tolerate the device taint {listed(taints)}."
    return text


def _amount(milli: int) -> str:
    return min(str(Quantity(milli, binary=True)), str(Quantity(milli)), key=len)
