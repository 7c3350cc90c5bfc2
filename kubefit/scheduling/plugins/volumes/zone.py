"""Keeps a pod in the zone that its bound volumes are labelled with."""

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.framework import Cause, Cycle, Filter, FixedFilter, Rejection
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.node import BETA_REGION, BETA_ZONE, REGION, ZONE
from kubefit.scheduling.objects.selectors import Requirement
from kubefit.scheduling.objects.volumes import PersistentVolume
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.volumes.claims import PodClaims, VolumePlugin, volume_gone

_CURRENT_KEY = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}


class VolumeZone(VolumePlugin):
    """Kubernetes' plugin for the zone and region labels of volumes."""

    name = "VolumeZone"
    only_places = True

    def pre_filter(self, cycle: Cycle) -> Rejection | None:
        claims = cycle.state(PodClaims)
        for claim in claims.found:
            name = claim.spec.volume_name
            if name and not cycle.cluster.objects.get(PersistentVolume, name):
                return Rejection.final(reasons.VOLUME_NOT_FOUND.format(name), volume_gone(claim))
        return claims.not_found()

    def filter(self, cycle: Cycle) -> Filter | None:
        cluster = cycle.cluster
        volumes = (
            cluster.objects.get(PersistentVolume, claim.spec.volume_name) for claim in cycle.state(PodClaims).found
        )
        verdicts = [
            _verdict(cluster.nodes, volume, key, values)
            for volume in filter(None, volumes)
            for key, label in volume.metadata.labels.items()
            if key in _CURRENT_KEY and all(values := tuple(value.strip() for value in label.split("__")))
        ]
        return FixedFilter(*verdicts) if verdicts else None


def _verdict(nodes: NodeTable, volume: PersistentVolume, key: str, values: tuple[str, ...]) -> tuple[Mask, Rejection]:
    own, current, wanted = nodes.label(key), nodes.label(_CURRENT_KEY[key]), Requirement(key, "In", values)
    inside = own.matching(wanted) | (~own.has_key & current.matching(wanted))
    where = " or ".join(values)
    cause = Cause(f"is tied by its volume to {where}", f"Its volume {volume.name} is in {where}.")
    return nodes.derived(_zoned) & ~inside, Rejection.final(reasons.VOLUME_ZONE, cause)


def _zoned(nodes: NodeTable) -> Mask:
    """Return the nodes with a zone or region label. One with neither is taken to be in a single-zone cluster."""
    mask = nodes.nowhere()
    for key in _CURRENT_KEY:
        mask |= nodes.label(key).has_key
    return mask
