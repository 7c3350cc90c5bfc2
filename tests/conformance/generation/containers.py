"""What a pod asks for: requests, limits, sidecars, overhead and images."""

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.vocabulary import DONGLE, FPGA, GPU, HUGEPAGES, IMAGES, REGION


def random_container(case: Case, name: str, size: float, varied: bool = False) -> Json:
    dice = case.dice
    millis = max(1, round(4000 * size * dice.uniform(0.3, 1.7) / 50)) * 50
    mebibytes = max(1, round(8192 * size * dice.uniform(0.3, 1.7) / 64)) * 64
    requests: Json = {"cpu": dice.cpu(millis, varied), "memory": dice.bytes(mebibytes, varied)}
    limits: Json = {}
    style = dice.weighted(plain=7, burst=2, limits=2, half=1, none=2, one=2, zero=1) if varied else "plain"
    if style in ("burst", "half"):
        limits = {"cpu": f"{millis * 2}m", "memory": f"{mebibytes * 2}Mi"}
    if style in ("half", "one"):
        del requests[dice.choice(["cpu", "memory"])]
    elif style == "limits":
        requests, limits = {}, requests
    elif style == "none":
        requests = {}
    elif style == "zero":
        requests |= dict.fromkeys(dice.some(["cpu", "memory"], 1, 2), "0")
    if varied and dice.chance(0.2):
        amount = dice.bytes(dice.choice([1, 4, 8, 15, 40]) * 1024, True)
        (requests if dice.chance(0.7) else limits)["ephemeral-storage"] = amount
    extras = (
        (HUGEPAGES, 0.07 if style not in ("none", "zero") else 0, dice.choice(["128Mi", "512Mi", "1Gi"])),
        (GPU, 0.1, str(dice.choice([0, 1, 1, 2, 4]))),
        (FPGA, 0.05, str(dice.randint(1, 2))),
        (DONGLE, 0.015, "1"),
    )
    for key, share, value in extras:
        if varied and dice.chance(share):
            limits[key] = value
            if dice.chance(0.5):
                requests[key] = value
    resources = {key: value for key, value in (("requests", requests), ("limits", limits)) if value}
    return {"name": name, "image": "example.com/app:1"} | ({"resources": resources} if resources else {})


def vary_resources(case: Case, spec: Json, size: float) -> None:
    dice = case.dice
    count = dice.choice([1, 1, 1, 2, 3])
    spec["containers"] = [random_container(case, f"c{i}", size / count, True) for i in range(count)]
    if dice.chance(0.15):
        _pod_level_resources(case, spec, size)
    elif dice.chance(0.4):
        spec["initContainers"] = [
            random_container(case, f"i{i}", size / 3, True) | {"restartPolicy": "Always"}
            if dice.chance(0.45)
            else random_container(case, f"i{i}", size * 1.2, True)
            for i in range(dice.randint(1, 3))
        ]
    if dice.chance(0.15):
        spec["runtimeClassName"] = dice.choice(["sandbox", "microvm"])


def _pod_level_resources(case: Case, spec: Json, size: float) -> None:
    dice = case.dice
    small = {"cpu": "150m", "memory": "128Mi"}
    for container in spec["containers"]:
        container.pop("resources", None)
        if keys := dice.some(list(small), 0, 2):
            container["resources"] = {dice.choice(["requests", "limits"]): {key: small[key] for key in keys}}
    whole = {"cpu": f"{500 + round(size * 40) * 100}m", "memory": f"{512 + round(size * 64) * 128}Mi"}
    spec["resources"] = {
        section: {key: whole[key] for key in dice.some(list(whole), 1, 2)}
        for section in dice.choice([["requests"], ["requests"], ["limits"], ["requests", "limits"]])
    }


def resize_in_progress(case: Case, pod: Json) -> None:
    held = {"cpu": case.dice.choice(["100m", "1", "2"]), "memory": case.dice.choice(["64Mi", "2Gi"])}
    name = pod["spec"]["containers"][0]["name"]
    status = {"name": name, "resources": {"requests": held}, "allocatedResources": held}
    pod["status"]["containerStatuses"] = [status]


def add_runtime_classes(case: Case) -> None:
    overhead = {"podFixed": {"cpu": "250m", "memory": "120Mi"}}
    case.add("node.k8s.io/v1", "RuntimeClass", "sandbox", handler="sandbox", overhead=overhead)
    overhead = {"podFixed": {"memory": "700Mi"}}
    microvm = case.add("node.k8s.io/v1", "RuntimeClass", "microvm", handler="microvm", overhead=overhead)
    if case.dice.chance(0.4):
        tolerations = [{"key": "dedicated", "operator": "Exists"}]
        microvm["scheduling"] = {"nodeSelector": {REGION: "east"}, "tolerations": tolerations}


def vary_images(case: Case, spec: Json) -> None:
    dice = case.dice
    if "resources" not in spec:
        spec["containers"] += [{"name": f"extra{i}"} for i in range(dice.choice([0, 0, 1, 2]))]
        if dice.chance(0.3):
            spec.setdefault("initContainers", []).append({"name": "setup"})
    for container in spec["containers"] + spec.get("initContainers", []):
        container["image"] = dice.choice(dice.choice(IMAGES)[1])
