"""Manifests with shared GPUs, local storage and Orin boards."""

import json

from tests.builders import manifest, node

GIB = 2**30
ALI = "alibabacloud.com/"
INDEX = f"{ALI}gpu-index"
BOARD = "superedge.io/pod-bind-board"
NODE_STORAGE = "simon/node-local-storage"
POD_STORAGE = "simon/pod-local-storage"
LVM = "open-local-lvm"


def gpu_room(cards, gib=None):
    """Cards of `gib` each, or else of 1000 thousandths."""
    size = {f"{ALI}gpu-mem": f"{cards * gib}Gi"} if gib else {f"{ALI}gpu-milli": str(cards * 1000)}
    return {f"{ALI}gpu-count": str(cards), **size}


def gpu_node(name="n1", cards=2, gib=None, *, model=None, cpu=64):
    return node(name, cpu, "256Gi", more=gpu_room(cards, gib), labels={f"{ALI}gpu-card-model": model})


def gpu(gib=None, *, milli=None, count=None, index=None, models=None):
    """A pod's annotations."""
    given = {"mem": gib and f"{gib}Gi", "milli": milli, "count": count, "index": index, "card-model": models}
    return {f"{ALI}gpu-{key}": str(value) for key, value in given.items() if value is not None}


def storage_node(name="n1", groups=None, disks=(), cpu=16):
    """`groups` maps a name to GiB, or to GiB and GiB used. A disk is a medium and GiB, and perhaps True for used."""
    sizes = {group: size if isinstance(size, tuple) else (size, 0) for group, size in (groups or {}).items()}
    written = {
        "vgs": [
            {"name": group, "capacity": str(size * GIB), "requested": str(used * GIB)}
            for group, (size, used) in sizes.items()
        ],
        "devices": [
            {
                "name": f"/dev/d{n}",
                "capacity": str(size * GIB),
                "mediaType": medium,
                "isAllocated": json.dumps(any(used)),
            }
            for n, (medium, size, *used) in enumerate(disks)
        ],
    }
    return node(name, cpu, annotations={NODE_STORAGE: json.dumps(written)})


def volumes(*lvm, ssd=(), hdd=()):
    """A pod's annotations, from sizes in GiB."""
    classes = {"LVM": (LVM, lvm), "SSD": ("open-local-device-ssd", ssd), "HDD": ("open-local-device-hdd", hdd)}
    entries = [
        {"size": str(size * GIB), "kind": kind, "scName": name}
        for kind, (name, sizes) in classes.items()
        for size in sizes
    ]
    return {POD_STORAGE: json.dumps({"volumes": entries})}


def claim_spec(gib, class_name=LVM, bound="requests"):
    resources = {bound: {"storage": f"{gib}Gi"}}
    return {"storageClassName": class_name, "accessModes": ["ReadWriteOnce"], "resources": resources}


def claim_templates(*specs, **more):
    """For a StatefulSet's `spec`."""
    templates = [{"metadata": {"name": f"data{index}"}, "spec": spec} for index, spec in enumerate(specs)]
    return {"volumeClaimTemplates": templates, **more}


def local_class(name=LVM, **parameters):
    fields = {"provisioner": "local.csi.aliyun.com", "volumeBindingMode": "WaitForFirstConsumer"}
    return manifest("StorageClass", name, parameters={"volumeType": "LVM"} | parameters, **fields)


def orin_room(*boards):
    """Each board is a collection of slots."""
    room = {"superedge.io/device-board": "1024"}
    for number, slots in enumerate(boards):
        room[f"superedge.io/device-board-{number}"] = str(sum(10 ** (slot - 1) for slot in slots))
    for slot in set().union(*boards):
        room[f"superedge.io/device-orin-{slot}"] = str(sum(slot in slots for slots in boards))
    return room


def orin_node(name, *boards):
    return node(name, 16, more=orin_room(*boards))


def slots(*numbers):
    """A container's limits."""
    return {"superedge.io/device-board": "1", **{f"superedge.io/device-orin-{number}": "1" for number in numbers}}


def written(report, key):
    """That annotation of each placement, in order."""
    return [each["annotations"].get(key) for each in report["placements"]]


def devices(report, kind, field, node_name="n1"):
    """One field of each of a node's cards, boards, volumeGroups or disks."""
    return [each[field] for entry in report["nodes"] if entry["name"] == node_name for each in entry[kind]]
