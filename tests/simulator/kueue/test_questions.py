"""Kueue in every question."""

from collections import Counter
from random import Random

import pytest

from tests import operator_builders as operators
from tests.builders import HOST, ask, deploy, deployment, node, pod_spec, running
from tests.kueue_builders import BLOCK, RACK, counts, flavor, groups, job, kueue, live, queue, queued, racks, record

ROOM = [node("n1", 50), node("n2", 50), flavor()]
WEB = live(*running(queued(deployment("web", 2, 1)), "n1", "n2"))
IN_A_RACK = ("required", RACK)


def group(**fields):
    return [{"name": "new", "resources": {"cpu": "4", "memory": "16Gi"}, **fields}]


def test_scaling_stops_at_the_quota_and_the_advice_is_to_raise_it():
    report = ask(
        "horizontal", [*ROOM, *queue(5), *WEB], workloads=[{"kind": "Deployment", "name": "web", "replicas": 8}]
    )
    [web] = report["workloads"]
    assert (web["placed"], report["queues"][0]["before"], report["queues"][0]["after"]) == (5, 2000, 5000)
    assert [each["message"] for each in web["advice"]] == [
        "With a cpu request of 500m (now 1), all 8 pods would fit.",
        "With a nominalQuota of 8 cpu for the flavor any in the ClusterQueue team, all 8 pods would fit.",
    ]


def test_the_advised_quota_leaves_room_for_the_other_jobs():
    first, _ = deploy([*ROOM, *queue(4)], [job("a", 6), job("b", 4)])["workloads"]
    assert [each["message"][:29] for each in first["advice"]] == ["With a nominalQuota of 10 cpu"]


def test_smaller_pods_are_advised_for_a_rack():
    [result] = deploy([*racks(xa1=2, xb1=2), *queue(99)], [job("a", 4, topology=IN_A_RACK)])["workloads"]
    assert [each["to"] for each in result["advice"]] == [500]


def test_a_comparison_blames_the_queue_under_every_scheduler():
    report = ask("compare", [*ROOM, *queue(4)], [job("a", 6), job("b", 4)], schedulers={"a": "default", "b": "default"})
    assert [each["placed"] for each in report["compare"]["schedulers"]] == [4, 4]
    assert "ClusterQueue team" in report["summary"]


def test_scaling_down_lets_the_next_job_in():
    snapshot = [*ROOM, *queue(3), *WEB, *live(job("next", 2))]
    report = ask("horizontal", snapshot, workloads=[{"kind": "Deployment", "name": "web", "replicas": 1}])
    assert (report["pending"], report["queues"][0]["after"]) == ([], 3000)


@pytest.mark.parametrize(("cpus", "fits"), [(2, False), (3, True)])
def test_a_rollout_needs_quota_for_its_surge(cpus, fits):
    assert deploy([*ROOM, *queue(cpus), *WEB], [queued(deployment("web", 2, 1))], restart=True)["fits"] is fits


@pytest.mark.parametrize(
    ("snapshot", "app", "copies"),
    [
        ([*ROOM, *queue(11)], job("a", 3), 3),
        ([*ROOM, *queue(11)], queued(deployment("a", 2, 1)), 5),
        ([*racks(xa1=7, xb1=5, xc1=2), *queue(99)], job("a", 3, topology=IN_A_RACK), 3),
    ],
)
def test_each_copy_is_a_job(snapshot, app, copies):
    report = ask("capacity", snapshot, [app])
    assert report["capacity"]["copies"] == copies
    assert report["queues"][0]["after"] == 1000 * report["workloads"][0]["placed"]


@pytest.mark.parametrize(("cpus", "resized"), [(6, 2), (5, 1)])
def test_a_resize_needs_quota(cpus, resized):
    change = {"kind": "Deployment", "name": "web", "containers": [{"resources": {"requests": {"cpu": "3"}}}]}
    report = ask("vertical", [*ROOM, *queue(cpus), *WEB], workloads=[change])
    assert report["vertical"]["inPlace"] == resized
    assert report["fits"] or "ClusterQueue team" in report["summary"]


def test_a_pod_that_waits_is_charged_once_at_its_new_size():
    change = {"kind": "Deployment", "name": "web", "containers": [{"resources": {"requests": {"cpu": "2"}}}]}
    report = ask("vertical", [*ROOM, *queue(3), *live(queued(deployment("web", 1, 4)))], workloads=[change])
    assert (report["fits"], report["queues"][0]["after"]) == (True, 2000)


def test_a_drained_job_keeps_its_quota_and_a_drained_replica_joins_the_line():
    old = live(*running(job("old", 2, suspend=False), "n1", "n2"))
    waiting = live(job("next", 1))
    assert ask("drain", [*ROOM, *queue(2), *old, *waiting], nodes=["n1"])["verdict"] == "yes"
    assert ask("drain", [*ROOM, *queue(2), *WEB], nodes=["n1"])["verdict"] == "yes"
    assert ask("drain", [*ROOM, *queue(2), *WEB, *waiting], nodes=["n1"])["verdict"] == "no"


@pytest.mark.parametrize(("spare", "fits"), [("xa3", True), ("xb1", False)])
def test_a_drained_pod_stays_in_the_rack_of_its_job(spare, fits):
    snapshot = [*racks(xa1=1, xa2=1, **{spare: 1}), *queue(9), job("a", 2, topology=IN_A_RACK)]
    assert ask("drain", snapshot, nodes=["xa1"])["fits"] is fits


def test_a_prediction_buys_no_nodes_for_a_queue_that_is_full():
    report = ask("prediction", [*ROOM, *queue(5)], [job("a", 200)], nodeGroups=group())
    assert report["summary"].startswith("No number of nodes helps")
    assert "ClusterQueue team" in report["summary"]


def test_a_prediction_buys_nodes_only_for_the_pending_jobs_that_are_admitted():
    snapshot = [flavor(), *queue(10), *live(job("first", 8), job("second", 8))]
    assert ask("prediction", snapshot, nodeGroups=group())["prediction"]["nodes"] == {"new": 2}


def test_a_prediction_buys_nodes_of_the_flavor():
    snapshot = [flavor(nodeLabels={"pool": "b"}), *queue(10)]
    offered = group(name="a", price=1) + group(name="b", price=2, labels={"pool": "b"})
    assert ask("prediction", snapshot, [job("a", 8)], nodeGroups=offered)["prediction"]["nodes"] == {"a": 0, "b": 2}


def test_a_prediction_fills_one_rack():
    snapshot, labels = [*racks(xa1=4, xb1=8), *queue(99)], {"pool": "racked", BLOCK: "x", RACK: "a"}
    apps = [job("a", 13, topology=IN_A_RACK)]
    assert ask("prediction", snapshot, apps, nodeGroups=group(labels=labels))["prediction"]["nodes"] == {"new": 3}
    assert "No number" in ask("prediction", snapshot, apps, nodeGroups=group(labels={"pool": "racked"}))["summary"]


def test_a_prediction_buys_no_nodes_for_a_job_that_no_host_could_hold():
    snapshot, large = [*racks(xa1=2), *queue(99)], job("large", 6, topology=("required", HOST))
    offered = group(labels={"pool": "racked", BLOCK: "x", RACK: "a"})
    plan = ask("prediction", [*snapshot, *live(large)], [deployment("web", 8, 1)], nodeGroups=offered)["prediction"]
    assert (plan["nodes"], plan["lowerBound"]["total"]) == ({"new": 2}, 2)
    assert "the roomiest has room for" in ask("prediction", snapshot, [large], nodeGroups=offered)["summary"]


def test_a_held_pod_is_explained_by_its_queue():
    [why] = deploy([*ROOM, *queue(0)], [job("a", 1)], explain=True)["explanations"]
    assert (why["node"], why["feasible"]) == (None, [])
    assert "insufficient quota for cpu" in why["message"]


def custom(kind, version, spec):
    return queued({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec})


TEMPLATE = {"spec": pod_spec(1)}
JOBS = [{"name": name, "replicas": 2, "template": {"spec": {"parallelism": 2, "template": TEMPLATE}}} for name in "xy"]
JOB_SET = custom("JobSet", "jobset.x-k8s.io/v1alpha2", {"suspend": True, "replicatedJobs": JOBS})
GROUPS = {"replicas": 3, "leaderWorkerTemplate": {"size": 3, "workerTemplate": TEMPLATE}}
LEADER_WORKER_SET = custom("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", GROUPS)


@pytest.mark.parametrize(
    ("app", "cpus", "pods"), [(JOB_SET, 8, 8), (JOB_SET, 7, 0), (LEADER_WORKER_SET, 9, 9), (LEADER_WORKER_SET, 8, 6)]
)
def test_a_custom_kind_is_one_job_and_so_is_each_group_of_a_leader_worker_set(app, cpus, pods):
    report = deploy([*ROOM, *queue(cpus)], [app])
    assert (counts(report), report["complete"], report["queues"][0]["after"]) == ({"a": pods}, True, 1000 * pods)


SERVING = operators.running_leader_worker_set(queued(operators.leader_worker_set(2, 2)), ["n1", "n2"], ["n1", "n2"])


@pytest.mark.parametrize(("groups", "pods"), [(2, 4), (4, 6)])
def test_the_running_groups_of_a_leader_worker_set_count_once(groups, pods):
    snapshot, scale = [*ROOM, *queue(7), *SERVING], {"kind": "LeaderWorkerSet", "name": "llm", "replicas": groups}
    applied = deploy(snapshot, [queued(operators.leader_worker_set(groups, 2))])
    for report in (applied, ask("horizontal", snapshot, workloads=[scale])):
        [use] = report["queues"]
        assert (counts(report), use["before"], use["after"], report["complete"]) == (
            {"llm": pods},
            4000,
            1000 * pods,
            True,
        )


def test_applying_an_admitted_object_as_suspended_changes_nothing():
    spec = operators.ray_cluster_spec(2)
    runs, written = (
        queued(operators.custom("ray.io/v1", "RayCluster", "ray", suspend=on, **spec)) for on in (False, True)
    )
    snapshot = [*ROOM, *queue(3), operators.live(runs), *operators.ray_pods(spec, runs, "n1", "n1", "n2")]
    report = deploy(snapshot, [written])
    assert (report["verdict"], counts(report), report["placements"]) == ("yes", {"ray": 3}, [])


def test_copies_of_a_custom_kind():
    assert ask("capacity", [*ROOM, *queue(23)], [JOB_SET])["capacity"]["copies"] == 2


@pytest.mark.parametrize("seed", range(12))
def test_no_quota_is_exceeded_and_no_job_that_fits_is_left(seed):
    """The limits are worked out here as inequalities, and not by Kueue's formula."""
    random, flavors, names = Random(seed), ["f", "g"], ["team", "b", "c"]

    def limits():
        nominal = random.randint(0, 8)
        given = {"borrowingLimit": random.randint(0, 5), "lendingLimit": random.randint(0, nominal)}
        return {"nominalQuota": nominal} | {key: value for key, value in given.items() if random.random() < 0.5}

    quotas, shared = {name: {each: limits() for each in flavors} for name in names}, random.randint(0, 3)
    snapshot = [kueue("Cohort", "all", spec={"resourceGroups": groups({"f": shared})})]
    snapshot += [
        each for name in flavors for each in (node(name, 999, labels={"f": name}), flavor(name, nodeLabels={"f": name}))
    ]
    snapshot += [each for name in names for each in queue(quotas[name], name, cohortName="all")]
    held = random.randint(0, quotas["team"]["f"]["nominalQuota"])
    jobs = [(random.choice(names), random.randint(1, 4), random.randint(1, 2)) for _ in range(10)]
    apps = [job(f"j{index}", pods, cpu, queue=name) for index, (name, pods, cpu) in enumerate(jobs)]
    results = deploy([*snapshot, record("old", held, flavor="f")], apps, seed=seed, order="shuffled")["workloads"]

    def is_allowed(used):
        for each in flavors:
            spare = shared if each == "f" else 0
            for name in names:
                quota = quotas[name][each]
                nominal = quota["nominalQuota"]
                if used[name, each] > nominal + quota.get("borrowingLimit", 999):
                    return False
                spare += min(nominal - used[name, each], quota.get("lendingLimit", nominal))
            if spare < 0:
                return False
        return True

    used = Counter({("team", "f"): held})
    for (name, pods, cpu), result in zip(jobs, results, strict=True):
        assert list(result["replicasOnNodes"].values()) in ([], [pods])
        used.update({(name, each): pods * cpu for each in result["replicasOnNodes"]})
    assert is_allowed(used)
    for (name, pods, cpu), result in zip(jobs, results, strict=True):
        assert result["placed"] or not any(is_allowed(used + Counter({(name, each): pods * cpu})) for each in flavors)
