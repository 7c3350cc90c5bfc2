"""What differs between releases of Kubernetes. Code asks for a feature gate or a `Behavior`, never for a number."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple


class Behavior(StrEnum):
    """A difference between releases that no feature gate controls."""

    NAMED_TAINTS = auto()
    """The reason for an untolerated taint gives its key and value."""
    OLD_VOLUME_AFFINITY_REASON = auto()
    OLD_READ_WRITE_ONCE_POD_REASON = auto()
    DEALLOCATION_REASON = auto()
    """DynamicResources adds `no new claims to deallocate` to a failure's message."""
    OVERSIZED_IS_UNRESOLVABLE = auto()
    """Preemption passes over a node whose allocatable is less than the pod's request."""
    SIDECAR_HOST_PORTS = auto()
    BALANCE_SKIPS_BEST_EFFORT = auto()
    """Balanced allocation does not score a pod that asks for none of its resources."""
    BALANCE_SCORES_CHANGE = auto()
    """Balanced allocation scores how the pod changes a node's balance, not the balance that results."""
    IMAGE_VOLUMES_SCORE = auto()
    IMAGE_VOLUMES_RAISE_BOUND = auto()
    """ImageLocality counts an image volume as a container, in the size that earns the full score."""
    GATED_PODS_KEEP_NOMINATION = auto()
    NODE_NAME_FILTERS_FIRST = auto()
    ONE_GATE_FOR_GANGS = auto()
    """GenericWorkload turns on gang scheduling, without GangScheduling."""
    POD_LEVEL_DEFAULTS_LAST = auto()
    """Pod-level requests get their defaults after admission has changed the containers."""
    MEMORY_LIMITS_MAY_SHRINK = auto()
    """A resize may lower a memory limit without restarting the container."""
    CONTAINER_RESTART_POLICIES = auto()
    """The API server accepts a `restartPolicy` on any container, not only that of a sidecar."""
    VALIDATES_AFFINITY_VALUES = auto()
    """The values of a required node affinity must be valid label values."""
    VALIDATES_SERVICE_NAME = auto()
    """A StatefulSet's `serviceName` must be a DNS label."""
    VALIDATES_STATEFUL_SET_TEMPLATES = auto()
    DRA_SCORES = auto()
    """DynamicResources prefers the nodes on which requests get their earlier choices."""
    DRA_NEEDS_COMPLETE_POOLS = auto()
    """An incomplete pool gives no device, and an invalid one rejects only its own node. Counters serve a whole pool."""
    DRA_TAINT_RULES_HAVE_A_GATE = auto()
    """DeviceTaintRules need DRADeviceTaintRules as well as DRADeviceTaints."""
    DRA_ALL_RESUMES_AT_FIRST_CHOICE = auto()
    """A defect: `All` in a later choice goes on, after one device, as if it were the first choice."""
    DRA_ALPHA_CAPACITY = auto()
    """Two defects: capacity is checked again on the wrong device, and `distinctAttribute` compares only devices."""
    DRA_ALPHA_EXTENDED_RESOURCES = auto()
    """The claim for extended resources ignores device plugins and implicit names, and init containers add to it."""


class Release(NamedTuple):
    """What one release changes from the one before it."""

    gates: Mapping[str, bool]
    """The defaults of the modelled gates that it adds or switches."""
    behaviors: Mapping[Behavior, bool]
    extension_points: tuple[str, ...] = ()
    """The points that it adds to a KubeSchedulerConfiguration."""


RELEASES = {
    "1.32": Release(
        gates={
            "DRAAdminAccess": False,
            "DynamicResourceAllocation": False,
            "HPAScaleToZero": False,
            "ImageVolume": False,
            "InPlacePodVerticalScaling": False,
            "MaxUnavailableStatefulSet": False,
            "PodLevelResources": False,
            "VolumeAttributesClass": False,
        },
        behaviors={
            Behavior.DEALLOCATION_REASON: True,
            Behavior.DRA_ALL_RESUMES_AT_FIRST_CHOICE: True,
            Behavior.DRA_ALPHA_CAPACITY: True,
            Behavior.DRA_ALPHA_EXTENDED_RESOURCES: True,
            Behavior.NAMED_TAINTS: True,
            Behavior.OLD_READ_WRITE_ONCE_POD_REASON: True,
            Behavior.OLD_VOLUME_AFFINITY_REASON: True,
        },
    ),
    "1.33": Release(
        gates={
            "DRADeviceTaints": False,
            "DRAPartitionableDevices": False,
            "DRAPrioritizedList": False,
            "InPlacePodVerticalScaling": True,
            "PodTopologyLabelsAdmission": False,
            "StorageCapacityScoring": False,
        },
        behaviors={
            Behavior.BALANCE_SKIPS_BEST_EFFORT: True,
            Behavior.OLD_VOLUME_AFFINITY_REASON: False,
            Behavior.VALIDATES_AFFINITY_VALUES: True,
            Behavior.VALIDATES_SERVICE_NAME: True,
        },
    ),
    "1.34": Release(
        gates={
            "DRAAdminAccess": True,
            "DRAConsumableCapacity": False,
            "DRADeviceBindingConditions": False,
            "DRAExtendedResource": False,
            "DRAPrioritizedList": True,
            "DRASchedulerFilterTimeout": True,
            "DynamicResourceAllocation": True,
            "PodLevelResources": True,
            "RelaxedServiceNameValidation": False,
            "VolumeAttributesClass": True,
        },
        behaviors={
            Behavior.CONTAINER_RESTART_POLICIES: True,
            Behavior.MEMORY_LIMITS_MAY_SHRINK: True,
            Behavior.NAMED_TAINTS: False,
            Behavior.OLD_READ_WRITE_ONCE_POD_REASON: False,
            Behavior.OVERSIZED_IS_UNRESOLVABLE: True,
            Behavior.SIDECAR_HOST_PORTS: True,
            Behavior.VALIDATES_STATEFUL_SET_TEMPLATES: True,
        },
    ),
    "1.35": Release(
        gates={
            "DRADeviceTaintRules": False,
            "GangScheduling": False,
            "GenericWorkload": False,
            "ImageVolume": True,
            "InPlacePodLevelResourcesVerticalScaling": False,
            "NodeDeclaredFeatures": False,
            "PodTopologyLabelsAdmission": True,
            "TaintTolerationComparisonOperators": False,
            "VolumeLimitScaling": False,
        },
        behaviors={
            Behavior.DRA_ALPHA_CAPACITY: False,
            Behavior.DRA_ALPHA_EXTENDED_RESOURCES: False,
            Behavior.DRA_NEEDS_COMPLETE_POOLS: True,
            Behavior.DRA_SCORES: True,
            Behavior.DRA_TAINT_RULES_HAVE_A_GATE: True,
        },
    ),
    "1.36": Release(
        gates={
            "DRAConsumableCapacity": True,
            "DRADeviceBindingConditions": True,
            "DRADeviceTaints": True,
            "DRAExtendedResource": True,
            "DRAPartitionableDevices": True,
            "InPlacePodLevelResourcesVerticalScaling": True,
            "NodeDeclaredFeatures": True,
            "RelaxedServiceNameValidation": True,
        },
        behaviors={
            Behavior.BALANCE_SCORES_CHANGE: True,
            Behavior.DRA_ALL_RESUMES_AT_FIRST_CHOICE: False,
            Behavior.IMAGE_VOLUMES_SCORE: True,
        },
        extension_points=("placementGenerate", "placementScore"),
    ),
    "1.37": Release(
        gates={
            "DRADeviceTaintRules": True,
            "HPAScaleToZero": True,
            "MaxUnavailableStatefulSet": True,
            "StorageCapacityScoring": True,
            "VolumeLimitScaling": True,
        },
        behaviors={
            Behavior.DEALLOCATION_REASON: False,
            Behavior.GATED_PODS_KEEP_NOMINATION: True,
            Behavior.IMAGE_VOLUMES_RAISE_BOUND: True,
            Behavior.NODE_NAME_FILTERS_FIRST: True,
            Behavior.ONE_GATE_FOR_GANGS: True,
            Behavior.POD_LEVEL_DEFAULTS_LAST: True,
        },
        extension_points=("podGroupPostFilter",),
    ),
}

GATES = {gate: name for name, release in reversed(RELEASES.items()) for gate in release.gates}
"""The modelled feature gates, each with the first of these releases that has it."""
_FEATURES = frozenset((*GATES, *Behavior))
_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})(?:\.(?:\d+|x))?(?:[-+][\w.+-]*)?", re.ASCII)


@dataclass(frozen=True)
class KubernetesVersion:
    """A release of Kubernetes, with the feature gates and behaviors that are on."""

    name: str
    """A key of `RELEASES`, such as "1.34"."""
    features: frozenset[str] = field(repr=False)

    @classmethod
    def of(cls, name: str, gates: Mapping[str, bool] | None = None) -> "KubernetesVersion":
        """Return a release with `gates` set over its defaults. Gates that are not modelled are passed over."""
        switches: dict[str, bool] = {}
        for release in releases_up_to(name).values():
            switches.update([*release.gates.items(), *release.behaviors.items()])
        switches |= {gate: on for gate, on in (gates or {}).items() if gate in GATES}
        return cls(name, frozenset(feature for feature, on in switches.items() if on))

    @property
    def minor(self) -> int:
        """The minor number. It serves only Pod Security, where a namespace may pin the rules of any release."""
        return int(self.name.partition(".")[2])

    def has(self, feature: str) -> bool:
        """Return whether a gate or a `Behavior` is on. A name that the table lacks is a bug, and raises KeyError."""
        if feature not in _FEATURES:
            raise KeyError(feature)
        return feature in self.features


def releases_up_to(name: str) -> dict[str, Release]:
    return dict(list(RELEASES.items())[: list(RELEASES).index(name) + 1])


def parse_version(text: str) -> tuple[int, int] | None:
    """Return the major and minor number of a version such as "1.33" or "v1.33.4-eks-abc", or None if it is none."""
    match = _VERSION.fullmatch(text.strip())
    return (int(match[1]), int(match[2])) if match else None


def nearest_release(version: tuple[int, int]) -> str:
    reached = [name for name in RELEASES if tuple(map(int, name.split("."))) <= version]
    return reached[-1] if reached else next(iter(RELEASES))


DEFAULT_VERSION = KubernetesVersion.of("1.34")
"""The version that is used where nothing shows the cluster's own."""
