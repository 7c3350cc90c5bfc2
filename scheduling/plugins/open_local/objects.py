"""Open-Local's annotations and its custom kind, as they are written."""

from typing import Literal

from scheduling.objects.base import ApiObject, View
from scheduling.objects.quantity import Quantity

NODE_STORAGE = "simon/node-local-storage"
POD_STORAGE = "simon/pod-local-storage"
PROVISIONERS = ("local.csi.aliyun.com", "yodaplugin.csi.alibabacloud.com")

_NOTHING = Quantity(0)


class GroupEntry(View, frozen=True):
    name: str
    capacity: Quantity
    requested: Quantity = _NOTHING


class DiskEntry(View, frozen=True):
    capacity: Quantity
    media_type: str
    name: str = ""
    device: str = ""
    is_allocated: Literal["true", "false"] | bool = False


class NodeStorage(View, frozen=True):
    """The node's annotation."""

    vgs: tuple[GroupEntry, ...] = ()
    devices: tuple[DiskEntry, ...] = ()


class VolumeEntry(View, frozen=True):
    size: Quantity
    kind: str = ""
    sc_name: str = ""


class PodStorage(View, frozen=True):
    """The pod's annotation."""

    volumes: tuple[VolumeEntry, ...] = ()


class GroupInfo(View, frozen=True):
    name: str
    allocatable: Quantity = _NOTHING
    available: Quantity | None = None


class DeviceInfo(View, frozen=True):
    name: str
    media_type: str = ""
    total: Quantity = _NOTHING


class MountPointInfo(View, frozen=True):
    name: str
    device: str = ""
    total: Quantity = _NOTHING


class StorageInfo(View, frozen=True):
    volume_groups: tuple[GroupInfo, ...] = ()
    device_info: tuple[DeviceInfo, ...] = ()
    mount_points: tuple[MountPointInfo, ...] = ()


class UsableNames(View, frozen=True):
    volume_groups: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    mount_points: tuple[str, ...] = ()


class LocalStorageStatus(View, frozen=True):
    node_storage_info: StorageInfo = StorageInfo()
    filtered_storage_info: UsableNames = UsableNames()


class NodeLocalStorage(ApiObject, frozen=True):
    namespaced = False
    per_node = True

    status: LocalStorageStatus = LocalStorageStatus()
