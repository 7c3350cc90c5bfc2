"""Places a pod's volumes on one node's storage, and scores the result."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.plugins.open_local.demand import LVM, MEDIA, LocalVolume
from kubefit.scheduling.plugins.open_local.objects import NODE_STORAGE
from kubefit.scheduling.text import exact_amount, listed


class Store(NamedTuple):
    """A volume group, or a disk, which is taken whole."""

    name: str
    medium: str
    capacity: int


class VolumeShare(NamedTuple):
    """The part of a volume group or disk that one volume takes."""

    store: int
    taken: int
    """The volume's size in a group, and 1 on a disk."""


class Storage(NamedTuple):
    """One node's volume groups and disks, and their use."""

    stores: tuple[Store, ...]
    used: tuple[int, ...]
    """The bytes used of each group, and the number of volumes on each disk."""

    def charged(self, shares: Iterable[VolumeShare], sign: int = 1) -> "Storage":
        used = list(self.used)
        for store, taken in shares:
            used[store] += sign * taken
        return Storage(self.stores, tuple(used))

    def of_medium(self, medium: str) -> list[int]:
        return [index for index, store in enumerate(self.stores) if store.medium == medium]


Shares = tuple[VolumeShare, ...]
"""A pod's shares, in the order of its volumes."""

_NO_STORAGE = Rejection.final(
    "node(s) had no local storage",
    Cause(
        "finds no local storage",
        f"It asks for Open-Local volumes, and some nodes have neither a NodeLocalStorage nor {NODE_STORAGE}.",
    ),
)


def place(volumes: Sequence[LocalVolume], storage: Storage | None) -> Shares | Rejection:
    if storage is None:
        return _NO_STORAGE
    shares: dict[int, VolumeShare] = {}
    rejection = _place_in_groups(volumes, storage, shares)
    for medium in MEDIA:
        rejection = rejection or _place_on_disks(volumes, medium, storage, shares)
    return rejection or tuple(shares[index] for index in range(len(volumes)))


def raw_score(volumes: Sequence[LocalVolume], storage: Storage | None) -> int:
    """Score up to 10 for how much of its groups the pod takes, and up to 10 for how well it fills its disks."""
    shares = place(volumes, storage)
    if storage is None or isinstance(shares, Rejection):
        return 0
    filled: dict[int, Fraction] = {}
    for volume, share in zip(volumes, shares, strict=True):
        part = Fraction(volume.size, storage.stores[share.store].capacity or 1)
        filled[share.store] = filled.get(share.store, 0) + part
    groups = [part for store, part in filled.items() if storage.stores[store].medium == LVM]
    disks = [part for store, part in filled.items() if storage.stores[store].medium != LVM]
    return sum(10 * sum(parts) // len(parts) for parts in (groups, disks) if parts)


def _place_in_groups(
    volumes: Sequence[LocalVolume], storage: Storage, shares: dict[int, VolumeShare]
) -> Rejection | None:
    """Place the LVM volumes, first those that name a group. The others take the tightest group that holds them."""
    free = {index: storage.stores[index].capacity - storage.used[index] for index in storage.of_medium(LVM)}
    wanted = [(index, volume) for index, volume in enumerate(volumes) if volume.medium == LVM]
    for index, (size, _, name) in sorted(wanted, key=lambda pair: not pair[1].group):
        groups = [group for group in free if name in ("", storage.stores[group].name)]
        if not groups:
            what = f"the volume group {name}" if name else "a volume group"
            cause = Cause(f"needs {what}", f"Its volumes need {what}, which some nodes lack.")
            return Rejection.final(f"not LVM named {name}" if name else "not LVM on node {node}", cause)
        roomy = [group for group in groups if free[group] >= size]
        if not roomy:
            roomiest = max(groups, key=free.__getitem__)
            capacity = storage.stores[roomiest].capacity
            figures = f"requested {_size(size)}, used {_size(capacity - free[roomiest])}, capacity {_size(capacity)}"
            detail = f"Each pod asks for {_sizes(volume for _, volume in wanted)} of LVM storage, more than is free."
            return Rejection.curable(f"Insufficient LVM storage, {figures}", Cause("is short of LVM storage", detail))
        shares[index] = VolumeShare(min(roomy, key=free.__getitem__), size)
        free[shares[index].store] -= size
    return None


def _place_on_disks(
    volumes: Sequence[LocalVolume], medium: str, storage: Storage, shares: dict[int, VolumeShare]
) -> Rejection | None:
    """Give each volume, from the smallest up, the smallest free disk that holds it."""
    wanted = sorted((volume.size, index) for index, volume in enumerate(volumes) if volume.medium == medium)
    free = sorted((storage.stores[disk].capacity, disk) for disk in storage.of_medium(medium) if not storage.used[disk])
    rising = iter(free)
    for size, index in wanted:
        disk = next((disk for capacity, disk in rising if capacity >= size), None)
        if disk is None:
            disks = len(storage.stores) - len(storage.of_medium(LVM))
            figures = f"requested {len(wanted)}, available {len(free)}, capacity {disks}"
            sizes = _sizes(volumes[index] for _, index in wanted)
            detail = f"Each pod needs a whole {medium.upper()} for each of its volumes ({sizes}), and too few are free."
            cause = Cause(f"is short of {medium.upper()} disks", detail)
            return Rejection.curable(f"Insufficient Device storage, {figures}", cause)
        shares[index] = VolumeShare(disk, 1)
    return None


def _size(size: int) -> str:
    return str(Quantity(size * 1000, binary=True))


def _sizes(volumes: Iterable[LocalVolume]) -> str:
    return listed(exact_amount("storage", volume.size) for volume in volumes)
