"""How a pod chooses nodes: selectors, node affinity, tolerations and host ports."""

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.vocabulary import (
    EFFECTS,
    NODE_LABELS,
    PREFERRED,
    RACK,
    REQUIRED,
    TAINTS,
    ZONE,
    expression,
)


def _node_expression(case: Case) -> Json:
    dice = case.dice
    operator = dice.weighted(In=4, NotIn=2, Exists=1, DoesNotExist=1, Gt=1, Lt=1)
    if operator in ("Gt", "Lt"):
        return expression("generation", operator, [dice.choice(["2", "3", "5", "9", "10"])])
    key, values = dice.choice([*NODE_LABELS.items(), (ZONE, case.zones), (RACK, ("r1", "r2", "r3", "r4"))])
    return expression(key, operator, dice.some(values, 1, 2) if operator in ("In", "NotIn") else ())


def _node_term(case: Case) -> Json:
    dice = case.dice
    style = dice.weighted(labels=16, fields=3, both=1, empty=0.5)
    term: Json = {}
    if style in ("labels", "both"):
        term["matchExpressions"] = [_node_expression(case) for _ in range(dice.choice([1, 1, 2]))]
    if style in ("fields", "both"):
        names = ["gone" if dice.chance(0.08) else case.node_name() for _ in range(dice.choice([1, 1, 1, 2]))]
        term["matchFields"] = [expression("metadata.name", dice.weighted(In=3, NotIn=1), [n]) for n in names]
    return term


def node_affinity(case: Case, required: float, preferred: float) -> Json:
    dice = case.dice
    affinity: Json = {}
    if dice.chance(required):
        affinity[REQUIRED] = {"nodeSelectorTerms": [_node_term(case) for _ in range(dice.choice([1, 1, 2, 3]))]}
    if dice.chance(preferred):
        terms = [_node_term(case) for _ in range(dice.randint(1, 4))]
        affinity[PREFERRED] = [{"weight": dice.randint(1, 100), "preference": term} for term in terms]
    return affinity


def _toleration(case: Case) -> Json:
    dice = case.dice
    key, value = dice.choice(TAINTS)
    toleration: Json = {
        "implicit": {"key": key} | ({"value": value} if value else {}),
        "equal": {"key": key, "operator": "Equal", "value": value if dice.chance(0.8) else "other"},
        "exists": {"key": key, "operator": "Exists"},
        "all": {"operator": "Exists"},
        "cordon": {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
    }[dice.weighted(implicit=3, equal=3, exists=4, all=1, cordon=1)]
    return toleration | ({"effect": dice.choice(EFFECTS)} if dice.chance(0.45) else {})


def select_nodes(case: Case, spec: Json) -> None:
    dice = case.dice
    if dice.chance(0.33):
        keys = dice.some(list(NODE_LABELS), 1, dice.choice([1, 1, 2]))
        spec["nodeSelector"] = {key: dice.choice(NODE_LABELS[key]) for key in keys}
    if affinity := node_affinity(case, 0.45, 0.55):
        spec.setdefault("affinity", {})["nodeAffinity"] = affinity
    if dice.chance(0.65):
        spec["tolerations"] = [_toleration(case) for _ in range(dice.randint(1, 4))]
    if dice.chance(0.4):
        _host_ports(case, spec)


def _host_ports(case: Case, spec: Json) -> None:
    dice, ports = case.dice, []
    if dice.chance(0.25):
        spec["hostNetwork"] = True
    for number in dice.some([80, 443, 9100], 1, 2):
        port: Json = {"containerPort": number}
        if "hostNetwork" not in spec and dice.chance(0.9):
            port = {"containerPort": 8000 + number, "hostPort": number}
        if dice.chance(0.35):
            port["protocol"] = dice.choice(["TCP", "UDP", "SCTP"])
        if "hostPort" in port and dice.chance(0.4):
            port["hostIP"] = dice.choice(["0.0.0.0", "192.0.2.1", "192.0.2.2", "::"])
        ports.append(port)
    if dice.chance(0.2) and "resources" not in spec:
        container = {"name": "agent", "image": "example.com/agent:1", "ports": ports}
        spec.setdefault("initContainers", []).append(container | dice.choice([{}, {"restartPolicy": "Always"}]))
    else:
        spec["containers"][0]["ports"] = ports
