"""Declares what the search asks of the bound, the evaluator and the estimator. It knows nothing else of them."""

from collections.abc import Mapping
from typing import Protocol, TypeVar

from kubefit.simulator.emulators.prediction.plans import Counts, Floor, Mix


class Evaluation(Protocol):
    """The outcome of scheduling one plan."""

    @property
    def counts(self) -> Counts: ...

    @property
    def holds(self) -> bool: ...

    @property
    def obscurity(self) -> tuple[bool, ...]:
        """Return a sort key for failed plans, under which the one that best explains the failure comes first."""


E = TypeVar("E", bound=Evaluation)


class Evaluator(Protocol[E]):
    """The judge of whether a plan holds, which also says what a failed one lacks."""

    def evaluate(self, counts: Counts) -> E: ...

    def distance(self, evaluation: E) -> float:
        """Estimate the missing room. It is zero only if the plan holds."""

    def step(self, evaluation: E, haste: float, within: Counts) -> Counts:
        """Return the nodes to add: `haste` times those that would just hold what is missing, or none if none help."""

    def nodes_for_every_zone(self, group: int, start: int) -> int:
        """Return how many nodes a group must add after its first `start` to have a new one in each of its zones."""


class LowerBound(Protocol):
    """A relaxation that every plan which holds satisfies."""

    @property
    def cheapest(self) -> Floor: ...

    @property
    def premiums(self) -> Mapping[int, float]:
        """Return, by group that is worth considering, the least that each of its nodes adds to the cheapest mix."""

    def admits(self, counts: Counts) -> bool: ...

    def completed(self, least: Counts, most: Counts) -> Counts | None:
        """Return roughly the cheapest counts from `least` to `most` that it admits."""


class Estimator(Protocol):
    """A quick and inexact stand-in for the evaluator."""

    @property
    def budget(self) -> int:
        """Return how much `work` the question is worth."""

    def shortfall(self, plan: Mix) -> float:
        """Return a floor under the overload, at next to no cost."""

    def overload(self, plan: Mix, draw: int) -> float:
        """Return by what part the plan's nodes are too small, or too large if negative. It varies with the draw."""

    def work(self, plan: Mix) -> int:
        """Return the work of one `overload`."""
