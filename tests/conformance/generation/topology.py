"""How a pod relates to other pods: topology spread and inter-pod affinity."""

import uuid
from collections.abc import Sequence

from tests.conformance.cases import Json
from tests.conformance.generation.case import Case
from tests.conformance.generation.vocabulary import (
    APPS,
    HOSTNAME,
    NODE_LABELS,
    PREFERRED,
    RACK,
    REGION,
    REQUIRED,
    ZONE,
    expression,
)


def _pod_selector(case: Case, labels: Json, own: float) -> Json:
    """A `labelSelector` entry, or none at all. `own` is the chance that it selects the pod's own app."""
    dice = case.dice
    if dice.chance(own):
        return {"labelSelector": {"matchLabels": {"app": labels["app"]}}}
    selectors: dict[str, Json] = {
        "app": {"matchLabels": {"app": dice.choice(APPS)}},
        "tier": {"matchLabels": {"tier": dice.choice(["front", "back"])}},
        "among": {"matchExpressions": [expression("app", dice.weighted(In=3, NotIn=1), dice.some(APPS, 1, 3))]},
        "exists": {"matchExpressions": [expression("tier", dice.choice(["Exists", "DoesNotExist"]))]},
        "empty": {},
    }
    style = dice.weighted(app=5, tier=3, among=5, exists=1.5, empty=1, missing=0.5)
    return {"labelSelector": selectors[style]} if style in selectors else {}


def spread_constraints(case: Case, hard: float) -> list[Json]:
    dice, found = case.dice, {}
    for _ in range(dice.choice([1, 1, 2, 2, 3])):
        key = dice.choice([ZONE, ZONE, ZONE, HOSTNAME, HOSTNAME, RACK, REGION])
        key = "example.com/absent" if dice.chance(0.03) else key
        action = "DoNotSchedule" if dice.chance(hard) else "ScheduleAnyway"
        skew = dice.choice([1, 1, 1, 1, 2, 3])
        found[key, action] = {"maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": action}
    return list(found.values())


def add_spread(case: Case, pod: Json) -> None:
    dice = case.dice
    if dice.chance(0.45):
        _add_owner(case, pod)
        if dice.chance(0.75):
            return
    pod["spec"]["topologySpreadConstraints"] = spread_constraints(case, 0.6)
    for constraint in pod["spec"]["topologySpreadConstraints"]:
        constraint |= _pod_selector(case, pod["metadata"]["labels"], 0.65)
        if constraint["whenUnsatisfiable"] == "DoNotSchedule" and dice.chance(0.35):
            constraint["minDomains"] = dice.randint(2, 6)
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            if dice.chance(0.3):
                constraint[policy] = dice.choice(["Honor", "Ignore"])
        if "labelSelector" in constraint and dice.chance(0.25):
            constraint["matchLabelKeys"] = dice.choice([["revision"], ["revision", "absent"]])
    if dice.chance(0.25):
        pod["spec"].setdefault("nodeSelector", {})["disk"] = dice.choice(NODE_LABELS["disk"])


def _add_owner(case: Case, pod: Json) -> None:
    """Give the pod what default spreading takes its selector from: a controller, a Service, or both."""
    dice, metadata = case.dice, pod["metadata"]
    namespace, labels = metadata["namespace"], metadata["labels"]
    kind = dice.weighted(ReplicaSet=5, StatefulSet=2, ReplicationController=0.5, Job=0.5, Service=2)
    if kind == "Service" or dice.chance(0.25):
        spec = {"selector": {k: labels[k] for k in dice.some(["app", "tier"], 1, 2)}, "ports": [{"port": 80}]}
        case.add("v1", "Service", case.unique("service"), namespace, spec=spec)
    if kind == "Service":
        return
    version = {"ReplicationController": "v1", "Job": "batch/v1"}.get(kind, "apps/v1")
    name, uid = case.unique(labels["app"]), str(uuid.UUID(int=dice.getrandbits(128), version=4))
    reference = {"apiVersion": version, "kind": kind, "name": name, "uid": uid}
    metadata["ownerReferences"] = [reference | ({"controller": True} if dice.chance(0.95) else {})]
    if kind == "Job":
        return
    matched = {key: labels[key] for key in dice.choice([["app"], ["app"], ["app", "tier"]])}
    selector: Json = {"matchLabels": matched}
    if kind == "ReplicationController":
        selector = matched
    elif dice.chance(0.2):
        selector = {"matchExpressions": [expression("app", "In", sorted({labels["app"], dice.choice(APPS)}))]}
    containers = [{"name": "main", "image": "example.com/app:1"}]
    template = {"metadata": {"labels": dict(labels)}, "spec": {"containers": containers}}
    wanted = {"replicas": 0, "selector": selector, "template": template}  # it lends its selector, and makes no pods
    owner = case.add(version, kind, name, namespace, spec=wanted)
    owner["metadata"]["uid"] = uid


def _pod_term(case: Case, labels: Json, own: float, keys: Sequence[str]) -> Json:
    dice = case.dice
    term = {"topologyKey": dice.choice(keys), **_pod_selector(case, labels, own)}
    if len(case.namespaces) > 1 and dice.chance(0.25):
        term["namespaces"] = dice.some(case.namespaces, 1, 2)
    if len(case.namespaces) > 1 and dice.chance(0.3):
        team = dice.choice(["red", "blue"])
        term["namespaceSelector"] = {
            "all": {},
            "team": {"matchLabels": {"team": team}},
            "name": {"matchLabels": {"kubernetes.io/metadata.name": dice.choice(case.namespaces)}},
            "others": {"matchExpressions": [expression("team", "NotIn", [team])]},
        }[dice.weighted(all=3, team=4, name=2, others=1)]
    if "labelSelector" in term and dice.chance(0.2):
        term[dice.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["revision"]
    return term


def add_pod_affinity(case: Case, pod: Json) -> None:
    dice, labels = case.dice, pod["metadata"]["labels"]
    anywhere = [HOSTNAME, HOSTNAME, ZONE, ZONE, RACK, REGION]
    for side, keys in (("podAffinity", [*anywhere, ZONE]), ("podAntiAffinity", [*anywhere, *[HOSTNAME] * 7])):
        rules: Json = {}
        if dice.chance(0.38):
            rules[REQUIRED] = [_pod_term(case, labels, 0.5, keys) for _ in range(dice.choice([1, 1, 1, 2]))]
        if dice.chance(0.45):
            terms = [_pod_term(case, labels, 0.3, anywhere) for _ in range(dice.randint(1, 3))]
            rules[PREFERRED] = [{"weight": dice.randint(1, 100), "podAffinityTerm": term} for term in terms]
        if rules:
            pod["spec"].setdefault("affinity", {})[side] = rules
