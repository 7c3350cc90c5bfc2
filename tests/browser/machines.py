"""Nodes with devices, and pods that want them."""

import json

from tests.builders import deployment, manifest, node

_GPU = {"koordinator.sh/gpu-core": "100", "koordinator.sh/gpu-memory": "80Gi", "koordinator.sh/gpu-memory-ratio": "100"}


def koordinator_node(name="gpu-1"):
    """Two cells of eight two-thread cores, with CPUs 0 and 1 reserved. Four GPUs, the last broken, and an RDMA card."""
    cpus = [{"id": cpu, "core": cpu // 2, "socket": cpu // 16, "node": cpu // 16} for cpu in range(32)]
    annotations = {
        "node.koordinator.sh/cpu-topology": json.dumps({"detail": cpus}),
        "node.koordinator.sh/reservation": json.dumps({"reservedCPUs": "0-1"}),
    }
    room = [{"name": "cpu", "allocatable": "16"}, {"name": "memory", "allocatable": "128Gi"}]
    zones = [{"name": f"node-{cell}", "type": "Node", "resources": room} for cell in range(2)]
    devices = [{"type": "gpu", "minor": minor, "health": minor < 3, "resources": _GPU} for minor in range(4)]
    devices.append({"type": "rdma", "minor": 0, "health": True, "resources": {"koordinator.sh/rdma": "100"}})
    offered = {"koordinator.sh/gpu-core": "300", "koordinator.sh/gpu-memory-ratio": "300", "koordinator.sh/gpu": "300"}
    return [
        node(name, 32, "256Gi", more=offered | {"koordinator.sh/gpu-memory": "240Gi", "koordinator.sh/rdma": "100"}),
        manifest("Device", name, spec={"devices": devices}) | {"apiVersion": "scheduling.koordinator.sh/v1alpha1"},
        manifest("NodeResourceTopology", name, annotations=annotations, zones=zones)
        | {"apiVersion": "topology.node.k8s.io/v1alpha1"},
    ]


def trainer(replicas=1):
    """Each pod pins four CPUs and takes half a GPU."""
    wants = {"cpu": "4", "memory": "8Gi", "koordinator.sh/gpu": "50"}
    fields = {"labels": {"koordinator.sh/qosClass": "LSR"}, "priority": 9500}
    return deployment("train", replicas, more=wants, limits=wants, **fields)
