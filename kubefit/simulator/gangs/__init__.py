"""Reads the gangs of each system. simulator/control_plane/gangs.py places them, all in the same way."""

from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.coscheduling import SCHEDULER, Coscheduling
from kubefit.scheduling.plugins.koordinator import names as koordinator
from kubefit.scheduling.plugins.koordinator.reservation.plugin import ReservationPlugin
from kubefit.simulator.admission import gang_keys as keys
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.gangs.coscheduling import CoschedulingGang, KoordinatorGang, has_pod_group
from kubefit.simulator.gangs.gang import Gang, Memory
from kubefit.simulator.gangs.kubernetes import KubernetesGang, schedules_gangs
from kubefit.simulator.gangs.membership import gang_of
from kubefit.simulator.gangs.volcano import VolcanoGang


def read_gang(server: ApiServer, profiles: Profiles, memory: Memory, pod: Pod) -> Gang | None:
    """Return a pod's gang, or None if it names none or its scheduler does not heed that."""
    ref = gang_of(pod)
    if ref is None:
        return None
    if ref.source in ("podGroup", "workloadRef"):
        return KubernetesGang(server, memory, ref, pod) if schedules_gangs(server.cluster.kubernetes) else None
    if pod.template.spec.scheduler_name == keys.VOLCANO:
        return VolcanoGang(server, memory, ref, pod)
    profile = profiles.of(pod)
    if Coscheduling.name not in profile.plugins and ref.source != "operator":
        return None
    # The two plugins have one name. Koordinator's is known by its company, or by keys that only it reads.
    is_koordinator = profile.name == koordinator.SCHEDULER or (
        ReservationPlugin.name in profile.plugins and profile.name != SCHEDULER
    )
    if is_koordinator or not has_pod_group(ref, pod):
        return KoordinatorGang(server, memory, ref, pod)
    return CoschedulingGang(server, memory, ref, pod)
