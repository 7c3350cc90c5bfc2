"""Storage classes, drivers, volumes and claims."""

from typing import Any

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.vocabulary import DISK_DRIVER, HOSTNAME, LVM_DRIVER, REGION, ZONE, expression


def add_storage(case: Case) -> None:
    dice, api, wait = case.dice, "storage.k8s.io/v1", "WaitForFirstConsumer"
    case.add(api, "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", volumeBindingMode=wait)
    case.add(api, "StorageClass", "immediate", provisioner=DISK_DRIVER)
    case.add(api, "StorageClass", "lvm", provisioner=LVM_DRIVER, volumeBindingMode=wait)
    zonal = case.add(api, "StorageClass", "zonal", provisioner=DISK_DRIVER, volumeBindingMode=wait)
    if dice.chance(0.7):
        allowed = [{"key": ZONE, "values": dice.some(case.zones, 1, 3)}]
        zonal["allowedTopologies"] = [{"matchLabelExpressions": allowed}]
    case.add(api, "CSIDriver", LVM_DRIVER, spec={"storageCapacity": dice.chance(0.85), "attachRequired": False})
    for node in case.nodes:
        name = node["metadata"]["name"]
        disk: Json = {"name": DISK_DRIVER, "nodeID": name, "topologyKeys": [ZONE]}
        if dice.chance(0.8):
            disk["allocatable"] = {"count": dice.choice([1, 2, 2, 3, 4, 6])}
        if dice.chance(0.92):
            lvm = {"name": LVM_DRIVER, "nodeID": name, "topologyKeys": [HOSTNAME]}
            case.add(api, "CSINode", name, spec={"drivers": [disk, lvm]})
        if dice.chance(0.75):
            body: Json = {"storageClassName": "lvm", "nodeTopology": {"matchLabels": {HOSTNAME: name}}}
            body["capacity"] = f"{dice.choice([5, 20, 50, 200])}Gi"
            if dice.chance(0.25):
                body["maximumVolumeSize"] = f"{dice.choice([4, 10, 20])}Gi"
            case.add(api, "CSIStorageCapacity", f"lvm-{name}", "default", **body)
        for _ in range(dice.choice([0, 1, 2, 3] if len(case.nodes) < 13 else [0, 1])):
            _add_local_volume(case, name)


def _add_volume(case: Case, storage_class: str, size: str, modes: list[str], phase: str, **spec: Any) -> Json:
    spec |= {"storageClassName": storage_class, "capacity": {"storage": size}, "accessModes": modes}
    return case.add("v1", "PersistentVolume", case.unique("pv"), spec=spec, status={"phase": phase})


def _pinned(key: str, values: list[str]) -> Json:
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(key, "In", values)]}]}}


def _add_local_volume(case: Case, node: str) -> None:
    dice = case.dice
    size = f"{dice.choice([5, 10, 20, 50, 100]) * 1024 + case.serial}Mi"  # no two alike, so none tie
    modes = ["ReadWriteOnce"] if dice.chance(0.6) else ["ReadWriteOnce", "ReadOnlyMany"]
    phase = "Released" if dice.chance(0.06) else "Available"
    affinity = _pinned(HOSTNAME, [node])
    volume = _add_volume(case, "local", size, modes, phase, local={"path": "/mnt/disk"}, nodeAffinity=affinity)
    volume["metadata"]["labels"] = {"speed": dice.choice(["fast", "slow"])}
    if dice.chance(0.12):
        volume["spec"]["volumeMode"] = "Block"


def random_volume(case: Case, namespace: str, node: Json | None) -> Json:
    """One volume source. A pod that is already on `node` gets a claim that is already bound."""
    dice = case.dice
    kind = dice.weighted(bound=10, iscsi=1) if node else dice.weighted(
        bound=6, local=4, zonal=3, lvm=3, shared=3, iscsi=1, scratch=0.5, immediate=0.3, missing=0.3, broken=0.3
    )  # fmt: skip
    shared = [name for space, name in case.claims if space == namespace]
    if kind == "iscsi":
        disk = {"targetPortal": "192.0.2.9:3260", "iqn": "iqn.2025-01.com.example:disk", "lun": 0}
        return {"iscsi": disk | {"readOnly": dice.chance(0.4)}}
    if kind == "scratch" or (kind == "shared" and not shared):
        return {"emptyDir": {}}
    name = dice.choice(shared) if kind == "shared" else case.unique("data")
    if kind not in ("shared", "missing"):
        _add_claim(case, namespace, name, kind, node)
    return {"persistentVolumeClaim": {"claimName": name}}


def _add_claim(case: Case, namespace: str, name: str, kind: str, node: Json | None) -> None:
    dice = case.dice
    size = f"{dice.choice([1, 4, 5, 10, 10, 20, 40])}Gi"
    modes = ["ReadWriteOncePod" if kind != "local" and dice.chance(0.25) else "ReadWriteOnce"]
    storage_class = "immediate" if kind in ("bound", "broken") else kind
    spec: Json = {"storageClassName": storage_class, "accessModes": modes}
    spec["resources"] = {"requests": {"storage": size}}
    claim = case.add("v1", "PersistentVolumeClaim", name, namespace, spec=spec, status={"phase": "Pending"})
    case.claims.append((namespace, name))
    if kind == "local":
        fast = {"selector": {"matchLabels": {"speed": "fast"}}}
        extras: list[Json] = [fast, {"volumeMode": "Block"}, {"accessModes": ["ReadOnlyMany"]}, {}]
        spec |= dice.choices(extras, [2, 1, 1, 12])[0]
    if kind in ("bound", "broken"):
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        claim["status"]["phase"] = "Lost" if kind == "broken" and dice.chance(0.5) else "Bound"
        spec["volumeName"] = "pv-gone" if kind == "broken" else _add_bound_volume(case, claim, node)


def _add_bound_volume(case: Case, claim: Json, node: Json | None) -> str:
    dice, spec = case.dice, claim["spec"]
    labels = (node or dice.choice(case.nodes))["metadata"]["labels"]
    volume = _add_volume(case, "immediate", spec["resources"]["requests"]["storage"], spec["accessModes"], "Bound")
    name = str(volume["metadata"]["name"])
    volume["spec"]["csi"] = {"driver": DISK_DRIVER, "volumeHandle": name}
    volume["spec"]["claimRef"] = {key: claim["metadata"][key] for key in ("namespace", "name")}
    style = dice.weighted(zone=4, host=1, label=3, beta=1, region=1, anywhere=2) if ZONE in labels else "anywhere"
    zones = sorted({labels.get(ZONE, ""), *dice.some(case.zones, 0, 1)})
    if style == "zone":
        volume["spec"]["nodeAffinity"] = _pinned(ZONE, zones)
    elif style == "host":
        volume["spec"]["nodeAffinity"] = _pinned(HOSTNAME, [labels[HOSTNAME]])
    elif style == "region":
        volume["metadata"]["labels"] = {REGION: labels[REGION]}
    elif style != "anywhere":
        key = ZONE if style == "label" else "failure-domain.beta.kubernetes.io/zone"
        volume["metadata"]["labels"] = {key: "__".join(zones)}
    return name
