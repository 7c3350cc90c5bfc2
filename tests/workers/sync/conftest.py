import json
import socket
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from kubefit.simulator.manifests import read_manifests
from tests.conformance.control_plane import HOST, ApiError, ControlPlane, has_binaries, wait_until
from tests.conformance.recording.store import Store
from tests.support.needs import need

ROOT = Path(__file__).parents[3]
RBAC = "rbac.authorization.k8s.io"
SECRET = "hunter2"
OBJECTS = f"""
kind: Secret
apiVersion: v1
metadata: {{name: password}}
stringData: {{password: {SECRET}}}
---
kind: Pod
apiVersion: v1
metadata: {{name: login}}
spec:
  nodeName: small-a
  containers: [{{name: login, image: login, args: [{SECRET}], env: [{{name: PASSWORD, value: {SECRET}}}]}}]
"""


class LiveCluster:
    """A real API server that holds the example cluster, and makes accounts with as few rights as a test wants."""

    secret = SECRET

    def __init__(self, plane):
        self.plane, self.store, self._accounts = plane, Store(plane), 0
        [self.role] = read_manifests((ROOT / "deploy/clusterrole.yaml").read_bytes(), "role")
        example = read_manifests([(ROOT / "examples/cluster.yaml").read_bytes(), OBJECTS], "example")
        for name in {manifest["metadata"].get("namespace") for manifest in example} - {None, "kube-system"}:
            self.store.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        for pod in (manifest for manifest in example if manifest["kind"] == "Pod"):
            # No controller runs here to own them, and a Deployment has no live pod without this label.
            pod["metadata"].setdefault("labels", {})["pod-template-hash"] = "5d4f"
        self.store.load(example)

    def node(self, name):
        return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}

    def account(self, without=(), verbs=None):
        """The name and token of a new account that has the role we ship, less some resources or verbs."""
        self._accounts += 1
        name = f"sync-{self._accounts}"
        named = {"metadata": {"name": name}}
        self.plane.request("POST", "/api/v1/namespaces/default/serviceaccounts", named)
        subject = {"kind": "ServiceAccount", "namespace": "default", "name": name}
        binding = {"subjects": [subject], "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}}
        self.plane.request("POST", f"/apis/{RBAC}/v1/clusterrolebindings", named | binding)
        self.grant(name, without, verbs)
        token = self.plane.request("POST", f"/api/v1/namespaces/default/serviceaccounts/{name}/token", {"spec": {}})
        return name, token["status"]["token"]

    def grant(self, name, without=(), verbs=None):
        rules = [
            rule | {"resources": resources, "verbs": verbs or rule["verbs"]}
            for rule in self.role["rules"]
            if (resources := [resource for resource in rule["resources"] if resource not in without])
        ]
        self.plane.request("PUT", f"/apis/{RBAC}/v1/clusterroles/{name}", {"metadata": {"name": name}, "rules": rules})
        review = {"user": f"system:serviceaccount:default:{name}"}
        review["resourceAttributes"] = {"verb": "list", "resource": "namespaces"}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(lambda: self.plane.request("POST", path, {"spec": review})["status"]["allowed"], "the role")

    def kubeconfig(self, token=None, port=None):
        config = json.loads(self.plane.kubeconfig.read_text())
        config["users"][0]["user"]["token"] = token or self.account()[1]
        config["clusters"][0]["cluster"]["server"] = f"https://{HOST}:{port or self.plane.port}"
        self._accounts += 1
        path = self.plane.directory / f"kubeconfig-{self._accounts}"
        path.write_text(json.dumps(config))
        return str(path)

    def install(self, resource, version, given=None, *, clustered=False):
        """Defines a custom kind, and makes one object of it: the `given` one, or else one with no namespace."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": resource.group,
            "scope": "Namespaced" if given and not clustered else "Cluster",
            "names": {"kind": resource.kind, "plural": resource.plural},
        }
        spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
        spec["versions"][0]["subresources"] = {"status": {}}
        metadata = {"name": f"{resource.plural}.{resource.group}"}
        metadata["annotations"] = {"api-approved.kubernetes.io": "unapproved, for a test"}
        definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        self.plane.request("POST", definitions, {"metadata": metadata, "spec": spec})
        made = {"apiVersion": f"{resource.group}/{version}", "kind": resource.kind, "metadata": {"name": "small-a"}}

        def create():
            with suppress(ApiError, StopIteration):
                return Store(self.plane).create(given or made)

        wait_until(create, f"{resource.plural} to be served")


class Cable:
    """Passes TCP through to a port of ours, and can be unplugged."""

    def __init__(self, port):
        self._target, self._sockets, self.plugged = port, [], True
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def unplug(self):
        self.plugged = False
        while self._sockets:
            with suppress(OSError), self._sockets.pop() as connection:
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        with suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
        self.unplug()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection((HOST, self._target))
                self._sockets += near, far
                if not self.plugged:
                    self.unplug()
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    @staticmethod
    def _copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="session")
def live():
    need(has_binaries(), "etcd and kube-apiserver, on PATH or in KUBE_BIN")
    with ControlPlane() as plane:
        yield LiveCluster(plane)


@pytest.fixture
def cable(live):
    cable = Cable(live.plane.port)
    yield cable
    cable.close()
