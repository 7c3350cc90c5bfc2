"""Prints a synthetic cluster whose objects are as large and as many as a real one's: about 1 MiB of JSON a node.

A node has 30 pods: 4 of DaemonSets, 2 of StatefulSets with a volume each, 1 of a Job, and 23 of small Deployments,
each of which keeps ten empty ReplicaSets. The output depends only on the arguments.
"""

import argparse
import random
import sys
from collections.abc import Iterator
from itertools import cycle

from benchmarks import real_objects
from benchmarks.kubectl_output import json_list, yaml_list
from benchmarks.real_objects import (
    CREATED,
    CSI_DRIVER,
    CSI_ZONE,
    HOSTNAME,
    LATEST_REVISION,
    NAME_LABEL,
    ZONE,
    applied,
    digits,
    labelled,
    running_pod,
    stored,
    template,
)
from benchmarks.workloads import ZONES, Object

FORMATS = {"json": json_list, "yaml": yaml_list}

_DAEMONS = ("cni", "kube-proxy", "log-shipper", "csi-node")
_CRITICAL, _CRITICAL_PRIORITY = "system-node-critical", 2_000_001_000
_DEPLOYMENT_PODS_A_NODE = 23
_WORKLOADS_A_NAMESPACE = 20
# Each value is listed as often as it occurs in a hundred Deployments.
_REPLICAS = [1] * 15 + [2, 3] * 25 + [4, 6] * 10 + [10] * 9 + [20] * 5 + [40]
_MILLICORES = [50] * 10 + [100] * 22 + [250] * 30 + [500] * 25 + [1000] * 12 + [2000]


class RealCluster:
    """The objects of a cluster that has at least one node in each zone. They can be gone through once."""

    def __init__(self, size: int) -> None:
        self._nodes = [*map(real_objects.node, range(size))]
        # Pods go to the nodes in turn, which satisfies each spread constraint and anti-affinity.
        self._hosts = cycle(self._nodes)
        self._namespaces = dict.fromkeys(("default", "kube-system"))
        self._workloads = 0

    def __iter__(self) -> Iterator[Object]:
        size, rng = len(self._nodes), random.Random(0)
        yield stored("PriorityClass", _CRITICAL, value=_CRITICAL_PRIORITY)
        yield from _storage(self._nodes)
        yield from self._nodes
        for name in _DAEMONS:
            yield from self._daemon_set(f"kube-system/{name}")
        left = _DEPLOYMENT_PODS_A_NODE * size
        while left:
            replicas = min(rng.choice(_REPLICAS), size, left)
            left -= replicas
            yield from self._deployment(self._new_path("api"), replicas, rng.choice(_MILLICORES))
        for _ in range(2 * size // 3):
            yield from self._stateful_set(self._new_path("database"), 3)
        for _ in range(size):
            yield from self._job(self._new_path("export"))
        for name in self._namespaces:
            yield stored(
                "Namespace", name, {"labels": {"kubernetes.io/metadata.name": name}}, status={"phase": "Active"}
            )

    def _new_path(self, stem: str) -> str:
        namespace = f"team-{self._workloads // _WORKLOADS_A_NAMESPACE}"
        self._namespaces[namespace] = None
        self._workloads += 1
        return f"{namespace}/{stem}-{self._workloads - 1}"

    def _daemon_set(self, path: str) -> Iterator[Object]:
        spec = {
            "selector": _selector(path),
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}},
            "template": template(path, 50, priorityClassName=_CRITICAL, tolerations=[{"operator": "Exists"}]),
        }
        status = dict.fromkeys(("desiredNumberScheduled", "numberReady"), len(self._nodes))
        yield (daemon_set := applied("DaemonSet", path, spec, status))
        revision = {"controller-revision-hash": digits(path, 10), "pod-template-generation": "1"}
        for number, host in enumerate(self._nodes):
            here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [host["metadata"]["name"]]}]}
            pinned = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [here]}}}
            pod = running_pod(daemon_set, f"{number:05}", host, affinity=pinned, priority=_CRITICAL_PRIORITY)
            yield labelled(pod, revision)

    def _deployment(self, path: str, replicas: int, millicores: int) -> Iterator[Object]:
        rules = self._placement_rules(path, replicas)
        spec = {
            "replicas": replicas,
            "selector": _selector(path),
            "revisionHistoryLimit": LATEST_REVISION - 1,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}},
            "template": template(path, millicores, **rules),
        }
        status = _all_ready(replicas) | {"conditions": real_objects.conditions(Available=True, Progressing=True)}
        yield (deployment := applied("Deployment", path, spec, status))
        for revision in range(1, LATEST_REVISION + 1):
            count = replicas if revision == LATEST_REVISION else 0
            pod_hash = digits(f"{path}#{revision}", 10)
            pods = labelled(template(path, millicores, revision, **rules), {"pod-template-hash": pod_hash})
            selector = {"matchLabels": _selector(path)["matchLabels"] | {"pod-template-hash": pod_hash}}
            annotations = {"deployment.kubernetes.io/revision": str(revision)}
            replica_set = stored(
                "ReplicaSet",
                f"{path}-{pod_hash}",
                {"labels": pods["metadata"]["labels"], "annotations": annotations},
                deployment,
                spec={"replicas": count, "selector": selector, "template": pods},
                status=_all_ready(count),
            )
            yield replica_set
            yield from (running_pod(replica_set, f"{number:05}", next(self._hosts)) for number in range(count))
        yield from _service_and_budget(path, replicas)

    def _placement_rules(self, path: str, replicas: int) -> Object:
        """Of five Deployments, one spreads over zones, one prefers separate nodes, and one requires them."""
        own_pods = {"labelSelector": _selector(path)}
        match self._workloads % 5:
            case 1:
                constraint = {"topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}
                return {"topologySpreadConstraints": [own_pods | constraint]}
            case 2:
                wish = {"weight": 100, "podAffinityTerm": own_pods | {"topologyKey": HOSTNAME}}
                return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}}
            case 3 if replicas < len(self._nodes) / 2:
                return {"affinity": _one_a_node(path)}
        return {}

    def _stateful_set(self, path: str, replicas: int) -> Iterator[Object]:
        namespace, name = path.split("/")
        size = {"storage": "50Gi"}
        disk = {"storageClassName": "ssd", "accessModes": ["ReadWriteOnce"], "volumeMode": "Filesystem"}
        request = disk | {"resources": {"requests": size}}
        pods = template(path, 500, affinity=_one_a_node(path))
        spec = {"replicas": replicas, "selector": _selector(path), "serviceName": name, "template": pods}
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": request}]
        yield (stateful_set := applied("StatefulSet", path, spec, _all_ready(replicas)))
        for ordinal, host in zip(map(str, range(replicas)), self._hosts, strict=False):
            pod, claim, volume = f"{name}-{ordinal}", f"data-{name}-{ordinal}", f"pvc-{digits(path + ordinal, 36)}"
            zone = {"key": CSI_ZONE, "operator": "In", "values": [host["metadata"]["labels"][ZONE]]}
            provisioned = {
                "capacity": size,
                "csi": {"driver": CSI_DRIVER, "volumeHandle": f"vol-{digits(volume, 17)}", "fsType": "ext4"},
                "claimRef": {"kind": "PersistentVolumeClaim", "namespace": namespace, "name": claim},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
            }
            yield stored("PersistentVolume", volume, spec=disk | provisioned, status={"phase": "Bound"})
            binding = {
                "volume.kubernetes.io/selected-node": host["metadata"]["name"],
                "pv.kubernetes.io/bind-completed": "yes",
            }
            yield stored(
                "PersistentVolumeClaim",
                f"{namespace}/{claim}",
                {"labels": {NAME_LABEL: name}, "annotations": binding},
                spec=request | {"volumeName": volume},
                status={"phase": "Bound", "capacity": size},
            )
            volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}, *pods["spec"]["volumes"]]
            yield labelled(
                running_pod(stateful_set, ordinal, host, volumes=volumes, hostname=pod, subdomain=name),
                {"statefulset.kubernetes.io/pod-name": pod, "apps.kubernetes.io/pod-index": ordinal},
            )
        yield from _service_and_budget(path, replicas)

    def _job(self, path: str) -> Iterator[Object]:
        own = {"batch.kubernetes.io/controller-uid": stored("Job", path)["metadata"]["uid"]}
        labels = own | {"batch.kubernetes.io/job-name": path.split("/")[1]}
        pods = labelled(template(path, 250, restartPolicy="Never"), labels)
        spec = {"parallelism": 1, "completions": 1, "selector": {"matchLabels": own}, "template": pods}
        yield (job := applied("Job", path, spec, {"startTime": CREATED, "active": 1, "ready": 1}))
        yield running_pod(job, digits(path, 5), next(self._hosts))


def _storage(nodes: list[Object]) -> Iterator[Object]:
    yield stored("CSIDriver", CSI_DRIVER, spec={"attachRequired": True, "storageCapacity": False})
    is_default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    yield stored("StorageClass", "ssd", is_default, provisioner=CSI_DRIVER, volumeBindingMode="WaitForFirstConsumer")
    for node in nodes:
        instance = node["spec"]["providerID"].rpartition("/")[2]
        driver = {"name": CSI_DRIVER, "nodeID": instance, "topologyKeys": [CSI_ZONE], "allocatable": {"count": 25}}
        yield stored("CSINode", node["metadata"]["name"], owner=node, spec={"drivers": [driver]})


def _service_and_budget(path: str, replicas: int) -> Iterator[Object]:
    ports = [{"name": "http", "protocol": "TCP", "port": 80, "targetPort": "http"}]
    address = {"type": "ClusterIP", "clusterIP": real_objects.ip_address(path), "ports": ports}
    yield applied("Service", path, address | {"selector": _selector(path)["matchLabels"]}, {"loadBalancer": {}})
    if replicas >= 3:
        health = {"disruptionsAllowed": 1, "currentHealthy": replicas, "desiredHealthy": replicas - 1}
        yield applied("PodDisruptionBudget", path, {"selector": _selector(path), "maxUnavailable": 1}, health)


def _selector(path: str) -> Object:
    return {"matchLabels": {NAME_LABEL: path.split("/")[1]}}


def _one_a_node(path: str) -> Object:
    term = {"topologyKey": HOSTNAME, "labelSelector": _selector(path)}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def _all_ready(replicas: int) -> Object:
    return {"observedGeneration": 1, "replicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_dump", description=__doc__)
    parser.add_argument("nodes", type=int)
    parser.add_argument("-o", "--output", choices=FORMATS, default="json")
    parser.add_argument("--show-managed-fields", action="store_true", help="as kubectl's flag of that name")
    options = parser.parse_args()
    if options.nodes < len(ZONES):
        parser.error(f"give at least {len(ZONES)} nodes, one for each zone")
    objects = iter(RealCluster(options.nodes))
    if options.show_managed_fields:
        objects = map(real_objects.with_managed_fields, objects)
    sys.stdout.buffer.writelines(FORMATS[options.output](objects))


if __name__ == "__main__":
    main()
