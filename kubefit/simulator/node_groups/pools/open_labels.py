"""Gives values to the labels that a NodePool leaves open, such as the capacity type, as pods would narrow them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.node import ZONE
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.selectors import Requirement
from kubefit.simulator.node_groups.selections import terms_of, topology_keys_of

_ORDER = ("Gt", "Lt")

Rules = Mapping[str, Sequence[Requirement]]
"""Requirements by their key."""


def accepts(rules: Iterable[Requirement], value: str | None) -> bool:
    return all(rule.accepts(value) for rule in rules)


def possible_values(rules: Sequence[Requirement], asked: Iterable[str] = ()) -> list[str]:
    """Return values of a custom label that meet a pool's rules: those that it lists, or else those that pods name."""
    listed = [value for rule in rules if rule.operator == "In" for value in rule.values]
    bounds = [str(int(rule.values[0]) + (rule.operator == "Gt") * 2 - 1) for rule in rules if rule.operator in _ORDER]
    # Where any value will do, Karpenter draws one that no pod asks for.
    return [value for value in dict.fromkeys((*listed, *bounds, "any", *asked)) if accepts(rules, value)]


def variants(
    choices: Mapping[str, Sequence[str]], zone_keys: Mapping[str, Labels], specs: Iterable[PodSpec]
) -> list[Labels]:
    """Return the ways to label a pool's nodes that some pod needs, after the way that it gets if it asks nothing.

    `choices` has the values of each open label, the default first. `zone_keys` has, by zone, the labels that follow
    from it. A way that names no zone stands for nodes that are dealt over all of them.
    """
    default = {key: values[0] for key, values in choices.items()}
    found = {tuple(default.items()): default}
    for spec in specs:
        for labels in _needed_by(spec, choices, zone_keys):
            found.setdefault(tuple(labels.items()), labels)
    return list(found.values())


def _needed_by(spec: PodSpec, choices: Mapping[str, Sequence[str]], zones: Mapping[str, Labels]) -> Iterator[Labels]:
    spread = topology_keys_of(spec)
    # A claim may be bound to a volume in any one zone.
    has_claims = any(volume.persistent_volume_claim for volume in spec.volumes)
    for term in terms_of(spec):
        options: dict[str, Sequence[str]] = {}
        for key, values in choices.items():
            allowed = [value for value in values if accepts((rule for rule in term if rule.key == key), value)]
            options[key] = allowed if key in spread else allowed[:1]
        usable = [zone for zone, own in zones.items() if all(r.accepts(own[r.key]) for r in term if r.key in own)]
        if len(usable) < len(zones) or (has_claims and len(zones) > 1):
            options[ZONE] = usable
        yield from (dict(zip(options, values, strict=True)) for values in product(*options.values()))
