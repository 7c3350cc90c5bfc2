"""Resizes a pod on its node, as the kubelet and the device plugins would allow."""

from collections.abc import Collection, Mapping
from dataclasses import replace as replace_template
from random import Random
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.framework.devices import Detection, PodLifecycle
from kubefit.scheduling.framework.profile import Profile, Profiles
from kubefit.scheduling.framework.scheduler import Outcome, Scheduler
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import CPU, MEMORY
from kubefit.simulator import devices
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.devices import amounts_of, plugins_with

T = TypeVar("T")


def without_placement_rules(profiles: Profiles) -> Profiles:
    """Return the profiles with only the plugins that look at room. A pod on a cordoned node may still grow."""

    def reduced(profile: Profile) -> Profile:
        rules = tuple(plugin for plugin in profile.plugins.values() if plugin.only_places)
        return Profile(profile.name, profile.without(rules), profile.weights, profile.kubernetes)

    return Profiles({name: reduced(profile) for name, profile in profiles.by_name.items()})


def resize_on_node(
    server: ApiServer, scheduler: Scheduler, current: Pod, new: Pod, has_new_rules: bool
) -> Outcome | None:
    """Put `new` in the place of `current`, if the scheduler accepts it there. Otherwise change nothing."""
    cluster = server.cluster
    node = cluster.nodes.position.get(current.node)
    if node is None:
        return None
    cluster.remove_pod(current)
    new = replace(new, only_node="", uid=current.uid, start_time=current.start_time)
    unchanged = not has_new_rules and current.template.requests == new.template.requests
    outcome = None if unchanged and _asks_the_same(current, new) else scheduler.schedule_on(new, current.node)
    if outcome is not None:
        cluster.remove_pod(outcome.pod)
    elif has_new_rules or grows(current, new) or (not unchanged and _has_barred_size(scheduler, current, new, node)):
        cluster.add_pod(current, node)
        return None
    # A pod that does not grow needs no room, even on a node that is overcommitted.
    outcome = _with_devices_of(current, outcome or Outcome(_unchecked(current, new)))
    cluster.add_pod(outcome.pod, node)
    server.swap(current, outcome.pod)
    return outcome


def _has_barred_size(scheduler: Scheduler, current: Pod, new: Pod, node: int) -> bool:
    """Return True if a device plugin refuses the smaller size however much is free, such as half a pinned CPU."""

    def is_barred(pod: Pod) -> bool:
        cycle = Cycle(scheduler.cluster, scheduler.profiles.of(pod), pod, Random(0))
        rejecting = (rule for plugin, rule in cycle.filters if isinstance(plugin, PodLifecycle) and rule.rejected[node])
        return any(not why.resolvable for rule in rejecting for why, _ in rule.rejections(np.array([node])))

    return is_barred(new) and not is_barred(devices.without_allocations(current))


def grows(old: Pod, new: Pod) -> bool:
    """Return True if the new pod needs anything that the old one does not hold."""
    held = amounts_of(old)
    return any(asked > held.get(name, 0) for name, asked in amounts_of(new).items()) or not (
        set(new.template.host_ports) <= set(old.template.host_ports)
    )


def _asks_the_same(old: Pod, new: Pod, *, but: Collection[str] = ()) -> bool:
    def demands(pod: Pod) -> tuple[object, ...]:
        amounts = {name: asked for name, asked in amounts_of(pod).items() if name not in but}
        return amounts, devices.without_allocations(pod).annotations, pod.template.host_ports

    return demands(old) == demands(new)


def _unchecked(old: Pod, new: Pod) -> Pod:
    """Return `new` on the old node without a new allocation. It keeps the CPUs and devices that it still uses."""
    asked = {plugin.name for plugin in plugins_with(Detection) if plugin.demand(new)}
    used = (plugin for plugin in plugins_with(PodLifecycle) if plugin.allocates_cpu_and_memory or plugin.name in asked)
    written = {key for plugin in used for key in plugin.writes} if old.annotations else set()
    annotations = _overlaid(new.annotations, old.annotations, written) if written else new.annotations
    return replace(new, node=old.node, annotations=annotations)


def _with_devices_of(old: Pod, outcome: Outcome) -> Outcome:
    """Return the outcome with the old pod's devices, unless the resized pod asks for others."""
    pod = outcome.pod
    if not (old.annotations or old.holdings or outcome.annotations) or not _asks_the_same(old, pod, but=(CPU, MEMORY)):
        return outcome
    resized = old.template.requests != pod.template.requests
    if resized and any(plugin.moves_devices(old, pod) for plugin in plugins_with(PodLifecycle)):
        return outcome
    keeping = [plugin for plugin in plugins_with(PodLifecycle) if not (resized and plugin.allocates_cpu_and_memory)]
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
    """Return `new` with these keys taken from `old`, or dropped where `old` lacks them."""
    return {key: value for key, value in new.items() if key not in keys} | {key: old[key] for key in old if key in keys}
