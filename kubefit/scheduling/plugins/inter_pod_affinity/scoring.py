"""Scores nodes by preferred affinity and anti-affinity, both the incoming pod's and the bound pods'."""

import numpy as np

from kubefit.scheduling.arrays import Mask, Scores
from kubefit.scheduling.framework import Scorer
from kubefit.scheduling.kernels import kernel
from kubefit.scheduling.node_table import MISSING, LabelColumn
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.plugins.inter_pod_affinity.terms import AffinityState, Rule, Term

_LARGEST = 2**31 - 1


class AffinityScorer(Scorer):
    """The scorer of InterPodAffinity."""

    works_in_bulk = True

    def __init__(self, around: AffinityState, hard_weight: int) -> None:
        self._around, self._hard_weight = around, hard_weight
        nodes = around.cluster.nodes
        credits = [(term, around.pods_matching([term])) for term in around.own if term.rule is Rule.PREFERRED]
        self._raw: Scores = np.zeros(len(nodes), dtype=np.int32)
        for term, pods in (*credits, *around.theirs.items()):
            if pods and (weight := self._weight(term)):
                column = nodes.label(term.key)
                totals = column.domain_totals(pods) * weight
                totals[MISSING] = 0
                self._raw += totals.take(column.codes)
        self._effects: dict[PodTemplate, list[tuple[LabelColumn, int]]] = {}
        self._scored_for: Mask | None = None

    def is_current(self, feasible: Mask) -> bool:
        return feasible is self._scored_for

    def score(self, feasible: Mask, out: Scores) -> None:
        _normalize(self._raw, feasible, out)
        self._scored_for = feasible

    def add_pod(self, pod: Pod, node: int) -> None:
        for column, weight in self._credits_of(pod.template):
            if (code := column.code_list[node]) != MISSING:
                _credit(self._raw, column.narrow_codes, code, weight)
                self._scored_for = None

    def _weight(self, term: Term) -> int:
        return self._hard_weight if term.rule is Rule.AFFINITY else term.weight

    def _credits_of(self, template: PodTemplate) -> list[tuple[LabelColumn, int]]:
        if template not in self._effects:
            around = self._around
            ours = [term for term in around.own_matching(template) if term.rule is Rule.PREFERRED]
            terms = [term for term in (*ours, *around.theirs_matching(template)) if self._weight(term)]
            self._effects[template] = [(around.cluster.nodes.label(term.key), self._weight(term)) for term in terms]
        return self._effects[template]


@kernel("void(int32[::1], boolean[::1], int32[::1])", allocates=False)
def _normalize(raw: Scores, feasible: Mask, out: Scores) -> None:
    lowest, highest = np.int32(_LARGEST), np.int32(-_LARGEST)
    for node in range(len(raw)):
        value, excluded = raw[node] * feasible[node], _LARGEST * (not feasible[node])
        lowest, highest = min(lowest, np.int32(value + excluded)), max(highest, np.int32(value - excluded))
    span = max(float(highest) - lowest, 1.0)
    for node in range(len(raw)):
        # Upstream divides first, in floats, so 29 of 100 gives 28.
        out[node] = np.int32(100 * ((float(raw[node]) - lowest) / span) * feasible[node])


@kernel("void(int32[::1], int32[::1], int64, int64)", allocates=False)
def _credit(raw: Scores, codes: Scores, code: int, weight: int) -> None:
    domain, amount = np.int32(code), np.int32(weight)
    for node in range(len(raw)):
        raw[node] += amount * (codes[node] == domain)
