"""Finds the node labels by which a request's pods select their nodes."""

from collections.abc import Iterable, Iterator

from kubefit.scheduling.objects.node import ARCH, BETA_INSTANCE_TYPE, INSTANCE_TYPE
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.selectors import Requirement


class Selections:
    """What pods ask of a node's labels."""

    def __init__(
        self, to_place: Iterable[PodSpec] = (), others: Iterable[PodSpec] = (), moving: Iterable[PodSpec] = ()
    ) -> None:
        """The pods `to_place` can call for a type that a pattern would leave out. The `others` cannot.

        `moving` are those of the others that the question may scale or move. A pool labels nodes for them too.
        """
        to_place = list(to_place)
        self.specs = [*to_place, *moving]
        self.keys = {rule.key for spec in (*to_place, *others) for rule in _rules(spec)}
        self.keys.update(key for spec in self.specs for key in topology_keys_of(spec))
        self.values: dict[str, list[str]] = {}
        """By label, the values that the pods to place name."""
        for rule in (rule for spec in self.specs for rule in _rules(spec)):
            self.values.setdefault(rule.key, []).extend(rule.values)
        self.types = {
            name
            for spec in to_place
            for rule in _rules(spec)
            if rule.key in (INSTANCE_TYPE, BETA_INSTANCE_TYPE) and rule.operator == "In"
            for name in rule.values
        }
        self.architectures = {
            needed
            for spec in to_place
            for needed, other in (("amd64", "arm64"), ("arm64", "amd64"))
            if runs_on(spec, needed) and not runs_on(spec, other)
        }
        """Those that some pod cannot do without."""


def runs_on(spec: PodSpec, architecture: str) -> bool:
    """Return whether a pod's node selector and required node affinity admit this architecture."""
    keys, required = (ARCH, f"beta.{ARCH}"), spec.affinity.node_affinity.required
    terms = [term.match_expressions for term in required.node_selector_terms] if required else [()]
    return all(spec.node_selector.get(key, architecture) == architecture for key in keys) and any(
        all(rule.accepts(architecture) for rule in rules if rule.key in keys) for rules in terms
    )


def terms_of(spec: PodSpec) -> list[list[Requirement]]:
    """Return a pod's alternative sets of requirements on a node's labels, each with its node selector."""
    selector = [Requirement(key, "In", (value,)) for key, value in spec.node_selector.items()]
    required = spec.affinity.node_affinity.required
    return [[*selector, *term.match_expressions] for term in required.node_selector_terms] if required else [selector]


def topology_keys_of(spec: PodSpec) -> set[str]:
    """Return the labels over whose values a pod's replicas are spread."""
    apart = spec.affinity.pod_anti_affinity.required
    return {rule.topology_key for rule in spec.topology_spread_constraints} | {term.topology_key for term in apart}


def _rules(spec: PodSpec) -> Iterator[Requirement]:
    yield from (Requirement(key, "In", (value,)) for key, value in spec.node_selector.items())
    if required := spec.affinity.node_affinity.required:
        yield from (rule for term in required.node_selector_terms for rule in term.match_expressions)
