"""Stands in for the controllers that a volume binding waits for."""

import copy

from tests.conformance.cases import Json, pod_key
from tests.conformance.control_plane import wait_until
from tests.conformance.recording.store import Store

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"


class VolumeController:
    """Completes the bindings that the scheduler has chosen, as the PV controller and a CSI provisioner would."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def unbound_claims(self, pod: Json) -> list[Json]:
        namespace = pod["metadata"].get("namespace", "default")
        sources = [v["persistentVolumeClaim"] for v in pod["spec"].get("volumes", []) if "persistentVolumeClaim" in v]
        keys = dict.fromkeys(("PersistentVolumeClaim", f"{namespace}/{s['claimName']}") for s in sources)
        claims = [self.store.objects[key] for key in keys if key in self.store.objects]
        return [claim for claim in claims if not claim["spec"].get("volumeName")]

    def bind(self, pod: Json, node: str) -> list[Json]:
        """Returns the volumes and claims that changed."""
        claims = self.unbound_claims(pod)
        for claim in claims:
            wait_until(lambda: self._chosen_volume(claim) is not None, f"a choice for {pod_key(claim)}")  # noqa: B023
        return [changed for claim in claims for changed in self._bind_claim(copy.deepcopy(claim), node)]

    def _chosen_volume(self, claim: Json) -> str | None:
        """The name of an existing volume, "" for one to be provisioned, or None while undecided."""
        metadata = self.store.get(claim)["metadata"]
        if SELECTED_NODE in metadata.get("annotations", {}):
            return ""
        volumes = self.store.plane.request("GET", "/api/v1/persistentvolumes")["items"]
        names = (v["metadata"]["name"] for v in volumes if v["spec"].get("claimRef", {}).get("uid") == metadata["uid"])
        return next(names, None)

    def _bind_claim(self, claim: Json, node: str) -> list[Json]:
        annotations = {BIND_COMPLETED: "yes"}
        namespace, claim_name = pod_key(claim).split("/")
        name = self._chosen_volume(claim)
        if name:
            volume = copy.deepcopy(self.store.objects["PersistentVolume", f"default/{name}"])
        else:
            volume = self._new_volume(f"pv-{namespace}-{claim_name}", claim, node)
            annotations[SELECTED_NODE] = node
        volume["spec"]["claimRef"] = {"namespace": namespace, "name": claim_name}
        volume["status"] = {"phase": "Bound"}
        if name:
            self.store.update(volume, {})
        else:
            self.store.create(volume)
        claim["metadata"].setdefault("annotations", {}).update(annotations)
        claim["spec"]["volumeName"] = volume["metadata"]["name"]
        claim["status"] = {"phase": "Bound"}
        patch = {"metadata": {"annotations": annotations}, "spec": {"volumeName": claim["spec"]["volumeName"]}}
        self.store.update(claim, patch)
        return [volume, claim]

    def _new_volume(self, name: str, claim: Json, node: str) -> Json:
        """A CSI volume, reachable from wherever the driver's topology keys have the same values as on `node`."""
        objects, wanted = self.store.objects, claim["spec"]
        driver = objects["StorageClass", f"default/{wanted['storageClassName']}"]["provisioner"]
        spec = {key: wanted[key] for key in ("accessModes", "storageClassName", "volumeMode") if key in wanted}
        spec |= {"capacity": wanted["resources"]["requests"], "csi": {"driver": driver, "volumeHandle": name}}
        labels = objects["Node", f"default/{node}"]["metadata"].get("labels", {})
        drivers = objects.get(("CSINode", f"default/{node}"), {}).get("spec", {}).get("drivers", [])
        keys = [key for d in drivers if d["name"] == driver for key in d.get("topologyKeys", []) if key in labels]
        if keys:
            terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [labels[key]]} for key in keys]}]
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
