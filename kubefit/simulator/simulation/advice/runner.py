"""Runs a question again with one thing changed, within a fixed amount of work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Protocol

from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_sets import across_groups, object_of, pod_set_of
from kubefit.scheduling.text import listed
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.schema.report import Advice
from kubefit.simulator.simulation.result import Result, WorkloadResult

Alteration = Callable[[PodTemplate], PodTemplate]

# Work is counted and never timed, so that a report is the same on any machine. The unit is placing one replica.
_WORK = 45_000
_WORK_OF_A_WORKLOAD = 15
_WORK_OF_A_PREEMPTION = 100
_WORK_OF_A_NEW_TEMPLATE = 8
"""A pod unlike the one before it, as each of a StatefulSet's is, shares no work with that one."""
_WORK_OF_A_PINNED_FAILURE = 30
_NODES_IN_A_UNIT = 20
_USUAL_EXPERIMENTS = 25


class Repeatable(Protocol):
    """The change that a question made after `Result.start`, in a form that can be applied again."""

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        """Apply the change, or only the part that concerns one workload."""

    def undo(self, plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
        """Undo enough of `apply` that it can be tried again for this workload."""


class OutOfWork(Exception):
    """The error raised when the search for advice has used up the work that it is allowed."""


class AdviceRunner:
    """A runner that tries changes to one workload, to see whether they make it fit. A custom object must fit whole.

    Where that is affordable the whole question is asked again. In a large one only this workload is, and the pods of
    the others stay where the answer put them.
    """

    def __init__(
        self,
        question: Repeatable,
        result: Result,
        workload: WorkloadResult,
        shares: int,
        progress: Progress | None,
    ) -> None:
        assert result.start is not None
        assert workload.sample is not None
        assert workload.failure is not None
        self.workload, self.template, self.failure = workload, workload.sample.template, workload.failure
        self.cluster, self.kueue = result.plane.cluster, result.plane.kueue
        parts = [own for own in result.workloads if object_of(own.ref) == object_of(workload.ref)]
        self._parts = self._altered = parts
        """The workload, or all the pod sets of its object, and those of them that an alteration is applied to."""
        self._refs = {own.ref for own in parts}
        self.runs_already = any(pod.node for ref in self._refs for pod in result.start.pods_of(ref).values())
        self._question, self._result = question, result
        plugins = result.plane.settings.profiles.of(workload.sample).plugins.values()
        self._left = _WORK // shares // max((plugin.effort for plugin in plugins), default=1)
        self._cost = _work(result.start, result)
        self._only = None if self._cost * _USUAL_EXPERIMENTS <= self._left or len(parts) > 1 else workload.ref
        self._start = (result.start if self._only is None else result.plane).fork()
        self._start.cluster.prepare_like(self.cluster)
        self._start.progress = progress
        self._start.settings = self._start.settings.unexplained()
        self._tolerated = result.shortfall - sum(own.missing for own in parts)
        """How many other pods are left without a node already."""
        if self._only is not None:
            question.undo(self._start, result.start, workload.ref)
            self._start.give_up_on_waiting()
            self._cost, self._tolerated = workload.desired, len(result.stranded)

    def search(self, find: Callable[["AdviceRunner"], Iterable[Advice]]) -> Iterator[Advice]:
        """Yield what `find` comes up with by altering the pod set that is blamed, or failing that, all of them."""
        blamed = [own for own in self._parts if across_groups(own.ref) == across_groups(self.workload.ref)]
        for altered in (blamed, self._parts) if len(blamed) < len(self._parts) else (blamed,):
            self._altered, found = altered, False
            for entry in find(self):
                found = True
                yield entry
            if found:
                return

    def sentence(self, change: str, alteration: Alteration | None = None) -> str:
        """Return a piece of advice that opens with these words, and says which pod sets the alteration is for."""
        changed = [
            own
            for own in self._altered
            if alteration and own.sample and alteration(own.sample.template).spec != own.sample.template.spec
        ]
        if (names := _pod_set_names(changed)) and len(_pod_set_names(self._parts)) > 1:
            change += f" for the pod {'set' if len(names) == 1 else 'sets'} {listed(names)}"
        desired = sum(own.desired for own in self._parts)
        return f"{change}, it would fit." if desired == 1 else f"{change}, all {desired:,} pods would fit."

    def fits(
        self, alteration: Alteration | None = None, *, running_too: bool = False, objects: Sequence[ApiObject] = ()
    ) -> bool:
        """Return True if all its pods fit, at no cost to others, with new pods altered and these objects stored."""
        if self._cost > self._left:
            raise OutOfWork
        plane = self._start.fork()
        server = plane.server
        if plane.progress:
            plane.progress(1, 1)
        if objects:
            plane.apply(objects)
        if alteration:
            altered = [own.ref for own in self._altered]
            server.alterations = dict.fromkeys(altered, alteration)
            for pod in [pod for ref in altered for pod in server.pods_of(ref).values()] if running_too else ():
                server.rewrite(pod, alteration(pod.template))
        result = Result(plane, self._result.before, self._question.apply(plane, self._only))
        self._cost = _work(self._start, result)
        self._left -= self._cost
        retried = (workload for workload in result.workloads if workload.ref in self._refs)
        return not any(workload.missing for workload in retried) and result.shortfall <= self._tolerated


def _pod_set_names(workloads: Iterable[WorkloadResult]) -> list[str]:
    return [*dict.fromkeys(pod_set.name for own in workloads if own.desired and (pod_set := pod_set_of(own.ref)))]


def _work(start: ControlPlane, result: Result) -> int:
    before, after = start.server, result.plane.server
    placed = after.history.placements[len(before.history.placements) :]
    return (
        max(result.plane.tried - start.tried, sum(workload.desired for workload in result.workloads))
        + _WORK_OF_A_WORKLOAD * len(result.workloads)
        + _WORK_OF_A_PREEMPTION * (len(after.history.preemptions) - len(before.history.preemptions))
        + _WORK_OF_A_NEW_TEMPLATE * sum(one.pod.template is not next_.pod.template for one, next_ in pairwise(placed))
        + _WORK_OF_A_PINNED_FAILURE * sum(bool(attempt.pod.only_node) for attempt in result.plane.waiting())
        + len(after.cluster.nodes) // _NODES_IN_A_UNIT
    )
