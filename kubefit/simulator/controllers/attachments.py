"""Finds pods that have a node and cannot start there, because their disk is attached to another node.

The scheduler does not check this. The attach-detach controller does, and reports a Multi-Attach error.
"""

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.volumes import CSIDriver, PersistentVolume, PersistentVolumeClaim
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.api_server import ApiServer


def attached_elsewhere(server: ApiServer, workload: Workload) -> dict[str, str]:
    """Return the names of the workload's pods that cannot start, each with the claim that it waits for."""
    blocked: dict[str, str] = {}
    cluster, namespace = server.cluster, workload.namespace
    sources = (volume.persistent_volume_claim for volume in workload.spec.template.spec.volumes)
    for claim in (source.claim_name for source in sources if source):
        if not _attaches_to_one_node(claim, namespace, cluster.objects):
            continue
        users = [
            pod
            for pod in server.pods_in(namespace)
            if pod.template.spec.volumes and pod.node in cluster.nodes.position and claim in pod.claim_names
        ]
        running = {pod.node for pod in users if not pod.unready and server.was_on_its_node(pod)}
        holders = running or {pod.node for pod in users[:1]}
        blocked |= {pod.name: claim for pod in users if pod.workload == workload.ref and pod.node not in holders}
    return blocked


def multi_attach(claim: str) -> Failure:
    detail = (
        f"Its claim {claim} is ReadWriteOnce and attached to another node, so a pod that has a node never starts. "
        "One replica with the strategy Recreate avoids that, and so does an affinity that keeps the pods together."
    )
    cause = Cause(f"waits on Multi-Attach for the claim {claim}", detail)
    return Failure.before_filters(f'Multi-Attach error for the volume of the claim "{claim}"', cause)


def _attaches_to_one_node(name: str, namespace: str, objects: ObjectStore) -> bool:
    claim = objects.get(PersistentVolumeClaim, name, namespace)
    volume = objects.get(PersistentVolume, claim.spec.volume_name) if claim else None
    if volume is None or volume.spec.csi is None or volume.spec.access_modes != ("ReadWriteOnce",):
        return False
    driver = objects.get(CSIDriver, volume.spec.csi.driver)
    return driver is None or driver.spec.attach_required
