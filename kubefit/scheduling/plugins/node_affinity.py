"""Applies a pod's nodeSelector and node affinity, and any affinity that the profile adds."""

from functools import partial

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.framework import Cause, Cycle, Filter, FixedFilter, FixedScorer, Plugin, Rejection, Scorer
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.framework.scorers import by_highest
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.base import Strict
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_spec import NodeAffinityRules
from kubefit.scheduling.objects.selectors import NodeSelector, Selector
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.text import counted, listed


class NodeAffinityArgs(Strict, frozen=True):
    """The args of NodeAffinity."""

    added_affinity: NodeAffinityRules = NodeAffinityRules()


class NodeAffinity(Plugin):
    """Kubernetes' plugin for nodeSelector and node affinity."""

    name = "NodeAffinity"
    only_places = True
    sizing = Sizing.NOWHERE
    reads_bound_pods = False
    Args = NodeAffinityArgs
    args: NodeAffinityArgs

    def pre_filter(self, cycle: Cycle) -> Rejection | Filter | None:
        names = named_nodes(cycle.template.spec.affinity.node_affinity.required)
        if names is None:
            return None
        if not names:
            detail = "Each term of its node affinity asks for two different node names at once."
            return Rejection.final(reasons.NAMES_CONFLICT, Cause("has a node affinity that no node can meet", detail))
        where = listed(sorted(names))
        cause = Cause(f"may run only on {where}", f"Its node affinity names {where} and no other node.")
        return FixedFilter((~cycle.cluster.nodes.named(names), Rejection.final(reasons.NOT_NAMED, cause)))

    def filter(self, cycle: Cycle) -> Filter | None:
        nodes, template = cycle.cluster.nodes, cycle.template
        verdicts = []
        if (enforced := self.args.added_affinity.required) is not None:
            detail = f"Its scheduler profile allows only nodes with {enforced}."
            cause = Cause(f"is kept by its scheduler profile to nodes with {enforced}", detail)
            verdicts.append((~nodes.matching(enforced), Rejection.final(reasons.ENFORCED_NODE_AFFINITY, cause)))
        if template.spec.node_selector or template.spec.affinity.node_affinity.required is not None:
            verdicts.append((~nodes.selected_by(template), Rejection.final(reasons.NODE_AFFINITY)))
        return FixedFilter(*verdicts, cause=partial(_cause, nodes, template)) if verdicts else None

    def score(self, cycle: Cycle) -> Scorer | None:
        terms = self.args.added_affinity.preferred + cycle.template.spec.affinity.node_affinity.preferred
        if not terms:
            return None
        nodes = cycle.cluster.nodes
        raw = np.zeros(len(nodes), dtype=np.int64)
        for term in terms:
            raw += term.weight * nodes.matching_term(term.preference)
        return FixedScorer(raw, by_highest)


def named_nodes(required: NodeSelector | None) -> set[str] | None:
    """Return the only nodes that can match if every term asks for nodes by name, and otherwise None."""
    if required is None or not required.node_selector_terms:
        return None
    names: set[str] = set()
    for term in required.node_selector_terms:
        lists = [set(f.values) for f in term.match_fields if f.key == "metadata.name" and f.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names


def _cause(nodes: NodeTable, template: PodTemplate, rejected: Ints) -> Cause:
    unmet: list[object] = [
        requirement
        for requirement in Selector.of(template.spec.node_selector).requirements
        if not nodes.label(requirement.key).matching(requirement)[rejected].all()
    ]
    required = template.spec.affinity.node_affinity.required
    if required is not None and not nodes.matching(required)[rejected].all():
        unmet.append(required)
    wanted = listed(unmet)
    return Cause(
        f"needs a node with {wanted}", f"It needs a node with {wanted}, ruling out {counted(len(rejected), 'node')}."
    )
