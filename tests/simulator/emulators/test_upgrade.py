import random
import re

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from kubefit.simulator.emulators.upgrade import least_surge
from tests.builders import (
    HOST,
    ZONE,
    ask,
    daemon_set,
    deployment,
    manifest,
    node,
    nodes_by_pod,
    pod,
    running,
    stateful_set,
    warned,
)

TWO = [node("n1"), node("n2")]
FULL = [TWO, running(deployment("web", 8, cpu=1), *["n1"] * 4, *["n2"] * 4)]
NO_SURGE = {"maxSurge": 0, "maxUnavailable": 1}
WEB = "PodDisruptionBudget/default/web"
NOT_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}


def upgrade(snapshot, *nodes, **fields):
    return ask("upgrade", snapshot, nodes=list(nodes), **fields)


def steps(report, *fields):
    return [tuple(step.get(field) for field in fields) for step in report["upgrade"]["steps"]]


def outcome(report):
    return report["fits"], report["upgrade"]["stallsAt"], report["upgrade"]["leastSurge"]


def zones(report):
    return {each["name"]: each["zone"] for each in report["nodes"]}


def budget(name="web", app="web", status=None, **spec):
    return manifest(
        "PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": app}}, **spec}, status=status
    )


def shape(cpu, **fields):
    return [{"name": "new", "resources": {"cpu": cpu, "memory": "16Gi"}, **fields}]


def with_volume(key, value):
    """A StatefulSet's pod on n1, whose volume only the nodes with this label reach."""
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    volume = {"capacity": {"storage": "1Gi"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    return [
        manifest("PersistentVolume", "disk", spec=volume),
        manifest("PersistentVolumeClaim", "data", annotations=bound, spec={"volumeName": "disk"}),
        running(
            stateful_set("db", 1, 1, volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]), "n1"
        ),
    ]


def spread_over_hosts(replicas):
    rule = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule"}
    rule["labelSelector"] = {"matchLabels": {"app": "web"}}
    return [node("n1"), running(deployment("web", replicas, topologySpreadConstraints=[rule]), *["n1"] * replicas)]


def test_a_full_pool_is_replaced_with_a_surge_of_one():
    report = upgrade(FULL)
    assert outcome(report) == (True, None, 1)
    assert steps(report, "add", "drain", "moved", "unplaced", "blockedBy") == [
        (1, ["n1"], 4, 0, []),
        (1, ["n2"], 4, 0, []),
    ]
    assert report["summary"] == "All 2 nodes are replaced in 2 steps, and 8 pods move."
    assert [*zones(report)] == ["n1-new", "n2-new"]
    assert report["workloads"][0]["replicasOnNodes"] == {"n1-new": 4, "n2-new": 4}
    assert report["utilization"]["cpu"] == {"allocatable": 8000, "before": 8000, "after": 8000}


def test_a_full_pool_stalls_without_a_surge():
    report = upgrade(FULL, **NO_SURGE)
    assert (outcome(report), steps(report, "add", "unplaced", "addAfter")) == ((False, 1, 1), [(0, 4, 0)])
    assert report["summary"] == (
        "The upgrade would stall at step 1 of 2, which drains n1: 4 pods have no place. default/web is short of cpu. "
        "It gets through with a surge of 1 and none unavailable."
    )


def test_a_pod_that_moves_twice_is_reported_where_it_ends():
    report = upgrade([TWO, running(deployment("web", 1, cpu=1), "n1")], explain=True, **NO_SURGE)
    assert [each["node"] for each in report["explanations"]] == ["n1-new"]
    assert steps(report, "moved", "addAfter", "newNodes") == [(1, 1, ["n1-new"]), (1, 1, ["n2-new"])]
    assert [each["node"] for each in report["placements"]] == ["n1-new"]
    assert [(each["desired"], each["placed"]) for each in report["workloads"]] == [(1, 1)]


@pytest.mark.parametrize(
    ("surge", "unavailable", "batches"),
    [
        (2, 0, [(2, 0), (2, 0), (1, 0)]),
        (1, 2, [(1, 2), (1, 1)]),
        ("30%", "0%", [(2, 0), (2, 0), (1, 0)]),
        ("0", "3", [(0, 3), (0, 2)]),
        (99, 99, [(5, 0)]),
    ],
)
def test_a_batch_is_the_surge_and_the_unavailable_nodes(surge, unavailable, batches):
    report = upgrade([node(f"n{number}") for number in range(5)], maxSurge=surge, maxUnavailable=unavailable)
    assert steps(report, "add", "addAfter") == batches


def test_workers_go_zone_by_zone_unless_they_are_named():
    taint = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    others = [node("master", taints=[taint]), node("serverless", labels={"type": "virtual-kubelet"})]
    nodes = [node("n10", zone="a"), node("n1", zone="b", labels={"pool": "x"}), node("n2", zone="a"), others]
    assert steps(upgrade(nodes), "drain") == [(["n2"],), (["n10"],), (["n1"],)]
    assert steps(upgrade(nodes, "n1", "master"), "drain") == [(["n1"],), (["master"],)]
    assert steps(upgrade(nodes, selector={"pool": "x"}), "drain") == [(["n1"],)]


def test_a_new_node_takes_no_name_that_is_in_use():
    assert [*zones(upgrade([node("n1"), node("n1-new")]))] == ["n1-new-2", "n1-new-new"]


@pytest.mark.parametrize("groups", [[], shape(2), [{"name": "new", "like": "n2"}], [{"instanceType": "aws:m7i.large"}]])
def test_a_new_node_is_in_the_zone_of_the_old_one(groups):
    snapshot = [node("n1", zone="us-east-1b"), node("n2", zone="us-east-1a"), with_volume(ZONE, "us-east-1b")]
    report = upgrade(snapshot, nodeGroups=groups)
    assert (report["fits"], [*zones(report).values()]) == (True, ["us-east-1a", "us-east-1b"])
    assert zones(report)[nodes_by_pod(report)["db-0"]] == "us-east-1b"


def test_a_group_that_names_other_zones_leaves_a_zonal_volume_behind():
    report = upgrade([node("n1", zone="a"), with_volume(ZONE, "a")], nodeGroups=shape(4, zones=["b"]))
    assert outcome(report) == (False, 1, None)
    assert warned(report, "not in a")


def test_no_surge_helps_a_local_volume_unless_its_pod_may_be_lost():
    snapshot = [TWO, with_volume(HOST, "n1")]
    report = upgrade(snapshot)
    assert (outcome(report), steps(report, "unplacedPods")) == ((False, 1, None), [(["default/db-0"],)])
    report = upgrade(snapshot, mayLose="volumes")
    assert (outcome(report), steps(report, "lostPods")) == ((True, None, 1), [(["default/db-0"],), (None,)])
    assert report["pending"] == []


def test_a_smaller_shape_stalls_once_the_spare_room_is_used_up_and_gets_advice():
    nodes = [node(f"n{number}") for number in (1, 2, 3)]
    report = upgrade([nodes, running(deployment("web", 9, cpu=1), *["n1", "n2", "n3"] * 3)], nodeGroups=shape(2))
    assert outcome(report) == (False, 2, None)
    assert (report["upgrade"]["replaced"], report["upgrade"]["totalSteps"]) == (1, 3)
    assert report["workloads"][0]["advice"]


def test_only_the_nodes_that_have_joined_are_priced():
    report = upgrade(FULL, nodeGroups=shape(1), prices={"new": 2})
    assert (outcome(report), report["costs"]["added"]["hourly"]) == ((False, 1, None), 2)


def test_a_shape_is_only_what_the_group_says():
    old = node("n1", labels={"pool": "db"}, taints=[{"key": "db", "effect": "NoSchedule"}])
    report = upgrade(old, selector={"pool": "db"}, nodeGroups=shape(4, count=3))
    assert [*zones(report)] == ["new-0"]
    assert warned(report, "lack the label pool=db and the taint db")
    assert warned(report, "count and max are not used")


def test_an_instance_type_alone_keeps_each_nodes_pool():
    def member(name):
        labels = {"eks.amazonaws.com/nodegroup": name, "team": f"team-{name}"}
        old = node(
            name, labels=labels | {"nvidia.com/gpu.present": "true"}, taints=[{"key": name, "effect": "NoSchedule"}]
        )
        web = deployment(name, 1, cpu=1, nodeSelector=labels, tolerations=[{"key": name, "operator": "Exists"}])
        return [old, running(web, name)]

    gpu_agent = daemon_set(
        "plugin", nodeSelector={"nvidia.com/gpu.present": "true"}, tolerations=[{"operator": "Exists"}]
    )
    snapshot, group = [member("a"), member("b"), gpu_agent, pod("intolerant")], {"instanceType": "aws:m7i.large"}
    report = upgrade(snapshot, nodeGroups=[group])
    assert (report["fits"], [*nodes_by_pod(report).values()]) == (True, ["m7i.large-0", "m7i.large-1"])
    assert report["costs"]["added"]["nodes"] == 2
    report = upgrade(
        snapshot, selector={"eks.amazonaws.com/nodegroup": "a"}, nodeGroups=[group | {"labels": {"x": "1"}}]
    )
    assert not report["fits"]
    assert warned(report, "lack the label eks.amazonaws.com/nodegroup=a and the taint a")


def test_daemon_pods_take_their_room_on_a_new_node_first():
    agent = running(daemon_set("agent", cpu=1), "n1")
    snapshot = [node("n1"), agent, running(deployment("web", 3, cpu=1), "n1", "n1", "n1")]
    assert nodes_by_pod(upgrade(snapshot))["agent-n1-new"] == "n1-new"
    assert steps(upgrade(snapshot, nodeGroups=shape(3)), "moved", "unplaced") == [(2, 1)]


@pytest.mark.parametrize("counts", [{}, NO_SURGE])
def test_a_daemon_pod_without_room_on_a_new_node_stalls_it(counts):
    report = upgrade([node("n1"), running(daemon_set("agent", cpu=2), "n1")], nodeGroups=shape(1), **counts)
    assert (outcome(report), steps(report, "unplacedPods")) == ((False, 1, None), [(["default/agent-new-0"],)])


def test_a_budget_that_allows_one_disruption_only_slows_it():
    report = upgrade([FULL, budget(maxUnavailable=1)])
    assert (report["fits"], steps(report, "rounds", "blockedBy", "waitsFor")) == (True, [(4, [], [WEB])] * 2)


@pytest.mark.parametrize(
    "budgets",
    [
        pytest.param([budget(maxUnavailable=0)], id="none may be unavailable"),
        pytest.param([budget(minAvailable="100%")], id="all must be available"),
        pytest.param([budget(minAvailable=1, status={"disruptionsAllowed": 0})], id="its status allows none"),
        pytest.param([budget(maxUnavailable=1), budget("web2", maxUnavailable=1)], id="two cover one pod"),
    ],
)
def test_no_surge_helps_against_a_budget_that_never_allows(budgets):
    report = upgrade([TWO, running(deployment("web", 2), "n2", "n2"), budgets])
    assert outcome(report) == (False, 2, None)
    assert WEB in report["upgrade"]["steps"][1]["blockedBy"]
    assert re.search("blocked by the disruption budgets? of default/web", report["summary"])


def test_a_budget_that_would_block_a_later_step_is_named_too():
    snapshot = [TWO, running(deployment("web", 1), "n1"), running(deployment("api", 1), "n2")]
    report = upgrade([snapshot, budget(minAvailable=1), budget("api", "api", minAvailable=1)])
    assert warned(report, "default/api", "later step")


def test_a_budget_holds_the_other_pods_while_a_replacement_has_no_node():
    report = upgrade([FULL, budget(maxUnavailable=1)], **NO_SURGE)
    assert (outcome(report), steps(report, "unplaced", "blockedBy")) == ((False, 1, 1), [(1, [WEB])])
    assert report["upgrade"]["steps"][0]["budgets"][0]["message"].endswith("waits for default/web-old-0 to get a node.")


def test_a_pod_that_was_evicted_again_has_no_placement_on_the_cordoned_node():
    pods = [running(deployment("api", 1, cpu=2), "n1"), running(deployment("web", 1), "n2")]
    report = upgrade([TWO, pods, budget(minAvailable=1)], nodeGroups=shape(1))
    assert (steps(report, "moved", "unplaced"), report["placements"]) == ([(1, 0), (0, 1)], [])


def test_a_pending_pod_that_gets_the_surge_node_frees_its_budget():
    snapshot = [node("n1"), running(deployment("web", 2, cpu=3), "n1", None), budget(minAvailable=1)]
    assert outcome(upgrade(snapshot, nodeGroups=shape(8))) == (True, None, 1)


def test_a_pending_pod_may_take_the_surge_node():
    report = upgrade([FULL, running(deployment("batch", 1, cpu=4), None)])
    assert (outcome(report), steps(report, "unplaced")) == ((False, 1, None), [(4,)])


def test_a_pod_that_stays_pending_is_not_counted():
    report = upgrade([FULL, running(deployment("huge", 1, cpu=9), None)])
    assert (report["fits"], [each["pod"] for each in report["pending"]]) == (True, ["default/huge-old-0"])


def test_an_evicted_bare_pod_never_gives_its_disruption_back():
    pods = [pod(name, on=on, labels={"app": "web"}) for name, on in (("a", "n1"), ("b", "n2"))]
    assert upgrade([TWO, pods])["summary"].endswith("Nothing would re-create default/a and default/b.")
    assert outcome(upgrade([TWO, pods, budget(minAvailable=1)])) == (False, 2, None)


def test_a_pod_may_wait_until_the_cordoned_node_no_longer_counts_for_spread():
    report = upgrade(spread_over_hosts(4))
    assert (report["fits"], len(report["upgrade"]["steps"][0]["waitingForRemoval"])) == (True, 3)


def test_spread_and_a_budget_together_can_keep_a_drain_from_ending():
    report = upgrade([spread_over_hosts(4), budget(maxUnavailable=1)])
    assert (outcome(report), steps(report, "moved", "unplaced", "blockedBy")) == ((False, 1, None), [(2, 1, [WEB])])


def test_a_pod_that_tolerates_the_cordon_leaves_when_the_node_is_deleted():
    nodes = [node("n1", cpu=64)]
    report = upgrade(
        [nodes, running(deployment("web", 1, 1, tolerations=[{"operator": "Exists"}]), "n1")], nodeGroups=shape(2)
    )
    assert (report["fits"], nodes_by_pod(report)) == (True, {"web-old-0": "new-0"})


def test_an_ordered_stateful_set_goes_on_once_the_node_is_deleted():
    rules = spread_over_hosts(3)[1][0]["spec"]["template"]["spec"]["topologySpreadConstraints"]
    report = upgrade([node("n1"), running(stateful_set("web", 3, topologySpreadConstraints=rules), "n1", "n1", "n1")])
    assert (report["fits"], steps(report, "moved")) == (True, [(3,)])


def test_a_victim_of_preemption_without_a_node_stalls_it():
    pods = [running(deployment("web", 1, 4, priority=9), "n1"), running(deployment("low", 1, 4), "n2")]
    report = upgrade([TWO, pods], **NO_SURGE)
    assert (outcome(report), steps(report, "unplacedPods")) == ((False, 1, 1), [(["default/low-old-0"],)])


def needing_a_surge_of(count):
    """The budget allows nothing until the pod that is not ready, on the last of `count` nodes, is replaced."""
    web, first, last = running(deployment("web", 2), "n1", f"n{count}")
    nodes = [node(f"n{number}") for number in range(1, 13)]
    return [nodes, web, first, last | {"status": NOT_READY}, budget(maxUnavailable=1)]


def test_the_least_surge_may_be_more_than_one():
    report = upgrade(needing_a_surge_of(3))
    assert outcome(report) == (False, 1, 3)
    assert report["summary"].endswith("It gets through with a surge of 3.")
    assert upgrade(needing_a_surge_of(3), maxSurge=5)["summary"].endswith("A surge of 3 would be enough.")


def test_a_large_search_goes_on_by_bisection_and_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(least_surge, "_WORK_IN_TURN", 0)
    report = upgrade(needing_a_surge_of(7))
    assert outcome(report) == (False, 1, 7)
    assert warned(report, "too large to try every surge")


def test_what_if_and_apps_come_first_and_keep_all_their_pods():
    snapshot = [TWO, running(deployment("web", 4, cpu=1), "n1", "n1", "n2", "n2")]
    assert upgrade(snapshot, **NO_SURGE)["fits"]
    assert outcome(upgrade(snapshot, whatIf={"growth": 1.5}, **NO_SURGE)) == (False, 1, 1)
    report = upgrade(snapshot, "n1", apps=daemon_set(), whatIf={"growth": 1.5})
    assert {each["name"]: (each["desired"], each["replicasOnNodes"]) for each in report["workloads"]} == {
        "agent": (2, {"n1-new": 1, "n2": 1}),
        "web": (6, {"n1-new": 3, "n2": 3}),
    }
    report = upgrade(snapshot, whatIf={"growth": 3})
    assert (report["fits"], report["upgrade"]["leastSurge"]) == (False, None)
    assert report["summary"].startswith("The workloads do not fit even before the upgrade.")


def test_what_keeps_karpenter_from_replacing_a_node_is_named():
    held = pod(on="n1", annotations={"karpenter.sh/do-not-disrupt": "true"})
    assert warned(upgrade([node("n1", labels={"karpenter.sh/nodepool": "a"}), held]), "keeps Karpenter", "n1")


@pytest.mark.parametrize("seed", range(6))
def test_the_least_surge_is_the_least_that_fits_and_no_pod_is_lost(seed):
    choice = random.Random(seed).choice
    names = [f"n{number}" for number in range(4)]
    snapshot = [[node(name, zone=choice("ab")) for name in names], budget(maxUnavailable=choice([1, 2]))]
    for app in ("web", "api"):
        snapshot.append(
            running(deployment(app, 3, choice(["700m", "1300m", "2"])), *random.Random(choice(names)).sample(names, 3))
        )
    groups = shape(choice([2, "2700m", 3]))
    reports = [upgrade(snapshot, nodeGroups=groups, maxSurge=surge) for surge in range(1, 5)]
    least = next((surge for surge, report in enumerate(reports, 1) if report["fits"]), None)
    for report in reports:
        assert report["upgrade"]["leastSurge"] == least
        if report["fits"]:
            assert set(nodes_by_pod(report).values()) <= {*zones(report)} == {f"new-{number}" for number in range(4)}
            assert report["utilization"]["cpu"]["after"] == report["utilization"]["cpu"]["before"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"maxSurge": 0}, "maxSurge.*at least 1"),
        ({"maxSurge": "0%", "maxUnavailable": "0"}, "maxSurge.*at least 1"),
        ({"maxSurge": -1}, "maxSurge"),
        ({"maxUnavailable": "half"}, "maxUnavailable.*a percentage"),
        ({"nodes": ["n3"]}, 'no node "n3"'),
        ({"nodes": ["n1"], "selector": {"a": "b"}}, "not both"),
        ({"selector": {"a": "b"}}, "no node has the labels"),
        ({"nodeGroups": shape(2) + shape(2, name="other")}, "nodeGroups.*one group at most"),
        ({"snapshot": []}, "no worker node"),
        ({"snapshot": node(labels={"type": "virtual-kubelet"}), "nodes": ["n1"]}, "virtual node"),
    ],
)
def test_bad_input_is_refused_at_once(fields, words):
    with pytest.raises(InputError, match=words):
        prepare({"kind": "upgrade", "snapshot": TWO, **fields})
