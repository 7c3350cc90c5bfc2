"""The args that say which resources a resource score looks at, and how it values their use."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

import msgspec

from kubefit.scheduling.objects.base import Strict
from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, Amounts


class WeightedResource(Strict, frozen=True):
    """A resource and its weight in a score."""

    name: str
    weight: Annotated[int, msgspec.Meta(ge=0, le=100)] = 1


CPU_AND_MEMORY = (WeightedResource(CPU), WeightedResource(MEMORY))


class ShapePoint(Strict, frozen=True):
    """A point of the RequestedToCapacityRatio curve."""

    utilization: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    score: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0


class Shape(Strict, frozen=True):
    """The `requestedToCapacityRatio` of a scoring strategy."""

    shape: tuple[ShapePoint, ...] = ()

    def __post_init__(self) -> None:
        if any(left.utilization >= right.utilization for left, right in pairwise(self.shape)):
            raise ValueError("the utilization values of shape must rise.")

    def score_at(self, utilization: int) -> int:
        """Return the score on the curve, which is straight between points and flat beyond the ends."""
        if utilization <= self.shape[0].utilization:
            return self.shape[0].score * 10
        for left, right in pairwise(self.shape):
            if utilization <= right.utilization:
                rise = (right.score - left.score) * 10 * (utilization - left.utilization)
                return left.score * 10 + int(rise / (right.utilization - left.utilization))  # towards zero, as Go does
        return self.shape[-1].score * 10


class ScoringStrategy(Strict, frozen=True):
    """The `scoringStrategy` of NodeResourcesFit."""

    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[WeightedResource, ...] = ()
    requested_to_capacity_ratio: Shape = Shape()

    def __post_init__(self) -> None:
        if self.type == "RequestedToCapacityRatio" and not self.requested_to_capacity_ratio.shape:
            raise ValueError("RequestedToCapacityRatio needs requestedToCapacityRatio.shape.")


def scored_resources(resources: tuple[WeightedResource, ...], requests: Amounts) -> Sequence[WeightedResource]:
    """Return the resources to score. Extended ones and hugepages count only if requested, and the pod count never."""
    if not resources:
        return CPU_AND_MEMORY
    return [
        resource
        for resource in resources
        if resource.name in (CPU, MEMORY, EPHEMERAL_STORAGE) or requests.get(resource.name)
    ]
