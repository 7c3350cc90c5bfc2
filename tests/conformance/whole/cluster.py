"""A throwaway control plane that runs kube-controller-manager and kube-scheduler too, and is driven by kubectl."""

from __future__ import annotations

import http.client
import json
import re
import ssl
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from tests.builders import manifest
from tests.conformance import control_plane
from tests.conformance.cases import Json
from tests.conformance.control_plane import HOST, START_TIMEOUT, ApiError, ControlPlane, find_binary, free_ports
from tests.conformance.recording.store import Store

MANAGER, SCHEDULER = "kube-controller-manager", "kube-scheduler"
BINARIES = (*control_plane.BINARIES, MANAGER, "kubectl")
CONTROLLERS = (
    *("deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "disruption"),
    *("resourcequota", "horizontal-pod-autoscaler", "persistentvolume-binder", "ephemeral-volume"),
)
# The metrics are read several times a second, and these would be most of the text.
UNREAD_METRICS = (
    "kubernetes_feature_enabled",
    "workqueue_queue_duration_seconds",
    "scheduler_event_handling_duration_seconds",
    "scheduler_plugin_execution_duration_seconds",
    "scheduler_framework_extension_point_duration_seconds",
)
# Owners come before what they own, so that a controller does not replace what has just been deleted.
KINDS = (
    *("HorizontalPodAutoscaler", "CronJob", "Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet"),
    *("ReplicationController", "Pod", "ControllerRevision", "PodDisruptionBudget", "PersistentVolumeClaim"),
    *("Service", "LimitRange", "ResourceQuota", "ConfigMap", "Secret", "PersistentVolume", "StorageClass"),
    *("PriorityClass", "RuntimeClass", "Node", "Namespace"),
)
SNAPSHOT_KINDS = tuple(kind for kind in KINDS if kind not in ("ControllerRevision", "ConfigMap", "Secret"))
OWNED_KINDS = ("ReplicaSet", "Pod", "ControllerRevision", "PersistentVolumeClaim")
BUILT_IN_NAME = re.compile(r"default|kubernetes|kube-.*|system-.*")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@contextmanager
def unless_overtaken() -> Iterator[None]:
    """Ignore the failure of a write whose object a controller changed, made or deleted first."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409):
            raise


def condition(obj: Json, name: str) -> Json:
    """Return the object's condition of this type, or an empty one."""
    return next((found for found in obj["status"].get("conditions", []) if found["type"] == name), {})


class WholeCluster(ControlPlane):
    """A control plane with controllers. Its nodes are only objects, for which stand_ins.py acts."""

    def __init__(self) -> None:
        super().__init__()
        self.namespace = "default"
        self.store = Store(self)
        self._metrics_ports: dict[str, int] = {}
        self._metrics_connections: dict[str, http.client.HTTPSConnection] = {}

    def enter_namespace(self, name: str, labels: Json) -> None:
        """Create a namespace, and make it that of every object which names none."""
        self.create(manifest("Namespace", name, labels=labels))
        self.namespace = name
        # With --namespace instead, kubectl would refuse the objects that name another.
        config = json.loads(self.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = name
        self.kubeconfig.write_text(json.dumps(config))

    def objects(self, kind: str) -> list[Json]:
        """Return the objects of a kind, from all namespaces."""
        sample = manifest(kind, "") | ({"apiVersion": "apps/v1"} if kind == "ControllerRevision" else {})
        root, resource = self.store.resource(sample)
        return [sample | obj for obj in self.request("GET", f"{root}/{resource['name']}")["items"]]

    def create(self, obj: Json) -> None:
        """Store a new object as `kubectl apply` would, which takes longer to start than this takes to run."""
        metadata = obj["metadata"]
        if self.store.resource(obj)[1]["namespaced"]:
            annotations = metadata.get("annotations", {}) | {LAST_APPLIED: json.dumps(obj)}
            obj = obj | {"metadata": {"namespace": self.namespace, **metadata, "annotations": annotations}}
        self.request("POST", self.store.collection(obj), obj)

    def kubectl_command(self, *args: str) -> list[str]:
        cache = self.directory / "cache"
        return [find_binary("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}", *args]

    def kubectl(self, *args: str, objects: Sequence[Json] = ()) -> subprocess.CompletedProcess[str]:
        """Run kubectl to its end, with the objects on its standard input."""
        text = "\n".join(map(json.dumps, objects))
        return subprocess.run(self.kubectl_command(*args), input=text, capture_output=True, text=True, timeout=60)

    def snapshot(self) -> list[Json]:
        done = self.kubectl("get", "--all-namespaces", "--output=json", ",".join(SNAPSHOT_KINDS))
        done.check_returncode()
        return json.loads(done.stdout)["items"]

    def metrics(self, component: str) -> str:
        """Return the metrics of MANAGER or SCHEDULER, in Prometheus' text format."""
        if component not in self._metrics_connections:
            context = ssl.create_default_context(cafile=self.directory / f"{component}.crt")
            port = self._metrics_ports[component]
            self._metrics_connections[component] = http.client.HTTPSConnection(HOST, port, context=context, timeout=60)
        connection = self._metrics_connections[component]
        with suppress(OSError, http.client.HTTPException):  # the server closes a connection that has been idle
            return _get_metrics(connection)
        connection.close()
        return _get_metrics(connection)

    def clear(self) -> None:
        """Delete everything that is not built in."""
        self._delete_all(KINDS)
        # A controller that has not yet seen its owner go may still create something.
        while self._delete_all(OWNED_KINDS):
            pass

    def close(self) -> None:
        self._close_metrics()
        super().close()

    def _start(self) -> None:
        super()._start()
        self._metrics_ports = dict(zip((MANAGER, SCHEDULER), free_ports(2), strict=True))
        self._spawn(
            MANAGER,
            f"--kubeconfig={self.kubeconfig}",
            f"--bind-address={HOST}",
            f"--controllers={','.join(f'{name}-controller' for name in CONTROLLERS)}",
            f"--flex-volume-plugin-dir={self.directory / 'flex'}",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            "--horizontal-pod-autoscaler-sync-period=300ms",
            *self._metrics_args(MANAGER),
        )
        self.start_scheduler({"podMaxBackoffSeconds": 1}, self._metrics_args(SCHEDULER))
        deadline = time.monotonic() + START_TIMEOUT
        while not self._has_started():
            self.check_alive()
            if time.monotonic() > deadline:
                raise TimeoutError(f"{MANAGER} or {SCHEDULER} did not become ready")
            time.sleep(0.2)

    def _metrics_args(self, component: str) -> list[str]:
        return [
            f"--secure-port={self._metrics_ports[component]}",
            f"--cert-dir={self.directory}",
            "--authorization-always-allow-paths=/metrics",
            f"--disabled-metrics={','.join(UNREAD_METRICS)}",
            "--profiling=false",
        ]

    def _has_started(self) -> bool:
        try:
            for component in self._metrics_ports:
                self.metrics(component)
        except (OSError, http.client.HTTPException):
            self._close_metrics()  # its certificate may have been read half written
            return False
        # This controller watches every kind, so it is the last to be ready.
        return '"Caches are synced" controller="resource quota"' in (self.directory / f"{MANAGER}.log").read_text()

    def _close_metrics(self) -> None:
        while self._metrics_connections:
            self._metrics_connections.popitem()[1].close()

    def _delete_all(self, kinds: Iterable[str]) -> int:
        """Delete the objects of these kinds that are not built in, and return how many there were."""
        count = 0
        for kind in kinds:
            for obj in self.objects(kind):
                if not BUILT_IN_NAME.fullmatch(obj["metadata"].get("namespace", obj["metadata"]["name"])):
                    count += 1
                    with unless_overtaken():
                        self._delete(obj)
        return count

    def _delete(self, obj: Json) -> None:
        """Delete an object at once, doing the part of the garbage collector and the namespace controller."""
        path = self.store.path(obj)
        if obj["metadata"].get("finalizers"):
            self.request("PATCH", path, {"metadata": {"finalizers": None}})
        self.request("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        if obj["kind"] == "Namespace":
            self.request("PUT", f"{path}/finalize", self.request("GET", path) | {"spec": {}})


def _get_metrics(connection: http.client.HTTPSConnection) -> str:
    connection.request("GET", "/metrics")
    response = connection.getresponse()
    text = response.read().decode()
    if response.status != 200:  # an error page has no queues in it, and so would pass for an idle component
        raise http.client.HTTPException(f"/metrics answered {response.status}: {text}")
    return text
