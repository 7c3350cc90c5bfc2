"""Works out how the node class of a NodePool sets up a node: its provider, pod limit, reservations and disk."""

from collections.abc import Mapping
from dataclasses import dataclass

from kubefit.scheduling.objects.base import Labels, ObjectRef
from kubefit.scheduling.objects.quantity import Quantity, parse_quantity
from kubefit.simulator.instance_types.catalogue import InstanceType
from kubefit.simulator.instance_types.providers import AWS, AZURE, Provider
from kubefit.simulator.instance_types.shapes import Kubelet
from kubefit.simulator.kinds.node_pools import (
    NODE_POOL,
    AKSNodeClass,
    AnyNodeClass,
    AutoModeNodeClass,
    EC2NodeClass,
    KubeletSettings,
    NodePool,
)
from kubefit.simulator.node_groups.instances import Launch

_KINDS: dict[str, tuple[type[AnyNodeClass], Provider, str]] = {
    "EC2NodeClass": (EC2NodeClass, AWS, "karpenter.k8s.aws/ec2nodeclass"),
    "NodeClass": (AutoModeNodeClass, AWS, "eks.amazonaws.com/nodeclass"),
    "AKSNodeClass": (AKSNodeClass, AZURE, "karpenter.azure.com/aksnodeclass"),
}
"""By the kind in a `nodeClassRef`: its view, its provider, and the label in which nodes have its name."""
_AUTO_MODE_PODS = 110
_AUTO_MODE_DISK = parse_quantity("80Gi")
_BOTTLEROCKET_DATA_DEVICE = "/dev/xvdb"


@dataclass(frozen=True)
class NodeSetup:
    """What a NodePool's node class, with the pool's own `kubelet`, says about its nodes."""

    pool: NodePool
    node_class: AnyNodeClass
    is_known: bool
    """False if the input lacks the node class, so that its defaults stand in."""
    provider: Provider
    labels: Labels

    @classmethod
    def of(cls, pool: NodePool, classes: Mapping[ObjectRef, AnyNodeClass]) -> "NodeSetup | None":
        """Return None if the pool names no node class of a provider that is known here."""
        ref = pool.spec.template.spec.node_class_ref
        kinds = [entry for kind, entry in _KINDS.items() if ref.name and ref.kind in ("", kind)]
        for view, provider, label in kinds:
            found = classes.get(ObjectRef(view().kind, "", ref.name))
            if found or len(kinds) == 1:
                labels = {NODE_POOL: pool.name, label: ref.name}
                labels |= {"eks.amazonaws.com/compute-type": "auto"} if view is AutoModeNodeClass else {}
                return cls(pool, found or view(), found is not None, provider, labels)
        return None

    @property
    def ami_family(self) -> str:
        spec = self.node_class.spec
        aliases = (term.alias.partition("@")[0] for term in spec.ami_selector_terms)
        return "bottlerocket" if self._is_auto_mode else (spec.ami_family or next(filter(None, aliases), "")).lower()

    def launch(self, machine: InstanceType) -> Launch:
        kubelet = Kubelet.of(self._kubelet, reserves_by_max_pods=self.ami_family == "bottlerocket")
        pods = min(machine.max_pods, _AUTO_MODE_PODS) if self._is_auto_mode else machine.max_pods
        return Launch((NODE_POOL, self.pool.name), kubelet, pods or None, old_aks_rule=self.provider is AZURE)

    def max_pods(self, machine: InstanceType) -> int | None:
        """Return the pod limit, if the settings change it."""
        stated = self._kubelet.max_pods or self.node_class.spec.max_pods
        if not self._kubelet.pods_per_core or self.ami_family == "bottlerocket":
            return stated
        by_cores = self._kubelet.pods_per_core * machine.cpu
        return min(by_cores, stated or machine.max_pods or by_cores)

    def disk_size(self, machine: InstanceType) -> Quantity | None:
        """Return the size of the disk that holds pods' ephemeral storage, if it is not the provider's default."""
        spec = self.node_class.spec
        if spec.instance_store_policy == "RAID0" and machine.local_nvme_gb:
            return parse_quantity(f"{machine.local_nvme_gb}G")
        if self._is_auto_mode:
            return spec.ephemeral_storage.size or _AUTO_MODE_DISK
        if spec.os_disk_size_gb:
            return parse_quantity(f"{spec.os_disk_size_gb}Gi")
        devices = [device for device in spec.block_device_mappings if device.root_volume]
        if not devices and self.ami_family == "bottlerocket":
            devices = [own for own in spec.block_device_mappings if own.device_name == _BOTTLEROCKET_DATA_DEVICE]
        elif not devices:
            devices = sorted(spec.block_device_mappings, key=lambda device: device.device_name != "/dev/xvda")
        return devices[0].ebs.volume_size if devices else None

    @property
    def _kubelet(self) -> KubeletSettings:
        return self.pool.spec.template.spec.kubelet or self.node_class.spec.kubelet or KubeletSettings()

    @property
    def _is_auto_mode(self) -> bool:
        return isinstance(self.node_class, AutoModeNodeClass)
