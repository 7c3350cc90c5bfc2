"""What the pods ask for."""

from typing import Any

from tests.conformance.cases import Json
from tests.conformance.generation.containers import random_container
from tests.conformance.generation.dra.drivers import identifier
from tests.conformance.generation.dra.vocabulary import (
    DEVICE_TAINTS,
    EXTENDED,
    EXTENDED_NAMES,
    FABRIC,
    GPU,
    MIG,
    MODELS,
    NIC,
    PARTITIONS,
    PCIE_ROOT,
    SHARES,
    TAINTS,
    DeviceCase,
    claim_spec,
    exactly,
    first_available,
    node_selector,
    use_claim,
)
from tests.conformance.generation.pods import pod_from
from tests.conformance.recording.claims import API, POD_CLAIM_NAME, consumer, owner_reference, pod_uid


def gpu_selector(case: DeviceCase) -> str:
    dice, about, memory = case.dice, f"device.attributes['{GPU}']", f"device.capacity['{GPU}'].memory"
    model, other = dice.choice(case.models), dice.choice(MODELS)
    size = dice.choice(["15Gi", "16G", "23034Mi", "40960Mi", "42949672960", "0.04Ti", "80G"])
    return dice.choice(
        [
            f"{about}.productName == '{model.name}'",
            f"{about}.productName.lowerAscii().matches('^.*{model.name.split()[1][:4].lower()}.*$')",
            f"{about}.productName.startsWith('NVIDIA') && !{about}.productName.contains('{other.name[-3:]}')",
            f"{about}['architecture'] in ['{model.architecture}', '{other.architecture}']",
            f"{about}.index % 2 == {dice.randint(0, 1)} || {about}.index > 5",
            f"{memory}.compareTo(quantity('{size}')) {dice.choice(['>=', '>=', '<=', '!='])} 0",
            f"{memory}.{dice.choice(['isGreaterThan', 'isLessThan'])}(quantity('{size}'))",
            f"{memory} == quantity('{model.memory}')",
            f"{about}.cudaComputeCapability.compareTo(semver('{model.capability}')) >= 0",
            f"{about}.driverVersion.isGreaterThan(semver('570.9.0'))",
            f"{about}.cudaComputeCapability.major() {dice.choice(['>=', '<'])} 9",
            f"has({about}.nvlink) && {about}.nvlink",
            f"!('nvlink' in {about}) || {about}.index < 2",
            f"{about}.?nvlink.orValue(false) == {dice.choice(['true', 'false'])}",
            f"cel.bind(gpu, {about}, gpu.index < 4 && gpu.architecture != '{other.architecture}')",
            "device.attributes['resource.kubernetes.io'].?pcieRoot.orValue('') == 'pci0000:00'",
        ]
    )


def random_request(case: DeviceCase, name: str, kind: str, may_take_all: bool = True) -> Json:
    dice, fields, wanted = case.dice, dict[str, Any](), []
    if kind == GPU:
        wanted = [gpu_selector(case) for _ in range(dice.choice([0, 0, 0, 1, 1, 1, 2]))]
    elif kind == MIG:
        enough = f"device.capacity['{GPU}'].multiprocessors.isGreaterThan(quantity('{dice.choice([20, 40])}'))"
        profile = f"device.attributes['{GPU}'].profile == '{dice.choice(case.profiles)}'"
        wanted = [profile if dice.chance(0.8) else enough]
    elif dice.chance(0.35):
        wanted = [f"device.attributes['{kind}']." + ("rdma" if kind == NIC else "image == 'video'")]
    if SHARES in case.gates and kind in (GPU, NIC):  # never a count: on a shared device, 1.34 would crash
        if kind == NIC and dice.chance(0.8):
            fields["capacity"] = {"requests": {"bandwidth": dice.choice(["1G", "4500M", "10G", "15G", "22G", "40G"])}}
        elif dice.chance(0.2):
            wanted.append("device.allowMultipleAllocations")
        if kind == GPU and dice.chance(0.6):
            fields["capacity"] = {"requests": {"memory": dice.choice(["1Gi", "3500Mi", "8Gi", "12Gi", "14Gi"])}}
    elif may_take_all and kind != MIG and dice.chance(0.12):
        fields["allocationMode"] = "All"
    elif dice.chance(0.4):
        fields["count"] = dice.choice([1, 2, 2, 2, 3, 4]) if kind == GPU else 2
    if TAINTS in case.gates and dice.chance(0.5):
        fields["tolerations"] = [device_toleration(case) for _ in range(dice.randint(1, 2))]
    return exactly(name, "large-gpu" if kind == GPU and dice.chance(0.12) else kind, *wanted, **fields)


def device_toleration(case: DeviceCase) -> Json:
    dice = case.dice
    key, value = dice.choice(DEVICE_TAINTS)
    equal = {"key": key} | ({"value": value} if value else {})
    toleration = dice.choice([equal, equal | {"operator": "Equal"}, {"key": key, "operator": "Exists"}])
    toleration = {"operator": "Exists"} if dice.chance(0.15) else toleration
    return toleration | ({"effect": dice.choice(["NoSchedule", "NoExecute"])} if dice.chance(0.3) else {})


def random_claim(case: DeviceCase) -> Json:
    dice, cut, shares = case.dice, PARTITIONS in case.gates, SHARES in case.gates
    main = MIG if cut and dice.chance(0.75) else GPU
    style = dice.weighted(
        one=7, nic=5 if shares else 1, fabric=3 * case.has_fabric, pair=1.5, aligned=2, either=3, apart=1.5 * shares
    )
    if style in ("nic", "fabric"):
        return claim_spec(random_request(case, style, NIC if style == "nic" else FABRIC))
    if style == "apart":
        distinct = {"distinctAttribute": f"{NIC}/ifName"}
        return claim_spec(random_request(case, "a", NIC), random_request(case, "b", NIC), constraints=[distinct])
    if style == "pair":
        match: Json = {"matchAttribute": f"{GPU}/" + ("parentUUID" if main == MIG else "productName")}
        requests = [random_request(case, name, main, False) for name in ("a", "b")]
        return claim_spec(*requests, constraints=[match] if dice.chance(0.6) else [])
    if style == "aligned":
        match = {"matchAttribute": PCIE_ROOT} | dice.choice([{}, {"requests": ["gpu", "nic"]}, {"requests": ["gpu"]}])
        return claim_spec(
            random_request(case, "gpu", GPU, False), random_request(case, "nic", NIC, False), constraints=[match]
        )
    if style == "either":
        return alternatives(case, main)
    request = random_request(case, "gpu", main)
    if not case.gates and dice.chance(0.12):
        request["exactly"]["adminAccess"] = True
    return claim_spec(request)


def alternatives(case: DeviceCase, main: str) -> Json:
    dice = case.dice
    kinds = [main, dice.choice([main, GPU]), FABRIC if case.has_fabric else main][: dice.randint(2, 3)]
    aligned = main == GPU and dice.chance(0.3)
    names = ("best", "good", "last")
    choices = [random_request(case, names[i], kind, i == 0 and not aligned) for i, kind in enumerate(kinds)]
    if not aligned:
        return claim_spec(first_available("gpu", *choices))
    match = {"matchAttribute": PCIE_ROOT, "requests": [dice.choice(["gpu", "gpu/best"]), "nic"]}
    return claim_spec(first_available("gpu", *choices), random_request(case, "nic", NIC, False), constraints=[match])


def claim_template(case: DeviceCase, spec: Json) -> Json:
    return case.add(API, "ResourceClaimTemplate", case.unique("template"), "default", spec={"spec": spec})


def named_claim(case: DeviceCase, spec: Json) -> Json:
    return case.add(API, "ResourceClaim", case.unique("claim"), "default", spec=spec)


def offered_pod(case: DeviceCase, shape: Json) -> Json:
    dice, pod = case.dice, pod_from(case, shape, None)
    if EXTENDED in case.gates and dice.chance(0.65 if len(case.gates) == 1 else 0.2):
        ask_by_name(case, pod["spec"])
        return pod
    used: list[Json] = []
    for name in ("first", "second")[: int(dice.weighted(**{"0": 0.7, "1": 8, "2": 1.8}))]:
        style = dice.weighted(template=4, fresh=3, named=1, shared=2 if case.shared else 0)
        if style in ("fresh", "named"):
            source = (claim_template if style == "fresh" else named_claim)(case, random_claim(case))
        else:
            source = dice.choice(case.templates if style == "template" else case.shared)
        if style != "shared" or source not in used:
            used.append(source)
            use_claim(pod, name, source)
    return pod


def ask_by_name(case: DeviceCase, spec: Json) -> None:
    """Extended resources, as written for a device plugin."""
    dice, containers = case.dice, spec["containers"][:1]
    if dice.chance(0.3):
        containers.append(random_container(case, "extra", 0.02))
        spec.setdefault(dice.choice(["containers", "initContainers"]), []).append(containers[-1])
    for container in containers:
        most = 1 if SHARES in case.gates else 3
        limits = {EXTENDED_NAMES[GPU]: str(min(most, dice.choice([1, 1, 1, 2, 2, 3])))}
        container["resources"]["limits"] = limits | ({EXTENDED_NAMES[NIC]: "1"} if dice.chance(0.15) else {})


def hold_device(case: DeviceCase, pod: Json) -> None:
    """Give a running pod an allocated claim, of its own or one that later pods may share."""
    dice, node = case.dice, pod["spec"]["nodeName"]
    if not case.free.get(node):
        return
    spec, device = dice.choice(case.free[node])
    gpu = device["name"].partition("-mig-")[0]  # one part of a GPU at most, so that the parts never overlap
    case.free[node] = [pair for pair in case.free[node] if pair[1]["name"].partition("-mig-")[0] != gpu]
    request = exactly("device", MIG if gpu != device["name"] else spec["driver"])
    result = {"request": "device", "driver": spec["driver"], "pool": spec["pool"]["name"], "device": device["name"]}
    if device.get("allowMultipleAllocations"):
        share = {"bandwidth": "20G"} if spec["driver"] == NIC else {"memory": "4Gi"}
        request["exactly"]["capacity"] = {"requests": share}
        result |= {"shareID": identifier(case), "consumedCapacity": share}
    elif not case.gates and dice.chance(0.1):
        request["exactly"]["adminAccess"] = result["adminAccess"] = True
    claim = named_claim(case, claim_spec(request))
    held = {"devices": {"results": [result]}, "nodeSelector": node_selector("metadata.name", node)}
    claim["status"] = {"allocation": held, "reservedFor": [consumer(pod)]}
    pod["metadata"]["uid"] = pod_uid(pod)
    if dice.chance(0.25):
        case.shared.append(claim)
        use_claim(pod, "held", claim)
        return
    claim["metadata"]["annotations"] = {POD_CLAIM_NAME: "held"}
    claim["metadata"]["ownerReferences"] = [owner_reference(pod, pod_uid(pod))]
    pod["status"]["resourceClaimStatuses"] = [{"name": "held", "resourceClaimName": claim["metadata"]["name"]}]
    use_claim(pod, "held", claim_template(case, claim["spec"]))
