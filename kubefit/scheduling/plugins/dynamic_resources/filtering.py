"""The plugin's filter and scorer."""

from collections.abc import Sequence

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask, Scores
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause, Filter, Rejection, Scorer
from kubefit.scheduling.framework.filters import Groups
from kubefit.scheduling.framework.scorers import by_highest
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.dynamic_resources import causes
from kubefit.scheduling.plugins.dynamic_resources.allocator import Answer, Unmet
from kubefit.scheduling.plugins.dynamic_resources.demand import Demand
from kubefit.scheduling.plugins.dynamic_resources.holdings import Held, claims_given_to
from kubefit.scheduling.plugins.dynamic_resources.node_devices import Fault
from kubefit.scheduling.plugins.dynamic_resources.pod_claims import Awaited
from kubefit.scheduling.plugins.dynamic_resources.requests import MOST_CHOICES

_PASSES, _IMPOSSIBLE, _GAVE_UP, _FAULT, _ELSEWHERE = range(5)
_REJECTIONS = {
    _IMPOSSIBLE: Rejection.final(reasons.CANNOT_ALLOCATE),
    _GAVE_UP: Rejection.final(reasons.ALLOCATION_TIMED_OUT),
    _FAULT: Rejection.final(reasons.ALLOCATION_FAILED),
    _ELSEWHERE: Rejection.final(reasons.CLAIM_ELSEWHERE),
}


def _outcome(answer: Answer) -> int:
    if isinstance(answer, list):
        return _PASSES
    return _FAULT if isinstance(answer, Fault) else _GAVE_UP if answer is Unmet.GAVE_UP else _IMPOSSIBLE


def _took_networked_devices(demand: Demand, pod: Pod) -> bool:
    networked = demand.ledger.inventory.networked
    grants = (grant for held in claims_given_to(pod) for grant in held.allocated.grants)
    return bool(networked) and any(grant.device[:2] in networked for grant in grants)


class ClaimFilter(Filter):
    """Rejects the nodes on which a pod cannot have all its claims. Preemption never changes that."""

    can_fail = True

    def __init__(self, demand: Demand, pod: Pod, cluster: Cluster) -> None:
        self._demand, self._pod = demand, pod
        self._usable: dict[Held, Mask] = {}
        self._elsewhere = cluster.nodes.nowhere()
        for held in demand.held:
            usable = self._usable[held] = cluster.nodes.everywhere()
            for selector in held.allocated.selectors:
                usable &= cluster.nodes.matching(selector)
            self._elsewhere |= ~usable
        self._outcomes: Ints = np.zeros(len(cluster.nodes), dtype=np.int64)
        self._judge_all()

    @property
    def depends_on_other_nodes(self) -> bool:
        """Whether what happens on other nodes can make an empty node reject the pod."""
        return bool(self._demand.ledger.inventory.networked) or any(claim.key for claim in self._demand.claims)

    @property
    def may_free_a_claim(self) -> bool:
        """Whether PostFilter may give up an allocation, and so let the pod use a node that is rejected now."""
        return any(held.claim in self._demand.ledger.stock.standing for held in self._demand.held)

    @property
    def undecided(self) -> Mask:
        """The nodes that are rejected only because the search gave up."""
        gave_up: Mask = self._outcomes == _GAVE_UP
        return gave_up

    def add_pod(self, pod: Pod, node: int) -> bool:
        if _took_networked_devices(self._demand, pod):
            self._judge_all()
            return True
        self._outcomes[node] = outcome = _outcome(self._demand.answers_on(node).at(node))
        self._has_faults |= outcome == _FAULT
        self.rejected[node] = is_rejected = outcome != _PASSES
        return is_rejected

    def error(self, reached: Mask) -> Rejection | None:
        for node in np.flatnonzero(reached & (self._outcomes == _FAULT))[:1].tolist() if self._has_faults else ():
            # The cached answer may be that of another node, and name its devices.
            fault = self._demand.answers_on(node).search(node).run()
            if isinstance(fault, Fault):
                text = fault.text
                if fault.claim is not None:
                    claim = self._demand.unallocated[fault.claim]
                    name = claim.key or f"{self._pod.key}-{claim.entry.strip('<>')}"
                    text = f"claim {name}{text}"
                return Rejection.final(reasons.FILTER_ERROR.format(text), causes.of_fault(text))
        return None

    def rejections(self, nodes: Ints) -> Groups:
        outcomes = self._outcomes[nodes]
        groups = ((rejection, nodes[outcomes == outcome]) for outcome, rejection in _REJECTIONS.items())
        return [group for group in groups if len(group[1])]

    def causes(self, groups: Sequence[tuple[Rejection, Ints]]) -> list[Cause]:
        found = []
        for rejection, nodes in groups:
            if rejection is _REJECTIONS[_IMPOSSIBLE]:
                found += causes.of_shortage(self._demand, nodes)
            elif rejection is _REJECTIONS[_ELSEWHERE]:
                found += map(causes.of_claim_elsewhere, self.unusable_on(nodes))
            elif rejection is _REJECTIONS[_GAVE_UP]:
                found.append(causes.of_giving_up(self._demand.ledger.inventory.rules))
        return found

    def unusable_on(self, nodes: Ints) -> list[Held]:
        """Return the allocated claims for which any of these nodes was rejected."""
        nodes = nodes[self._outcomes[nodes] == _ELSEWHERE]
        return [held for held, usable in self._usable.items() if not usable[nodes].all()]

    def _judge_all(self) -> None:
        for answers, nodes in self._demand.variants:
            self._outcomes[nodes] = answers.kept_column(_outcome)[nodes]
        self._outcomes[self._elsewhere & (self._outcomes == _PASSES)] = _ELSEWHERE
        self._has_faults = bool((self._outcomes == _FAULT).any())
        self.rejected = self._outcomes != _PASSES


class AwaitingFilter(Filter):
    """Stands for PreEnqueue, which keeps a pod from being tried while one of its claims is not there."""

    can_fail = True

    def __init__(self, awaited: Awaited, cluster: Cluster) -> None:
        self._rejection = Rejection.final(*awaited)
        self.rejected = cluster.nodes.everywhere()

    def add_pod(self, pod: Pod, node: int) -> bool:
        return False

    def error(self, reached: Mask) -> Rejection:
        return self._rejection

    def rejections(self, nodes: Ints) -> Groups:
        return [(self._rejection, nodes)]


class ChoiceScorer(Scorer):
    """Prefers the nodes on which requests get the earlier of their `firstAvailable` choices."""

    def __init__(self, demand: Demand, cluster: Cluster) -> None:
        self._demand = demand
        self.points = {
            (claim.entry, name): MOST_CHOICES - place
            for claim in demand.claims
            for request in (claim.spec.devices.requests if claim.spec else ())
            for place, (name, _) in enumerate(request.choices if request.first_available else ())
        }
        """What each choice adds to a node's raw score, by the name of its claim in the pod and its own."""
        self._of_held = {(held.entry, grant.request) for held in demand.held for grant in held.allocated.grants}
        self._raw: Ints = np.zeros(len(cluster.nodes), dtype=np.int64)
        self._is_stale = True

    def score(self, feasible: Mask, out: Scores) -> None:
        for answers, nodes in self._demand.variants if self._is_stale else ():
            self._raw[nodes] = answers.column(self._raw_score, nodes)
        self._is_stale = False
        out[:] = by_highest(self._raw, feasible)

    def add_pod(self, pod: Pod, node: int) -> None:
        self._is_stale |= _took_networked_devices(self._demand, pod)
        self._raw[node] = self._raw_score(self._demand.answers_on(node).at(node))

    def _raw_score(self, answer: Answer) -> int:
        picks = answer if isinstance(answer, list) else ()
        chosen = {(self._demand.unallocated[pick.claim].entry, pick.choice.name) for pick in picks}
        return sum(self.points.get(choice, 0) for choice in chosen | self._of_held)
