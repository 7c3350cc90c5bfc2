"""Giving pods their new size: where they are if there is room, and otherwise wherever the scheduler finds some."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from dataclasses import replace as replace_template
from random import Random
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from scheduling import kernels
from scheduling.framework import Cycle
from scheduling.framework.diagnosis import Failure
from scheduling.framework.profile import Profile, Profiles
from scheduling.framework.scheduler import Outcome, Scheduler
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.objects.quantity import CPU, MEMORY
from scheduling.objects.volumes import PersistentVolumeClaim
from scheduling.plugins.registry import device_plugins
from simulator.controllers.api_server import without_allocations
from simulator.controllers.arrival import amounts_of, in_arrival_order
from simulator.controllers.control_plane import ControlPlane
from simulator.emulators.question import finishing

T = TypeVar("T")

_PODS_BETWEEN_REPORTS = 32
_HAND_OUT_CPU_AND_MEMORY = ("NodeNUMAResource", "Reservation")
_PLACEMENT_RULES = frozenset(
    {
        "InterPodAffinity",
        "NodeAffinity",
        "NodeName",
        "NodeUnschedulable",
        "NodeVolumeLimits",
        "PodTopologySpread",
        "TaintToleration",
        "VolumeBinding",
        "VolumeRestrictions",
        "VolumeZone",
    }
)
"""They decide where a pod goes, and have no say over one that is there: a pod on a cordoned node may still grow."""


@dataclass(eq=False)
class Resize:
    old: Pod
    """As it was when the question began."""
    new: Pod
    """Without a node or devices."""
    has_new_rules: bool = False
    """Then it may stay only on a node that meets them."""
    done: bool = False
    failure: Failure | None = None


class Resizer:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._server = plane, plane.server
        self._kubelet = Scheduler(plane.server.cluster, _room_only(plane.settings.profiles), plane.settings.seed)
        self._progress = plane.progress
        self._tried = self._done = self._total = 0
        self._failures: dict[PodTemplate, Failure] = {}
        """Of this round. Looking one up takes as long as the workload has pending pods, and alike pods fail alike."""

    def run(self, resizes: list[Resize]) -> None:
        """Pods that shrink go first, and all that can stay do so before any that moves takes their room."""
        plane, cluster = self._plane, self._server.cluster
        self._total = len(resizes)
        kernels.expect(len(resizes), len(cluster.nodes))
        by_pod = {each.new: each for each in resizes}
        arrived = in_arrival_order(list(by_pod), plane.settings.order, cluster, Random(f"resize {plane.settings.seed}"))
        queue = [by_pod[pod] for pod in sorted(arrived, key=plane.scheduler.sort_key)]
        plane.progress = None
        for each in sorted(queue, key=_frees_nothing):
            self._try(each, may_move=False)
        # A pod that moves leaves room behind, perhaps for one that was turned down before.
        while queue := [each for each in queue if not each.done]:
            self._failures.clear()
            if not sum(self._try(each, may_move=True) for each in queue):
                break
        plane.progress = finishing(self._progress)

    def _try(self, resize: Resize, *, may_move: bool) -> bool:
        self._tried += 1
        if self._progress and not self._tried % _PODS_BETWEEN_REPORTS:
            self._progress(self._done, self._total)
        # It may have been preempted since, by a pod that grew.
        current = self._server.pods_of(resize.old.workload).get(resize.old.name)
        if current is None:
            return False
        if refusal := self._server.resize_refusal(current, resize.new):
            resize.failure = refusal
        else:
            resize.done = self._stay(current, resize) or (may_move and self._move(current, resize))
        self._done += resize.done
        return resize.done

    def _stay(self, current: Pod, resize: Resize) -> bool:
        cluster = self._server.cluster
        node = cluster.nodes.position.get(current.node)
        if node is None:
            return False
        cluster.remove_pod(current)
        new = replace(resize.new, only_node="", uid=current.uid, start_time=current.start_time)
        scheduler = self._plane.scheduler if resize.has_new_rules else self._kubelet
        unchanged = not resize.has_new_rules and current.template.requests == new.template.requests
        outcome = None if unchanged and _asks_the_same(current, new) else scheduler.schedule_on(new, current.node)
        if outcome is not None:
            cluster.remove_pod(outcome.pod)
        elif (
            resize.has_new_rules
            or _grows(current, new)
            or (not unchanged and self._has_barred_size(current, new, node))
        ):
            cluster.add_pod(current, node)
            return False
        # A pod that does not grow needs no room, even on a node that is overcommitted.
        outcome = _with_devices_of(current, outcome or Outcome(_unchecked(current, new)))
        cluster.add_pod(outcome.pod, node)
        self._server.swap(current, outcome.pod)
        self._plane.audit(outcome.pod)
        self._plane.record(outcome)
        return True

    def _has_barred_size(self, current: Pod, new: Pod, node: int) -> bool:
        """Whether a device plugin refuses the smaller size however much is free, as it does half a pinned CPU."""

        def is_barred(pod: Pod) -> bool:
            cycle = Cycle(self._server.cluster, self._kubelet.profiles.of(pod), pod, Random(0))
            rejecting = (each for plugin, each in cycle.filters if plugin.name in devices and each.rejected[node])
            return any(not why.resolvable for each in rejecting for why, _ in each.rejections(np.array([node])))

        devices = {plugin.name for plugin in device_plugins()}
        return is_barred(new) and not is_barred(without_allocations(current))

    def _move(self, current: Pod, resize: Resize) -> bool:
        server, cluster, new = self._server, self._server.cluster, resize.new
        node = cluster.nodes.position.get(current.node)
        claims = [cluster.objects.get(PersistentVolumeClaim, name, new.namespace) for name in new.claim_names]
        if node is not None:
            cluster.remove_pod(current)
        server.swap(current, new)
        server.prepare_volumes(new)
        self._plane.schedule(new.workload, [new])
        if server.pods_of(new.workload)[new.name].node:
            return True
        if new.template not in self._failures or new.only_node:
            attempts = self._plane.waiting(new.workload)
            self._failures[new.template] = next(each.failure for each in attempts if each.pod is new)
        resize.failure = self._failures[new.template]
        server.swap(new, current)
        for claim in filter(None, claims):
            cluster.put(claim)
        if node is not None:
            cluster.add_pod(current, node)
        return False


def _room_only(profiles: Profiles) -> Profiles:
    def reduced(profile: Profile) -> Profile:
        rules = tuple(plugin for name, plugin in profile.plugins.items() if name in _PLACEMENT_RULES)
        return Profile(profile.name, profile.without(rules), profile.weights)

    return Profiles({name: reduced(profile) for name, profile in profiles.by_name.items()})


def _grows(old: Pod, new: Pod) -> bool:
    held = amounts_of(old)
    return any(asked > held.get(name, 0) for name, asked in amounts_of(new).items()) or not (
        set(new.template.host_ports) <= set(old.template.host_ports)
    )


def _frees_nothing(resize: Resize) -> tuple[bool, bool]:
    """Sorts those that only shrink first, and then those that shrink in something."""
    return _grows(resize.old, resize.new), not _grows(resize.new, resize.old)


def _asks_the_same(old: Pod, new: Pod, *, but: Collection[str] = ()) -> bool:
    def demands(pod: Pod) -> tuple[object, ...]:
        amounts = {name: each for name, each in amounts_of(pod).items() if name not in but}
        return amounts, without_allocations(pod).annotations, pod.template.host_ports

    return demands(old) == demands(new)


def _unchecked(old: Pod, new: Pod) -> Pod:
    """A pod that stays though the scheduler gave it nothing goes on holding the CPUs and devices that it still uses."""
    used = (plugin for plugin in device_plugins() if plugin.name in _HAND_OUT_CPU_AND_MEMORY or plugin.demand(new))
    written = {key for plugin in used for key in plugin.writes} if old.annotations else set()
    annotations = _overlaid(new.annotations, old.annotations, written) if written else new.annotations
    return replace(new, node=old.node, annotations=annotations)


def _with_devices_of(old: Pod, outcome: Outcome) -> Outcome:
    """A pod that stays keeps the very devices that it has, unless it now asks for others."""
    pod = outcome.pod
    if not (old.annotations or old.holdings or outcome.annotations) or not _asks_the_same(old, pod, but=(CPU, MEMORY)):
        return outcome
    resized = old.template.requests != pod.template.requests
    if resized and any(plugin.unsettles_devices(old, pod) for plugin in device_plugins()):
        return outcome
    keeping = [plugin for plugin in device_plugins() if not (resized and plugin.name in _HAND_OUT_CPU_AND_MEMORY)]
    written, names = {key for plugin in keeping for key in plugin.writes}, {plugin.name for plugin in keeping}
    labels = _overlaid(pod.template.labels, old.template.labels, written)
    kept = replace(
        pod,
        template=pod.template if labels == pod.template.labels else replace_template(pod.template, labels=labels),
        annotations=_overlaid(pod.annotations, old.annotations, written),
        holdings=_overlaid(pod.holdings or {}, old.holdings or {}, names) or None,
    )
    return replace(outcome, pod=kept, annotations=_overlaid(outcome.annotations or {}, old.annotations, written))


def _overlaid(new: Mapping[str, T], old: Mapping[str, T], keys: set[str]) -> dict[str, T]:
    """`new`, with these keys as `old` has or lacks them."""
    return {key: each for key, each in new.items() if key not in keys} | {key: old[key] for key in old if key in keys}
