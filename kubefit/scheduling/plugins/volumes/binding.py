"""Keeps a pod where its bound volumes can be reached, and where its waiting claims can get one."""

from itertools import product

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.framework import Binding, Cause, Cycle, Filter, FixedFilter, FixedScorer, Rejection, Scorer
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import View
from kubefit.scheduling.objects.volumes import (
    SELECTED_NODE,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.node_resources.strategy import Shape, ShapePoint
from kubefit.scheduling.plugins.volumes.capacity import Capacities, mean_score
from kubefit.scheduling.plugins.volumes.claims import PodClaims, VolumePlugin, volume_gone
from kubefit.scheduling.plugins.volumes.matching import (
    NO_VOLUME,
    OpenVolumes,
    VolumeChoice,
    bind,
    provision,
    reach,
    topology_at,
)
from kubefit.scheduling.text import exact_amount, listed
from kubefit.scheduling.versions import Behavior

_PREFER_EMPTY = (ShapePoint(0, 10), ShapePoint(100, 0))


class VolumeBindingArgs(View, frozen=True):
    """The args of VolumeBinding. `bindTimeoutSeconds` decides nothing."""

    shape: tuple[ShapePoint, ...] = ()

    def __post_init__(self) -> None:
        Shape(self.shape)


class VolumeBinding(VolumePlugin):
    """Kubernetes' plugin that matches a pod's claims with volumes."""

    name = "VolumeBinding"
    only_places = True
    Args = VolumeBindingArgs

    def __init__(self, args: VolumeBindingArgs) -> None:
        super().__init__(args)
        shape = Shape(args.shape or _PREFER_EMPTY)
        self._shape = np.array([shape.score_at(used) for used in range(101)])

    def pre_filter(self, cycle: Cycle) -> Rejection | None:
        claims, objects = cycle.state(PodClaims), cycle.cluster.objects
        unusable = (_unusable(claim) for claim in claims.found)
        unbound = (_unbound_immediate(claim, objects) for claim in claims.found)
        return claims.not_found() or next(filter(None, unusable), None) or next(filter(None, unbound), None)

    def filter(self, cycle: Cycle) -> Filter | None:
        # Binding a claim changes the cluster's objects, which ends the cycle. So within one, nothing here changes.
        faults = [*_bound_faults(cycle), *cycle.state(_ClaimBindings).faults()]
        faults = [(mask, rejection) for mask, rejection in faults if mask.any()]
        return FixedFilter(*_combinations(faults)) if faults else None

    def score(self, cycle: Cycle) -> Scorer | None:
        plan = cycle.state(_ClaimBindings)
        if not plan.waiting or not self.kubernetes.has("StorageCapacityScoring"):
            return None
        return FixedScorer(mean_score(plan.usage(), self._shape, len(cycle.cluster.nodes)))

    def reserve(self, cycle: Cycle, binding: Binding) -> None:
        plan = cycle.state(_ClaimBindings)
        for claim in plan.waiting:
            binding.objects += bind(claim, plan.volume_for(claim, binding.node))


def _unusable(claim: PersistentVolumeClaim) -> Rejection | None:
    if claim.status.phase == "Lost":
        return Rejection.final(reasons.CLAIM_LOST.format(claim.name, claim.spec.volume_name), volume_gone(claim))
    if claim.metadata.deletion_timestamp:
        cause = Cause(
            f"needs the claim {claim.name}, which is being deleted", f"Its claim {claim.name} is being deleted."
        )
        return Rejection.final(reasons.CLAIM_DELETED.format(claim.name), cause)
    return None


def _unbound_immediate(claim: PersistentVolumeClaim, objects: ObjectStore) -> Rejection | None:
    storage_class = objects.get(StorageClass, claim.class_name)
    if claim.is_bound or (storage_class and storage_class.waits_for_consumer and not claim.spec.volume_name):
        return None
    if claim.spec.volume_name:
        why = f"its binding to the volume {claim.spec.volume_name} is not complete"
    elif storage_class:
        why = f"the StorageClass {storage_class.name} has not given it one"
    else:
        why = f"there is no StorageClass {claim.class_name}" if claim.class_name else "it has no StorageClass"
    cause = Cause(f"waits for a volume for the claim {claim.name}", f"Its claim {claim.name} has no volume: {why}.")
    return Rejection.final(reasons.CLAIM_UNBOUND, cause)


def _bound_faults(cycle: Cycle) -> list[tuple[Mask, Rejection]]:
    nodes = cycle.cluster.nodes
    reached, ties = nodes.everywhere(), []
    faults = []
    for claim in cycle.state(PodClaims).found:
        volume = cycle.cluster.objects.get(PersistentVolume, claim.spec.volume_name) if claim.is_bound else None
        if claim.is_bound and volume is None:
            faults.append((reached.copy(), Rejection.final(reasons.VOLUME_MISSING, volume_gone(claim))))
            break
        if volume and (required := volume.spec.node_affinity.required) is not None:
            reached &= reach(volume, nodes)
            ties.append(str(required))
    where = listed(dict.fromkeys(ties))
    cause = Cause(f"is tied by its volume to nodes with {where}", f"Its volume is only on nodes with {where}.")
    is_old = cycle.cluster.kubernetes.has(Behavior.OLD_VOLUME_AFFINITY_REASON)
    reason = reasons.OLD_VOLUME_AFFINITY if is_old else reasons.VOLUME_AFFINITY
    return [*faults, (~reached, Rejection.final(reason, cause))]


def _combinations(faults: list[tuple[Mask, Rejection]]) -> list[tuple[Mask, Rejection]]:
    """Return every combination of the faults, the largest first, since a node reports all of its reasons at once."""
    sets = [
        [fault for fault, has in zip(faults, picks, strict=True) if has]
        for picks in product((1, 0), repeat=len(faults))
    ]
    return [
        (
            np.logical_and.reduce([mask for mask, _ in members]),
            members[0][1]._replace(reasons=tuple(rejection.reasons[0] for _, rejection in members)),
        )
        for members in sets[:-1]
    ]


class _ClaimBindings:
    """The volume that each waiting claim would take on every node, or whether one could be provisioned for it."""

    def __init__(self, cycle: Cycle) -> None:
        self._cluster = cluster = cycle.cluster
        self.waiting = sorted(
            (claim for claim in cycle.state(PodClaims).found if not claim.is_bound), key=lambda c: c.size
        )
        self._choices: dict[str, VolumeChoice] = {}
        self._selected = cluster.nodes.everywhere()
        for claim in self.waiting:
            if (selected := claim.metadata.annotations.get(SELECTED_NODE)) is not None:
                self._selected &= cluster.nodes.named([selected])
            elif choice := cluster.ledger(OpenVolumes).choice(claim, self._choices.values()):
                self._choices[claim.name] = choice

    def volume_for(self, claim: PersistentVolumeClaim, node: int) -> PersistentVolume:
        if (choice := self._choices.get(claim.name)) and choice.by_node[node] != NO_VOLUME:
            return choice.volumes[int(choice.by_node[node])]
        storage_class = self._class_of(claim)
        return provision(claim, storage_class, topology_at(self._cluster, node, storage_class))

    def usage(self) -> dict[str, Ints]:
        """Return what `mean_score` takes. On a node where any claim finds a volume, no other claim counts."""
        cluster = self._cluster
        usage: dict[str, Ints] = {}
        provisions_all = cluster.nodes.everywhere()
        for found_by in self._choices.values():
            provisions_all &= found_by.by_node == NO_VOLUME
        for claim in self.waiting:
            asked, size = usage.setdefault(claim.class_name, np.zeros((2, len(cluster.nodes)), dtype=np.int64))
            if choice := self._choices.get(claim.name):
                found = np.flatnonzero(choice.by_node != NO_VOLUME)
                asked[found] += claim.size
                size[found] += np.array(
                    [choice.volumes[index].size for index in choice.by_node[found].tolist()], np.int64
                )
            if (free := cluster.ledger(Capacities).free(cluster, claim)) is not None:
                asked[provisions_all] += claim.size
                size[provisions_all] = free[provisions_all]
        return usage

    def faults(self) -> list[tuple[Mask, Rejection]]:
        if not self.waiting:
            return []
        nodes = self._cluster.nodes
        no_volume, no_storage = ~self._selected, nodes.nowhere()
        blamed: dict[str, None] = {}
        # Claims that are already being provisioned come first. On each node, the first claim to fail decides.
        for claim in sorted(self.waiting, key=lambda waiting: SELECTED_NODE not in waiting.metadata.annotations):
            undecided = ~no_volume & ~no_storage
            if choice := self._choices.get(claim.name):
                undecided &= choice.by_node == NO_VOLUME
            storage_class = self._class_of(claim)
            allowed = nodes.matching(storage_class.allowed_nodes) if storage_class.allowed_nodes else nodes.everywhere()
            allowed &= storage_class.provisions
            no_volume |= undecided & ~allowed
            no_storage |= undecided & allowed & ~self._cluster.ledger(Capacities).covers(self._cluster, claim)
            if undecided.any():
                blamed[f"{claim.name} ({exact_amount('storage', claim.size)} of {claim.class_name})"] = None
        claims = listed(blamed or [claim.name for claim in self.waiting])
        unmatched = Cause(
            f"finds no volume for the claim {claims}", f"No volume is free, or can be made, for {claims}."
        )
        too_large = Cause("is short of storage", f"The storage driver reports too little capacity for {claims}.")
        return [
            (no_volume, Rejection.final(reasons.NO_VOLUME, unmatched)),
            (no_storage, Rejection.final(reasons.NO_STORAGE, too_large)),
        ]

    def _class_of(self, claim: PersistentVolumeClaim) -> StorageClass:
        return self._cluster.objects.get(StorageClass, claim.class_name) or StorageClass()
