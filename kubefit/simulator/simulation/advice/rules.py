"""Finds the rules whose removal alone would let a workload fit."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.node import Toleration
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_spec import Container, PodAffinityTerm
from kubefit.scheduling.objects.policies import LimitRange, ResourceQuota
from kubefit.simulator.admission.exclusive_topology import exclusive_key
from kubefit.simulator.schema.report import Advice, RuleAdvice
from kubefit.simulator.simulation.advice.runner import AdviceRunner, Alteration

_MOST_OF_A_KIND = 4
_CORDON = "node.kubernetes.io/unschedulable"


class Lift(NamedTuple):
    """The removal of one rule, as a change to the pod template or as objects to store."""

    rule: str
    detail: str
    words: str
    """The opening words of the advice."""
    alteration: Alteration | None = None
    objects: tuple[ApiObject, ...] = ()


def lifted_rules(runner: AdviceRunner) -> Iterator[Advice]:
    """Yield advice to lift single rules.

    A rule is tried only if its plugin was the first to reject some node. Otherwise that node has another fault too.
    """
    finders = [find for plugin, find in _BY_PLUGIN.items() if plugin in runner.failure.plugins]
    for find in finders if runner.failure.nodes_could_help else [_admission]:
        for lift in islice(find(runner), _MOST_OF_A_KIND):
            words = lift.words
            if not runner.fits(lift.alteration, objects=lift.objects):
                # Running pods hold new ones to their own anti-affinity.
                mutual = lift.rule == "podAntiAffinity" and runner.runs_already
                if not mutual or not runner.fits(lift.alteration, running_too=True):
                    continue
                words += ", in its running pods too"
            yield RuleAdvice(runner.sentence(words, lift.alteration), lift.rule, lift.detail)


def _node_selection(runner: AdviceRunner) -> Iterator[Lift]:
    spec = runner.template.spec
    if (required := spec.affinity.node_affinity.required) is not None:
        words = f"Without its required node affinity ({required})"
        yield Lift("nodeAffinity", str(required), words, lambda template: template.with_required_nodes(None))
    for key, value in spec.node_selector.items():
        label = f"{key}={value}"
        yield Lift("nodeSelector", label, f"Without {label} in its nodeSelector", partial(_without_label, key))


def _without_label(key: str, template: PodTemplate) -> PodTemplate:
    return template.with_spec(node_selector={name: v for name, v in template.spec.node_selector.items() if name != key})


def _node_name(runner: AdviceRunner) -> Iterator[Lift]:
    name = runner.template.spec.node_name
    yield Lift("nodeName", name, f"Without its nodeName, {name}", lambda template: template.with_spec(node_name=""))


def _taints(runner: AdviceRunner) -> Iterator[Lift]:
    tainted = runner.cluster.nodes.untolerated_taints(runner.template.spec.tolerations, hard=True)
    for taint in sorted(tainted, key=lambda taint: -len(tainted[taint])):
        if taint.key != _CORDON:
            toleration = Toleration(taint.key, "Equal", taint.value, taint.effect)
            yield Lift("taint", str(taint), f"If it tolerated the taint {taint}", partial(_tolerating, toleration))


def _cordons(runner: AdviceRunner) -> Iterator[Lift]:
    toleration = Toleration(_CORDON, "Exists", effect="NoSchedule")
    yield Lift("cordon", _CORDON, "With no node cordoned", partial(_tolerating, toleration))


def _tolerating(toleration: Toleration, template: PodTemplate) -> PodTemplate:
    return template.with_spec(tolerations=(*template.spec.tolerations, toleration))


def _pod_affinity(runner: AdviceRunner) -> Iterator[Lift]:
    affinity = runner.template.spec.affinity
    for field, rule, noun in (
        ("pod_anti_affinity", "podAntiAffinity", "anti-affinity"),
        ("pod_affinity", "podAffinity", "affinity"),
    ):
        for term in getattr(affinity, field).required:
            if term.topology_key == exclusive_key(runner.workload.ref):
                continue  # The operator adds it, so there is no such rule for the user to lift.
            pods = term.label_selector.compiled() if term.label_selector else "no pods"
            detail = f"{pods} by {term.topology_key}"
            yield Lift(rule, detail, f"Without its required pod {noun} ({detail})", partial(_without_term, field, term))


def _without_term(field: str, term: PodAffinityTerm, template: PodTemplate) -> PodTemplate:
    affinity = template.spec.affinity
    rules = getattr(affinity, field)
    kept = replace(rules, required=tuple(own for own in rules.required if own != term))
    return template.with_spec(affinity=replace(affinity, **{field: kept}))


def _spread(runner: AdviceRunner) -> Iterator[Lift]:
    for constraint in runner.template.spec.topology_spread_constraints:
        if constraint.is_hard:
            words = f"With its spread over {constraint.topology_key} set to ScheduleAnyway"
            yield Lift(
                "topologySpread", constraint.topology_key, words, partial(_spread_anyway, constraint.topology_key)
            )


def _spread_anyway(key: str, template: PodTemplate) -> PodTemplate:
    constraints = tuple(
        replace(constraint, when_unsatisfiable="ScheduleAnyway", min_domains=1)
        if constraint.topology_key == key
        else constraint
        for constraint in template.spec.topology_spread_constraints
    )
    return template.with_spec(topology_spread_constraints=constraints)


def _host_ports(runner: AdviceRunner) -> Iterator[Lift]:
    ports = [f"{port.port}/{port.protocol}" for port in runner.template.host_ports]
    noun = "port" if len(ports) == 1 else "ports"
    yield Lift("hostPort", ", ".join(ports), f"Without its host {noun} {', '.join(ports)}", _without_ports)


def _without_ports(template: PodTemplate) -> PodTemplate:
    def closed(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(replace(container, ports=()) for container in containers)

    spec = template.spec
    return template.with_spec(containers=closed(spec.containers), init_containers=closed(spec.init_containers))


def _admission(runner: AdviceRunner) -> Iterator[Lift]:
    """Yield lifts for the scheduling gates, quotas and LimitRanges that stop a pod before the filters."""
    template, objects = runner.template, runner.cluster.objects
    if gates := ", ".join(gate.name for gate in template.spec.scheduling_gates):
        words = f"Without its scheduling gates ({gates})"
        yield Lift("schedulingGate", gates, words, lambda gated: gated.with_spec(scheduling_gates=()))
    blamed = " ".join(cause.brief for cause in runner.failure.causes) + " "
    policies: list[ApiObject] = [*objects.all(ResourceQuota), *objects.all(LimitRange)]
    for policy in policies:
        if policy.namespace == template.namespace and f"{policy.kind} {policy.name} " in blamed:
            rule = "quota" if isinstance(policy, ResourceQuota) else "limitRange"
            yield Lift(
                rule, policy.name, f"Without the {policy.kind} {policy.name}", objects=(type(policy)(policy.metadata),)
            )


_BY_PLUGIN: dict[str, Callable[[AdviceRunner], Iterator[Lift]]] = {
    "NodeAffinity": _node_selection,
    "NodeName": _node_name,
    "TaintToleration": _taints,
    "NodeUnschedulable": _cordons,
    "InterPodAffinity": _pod_affinity,
    "PodTopologySpread": _spread,
    "NodePorts": _host_ports,
}
