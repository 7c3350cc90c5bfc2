"""Small manifests for dynamic resource allocation."""

from tests.builders import manifest, node

DRIVER = "gpu.example.com"
GPUS = "gpu.deviceclass.resource.k8s.io/devices"
_ATTRIBUTE_TYPES = {str: "string", int: "int", bool: "bool"}


def resource(kind, name, spec, version="v1", **fields):
    return manifest(kind, name, spec=spec, **fields) | {"apiVersion": f"resource.k8s.io/{version}"}


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(name="gpu", **spec):
    return resource("DeviceClass", name, {"selectors": selectors(f"device.driver == '{DRIVER}'"), **spec})


def device(name, memory="80Gi", *, fields=None, **attributes):
    typed = {key: {_ATTRIBUTE_TYPES[type(value)]: value} for key, value in attributes.items()}
    return {"name": name, "attributes": typed, "capacity": {"memory": {"value": memory}}, **(fields or {})}


def resource_slice(pool, devices, *, name=None, **spec):
    """It belongs to the node that is named `pool`, unless `spec` says otherwise."""
    reach = {} if spec.keys() & {"allNodes", "nodeSelector"} else {"nodeName": pool}
    own = {"driver": DRIVER, "pool": {"name": pool, "generation": 1, "resourceSliceCount": 1}, "devices": devices}
    return resource("ResourceSlice", name or f"{pool}-gpus", own | reach | spec)


def gpu_node(name="n1", gpus=2, **fields):
    devices = [device(f"gpu-{index}", model="a100", numa=index // 2) for index in range(gpus)]
    return [node(name, **fields), resource_slice(name, devices)]


def mig_node(name="n1"):
    """One card, offered whole and as two halves."""

    def part(name, *halves):
        consumes = [{"counterSet": "card", "counters": {half: {"value": "1"} for half in halves}}]
        return device(name, f"{40 * len(halves)}Gi", fields={"consumesCounters": consumes}, halves=len(halves))

    counters = [{"name": "card", "counters": {"left": {"value": "1"}, "right": {"value": "1"}}}]
    parts = [part("whole", "left", "right"), part("left", "left"), part("right", "right")]
    return [node(name), resource_slice(name, parts, sharedCounters=counters)]


def exactly(count=None, where=None, **fields):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count} if count else {}
    return {"deviceClassName": "gpu", **amount, **({"selectors": selectors(where)} if where else {}), **fields}


def claim_spec(*requests, constraints=(), **fields):
    """Without `requests`, it has one that is called gpu, and `fields` are those of `exactly`."""
    requests = requests or [{"name": "gpu", "exactly": exactly(**fields)}]
    return {"devices": {"requests": list(requests), "constraints": list(constraints)}}


def template(name="gpu", *requests, **fields):
    return resource("ResourceClaimTemplate", name, {"spec": claim_spec(*requests, **fields)})


def claim(name="shared", *requests, **fields):
    return resource("ResourceClaim", name, claim_spec(*requests, **fields))


def allocated(name, on, *devices, users=(), owner=None):
    results = [{"request": "gpu", "driver": DRIVER, "pool": on, "device": each} for each in devices]
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [term]}},
        "reservedFor": [{"resource": "pods", "name": user} for user in ([owner] if owner else users)],
    }
    owners = {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": owner}]} if owner else {}
    return resource("ResourceClaim", name, claim_spec(count=len(devices)), metadata=owners, status=status)


def from_template(name="gpu"):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}]}


def sharing(name="shared"):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}


def devices_given(report):
    """Each placement's devices, as POOL/DEVICE."""
    return [
        [f"{each['pool']}/{each['device']}" for devices in placement.get("devices", {}).values() for each in devices]
        for placement in report["placements"]
    ]
