"""Compiles affinity terms, and finds the pods and terms that bear on one incoming pod."""

import copy
from collections.abc import Sequence
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.label_index import NodeCounts, SelectorIndex, bump, count_nodes
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import PodAffinityTerm
from kubefit.scheduling.objects.selectors import Requirement, Selector

_ANY_NAMESPACE = "*"


class Rule(Enum):
    """The kind of a term: required affinity, required anti-affinity, or preferred."""

    AFFINITY = auto()
    ANTI_AFFINITY = auto()
    PREFERRED = auto()


class Term(NamedTuple):
    """A compiled term of pod affinity or anti-affinity."""

    rule: Rule
    weight: int
    """The weight of a preferred term, which is negative for anti-affinity."""
    key: str
    selector: Selector | None
    """The label selector. None selects nothing."""
    namespaces: frozenset[str]
    namespace_selector: Selector | None

    def covers(self, namespace: str, objects: ObjectStore, *, incoming: bool) -> bool:
        if namespace in self.namespaces:
            return True
        if self.namespace_selector is None:
            return False
        # Upstream also tries an incoming pod's selector on no labels, so a purely negative one covers everything.
        everything = incoming and self.namespace_selector.matches({})
        return everything or self.namespace_selector.matches(objects.namespace_labels(namespace))

    def matches(self, template: PodTemplate, objects: ObjectStore, *, incoming: bool) -> bool:
        return (
            self.selector is not None
            and self.selector.matches(template.labels)
            and self.covers(template.namespace, objects, incoming=incoming)
        )


_known_terms: WeakKeyDictionary[PodTemplate, tuple[Term, ...]] = WeakKeyDictionary()


def terms_of(template: PodTemplate) -> tuple[Term, ...]:
    if not template.has_pod_affinity:
        return ()
    terms = _known_terms.get(template)
    if terms is None:
        towards, away = template.spec.affinity.pod_affinity, template.spec.affinity.pod_anti_affinity
        terms = _known_terms[template] = (
            *(_term(template, Rule.AFFINITY, 0, term) for term in towards.required),
            *(_term(template, Rule.ANTI_AFFINITY, 0, term) for term in away.required),
            *(_term(template, Rule.PREFERRED, term.weight, term.pod_affinity_term) for term in towards.preferred),
            *(_term(template, Rule.PREFERRED, -term.weight, term.pod_affinity_term) for term in away.preferred),
        )
    return terms


def _term(owner: PodTemplate, rule: Rule, weight: int, written: PodAffinityTerm) -> Term:
    labels = owner.labels
    own_values = [
        *(Requirement(key, "In", (labels[key],)) for key in written.match_label_keys if key in labels),
        *(Requirement(key, "NotIn", (labels[key],)) for key in written.mismatch_label_keys if key in labels),
    ]
    selector = written.label_selector.compiled().narrowed(own_values) if written.label_selector else None
    namespace_selector = written.namespace_selector.compiled() if written.namespace_selector else None
    namespaces = written.namespaces or (() if namespace_selector else (owner.namespace,))
    return Term(rule, weight, written.topology_key, selector, frozenset(namespaces), namespace_selector)


class BoundTerms(Ledger):
    """A ledger of the bound pods' distinct terms, each with the nodes where pods have it."""

    reads_only_pods = True

    def __init__(self, cluster: Cluster) -> None:
        self.counts: CopyOnWrite[Term, NodeCounts] = CopyOnWrite(dict)
        self.index: SelectorIndex[Term] = SelectorIndex()
        self._last: tuple[PodTemplate | None, list[NodeCounts]] = None, []
        """The counts that the last pod changed. Replicas come in runs, and a term is slow to look up."""
        for node, pods in enumerate(cluster.pods_on):
            for pod in pods:
                if pod.template.has_pod_affinity:
                    self.add_pod(pod, node)

    def add_pod(self, pod: Pod, node: int) -> None:
        if pod.template.has_pod_affinity:
            if pod.template is not self._last[0]:
                self._last = pod.template, [self._holders_of(term) for term in terms_of(pod.template)]
            for holders in self._last[1]:
                bump(holders, node, 1)

    def add_replicas(self, pods: list[Pod], nodes: list[int]) -> None:
        for term in terms_of(pods[0].template) if pods else ():
            count_nodes(self._holders_of(term), nodes)

    def remove_pod(self, pod: Pod, node: int) -> None:
        for term in terms_of(pod.template):
            bump(self.counts.edit(term), node, -1)

    def fork(self) -> Self:
        self._last = None, []
        twin = copy.copy(self)
        twin.counts, twin.index = self.counts.fork(), self.index.fork()
        return twin

    def _holders_of(self, term: Term) -> NodeCounts:
        if term.selector is not None and term not in self.counts:
            for scope in (_ANY_NAMESPACE,) if term.namespace_selector else term.namespaces:
                self.index.add(scope, term.selector, term)
        return self.counts.edit(term)


class AffinityState:
    """The cycle state with the incoming pod's terms, and the bound pods and terms that they interact with."""

    def __init__(self, cycle: Cycle) -> None:
        self.cluster, self.template = cycle.cluster, cycle.template
        self.own = terms_of(cycle.template)
        self._in_force = cycle.cluster.ledger(BoundTerms)
        self._theirs: tuple[int, dict[Term, NodeCounts]] = -1, {}

    @property
    def theirs(self) -> dict[Term, NodeCounts]:
        """Bound pods' terms that match the incoming pod."""
        if self._theirs[0] != self.cluster.version:
            self._theirs = self.cluster.version, self._find_theirs()
        return self._theirs[1]

    def _find_theirs(self) -> dict[Term, NodeCounts]:
        return {
            term: holders
            for scope in (self.template.namespace, _ANY_NAMESPACE)
            for term in self._in_force.index.selecting(scope, self.template.labels)
            if (holders := self._in_force.counts.read(term))
            and term.covers(self.template.namespace, self.cluster.objects, incoming=False)
        }

    def pods_seen(self) -> int:
        """Count the matches between the incoming pod and bound pods, in either direction."""
        matches = *self.theirs.values(), *(self.pods_matching([term]) for term in self.own)
        return sum(sum(pods.values()) for pods in matches)

    def pods_matching(self, terms: Sequence[Term]) -> NodeCounts:
        """Count by node the bound pods that match all of these terms of the incoming pod."""
        selectors = [term.selector for term in terms if term.selector is not None]
        if len(selectors) < len(terms):
            return {}
        objects, first = self.cluster.objects, terms[0]
        only = next(iter(first.namespaces)) if len(first.namespaces) == 1 and not first.namespace_selector else None
        return self.cluster.count_pods(
            reduce(lambda total, selector: total.narrowed(selector.requirements), selectors),
            only,
            lambda group: all(term.covers(group.namespace, objects, incoming=True) for term in terms),
        )

    def own_matching(self, other: PodTemplate) -> list[Term]:
        return [term for term in self.own if term.matches(other, self.cluster.objects, incoming=True)]

    def theirs_matching(self, other: PodTemplate) -> list[Term]:
        return [term for term in terms_of(other) if term.matches(self.template, self.cluster.objects, incoming=False)]
