"""Keeps cycles for later pods, since building one costs as much as placing dozens of replicas."""

from random import Random

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.cycle import Cycle
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.pod import Pod, PodTemplate

_MOST_NODES_KEPT = 8_000_000
"""The limit on kept cycles multiplied by nodes. A cycle takes about 30 bytes a node."""


class CycleCache:
    """The last pod's cycle, and one for each template whose pods come between those of others."""

    def __init__(self, cluster: Cluster, profiles: Profiles, random: Random) -> None:
        self._cluster, self._profiles, self._random = cluster, profiles, random
        self.last: Cycle | None = None
        self._met: set[PodTemplate] = set()
        self._interleaved: set[PodTemplate] = set()
        self._kept: dict[PodTemplate, Cycle] = {}
        self._other_changes = cluster.other_changes

    def reuse(self, pod: Pod) -> Cycle | None:
        """Return a cycle that says of this pod what a new one would, if there is one."""
        last = self.last
        if last is not None and (pod.template is last.template or not self._interleaved) and last.resume(pod):
            return last
        if self._other_changes != self._cluster.other_changes:
            self._other_changes = self._cluster.other_changes
            self._kept.clear()
        kept = self._kept.pop(pod.template, None)
        if kept is not None and kept.take_up(pod):
            return self._switch_to(kept)
        return last if last is not None and last.template not in self._interleaved and last.resume(pod) else None

    def build(self, pod: Pod) -> Cycle:
        # Most templates never come back, and keeping their cycles would only cost memory.
        (self._interleaved if pod.template in self._met else self._met).add(pod.template)
        return self._switch_to(Cycle(self._cluster, self._profiles.of(pod), pod, self._random))

    def _switch_to(self, cycle: Cycle) -> Cycle:
        last, self.last = self.last, cycle
        if last is not None and last.template in self._interleaved and last.template is not cycle.template:
            if len(self._kept) * len(cycle.feasible) > _MOST_NODES_KEPT:
                del self._kept[next(iter(self._kept))]
            if last.set_aside():
                self._kept[last.template] = last
        return cycle
