"""Works out the replica counts that a `whatIf` assumes: each autoscaler at one end of its range, and then growth."""

import math
from dataclasses import dataclass, field
from decimal import Decimal

from kubefit.scheduling.objects.autoscalers import Autoscaler, HorizontalPodAutoscaler
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod_sets import PodSet
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator import limits
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.operators.expansion import Expansion, ref_of
from kubefit.simulator.schema.request import WhatIfRequest
from kubefit.simulator.simulation.custom import default_scales
from kubefit.simulator.simulation.what_if.subjects import Subjects
from kubefit.simulator.snapshot.custom import CustomId


@dataclass
class Counts:
    """Replica counts for some workloads."""

    workloads: dict[ObjectRef, tuple[Workload, int]] = field(default_factory=dict)
    pod_sets: dict[CustomId, tuple[Expansion, dict[str, int]]] = field(default_factory=dict)
    """By custom object, the counts of its pod sets."""

    def __bool__(self) -> bool:
        return bool(self.workloads or self.pod_sets)

    def __or__(self, other: "Counts") -> "Counts":
        """Return these counts with the other's laid over them."""
        pod_sets = {key: (own, self.scales_of(own) | scales) for key, (own, scales) in other.pod_sets.items()}
        return Counts(self.workloads | other.workloads, self.pod_sets | pod_sets)

    def scales_of(self, expansion: Expansion) -> dict[str, int]:
        return self.pod_sets.get(expansion.owner.id, (expansion, {}))[1]


class ReplicaRule:
    """The rule that gives each workload its assumed count."""

    def __init__(self, asked: WhatIfRequest, subjects: Subjects) -> None:
        self._asked, self._subjects = asked, subjects
        self.named = Counts()
        """The counts of the request's `workloads`, which stand as they are given."""

    def name(self, counts: Counts) -> None:
        self.named = counts
        self._subjects.named = [workload for workload, _ in counts.workloads.values()]

    def of(self, workload: ObjectRef, count: int) -> int:
        """Return the count of a built-in workload that would otherwise have `count`."""
        if workload in self.named.workloads:
            return self.named.workloads[workload][1]
        if not traits_of(workload.kind).scalable:
            return count
        if autoscaler := self._subjects.autoscalers.get(workload):
            count = self._autoscaled(count, autoscaler)
        return self._grown(count)

    def scales(self, expansion: Expansion) -> dict[str, int]:
        """Return the counts of those of an object's pod sets that are named, or that change."""
        scales = {}
        for workload in expansion.workloads:
            pod_set = ref_of(workload).pod_set
            if (scale := pod_set.scale) is None or pod_set.name in scales:
                continue
            if autoscaler := self.autoscaler_of(workload, expansion):
                scale = self._autoscaled(scale, autoscaler)
            elif self._asked.autoscalers == "max" and has_a_maximum(pod_set):
                scale = max(scale, pod_set.most or 0)
            elif self._asked.autoscalers == "min" and pod_set.least is not None:
                scale = pod_set.least
            scale = scale if traits_of(workload.kind).runs_to_completion else self._grown(scale)
            if scale != pod_set.scale:
                scales[pod_set.name] = scale
        return scales | self.named.scales_of(expansion)

    def autoscaler_of(self, pod_set: Workload, expansion: Expansion) -> Autoscaler | None:
        """Return the autoscaler that targets a pod set's child, or that scales it by targeting its object."""
        autoscalers = self._subjects.autoscalers
        if own := autoscalers.get(pod_set.ref):
            return own
        of_object = self._subjects.custom.autoscaler_of(expansion, autoscalers)
        return of_object if of_object and ref_of(pod_set).pod_set.name in default_scales(expansion) else None

    def _autoscaled(self, count: int, autoscaler: Autoscaler) -> int:
        # An HPA leaves a workload at zero alone.
        if self._asked.autoscalers is None or (not count and isinstance(autoscaler, HorizontalPodAutoscaler)):
            return count
        least, most = autoscaler.bounds
        return least if self._asked.autoscalers == "min" else count if most is None else most

    def _grown(self, count: int) -> int:
        """Return the count after growth. It is worked out in decimals, so that 10 times 1.1 is 11."""
        return count if self._asked.growth is None else math.ceil(count * Decimal(repr(self._asked.growth)))


def has_a_maximum(pod_set: PodSet) -> bool:
    """Return whether its operator's autoscaler has a limit. KubeRay writes the largest int32 for none."""
    return pod_set.most is not None and pod_set.most <= limits.MAX_PODS
