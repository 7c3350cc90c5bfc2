"""One set of interchangeable pods, kept at a count as a ReplicaSet keeps its own."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from kubefit.scheduling.framework.preemption import NOT_STARTED
from kubefit.scheduling.objects.pod import DELETION_COST, Pod
from kubefit.simulator.controllers.controller import WorkloadController

_EXACT_UP_TO = 64
"""A larger set ranks its pods again only after losing a 64th of them, since ranking for each would be quadratic."""


class PodSet:
    """The pods of one revision of a workload, and how many it wants."""

    def __init__(self, controller: WorkloadController, pods: Iterable[Pod], create: Callable[[int], list[Pod]]) -> None:
        self._controller, self._create = controller, create
        self.names = dict.fromkeys(pod.name for pod in pods)
        self.wanted = len(self.names)
        self.starting = set(self.names)
        """The pods that were not available when they were last looked at."""
        self._next_victims: list[str] = []

    @property
    def available(self) -> int:
        return len(self.names) - len(self.starting)

    def sync(self) -> list[Pod]:
        """Create or delete pods to reach `wanted`, and return the new ones."""
        while len(self.names) > self.wanted:
            if not self._next_victims:
                self._next_victims = self._victims(max(len(self.names) - self.wanted, len(self.names) // _EXACT_UP_TO))
            name = self._next_victims.pop()
            self.forget(name)
            self._controller.delete(name)
        created = self._create(self.wanted - len(self.names)) if len(self.names) < self.wanted else []
        names = [pod.name for pod in created]
        self.names.update(dict.fromkeys(names))
        self.starting.update(names)
        return created

    def forget(self, name: str) -> None:
        self.names.pop(name, None)
        self.starting.discard(name)

    def _victims(self, count: int) -> list[str]:
        """Return the pods that the ReplicaSet controller would delete first, with the very first at the end."""
        related = self._controller.server.pods_of(self._controller.ref)
        crowd = Counter(pod.node for pod in related.values() if not pod.terminating)
        gone = [name for name in self.names if name not in related]
        pods = [related[name] for name in self.names if name in related]
        pods.sort(key=lambda pod: pod.start_time or NOT_STARTED)
        pods.sort(key=lambda pod: (not pod.node, pod.unready, -_deletion_cost(pod), crowd[pod.node]))
        return [*(pod.name for pod in pods), *gone][-count:]


def _deletion_cost(pod: Pod) -> int:
    text = pod.annotations.get(DELETION_COST, "")
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,10}", text) else 0
