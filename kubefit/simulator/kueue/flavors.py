"""Chooses the flavors of a job's pod sets, and gives pods what their flavors add."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.quantity import PODS, Amounts
from kubefit.scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement
from kubefit.simulator.kinds.kueue import (
    ADMISSION_GATE,
    TOPOLOGY_GATE,
    ClusterQueue,
    ResourceFlavor,
    ResourceGroup,
    Topology,
)
from kubefit.simulator.kueue import reasons
from kubefit.simulator.kueue.jobs import ANYWHERE, Admission, Assignment, Job, PodSet, Reason, Wait
from kubefit.simulator.kueue.quota import FlavorResource, QuotaTree
from kubefit.simulator.kueue.topology import Promise

FindDomains = Callable[[PodSet, tuple[str, ...], list[Promise]], tuple[Labels, ...] | int]
"""Given a pod set, a topology's levels and what earlier sets took, it returns what `choose_domains` does."""


class _Choice(NamedTuple):
    """A flavor for the resources of one group."""

    flavor: ResourceFlavor
    borrowing: int
    domains: tuple[Labels, ...] = ()


def levels_of(flavor: ResourceFlavor, objects: ObjectStore) -> tuple[str, ...]:
    """Return the levels of the flavor's topology, of which most flavors have none."""
    topology = objects.get(Topology, flavor.spec.topology_name)
    return tuple(level.node_label for level in topology.spec.levels) if topology else ()


def with_flavors(template: PodTemplate, flavors: Iterable[ResourceFlavor]) -> PodTemplate:
    """Return the template as admission leaves it: with the flavors' labels and tolerations, and no gate of Kueue's."""
    spec = template.spec
    selector, tolerations = dict(spec.node_selector), dict.fromkeys(spec.tolerations)
    for flavor in flavors:
        selector |= flavor.spec.node_labels
        tolerations |= dict.fromkeys(flavor.spec.tolerations)
    gates = tuple(gate for gate in spec.scheduling_gates if gate.name not in (ADMISSION_GATE, TOPOLOGY_GATE))
    admitted = template.with_spec(node_selector=selector, tolerations=tuple(tolerations), scheduling_gates=gates)
    return template if admitted.spec == spec else admitted


def within_topology(template: PodTemplate, flavors: Iterable[ResourceFlavor], objects: ObjectStore) -> PodTemplate:
    """Return the template kept to the nodes that have every level of its flavors' topology, as all domains do."""
    rules = tuple(Requirement(level, "Exists") for flavor in flavors for level in levels_of(flavor, objects))
    required = template.spec.affinity.node_affinity.required or NodeSelector((NodeSelectorTerm(),))
    terms = (replace(term, match_expressions=term.match_expressions + rules) for term in required.node_selector_terms)
    return template.with_required_nodes(NodeSelector(tuple(terms)))


def without_flavors(spec: PodSpec, declared: PodSpec, objects: ObjectStore) -> PodSpec:
    """Return an admitted pod's spec without what Kueue added to the `declared` one. The next pod may get others."""
    flavors = objects.all(ResourceFlavor)
    labels = {label for flavor in flavors for label in flavor.spec.node_labels.items()}
    levels = {level for flavor in flavors for level in levels_of(flavor, objects)}
    added = {toleration for flavor in flavors for toleration in flavor.spec.tolerations} - set(declared.tolerations)
    selector = {
        key: value
        for key, value in spec.node_selector.items()
        if key in declared.node_selector or not (key in levels or (key, value) in labels)
    }
    tolerations = tuple(toleration for toleration in spec.tolerations if toleration not in added)
    return with_flavors(PodTemplate("", {}, spec).with_spec(node_selector=selector, tolerations=tolerations), ()).spec


class FlavorAssigner:
    """The search for flavors in one active ClusterQueue. It charges nothing."""

    def __init__(
        self, queue: ClusterQueue, objects: ObjectStore, tree: QuotaTree, find_domains: FindDomains | None = None
    ) -> None:
        """Without `find_domains`, every topology is taken to have room."""
        self._queue, self._objects, self._tree, self._find_domains = queue, objects, tree, find_domains
        self._groups = queue.spec.resource_groups
        self._covered = {resource for group in self._groups for resource in group.covered_resources}
        self._all_have_topology = all(
            flavor.spec.topology_name for group in self._groups for flavor in self.flavors_of(group)
        )
        self._taken: Counter[FlavorResource] = Counter()
        self._promises: list[Promise] = []
        self.passed_over: list[Reason] = []
        """Why the flavors before those that were chosen did not serve."""

    def flavors_of(self, group: ResourceGroup) -> Iterator[ResourceFlavor]:
        return filter(None, (self._objects.get(ResourceFlavor, flavor.name) for flavor in group.flavors))

    def usage_of(self, pod_set: PodSet) -> Amounts:
        """Return the quota that the set needs. Its pods count as a resource only where the queue covers that."""
        requests = pod_set.template.requests | ({PODS: 1} if PODS in self._covered else {})
        return {name: asked * pod_set.size for name, asked in requests.items() if asked or name in self._covered}

    def assign(self, job: Job) -> Admission | Wait:
        """Return what the job would hold, or why it has to wait. Each pod set counts what those before it take."""
        assignments, unmet, borrowing = {}, {}, 0
        for pod_set in job.pod_sets:
            usage = self.usage_of(pod_set)
            chosen, why_not = self._choose(pod_set, usage)
            if why_not:
                unmet[pod_set.name] = why_not
                if not all(name in chosen for name in usage):
                    break
            self._taken.update({FlavorResource(chosen[name].flavor.name, name): usage[name] for name in usage})
            domains = next((choice.domains for choice in chosen.values() if choice.domains), ())
            self._promises += [Promise(pod_set.template, domains)] if domains else []
            flavors = {resource: choice.flavor.name for resource, choice in chosen.items()}
            assignments[pod_set.name] = Assignment(pod_set.size, flavors, usage, domains)
            borrowing = max([borrowing, *(choice.borrowing for choice in chosen.values())])
        return Wait.for_flavors(unmet) if unmet else Admission(self._queue.name, assignments, job.priority, borrowing)

    def grow(self, held: Mapping[str, str], more: Amounts) -> dict[str, str] | list[Reason]:
        """Return the flavors from which a pod set that holds these gets `more`, or why it cannot."""
        flavors, why_not = dict(held), []
        for resource, asked in more.items():
            group = next((group for group in self._groups if resource in group.covered_resources), None)
            if group is None or not group.flavors:
                return [reasons.not_covered(resource, self._queue.name)] if asked > 0 else flavors
            kept = next((held[name] for name in group.covered_resources if name in held), group.flavors[0].name)
            why_not += self._shortages(flavors.setdefault(resource, kept), {resource: asked})
        return why_not or flavors

    def _choose(self, pod_set: PodSet, usage: Amounts) -> tuple[dict[str, _Choice], list[Reason]]:
        """Return each resource's flavor, and any reasons to wait. A resource that waiting would not help has none."""
        if missing := next((resource for resource in usage if resource not in self._covered), None):
            return {}, [reasons.not_covered(missing, self._queue.name)]
        chosen: dict[str, _Choice] = {}
        why_not: list[Reason] = []
        groups = [group for group in self._groups if not usage.keys().isdisjoint(group.covered_resources)]
        has_topology = pod_set.topology != ANYWHERE or (self._all_have_topology and bool(self._groups))
        for group in groups:
            asked = {resource: usage[resource] for resource in group.covered_resources if resource in usage}
            # Domains are looked for once all the flavors are known, since each may narrow the nodes.
            is_last = has_topology and group is groups[-1] and not why_not
            earlier = [choice.flavor for choice in chosen.values()] if is_last else None
            choice, own = self._choose_in(group, pod_set, asked, earlier)
            if choice is None:
                return {}, own or [reasons.not_covered(min(asked), self._queue.name)]
            chosen |= dict.fromkeys(asked, choice)
            why_not += own
        return chosen, [reasons.not_one_topology((), self._queue.name)] if has_topology and not groups else why_not

    def _choose_in(
        self, group: ResourceGroup, pod_set: PodSet, asked: Amounts, earlier: list[ResourceFlavor] | None
    ) -> tuple[_Choice | None, list[Reason]]:
        """Return the flavor that fits. Or else return the first worth waiting for, with every flavor's reasons."""
        name, why_not = self._queue.name, []
        best = awaited = None
        for flavor in self.flavors_of(group):
            if mismatch := self._mismatch(flavor, pod_set, group):
                why_not.append(mismatch)
                continue
            short = self._shortages(flavor.name, asked)
            domains = self._domains(pod_set, [*earlier, flavor]) if earlier is not None and not short else ()
            if isinstance(domains, Reason):
                short, domains = [domains], ()
            wanted = [(what, self._taken[what] + asked[what.resource]) for what in _of(flavor.name, asked)]
            choice = _Choice(flavor, max(self._tree.borrowing(name, *each) for each in wanted), domains)
            why_not += short
            if short:
                awaited = awaited or (choice if all(reason.awaits for reason in short) else None)
            elif best is None or choice.borrowing < best.borrowing:
                best = choice
                if not choice.borrowing or self._queue.spec.flavor_fungibility.when_can_borrow != "TryNextFlavor":
                    break
        if best:
            self.passed_over += why_not
        return (best, []) if best else (awaited, why_not)

    def _shortages(self, flavor: str, asked: Amounts) -> list[Reason]:
        tree, queue = self._tree, self._queue.name
        return [
            reasons.short_of_quota(tree, queue, what, self._taken[what], asked[what.resource])
            for what in _of(flavor, asked)
            if self._taken[what] + asked[what.resource] > tree.available(queue, what)
        ]

    def _mismatch(self, flavor: ResourceFlavor, pod_set: PodSet, group: ResourceGroup) -> Reason | None:
        """Return why the flavor cannot serve these pods, however much quota it has."""
        queue, name, spec, request = self._queue.name, flavor.name, pod_set.template.spec, pod_set.topology
        levels, level = levels_of(flavor, self._objects), request.required or request.preferred
        if request == ANYWHERE and levels and not self._all_have_topology:
            why = f"The flavor {name} takes only pods that ask for a topology."
            return reasons.unsuitable(f'Flavor "{name}" supports only TopologyAwareScheduling', why, queue)
        if request != ANYWHERE and not levels and pod_set.template.requests.keys() & {*group.covered_resources}:
            why = f"It asks for a topology, and the flavor {name} has none."
            return reasons.unsuitable(f'Flavor "{name}" does not support TopologyAwareScheduling', why, queue)
        if levels and level and level not in levels:
            why = f"The topology of the flavor {name} has no level {level}."
            return reasons.unsuitable(f'Flavor "{name}" does not contain the requested level', why, queue)
        for taint in flavor.spec.node_taints:
            if taint.is_hard and not any(each.tolerates(taint) for each in spec.tolerations + flavor.spec.tolerations):
                return reasons.untolerated(taint, name, queue)
        if not suits(spec, flavor.spec.node_labels):
            why = f"Its node selector or affinity rules out the node labels of the flavor {name}."
            return reasons.unsuitable(f"flavor {name} doesn't match node affinity", why, queue)
        return None

    def _domains(self, pod_set: PodSet, flavors: list[ResourceFlavor]) -> tuple[Labels, ...] | Reason:
        aware = {flavor.name: flavor for flavor in flavors if flavor.spec.topology_name}
        if len(aware) != 1:
            return reasons.not_one_topology(aware, self._queue.name)
        [flavor] = aware.values()
        admitted = pod_set._replace(template=with_flavors(pod_set.template, flavors))
        found = (
            self._find_domains(admitted, levels_of(flavor, self._objects), self._promises) if self._find_domains else ()
        )
        if isinstance(found, int):
            return reasons.no_domain(pod_set, tuple(flavors), found, self._queue.name)
        return found


def suits(spec: PodSpec, labels: Labels) -> bool:
    """Return whether a flavor's labels meet the pod's node selector and affinity, judged on their own keys alone."""
    if any(labels.get(key, value) != value for key, value in spec.node_selector.items()):
        return False
    required = spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return not terms or any(
        all(rule.accepts(labels[rule.key]) for rule in term.match_expressions if rule.key in labels) for term in terms
    )


def _of(flavor: str, resources: Collection[str]) -> list[FlavorResource]:
    return [FlavorResource(flavor, resource) for resource in resources]
