"""Requests that grow along one dimension. Each takes a count, and its text is about proportional to it.

Most grow the workloads that use the thing too, since each of many workloads looking at each of many things is the
usual way for a cost to become quadratic.
"""

from collections.abc import Callable
from typing import Any

from benchmarks.workloads import Object
from tests import device_builders, dra_builders, gang_builders, koordinator_builders, kueue_builders
from tests.builders import HOST, ZONE, container, daemon_set, deployment, manifest, node, pod, running, stateful_set

Grower = Callable[[int], Object]

DIMENSIONS: dict[str, tuple[Grower, int]] = {}
"""By name, a request's maker and the smaller of the two counts that are compared."""

_DRIVER = "disk.example.com"
_NODES = 20


def _from(count: int) -> Callable[[Grower], Grower]:
    def register(make: Grower) -> Grower:
        DIMENSIONS[make.__name__.replace("_", "-")] = make, count
        return make

    return register


def _large(index: int, **fields: Any) -> Object:
    made: Object = node(f"n{index}", 10_000, "100Ti", 100_000, **({"zone": f"z{index % 3}"} | fields))
    return made


def _nodes(count: int = _NODES) -> list[Object]:
    return [_large(index) for index in range(count)]


def _app(index: int, **fields: Any) -> Object:
    made: Object = deployment(f"app{index}", 2, "100m", **fields)
    return made


def _running(apps: list[Object], nodes: int = _NODES) -> list[Object]:
    """The workloads, each with two pods."""
    return [item for at, app in enumerate(apps) for item in running(app, f"n{at % nodes}", f"n{(at + 1) % nodes}")]


def _apply(snapshot: list[Object], apps: list[Object], **fields: Any) -> Object:
    return {"kind": "apps", "snapshot": snapshot, "apps": apps, **fields}


def _drain(snapshot: list[Object], each: str = "zone") -> Object:
    return {"kind": "drain", "snapshot": snapshot, "each": each}


def _of(index: int) -> Object:
    return {"matchLabels": {"app": f"app{index}"}}


def _apart(*selectors: Object, **fields: Any) -> Object:
    terms = [{"topologyKey": HOST, "labelSelector": selector, **fields} for selector in selectors]
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def _on_nodes(*expressions: Object) -> Object:
    terms = [{"matchExpressions": [expression]} for expression in expressions]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def _taint(index: int, effect: str = "NoSchedule") -> Object:
    return {"key": f"team{index}", "value": "yes", "effect": effect}


def _storage(*classes: str, provisioner: str = _DRIVER, nodes: int = _NODES) -> list[Object]:
    driver = {"name": _DRIVER, "nodeID": "id", "topologyKeys": [ZONE], "allocatable": {"count": 100_000}}
    return [
        *_nodes(nodes),
        *(manifest("CSINode", f"n{index}", spec={"drivers": [driver]}) for index in range(nodes)),
        *(
            manifest("StorageClass", n, provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer")
            for n in classes
        ),
    ]


def _disk(storage_class: str) -> Object:
    return {"storageClassName": storage_class, "accessModes": ["ReadWriteOnce"]}


def _claim(storage_class: str) -> Object:
    return _disk(storage_class) | {"resources": {"requests": {"storage": "1Gi"}}}


def _database(name: str, replicas: int, storage_class: str) -> Object:
    claims = [{"metadata": {"name": "data"}, "spec": _claim(storage_class)}]
    made: Object = stateful_set(name, replicas, "100m", spec={"volumeClaimTemplates": claims})
    return made


def _budget(index: int) -> Object:
    made: Object = manifest("PodDisruptionBudget", f"app{index}", spec={"maxUnavailable": 1, "selector": _of(index)})
    return made


# Nodes


@_from(150)
def taints(count: int) -> Object:
    nodes = [_large(i, taints=[_taint(i)]) for i in range(count)]
    return _apply(nodes, [_app(i, tolerations=[_taint(i)]) for i in range(count)])


@_from(150)
def soft_taints(count: int) -> Object:
    nodes = [_large(i, taints=[_taint(i, "PreferNoSchedule")]) for i in range(count)]
    return _apply(nodes, [_app(i) for i in range(count)])


@_from(100)
def untolerated_taints(count: int) -> Object:
    return _apply([_large(i, taints=[_taint(i)]) for i in range(count)], [_app(i) for i in range(count)])


@_from(300)
def tolerations(count: int) -> Object:
    nodes = [_large(i, taints=[_taint(i)]) for i in range(count)]
    return _apply(nodes, [_app(i, tolerations=[*map(_taint, range(count))]) for i in range(3)])


@_from(150)
def node_labels(count: int) -> Object:
    nodes = [_large(i, labels={f"team{i}": "yes"}) for i in range(count)]
    return _apply(nodes, [_app(i, nodeSelector={f"team{i}": "yes"}) for i in range(count)])


@_from(150)
def topology_domains(count: int) -> Object:
    def spread(index: int) -> Object:
        action = "DoNotSchedule" if index % 2 else "ScheduleAnyway"
        return {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": action, "labelSelector": _of(index)}

    nodes = [_large(i, zone=f"z{i}") for i in range(count)]
    return _apply(nodes, [_app(i, topologySpreadConstraints=[spread(i)]) for i in range(count)])


@_from(150)
def extended_resources(count: int) -> Object:
    nodes = [_large(i, more={f"example.com/part{i}": "8"}) for i in range(count)]
    return _apply(nodes, [_app(i, more={f"example.com/part{i}": "1"}) for i in range(count)])


@_from(150)
def images(count: int) -> Object:
    nodes = _nodes()
    for each in nodes:
        each["status"]["images"] = [{"names": [f"app{i}:1"], "sizeBytes": 2**28} for i in range(count)]
    return _apply(nodes, [_app(i, containers=[container(image=f"app{i}:1")]) for i in range(count)])


@_from(30)
def node_groups(count: int) -> Object:
    room = {"cpu": "8", "memory": "32Gi"}
    groups = [{"name": f"g{i}", "resources": room, "labels": {"pool": f"g{i}"}, "count": 2} for i in range(count)]
    return _apply([], [_app(i, nodeSelector={"pool": f"g{i}"}) for i in range(count)], nodeGroups=groups)


@_from(100)
def drained_nodes(count: int) -> Object:
    return _drain([*_nodes(count), *_running([_app(i) for i in range(count)], count)], "node")


# Pods


@_from(3000)
def pods_on_one_node(count: int) -> Object:
    return _apply(_nodes(1), [deployment("web", count, "1m")])


@_from(2000)
def running_pods_on_one_node(count: int) -> Object:
    return {
        "kind": "drain",
        "nodes": ["n0"],
        "snapshot": _nodes(2) + running(deployment("web", count), *["n0"] * count),
    }


@_from(300)
def pod_labels(count: int) -> Object:
    """Each workload keeps away from the pods that have a label key of its own."""
    selectors = [{"matchExpressions": [{"key": f"team{i}", "operator": "Exists"}]} for i in range(count)]
    return _apply(_nodes(), [_app(i, labels={f"team{i}": "yes"}, affinity=_apart(selectors[i])) for i in range(count)])


@_from(300)
def containers(count: int) -> Object:
    return _apply(_nodes(), [_app(0, containers=[container(f"c{i}", "1m") for i in range(count)])])


@_from(150)
def host_ports(count: int) -> Object:
    ports = [[{"containerPort": 80, "hostPort": 1000 + i}] for i in range(count)]
    return _apply(_nodes(), [_app(i, containers=[container(ports=ports[i])]) for i in range(count)])


@_from(200)
def pending_pods(count: int) -> Object:
    stuck = [pod(f"p{i}", 20_000 + i) for i in range(count)]
    return _apply(_nodes() + stuck, [_app(i) for i in range(count)])


@_from(50)
def pending_pods_in_a_drain(count: int) -> Object:
    stuck = [pod(f"p{i}", 20_000 + i) for i in range(count)]
    return _drain([*_nodes(count), *stuck, *_running([_app(i) for i in range(count)], count)], "node")


@_from(300)
def preemption_victims(count: int) -> Object:
    low = running(deployment("low", count, 1), *["n0"] * count)
    budget = manifest("PodDisruptionBudget", "low", spec={"selector": {"matchLabels": {"app": "low"}}})
    snapshot = [node("n0", count, pods=100_000), *low, budget, manifest("PriorityClass", "high", value=10)]
    return _apply(snapshot, [deployment("high", 1, count, priorityClassName="high")])


# Selectors


@_from(1000)
def selector_values(count: int) -> Object:
    names = {"key": HOST, "operator": "In", "values": [f"n{i}" for i in range(count)]}
    apps = {"matchExpressions": [{"key": "app", "operator": "In", "values": [f"app{i}" for i in range(count)]}]}
    bound = [pod(f"p{i}", on="n0", labels={"app": f"app{i}"}) for i in range(count)]
    return _apply(_nodes() + bound, [deployment("web", 2, affinity=_on_nodes(names) | _apart(apps))])


@_from(300)
def selector_terms(count: int) -> Object:
    names = ({"key": HOST, "operator": "In", "values": [f"n{i}"]} for i in range(count))
    return _apply(_nodes(count), [_app(0, affinity=_on_nodes(*names))])


@_from(200)
def anti_affinity_terms(count: int) -> Object:
    bound = [pod(f"p{i}", on="n0", labels={"app": f"app{i}"}) for i in range(count)]
    return _apply(_nodes() + bound, [deployment("web", 2, affinity=_apart(*map(_of, range(count))))])


@_from(150)
def anti_affinity_in_namespaces(count: int) -> Object:
    """Every namespace has the same app, as where each tenant installs one chart."""
    return _apply(_nodes(), [_app(0, namespace=f"ns{i}", affinity=_apart(_of(0))) for i in range(count)])


# Workloads


@_from(200)
def workloads(count: int) -> Object:
    return _apply(_nodes(), [_app(i) for i in range(count)])


@_from(150)
def namespaces(count: int) -> Object:
    spaces = [manifest("Namespace", f"ns{i}") for i in range(count)]
    return _apply(_nodes() + spaces, [_app(0, namespace=f"ns{i}") for i in range(count)])


@_from(150)
def services(count: int) -> Object:
    specs = [{"selector": _of(i)["matchLabels"], "ports": [{"port": 80}]} for i in range(count)]
    return _apply(
        _nodes(), [each for i in range(count) for each in (manifest("Service", f"app{i}", spec=specs[i]), _app(i))]
    )


@_from(100)
def budgets(count: int) -> Object:
    return _drain([*_nodes(), *_running([_app(i) for i in range(count)]), *map(_budget, range(count))])


@_from(150)
def quotas(count: int) -> Object:
    limits = [manifest("ResourceQuota", "q", namespace=f"ns{i}", spec={"hard": {"cpu": "9"}}) for i in range(count)]
    return _apply(_nodes() + limits, [_app(0, namespace=f"ns{i}") for i in range(count)])


@_from(50)
def quotas_in_a_drain(count: int) -> Object:
    limits = [manifest("ResourceQuota", "q", namespace=f"ns{i}", spec={"hard": {"cpu": "9"}}) for i in range(count)]
    apps = [_app(0, namespace=f"ns{i}") for i in range(count)]
    return _drain([*_nodes(count), *limits, *_running(apps, count)], "node")


@_from(150)
def limit_ranges(count: int) -> Object:
    spec = {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]}
    ranges = [manifest("LimitRange", "defaults", namespace=f"ns{i}", spec=spec) for i in range(count)]
    return _apply(_nodes() + ranges, [_app(0, namespace=f"ns{i}") for i in range(count)])


@_from(150)
def priority_classes(count: int) -> Object:
    classes = [manifest("PriorityClass", f"p{i}", value=i) for i in range(count)]
    return _apply(_nodes() + classes, [_app(i, priorityClassName=f"p{i}" if i % 2 else "") for i in range(count)])


@_from(100)
def autoscalers(count: int) -> Object:
    targets = [{"apiVersion": "apps/v1", "kind": "Deployment", "name": f"app{i}"} for i in range(count)]
    out = [
        manifest("HorizontalPodAutoscaler", t["name"], spec={"scaleTargetRef": t, "maxReplicas": 3}) for t in targets
    ]
    up = [manifest("VerticalPodAutoscaler", t["name"], spec={"targetRef": t}) for t in targets]
    return _apply([*_nodes(), *out, *up], [_app(i) for i in range(count)])


@_from(50)
def daemon_sets(count: int) -> Object:
    return _apply(_nodes(), [daemon_set(f"agent{i}", "1m") for i in range(count)])


@_from(200)
def stateful_set_replicas(count: int) -> Object:
    return _apply(_nodes(), [stateful_set("db", count, "1m")])


@_from(100)
def drained_stateful_set_replicas(count: int) -> Object:
    return _drain(_nodes() + running(stateful_set("db", count, "1m"), *(f"n{i % _NODES}" for i in range(count))))


@_from(100)
def rollouts(count: int) -> Object:
    return _apply(_nodes() + _running([_app(i) for i in range(count)]), [_app(i, memory="1Mi") for i in range(count)])


@_from(300)
def rollout_replicas(count: int) -> Object:
    old = running(deployment("web", count, "1m"), *(f"n{i % _NODES}" for i in range(count)))
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    return _apply(_nodes() + old, [deployment("web", count, "2m", spec={"strategy": strategy})])


@_from(100)
def scaled_out_workloads(count: int) -> Object:
    changes = [{"name": f"app{i}", "replicas": 4} for i in range(count)]
    return {"kind": "horizontal", "snapshot": _nodes() + _running([*map(_app, range(count))]), "workloads": changes}


@_from(100)
def resized_workloads(count: int) -> Object:
    changes = [{"name": f"app{i}", "containers": [{"resources": {"requests": {"cpu": "1"}}}]} for i in range(count)]
    return {"kind": "vertical", "snapshot": _nodes() + _running([*map(_app, range(count))]), "workloads": changes}


# Storage


@_from(100)
def claims(count: int) -> Object:
    return _apply(_storage("fast"), [_database("db", count, "fast")])


@_from(100)
def volumes(count: int) -> Object:
    spec = _disk("local") | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    free = [manifest("PersistentVolume", f"v{i}", spec=spec) for i in range(count)]
    return _apply(
        _storage("local", provisioner="kubernetes.io/no-provisioner") + free, [_database("db", count, "local")]
    )


@_from(60)
def storage_classes(count: int) -> Object:
    names = [f"class{i}" for i in range(count)]
    return _apply(_storage(*names), [_database(name, 2, name) for name in names])


# Drains whose scenarios are scheduled, each on its own fork


@_from(50)
def drained_pods_with_affinity(count: int) -> Object:
    def near(index: int) -> Object:
        term = {"topologyKey": ZONE, "labelSelector": _of(index)}
        return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}

    return _drain([*_nodes(count), *_running([_app(i, affinity=near(i)) for i in range(count)], count)], "node")


@_from(50)
def drained_pods_without_room(count: int) -> Object:
    nodes = [node(f"n{i}", "200m") for i in range(count)]
    return _drain([*nodes, *map(_budget, range(count)), *_running([_app(i) for i in range(count)], count)], "node")


@_from(50)
def drained_ephemeral_volumes(count: int) -> Object:
    volume = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": _claim("fast")}}}
    apps = [_app(i, volumes=[volume]) for i in range(count)]
    return _drain([*_storage("fast", nodes=count), *apps], "node")


@_from(50)
def drained_gangs(count: int) -> Object:
    gangs = [gang_builders.gang("Volcano", 2, f"app{i}") for i in range(count)]
    jobs = [gang_builders.job(f"app{i}", 2, "100m", **joins) for i, (_, joins) in enumerate(gangs)]
    groups = (objects[0] for objects, _ in gangs)
    return _drain([*_nodes(count), gang_builders.queue(), *groups, *_running(jobs, count)], "node")


@_from(50)
def drained_queued_jobs(count: int) -> Object:
    jobs = [kueue_builders.job(f"app{i}", 2) for i in range(count)]
    return _drain([*_nodes(count), kueue_builders.flavor(), *kueue_builders.queue(2 * count), *jobs], "node")


@_from(50)
def drained_resource_claims(count: int) -> Object:
    nodes = [item for i in range(count) for item in dra_builders.gpu_node(f"n{i}", 4)]
    apps = [_app(i, **dra_builders.from_template()) for i in range(count)]
    return _drain([*nodes, dra_builders.device_class(), dra_builders.template(), *apps], "node")


@_from(50)
def drained_shared_gpus(count: int) -> Object:
    nodes = [device_builders.gpu_node(f"n{i}", 2, 16) for i in range(count)]
    return _drain([*nodes, *(_app(i, annotations=device_builders.gpu(4)) for i in range(count))], "node")


@_from(50)
def drained_koordinator_gpus(count: int) -> Object:
    cards = [*map(koordinator_builders.card, range(4))]
    nodes = [item for i in range(count) for item in koordinator_builders.machine(f"n{i}", cards)]
    apps = [_app(i, more={"nvidia.com/gpu": "1"}) for i in range(count)]
    return _drain([*nodes, *apps], "node") | {"scheduler": "koordinator"}
