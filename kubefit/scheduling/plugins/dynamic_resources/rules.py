"""The feature gates and the differences between releases that bear on allocation."""

from functools import lru_cache
from typing import NamedTuple

from kubefit.scheduling.versions import Behavior, KubernetesVersion


class Rules(NamedTuple):
    """How one scheduler allocates devices. Each field stands for a gate or a `Behavior`, which describes it."""

    admin_access: bool
    prioritized_lists: bool
    counters: bool
    consumable_capacity: bool
    taints: bool
    taint_rules: bool
    extended_resources: bool
    binding_conditions: bool
    times_out: bool
    whole_pools: bool
    all_resumes_at_first_choice: bool
    alpha_capacity: bool
    alpha_extended_resources: bool


@lru_cache(maxsize=64)
def rules_of(version: KubernetesVersion) -> Rules:
    has = version.has
    allows_taint_rules = has("DRADeviceTaintRules") or not has(Behavior.DRA_TAINT_RULES_HAVE_A_GATE)
    return Rules(
        admin_access=has("DRAAdminAccess"),
        prioritized_lists=has("DRAPrioritizedList"),
        counters=has("DRAPartitionableDevices"),
        consumable_capacity=has("DRAConsumableCapacity"),
        taints=has("DRADeviceTaints"),
        taint_rules=has("DRADeviceTaints") and allows_taint_rules,
        extended_resources=has("DRAExtendedResource") and has("DynamicResourceAllocation"),
        binding_conditions=has("DRADeviceBindingConditions"),
        times_out=has("DRASchedulerFilterTimeout"),
        whole_pools=has(Behavior.DRA_NEEDS_COMPLETE_POOLS),
        all_resumes_at_first_choice=has(Behavior.DRA_ALL_RESUMES_AT_FIRST_CHOICE),
        alpha_capacity=has(Behavior.DRA_ALPHA_CAPACITY),
        alpha_extended_resources=has(Behavior.DRA_ALPHA_EXTENDED_RESOURCES),
    )
