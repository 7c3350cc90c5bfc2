"""What the recorded suite leaves out: batches, preemption, upstream's crashes, bad input and the NUMA view."""

import json

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.plugins.koordinator.bits import bits
from kubefit.scheduling.plugins.koordinator.numa.cpus import format_cpus, parse_cpus
from tests.builders import deploy, deployment, node, pod, warned
from tests.koordinator_builders import (
    LSR,
    STATUS,
    N,
    S,
    configured,
    cpus_held,
    cpusets,
    described,
    machine,
    notes,
    place,
    reasons,
    topology,
    written,
    zones_used,
)

STATIC = {"kubelet.koordinator.sh/cpu-manager-policy": json.dumps({"policy": "static"})}
REQUIRED = notes(resource_spec={"requiredCPUBindPolicy": "FullPCPUs"})


@pytest.mark.parametrize(
    ("text", "cpus"), [("", []), ("3", [3]), ("0-1", [0, 1]), ("0-3,8,10-11", [0, 1, 2, 3, 8, 10, 11])]
)
def test_cpu_lists(text, cpus):
    assert (parse_cpus(text), format_cpus(bits(cpus))) == (bits(cpus), text)


@pytest.mark.parametrize("text", ["0, 1", "1-", "a", "0-4097", "1,,2", "1-2-3"])
def test_what_is_no_cpu_list(text):
    assert parse_cpus(text) is None


@pytest.mark.parametrize(("cpu", "fits"), [(8, False), (6, True)])
def test_two_cells_with_six_cpus_free_each_refuse_a_guaranteed_container_of_eight(cpu, fits):
    host = node(cpu=16, memory="32Gi"), topology("n1", topologyPolicies=["SingleNUMANodePodLevel"], annotations=STATIC)
    busy = [pod(f"b{z}", 2, on="n1", annotations=cpus_held(f"{8 * z}-{8 * z + 1}", z, 2)) for z in (0, 1)]
    report = deploy([host, busy], pod(limits={"cpu": cpu, "memory": "1Gi"}))
    assert report["fits"] is fits
    assert reasons(report) == ([] if fits else ["node(s) NUMA Topology affinity error"])


@pytest.mark.parametrize(
    ("policy", "scheduler", "warns"),
    [
        ("SingleNUMANodePodLevel", "koordinator", False),
        ("SingleNUMANodeContainerLevel", "koordinator", True),
        ("SingleNUMANodePodLevel", "default", True),
        ("BestEffortPodLevel", "default", False),
    ],
)
def test_a_kubelet_policy_that_the_scheduler_ignores_is_a_warning(policy, scheduler, warns):
    report = deploy(machine(topologyPolicies=[policy]), pod(cpu=1), scheduler=scheduler)
    assert warned(report, policy, "may refuse") is warns


@pytest.mark.parametrize(("policy", "cpuset"), [("FullPCPUs", "8-10"), ("SpreadByPCPUs", "8,10,12")])
def test_the_bind_policies(policy, cpuset):
    app = pod(cpu=3, labels=LSR, annotations=notes(resource_spec={"preferredCPUBindPolicy": policy}))
    assert cpusets(place([machine(), pod("old", on="n1", annotations=cpus_held("0-1"))], app)) == [cpuset]


def test_replicas_never_share_a_cpu_or_take_a_reserved_one():
    reserved = {N + "reservation": json.dumps({"reservedCPUs": "0-1"})}
    snapshot = node(cpu=16), topology("n1", annotations=reserved)
    report = place(snapshot, deployment("web", 4, 4, labels=LSR, annotations=REQUIRED))
    assert cpusets(report) == ["8-11", "2-5", "12-15"]
    assert reasons(report) == ["not enough cpus available to satisfy request"]
    assert report["utilization"]["pinned-cpus"] == {"allocatable": 14, "before": 0, "after": 12}


def test_a_preferred_policy_fails_only_in_reserve():
    report = place([machine(), pod("old", on="n1", annotations=cpus_held("0-13"))], pod(cpu=4, labels=LSR))
    message = 'running Reserve plugin "NodeNUMAResource": not enough cpus available to satisfy request'
    assert report["workloads"][0]["message"] == message


def test_preemption_frees_no_pinned_cpu():
    victim = pod("old", 14, on="n1", annotations=cpus_held("0-13"))
    report = place([machine(), victim], pod(cpu=4, labels=LSR, annotations=REQUIRED, priority=9000))
    assert (report["fits"], report["preempted"]) == (False, [])


def test_preemption_frees_amplified_cpu():
    host = node(cpu=32, annotations={N + "resource-amplification-ratio": '{"cpu": 2}'}), topology("n1")
    report = place([host, pod("old", 26, on="n1")], pod(cpu=4, labels=LSR, priority=9000))
    assert ([each["pod"] for each in report["preempted"]], cpusets(report)) == (["default/old"], ["0-3"])


def test_best_effort_takes_too_narrow_a_mask_where_restricted_does_not():
    assert reasons(place(machine(policy="BestEffort"), pod(cpu=10, memory="1Gi"))) == ["Insufficient NUMA cpu"]
    shares = [{"node": zone, "resources": {"cpu": "5", "memory": "512Mi"}} for zone in (0, 1)]
    report = place(machine(policy="Restricted"), pod(cpu=10, memory="1Gi"))
    assert written(report, STATUS) == [{"numaNodeResources": shares}]


def test_best_effort_on_eight_zones_ends():
    report = place(machine(policy="BestEffort", zones=8, cpus=2), pod(cpu=13, memory="1Gi"))
    assert reasons(report) == ["Insufficient NUMA cpu"]


@pytest.mark.parametrize(("memory", "spelled"), [("1500M", "1500M"), ("1536Mi", "1536Mi"), (str(2**34), "16Gi")])
def test_a_share_is_written_as_the_pod_does_unless_it_is_all_that_was_free(memory, spelled):
    [status] = written(place(machine(policy="SingleNUMANode"), pod(cpu="1500m", memory=memory)), STATUS)
    assert status["numaNodeResources"][0]["resources"] == {"cpu": "1500m", "memory": spelled}


def test_three_sockets_give_no_core_too_many():
    busy = pod("old", on="n1", annotations=cpus_held("8-9,16-17"))
    assert cpusets(place([machine(zones=3), busy], pod(cpu=11, labels=LSR))) == ["0-7,10-12"]


def test_zone_ids_may_have_gaps():
    host, report = machine()
    detail = [{"id": n, "core": n, "socket": n // 8, "node": n // 8 * 5} for n in range(16)]
    report["metadata"]["annotations"][N + "cpu-topology"] = json.dumps({"detail": detail})
    report["zones"][1]["name"] = "node-5"
    own = notes(numa_topology_spec={"numaTopologyPolicy": "SingleNUMANode"})
    assert zones_used(place([host, report], deployment("web", 2, 4, labels=LSR, annotations=own))) == [[0], [5]]


def test_the_policy_none_is_no_policy():
    report = place(machine(policy="None", topologyPolicies=["Restricted"]), pod(cpu=1))
    assert report["placements"][0]["annotations"] == {}


def test_an_unreadable_topology_counts_as_absent():
    snapshot = [node(), topology("n1", annotations={N + "cpu-topology": "{"})]
    assert reasons(place(snapshot, pod(cpu=2, labels=LSR))) == ["node(s) invalid CPU Topology"]
    assert described(snapshot)["numa"] == {"message": "invalid topology, please check the NodeResourceTopology object"}


def test_an_unreadable_ratio_rejects_even_a_pod_without_cpu():
    snapshot = machine(policy="Restricted", annotations={N + "resource-amplification-ratio": "cpu=2"})
    assert reasons(place(snapshot, pod(memory="1Gi"))) == ["node(s) invalid CPU amplification ratio"]
    assert described(snapshot)["numa"]["message"].startswith("failed to amplify NUMANode Resources, err: ")


def test_a_malformed_annotation_leaves_the_pod_unplaced_and_is_named():
    report = place(machine(), pod(cpu=1, annotations={S + "resource-spec": "FullPCPUs"}))
    assert not report["fits"]
    assert S + "resource-spec" in report["workloads"][0]["cause"]


def test_an_unknown_policy_is_bad_input():
    with pytest.raises(InputError, match=r'Node n1: .*numa-topology-policy.*Did you mean "SingleNUMANode"'):
        place(machine(policy="single-numa-node"), pod(cpu=1))
    with pytest.raises(InputError, match=r"Deployment default/web: .*numaTopologyPolicy"):
        place(machine(), deployment(annotations=notes(numa_topology_spec={"numaTopologyPolicy": "Strict"})))


def test_too_many_zones_are_bad_input():
    with pytest.raises(InputError, match=r"NodeResourceTopology n1: .*limit of 16"):
        place(machine(zones=17, cpus=2), pod(cpu=1))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"defaultCPUBindPolicy": "Default"}, "must specified CPU bind policy FullPCPUs or SpreadByPCPUs"),
        ({"scoringStrategy": {"type": "X"}}, ": scoring strategy X is not supported"),
        ({"numaScoringStrategy": {"type": "X"}}, "numa scoring strategy X is not supported"),
        ({"scoringStrategy": {"resources": [{"name": "cpu", "weight": 101}]}}, "resource weight of cpu not in valid"),
    ],
)
def test_invalid_arguments(args, message):
    with pytest.raises(InputError, match=message):
        place(machine(), pod(), scheduler=configured("NodeNUMAResource", NodeNUMAResource=args))


def test_the_numa_view_has_upstreams_shape():
    def cpu(number, refs=0, mark=""):
        zone = number // 2
        place = {"cpuID": number, "coreID": zone << 16 | zone, "nodeID": zone, "socketID": zone}
        return place | {"refCount": refs, "exclusivePolicy": mark}

    kubelet = {"policy": "static", "reservedCPUs": "0"}
    host = node(labels={N + "numa-topology-policy": "Restricted"})
    host["metadata"]["annotations"] = {N + "resource-amplification-ratio": '{"cpu": 1.5}'}
    report = topology("n1", cpus=2, annotations=dict.fromkeys(STATIC, json.dumps(kubelet)))
    held = cpus_held("2", 1, 1) | notes(resource_spec={"preferredCPUExclusivePolicy": "PCPULevel"})
    totals = [{"node": zone, "resources": {"cpu": "3", "memory": "16Gi"}} for zone in (0, 1)]
    assert described([host, report, pod("old", on="n1", annotations=held, metadata={"uid": "u1"})])["numa"] == {
        "name": "n1",
        "cpuTopology": {
            "numCPUs": 4,
            "numCores": 2,
            "numNodes": 2,
            "numSockets": 2,
            "cpuDetails": {str(number): cpu(number) for number in range(4)},
        },
        "reservedCPUs": "0",
        "availableCPUs": "1,3",
        "maxRefCount": 1,
        "policy": kubelet,
        "numaTopologyPolicy": "Restricted",
        "numaNodeResources": totals,
        "amplificationRatios": {"cpu": 1.5},
        "remainingNUMANodeResources": [totals[0], {"node": 1, "resources": {"cpu": "1500m", "memory": "16Gi"}}],
        "allocatedNUMANodeResources": [{"node": 1, "resources": {"cpu": "1500m"}}],
        "allocatedCPUs": {"2": cpu(2, 1, "PCPULevel")},
        "allocatedPods": [
            {
                "uid": "u1",
                "namespace": "default",
                "name": "old",
                "cpuset": "2",
                "cpuExclusivePolicy": "PCPULevel",
                "numaNodeResources": [{"node": 1, "resources": {"cpu": "1"}}],
            }
        ],
    }
    idle = described(machine())["numa"]
    assert (idle["allocatedPods"], idle["allocatedNUMANodeResources"], idle["policy"]) == (None, None, {})
