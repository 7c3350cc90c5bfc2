"""Works out the capacity and the allocatable resources of a node that EKS, GKE or AKS starts on an instance type."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Amounts, amounts, parse_quantity
from kubefit.simulator.instance_types.catalogue import InstanceType
from kubefit.simulator.instance_types.providers import AWS, AZURE, GCP
from kubefit.simulator.kinds.node_pools import KubeletSettings

_KI, _MI, _GI = 2**10, 2**20, 2**30

Bands = Sequence[tuple[float, int]]
"""Marginal rates: up to which amount each applies, and its size in hundredths of a percent."""

_CPU: Bands = ((1000, 600), (2000, 100), (4000, 50), (math.inf, 25))
_AKS_CPU: Bands = ((1000, 600), (2000, 400), (4000, 200), (math.inf, 100))
# GKE documents its bands in GiB, but real nodes follow these thousands of MiB.
_GKE_MEMORY: Bands = ((4000, 2500), (8000, 2000), (16_000, 1000), (128_000, 600), (math.inf, 200))
_OLD_AKS_MEMORY: Bands = ((4096, 2500), (8192, 2000), (16_384, 1000), (131_072, 600), (math.inf, 200))
_SIGNALS = {"memory.available": MEMORY, "nodefs.available": EPHEMERAL_STORAGE}
_GKE_ARM_DISK_LOSS = 64 * _MI
_EVICTED_DISK_SHARE = 0.10000000149011612  # The kubelet holds its 10% as a 32-bit float.


class Kubelet(NamedTuple):
    """The reservations that a pool sets itself. Each replaces the provider's, resource by resource."""

    kube_reserved: Mapping[str, int] = {}
    system_reserved: Mapping[str, int] = {}
    eviction_hard: Mapping[str, str] = {}
    """By resource, an amount or a percentage."""
    reserves_by_max_pods: bool = False
    """Whether memory is reserved for the pod limit, as on Bottlerocket, and not for the network's."""

    @classmethod
    def of(cls, settings: KubeletSettings, *, reserves_by_max_pods: bool) -> "Kubelet":
        eviction = {_SIGNALS[signal]: own for signal, own in settings.eviction_hard.items() if signal in _SIGNALS}
        return cls(amounts(settings.kube_reserved), amounts(settings.system_reserved), eviction, reserves_by_max_pods)

    def threshold(self, resource: str, capacity: int) -> int | None:
        if (written := self.eviction_hard.get(resource)) is None:
            return None
        if not written.endswith("%"):
            return parse_quantity(written).value
        return 0 if written == "100%" else math.ceil(capacity * float(written[:-1]) / 100)  # 100% turns it off.


class Setup(NamedTuple):
    """The choices that are made when a node pool is created. None stands for the provider's default."""

    max_pods: int | None = None
    disk_bytes: int | None = None
    old_aks_rule: bool = False
    """Whether memory is reserved as on AKS before 1.29."""
    kubelet: Kubelet = Kubelet()


class Shape(NamedTuple):
    """The resources in a node's status."""

    capacity: Amounts
    allocatable: Amounts

    @property
    def is_usable(self) -> bool:
        return all(self.allocatable[name] > 0 for name in (CPU, MEMORY))


def shape_of(machine: InstanceType, setup: Setup, memory: int | None = None) -> Shape:
    """Return a new node's shape. `memory` is its capacity, where a real node shows that."""
    pods = setup.max_pods or _pod_limit(machine)
    share, fixed_mib = machine.provider.memory_overhead
    disk = setup.disk_bytes or machine.provider.disk_gib * _GI
    file_system = _file_system(machine, disk)
    capacity = {
        CPU: machine.cpu * 1000,
        MEMORY: memory or math.floor(machine.memory_mib * (1 - share) - fixed_mib) * _MI,
        EPHEMERAL_STORAGE: file_system,
        PODS: pods,
        **_accelerators(machine),
    }
    kubelet, has_old_rule = setup.kubelet, setup.old_aks_rule and machine.provider is AZURE
    reserved = {
        CPU: _reserved_cpu(machine, pods),
        MEMORY: _reserved_memory_mib(machine, pods, setup) * _MI,
        EPHEMERAL_STORAGE: _reserved_disk(machine, disk),
        **kubelet.kube_reserved,
    }
    evicted = {MEMORY: (750 if has_old_rule else 100) * _MI, EPHEMERAL_STORAGE: int(file_system * _EVICTED_DISK_SHARE)}
    evicted |= {name: own for name in evicted if (own := kubelet.threshold(name, capacity[name])) is not None}
    allocatable = dict(capacity)
    for held_back in (reserved, kubelet.system_reserved, evicted):
        allocatable |= {name: max(0, allocatable[name] - own) for name, own in held_back.items() if name in capacity}
    return Shape(capacity, allocatable)


def _pod_limit(machine: InstanceType) -> int:
    if machine.provider is AWS:
        return min(machine.max_pods, 110 if machine.cpu < 30 else 250)  # The cap of a managed node group.
    return 110 if machine.provider is GCP else 250  # AKS's default network is the overlay.


def _accelerators(machine: InstanceType) -> Amounts:
    gpus = {f"{machine.gpu_vendor}.com/gpu": machine.gpus} if machine.gpu_vendor in ("nvidia", "amd") else {}
    # EC2 lists the newest Trainium chips as GPUs of Annapurna Labs.
    neurons = machine.neurons or (machine.gpus if machine.gpu_vendor == "annapurna" else 0)
    return gpus | ({"aws.amazon.com/neuron": neurons} if neurons else {})


def _reserved_cpu(machine: InstanceType, pods: int) -> int:
    if machine.provider is AZURE:
        return _banded(machine.cpu * 1000, _AKS_CPU)
    for_pods = 400 if machine.provider is GCP and pods > 110 else 0
    is_shared_e2 = machine.shared_core and machine.family == "e2"
    return for_pods + (1060 if is_shared_e2 else _banded(machine.cpu * 1000, _CPU))


def _reserved_memory_mib(machine: InstanceType, pods: int, setup: Setup) -> int:
    mib = machine.memory_mib
    if machine.provider is AWS:
        return 255 + 11 * (pods if setup.kubelet.reserves_by_max_pods else machine.max_pods)
    if machine.provider is GCP:
        return 255 if mib <= 1000 else _banded(mib, _GKE_MEMORY)
    return _banded(mib, _OLD_AKS_MEMORY) if setup.old_aks_rule else min(20 * pods + 50, mib // 4)


def _file_system(machine: InstanceType, disk: int) -> int:
    """Return a disk's capacity. What the default disk loses is partly fixed and partly a share, so take the worse."""
    default, seen = machine.provider.disk_gib * _GI, machine.provider.disk_capacity_kib * _KI
    seen -= _GKE_ARM_DISK_LOSS if machine.provider is GCP and machine.arch == "arm64" else 0
    return max(0, min(disk - (default - seen), disk * seen // default)) // _KI * _KI


def _reserved_disk(machine: InstanceType, disk: int) -> int:
    if machine.provider is GCP:
        return min(disk // 2, 6 * _GI + disk * 35 // 100, 100 * _GI)
    return _GI if machine.provider is AWS else 0


def _banded(amount: int, bands: Bands) -> int:
    total, start = 0.0, 0.0
    for end, rate in bands:
        total += max(0, min(amount, end) - start) * rate
        start = end
    return int(total // 10_000)
