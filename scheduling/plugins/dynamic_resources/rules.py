"""The feature gates and the differences between releases that bear on allocation."""

from functools import lru_cache
from typing import NamedTuple

from scheduling.versions import Behavior, KubernetesVersion


class Rules(NamedTuple):
    """How one scheduler allocates devices."""

    admin_access: bool
    prioritized_lists: bool
    counters: bool
    consumable_capacity: bool
    taints: bool
    taint_rules: bool
    extended_resources: bool
    whole_pools: bool
    """Whether a pool is judged by all of its slices, and gives nothing if it is incomplete or invalid."""
    all_resumes_at_first_choice: bool
    """Whether `All` in a later choice goes on, after one device, as if it were the first choice."""
    alpha_capacity: bool
    """Whether capacity is checked again on the wrong device, and `distinctAttribute` compares only devices."""
    alpha_extended_resources: bool
    """Whether a pod's claim for extended resources takes no account of device plugins or of init containers' turns."""


@lru_cache(maxsize=64)
def rules_of(version: KubernetesVersion) -> Rules:
    has = version.has
    whole_pools = has(Behavior.DRA_NEEDS_COMPLETE_POOLS)
    # The release that changed the counters also revised the other alpha features.
    is_alpha = not has(Behavior.DRA_POOL_WIDE_COUNTERS)
    return Rules(
        admin_access=has("DRAAdminAccess"),
        prioritized_lists=has("DRAPrioritizedList"),
        counters=has("DRAPartitionableDevices"),
        consumable_capacity=has("DRAConsumableCapacity"),
        taints=has("DRADeviceTaints"),
        taint_rules=has("DRADeviceTaints") and (has("DRADeviceTaintRules") or is_alpha),
        extended_resources=has("DRAExtendedResource") and has("DynamicResourceAllocation"),
        whole_pools=whole_pools,
        all_resumes_at_first_choice=not has(Behavior.DRA_SORTS_POOLS),
        alpha_capacity=is_alpha,
        alpha_extended_resources=is_alpha,
    )
