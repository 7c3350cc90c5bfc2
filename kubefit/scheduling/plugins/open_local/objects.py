"""Views of Open-Local's annotations and of its NodeLocalStorage kind."""

from typing import Literal

from kubefit.scheduling.objects.base import ApiObject, View
from kubefit.scheduling.objects.quantity import Quantity

NODE_STORAGE = "simon/node-local-storage"
POD_STORAGE = "simon/pod-local-storage"
PROVISIONERS = ("local.csi.aliyun.com", "yodaplugin.csi.alibabacloud.com")

_NOTHING = Quantity(0)


class GroupEntry(View, frozen=True):
    """A volume group in the node's annotation."""

    name: str
    capacity: Quantity
    requested: Quantity = _NOTHING


class DiskEntry(View, frozen=True):
    """A disk in the node's annotation."""

    capacity: Quantity
    media_type: str
    name: str = ""
    device: str = ""
    is_allocated: Literal["true", "false"] | bool = False


class NodeStorage(View, frozen=True):
    """A node's `simon/node-local-storage` annotation."""

    vgs: tuple[GroupEntry, ...] = ()
    devices: tuple[DiskEntry, ...] = ()


class VolumeEntry(View, frozen=True):
    """A volume in the pod's annotation."""

    size: Quantity
    kind: str = ""
    sc_name: str = ""


class PodStorage(View, frozen=True):
    """A pod's `simon/pod-local-storage` annotation."""

    volumes: tuple[VolumeEntry, ...] = ()


class GroupInfo(View, frozen=True):
    """A volume group in a NodeLocalStorage."""

    name: str
    allocatable: Quantity = _NOTHING
    available: Quantity | None = None


class DiskInfo(View, frozen=True):
    """A disk in a NodeLocalStorage."""

    name: str
    media_type: str = ""
    total: Quantity = _NOTHING


class MountPointInfo(View, frozen=True):
    """A mount point in a NodeLocalStorage."""

    name: str
    device: str = ""
    total: Quantity = _NOTHING


class StorageInfo(View, frozen=True):
    """The `nodeStorageInfo` of a NodeLocalStorage: all the storage that the node has."""

    volume_groups: tuple[GroupInfo, ...] = ()
    device_info: tuple[DiskInfo, ...] = ()
    mount_points: tuple[MountPointInfo, ...] = ()


class UsableNames(View, frozen=True):
    """The `filteredStorageInfo` of a NodeLocalStorage: the names of the storage that may be used."""

    volume_groups: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    mount_points: tuple[str, ...] = ()


class LocalStorageStatus(View, frozen=True):
    """The status of a NodeLocalStorage."""

    node_storage_info: StorageInfo = StorageInfo()
    filtered_storage_info: UsableNames = UsableNames()


class NodeLocalStorage(ApiObject, frozen=True):
    """An Open-Local NodeLocalStorage."""

    namespaced = False
    per_node = True

    status: LocalStorageStatus = LocalStorageStatus()
