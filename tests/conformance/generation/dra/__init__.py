"""Random cases that use dynamic resource allocation.

No selector here can fail, and no pool is invalid, because which error the scheduler meets first is a matter of chance.
The suite dra-edges has those.
"""

from tests.conformance.cases import Json
from tests.conformance.generation.dra.claims import claim_template, hold_device, named_claim, offered_pod, random_claim
from tests.conformance.generation.dra.drivers import add_classes, add_fabric, add_gpus, add_nics, add_taints
from tests.conformance.generation.dra.vocabulary import (
    ADMIN_LABEL,
    EXTENDED,
    PARTITIONS,
    SHARES,
    TAINTS,
    DeviceCase,
)
from tests.conformance.generation.pods import bound_pods, random_template
from tests.conformance.generation.priority import add_priorities

FAMILIES = ("dra-basic", "dra-gated")
GATES = [PARTITIONS, SHARES, TAINTS, EXTENDED]
_GATE_SETS = [*([gate] for gate in GATES), GATES]


def generate(family: str, seed: str, number: int) -> Json:
    """A case without `expect`. The same family, seed and number always give the same one."""
    gates = _GATE_SETS[number % len(_GATE_SETS)] if family == "dra-gated" else []
    return _build(DeviceCase(gates, f"{family}/{seed}/{number}"), f"{family}-{number:03}")


def _build(case: DeviceCase, name: str) -> Json:
    dice = case.dice
    case.add("v1", "Namespace", "default")["metadata"]["labels"] = {ADMIN_LABEL: "true"}
    add_classes(case)
    for node in case.nodes:
        add_gpus(case, node)
        add_nics(case, node["metadata"]["name"])
    if case.has_fabric:
        add_fabric(case)
    if TAINTS in case.gates:
        add_taints(case)
    case.templates = [claim_template(case, random_claim(case)) for _ in range(dice.randint(2, 4))]
    case.shared = [named_claim(case, random_claim(case)) for _ in range(dice.randint(0, 2))]
    shapes = [random_template(case) for _ in range(3)]
    bound = [pod for node in case.nodes for pod in bound_pods(case, node, shapes)]
    for pod in bound:
        if pod["status"]["phase"] == "Running" and dice.chance(0.4):
            hold_device(case, pod)
    pods = [offered_pod(case, dice.choice(shapes) if dice.chance(0.5) else random_template(case)) for _ in range(12)]
    if case.prioritised:
        add_priorities(case, bound, pods)
    about = {"name": name, "scheduler": None} | (
        {"featureGates": dict.fromkeys(case.gates, True)} if case.gates else {}
    )
    return about | {"snapshot": case.nodes + case.objects + bound, "steps": [{"pod": pod} for pod in pods]}
