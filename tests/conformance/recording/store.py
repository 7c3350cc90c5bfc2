"""Puts a case's objects into the API server."""

import time

from tests.conformance.cases import Json, identity
from tests.conformance.control_plane import ApiError, ControlPlane, wait_until

ADMISSION_INPUTS = ("PriorityClass", "RuntimeClass", "LimitRange", "StorageClass")
CLASS_FIELDS = {"PriorityClass": "priorityClassName", "RuntimeClass": "runtimeClassName"}
SERVER_METADATA = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "managedFields")


class Store:
    """Writes a case's objects to the API server, and takes them away again."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.objects: dict[tuple[str, str], Json] = {}  # as the case wrote them
        self._resources: dict[str, list[Json]] = {}

    def resource(self, obj: Json) -> tuple[str, Json]:
        """Return the path of the object's API group, and what discovery says about its kind."""
        root = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
        if root not in self._resources:
            self._resources[root] = self.plane.request("GET", root)["resources"]
        return root, next(r for r in self._resources[root] if r["kind"] == obj["kind"] and "/" not in r["name"])

    def collection(self, obj: Json) -> str:
        root, resource = self.resource(obj)
        scope = f"/namespaces/{obj['metadata'].get('namespace', 'default')}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def path(self, obj: Json) -> str:
        return f"{self.collection(obj)}/{obj['metadata']['name']}"

    def get(self, obj: Json) -> Json:
        return self.plane.request("GET", self.path(obj))

    def create(self, obj: Json) -> Json:
        metadata = {k: v for k, v in obj["metadata"].items() if k not in SERVER_METADATA}
        try:
            stored = self.plane.request("POST", self.collection(obj), {**obj, "metadata": metadata})
        except ApiError as error:
            if error.status != 409 or obj["kind"] != "Namespace":
                raise
            stored = self.plane.request("PUT", self.path(obj), {**obj, "metadata": metadata})
        self.objects[identity(obj)] = obj
        if "status" in obj and obj["kind"] != "Node":  # only a node keeps the status it is created with
            stored = self.plane.request("PATCH", f"{self.path(obj)}/status", {"status": obj["status"]})
        if obj["kind"] == "Pod" and "deletionTimestamp" in obj["metadata"]:
            self.plane.request("DELETE", f"{self.path(obj)}?gracePeriodSeconds=3600")
        if obj["kind"] == "ResourceClaim" and "deletionTimestamp" in obj["metadata"]:
            self.plane.request("DELETE", self.path(obj))  # its finalizer keeps it
        return stored

    def of_kind(self, kind: str) -> list[Json]:
        return [obj for obj in self.objects.values() if obj["kind"] == kind]

    def update(self, obj: Json, patch: Json) -> None:
        self.plane.request("PATCH", self.path(obj), patch)
        self.plane.request("PATCH", f"{self.path(obj)}/status", {"status": obj["status"]})
        self.objects[identity(obj)] = obj

    def delete(self, obj: Json) -> Json:
        del self.objects[identity(obj)]
        if obj["kind"] == "ResourceClaim":
            stored = self.plane.request("PATCH", self.path(obj), {"metadata": {"finalizers": None}})
            if "deletionTimestamp" in obj["metadata"]:
                return stored
        if obj["kind"] == "Namespace":  # removing one needs a controller; empty and unlabelled, it is harmless
            return self.plane.request("PUT", self.path(obj), {"metadata": {"name": obj["metadata"]["name"]}})
        # Any other propagation policy adds a finalizer that only the garbage collector removes.
        return self.plane.request("DELETE", f"{self.path(obj)}?gracePeriodSeconds=0&propagationPolicy=Background")

    def load(self, snapshot: list[Json]) -> list[Json]:
        """Store a snapshot. Returns its pods as the server has them."""
        first = [o for kind in ("Namespace", *ADMISSION_INPUTS) for o in snapshot if o["kind"] == kind]
        for obj in first:
            self.create(obj)
        self._await_admission(first, present=True)
        for obj in snapshot:
            if obj["kind"] not in ("Namespace", "Pod", *ADMISSION_INPUTS):
                self.create(obj)
        return [self.create(o) for o in snapshot if o["kind"] == "Pod"]

    def clear(self) -> None:
        objects = list(reversed(self.objects.values()))
        for obj in objects:
            self.delete(obj)
        self._await_admission(objects, present=False)

    def _await_admission(self, objects: list[Json], present: bool) -> None:
        """Admission reads from caches. They fill in order, so it is enough to see the last change of each kind."""
        last = {o["kind"]: o["metadata"]["name"] for o in objects}
        for kind in last.keys() & CLASS_FIELDS.keys():
            spec = {CLASS_FIELDS[kind]: last[kind], "containers": [{"name": "c", "image": "i"}]}
            wait_until(lambda: self._admits(spec) == present, f"admission to see {kind} {last[kind]}")  # noqa: B023
        if "LimitRange" in last or any("is-default-class" in str(o["metadata"]) for o in objects):
            time.sleep(0.5)

    def _admits(self, spec: Json) -> bool:
        try:
            pod = {"metadata": {"name": "probe"}, "spec": spec}
            self.plane.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod)
        except ApiError as error:
            if error.status != 403:
                raise
            return False
        return True
