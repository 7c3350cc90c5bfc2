"""What a pod asks for that the simulation leaves out."""

from collections.abc import Iterator

from scheduling.framework.diagnosis import listed
from scheduling.framework.profile import Profiles
from scheduling.object_store import ObjectStore
from scheduling.objects.pod import Pod
from scheduling.objects.pod_spec import DEFAULT_SCHEDULER
from scheduling.plugins.registry import device_plugins_for


def left_out(pod: Pod, profiles: Profiles, objects: ObjectStore) -> Iterator[str]:
    spec, profile = pod.template.spec, profiles.of(pod)
    if spec.resource_claims:
        claims = listed(claim.name for claim in spec.resource_claims)
        yield f"Its resource claims ({claims}) need dynamic resource allocation (DRA), and it is placed without them."
    if not profiles.knows(spec.scheduler_name):
        name = spec.scheduler_name or DEFAULT_SCHEDULER
        yield f"Its scheduler, {name}, is unknown here, so it is placed by the profile {profile.name}."
    for plugin in device_plugins_for(pod):
        yield from plugin.unapplied_rules(pod, objects)
        if plugin.name in profile.plugins:
            continue
        if demand := plugin.demand(pod) or (spec.volumes and plugin.demand_by_claims(pod, objects)):
            yield f"It asks for {demand}, and is placed without that: the scheduler has no {plugin.name} plugin."


def doubts_about(pod: Pod, profiles: Profiles) -> Iterator[str]:
    running = profiles.of(pod).plugins
    return (doubt for plugin in device_plugins_for(pod) if plugin.name in running for doubt in plugin.doubts(pod))
