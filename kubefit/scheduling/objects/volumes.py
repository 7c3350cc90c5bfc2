"""Pod volumes, claims, and the storage objects behind them."""

from typing import Literal

import msgspec

from kubefit.scheduling.objects.base import ApiObject, Count, Labels, Metadata, View
from kubefit.scheduling.objects.quantity import Quantity, ResourceList
from kubefit.scheduling.objects.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")

VolumeMode = Literal["Filesystem", "Block"]


class Resources(View, frozen=True):
    """The `resources` of a container, a pod or a claim."""

    requests: ResourceList = {}
    limits: ResourceList = {}


class ClaimSpec(View, frozen=True):
    """The spec of a PersistentVolumeClaim."""

    storage_class_name: str | None = None
    volume_name: str = ""
    access_modes: tuple[str, ...] = ()
    volume_mode: VolumeMode = "Filesystem"
    selector: LabelSelector | None = None
    resources: Resources = Resources()
    volume_attributes_class_name: str = ""


class Phase(View, frozen=True):
    """The status of a claim or a volume, of which only the phase is read."""

    phase: str = ""


class PersistentVolumeClaim(ApiObject, frozen=True):
    """A v1 PersistentVolumeClaim."""

    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_CLASS) or self.spec.storage_class_name or ""

    @property
    def size(self) -> int:
        return self.spec.resources.requests.get("storage", Quantity(0)).value

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations


class ClaimSource(View, frozen=True):
    """The `persistentVolumeClaim` source of a pod's volume."""

    claim_name: str


class ClaimTemplate(View, frozen=True):
    """A template for claims, in a StatefulSet or an ephemeral volume."""

    metadata: Metadata = Metadata()
    spec: ClaimSpec = ClaimSpec()


class EphemeralSource(View, frozen=True):
    """The `ephemeral` source of a pod's volume."""

    volume_claim_template: ClaimTemplate


class Disk(View, frozen=True):
    """An in-tree disk. Each kind fills in its own fields."""

    read_only: bool = False
    iqn: str = ""
    pd_name: str = ""
    volume_id: str = msgspec.field(default="", name="volumeID")
    disk_uri: str = msgspec.field(default="", name="diskURI")
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""


class DiskSources(View, frozen=True):
    """The in-tree sources that a pod's volume and a PersistentVolume have in common."""

    iscsi: Disk | None = None
    rbd: Disk | None = None
    gce_persistent_disk: Disk | None = None
    aws_elastic_block_store: Disk | None = None
    azure_disk: Disk | None = None
    cinder: Disk | None = None

    @property
    def migrated(self) -> tuple[str, str] | None:
        """The CSI driver that serves this in-tree disk now, and its handle there."""
        for plugin, disk in (
            ("kubernetes.io/gce-pd", self.gce_persistent_disk),
            ("kubernetes.io/aws-ebs", self.aws_elastic_block_store),
            ("kubernetes.io/azure-disk", self.azure_disk),
            ("kubernetes.io/cinder", self.cinder),
        ):
            if disk:
                return CSI_DRIVER_OF[plugin], disk.pd_name or disk.volume_id or disk.disk_uri
        return None


CSI_DRIVER_OF = {
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
}


class ImageSource(View, frozen=True):
    """The `image` source of a pod's volume."""

    reference: str = ""


class EmptyDirSource(View, frozen=True):
    """The `emptyDir` source of a volume."""

    medium: str = ""


class Volume(DiskSources, frozen=True):
    """An entry of a pod's `volumes`."""

    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: EmptyDirSource | None = None
    host_path: View | None = None
    image: ImageSource | None = None

    @property
    def bears_on_scheduling(self) -> bool:
        return bool(
            self.persistent_volume_claim or self.ephemeral or self.iscsi or self.rbd or self.image or self.migrated
        )


class CSISource(View, frozen=True):
    """The `csi` source of a PersistentVolume."""

    driver: str = ""
    volume_handle: str = ""
    volume_attributes: Labels = {}


class ClaimReference(View, frozen=True):
    """The `claimRef` of a PersistentVolume."""

    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeAffinity(View, frozen=True):
    """The `nodeAffinity` of a PersistentVolume."""

    required: NodeSelector | None = None


class VolumeSpec(DiskSources, frozen=True):
    """The spec of a PersistentVolume."""

    storage_class_name: str = ""
    capacity: ResourceList = {}
    access_modes: tuple[str, ...] = ()
    volume_mode: VolumeMode = "Filesystem"
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    csi: CSISource | None = None
    volume_attributes_class_name: str = ""


class PersistentVolume(ApiObject, frozen=True):
    """A v1 PersistentVolume."""

    namespaced = False

    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_CLASS) or self.spec.storage_class_name

    @property
    def size(self) -> int:
        return self.spec.capacity.get("storage", Quantity(0)).value

    @property
    def attachment(self) -> tuple[str, str] | None:
        """The CSI driver and handle under which it counts towards a node's attach limit."""
        return (self.spec.csi.driver, self.spec.csi.volume_handle) if self.spec.csi else self.spec.migrated


class TopologyRequirement(View, frozen=True):
    """One label requirement in a StorageClass's `allowedTopologies`."""

    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(View, frozen=True):
    """A term of a StorageClass's `allowedTopologies`."""

    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(ApiObject, frozen=True):
    """A storage.k8s.io StorageClass."""

    namespaced = False

    provisioner: str = ""
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()
    parameters: Labels = {}

    @property
    def is_default(self) -> bool:
        return any(self.metadata.annotations.get(key) == "true" for key in DEFAULT_CLASS)

    @property
    def waits_for_consumer(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", NO_PROVISIONER)

    @property
    def driver(self) -> str:
        return CSI_DRIVER_OF.get(self.provisioner, self.provisioner)

    @property
    def allowed_nodes(self) -> NodeSelector | None:
        terms = tuple(
            NodeSelectorTerm(tuple(Requirement(rule.key, "In", rule.values) for rule in term.match_label_expressions))
            for term in self.allowed_topologies
            if all(rule.values for rule in term.match_label_expressions)
        )
        return NodeSelector(terms) if self.allowed_topologies else None


class AttachLimit(View, frozen=True):
    """The number of volumes that a CSI driver can attach to a node."""

    count: Count | None = None


class NodeDriver(View, frozen=True):
    """An entry of a CSINode's `drivers`."""

    name: str
    topology_keys: tuple[str, ...] = ()
    allocatable: AttachLimit = AttachLimit()


class CSINodeSpec(View, frozen=True):
    """The spec of a CSINode."""

    drivers: tuple[NodeDriver, ...] = ()


class CSINode(ApiObject, frozen=True):
    """A storage.k8s.io CSINode."""

    namespaced = False
    per_node = True

    spec: CSINodeSpec = CSINodeSpec()

    def driver(self, name: str) -> NodeDriver | None:
        return next((driver for driver in self.spec.drivers if driver.name == name), None)


class CSIDriverSpec(View, frozen=True):
    """The spec of a CSIDriver."""

    storage_capacity: bool = False
    attach_required: bool = True
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(ApiObject, frozen=True):
    """A storage.k8s.io CSIDriver."""

    namespaced = False

    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(ApiObject, frozen=True):
    """A storage.k8s.io CSIStorageCapacity."""

    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(View, frozen=True):
    """The `source` of a VolumeAttachment."""

    persistent_volume_name: str = ""


class AttachmentSpec(View, frozen=True):
    """The spec of a VolumeAttachment."""

    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(ApiObject, frozen=True):
    """A storage.k8s.io VolumeAttachment."""

    namespaced = False

    spec: AttachmentSpec = AttachmentSpec()
