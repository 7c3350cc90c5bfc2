"""Finds what a pod asks for that kubefit does not simulate."""

from collections.abc import Iterator

from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_spec import DEFAULT_SCHEDULER
from kubefit.scheduling.plugins.dynamic_resources import DynamicResources
from kubefit.scheduling.plugins.dynamic_resources.notices import notices_of_claims
from kubefit.scheduling.plugins.dynamic_resources.objects import DeviceClass
from kubefit.simulator import devices
from kubefit.simulator.admission.gang_keys import VOLCANO
from kubefit.simulator.api_server import ApiServer


def notices_about(pod: Pod, profiles: Profiles, server: ApiServer) -> Iterator[Notice]:
    """Yield the notices about a pod that is about to be scheduled, including those of plugins."""
    spec, profile = pod.template.spec, profiles.of(pod)
    if spec.resource_claims or server.cluster.objects.has(DeviceClass):
        enabled = any(plugin.name == DynamicResources.name for plugin in profile.at["filter"])
        yield from notices_of_claims(pod, server.cluster.objects, server.cluster.kubernetes, enabled)
    if spec.scheduler_name == VOLCANO and not profiles.knows(VOLCANO):
        yield Notice("scheduler", f"Volcano's pods are scored by the profile {profile.name}. It may pick other nodes.")
    elif not profiles.knows(spec.scheduler_name):
        name = spec.scheduler_name or DEFAULT_SCHEDULER
        message = f"Its scheduler, {name}, is unknown here, so it is placed by the profile {profile.name}."
        yield Notice(pod.workload, message, unmodelled=True)
    for message in server.snapshot.unread.get(pod.workload, ()):
        yield Notice(pod.workload, message, unmodelled=True)
    yield from devices.pod_notices(pod, server.cluster.objects, profile.plugins)
