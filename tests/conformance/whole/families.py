"""Random whole-cluster cases, in families that each lean on one thing that the controllers do.

The nodes of a case are alike, and so are the pods of a workload, so that few outcomes depend on how a tie is broken.
"""

from tests.builders import manifest
from tests.conformance.cases import Json
from tests.conformance.generation.case import Dice
from tests.conformance.generation.vocabulary import GPU, HOSTNAME, ZONE
from tests.conformance.whole.manifests import (
    CONTAINER,
    POD,
    anti_affinity,
    autoscaler,
    edited,
    node,
    nodes,
    revised,
    rolling,
    selector,
    spread,
    storage_class,
    with_claims,
    workload,
)

# A value that is listed twice, here and below, is drawn twice as often.
STRATEGIES = (
    *({}, {}, {"type": "Recreate"}, rolling(1, 0), rolling(0, 1)),
    *(rolling("50%", 0), rolling("100%", "10%"), rolling("0%", "10%"), rolling(2, 1)),
)
# Fields that charts often have, in spellings that the API server changes or completes.
CHART_FIELDS = (
    {f"{CONTAINER}.env": [{"name": "MODE", "value": "live"}], f"{CONTAINER}.args": ["--port", "80"]},
    {f"{CONTAINER}.env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]},
    {f"{CONTAINER}.ports": [{"containerPort": 80}], f"{CONTAINER}.readinessProbe": {"httpGet": {"port": 80}}},
    {f"{CONTAINER}.resources.limits": {"memory": "1024Mi"}, f"{CONTAINER}.command": ["/run"]},
    {f"{POD}.volumes": [{"name": "conf", "configMap": {"name": "conf"}}, {"name": "tmp", "emptyDir": {}}]},
    {f"{POD}.nodeSelector": {}, f"{POD}.tolerations": [], f"{POD}.serviceAccountName": "app"},
    {"spec.template.metadata.annotations": {"checksum/config": "1f3a"}},
)
EDITS_THE_SCHEDULER_IGNORES = (
    {f"{CONTAINER}.env": [{"name": "MODE", "value": "test"}]},
    {f"{CONTAINER}.args": ["--port", "81"]},
    {f"{CONTAINER}.command": ["/start"]},
    {f"{CONTAINER}.livenessProbe": {"exec": {"command": ["/alive"]}}},
    {"spec.template.metadata.annotations": {"checksum/config": "9c0d"}},
)
# A quota's key, how much of it one pod of `quotas` uses, and the unit.
QUOTA_USES = (
    *(("pods", 1, ""), ("count/pods", 1, ""), ("cpu", 500, "m"), ("requests.memory", 256, "Mi")),
    *(("limits.memory", 512, "Mi"), ("requests.ephemeral-storage", 1, "Gi"), (f"requests.{GPU}", 1, "")),
)
BUDGETS = (
    *(None, {"maxUnavailable": 0}, {"maxUnavailable": 2}, {"maxUnavailable": "50%"}),
    *({"minAvailable": 1}, {"minAvailable": "50%"}, {"minAvailable": "90%"}),
)


def rollout(dice: Dice) -> Json:
    """Return a rollout on nodes that have room for no more pods, or for one or two."""
    count, per_node = dice.randint(2, 3), dice.randint(1, 2)
    wanted = max(1, count * per_node - dice.choice((0, 0, 0, 1, 2)))
    old = workload("Deployment", "web", wanted, 4000 // per_node - 100, strategy=dice.choice(STRATEGIES))
    new = revised(old, dice.choice((None, None, None, 1300, 2100)))
    new = edited(new, {"spec.replicas": wanted + dice.choice((0, 0, 0, 1, -1))})
    return _case([*nodes(count), old], request=_apply(new))


def placement(dice: Dice) -> Json:
    """Return a rollout whose new pods must keep away from the old, by anti-affinity, a spread or a host port."""
    count, by_revision = dice.randint(2, 4), {"matchLabelKeys": ["pod-template-hash"]}
    rules = (
        anti_affinity("web", HOSTNAME),
        anti_affinity("web", ZONE),
        anti_affinity("web", HOSTNAME, **by_revision),
        None,
        spread("web", HOSTNAME),
        spread("web", ZONE, **by_revision),
        spread("web", ZONE, minDomains=5),
    )
    rule, wanted = dice.choice(rules), count - dice.choice((0, 0, 0, 1))
    old = workload("Deployment", "web", wanted, dice.choice((500, 1900)), rule, strategy=dice.choice(STRATEGIES))
    if rule is None:
        old = edited(old, {f"{CONTAINER}.ports": [{"containerPort": 8080, "hostPort": 8080}]})
    return _case([*nodes(count, zones="abcd"), old], request=_apply(revised(old)))


def unchanged(dice: Dice) -> Json:
    """Return a chart that is applied again on full nodes, with every pod template as it was."""
    count = dice.randint(1, 3)
    web_rule, api_rule = anti_affinity("web", HOSTNAME), spread("api", HOSTNAME)
    makers = (
        lambda: workload("Deployment", "web", count, 1000, web_rule, strategy=dice.choice(STRATEGIES)),
        lambda: workload("Deployment", "api", count, 1000, api_rule, strategy=dice.choice(STRATEGIES)),
        lambda: workload("StatefulSet", "db", count, 1000, anti_affinity("db", HOSTNAME)),
        lambda: workload("DaemonSet", "agent", None, 1000, updateStrategy=dice.choice(({}, rolling(1, 0)))),
    )
    chart = [_with_chart_fields(dice, make()) for make in dice.some(makers, 1, 3)]
    edit = dice.choice(({}, {}, {"metadata.labels": {"chart": "1.0.1"}}, {"spec.revisionHistoryLimit": 3}))
    return _case([*nodes(count, cpu=len(chart)), *chart], request=_apply(*(edited(app, edit) for app in chart)))


def changed(dice: Dice) -> Json:
    """Return a rollout on full nodes that is started by a field which has no bearing on scheduling."""
    count = dice.randint(1, 3)
    plain = workload("Deployment", "web", count, 3000, strategy=dice.choice(({}, rolling(1, 0))))
    old = _with_chart_fields(dice, plain)
    return _case([*nodes(count), old], request=_apply(edited(old, dice.choice(EDITS_THE_SCHEDULER_IGNORES))))


def replicas(dice: Dice) -> Json:
    """Return a change of the replica count alone, by `kubectl apply`, `kubectl scale` or a new autoscaler."""
    count, kind = dice.randint(1, 2), dice.choice(("Deployment", "Deployment", "StatefulSet", "ReplicaSet"))
    room = count * 2
    old = workload(kind, "web", dice.randint(1, room), 1900)
    if kind == "Deployment":
        old = edited(old, {"spec.strategy": dice.choice(({}, rolling(1, 0)))})
    wanted, way = room + dice.choice((-1, 0, 0, 1)), dice.choice(("apply", "apply", "scale", "autoscale"))
    if way == "autoscale":
        old = edited(old, {"spec.replicas": None})
        request = _apply(old, autoscaler(old, wanted, wanted + 3))
    elif way == "scale":
        request = {"kind": "horizontal", "workloads": [{"kind": kind, "name": "web", "replicas": wanted}]}
    else:
        request = _apply(edited(old, {"spec.replicas": wanted}))
    return _case([*nodes(count), old], request=request)


def stateful(dice: Dice) -> Json:
    """Return an update of a StatefulSet, under any policy and strategy, with or without volumes."""
    count = dice.randint(2, 3)
    strategy = dice.choice(({}, {}, {"type": "OnDelete"}, {"rollingUpdate": {"partition": dice.randint(1, count)}}))
    policy = dice.choice(("OrderedReady", "Parallel"))
    old = workload("StatefulSet", "db", count, 2500, podManagementPolicy=policy, updateStrategy=strategy)
    if dice.chance(0.4):
        old = with_claims(old)
    new = revised(old, dice.choice((None, 3500, 4500)))
    new = edited(new, {"spec.replicas": count + dice.choice((0, 0, 1, -1))})
    return _case([storage_class(), *nodes(count + dice.randint(0, 1), zones="ab"), old], request=_apply(new))


def daemons(dice: Dice) -> Json:
    """Return a new or updated DaemonSet, on nodes that each run one pod which it may be able to preempt."""
    count = dice.randint(2, 3)
    strategy = dice.choice(({}, rolling(1, 0), rolling("100%", 0), rolling(0, 2), {"type": "OnDelete"}))
    priority = dice.choice(({}, {}, {"priorityClassName": "high"}, {"priorityClassName": "system-node-critical"}))
    old = workload("DaemonSet", "agent", None, 600, priority, updateStrategy=strategy)
    web = workload("Deployment", "web", count, dice.choice((2500, 3200)))
    objects = [manifest("PriorityClass", "high", value=1000), *nodes(count), web, *dice.choice(([old], [old], []))]
    return _case(objects, request=_apply(revised(old, dice.choice((None, 800, 1200)))))


def quotas(dice: Dice) -> Json:
    """Return a new or updated workload, under a quota that allows about as many pods as it wants."""
    wanted, kind = dice.randint(2, 3), dice.choice(("Deployment", "Deployment", "Deployment", "StatefulSet"))
    key, per_pod, unit = dice.choice(QUOTA_USES)
    limits = {"memory": "512Mi", "ephemeral-storage": "1Gi", GPU: 1}
    old = workload(kind, "web", wanted, 500, {"limits": limits})
    if kind == "Deployment":
        old = edited(old, {"spec.strategy": dice.choice(STRATEGIES)})
    scopes = dice.choice(({}, {}, {"scopes": ["NotTerminating"]})) if key in ("pods", "cpu", "limits.memory") else {}
    allowed = wanted + dice.choice((-1, 0, 0, 1))
    quota = manifest("ResourceQuota", "quota", spec={"hard": {key: f"{allowed * per_pod}{unit}"}, **scopes})
    objects = [*nodes(1, more={GPU: "8"}), *dice.choice(([old], [old], []))]
    return _case(objects, [quota], request=_apply(revised(old)))


def drains(dice: Dice) -> Json:
    """Return a drain of the node that runs all the pods, onto one that joined later, perhaps under a budget."""
    wanted, kind = dice.randint(1, 3), dice.choice(("Deployment", "Deployment", "StatefulSet", "ReplicaSet"))
    budget = dice.choice(BUDGETS)
    first = [node("n0"), workload(kind, "web", wanted, 1000), workload("DaemonSet", "agent", None, 0)]
    later = [node("n1", cpu=max(1, wanted - dice.choice((0, 0, 1))))]
    if budget:
        later.append(manifest("PodDisruptionBudget", "web", spec={"selector": selector("web"), **budget}))
    return _case(first, later, request={"kind": "drain", "nodes": ["n0"]})


FAMILIES = {
    family.__name__: family
    for family in (rollout, placement, unchanged, changed, replicas, stateful, daemons, quotas, drains)
}


def generate(family: str, seed: str, number: int) -> Json:
    """Return a case that is not yet recorded. The same family, seed and number always give the same one."""
    name = f"{family}-{seed}-{number:03}"
    return {"name": name, **FAMILIES[family](Dice(name))}


def _case(*stages: list[Json], request: Json) -> Json:
    return {"setup": [{"create": objects} for objects in stages], "request": request}


def _apply(*apps: Json) -> Json:
    return {"kind": "apps", "apps": list(apps)}


def _with_chart_fields(dice: Dice, app: Json) -> Json:
    for fields in dice.sample(CHART_FIELDS, 3):
        app = edited(app, fields)
    return app
