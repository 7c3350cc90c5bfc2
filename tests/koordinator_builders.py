"""Small manifests for Koordinator's plugins, and readers of what they write."""

import json

from kubefit.simulator import inventory
from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.snapshot import Snapshot
from tests.builders import deploy, manifest, node, pod_spec

K, S, N = "koordinator.sh/", "scheduling.koordinator.sh/", "node.koordinator.sh/"
GPU, CORE, MEMORY, RATIO, RDMA = (K + name for name in ("gpu", "gpu-core", "gpu-memory", "gpu-memory-ratio", "rdma"))
NVIDIA = "nvidia.com/gpu"
LSR = {K + "qosClass": "LSR"}
DEVICES, STATUS, ASSIGNED = S + "device-allocated", S + "resource-status", S + "reservation-allocated"


def notes(**values):
    """Annotations under scheduling.koordinator.sh, as JSON. ``resource_spec`` is resource-spec."""
    return {S + key.replace("_", "-"): json.dumps(value) for key, value in values.items()}


def card(minor, zone=0, *, kind="gpu", pcie=None, vfs=0, **fields):
    resources = {CORE: 100, RATIO: 100, MEMORY: "16Gi"} if kind == "gpu" else {K + kind: 100}
    topology = {"socketID": zone, "nodeID": zone, "pcieID": str(zone if pcie is None else pcie)}
    groups = [{"vfs": [{"minor": vf, "busID": f"0000:{minor:02}:00.{vf}"} for vf in range(vfs)]}] if vfs else []
    own = {"type": kind, "minor": minor, "health": True, "resources": resources}
    return own | {"topology": topology, "vfGroups": groups} | fields


def device(name, cards):
    return manifest("Device", name, spec={"devices": cards}) | {"apiVersion": S + "v1alpha1"}


def topology(name, zones=2, cpus=8, *, threads=2, annotations=None, bare=False, **fields):
    """Each zone is a socket with `cpus` CPUs and 16Gi. Siblings are adjacent."""
    detail = [{"id": n, "core": n // threads, "socket": n // cpus, "node": n // cpus} for n in range(zones * cpus)]
    resources = [{"name": "cpu", "allocatable": cpus}, {"name": "memory", "allocatable": "16Gi"}]
    listed = [{"name": f"node-{zone}", "type": "Node", "resources": resources} for zone in range(zones)]
    annotations = None if bare else {N + "cpu-topology": json.dumps({"detail": detail}), **(annotations or {})}
    report = manifest("NodeResourceTopology", name, annotations=annotations, zones=listed, **fields)
    return report | {"apiVersion": "topology.node.k8s.io/v1alpha1"}


def machine(name="n1", cards=(), *, policy=None, zones=2, cpus=8, labels=None, annotations=None, **report):
    """A Node that offers its devices under every name, its NodeResourceTopology and, if it has any, its Device."""
    gpus, nics = (sum(each["type"] == kind for each in cards) for kind in ("gpu", "rdma"))
    more = {NVIDIA: gpus, GPU: 100 * gpus, CORE: 100 * gpus, RATIO: 100 * gpus, MEMORY: f"{16 * gpus}Gi"}
    more = more | {RDMA: 100 * nics} if cards else None
    labels = {N + "numa-topology-policy": policy, **(labels or {})} if policy else labels
    host = node(name, zones * cpus, f"{16 * zones}Gi", more=more, labels=labels, annotations=annotations)
    return [host, topology(name, zones, cpus, **report), *([device(name, list(cards))] if cards else [])]


def gpus_held(*minors, percent=100):
    resources = {CORE: percent, RATIO: percent, MEMORY: 2**34 * percent // 100}
    return notes(device_allocated={"gpu": [{"minor": minor, "resources": resources} for minor in minors]})


def cpus_held(cpuset, zone=None, cpu=None):
    shares = {} if zone is None else {"numaNodeResources": [{"node": zone, "resources": {"cpu": cpu}}]}
    return notes(resource_status={"cpuset": cpuset, **shares})


def inside(name):
    return notes(reservation_allocated={"name": name, "uid": f"uid-{name}"})


def reservation(name="r1", cpu=2, *, on=None, owner="web", more=None, template=None, status=None, **fields):
    """It is for pods with the label app=OWNER, and is used many times. Other fields are metadata or spec."""
    meta = {key: fields.pop(key) for key in ("labels", "annotations") if key in fields}
    metadata = {"uid": f"uid-{name}", **fields.pop("metadata", {})}
    owners = [{"labelSelector": {"matchLabels": {"app": owner}}}]
    spec = {"template": template or {"spec": pod_spec(cpu, more=more)}, "owners": owners, "allocateOnce": False}
    if on:
        status = {"phase": "Available", "nodeName": on, "allocatable": {"cpu": cpu, **(more or {})}, **(status or {})}
    made = manifest("Reservation", name, metadata=metadata, spec=spec | fields, status=status or {}, **meta)
    return made | {"apiVersion": S + "v1alpha1"}


def configured(*plugins, **args):
    enabled = [{"name": name} for name in plugins]
    config = [{"name": name, "args": each} for name, each in args.items()]
    return {"profiles": [{"plugins": {"multiPoint": {"enabled": enabled}}, "pluginConfig": config}]}


def place(snapshot, apps, **fields):
    return deploy(snapshot, apps, **{"scheduler": "koordinator", **fields})


def written(report, key):
    """By placement, the annotation as data, or None."""
    return [json.loads(each["annotations"].get(key, "null")) for each in report["placements"]]


def minors(report, kind="gpu"):
    return [[entry["minor"] for entry in (each or {}).get(kind, [])] for each in written(report, DEVICES)]


def cpusets(report):
    return [(each or {}).get("cpuset") for each in written(report, STATUS)]


def zones_used(report):
    return [[zone["node"] for zone in (each or {}).get("numaNodeResources", [])] for each in written(report, STATUS)]


def assignments(report):
    return [each and each["name"] for each in written(report, ASSIGNED)]


def reasons(report):
    return [reason for each in report["workloads"] for reason in each["reasons"]]


def described(manifests, name="n1"):
    return inventory.describe_node(Snapshot.read(read_manifests(manifests, "snapshot")), name)
