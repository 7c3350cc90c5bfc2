"""The rules that only one system has, and what is said where the input does not tell."""

import json

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from tests.builders import deployment, manifest, node, nodes_by_pod, placed, pod, pod_spec, running, warned
from tests.gang_builders import (
    KOORDINATOR,
    RACK,
    custom,
    gang,
    job,
    job_set,
    leader_worker_set,
    queue,
    volcano_job,
)

TWO_NODES = [node("n1"), node("n2")]
RACKS = [node(f"{rack}{index}", labels={RACK: rack}) for rack in "ab" for index in (1, 2)]
SPARE = {"name": "spare", "resources": {"cpu": "4", "memory": "16Gi"}}
VOLCANO = {"schedulerName": "volcano"}


def live(item):
    return item | {"metadata": item["metadata"] | {"resourceVersion": "7", "uid": item["metadata"]["name"]}}


def left_out(report):
    return " ".join(each["message"] for each in report["unmodelled"])


@pytest.mark.parametrize(("cpu", "gets"), [("8", 2), ("9", 0)])
def test_coscheduling_compares_min_resources_with_all_nodes_whatever_their_taints(ask, cpu, gets):
    objects, joins = gang("Coscheduling", 2, minResources={"cpu": cpu})
    nodes = [node("n1"), node("n2", taints=[{"key": "a", "effect": "NoSchedule"}])]
    [workload] = ask("apps", nodes, [*objects, job("train", 2, 1, **joins)])["workloads"]
    assert (workload["placed"], "resource gap: map[cpu:1]" in (workload["message"] or "")) == (gets, not gets)


@pytest.mark.parametrize("system", ["Coscheduling", "Volcano"])
@pytest.mark.parametrize(("wanted", "bought"), [({"cpu": "11"}, 1), ({"nvidia.com/gpu": "1"}, 0)])
def test_a_prediction_buys_a_waiting_gang_its_min_resources_if_any_group_has_them(ask, system, wanted, bought):
    objects, joins = gang(system, 1, minResources=wanted)
    report = ask("prediction", [*TWO_NODES, *objects, pod("p", 1, **joins)], nodeGroups=[SPARE])
    assert report["prediction"]["total"] == bought


def test_volcano_passes_over_the_quota_names_that_its_controllers_write(ask):
    written = {"cpu": "2", "requests.cpu": "2", "limits.cpu": "4", "count/pods": "2", "pods": "2"}
    objects, joins = gang("Volcano", 2, minResources=written)
    assert ask("apps", TWO_NODES, [*objects, job("train", 2, 1, **joins)])["fits"]


@pytest.mark.parametrize(
    ("scheduler", "gets", "complete"),
    [
        pytest.param("default", 4, True, id="a scheduler without the plugin ignores the label"),
        pytest.param(None, 4, False, id="nothing shows the scheduler"),
        pytest.param("coscheduling", 0, True, id="with the plugin they wait for the PodGroup"),
    ],
)
def test_a_label_without_its_pod_group(ask, scheduler, gets, complete):
    report = ask("apps", TWO_NODES, [job("train", 5, 2, **gang("Coscheduling", 5)[1])], scheduler=scheduler)
    assert (placed(report), report["complete"]) == (gets, complete)


@pytest.mark.parametrize("system", ["Coscheduling", "Volcano"])
@pytest.mark.parametrize(("stored", "says"), [(False, "kubectl get podgroups."), (True, "upload it again")])
def test_a_real_cluster_whose_pod_group_is_unknown(ask, system, stored, says):
    [group, *_], joins = gang(system, 5)
    name_only = live({key: value for key, value in group.items() if key != "spec"})
    snapshot = [*map(live, TWO_NODES), queue(), *[name_only] * stored]
    report = ask("apps", snapshot, [job("train", 2, 2, **joins)], scheduler="coscheduling")
    assert (report["verdict"], says in left_out(report)) == ("unknown", True)


@pytest.mark.parametrize(("policy", "gets"), [("once-satisfied", 2), ("waiting-and-running", 2), ("only-waiting", 1)])
def test_koordinators_match_policy_says_whether_running_members_count(ask, policy, gets):
    train = deployment("train", 1, 1, **gang("Koordinator", 2, **{"match-policy": policy})[1])
    change = {"kind": "Deployment", "name": "train", "replicas": 2}
    assert placed(ask("horizontal", [*TWO_NODES, *running(train, "n1")], workloads=[change])) == gets


@pytest.mark.parametrize(("others", "gets"), [(2, 4), (3, 0), (0, 0)])
def test_koordinators_groups_start_together(ask, others, gets):
    groups = json.dumps(["default/a", "default/b"])
    sizes = {"a": 2, "b": others}
    apps = [job(name, size, 2, **gang("Koordinator", size, name, groups=groups)[1]) for name, size in sizes.items()]
    assert placed(ask("apps", TWO_NODES, apps)) == gets


def test_koordinator_never_starts_a_gang_without_a_minimum(ask):
    [workload] = ask("apps", TWO_NODES, [pod(annotations={f"{KOORDINATOR}name": "train"})])["workloads"]
    assert workload["cause"].endswith("min-available is missing.")


@pytest.mark.parametrize(
    ("fields", "gets", "complete"),
    [
        pytest.param({"kubernetesVersion": "1.36"}, 0, True, id="the PodGroup shows that the gates are on"),
        pytest.param({"featureGates": {"GenericWorkload": False}}, 4, True, id="the request turns them off"),
        pytest.param({"kubernetesVersion": "1.34"}, 4, False, id="a version without gangs"),
        pytest.param({"kubernetesVersion": "1.37", "featureGates": {"GenericWorkload": True}}, 0, True, id="one gate"),
    ],
)
def test_kubernetes_gangs_follow_their_gates(ask, fields, gets, complete):
    objects, joins = gang("Kubernetes", 5)
    report = ask("apps", TWO_NODES, [*objects, job("train", 5, 2, **joins)], **fields)
    assert (placed(report), report["complete"], warned(report, "kubectl would refuse")) == (gets, complete, False)


def test_each_replica_key_of_a_workload_is_a_gang(ask):
    groups = [{"name": "ranks", "policy": {"gang": {"minCount": 3}}}]
    apps = [custom("scheduling.k8s.io/v1alpha1", "Workload", "w", spec={"podGroups": groups})]
    apps += [job(key, 3, 2, workloadRef={"name": "w", "podGroup": "ranks", "podGroupReplicaKey": key}) for key in "ab"]
    assert [each["placed"] for each in ask("apps", TWO_NODES, apps)["workloads"]] == [3, 0]


@pytest.mark.parametrize(
    ("tasks", "spec", "gets"),
    [
        pytest.param([(3, 1), (1, 5)], {}, 0, id="by default every pod is needed"),
        pytest.param([(3, 1), (1, 5)], {"minAvailable": 3}, 3, id="below the tasks' sum only the Job's counts"),
        pytest.param([(3, 1, 1), (1, 5, 1)], {"minAvailable": 2}, 0, id="each task needs its own minimum"),
        pytest.param([(3, 1), (1, 5, 0)], {}, 3, id="a task may need none"),
    ],
)
def test_the_minimums_of_a_volcano_job(ask, tasks, spec, gets):
    assert placed(ask("apps", [*TWO_NODES, queue()], [volcano_job("learn", *tasks, **spec)])) == gets


@pytest.mark.parametrize(("cpu", "gets"), [(None, 3), (1, 3), (5, 0)])
def test_volcano_counts_pods_without_requests_before_they_have_a_node(ask, cpu, gets):
    assert placed(ask("apps", [*TWO_NODES, queue()], [volcano_job("learn", (2, None), (1, cpu))])) == gets


@pytest.mark.parametrize("step", [1, -1])
def test_a_custom_kind_takes_its_turn_in_the_order_given(ask, step):
    apps = [volcano_job("learn", (4, 2)), deployment("web", 4, 2)][::step]
    first, second = ask("apps", [*TWO_NODES, queue()], apps)["workloads"]
    assert (first["name"], first["placed"], second["placed"]) == (apps[0]["metadata"]["name"], 4, 0)


def test_a_minimum_that_is_no_number_is_refused_before_the_run():
    with pytest.raises(InputError, match=r"Job default/learn: spec\.minAvailable"):
        prepare({"kind": "apps", "snapshot": TWO_NODES, "apps": [volcano_job("learn", (1, 1), minAvailable="all")]})


@pytest.mark.parametrize(
    ("least", "held", "gets"),
    [
        pytest.param(2, 0, 4, id="it grows until the queue is full"),
        pytest.param(5, 0, 0, id="its minimum is too large"),
        pytest.param(2, 1, 3, id="running pods count"),
        pytest.param(2, 3, 0, id="they leave less than its minimum"),
    ],
)
def test_a_queues_capability_is_blamed_by_name(ask, least, held, gets):
    in_queue = {"annotations": {"scheduling.volcano.sh/queue-name": "lab"}, **VOLCANO}
    snapshot = [*TWO_NODES, queue("lab", capability={"cpu": "4"}), pod("old", held, on="n1", **in_queue)]
    apps = [volcano_job("render", (6, 1), minAvailable=least, queue="lab")]
    report = ask("apps", snapshot, apps)
    assert (placed(report), report["complete"]) == (gets, True)
    assert "is over the cpu capability of the queue lab" in report["summary"]
    assert report["workloads"][0]["cause"].endswith("More nodes would not help.")
    summary = ask("prediction", snapshot, apps, nodeGroups=[SPARE])["summary"]
    assert (summary.startswith("No number of nodes helps"), "of the queue lab" in summary) == (True, True)


def test_capacity_ends_at_the_queues_capability(ask):
    report = ask("capacity", [*TWO_NODES, queue(capability={"cpu": "5"})], [volcano_job("render", (2, 1))])
    assert report["summary"].startswith("2 more copies of 2 pods each fit. Then default/render is over the cpu")


@pytest.mark.parametrize(
    ("queues", "says"), [([queue("lab", "Closed")], "lab, which is closed"), ([queue()], "lab, which does not exist")]
)
def test_a_queue_that_takes_no_jobs(ask, queues, says):
    assert says in ask("apps", [*TWO_NODES, *queues], [volcano_job("a", (1, 1), queue="lab")])["summary"]


def test_volcano_takes_a_minimum_from_the_owners_annotation(ask):
    web = deployment("web", 5, 2, **VOLCANO)
    web["metadata"]["annotations"] = {"scheduling.volcano.sh/group-min-member": "5"}
    assert placed(ask("apps", [*TWO_NODES, queue()], [web])) == 0


@pytest.mark.parametrize(
    ("queues", "pods", "says"),
    [
        pytest.param([queue(), queue("lab")], 4, "", id="two queues with room for both"),
        pytest.param([queue(), queue("lab")], 5, "compete for room", id="two queues that compete"),
        pytest.param([queue(), queue("lab", parent="org")], 1, "below the queue org", id="a tree"),
        pytest.param([queue(guarantee={"resource": {"cpu": "4"}}), queue("lab")], 4, "", id="a guarantee that is kept"),
        pytest.param(
            [queue(guarantee={"resource": {"cpu": "6"}}), queue("lab")], 3, "guaranteed", id="one that is not"
        ),
        pytest.param([], 1, "kubectl get queues", id="no queues in the input"),
    ],
)
def test_volcanos_other_limits_are_unmodelled_only_where_they_matter(ask, queues, pods, says):
    apps = [volcano_job("a", (4, 1)), volcano_job("b", (pods, 1), queue="lab")]
    report = ask("apps", [*TWO_NODES, *queues], apps)
    assert (says in left_out(report), report["complete"]) == (True, not says)


@pytest.mark.parametrize(
    ("system", "spec", "says"),
    [
        ("Volcano", {"networkTopology": {"mode": "hard"}}, "networkTopology"),
        ("Kubernetes", {"schedulingConstraints": {"topology": [{"key": RACK}]}}, "schedulingConstraints"),
        ("Koordinator", {"network-topology-spec": "{}"}, "network-topology-spec"),
    ],
)
def test_a_gangs_own_topology_is_unmodelled(ask, system, spec, says):
    objects, joins = gang(system, 2, **spec)
    report = ask("apps", TWO_NODES, [*objects, job("train", 2, 1, **joins)])
    assert (report["verdict"], says in left_out(report)) == ("unknown", True)


@pytest.mark.parametrize(("policy", "gets"), [(None, 4), ({"queue": ""}, 0), ({"minAvailable": 3}, 4)])
def test_a_kubeflow_job_is_a_gang_if_it_has_a_scheduling_policy(ask, policy, gets):
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": 5, "template": {"spec": pod_spec(2)}}}}
    spec |= {"runPolicy": {"schedulingPolicy": policy}}
    report = ask("apps", TWO_NODES, [custom("kubeflow.org/v1", "PyTorchJob", "train", spec=spec)])
    assert (placed(report), warned(report, "only if so configured")) == (gets, policy is not None)


@pytest.mark.parametrize(("startup", "gets"), [("LeaderCreated", 3), ("LeaderReady", 4)])
def test_under_volcano_each_group_of_a_leader_worker_set_is_a_gang(ask, startup, gets):
    serve = leader_worker_set(2, 3, 2, exclusive=False, spec={"startupPolicy": startup}, **VOLCANO)
    assert placed(ask("apps", [*TWO_NODES, queue()], [serve])) == gets


@pytest.mark.parametrize(
    ("apps", "gets", "says"),
    [
        pytest.param([leader_worker_set(3, 2, 1)], 4, f"no {RACK} that its group can have", id="a rack a group"),
        pytest.param([leader_worker_set(1, 3, 3)], 2, f"stay in the {RACK} of its group's", id="half a group stays"),
        pytest.param([leader_worker_set(2, 2, 1), pod()], 5, "All 5", id="other pods may share the rack"),
        pytest.param([leader_worker_set(2, 2, 1, namespace=name) for name in "xy"], 8, "All 8", id="by namespace"),
        pytest.param([job_set(3, 2, 1)], 4, f"no {RACK} that its Job can have", id="a rack a Job"),
        pytest.param([job_set(3, 2, 1, on_the_job=True)], 4, "its Job", id="set on one Job template"),
        pytest.param([job_set(2, 1, 1, namespace=name) for name in "xy"], 2, "its Job", id="across namespaces"),
        pytest.param(
            [
                manifest("PriorityClass", "p", value=5),
                job_set(2, 1, 1),
                job_set(2, 1, 1, name="b", priorityClassName="p"),
            ],
            4,
            "All 4",
            id="only Jobs of equal priority keep apart",
        ),
    ],
)
def test_exclusive_topology(ask, apps, gets, says):
    report = ask("apps", RACKS, apps)
    assert (placed(report), says in report["summary"]) == (gets, True), report["summary"]


def test_each_group_is_within_one_domain(ask):
    racks = {name: on[0] for name, on in nodes_by_pod(ask("apps", RACKS, [leader_worker_set(2, 3, 1)])).items()}
    assert racks["serve-0"] == racks["serve-0-1"] == racks["serve-0-2"] != racks["serve-1"] == racks["serve-1-2"]


@pytest.mark.parametrize("app", [leader_worker_set(1, 2, 1), job_set(1, 2, 1)], ids=["LeaderWorkerSet", "JobSet"])
def test_each_copy_wants_a_domain_of_its_own(ask, app):
    assert ask("capacity", RACKS, [app])["capacity"]["copies"] == 2


def test_a_prediction_adds_a_domain_for_the_group_that_lacks_one(ask):
    group = SPARE | {"labels": {RACK: "c"}}
    report = ask("prediction", RACKS, [leader_worker_set(3, 2, 3)], nodeGroups=[group])
    assert report["prediction"]["nodes"] == {"spare": 2}


@pytest.mark.parametrize("app", [leader_worker_set(1, 2, 1), job_set(1, 2, 1)], ids=["LeaderWorkerSet", "JobSet"])
def test_nodes_without_the_label_are_explained_without_the_operators_affinities(ask, app):
    deployed, planned = ask("apps", TWO_NODES, [app]), ask("prediction", TWO_NODES, [app], nodeGroups=[SPARE])
    assert deployed["summary"].endswith(f"needs a node that has the label {RACK}.")
    assert (deployed["workloads"][0]["advice"], "affinity" in planned["summary"]) == ([], False)


@pytest.mark.parametrize(
    ("drained", "policy", "pinned", "moved"),
    [
        pytest.param(["a1"], "None", {}, {"serve-0": "b", "serve-0-1": "b"}, id="the worker follows its leader"),
        pytest.param(["a2"], None, {}, {"serve-0": "b", "serve-0-1": "b"}, id="the leader restarts with its worker"),
        pytest.param(["a2"], "None", {}, {}, id="alone it may not leave the rack"),
        pytest.param(["a1", "a2"], None, {"nodeSelector": {RACK: "a"}}, {}, id="the user's own selector stays"),
    ],
)
def test_draining_an_exclusive_group(ask, drained, policy, pinned, moved):
    def member(name, index, owner, **spec):
        labels = {"name": "serve", "group-index": "0", "group-key": "f00d", "worker-index": str(index)}
        labels = {f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in labels.items()}
        return pod(name, 3, on=f"a{index + 1}", labels=labels, owner=manifest("StatefulSet", owner), **spec)

    pods = [member("serve-0", 0, "serve", **pinned), member("serve-0-1", 1, "serve-0", nodeSelector={RACK: "a"})]
    owner = leader_worker_set(1, 2, 3, **pinned)
    owner["spec"]["leaderWorkerTemplate"]["restartPolicy"] = policy
    roomier = [node(name, cpu=5, labels={RACK: "b"}) for name in ("b1", "b2")]
    report = ask("drain", [*RACKS[:2], *roomier, owner, *pods], nodes=drained)
    assert {name: on[0] for name, on in nodes_by_pod(report).items()} == moved


def test_each_gang_of_an_object_that_falls_short_is_reported(ask):
    groups = leader_worker_set(3, 3, "1", exclusive=False, schedulerName="volcano")
    (row,) = ask("apps", [node(cpu=4), queue()], [groups])["workloads"]
    assert [own["name"] for own in (row["gang"], *row["otherGangs"])] == ["default/serve-1", "default/serve-2"]


def test_a_lower_bound_of_zero_is_no_bound_in_the_summary(ask):
    objects, fields = gang("Coscheduling", 2, minResources={"cpu": "10"})
    apps = [*objects, job("train", 2, "1", **fields)]
    report = ask("prediction", [node(cpu=4)], apps, nodeGroups=[{"name": "more", "like": "n1"}])
    assert report["summary"] == "Add 2 nodes of the group more. No lower bound is known. All 2 pods fit."
