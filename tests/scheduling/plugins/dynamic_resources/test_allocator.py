"""The search: what it never gives out twice, its limit, and the causes when it fails."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import ask, deploy, deployment, node, pod, warned
from tests.dra_builders import (
    claim,
    device,
    device_class,
    devices_given,
    exactly,
    from_template,
    gpu_node,
    mig_node,
    resource_slice,
    sharing,
    template,
)

GATES = {"DRAPartitionableDevices": True, "DRAConsumableCapacity": True, "DRADeviceTaints": True}
HALVES = {"whole": ("left", "right"), "left": ("left",), "right": ("right",)}
SAME_NUMA = [{"matchAttribute": "gpu.example.com/numa"}]
SHAREABLE = {"allowMultipleAllocations": True}

_WORKLOADS = st.tuples(
    st.integers(1, 4),
    st.sampled_from([1, 1, 2, "All"]),
    st.sampled_from([10, 30, 50]),
    st.sampled_from(["template", "shared", "choices", "same numa"]),
    st.sampled_from([0, 100]),
)


def _apps(name, replicas, count, memory, style, priority):
    fields = {"count": count, "capacity": {"requests": {"memory": f"{memory}Gi"}}}
    choices = [{"name": "many", **exactly(**fields | {"count": 3})}, {"name": "few", **exactly(**fields)}]
    made = {
        "template": template(name, **fields),
        "shared": claim(name, **fields),
        "choices": template(name, {"name": "gpu", "firstAvailable": choices}),
        "same numa": template(name, constraints=SAME_NUMA, **fields),
    }
    uses = sharing(name) if style == "shared" else from_template(name)
    return [made[style], deployment(name, replicas, "1", priority=priority, **uses)]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(_WORKLOADS, min_size=1, max_size=6), st.sampled_from(["1.34", "1.36"]), st.booleans())
def test_no_device_counter_or_capacity_is_given_out_twice(workloads, version, has_rack):
    snapshot = [device_class(), *gpu_node("plain", 4), *mig_node("mig"), node("sliced")]
    snapshot += [resource_slice("sliced", [device(f"gpu-{index}", fields=SHAREABLE) for index in range(2)])]
    snapshot += [resource_slice("rack", [device(f"gpu-{index}") for index in range(3)], allNodes=True)] * has_rack
    apps = [each for index, workload in enumerate(workloads) for each in _apps(f"w{index}", *workload)]
    report = deploy(snapshot, apps, featureGates=GATES, kubernetesVersion=version)

    claims, preempted = {}, {each["pod"] for each in report["preempted"]}
    for placement in (each for each in report["placements"] if each["pod"] not in preempted):
        _, _, memory, style, _ = workloads[int(placement["workload"].rpartition("/w")[2])]
        held = memory, placement["devices"]["gpu"]
        assert claims.setdefault(placement["workload" if style == "shared" else "pod"], held) == held
        assert {each["pool"] for each in held[1]} <= {placement["node"], "rack"}
    used = Counter()
    for memory, devices in claims.values():
        for each in devices:
            for part in HALVES.get(each["device"], [each["device"]]):
                used[each["pool"], part] += memory if each["pool"] == "sliced" else 80
    assert max(used.values(), default=0) <= 80


def hard_search():
    """Nine devices must differ in an attribute that has eight values, and no count shows that they cannot."""
    devices = [device(f"gpu-{index}", numa=index % 8) for index in range(64)]
    hard = template(count=9, constraints=[{"distinctAttribute": "gpu.example.com/numa"}])
    return [device_class(), node(), resource_slice("n1", devices), hard]


@pytest.mark.parametrize(("times_out", "words"), [(True, "for ten seconds"), (False, "without a time limit")])
def test_a_search_that_would_take_too_long_gives_up_and_says_so(times_out, words):
    gates = {"DRASchedulerFilterTimeout": times_out}
    report = deploy(hard_search(), [pod(**from_template())], kubernetesVersion="1.36", featureGates=gates)
    assert "timed out trying to allocate devices" in report["workloads"][0]["message"]
    assert f"gave up on some nodes. The real scheduler searches a node {words}" in report["unmodelled"][0]["message"]


def test_a_node_on_which_the_search_gave_up_proves_nothing_about_the_fewest_nodes():
    groups = [{"name": "gpu", "template": gpu_node("model", 18)}]
    report = ask("prediction", hard_search(), [pod(**from_template())], kubernetesVersion="1.36", nodeGroups=groups)
    assert (report["prediction"]["total"], report["prediction"]["lowerBound"]["total"]) == (1, 0)
    assert warned(report, "gave up on some nodes")


def test_one_device_too_many_is_refused_without_a_search():
    snapshot = [device_class(), *gpu_node(gpus=31), template(count=32)]
    assert "cannot allocate all claims" in deploy(snapshot, [pod(**from_template())])["workloads"][0]["message"]


def test_a_count_that_crashes_the_real_scheduler_is_allocated():
    pool = {"name": "n1", "generation": 1, "resourceSliceCount": 2}
    slices = [resource_slice("n1", [device(name)], name=name) for name in "ab"]
    snapshot = [device_class(), node(), *(each | {"spec": each["spec"] | {"pool": pool}} for each in slices)]
    apps = [template(count=2, capacity={"requests": {"memory": "1Gi"}}), pod(**from_template())]
    assert devices_given(deploy(snapshot, apps, featureGates=GATES)) == [["n1/a", "n1/b"]]


@pytest.mark.parametrize(("version", "pools"), [("1.34", {"big", "small"}), ("1.36", {"big"})])
def test_newer_versions_prefer_the_node_with_an_earlier_choice(version, pools):
    choices = [{"name": "two", **exactly(2)}, {"name": "one", **exactly(1)}]
    snapshot = [device_class(), *gpu_node("big", 2), *gpu_node("small", 1)]
    apps = [template("gpu", {"name": "gpu", "firstAvailable": choices}), pod(**from_template())]
    reports = (ask("apps", snapshot, apps, kubernetesVersion=version, seed=seed) for seed in range(8))
    assert {report["placements"][0]["node"] for report in reports} == pools


TAINTED = {"taints": [{"key": "ecc", "effect": "NoSchedule"}]}


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([*gpu_node()], "until the namespace default has the ResourceClaimTemplate gpu"),
        ([*gpu_node(), template(deviceClassName="tpu")], "the DeviceClass tpu, which does not exist"),
        ([*gpu_node(), template(count=3)], "3 devices of the class gpu; the most free on any node it may use is 2"),
        ([*gpu_node(), template(where="device.driver == 'x'")], "no node it may use has such a device"),
        ([*gpu_node(gpus=4), template(count=3, constraints=SAME_NUMA)], "the same gpu.example.com/numa"),
        ([*gpu_node(), template(where="device.attributes['a.io'].b")], "no such key: b. Test with has()"),
        ([node(), resource_slice("n1", [device("a", fields=TAINTED)]), template()], "device taint ecc:NoSchedule"),
        ([*gpu_node(), template(capacity={"requests": {"memory": "96Gi"}})], "with 96Gi of memory"),
    ],
)
def test_the_cause_is_in_plain_words(objects, words):
    report = deploy([device_class(), *objects], [pod(**from_template())], featureGates=GATES)
    assert words in report["workloads"][0]["cause"]
