"""Finds the spread constraints that apply to a pod, and the pods and nodes that count for each."""

from dataclasses import dataclass

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.label_index import NodeCounts, SelectedCount, SelectorIndex
from kubefit.scheduling.node_table import LabelColumn
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_spec import SpreadConstraint
from kubefit.scheduling.objects.selectors import Selector
from kubefit.scheduling.objects.workloads import ReplicaSet, ReplicationController, Service, StatefulSet, Workload
from kubefit.scheduling.plugins.selected_pods import count_selected

_SPREADING_OWNERS: dict[tuple[str, str], type[Workload]] = {
    ("apps/v1", "ReplicaSet"): ReplicaSet,
    ("apps/v1", "StatefulSet"): StatefulSet,
    ("v1", "ReplicationController"): ReplicationController,
}


@dataclass
class Constraint:
    """One spread constraint, resolved against the cluster for one pod template."""

    rule: SpreadConstraint
    column: LabelColumn
    selector: Selector | None
    """The label selector. None selects nothing."""
    template: PodTemplate
    counted: Mask
    """The nodes whose pods count towards their domain."""
    by_node: NodeCounts
    """Selected pods on any node, at the start of the cycle."""

    def __post_init__(self) -> None:
        self.selects_itself = self.selector is not None and self.selector.matches(self.template.labels)

    def selects(self, template: PodTemplate) -> bool:
        if template is self.template:
            return self.selects_itself
        same_namespace = template.namespace == self.template.namespace
        return same_namespace and self.selector is not None and self.selector.matches(template.labels)

    def counts(self, template: PodTemplate) -> bool:
        """Return whether such a pod is counted. An empty selector matches the incoming pod, and yet counts none."""
        return self.selects(template) and self.selector is not None and bool(self.selector.requirements)

    def by_domain(self) -> Ints:
        return self.column.domain_totals(self.by_node, self.counted)


class SelectedPods:
    """The cycle state that counts the pods which the constraints select."""

    def __init__(self, cycle: Cycle) -> None:
        self._cluster, self._namespace = cycle.cluster, cycle.template.namespace
        self._selectors: list[Selector] = []
        self._counters: list[SelectedCount] = []

    def by_node(self, selector: Selector | None) -> NodeCounts:
        if selector is None or not selector.requirements:
            return {}
        self._selectors.append(selector)
        return count_selected(self._cluster, selector, self._namespace)

    def total(self) -> int:
        """Count the pods that the cluster now has for all the selectors that were asked about."""
        if len(self._counters) < len(self._selectors):
            self._counters = [self._cluster.pod_counter(selector, self._namespace) for selector in self._selectors]
        return sum(map(SelectedCount.total, self._counters))


def constraints_of(
    cycle: Cycle, defaults: tuple[SpreadConstraint, ...], action: str, *, needs_all_keys: bool
) -> list[Constraint]:
    cluster, template = cycle.cluster, cycle.template
    own = template.spec.topology_spread_constraints
    if not own and not template.owners and not cluster.objects.has(Service):
        return []
    rules = [rule for rule in own or defaults if rule.when_unsatisfiable == action]
    if not rules:
        return []
    default = None if own else _default_selector(cluster, template)
    if default is not None and not default.requirements:
        return []
    columns = [cluster.nodes.label(rule.topology_key) for rule in rules]
    usable = cluster.present
    for column in columns if needs_all_keys else ():
        usable = usable & column.has_key
    constraints: list[Constraint] = []
    for rule, column in zip(rules, columns, strict=True):
        selector, counted = default or _own_selector(rule, template), _counted(cluster, template, rule, usable)
        is_repeated = constraints and selector == constraints[-1].selector
        by_node = constraints[-1].by_node if is_repeated else cycle.state(SelectedPods).by_node(selector)
        constraints.append(Constraint(rule, column, selector, template, counted, by_node))
    return constraints


def _own_selector(rule: SpreadConstraint, template: PodTemplate) -> Selector | None:
    if rule.label_selector is None:
        return None
    own_values = {key: template.labels[key] for key in rule.match_label_keys if key in template.labels}
    return rule.label_selector.compiled().narrowed(Selector.of(own_values).requirements)


def _default_selector(cluster: Cluster, template: PodTemplate) -> Selector:
    """Return the selector for default constraints: that of the pod's Services and its controller combined."""
    owner = template.controller
    kind = _SPREADING_OWNERS.get((owner.api_version, owner.kind)) if owner else None
    controller = cluster.objects.get(kind, owner.name, template.namespace) if owner and kind else None
    selector = controller.selector if controller else Selector()
    for service in cluster.objects.derived(Service, _selectors).selecting(template.namespace, template.labels):
        selector = selector.narrowed([rule for rule in service.requirements if rule not in selector.requirements])
    return selector


def _counted(cluster: Cluster, template: PodTemplate, rule: SpreadConstraint, usable: Mask) -> Mask:
    spec = template.spec
    if rule.node_affinity_policy == "Honor" and (spec.node_selector or spec.affinity.node_affinity.required):
        usable = usable & cluster.nodes.selected_by(template)
    if rule.node_taints_policy == "Honor":
        usable = usable & ~cluster.nodes.barred_by_taints(spec.tolerations)
    return usable


def _selectors(services: list[Service]) -> SelectorIndex[Selector]:
    selectors = ((service.namespace, Selector.of(service.spec.selector or {})) for service in services)
    return SelectorIndex((namespace, selector, selector) for namespace, selector in selectors if selector.requirements)
