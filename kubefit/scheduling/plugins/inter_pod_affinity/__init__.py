"""Places pods near, or away from, other pods."""

from typing import Annotated

import msgspec

from kubefit.scheduling.framework import Cycle, Filter, Plugin, Scorer
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.objects.base import Strict
from kubefit.scheduling.plugins.inter_pod_affinity.filtering import AffinityFilter
from kubefit.scheduling.plugins.inter_pod_affinity.scoring import AffinityScorer
from kubefit.scheduling.plugins.inter_pod_affinity.terms import AffinityState, BoundTerms, Rule


class InterPodAffinityArgs(Strict, frozen=True):
    """The args of InterPodAffinity."""

    hard_pod_affinity_weight: Annotated[int, msgspec.Meta(ge=0, le=100)] = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class InterPodAffinity(Plugin):
    """Kubernetes' plugin for pod affinity and anti-affinity."""

    name = "InterPodAffinity"
    only_places = True
    sizing = Sizing.NOWHERE
    Args = InterPodAffinityArgs
    args: InterPodAffinityArgs
    waits_for_pods = True

    def applies(self, cycle: Cycle) -> bool:
        return cycle.template.has_pod_affinity or bool(cycle.cluster.ledger(BoundTerms).counts)

    def pods_seen(self, cycle: Cycle) -> int:
        return cycle.state(AffinityState).pods_seen() if self.applies(cycle) else 0

    def filter(self, cycle: Cycle) -> Filter | None:
        around = cycle.state(AffinityState)
        binding = any(term.rule is not Rule.PREFERRED for term in around.own) or any(
            term.rule is Rule.ANTI_AFFINITY for term in around.theirs
        )
        return AffinityFilter(around) if binding else None

    def score(self, cycle: Cycle) -> Scorer | None:
        around = cycle.state(AffinityState)
        prefers = any(term.rule is Rule.PREFERRED for term in around.own)
        if not prefers and self.args.ignore_preferred_terms_of_existing_pods:
            return None
        if not prefers and all(term.rule is Rule.ANTI_AFFINITY for term in (*around.own, *around.theirs)):
            return None
        return AffinityScorer(around, self.args.hard_pod_affinity_weight)
