"""Losses that are proven to fit without scheduling, against the same losses when they are scheduled."""

import random
from collections import Counter

import pytest

from kubefit.simulator.control_plane.node_loss import lose
from kubefit.simulator.control_plane.safe_loss import SafeLosses
from kubefit.simulator.emulators import prepare
from tests import dra_builders as dra
from tests import gang_builders as gangs
from tests import kueue_builders as kueue
from tests import operator_builders as operators
from tests.builders import HOST, ZONE, ask, container, deployment, manifest, node, pod, running, stateful_set

NODES = [node(f"n{index}", zone="abc"[index % 3]) for index in range(12)]
WEB = {"labelSelector": {"matchLabels": {"app": "web"}}}


def spread(*keys, of=WEB, **fields):
    rule = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **of, **fields}
    return {"topologySpreadConstraints": [rule | {"topologyKey": key} for key in keys]}


def term(kind, key, of=WEB):
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [of | {"topologyKey": key}]}}}


def web(*nodes, **fields):
    return running(deployment("web", len(nodes), "1", **fields), *nodes)


def filled(*indexes):
    return [pod(f"large-{index}", "4", on=f"n{index}") for index in indexes]


def settled(snapshot, **fields):
    return prepare({"kind": "drain", "snapshot": snapshot, "each": "node", **fields}).question.context.settled(0)


def claim(name, *modes):
    spec = {"accessModes": modes, "storageClassName": "disks", "resources": {"requests": {"storage": "1Gi"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    return manifest("PersistentVolumeClaim", name, spec=spec), volumes


LATE = manifest("StorageClass", "disks", provisioner="example.com", volumeBindingMode="WaitForFirstConsumer")
UNBOUND, MOUNTS = claim("data", "ReadWriteOnce")
FULL_QUOTA = manifest("ResourceQuota", "pods", spec={"hard": {"pods": "1"}})
VOLCANO, JOINS = gangs.gang("Volcano", 1)
KUEUE = [kueue.flavor(), *kueue.queue(8)]
DEVICES = [dra.device_class(), dra.template(), dra.resource_slice("hall", [dra.device("gpu-0")], allNodes=True)]
IN_ZONE_B = {"labelSelector": {"matchLabels": {ZONE: "b"}}}
NO_CORDONS = {
    "profiles": [
        {"plugins": {"multiPoint": {"disabled": [{"name": "NodeUnschedulable"}, {"name": "TaintToleration"}]}}}
    ]
}


@pytest.mark.parametrize(
    ("objects", "fields", "proven"),
    [
        pytest.param(web("n0", "n0"), {}, True, id="room on many nodes"),
        pytest.param(web("n0", "n1", **term("podAntiAffinity", HOST)), {}, True, id="one to a node"),
        pytest.param(web("n0", "n1", **spread(ZONE, HOST)), {}, True, id="spread with room in every zone"),
        pytest.param(running(stateful_set("db", 2, "1"), "n0", "n0"), {}, True, id="replaced in order"),
        pytest.param(web("n0", "n0") + filled(*range(2, 12)), {}, False, id="fewer spare nodes than pods"),
        pytest.param(web("n0", "n1", **spread(ZONE)) + filled(2, 5, 8, 11), {}, False, id="spread with a full zone"),
        pytest.param(web("n0", **spread(ZONE, minDomains=4)), {}, False, id="too few domains"),
        pytest.param(web("n0", **term("podAntiAffinity", ZONE)), {}, False, id="one to a zone"),
        pytest.param(web("n0", "n1", **term("podAffinity", ZONE)), {}, False, id="pod affinity"),
        pytest.param(web("n0", tolerations=[{"operator": "Exists"}]), {}, False, id="may come back"),
        pytest.param(web("n0"), {"scheduler": NO_CORDONS}, False, id="a scheduler that ignores cordons"),
        pytest.param(web("n0"), {"scheduler": "koordinator"}, False, id="other projects' filters"),
        pytest.param(web("n0", schedulerName="other"), {}, False, id="something unmodelled"),
        pytest.param([LATE, UNBOUND, *web("n0", volumes=MOUNTS)], {}, False, id="an unbound claim"),
        pytest.param([*VOLCANO, *web("n0", **JOINS)], {}, False, id="a gang"),
        pytest.param([*KUEUE, *running(kueue.queued(deployment("web", 1, "1")), "n0")], {}, False, id="a queue"),
        pytest.param([*KUEUE, *web("n0")], {}, True, id="beside a queue"),
        pytest.param([*DEVICES, *web("n0", **dra.from_template())], {}, False, id="a device"),
        pytest.param([*DEVICES, *web("n0")], {}, True, id="beside devices"),
        pytest.param(operators.running_rollout(operators.rollout(), "n0", "n1"), {}, True, id="an operator's pods"),
        pytest.param(
            web("n0", **term("podAntiAffinity", HOST, IN_ZONE_B)),
            {"kubernetesVersion": "1.35"},
            False,
            id="selects by labels that pods get when they are bound",
        ),
        pytest.param([FULL_QUOTA, *web("n0", "n1")], {}, False, id="a quota refuses the replacement"),
        pytest.param(
            [*web("n0"), pod("late", **term("podAffinity", "rack"))], {}, False, id="a pending pod is tried again"
        ),
    ],
)
def test_what_is_proven(objects, fields, proven):
    assert (SafeLosses(settled(NODES + objects, **fields)).prove([0], "cordon") is not None) is proven


def with_a_rule(rng, name, homes):
    of = {"labelSelector": {"matchLabels": {"app": rng.choice([name, name, "w0"])}}}
    cpu = rng.choice(["500m", "1", "2", "3"])
    rules = [
        {},
        {"nodeSelector": {"rack": "x"}},
        {"containers": [container(cpu=cpu, ports=[{"containerPort": 80, "hostPort": 80}])]},
        {"tolerations": [{"operator": "Exists"}]},
        {"priority": rng.choice([-1, 10])},
        spread(ZONE, of=of),
        spread(ZONE, of=of, nodeTaintsPolicy="Honor", minDomains=2),
        spread(HOST, of=of),
        spread(ZONE, rng.choice([HOST, "rack"]), of=of),
        term("podAntiAffinity", HOST, of),
        term(rng.choice(["podAffinity", "podAntiAffinity"]), ZONE, of),
    ]
    return running(rng.choice([deployment, stateful_set])(name, len(homes), cpu, **rng.choice(rules)), *homes)


def with_a_volume(rng, name, homes):
    own, volumes = claim(name, rng.choice(["ReadWriteOnce", "ReadWriteOncePod"]))
    where = {"key": rng.choice([ZONE, HOST]), "operator": "In", "values": ["a", "n1", homes[0]]}
    spec = {key: own["spec"][key] for key in ("accessModes", "storageClassName")} | {"capacity": {"storage": "1Gi"}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [where]}]}}
    if rng.random() < 0.7:
        own["spec"]["volumeName"], own["status"] = name, {"phase": "Bound"}
        own["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    stored = [LATE, own, manifest("PersistentVolume", name, spec=spec)]
    return [*stored, *running(deployment(name, len(homes), "1", volumes=volumes), *homes)]


def in_a_gang(rng, name, homes):
    objects, joins = gangs.gang(rng.choice(gangs.SYSTEMS), len(homes) + rng.choice([0, 1]), name)
    return [*objects, *running(gangs.job(name, len(homes), "1", **joins), *homes)]


def in_a_queue(rng, name, homes):
    owner = kueue.queued(deployment(name, len(homes), "1"), rng.choice([name, None]))
    return [kueue.flavor(), *kueue.queue(rng.choice([0, 8]), name), *running(owner, *homes)]


def with_a_device(rng, name, homes):
    cards = dra.resource_slice("hall", [dra.device(f"gpu-{index}") for index in range(4)], allNodes=True)
    asks = rng.choice([dra.from_template(), {"containers": [container(more={"example.com/gpu": "1"})]}])
    objects = [dra.device_class(extendedResourceName="example.com/gpu"), dra.template(), cards]
    return [*objects, deployment(name, len(homes), **asks)]  # Settling allocates the devices.


def of_an_operator(rng, name, homes):
    exclusive = {"annotations": {f"{operators.LWS}/exclusive-topology": "rack"}}
    groups = operators.leader_worker_set(1, len(homes), metadata=rng.choice([None, exclusive]))
    return rng.choice(
        [
            operators.running_rollout(operators.rollout(len(homes)), *homes),
            operators.running_prometheus(operators.prometheus(len(homes)), *homes),
            operators.running_leader_worker_set(groups, homes),
        ]
    )


def under_a_quota(rng, name, homes):
    quota = manifest("ResourceQuota", name, spec={"hard": {"pods": str(rng.randint(8, 20))}})
    return [quota, *with_a_rule(rng, name, homes)]


def partly_pending(rng, name, homes):
    return [*with_a_rule(rng, name, [*homes, None]), pod(f"{name}-large", "5")]


FEATURES = [with_a_volume, in_a_gang, in_a_queue, with_a_device, of_an_operator, under_a_quota, partly_pending]


def random_cluster(rng, feature=with_a_rule):
    names = [f"n{index}" for index in range(rng.randint(6, 15))]
    objects = [
        node(name, rng.choice([2, 4]), zone=rng.choice("ab"), labels={"rack": rng.choice("xy")}) for name in names
    ]
    for index, make in enumerate([*[with_a_rule] * rng.randint(2, 5), feature]):
        objects += make(rng, f"w{index}", rng.choices(names, k=rng.randint(2, 5)))
    return objects


def compare(feature, seed):
    """Lose each node and some pairs both ways. Count the losses that are proven, and those that do not fit."""
    rng = random.Random(f"{feature.__name__} {seed}")
    fields = {"scheduler": rng.choice(["default", "binpack"]), "kubernetesVersion": rng.choice(["1.34", "1.36"])}
    plane, mode = settled(random_cluster(rng, feature), **fields), rng.choice(["cordon", "outage", "remove"])
    safe, positions, counts = SafeLosses(plane), plane.cluster.node_positions(), Counter()
    for nodes in [*([each] for each in positions), *(rng.sample(positions, 2) for _ in range(3))]:
        proven = safe.prove(nodes, mode)
        unmodelled = plane.history.unmodelled.copy()
        real = lose(plane, nodes, mode)
        counts.update(proofs=bool(proven and proven.evicted), failures=not real.fits)
        if proven:
            assert (real.fits, real.victims, real.staying, real.uncreated) == (True, {}, [], {}), (seed, nodes)
            assert (real.evicted, real.moved) == (proven.evicted, proven.moved), (seed, nodes)
            assert plane.history.unmodelled == unmodelled, (seed, nodes)
    return counts


@pytest.mark.parametrize("feature", [with_a_rule, *FEATURES])
def test_a_proven_loss_ends_as_it_does_when_scheduled(feature):
    counts = sum((compare(feature, seed) for seed in range(12)), Counter())
    assert min(counts["proofs"], counts["failures"]) > 3


@pytest.mark.parametrize("seed", range(3))
def test_each_node_is_reported_as_if_it_were_drained_alone(seed):
    budget = manifest("PodDisruptionBudget", "w0", spec={"selector": {"matchLabels": {"app": "w0"}}, "minAvailable": 1})
    snapshot = [*random_cluster(random.Random(seed)), budget]
    for scenario in ask("drain", snapshot, each="node")["drain"]["scenarios"]:
        assert [scenario] == ask("drain", snapshot, nodes=[scenario["name"]])["drain"]["scenarios"]
