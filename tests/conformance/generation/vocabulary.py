"""The labels, taints, resources and images that random cases draw on. Few, so that they collide."""

from collections.abc import Sequence
from typing import Any

from tests.conformance.cases import Json

MI = 2**20
HOSTNAME, ZONE, REGION = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
RACK = "example.com/rack"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
GPU, FPGA, DONGLE, HUGEPAGES = "nvidia.com/gpu", "example.com/fpga", "example.com/dongle", "hugepages-2Mi"
DISK_DRIVER, LVM_DRIVER = "disk.csi.example.com", "lvm.csi.example.com"
APPS = ("web", "api", "db", "cache", "queue")
NODE_LABELS = {"disk": ("ssd", "hdd"), "pool": ("general", "batch", "edge"), "generation": ("2", "5", "10", "new")}
TAINTS = (("dedicated", "batch"), ("dedicated", "infra"), ("spot", "true"), ("maintenance", ""), ("gpu", "present"))
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
BY_DIGEST = "example.com/ml@sha256:" + "ab" * 32
# Each image: the names that a node lists for it, and the ways in which a pod may spell it.
IMAGES = (
    (("example.com/web:1.4",), ("example.com/web:1.4", "example.com/web:1.4", "example.com/web:1.5")),
    (("example.com/api:latest",), ("example.com/api", "example.com/api:latest")),
    (("example.com:5000/db:latest",), ("example.com:5000/db", "example.com:5000/db:latest")),
    (("example.com/ml:2", BY_DIGEST), ("example.com/ml:2", BY_DIGEST)),
    (("example.com/library/proxy:3",), ("example.com/library/proxy:3", "proxy:3")),
    (("tools:latest",), ("tools", "tools:latest")),
    (("example.com/untagged",), ("example.com/untagged",)),
)


def resource(api_version: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def expression(key: str, operator: str, values: Sequence[str] = ()) -> Json:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
