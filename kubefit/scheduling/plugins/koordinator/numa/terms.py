"""Combines a pod's request with a node's rules, before any free room is counted."""

from functools import lru_cache
from typing import NamedTuple

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.numa.cpus import FULL_PCPUS
from kubefit.scheduling.plugins.koordinator.numa.layout import Rules, amplified
from kubefit.scheduling.plugins.koordinator.numa.request import NOT_WHOLE, NumaRequest

INVALID_TOPOLOGY = Rejection.final(
    "node(s) invalid CPU Topology",
    Cause(
        "finds no CPU topology",
        f"Some nodes have no NodeResourceTopology with a readable annotation {names.CPU_TOPOLOGY}.",
    ),
)
_OTHER_POLICY = Rejection.final(
    "node(s) NUMA Topology policy not match",
    Cause(
        "asks for another NUMA policy than the node's", "A pod's numaTopologyPolicy must be its node's, if it has one."
    ),
)
_INVALID_RATIO = Rejection.final(
    "node(s) invalid CPU amplification ratio",
    Cause("meets a malformed amplification ratio", f"The annotation {names.AMPLIFICATION} of some nodes is malformed."),
)
_OTHER_BIND_POLICY = Rejection.final(
    "node(s) cpu bind policy conflicts with pod's required cpu bind policy",
    Cause(
        "requires another CPU bind policy than the node's", "A required bind policy must be the node's, if it has one."
    ),
)
_PART_OF_A_CORE = Rejection.final(
    "node(s) requested cpus not multiple cpus per core",
    Cause("asks for part of a physical core", "Under FullPCPUs, a pod's CPUs must be a multiple of a core's threads."),
)
_NO_ZONES = Rejection.final(
    "node(s) missing NUMA resources",
    Cause("finds no NUMA nodes", "A NUMA policy applies, and some nodes have no NodeResourceTopology with zones."),
)


class Terms(NamedTuple):
    """The policies and amounts that apply to one request under one node's rules."""

    bind: bool
    """Whether the pod gets a cpuset."""
    need: int
    """The number of CPUs in that cpuset."""
    policy: str
    hard: bool
    """Whether the bind policy is required, not just preferred."""
    numa_policy: str
    charge: Counts[str]
    """The requests, with pinned CPUs amplified."""
    scored: tuple[tuple[str, int], ...]
    """The resources that count in scores, with their weights."""
    early_refusal: Rejection | None
    """A rejection that is checked before amplified cpu is. `late_refusal` is checked after."""
    late_refusal: Rejection | None


@lru_cache(maxsize=16384)
def terms_for(request: NumaRequest, rules: Rules) -> Terms:
    cpu = request.cpu
    bind = bool(request.policy or (rules.bind_policy and cpu))
    policy = request.policy if request.required else rules.bind_policy or request.policy
    hard = request.required or bool(rules.bind_policy)
    numa_policy = request.numa_policy or rules.numa_policy
    charge = Counts(request.amounts | {CPU: amplified(cpu, rules.cpu_ratio)}) if bind else request.amounts
    scored = tuple(
        (resource.name, resource.weight)
        for resource in request.args.scoring_strategy.resources
        if resource.name in (CPU, MEMORY, EPHEMERAL_STORAGE) or charge.get(resource.name)
    )
    late = _bind_refusal(request, rules, whole_cores=hard and policy == FULL_PCPUS) if bind else None
    if numa_policy and not late:
        late = _NO_ZONES if not rules.zones else _INVALID_RATIO if rules.node_cpu_ratio is None else None
    return Terms(bind, cpu // 1000, policy, hard, numa_policy, charge, scored, _refusal(request, rules, bind), late)


def _refusal(request: NumaRequest, rules: Rules, bind: bool) -> Rejection | None:
    if request.numa_policy and rules.numa_policy and request.numa_policy != rules.numa_policy:
        return _OTHER_POLICY
    if bind and request.cpu % 1000:
        return NOT_WHOLE
    if not request.cpu:
        return None
    if rules.node_cpu_ratio is None:
        return _INVALID_RATIO
    return INVALID_TOPOLOGY if rules.node_cpu_ratio > 1 and rules.reported and not rules.threads else None


def _bind_refusal(request: NumaRequest, rules: Rules, *, whole_cores: bool) -> Rejection | None:
    if not rules.threads:
        return INVALID_TOPOLOGY
    if request.required and rules.bind_policy not in ("", request.policy):
        return _OTHER_BIND_POLICY
    return _PART_OF_A_CORE if whole_cores and request.cpu // 1000 % rules.threads else None
