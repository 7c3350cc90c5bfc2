"""Reads what a pod asks of NodeNUMAResource, independent of any node."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.base import Strict, View
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.quantity import CPU, MEMORY
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.annotations import Unreadable
from kubefit.scheduling.plugins.koordinator.numa.cpus import FULL_PCPUS, SPREAD_BY_PCPUS
from kubefit.scheduling.plugins.koordinator.numa.layout import numa_policy_from
from kubefit.scheduling.plugins.koordinator.strategy import AllocationStrategy

_DEFAULT = "Default"
_LESSER_CLASSES = {"koord-mid": range(7000, 8000), "koord-batch": range(5000, 6000), "koord-free": range(3000, 4000)}

NOT_WHOLE = Rejection.final(
    "the requested CPUs must be integer",
    Cause("asks for a fraction of a CPU to be pinned", "A pod that gets a cpuset must ask for a whole number of CPUs."),
)


class NodeNUMAResourceArgs(Strict, frozen=True):
    """The args of NodeNUMAResource."""

    default_bind_policy: str = msgspec.field(default=FULL_PCPUS, name="defaultCPUBindPolicy")
    scoring_strategy: AllocationStrategy = AllocationStrategy.least_allocated(CPU, MEMORY)
    numa_scoring_strategy: AllocationStrategy = AllocationStrategy.least_allocated(CPU, MEMORY)
    """As upstream, only its type is used."""

    def __post_init__(self) -> None:
        if self.default_bind_policy not in ("", FULL_PCPUS, SPREAD_BY_PCPUS):
            raise ValueError("defaultCPUBindPolicy: must specified CPU bind policy FullPCPUs or SpreadByPCPUs")
        self.scoring_strategy.check("scoring strategy")
        self.numa_scoring_strategy.check("numa scoring strategy")


class ResourceSpec(View, frozen=True):
    """A pod's `resource-spec` annotation, with its CPU bind policies."""

    required: str = msgspec.field(default="", name="requiredCPUBindPolicy")
    preferred: str = msgspec.field(default="", name="preferredCPUBindPolicy")
    exclusive: str = msgspec.field(default="", name="preferredCPUExclusivePolicy")

    def settled(self, policy: str, *, hard: bool) -> "ResourceSpec":
        """Return the spec with the applied policy filled in, for the node's agent to read."""
        required = policy if hard and self.required in ("", _DEFAULT) else self.required
        unsaid = self.preferred == _DEFAULT or not (required or self.preferred)
        return replace(self, required=required, preferred=policy if unsaid else self.preferred)


class _NumaSpec(View, frozen=True):
    policy: str = msgspec.field(default="", name="numaTopologyPolicy")
    exclusive: str = msgspec.field(default="", name="singleNUMANodeExclusive")


@dataclass(frozen=True, eq=False)
class NumaRequest:
    """A pod's requests with its CPU and NUMA policies. Pods that ask for the same share one instance."""

    amounts: Counts[str]
    written: ResourceSpec
    eligible: bool
    policy: str
    """The CPU bind policy, or empty for a pod that does not itself ask for a cpuset."""
    required: bool
    numa_policy: str
    keeps_apart: bool
    """Whether the topology manager's `Exclusivity` applies to the pod."""
    args: NodeNUMAResourceArgs

    @property
    def cpu(self) -> int:
        return self.amounts.get(CPU, 0)

    @property
    def exclusive_policy(self) -> str:
        return self.written.exclusive if self.policy else ""


def may_have_cpuset(template: PodTemplate) -> bool:
    """Return True for LSE and LSR pods unless their class is below koord-prod, as upstream's AllowUseCPUSet does."""
    if template.labels.get(names.QOS_CLASS) not in ("LSE", "LSR"):
        return False
    if names.PRIORITY_CLASS in template.labels:
        return template.labels[names.PRIORITY_CLASS] not in _LESSER_CLASSES
    return not any(template.priority in priorities for priorities in _LESSER_CLASSES.values())


def numa_policy_of(pod: Pod) -> str:
    text = pod.annotations.get(names.NUMA_SPEC)
    field = f"metadata.annotations[{names.NUMA_SPEC}].numaTopologyPolicy"
    return numa_policy_from(annotations.read_or(text, _NumaSpec, _NumaSpec()).policy, object=pod.title, field=field)


def request_of(pod: Pod, args: NodeNUMAResourceArgs) -> NumaRequest | Rejection | None:
    """Return the pod's request, a rejection if it is invalid, or None if the pod requests nothing."""
    texts = pod.annotations.get(names.RESOURCE_SPEC), pod.annotations.get(names.NUMA_SPEC)
    return _request(Counts(pod.template.requests), may_have_cpuset(pod.template), *texts, numa_policy_of(pod), args)


@lru_cache(maxsize=16384)
def _request(
    amounts: Counts[str],
    eligible: bool,
    spec_text: str | None,
    numa_text: str | None,
    numa_policy: str,
    args: NodeNUMAResourceArgs,
) -> NumaRequest | Rejection | None:
    spec = annotations.read(spec_text, ResourceSpec, ResourceSpec())
    if isinstance(spec, Unreadable):
        return spec.rejection(names.RESOURCE_SPEC, "invalid ResourceSpec annotation")
    numa = annotations.read(numa_text, _NumaSpec, _NumaSpec())
    if isinstance(numa, Unreadable):
        return numa.rejection(names.NUMA_SPEC, "invalid NUMATopologySpec annotation")
    if not any(amounts.values()):
        return None
    preferred = args.default_bind_policy if spec.preferred in ("", _DEFAULT) else spec.preferred
    required = args.default_bind_policy if spec.required == _DEFAULT else spec.required
    policy, cpu = required or preferred, amounts.get(CPU, 0)
    wants = eligible and policy in (FULL_PCPUS, SPREAD_BY_PCPUS) and cpu > 0
    if wants and cpu % 1000:
        return NOT_WHOLE
    keeps_apart = numa.exclusive == "Required" or (not numa.exclusive and bool(numa_policy))
    policy = policy if wants else ""
    return NumaRequest(amounts, spec, eligible, policy, wants and bool(required), numa_policy, keeps_apart, args)
