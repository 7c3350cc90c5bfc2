"""Koordinator's plugins turn themselves on, and work in every kind of question."""

import json
from functools import partial
from pathlib import Path

import pytest

from benchmarks import koordinator as benchmark
from kubefit.api.cli.files import manifests_in
from kubefit.simulator.emulators import simulate
from tests.builders import (
    ask,
    container,
    deploy,
    deployment,
    manifest,
    node,
    nodes_by_pod,
    placed,
    pod,
    running,
    warned,
)
from tests.koordinator_builders import (
    DEVICES,
    GPU,
    LSR,
    NVIDIA,
    STATUS,
    K,
    N,
    assignments,
    card,
    configured,
    cpus_held,
    cpusets,
    device,
    gpus_held,
    inside,
    machine,
    minors,
    notes,
    reasons,
    reservation,
    topology,
)

EXAMPLES = Path(__file__).parents[4] / "examples"
TWO_ZONES = [card(0, 0), card(1, 1)]


@pytest.mark.parametrize(
    ("snapshot", "app", "on"),
    [
        pytest.param([node(), device("n1", [card(0)])], pod(), True, id="a Device"),
        pytest.param([node(), reservation(status={"phase": "Failed"})], pod(), True, id="a Reservation"),
        pytest.param([node(), topology("n1")], pod(), True, id="an annotated NodeResourceTopology"),
        pytest.param(node(more={K + "batch-cpu": 1}), pod(), True, id="a node's resource"),
        pytest.param(node(), pod(limits={K + "batch-cpu": 1}), True, id="a pod's resource"),
        pytest.param(node(), deployment(annotations=notes(resource_spec={})), True, id="a pod's annotation"),
        pytest.param([node(), pod("old", on="n1", annotations=cpus_held("0"))], pod(), True, id="a running pod's"),
        pytest.param(node(), pod(schedulerName="koord-scheduler"), True, id="the scheduler's name"),
        pytest.param(node(), pod(initContainers=[container(limits={K + "mid-cpu": 1})]), True, id="an init container"),
        pytest.param([node(), manifest("NodeMetric", "n1") | {"apiVersion": f"slo.{K}v1"}], pod(), True, id="a metric"),
        pytest.param(node(more={NVIDIA: 1}), pod(more={NVIDIA: 1}), False, id="not nvidia.com/gpu"),
        pytest.param([node(), topology("n1", bare=True)], pod(), False, id="not a bare NodeResourceTopology"),
    ],
)
def test_what_turns_the_plugins_on(snapshot, app, on):
    report = deploy(snapshot, app)
    assert sum("preset koordinator" in each["message"] for each in report["warnings"]) == on
    assert report["complete"]


@pytest.mark.parametrize(
    ("fields", "plugin"),
    [
        ({"limits": {GPU: 50}}, "DeviceShare"),
        ({"labels": LSR}, "NodeNUMAResource"),
        ({"annotations": notes(numa_topology_spec={"numaTopologyPolicy": "Restricted"})}, "NodeNUMAResource"),
        ({"annotations": notes(reservation_affinity={})}, "Reservation"),
    ],
)
def test_a_scheduler_without_the_plugin_lists_the_demand(fields, plugin):
    report = deploy(machine("n1", TWO_ZONES), deployment("web", 1, 2, **fields), scheduler="default")
    [note] = report["unmodelled"]
    assert (report["complete"], f"no {plugin} plugin" in note["message"]) == (False, True)


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"labels": {"quota.scheduling.koordinator.sh/name": "team"}}, "ElasticQuota"),
        ({"limits": {K + "gpu.shared": 2}}, "gpu.shared"),
        ({"annotations": notes(device_allocate_hint={"gpu": {"requiredTopologyScope": "PCIe"}})}, "TopologyScope"),
    ],
)
def test_a_rule_that_is_not_applied_makes_the_answer_incomplete(fields, word):
    report = deploy(node(more={K + "gpu.shared": 2}), pod(**fields))
    [note] = report["unmodelled"]
    assert (report["fits"], report["complete"], note["object"]) == (True, False, "Pod/default/p")
    assert word in note["message"]


@pytest.mark.parametrize(
    "fields",
    [
        {"taints": [{"key": "team", "effect": "NoSchedule"}]},
        {"preAllocation": True},
        {"annotations": notes(reservation_restricted_options={"resources": ["cpu"]})},
    ],
)
@pytest.mark.parametrize(("name", "complete"), [("web", False), ("other", True)])
def test_a_later_versions_reservation_is_unmodelled_for_its_owners(fields, name, complete):
    app = deployment(name, 1, 1, schedulerName="koord-scheduler")
    assert deploy([node(), reservation(on="n1", **fields)], app)["complete"] == complete


@pytest.mark.parametrize(
    ("made", "key", "text", "named"),
    [
        (topology, N + "cpu-topology", "{", "NodeResourceTopology/n1"),
        (topology, N + "pod-cpu-allocs", "{}", "NodeResourceTopology/n1"),
        (topology, N + "reservation", '{"reservedCPUs": "0, 1"}', "NodeResourceTopology/n1"),
        (topology, N + "system-qos-resource", '"\ud800"', "NodeResourceTopology/n1"),
        (node, N + "resource-amplification-ratio", '{"cpu": "twice"}', "Node/n1"),
        (partial(pod, on="n1"), STATUS, '{"cpuset": "all"}', "Pod/default/n1"),
        (partial(pod, on="n1"), DEVICES, "[", "Pod/default/n1"),
        (partial(reservation, on="n1"), STATUS, "[", "Reservation/n1"),
        (partial(reservation, on="n1"), DEVICES, '{"gpu": 1}', "Reservation/n1"),
    ],
)
def test_an_annotation_that_koordinator_cannot_read_is_a_warning_about_its_object(made, key, text, named):
    report = deploy([machine("n1"), made("n1", annotations={key: text})], pod())
    assert [each["object"] for each in report["warnings"] if f"{key} cannot be read" in each["message"]] == [named]


def test_a_profile_may_name_default_pre_bind():
    scheduler = configured("NodeNUMAResource", "DeviceShare", "Reservation", "DefaultPreBind")
    report = deploy(host("n1"), trainers(1), scheduler=scheduler)
    assert (report["complete"], minors(report)) == (True, [[0]])


def test_a_colocation_profile_is_a_warning():
    profile = manifest("ClusterColocationProfile", "batch") | {"apiVersion": f"config.{K}v1alpha1"}
    assert warned(deploy([node(), profile], pod()), "ClusterColocationProfile/batch", "not applied")


def trainers(replicas):
    return deployment("train", replicas, 4, "1Gi", more={GPU: 60}, labels=LSR)


def at_work(app, *places):
    """Each place is a node and a zone, which has the GPU of its number."""
    app, *pods = running(app, *(name for name, _ in places))
    for each, (_, zone) in zip(pods, places, strict=True):
        held = gpus_held(zone, percent=60) | cpus_held(f"{8 * zone}-{8 * zone + 3}", zone, 4)
        each["metadata"]["annotations"] = held
    return [app, *pods]


def host(name):
    return machine(name, TWO_ZONES, policy="SingleNUMANode")


@pytest.mark.parametrize("shape", [{"like": "n1"}, {"template": host("model")}])
def test_a_prediction_adds_nodes_with_empty_cards_and_zones(shape):
    """By the totals, a node would take three."""
    snapshot = host("n1"), at_work(trainers(2), ("n1", 0), ("n1", 1))
    app = deployment("more", 6, 4, "1Gi", more={GPU: 60}, labels=LSR)
    report = ask("prediction", snapshot, app, nodeGroups=[{"name": "gpu", **shape}])
    assert report["prediction"]["nodes"] == {"gpu": 3}
    assert sorted(zip(minors(report), cpusets(report), strict=True)) == [([0], "0-3")] * 3 + [([1], "8-11")] * 3


@pytest.mark.parametrize(
    ("shape", "word"),
    [
        ({"resources": {"cpu": 8, GPU: 200}}, "no Device"),
        ({"template": machine("m", TWO_ZONES, topologyPolicies=["RestrictedPodLevel"])}, "RestrictedPodLevel"),
        ({"template": host("m")}, None),
    ],
)
def test_a_node_group_that_koordinator_cannot_see_into_is_a_warning(shape, word):
    report = ask("prediction", [], deployment("web", 3, more={GPU: 60}), nodeGroups=[{"name": "new", **shape}])
    messages = [each["message"] for each in report["warnings"] if each["object"] == "nodeGroups"]
    assert [word in each and "new" in each for each in messages] == [True] * bool(word)


def test_a_copy_of_a_node_lacks_the_cpus_that_its_kubelet_pinned():
    pinned = {N + "pod-cpu-allocs": json.dumps([{"uid": "u", "cpuset": "0-15", "managedByKubelet": True}])}
    snapshot = node(cpu=16, unschedulable=True), topology("n1", annotations=pinned)
    assert cpusets(deploy(snapshot, pod(cpu=2, labels=LSR), nodeGroups=[{"name": "new", "like": "n1"}])) == ["0-1"]


@pytest.mark.parametrize(("name", "added"), [("web", 0), ("other", 1)])
def test_a_prediction_counts_reserved_room_for_owners_only(name, added):
    snapshot = node(), reservation(cpu=4, on="n1")
    plan = ask("prediction", snapshot, deployment(name, 4, 1), nodeGroups=[{"name": "new", "like": "n1"}])["prediction"]
    assert plan["lowerBound"]["total"] <= plan["total"] == added


def test_a_prediction_makes_room_for_a_reservation_among_the_apps():
    apps = reservation(cpu=4), deployment("other", 4, 1)
    assert ask("prediction", node(), apps, nodeGroups=[{"name": "new", "like": "n1"}])["prediction"]["total"] == 1


def test_capacity_counts_cards():
    assert ask("capacity", [host("n1"), host("n2")], trainers(1))["capacity"]["copies"] == 4


def test_scaling_up_finds_the_other_zone():
    report = ask("horizontal", [host("n1"), at_work(trainers(1), ("n1", 0))], trainers(2))
    assert (minors(report), cpusets(report)) == ([[1]], ["8-11"])


def test_a_drained_pod_gets_new_cpus_and_devices():
    snapshot = [host("n1"), host("n2"), at_work(trainers(2), ("n1", 0), ("n2", 0))]
    report = ask("drain", snapshot, nodes=["n1"])
    assert (report["fits"], minors(report), cpusets(report)) == (True, [[1]], ["8-11"])
    full = [host("n1"), host("n2"), at_work(trainers(3), ("n1", 0), ("n2", 0), ("n2", 1))]
    assert not ask("drain", full, nodes=["n1"])["fits"]


def test_a_drained_pod_leaves_its_old_nodes_bind_policy_behind():
    app, old = running(deployment("web", 1, 2, labels=LSR), "n1")
    old["metadata"]["annotations"] = cpus_held("0-1") | notes(resource_spec={"requiredCPUBindPolicy": "FullPCPUs"})
    snapshot = machine("n1"), machine("n2", labels={N + "cpu-bind-policy": "SpreadByPCPUs"}), app, old
    assert cpusets(ask("drain", snapshot, nodes=["n1"])) == ["0,2"]


def test_a_reservation_goes_with_its_node_and_its_pod_moves_on():
    app, old = running(deployment("web", 1, 1), "n1")
    old["metadata"]["annotations"] = inside("r1")
    report = ask("drain", [node("n1"), node("n2", 1), reservation(cpu=4, on="n1"), app, old], nodes=["n1"])
    assert (report["fits"], nodes_by_pod(report), assignments(report)) == (True, {"web-old-0": "n2"}, [None])


@pytest.mark.parametrize(("cpu", "cpuset"), [(8, ["0-7"]), (10, [])])
def test_a_larger_pod_must_still_fit_one_zone(cpu, cpuset):
    larger = deployment("train", 1, cpu, "1Gi", more={GPU: 60}, labels=LSR, spec={"strategy": {"type": "Recreate"}})
    snapshot = machine("n1", [card(0, 0)], policy="SingleNUMANode"), at_work(trainers(1), ("n1", 0))
    report = ask("vertical", snapshot, larger)
    assert (report["fits"], cpusets(report)) == (bool(cpuset), cpuset)


@pytest.mark.parametrize(
    ("cpu", "gpu", "reason"),
    [
        ("2500m", 200, "the requested CPUs must be integer"),
        (3, 200, "node(s) requested cpus not multiple cpus per core"),
        (4, 150, f"invalid resource unit {GPU}: 150"),
    ],
)
def test_a_smaller_size_that_koordinator_refuses_does_not_fit(cpu, gpu, reason):
    app, old = running(deployment("train", 1, 4, more={GPU: 200}, labels=LSR), "n1")
    old["metadata"]["annotations"] = gpus_held(0, 1) | cpus_held("0-3")
    snapshot = machine("n1", TWO_ZONES, labels={N + "cpu-bind-policy": "FullPCPUsOnly"}), app, old
    report = ask("vertical", snapshot, deployment("train", 1, cpu, more={GPU: gpu}, labels=LSR))
    assert (report["fits"], report["vertical"]["unplaced"], reasons(report)) == (False, 1, [reason])


def test_a_pod_that_shrinks_on_an_overfull_node_still_holds_its_cpus_and_card():
    snapshot = host("n1"), pod("hog", 16, on="n1"), at_work(trainers(1), ("n1", 0))
    report = ask("vertical", snapshot, deployment("train", 1, 2, "1Gi", more={GPU: 60}, labels=LSR))
    assert report["vertical"]["inPlace"] == 1
    assert [report["utilization"][name]["after"] for name in ("pinned-cpus", K + "gpu-core")] == [4, 60]


def test_a_pod_that_grows_into_another_zone_takes_its_gpu_there():
    busy = pod("busy", 4, on="n1", annotations=cpus_held("4-7", 0, 4))
    larger = deployment("train", 1, 6, "1Gi", more={GPU: 60}, labels=LSR)
    report = ask("vertical", [host("n1"), busy, at_work(trainers(1), ("n1", 0))], larger)
    assert (cpusets(report), minors(report)) == (["8-13"], [[1]])


def test_a_changed_device_is_a_reason_to_try_waiting_pods_again():
    snapshot = machine("n1", [card(0, health=False)]), pod("stuck", more={GPU: 50})
    assert nodes_by_pod(deploy(snapshot, [device("n1", [card(0)]), pod()])) == {"p": "n1", "stuck": "n1"}


def test_compare_shows_what_the_default_scheduler_misses():
    report = ask("compare", host("n1"), trainers(3), schedulers={"plain": "default", "koord": "koordinator"})
    assert [(each["placed"], each["complete"]) for each in report["compare"]["schedulers"]] == [(3, False), (2, True)]


@pytest.mark.parametrize("request_of", [benchmark.request, benchmark.few_deployments])
def test_the_benchmark_pins_cpus_and_gpus(request_of):
    report = simulate(request_of(0.01))
    assert placed(report) > 80
    assert all(cpusets(report) + minors(report))


def example(name):
    return deploy(*(manifests_in([str(EXAMPLES / name / file)]) for file in ("cluster.yaml", "apps.yaml")))


def test_the_deviceshare_example():
    report = example("deviceshare")
    assert (minors(report), minors(report, "rdma")) == ([[2, 3], [1], [0]], [[1], [], []])
    assert report["summary"] == "3 of 4 pods fit. ml/serve is short of GPUs."


def test_the_numa_example():
    report = example("numa")
    assert (cpusets(report), minors(report), report["fits"]) == (["8-11"], [[1]], False)


def test_the_reservation_example():
    report = example("reservation")
    assert [each["placed"] for each in report["workloads"]] == [2, 3]
    assert assignments(report) == [None, None, "checkout", "checkout", "checkout"]
