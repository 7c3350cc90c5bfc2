"""Which jobs Kueue admits, with which flavors, and in which words it turns the others down."""

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.scrubbing import scrub
from tests.builders import deploy, deployment, manifest, node, pod, running, stateful_set, warned, workload
from tests.gang_builders import gang
from tests.kueue_builders import (
    GROUP,
    RACK,
    counts,
    doubted,
    flavor,
    groups,
    job,
    kueue,
    live,
    queue,
    queued,
    racks,
    record,
)
from tests.operator_builders import pytorch_job

ROOM = [node(cpu=100), flavor()]
SPOT = {"key": "spot", "effect": "NoSchedule"}
POOLS = [
    node("own", 100, labels={"pool": "own"}),
    node("spot", 100, labels={"pool": "spot"}, taints=[SPOT]),
    flavor("own", nodeLabels={"pool": "own"}),
    flavor("spot", nodeLabels={"pool": "spot"}, tolerations=[{"key": "spot", "operator": "Exists"}]),
]
HIGH = kueue("WorkloadPriorityClass", "high", value=10)
RUNS = running(job("old", 3, 2, suspend=False), "n1", "n1", "n1")


def quota(nominal, **limits):
    return {"any": {"nominalQuota": nominal, **limits}}


def ask_both_ways(snapshot, apps):
    """Ask of the manifests, and of what the service would store of them."""
    report = deploy(snapshot, apps)
    assert deploy([*map(scrub, snapshot)], [*map(scrub, apps)])["workloads"] == report["workloads"]
    return report


QUOTAS = {
    "a job is admitted whole or not at all": (queue(5), [job("a", 3, 2)], {"a": 0}),
    "a job that is not suspended waits too": (queue(5), [job("a", 3, 2, suspend=False)], {"a": 0}),
    "a job that does not fit is passed": (queue(5), [job("a", 6), job("b", 5)], {"a": 0, "b": 5}),
    "under StrictFIFO it blocks": (
        queue(5, queueingStrategy="StrictFIFO"),
        [job("a", 6), job("b", 1)],
        {"a": 0, "b": 0},
    ),
    "priority goes first": ([*queue(5), HIGH], [job("a", 4), job("b", 4, priority="high")], {"a": 0, "b": 4}),
    "each pod of a Deployment is a job": (queue(5), [queued(deployment("a", 8, 1))], {"a": 5}),
    "a StatefulSet is one job": (
        queue(5),
        [queued(stateful_set("a", 8, 1)), queued(stateful_set("b", 4, 1))],
        {"a": 0, "b": 4},
    ),
    "a job without a queue takes no quota": (queue(1), [job("a", 4, queue=None, suspend=False)], {"a": 4}),
    "the default queue takes such a job": (
        queue(5, local="default"),
        [job("a", 6, queue=None), job("b", 2, queue=None)],
        {"a": 0, "b": 2},
    ),
    "a cohort lends what is idle": (
        queue(2, cohortName="c") + queue(4, "b", cohortName="c"),
        [job("a", 6), job("c", 1)],
        {"a": 6, "c": 0},
    ),
    "v1beta1 calls it cohort": (
        queue(2, version="v1beta1", cohort="c") + queue(4, "b", cohortName="c"),
        [job("a", 6)],
        {"a": 6},
    ),
    "up to the borrowing limit": (
        queue(quota(2, borrowingLimit=1), cohortName="c") + queue(9, "b", cohortName="c"),
        [job("a", 4), job("b", 3)],
        {"a": 0, "b": 3},
    ),
    "and the lending limit": (
        queue(2, cohortName="c") + queue(quota(9, lendingLimit=1), "b", cohortName="c"),
        [job("a", 4), job("b", 3)],
        {"a": 0, "b": 3},
    ),
    "a job that need not borrow goes first": (
        queue(2, cohortName="c") + queue(4, "b", cohortName="c"),
        [job("a", 5), job("b", 4, queue="b")],
        {"a": 0, "b": 4},
    ),
    "a cohort's parent has quota of its own": (
        [
            *queue(0, cohortName="c"),
            kueue("Cohort", "c", spec={"parentName": "top"}),
            kueue("Cohort", "top", spec={"resourceGroups": groups(3)}),
        ],
        [job("a", 3), job("b", 1)],
        {"a": 3, "b": 0},
    ),
    "an admitted Workload counts once": (
        [*queue(10), *live(*RUNS), record("old", 3, 2, owner=RUNS[0])],
        [job("a", 5), job("b", 4)],
        {"a": 0, "b": 4},
    ),
    "so do its pods without it": ([*queue(10), *live(*RUNS)], [job("a", 5), job("b", 4)], {"a": 0, "b": 4}),
    "or the queue's status": (
        [
            *queue(10, status={"flavorsReservation": [{"name": "any", "resources": [{"name": "cpu", "total": "7"}]}]}),
            *live(*RUNS),
        ],
        [job("a", 4), job("b", 3)],
        {"a": 0, "b": 3},
    ),
    "reclaimable pods hold none": (
        [*queue(6), record("old", 6, status={"reclaimablePods": [{"name": "main", "count": 2}]})],
        [job("a", 3), job("b", 2)],
        {"a": 0, "b": 2},
    ),
    "nor does a finished Workload": (
        [*queue(6), record("old", 6, status={"conditions": [{"type": "Finished", "status": "True"}]})],
        [job("a", 6)],
        {"a": 6},
    ),
    "a pending Workload is ahead in line": (
        [*queue(6, queueingStrategy="StrictFIFO"), record("old", 7, flavor=None)],
        [job("a", 1)],
        {"a": 0},
    ),
    "unless it is deactivated": (
        [*queue(6, queueingStrategy="StrictFIFO"), record("old", 7, flavor=None, active=False)],
        [job("a", 1)],
        {"a": 1},
    ),
    "a suspended Job of the snapshot is ahead too": ([*queue(6), *live(job("old", 4))], [job("a", 3)], {"a": 0}),
    "applying a running job again changes nothing": (
        [*queue(6), *live(*RUNS), record("old", 3, 2, owner=RUNS[0])],
        [job("old", 3, 2)],
        {"old": 3},
    ),
    "a queue among the apps replaces the snapshot's": (queue(1), [*queue(4), job("a", 4)], {"a": 4}),
    "or is the first": ([], [*queue(4), job("a", 5), job("b", 4)], {"a": 0, "b": 4}),
}


@pytest.mark.parametrize(("objects", "apps", "expected"), QUOTAS.values(), ids=QUOTAS)
def test_quota(objects, apps, expected):
    report = ask_both_ways([*ROOM, *objects], apps)
    assert counts(report) == expected
    assert report["complete"]


UNASSIGNED = "couldn't assign flavors to pod set main: "
MESSAGES = {
    "used": (
        [*queue(5), record("old", 4)],
        job("a", 3),
        f"{UNASSIGNED}insufficient unused quota for cpu in flavor any, 2 more needed",
    ),
    "never": (
        queue(2),
        job("a", 3),
        f"{UNASSIGNED}insufficient quota for cpu in flavor any, previously considered podsets requests (0) "
        "+ current podset request (3) > maximum capacity (2)",
    ),
    "not covered": (queue(5), job("a", 1, memory="1Gi"), f"{UNASSIGNED}resource memory unavailable in ClusterQueue"),
    "affinity": (
        [*queue({"x": 5}), flavor("x", nodeLabels={"pool": "x"})],
        job("a", 1, nodeSelector={"pool": "y"}),
        f"{UNASSIGNED}flavor x doesn't match node affinity",
    ),
    "taint": (
        [*queue({"x": 5}), flavor("x", nodeTaints=[SPOT])],
        job("a", 1),
        f"{UNASSIGNED}untolerated taint {{spot  NoSchedule <nil>}} in flavor x",
    ),
    "no LocalQueue": (queue(5, local="other"), job("a", 1), "LocalQueue team doesn't exist"),
    "no flavor": (queue({"x": 5}), job("a", 1), "ClusterQueue team is inactive"),
    "stopped": (queue(5, stopPolicy="Hold"), job("a", 1), "ClusterQueue team is inactive"),
    "no selector": (
        queue(5, namespaceSelector=None),
        job("a", 1),
        "workload namespace doesn't match ClusterQueue selector",
    ),
}


@pytest.mark.parametrize(("objects", "app", "message"), MESSAGES.values(), ids=MESSAGES)
def test_the_queue_is_blamed_in_kueues_words(objects, app, message):
    report = deploy([*ROOM, *objects], [app])
    [result] = report["workloads"]
    assert (report["verdict"], result["message"], result["queue"]["admitted"]) == ("no", message, False)
    assert "Queue team" in report["summary"]


def nodes_of(report):
    return {each["name"]: each["replicasOnNodes"] for each in report["workloads"]}


def test_the_first_flavor_with_quota_steers_the_pods():
    report = deploy([*POOLS, *queue({"own": 4, "spot": 9})], [job("a", 3), job("b", 2), job("c", 1)])
    assert nodes_of(report) == {"a": {"own": 3}, "b": {"spot": 2}, "c": {"own": 1}}
    assert report["workloads"][1]["queue"] == {
        "name": "team",
        "localQueue": "team",
        "admitted": True,
        "flavors": ["spot"],
    }
    assert [(row["flavor"], row["before"], row["after"], row["nominal"]) for row in report["queues"]] == [
        ("own", 0, 4000, 4000),
        ("spot", 0, 2000, 9000),
    ]


@pytest.mark.parametrize(("policy", "expected"), [("MayStopSearch", "own"), ("TryNextFlavor", "spot")])
def test_borrowing_or_the_next_flavor(policy, expected):
    team = queue({"own": 1, "spot": 9}, cohortName="c", flavorFungibility={"whenCanBorrow": policy})
    report = deploy([*POOLS, *team, *queue({"own": 9}, "b", cohortName="c")], [job("a", 3)])
    assert nodes_of(report) == {"a": {expected: 3}}


def test_kueue_admits_without_looking_at_nodes():
    [result] = deploy([node(cpu=2), flavor(), *queue(9)], [job("a", 3)])["workloads"]
    assert (result["placed"], result["queue"]["admitted"], result["reasons"]) == (2, True, {"Insufficient cpu": 1})


def test_a_new_pod_does_not_inherit_the_flavor_of_its_siblings():
    web, old = running(queued(deployment("web", 1, 1)), "own")
    old["spec"]["nodeSelector"] = {"pool": "own"}
    report = deploy([*POOLS, *queue({"own": 1, "spot": 9}), *live(web, old)], [queued(deployment("web", 3, 1))])
    assert nodes_of(report) == {"web": {"own": 1, "spot": 2}}
    assert not warned(report, "running pods have")


def test_a_flavors_toleration_needs_no_warning():
    gpu = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
    app = job("a", 1)
    app["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": "1"}
    snapshot = [node(taints=[gpu]), flavor(tolerations=[gpu | {"operator": "Exists"}]), *queue(1)]
    assert deploy(snapshot, [app])["warnings"] == []


def test_a_job_that_waits_takes_no_resource_quota():
    snapshot = [*ROOM, *queue(4), manifest("ResourceQuota", "few", spec={"hard": {"pods": "6"}})]
    assert counts(deploy(snapshot, [job("a", 6), job("b", 4)])) == {"a": 0, "b": 4}
    report = deploy([*snapshot, *live(job("old", 20))], [deployment("web", 6, 1)])
    assert (report["verdict"], report["warnings"]) == ("yes", [])
    admitted = deploy([*snapshot, *live(job("old", 5))], [*queue(5), deployment("web", 0, 1)])
    assert (admitted["pending"], admitted["queues"][0]["after"]) == ([], 5000)


def test_an_admitted_job_that_is_a_gang_is_placed_whole():
    objects, joins = gang("Coscheduling", 4)
    [result] = deploy([node(cpu=3), flavor(), *queue(9), *objects], [job("a", 4, **joins)])["workloads"]
    assert (result["placed"], result["queue"]["admitted"], result["gang"]["fitted"]) == (0, True, 3)


def test_a_pod_group_waits_for_all_its_pods():
    total = {f"{GROUP}/pod-group-total-count": "3"}
    pods = [queued(pod(name, 1, annotations=total), pod_group_name="g") for name in "abc"]
    fitting = [deploy([*ROOM, *queue(cpus)], given)["fits"] for cpus, given in ((3, pods), (2, pods), (3, pods[:2]))]
    assert fitting == [True, False, False]


@pytest.mark.parametrize(("paused", "expected"), [(False, {"a": 2, "b": 0}), (True, {"a": 0, "b": 2})])
def test_a_cron_job_names_its_queue_in_its_job_template(paused, expected):
    run = job("a", 2)
    spec = {"schedule": "@daily", "suspend": paused, "jobTemplate": {key: run[key] for key in ("metadata", "spec")}}
    assert counts(ask_both_ways([*ROOM, *queue(3)], [manifest("CronJob", "a", spec=spec), job("b", 2)])) == expected


UNEVEN = {"xa1": 2, "xa2": 2, "xb1": 3, "ya1": 5}
TOPOLOGIES = {
    "the tightest rack that holds all": (("required", RACK), 3, {"xb1": 3}),
    "a rack of several hosts": (("required", RACK), 4, {"xa1": 2, "xa2": 2}),
    "racks of one name in two blocks differ": (("required", RACK), 6, {}),
    "a preferred rack widens to a block": (("preferred", RACK), 6, {"xa1": 2, "xa2": 1, "xb1": 3}),
    "and then to several": (("preferred", RACK), 12, UNEVEN),
    "all or none even so": (("preferred", RACK), 13, {}),
    "it is implied where every flavor has a topology": (None, 13, {}),
    "a level that the topology lacks": (("required", "row"), 1, {}),
}


@pytest.mark.parametrize(("topology", "pods", "expected"), TOPOLOGIES.values(), ids=TOPOLOGIES)
def test_topology(topology, pods, expected):
    report = ask_both_ways([*racks(**UNEVEN), *queue(99)], [job("a", pods, topology=topology)])
    assert nodes_of(report) == {"a": expected}
    assert report["complete"]


def test_a_topology_counts_the_pods_that_are_there():
    apps = [job(name, 3, topology=("required", RACK)) for name in "ab"]
    report = deploy([*racks(xa1=4, xb1=4), *queue(99), pod("other", 2, on="xb1")], apps)
    assert report["workloads"][1]["message"] == f'{UNASSIGNED}topology "hall" allows to fit only 2 out of 3 pod(s)'


LOWER = {"withinClusterQueue": "LowerPriority"}
PARTIAL = job("a", 6)
PARTIAL["metadata"]["annotations"] = {f"{GROUP}/job-min-parallelism": "2"}
DOUBTS = {
    "no ClusterQueue": ([], job("a", 2), "kubectl get clusterqueues"),
    "only the names that an earlier release stored": (
        live(kueue("ClusterQueue", "team"), kueue("LocalQueue", "team")),
        job("a", 2),
        "kubectl get clusterqueues",
    ),
    "a prebuilt Workload": (queue(1), queued(job("a", 2), prebuilt_workload_name="w"), "the Workload w"),
    "a victim": ([*queue(5, preemption=LOWER), record("old", 4), HIGH], job("a", 3, priority="high"), "may preempt"),
    "no victim of lower priority": ([*queue(5, preemption=LOWER), record("old", 4)], job("a", 3), None),
    "no need of a victim": ([*queue(9, preemption=LOWER), record("old", 4), HIGH], job("a", 3, priority="high"), None),
    "too large even with victims": (
        [*queue(5, preemption=LOWER), record("old", 4), HIGH],
        job("a", 6, priority="high"),
        None,
    ),
    "admission checks": (queue(5, admissionChecks=["provision"]), job("a", 1), "admission checks (provision)"),
    "checks that it never reaches": (queue(5, admissionChecks=["provision"]), job("a", 6), None),
    "partial admission": (queue(5), PARTIAL, "fewer pods"),
    "which the full size does not need": (queue(6), PARTIAL, None),
    "a kind that Kueue leaves alone": (queue(5), queued(workload("ReplicaSet", "a", 1, 1)), "leaves it alone"),
    "a Workload without its job": ([*queue(5), record("old", 1, flavor=None)], job("a", 1), "Its pods are not"),
}


@pytest.mark.parametrize(("objects", "app", "words"), DOUBTS.values(), ids=DOUBTS)
def test_what_is_not_simulated_is_declared_only_where_it_matters(objects, app, words):
    report = deploy([*map(scrub, [*ROOM, *objects])], [scrub(app)])
    assert doubted(report, words) if words else report["complete"]
    assert report["workloads"][0]["desired"]


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        (queue("lots"), r"ClusterQueue team: spec.resourceGroups\[0\].flavors\[0\].resources\[0\].nominalQuota"),
        (queue(1, queueingStrategy="FIFO"), "ClusterQueue team: spec.queueingStrategy"),
    ],
)
def test_a_bad_queue_is_refused_by_its_field(objects, words):
    with pytest.raises(InputError, match=words):
        deploy(ROOM, [*objects, job("a", 1)])


def test_a_misspelt_field_of_a_queue_is_pointed_out():
    report = deploy([*ROOM, *map(scrub, queue(1, cohortname="c"))], [job("a", 1)])
    assert warned(report, "cohortName")


def test_the_init_container_that_an_operator_adds_needs_no_quota():
    report = deploy([node(cpu=8), flavor(), *queue(3)], queued(pytorch_job(2, "1")))
    assert (report["verdict"], report["workloads"][0]["podSets"][1]["requests"]["memory"]) == ("yes", 10 * 2**20)
