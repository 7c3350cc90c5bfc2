"""Compiles affinity terms, and finds the pods and terms that bear on one incoming pod."""

import copy
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial, reduce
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
from kubefit.scheduling.plugins.selected_pods import ANY_NAMESPACE, count_selected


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
    spares: str = ""
    """For required anti-affinity that selects only pods with another value of some label than its own, that label."""

    def pooled(self) -> "Term":
        """Return the term without the value that it `spares`, so that it is the same whatever a pod's value is.

        Groups that keep away from all other groups have a term each. Taking those one by one would be quadratic.
        """
        if not self.spares or self.selector is None:
            return self
        rest = (rule for rule in self.selector.requirements if (rule.key, rule.operator) != (self.spares, "NotIn"))
        return self._replace(selector=Selector(tuple(rest)))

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
    spares = _spared_label(selector, owner) if selector and rule is Rule.ANTI_AFFINITY else ""
    return Term(rule, weight, written.topology_key, selector, frozenset(namespaces), namespace_selector, spares)


def _spared_label(selector: Selector, owner: PodTemplate) -> str:
    match [*{rule for rule in selector.requirements if rule.operator == "NotIn"}]:
        case [rule] if rule.values == (owner.labels.get(rule.key),):
            return rule.key
    return ""


def _without(counts: NodeCounts, part: NodeCounts) -> NodeCounts:
    for node, count in part.items():
        bump(counts, node, -count)
    return counts


class BoundTerms(Ledger):
    """A ledger of the bound pods' distinct terms, each with the nodes where pods have it."""

    reads_only_pods = True

    def __init__(self, cluster: Cluster) -> None:
        self.counts: CopyOnWrite[Term, NodeCounts] = CopyOnWrite(dict)
        self._pooled: CopyOnWrite[tuple[Term, str | None], NodeCounts] = CopyOnWrite(dict)
        """The same by pooled term and the value that is spared, or None for all values together."""
        self.index: SelectorIndex[Term] = SelectorIndex()
        """The pooled terms."""
        self._last: tuple[PodTemplate | None, list[NodeCounts]] = None, []
        """The counts that the last pod changed. Replicas come in runs, and a term is slow to look up."""
        for node, pods in enumerate(cluster.pods_on):
            for pod in pods:
                if pod.template.has_pod_affinity:
                    self.add_pod(pod, node)

    def add_pod(self, pod: Pod, node: int) -> None:
        if pod.template.has_pod_affinity:
            if pod.template is not self._last[0]:
                self._last = pod.template, [*self._counts_with(pod.template)]
            for holders in self._last[1]:
                bump(holders, node, 1)

    def add_replicas(self, pods: list[Pod], nodes: list[int]) -> None:
        for holders in self._counts_with(pods[0].template) if pods and pods[0].template.has_pod_affinity else ():
            count_nodes(holders, nodes)

    def remove_pod(self, pod: Pod, node: int) -> None:
        for holders in self._counts_with(pod.template) if pod.template.has_pod_affinity else ():
            bump(holders, node, -1)

    def holders(self, term: Term, incoming: PodTemplate) -> NodeCounts:
        """Count by node the pods that have a term of the `index`, other than those that spare the incoming pod."""
        if not term.spares:
            return self.counts.read(term)
        everyone, value = self._pooled.read((term, None)), incoming.labels.get(term.spares)
        return everyone if value is None else _without(everyone.copy(), self._pooled.read((term, value)))

    def fork(self) -> Self:
        self._last = None, []
        twin = copy.copy(self)
        twin.counts, twin._pooled, twin.index = self.counts.fork(), self._pooled.fork(), self.index.fork()
        return twin

    def _counts_with(self, template: PodTemplate) -> Iterator[NodeCounts]:
        """Yield the counts that a pod of this template is in."""
        for term in terms_of(template):
            pooled = term.pooled()
            is_known = (pooled, None) in self._pooled if term.spares else term in self.counts
            if pooled.selector is not None and not is_known:
                for scope in (ANY_NAMESPACE,) if term.namespace_selector else term.namespaces:
                    self.index.add(scope, pooled.selector, pooled)
            yield self.counts.edit(term)
            if term.spares:
                yield self._pooled.edit((pooled, None))
                yield self._pooled.edit((pooled, template.labels[term.spares]))


class AffinityState:
    """The cycle state with the incoming pod's terms, and the bound pods and terms that they interact with."""

    def __init__(self, cycle: Cycle) -> None:
        self.cluster, self.template = cycle.cluster, cycle.template
        self.own = terms_of(cycle.template)
        self._in_force = cycle.cluster.ledger(BoundTerms)
        self._theirs: tuple[int, dict[Term, NodeCounts]] = -1, {}

    @property
    def theirs(self) -> dict[Term, NodeCounts]:
        """Bound pods' terms that match the incoming pod, pooled."""
        if self._theirs[0] != self.cluster.version:
            self._theirs = self.cluster.version, self._find_theirs()
        return self._theirs[1]

    def _find_theirs(self) -> dict[Term, NodeCounts]:
        return {
            term: holders
            for scope in (self.template.namespace, ANY_NAMESPACE)
            for term in self._in_force.index.selecting(scope, self.template.labels)
            if (holders := self._in_force.holders(term, self.template))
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
        if len(terms) == 1 and (only or first.namespace_selector == Selector()):
            return self._selected_by(first, only)
        return self.cluster.count_pods(
            reduce(lambda total, selector: total.narrowed(selector.requirements), selectors),
            only,
            lambda group: all(term.covers(group.namespace, objects, incoming=True) for term in terms),
        )

    def own_matching(self, other: PodTemplate) -> list[Term]:
        return [term for term in self.own if term.matches(other, self.cluster.objects, incoming=True)]

    def theirs_matching(self, other: PodTemplate) -> list[Term]:
        objects = self.cluster.objects
        return [term.pooled() for term in terms_of(other) if term.matches(self.template, objects, incoming=False)]

    def _selected_by(self, term: Term, namespace: str | None) -> NodeCounts:
        count, selector = partial(count_selected, self.cluster, with_terminating=True), term.pooled().selector
        assert selector is not None
        if not term.spares:
            return count(selector, namespace)
        own = Requirement(term.spares, "In", (self.template.labels[term.spares],))
        return _without(count(selector, namespace), count(selector.narrowed([own]), namespace))
