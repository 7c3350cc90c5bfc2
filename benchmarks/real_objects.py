"""Nodes, pod templates and running pods with all the fields that an API server returns for them."""

import uuid
from hashlib import blake2s
from typing import Any

import msgspec

from benchmarks.workloads import ZONES, Object

NAME_LABEL = "app.kubernetes.io/name"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
CSI_DRIVER = "block.csi.example.org"
CSI_ZONE = f"topology.{CSI_DRIVER}/zone"
CREATED = "2025-06-02T09:30:00Z"
LATEST_REVISION = 11

_IMAGES_ON_A_NODE = 50  # The kubelet reports no more.
_GROUPS = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps/"),
    **dict.fromkeys(("StorageClass", "CSIDriver", "CSINode"), "storage.k8s.io/"),
    "Job": "batch/",
    "PodDisruptionBudget": "policy/",
    "PriorityClass": "scheduling.k8s.io/",
}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
]
_ADMISSION_DEFAULTS = {
    "enableServiceLinks": True,
    "preemptionPolicy": "PreemptLowerPriority",
    "priority": 0,
    "tolerations": [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    ],
}


def digits(seed: str, length: int = 64) -> str:
    """Return hexadecimal digits that look random, and are the same for the same seed."""
    return blake2s(seed.encode()).hexdigest()[:length]


def ip_address(seed: str) -> str:
    return ".".join(map(str, (10, *blake2s(seed.encode()).digest()[:3])))


def conditions(**statuses: bool) -> list[Object]:
    return [
        {"type": name, "status": str(holds), "lastProbeTime": None, "lastTransitionTime": CREATED}
        for name, holds in statuses.items()
    ]


def stored(kind: str, path: str, metadata: Object | None = None, owner: Object | None = None, **fields: Any) -> Object:
    """Return an object with the metadata that an API server gives it. `path` is NAME or NAMESPACE/NAME."""
    namespace, _, name = path.rpartition("/")
    uid = uuid.UUID(digits(kind + path, 32))
    given = {"name": name, "uid": str(uid), "resourceVersion": str(uid.int % 10**9), "creationTimestamp": CREATED}
    if namespace:
        given["namespace"] = namespace
    if owner:
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
        reference |= {"uid": owner["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}
        given["ownerReferences"] = [reference]
    return {"apiVersion": f"{_GROUPS.get(kind, '')}v1", "kind": kind, "metadata": given | (metadata or {})} | fields


def applied(kind: str, path: str, spec: Object, status: Object) -> Object:
    """Return an object that was made by `kubectl apply`, which keeps a copy of what it sent in an annotation."""
    made = stored(kind, path, {"labels": app_labels(path)}, spec=spec)
    names = {key: made["metadata"][key] for key in ("name", "namespace")}
    sent = msgspec.json.encode(made | {"metadata": names}).decode()
    made["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": f"{sent}\n"}
    return made | {"status": status}


def with_managed_fields(made: Object) -> Object:
    def owned(value: Any) -> Object:
        if isinstance(value, list):
            items = [item for item in value if isinstance(item, dict) and item.get("name")]
            return {'k:{"name":"' + item["name"] + '"}': {".": {}, **owned(item)} for item in items}
        return {f"f:{key}": owned(value[key]) for key in value} if isinstance(value, dict) else {}

    entry = {"apiVersion": made["apiVersion"], "operation": "Update", "time": CREATED, "fieldsType": "FieldsV1"}
    managers = {"spec": "kubectl-client-side-apply", "status": "kube-controller-manager"}
    entries = [
        entry | {"manager": managers[key], "fieldsV1": owned({key: made[key]})} for key in made if key in managers
    ]
    return made | {"metadata": made["metadata"] | {"managedFields": entries}}


def app_labels(path: str) -> Object:
    namespace, name = path.split("/")
    return {NAME_LABEL: name, "app.kubernetes.io/part-of": namespace, "app.kubernetes.io/managed-by": "pipeline"}


def node(index: int) -> Object:
    name, zone = f"node-{index}.region-1.compute.example.org", ZONES[index % len(ZONES)]
    labels = {
        HOSTNAME: name,
        ZONE: zone,
        CSI_ZONE: zone,
        "topology.kubernetes.io/region": "region-1",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": "standard-16",
        "example.org/node-pool": f"pool-{index % 5}",
    }
    apps = [f"api-{(11 * index + offset) % 500}" for offset in range(_IMAGES_ON_A_NODE)]
    capacity = {"cpu": "16", "memory": "65011712Ki", "ephemeral-storage": "104857600Ki", "pods": "110"}
    instance = f"i-{digits(name, 17)}"
    return stored(
        "Node",
        name,
        {"labels": labels, "annotations": {"csi.volume.kubernetes.io/nodeid": f'{{"{CSI_DRIVER}":"{instance}"}}'}},
        spec={"providerID": f"example:///{zone}/{instance}"},
        status={
            "capacity": capacity,
            "allocatable": capacity | {"cpu": "15900m", "memory": "61865984Ki", "ephemeral-storage": "94371840Ki"},
            "conditions": conditions(MemoryPressure=False, DiskPressure=False, PIDPressure=False, Ready=True),
            "addresses": [{"type": "InternalIP", "address": ip_address(name)}, {"type": "Hostname", "address": name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": {"kubeletVersion": "v1.34.1", "operatingSystem": "linux", "machineID": digits(name, 32)},
            "images": [
                {"names": [_image_id(app), _image(app, LATEST_REVISION)], "sizeBytes": int(digits(app, 7), 16)}
                for app in apps
            ],
        },
    )


def template(path: str, millicores: int, revision: int = LATEST_REVISION, **spec: Any) -> Object:
    """Return a pod template. Its revisions differ in their image, and in the checksum of their configuration."""
    name, memory = path.split("/")[1], f"{4 * millicores}Mi"
    probe = {
        "httpGet": {"scheme": "HTTP", "port": "http", "path": "/healthz"},
        "timeoutSeconds": 1,
        "periodSeconds": 10,
        "successThreshold": 1,
        "failureThreshold": 3,
    }
    env: list[Object] = [{"name": f"OPTION_{n}", "value": digits(f"{path}:{n}", 26)} for n in range(10)]
    env += [
        {"name": "HOST_IP", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.hostIP"}}},
        {"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": name, "key": "api-key"}}},
    ]
    container = {
        "name": "app",
        "image": _image(name, revision),
        "imagePullPolicy": "IfNotPresent",
        "args": ["--settings=/config/settings.yaml", "--port=8080"],
        "env": env,
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": f"{millicores}m", "memory": memory}, "limits": {"memory": memory}},
        "volumeMounts": [{"name": "settings", "mountPath": "/config", "readOnly": True}],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "securityContext": {"capabilities": {"drop": ["ALL"]}, "allowPrivilegeEscalation": False},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }
    annotations = {"checksum/settings": digits(f"{path}@{revision}"), "prometheus.io/scrape": "true"}
    usual = {
        "containers": [container],
        "volumes": [{"name": "settings", "configMap": {"name": name, "defaultMode": 0o644}}],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "serviceAccountName": name,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 10001, "fsGroup": 10001},
        "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
    }
    return {"metadata": {"labels": app_labels(path), "annotations": annotations}, "spec": usual | spec}


def labelled(made: Object, labels: Object) -> Object:
    return made | {"metadata": made["metadata"] | {"labels": made["metadata"]["labels"] | labels}}


def running_pod(owner: Object, suffix: str, host: Object, **own: Any) -> Object:
    """Return the pod of a workload on a node. `own` has the fields of its spec that its controller sets."""
    path = "{namespace}/{name}-".format_map(owner["metadata"]) + suffix
    written, host_name = owner["spec"]["template"], host["metadata"]["name"]
    spec = _ADMISSION_DEFAULTS | written["spec"] | own | {"nodeName": host_name}
    token, [container] = f"kube-api-access-{digits(path, 5)}", spec["containers"]
    token_mount = {"name": token, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": True}
    spec["containers"] = [container := container | {"volumeMounts": [*container["volumeMounts"], token_mount]}]
    spec["volumes"] = [
        *spec["volumes"],
        {"name": token, "projected": {"sources": _TOKEN_SOURCES, "defaultMode": 0o644}},
    ]
    reported = {key: container[key] for key in ("name", "image", "resources", "volumeMounts")} | {
        "allocatedResources": container["resources"]["requests"],
        "containerID": f"containerd://{digits(path)}",
        "imageID": _image_id(spec["serviceAccountName"]),
        "state": {"running": {"startedAt": CREATED}},
        "started": True,
        "ready": True,
        "restartCount": 0,
    }
    status = {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": CREATED,
        "hostIP": ip_address(host_name),
        "podIP": ip_address(path),
        "podIPs": [{"ip": ip_address(path)}],
        "containerStatuses": [reported],
        "conditions": conditions(
            PodReadyToStartContainers=True, Initialized=True, Ready=True, ContainersReady=True, PodScheduled=True
        ),
    }
    return stored("Pod", path, written["metadata"], owner, spec=spec, status=status)


def _image(app: str, revision: int) -> str:
    return f"images.example.org/product/{app}:2.{revision}.0"


def _image_id(app: str) -> str:
    return f"images.example.org/product/{app}@sha256:{digits(app)}"
