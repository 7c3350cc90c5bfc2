"""Chooses devices on one node for a pod's claims: kube-scheduler's depth-first search, whose first solution wins.

Upstream tries every order of a request's devices. Trying ascending positions finds the same first solution.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from kubefit.scheduling.plugins.dynamic_resources.node_devices import (
    Fault,
    NodeDevices,
    OutOfBudget,
    Share,
    Use,
    share_of,
)
from kubefit.scheduling.plugins.dynamic_resources.requests import ALL, MOST_DEVICES, Choice, Wanted
from kubefit.scheduling.plugins.dynamic_resources.rules import Rules

_NO_DEVICE = -1

Candidates = list[tuple[int, Fault | None]]


class Pick(NamedTuple):
    """One device that the search chose."""

    claim: int
    choice: Choice
    position: int
    share: Share | None


class Unmet(Enum):
    """Why the search found no allocation."""

    IMPOSSIBLE = auto()
    GAVE_UP = auto()


Answer = list[Pick] | Unmet | Fault


class _Stop(Exception):
    """Ends the search from any depth."""

    def __init__(self, answer: Unmet | Fault) -> None:
        self.answer = answer


class Search:
    """One search. `uses` has an entry for each of the node's devices, and it may look at `steps` devices."""

    def __init__(
        self, claims: Sequence[Wanted], node: NodeDevices, uses: Sequence[Use], rules: Rules, steps: int
    ) -> None:
        self._claims, self._node, self._rules = claims, node, rules
        self.devices, self._before = node.devices, uses
        self.steps_left = steps
        self._picks: list[Pick] = []
        self._picked: dict[int, list[Pick]] = {}
        self._left = node.counters_left(uses) if rules.counters else []
        self._overdrawn = {id(node.counter_slices[counter]) for counter, left in enumerate(self._left) if left < 0}
        self._candidates: dict[tuple[int, str], Candidates] = {}
        # Upstream keeps the counters of a device that then fails a taint or a constraint. So the order of trying
        # matters, and no shortcut is safe.
        self._leaks = bool(self._left) and (
            any(claim.constraints for claim in claims) or any(device.taints for device in node.devices)
        )
        self._may_fault = False

    def run(self) -> Answer:
        """Return the devices for all the claims."""
        try:
            return self._run()
        except _Stop as stop:
            return stop.answer
        except (OutOfBudget, RecursionError):  # The latter takes a pod with hundreds of devices.
            return Unmet.GAVE_UP

    def _run(self) -> Answer:
        for number, claim in enumerate(self._claims):
            for choice in claim.choices:
                listed = self._list_all(number, choice) if choice.number == ALL else self._list(number, choice)
                self._candidates[number, choice.name] = listed
                self._may_fault |= any(fault for _, fault in listed) or (
                    choice.number == ALL and bool(claim.constraints)
                )
            least = sum(min(self._count(number, choice) for choice in request) for request in claim.requests)
            if least > MOST_DEVICES:
                problem = f"number of requested devices {least} exceeds the claim limit of {MOST_DEVICES}"
                return Fault(f": {problem}", number)
        if not self._may_fault and self._has_too_few():
            return Unmet.IMPOSSIBLE
        return self._picks if self._meet(0, 0) else Unmet.IMPOSSIBLE

    def available(self, choice: Choice) -> list[int]:
        """Return the positions of the devices that the request could have if it were the only one."""
        return [
            position
            for position, fault in self._list(0, choice)
            if not fault and self._is_usable(choice, position) and self.has_counters(position)
        ]

    def matching(self, choice: Choice) -> list[int]:
        """Return the positions of the devices that the request's selectors match, in use or not."""
        return [position for position, fault in self._node.selected_by(choice) if not fault]

    def most(self, choice: Choice) -> int | None:
        """Return a bound on how many devices such requests can get in all, or None if there is none."""
        available = self.available(choice)
        if any(map(self.is_shared, available)):
            return None
        groups: dict[int, list[dict[int, int]]] = {}
        for position in available:
            draws = dict(self._draws(position))
            groups.setdefault(min((self._node.counter_sets[counter] for counter in draws), default=-1), []).append(
                draws
            )
        # Devices that all draw on one counter cannot be more than it has room for.
        most = 0
        for group in groups.values():
            least = {counter: min(draws.get(counter, 0) for draws in group) for counter in group[0]}
            most += min([len(group), *(self._left[counter] // amount for counter, amount in least.items() if amount)])
        return most

    def is_idle(self, position: int) -> bool:
        return not self._before[position]

    def is_shared(self, position: int) -> bool:
        return self._rules.consumable_capacity and self.devices[position].fields.allow_multiple_allocations

    def _list(self, claim: int, choice: Choice) -> Candidates:
        """Return the devices to try, with the errors that the search would meet on its way."""
        listed = [
            (position, _of_claim(fault, claim))
            for position, fault in self._node.selected_by(choice)
            if choice.admin_access or not self._is_held(position)
        ]
        start = 0
        for pool in self._node.pools:
            own = range(start, start := start + len(pool.names))
            if self._rules.whole_pools and (pool.duplicate or not pool.is_complete):
                listed = [entry for entry in listed if entry[0] not in own]
            elif pool.duplicate:
                fault = Fault(f"pool {pool.id[1]} is invalid: duplicate device name {pool.duplicate}")
                return [*(entry for entry in listed if entry[0] < own.start), (_NO_DEVICE, fault)]
        return listed

    def _list_all(self, claim: int, choice: Choice) -> Candidates:
        """Return what a request for all devices must get, whether it is free or not."""
        for pool in self._node.pools:
            if pool.duplicate and self._rules.whole_pools:
                raise _Stop(Unmet.IMPOSSIBLE)
            if pool.duplicate or not pool.is_complete:
                state = "invalid" if pool.is_complete else "being updated"
                problem = f"asks for all devices, but resource pool {'/'.join(pool.id)} is currently {state}"
                raise _Stop(Fault(f", request {choice.name}: {problem}", claim))
        selected = self._node.selected_by(choice)
        if fault := next((_of_claim(fault, claim) for _, fault in selected if fault), None):
            raise _Stop(fault)
        return [entry for entry in selected if self._has_capacity(choice, entry[0])]

    def _count(self, claim: int, choice: Choice) -> int:
        return choice.number or len(self._candidates[claim, choice.name])

    def _has_too_few(self) -> bool:
        """Return True if counting shows that there is no solution, which a search may take very long to find."""
        needed, offered = 0, set[int]()
        for number, claim in enumerate(self._claims):
            for request in claim.requests:
                usable = {
                    choice: [at for at, _ in self._candidates[number, choice.name] if self._is_usable(choice, at)]
                    for choice in request
                }
                shares = any(self.is_shared(position) for positions in usable.values() for position in positions)
                if not shares and all(len(positions) < choice.number for choice, positions in usable.items()):
                    return True
                if not shares and not any(choice.admin_access for choice in request):
                    needed += min(choice.number for choice in request)
                    offered.update(*usable.values())
        return needed > len(offered)

    def _meet(self, claim: int, request: int) -> bool:
        """Meet this request and all that follow it."""
        if claim == len(self._claims):
            return True
        if request == len(self._claims[claim].requests):
            return self._meet(claim + 1, 0)
        room = MOST_DEVICES - sum(pick.claim == claim for pick in self._picks)
        for choice in self._claims[claim].requests[request]:
            if 0 < self._count(claim, choice) <= room and self._fill(claim, request, choice, 0, 0):
                return True
        return False

    def _fill(self, claim: int, request: int, choice: Choice, have: int, start: int) -> bool:
        """Give a choice that has `have` devices the rest, from candidate `start` on, and meet the later requests."""
        lacking = self._count(claim, choice) - have
        if lacking <= 0:
            return self._meet(claim, request + 1)
        candidates, following = self._candidates[claim, choice.name], choice
        indices = range(start, len(candidates))
        if choice.number == ALL:
            indices = range(have, have + 1)
            if self._rules.all_resumes_at_first_choice:
                following = self._claims[claim].requests[request][0]
        elif lacking > 1 and not self._may_fault and not self._could_have(claim, choice, candidates[start:], lacking):
            return False
        for index in indices:
            position, fault = candidates[index]
            self._step(1)
            if position != _NO_DEVICE and self._is_taken(claim, choice, position):
                continue
            if fault:
                raise _Stop(fault)
            if self._take(claim, choice, position, have):
                resume = 0 if self._leaks or following is not choice else index + (not self.is_shared(position))
                if self._fill(claim, request, following, have + 1, resume):
                    return True
                self._give_back()
        return False

    def _step(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise _Stop(Unmet.GAVE_UP)

    def _could_have(self, claim: int, choice: Choice, candidates: Candidates, count: int) -> bool:
        if self._leaks:
            return True
        self._step(len(candidates))
        for position, _ in candidates:
            if not self._is_taken(claim, choice, position) and self._meets_constraints(claim, choice, position):
                count -= count if self.is_shared(position) else self.has_counters(position)
                if not count:
                    return True
        return False

    def _take(self, claim: int, choice: Choice, position: int, have: int) -> bool:
        device = self.devices[position]
        if not self._has_capacity(choice, position) or not self.has_counters(position):
            return False
        self._draw(position, -1)
        if device.untolerated_by(choice):
            return False
        if not self._meets_constraints(claim, choice, position):
            if choice.number == ALL:
                problem = f"cannot add device {device} because a claim constraint would not be satisfied"
                raise _Stop(Fault(f", request {choice.name}: {problem}", claim))
            return False
        # 1.34 checks the capacity again, on the wrong device. Where the slice has no such device, it crashes.
        wrong = device.slice_positions[have : have + 1] if self._rules.alpha_capacity else ()
        if not all(self._has_capacity(choice, other) for other in wrong):
            return False
        share = share_of(choice, device.fields, ()) if self.is_shared(position) else None
        self._picks.append(pick := Pick(claim, choice, position, share))
        self._picked.setdefault(position, []).append(pick)
        return True

    def _give_back(self) -> None:
        position = self._picks.pop().position
        self._picked[position].pop()
        self._draw(position, 1)

    def _is_held(self, position: int) -> bool:
        """Return whether other pods leave nothing of the device."""
        use = self._before[position]
        return bool(use) and (None in use or not self.is_shared(position))

    def _is_taken(self, claim: int, choice: Choice, position: int) -> bool:
        picks = () if self.is_shared(position) else self._picked.get(position, ())
        if choice.admin_access:
            return any(pick.claim == claim for pick in picks)
        return bool(picks) or self._is_held(position)

    def _is_usable(self, choice: Choice, position: int) -> bool:
        return not self.devices[position].untolerated_by(choice) and self._has_capacity(choice, position)

    def _has_capacity(self, choice: Choice, position: int) -> bool:
        if not self._rules.consumable_capacity or not (choice.capacity or self.is_shared(position)):
            return True
        use = (*self._before[position], *(pick.share for pick in self._picked.get(position, ())))
        return share_of(choice, self.devices[position].fields, use) is not None

    def _draws(self, position: int) -> tuple[tuple[int, int], ...]:
        """A shared device draws on its counters once, however many have a part of it."""
        has_drawn = self.is_shared(position) and (self._before[position] or self._picked.get(position))
        return self.devices[position].draws if self._left and not has_drawn else ()

    def has_counters(self, position: int) -> bool:
        slices = self._node.counter_slices
        return all(
            self._left[counter] >= amount and id(slices[counter]) not in self._overdrawn
            for counter, amount in self._draws(position)
        )

    def _draw(self, position: int, sign: int) -> None:
        for counter, amount in self._draws(position):
            self._left[counter] += sign * amount

    def _meets_constraints(self, claim: int, choice: Choice, position: int) -> bool:
        for constraint in self._claims[claim].constraints:
            if not choice.is_under(constraint):
                continue
            name = constraint.match_attribute or constraint.distinct_attribute
            if (value := self.devices[position].attribute(name)) is None:
                return False
            others = [pick.position for pick in self._picks if pick.claim == claim and pick.choice.is_under(constraint)]
            if constraint.match_attribute:
                holds = not others or self.devices[others[0]].attribute(name) == value
            elif self._rules.alpha_capacity:  # 1.34 notices only the same device twice.
                holds = position not in others
            else:
                holds = all(self.devices[other].attribute(name) != value for other in others)
            if not holds:
                return False
        return True


def _of_claim(fault: Fault | None, claim: int) -> Fault | None:
    return fault._replace(claim=claim) if fault and fault.claim is not None else fault
