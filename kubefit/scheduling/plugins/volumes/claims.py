"""Looks up a pod's claims for the volume plugins, and rejects the pod if one cannot be used."""

from collections.abc import Hashable, Iterable

from kubefit.scheduling.framework import Cause, Cycle, Plugin, Rejection
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.holders import Holders


class VolumePlugin(Plugin):
    """The base of the volume plugins, which skip pods without volumes."""

    sizing = Sizing.NOWHERE

    def pods_seen(self, cycle: Cycle) -> int | None:
        return cycle.cluster.version if cycle.template.spec.volumes else None

    def applies(self, cycle: Cycle) -> bool:
        volumes = cycle.template.spec.volumes
        if volumes and any(volume.ephemeral for volume in volumes):
            cycle.reusable = False  # Such a claim is named after its pod.
        return bool(volumes)


class PodClaims:
    """The cycle state with the pod's claims: those that were found, and the names of those that are missing."""

    def __init__(self, cycle: Cycle) -> None:
        objects, namespace = cycle.cluster.objects, cycle.template.namespace
        by_name = {name: objects.get(PersistentVolumeClaim, name, namespace) for name in cycle.pod.claim_names}
        self.found = [claim for claim in by_name.values() if claim]
        self.missing = [name for name, claim in by_name.items() if not claim]

    def not_found(self) -> Rejection | None:
        if not self.missing:
            return None
        name = self.missing[0]
        cause = Cause(f"needs the claim {name}, which does not exist", f"There is no PersistentVolumeClaim {name}.")
        return Rejection.final(reasons.CLAIM_NOT_FOUND.format(name), cause)


def volume_gone(claim: PersistentVolumeClaim) -> Cause:
    volume = claim.spec.volume_name
    detail = f"Its claim {claim.name} is bound to the PersistentVolume {volume}, which does not exist."
    return Cause(f"needs the volume {volume}, which does not exist", detail)


class ClaimHolders(Holders):
    """A ledger of the nodes on which each claim is in use."""

    def held_by(self, pod: Pod) -> Iterable[Hashable]:
        return [(pod.namespace, name) for name in pod.claim_names] if pod.template.spec.volumes else ()
