"""Random nodes and namespaces."""

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.vocabulary import (
    EFFECTS,
    FPGA,
    GPU,
    HOSTNAME,
    HUGEPAGES,
    IMAGES,
    NODE_LABELS,
    RACK,
    REGION,
    TAINTS,
    ZONE,
    resource,
)


def random_node(case: Case, name: str) -> Json:
    dice, mix, odd = case.dice, case.mix, case.mix.resources > 0
    labels = {HOSTNAME: name}
    if dice.chance(0.88):
        zone = dice.choice(case.zones)
        labels |= {ZONE: zone, REGION: "east" if zone < "zone-c" else "west"}
    if dice.chance(0.7):
        labels[RACK] = f"r{dice.randint(1, 4)}"
    if mix.spread and not mix.volumes and dice.chance(0.05):
        del labels[HOSTNAME]
    labels |= {key: dice.choice(values) for key, values in NODE_LABELS.items() if dice.chance(0.75)}
    cores = dice.choice([2, 2, 4, 4, 4, 8] if case.prioritised else [1, 2, 2, 4, 4, 4, 8, 16])
    allocatable: Json = {
        "cpu": dice.cpu(cores * 1000 - dice.choice([0, 0, 70, 200]), odd),
        "memory": dice.bytes(cores * dice.choice([1024, 2048, 2048, 4096]) - dice.choice([0, 0, 357]), odd),
        "pods": str(dice.choice([1, 2, 3, 4, 6]) if dice.chance(mix.resources * 0.25) else 110),
    }
    optional = (
        ("ephemeral-storage", 0.85, dice.bytes(dice.choice([10, 20, 100]) * 1024, odd)),
        (HUGEPAGES, 0.45, dice.choice(["0", "256Mi", "1Gi", "2Gi"])),
        (GPU, 0.45, str(dice.choice([0, 1, 2, 4, 8]))),
        (FPGA, 0.35, str(dice.randint(1, 4))),
    )
    allocatable |= {key: value for key, share, value in optional if odd and dice.chance(share)}
    status: Json = {"capacity": allocatable | {"cpu": str(cores)}, "allocatable": allocatable}
    if odd and dice.chance(0.04):
        del status["allocatable"]
    held = [i for i in range(len(IMAGES)) if mix.images and dice.chance(0.45)]
    if held:
        status["images"] = [{"names": list(IMAGES[i][0]), "sizeBytes": case.image_sizes[i]} for i in held]
    node = resource("v1", "Node", name, spec=_node_spec(case), status=status)
    node["metadata"]["labels"] = labels
    return node


def _node_spec(case: Case) -> Json:
    dice, share = case.dice, case.mix.selection**0.5
    taints: dict[tuple[str, str], Json] = {}
    for key, value in dice.some(TAINTS, 1, 3) if dice.chance(share * 0.55) else []:
        effect = dice.weighted(NoSchedule=2, PreferNoSchedule=4, NoExecute=1)
        taints[key, effect] = {"key": key, "effect": effect} | ({"value": value} if value else {})
    if dice.chance(share * 0.08):
        key, effect = "node.kubernetes.io/" + dice.choice(["not-ready", "unreachable"]), dice.choice(EFFECTS[::2])
        taints[key, effect] = {"key": key, "effect": effect}
    spec: Json = {"taints": list(taints.values())} if taints else {}
    return spec | ({"unschedulable": True} if dice.chance(share * 0.1) else {})


def add_namespaces(case: Case) -> None:
    for name in case.namespaces:
        namespace = case.add("v1", "Namespace", name)
        if case.mix.affinity and case.dice.chance(0.75):
            namespace["metadata"]["labels"] = {"team": case.dice.choice(["red", "blue"])}
