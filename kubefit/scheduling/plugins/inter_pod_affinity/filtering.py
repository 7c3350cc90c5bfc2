"""Filters nodes by required affinity and anti-affinity, both the incoming pod's and the bound pods'."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.framework import Cause, Filter, Rejection
from kubefit.scheduling.framework.filters import Groups, PreemptionDryRun, first_rejections
from kubefit.scheduling.label_index import NodeCounts
from kubefit.scheduling.node_table import MISSING, LabelColumn
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.inter_pod_affinity.terms import AffinityState, Rule, Term


@dataclass(eq=False)
class _Presence:
    """The number of pods in each topology domain that count for one term."""

    column: LabelColumn
    counts: Ints
    rejection: Rejection

    def __post_init__(self) -> None:
        self.counts[MISSING] = 0
        self.occupied: Mask = (self.counts > 0).take(self.column.codes)

    def add_pod(self, node: int) -> bool:
        code = self.column.code_list[node]
        if code == MISSING:
            return False
        self.counts[code] += 1
        if self.occupied[node]:
            return False
        if self.column.tells_nodes_apart:
            self.occupied[node] = True
        else:
            self.occupied |= self.column.narrow_codes == code
        return True


class AffinityFilter(Filter):
    """The filter of InterPodAffinity."""

    works_in_bulk = True

    def __init__(self, around: AffinityState) -> None:
        self._around = around
        self._wanted_terms = [term for term in around.own if term.rule is Rule.AFFINITY]
        # A bound pod counts only if it matches all the affinity terms at once.
        wanted_pods = around.pods_matching(self._wanted_terms) if self._wanted_terms else {}
        self.wanted = [self._presence(term, wanted_pods, _needs(term)) for term in self._wanted_terms]
        self._avoided = {
            term: self._presence(term, around.pods_matching([term]), _avoids(term))
            for term in around.own
            if term.rule is Rule.ANTI_AFFINITY
        }
        repelling = dict.fromkeys(around.theirs_matching(around.template), NodeCounts()) | around.theirs
        self._repelling = {
            term: self._presence(term, pods, _is_repelled(term))
            for term, pods in repelling.items()
            if term.rule is Rule.ANTI_AFFINITY
        }
        self.forbidden = [*self._avoided.values(), *self._repelling.values()]
        self.wants_itself = set(self._wanted_terms) <= set(around.own_matching(around.template))
        self.is_local = not self.wanted and all(presence.column.tells_nodes_apart for presence in self.forbidden)
        self._effects: dict[PodTemplate, list[_Presence]] = {}
        self._combine()

    def counted_in(self, template: PodTemplate) -> list[_Presence]:
        """Return the counts that a pod of this template adds to."""
        if template not in self._effects:
            ours, theirs = set(self._around.own_matching(template)), self._around.theirs_matching(template)
            self._effects[template] = [
                *(self.wanted if ours.issuperset(self._wanted_terms) else ()),
                *(presence for term, presence in self._avoided.items() if term in ours),
                *(self._repelling[term] for term in theirs if term in self._repelling),
            ]
        return self._effects[template]

    def add_pod(self, pod: Pod, node: int) -> bool:
        changed = False
        for presence in self.counted_in(pod.template):
            changed |= presence.add_pod(node)
        if changed and self.is_local:
            self.rejected[node] = True
        elif changed:
            self._combine()
        return changed

    def rejections(self, nodes: Ints) -> Groups:
        return first_rejections(nodes, self._verdicts())

    def trial(self, node: int) -> PreemptionDryRun:
        return _AffinityDryRun(self, node)

    def _presence(self, term: Term, pods: NodeCounts, rejection: Rejection) -> _Presence:
        column = self._around.cluster.nodes.label(term.key)
        return _Presence(column, column.domain_totals(pods), rejection)

    def _verdicts(self) -> Iterator[tuple[Mask, Rejection]]:
        # The first of a group of pods that want each other has to be able to go somewhere.
        first_of_its_kind = self.wants_itself and not any(presence.occupied.any() for presence in self.wanted)
        for presence in self.wanted:
            yield ~(presence.column.has_key if first_of_its_kind else presence.occupied), presence.rejection
        for presence in self.forbidden:
            yield presence.occupied, presence.rejection

    def _combine(self) -> None:
        self.rejected = self._around.cluster.nodes.nowhere()
        for mask, _ in self._verdicts():
            self.rejected |= mask


class _AffinityDryRun(PreemptionDryRun):
    def __init__(self, whole: AffinityFilter, node: int) -> None:
        self._whole = whole
        self.monotonic = not whole.wanted
        codes = {presence: presence.column.code_list[node] for presence in (*whole.wanted, *whole.forbidden)}
        self._here = {presence: int(presence.counts[code]) for presence, code in codes.items() if code != MISSING}
        self._elsewhere = any(
            np.count_nonzero(presence.counts) > bool(self._here.get(presence)) for presence in whole.wanted
        )

    def remove_pods(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self._count(pod, -1)

    def add_pod(self, pod: Pod) -> None:
        self._count(pod, 1)

    def rejection(self) -> Rejection | None:
        whole, here = self._whole, self._here
        first_of_its_kind = whole.wants_itself and not self._elsewhere and not any(map(here.get, whole.wanted))
        for presence in whole.wanted:
            if presence not in here or not (here[presence] or first_of_its_kind):
                return presence.rejection
        return next((presence.rejection for presence in whole.forbidden if here.get(presence)), None)

    def _count(self, pod: Pod, change: int) -> None:
        for presence in self._whole.counted_in(pod.template):
            if presence in self._here:
                self._here[presence] += change


def _needs(term: Term) -> Rejection:
    rule = f"must share its {term.key} with a pod that has {term.selector}"
    return Rejection.final(reasons.POD_AFFINITY, Cause(rule, f"By its pod affinity, each pod {rule}."))


def _avoids(term: Term) -> Rejection:
    rule = f"must not share its {term.key} with a pod that has {term.selector}"
    return Rejection.curable(reasons.POD_ANTI_AFFINITY, Cause(rule, f"By its anti-affinity, each pod {rule}."))


def _is_repelled(term: Term) -> Rejection:
    selected = f"{term.selector} and another {term.spares} than theirs" if term.spares else term.selector
    detail = f"Running pods allow no pod with {selected} in their {term.key}."
    cause = Cause(f"is kept away by other pods' anti-affinity to {selected}", detail)
    return Rejection.curable(reasons.EXISTING_ANTI_AFFINITY, cause)
