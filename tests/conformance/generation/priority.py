"""Priority classes and disruption budgets."""

from datetime import datetime, timedelta

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.vocabulary import APPS


def add_priorities(case: Case, bound: list[Json], pods: list[Json]) -> None:
    """Offered pods all differ in priority and bound pods in start time, so preemption has one answer."""
    dice = case.dice
    values = [-10, 0, *sorted(dice.sample(range(10, 5000, 10), 14)), 1_000_000]
    default = dice.choice(values[2:9]) if dice.chance(0.3) else 0
    held = dice.sample(values[:11], dice.randint(2, 5))
    offered = dice.sample(values, len(pods))
    for value in sorted({*held, *offered, default}):
        priority_class = case.add("scheduling.k8s.io/v1", "PriorityClass", f"p{value}", value=value)
        if value and dice.chance(0.12):
            priority_class["preemptionPolicy"] = "Never"
        if value and value == default:
            priority_class["globalDefault"] = True
    for pod, minutes in zip(bound, dice.sample(range(100_000), len(bound)), strict=True):
        value = dice.choice(held)
        pod["spec"] |= {"priorityClassName": f"p{value}", "priority": value}
        pod["status"]["startTime"] = (datetime(2025, 1, 1) + timedelta(minutes=minutes)).isoformat() + "Z"
    for pod, value in zip(pods, offered, strict=True):
        if value != default:
            pod["spec"]["priorityClassName"] = f"p{value}"


def add_budgets(case: Case, bound: list[Json]) -> None:
    dice = case.dice
    for app in dice.some(APPS, 0, 4):
        namespace = dice.choice(case.namespaces)
        running = [p["metadata"] for p in bound if p["status"]["phase"] == "Running"]
        healthy = sum(m["namespace"] == namespace and m["labels"]["app"] == app for m in running)
        allowed = min(healthy, dice.choice([0, 0, 1, 2]))
        spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": healthy - allowed}
        status = {"disruptionsAllowed": allowed, "desiredHealthy": healthy - allowed}
        status |= {"currentHealthy": healthy, "expectedPods": healthy}
        case.add("policy/v1", "PodDisruptionBudget", app, namespace, spec=spec, status=status)
