"""Random cases, in families that each lean on one group of plugins."""

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case, Mix
from tests.conformance.generation.containers import add_runtime_classes
from tests.conformance.generation.nodes import add_namespaces, random_node
from tests.conformance.generation.pods import bound_pods, pod_from, random_template
from tests.conformance.generation.priority import add_budgets, add_priorities
from tests.conformance.generation.profiles import random_scheduler
from tests.conformance.generation.volumes import add_storage

FAMILIES = {
    "resources": Mix(resources=1, size=0.17, oversized=0.06),
    "selection": Mix(selection=1),
    "images": Mix(images=1, size=0.25, oversized=0.25),
    "spread": Mix(spread=1, selection=0.2, size=0.15, oversized=0.12),
    "affinity": Mix(affinity=1),
    "volumes": Mix(volumes=1, size=0.06),
    "preemption": Mix(priority=1, selection=0.12, spread=0.15, affinity=0.15, size=0.3, oversized=0.15),
    "profiles": Mix(0.45, 0.2, 0.3, 0.5, 0.25, priority=0.1, profile=1, size=0.11, oversized=0.02),
    "mixed": Mix(0.35, 0.2, 0.5, 0.35, 0.25, 0.2, priority=0.4, profile=0.25, size=0.09),
}


def generate(family: str, seed: str, number: int) -> Json:
    """A case without `expect`. The same family, seed and number always give the same one."""
    case = Case(FAMILIES[family], f"{family}/{seed}/{number}")
    dice, mix = case.dice, case.mix
    count = dice.choice([3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9, 10, 12, dice.randint(13, 30)])
    case.nodes = [random_node(case, f"n{i}") for i in range(min(count, 12) if case.prioritised else count)]
    scheduler = random_scheduler(case) if dice.chance(mix.profile) else None
    add_namespaces(case)
    if mix.resources:
        add_runtime_classes(case)
    if mix.volumes:
        add_storage(case)
    templates = [random_template(case) for _ in range(dice.randint(3, 5))]
    bound = [pod for node in case.nodes for pod in bound_pods(case, node, templates)]
    pods = [
        pod_from(case, dice.choice(templates) if dice.chance(0.55) else random_template(case), None)
        for _ in range(dice.randint(6, 15))
    ]
    if case.prioritised:
        add_priorities(case, bound, pods)
        add_budgets(case, bound)
    snapshot = case.nodes + case.objects + bound
    name = f"{family}-{number:03}"
    return {"name": name, "scheduler": scheduler, "snapshot": snapshot, "steps": [{"pod": pod} for pod in pods]}
