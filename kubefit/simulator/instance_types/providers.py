"""The table of cloud providers, with the names and defaults of each one's Kubernetes service."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kubefit.scheduling.objects.base import Labels


@dataclass(frozen=True, eq=False)
class Provider:
    """A cloud provider and its managed Kubernetes service."""

    name: str
    """The prefix of its instance types."""
    service: str
    region: str
    """The default region, whose prices are in the table's `price` column."""
    region_form: str
    pool_labels: tuple[str, ...]
    """The labels that name a node's pool. Every new node has them."""
    label_domains: tuple[str, ...]
    csi_driver: str
    csi_zone_label: str
    disk_gib: int
    disk_capacity_kib: int
    """The size of the file system on that default boot disk."""
    memory_overhead: tuple[float, int]
    """What firmware and kernel keep, as a share and MiB. It is the closest line that overstates no observed node."""
    zone_separator: str
    zone_suffixes: Mapping[str, str]
    """By region, the last characters of three of its zones. The key "" is for all other regions."""

    def zones_of(self, region: str) -> tuple[str, ...]:
        suffixes = self.zone_suffixes.get(region, self.zone_suffixes[""])
        # AKS puts the nodes of a region without zones in the zone "0".
        return tuple(f"{region}{self.zone_separator}{suffix}" for suffix in suffixes) or ("0",)

    def region_of(self, zone: str) -> str | None:
        """Return the region that a zone's name begins with, or None if it is not a name of this provider's."""
        match = re.fullmatch(f"({self.region_form}){self.zone_separator}[a-z1-9]", zone)
        return match[1] if match and (self is AZURE) == zone[-1].isdigit() else None

    def is_region(self, region: str) -> bool:
        return bool(re.fullmatch(self.region_form, region))


AWS = Provider(
    "aws",
    "EKS",
    region="us-east-1",
    region_form=r"[a-z]{2,4}(?:-[a-z]{2,12}){1,2}-[0-9]",
    pool_labels=("eks.amazonaws.com/nodegroup",),
    label_domains=("eks.amazonaws.com", "eksctl.io"),
    csi_driver="ebs.csi.aws.com",
    csi_zone_label="topology.ebs.csi.aws.com/zone",
    disk_gib=20,
    disk_capacity_kib=20_893_676,
    memory_overhead=(0.0375, 160),
    zone_separator="",
    zone_suffixes={"": "abc", "us-west-1": "ac", "ap-northeast-1": "acd", "ca-central-1": "abd", "cn-north-1": "abd"},
)
GCP = Provider(
    "gcp",
    "GKE",
    region="us-central1",
    region_form=r"[a-z]{2,16}-[a-z]{2,12}[0-9]{1,2}",
    pool_labels=("cloud.google.com/gke-nodepool",),
    label_domains=("cloud.google.com", "gke.io"),
    csi_driver="pd.csi.storage.gke.io",
    csi_zone_label="topology.gke.io/zone",
    disk_gib=100,
    disk_capacity_kib=98_831_908,
    memory_overhead=(0.0185, 110),
    zone_separator="-",
    zone_suffixes={"": "abc", "us-east1": "bcd", "europe-west1": "bcd"},
)
AZURE = Provider(
    "azure",
    "AKS",
    region="eastus",
    region_form=r"[a-z]{5,24}[0-9]?",
    pool_labels=("kubernetes.azure.com/agentpool", "agentpool"),
    label_domains=("kubernetes.azure.com",),
    csi_driver="disk.csi.azure.com",
    csi_zone_label="topology.disk.csi.azure.com/zone",
    disk_gib=128,
    disk_capacity_kib=129_886_128,
    memory_overhead=(0.0175, 110),
    zone_separator="-",
    zone_suffixes={"": "123"}
    | dict.fromkeys(("westus", "northcentralus", "westcentralus", "canadaeast", "ukwest", "australiasoutheast"), ""),
)
PROVIDERS = {provider.name: provider for provider in (AWS, GCP, AZURE)}

_SPOT = {
    "eks.amazonaws.com/capacityType": "SPOT",
    "karpenter.sh/capacity-type": "spot",
    "node-lifecycle": "spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/priority": "spot",
    "kubernetes.azure.com/scalesetpriority": "spot",
}


def is_spot(labels: Labels) -> bool:
    return any(labels.get(key) == value for key, value in _SPOT.items())
