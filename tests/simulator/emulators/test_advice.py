import random

import pytest

from kubefit.simulator.simulation.advice import runner
from tests.builders import (
    HOST,
    ZONE,
    ask,
    container,
    daemon_set,
    deploy,
    deployment,
    manifest,
    node,
    pod,
    running,
    warned,
)

OWN = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
APART = {"podAntiAffinity": {REQUIRED: [OWN]}}


def advice(report, index=0):
    return report["workloads"][index].get("advice")


def messages(report):
    return [each["message"] for each in advice(report)]


def rules(report):
    return [(each["rule"], each["detail"]) for each in advice(report) if each["change"] == "rule"]


def test_the_largest_cpu_request_that_fits():
    report = deploy([node("n1"), node("n2", cpu=3)], deployment("web", 8, cpu=1, memory="1Gi"))
    assert advice(report) == [
        {
            "message": "With a cpu request of 800m (now 1), all 8 pods would fit.",
            "change": "request",
            "resource": "cpu",
            "from": 1000,
            "to": 800,
            "containers": ["main"],
        }
    ]


def test_memory_goes_by_the_mebibyte_and_the_container_is_named():
    web = deployment("web", 3, containers=[container("app", memory="8Gi"), container("proxy", memory="1Gi")])
    assert messages(deploy(node(), web)) == ["With a memory request of 4437Mi (now 8Gi) in app, all 3 pods would fit."]


def test_a_pod_that_is_too_large_in_both():
    assert messages(deploy(node(), pod(cpu=8, memory="32Gi"))) == [
        "With a cpu request of 4 (now 8) and a memory request of 16Gi (now 32Gi), it would fit."
    ]


def test_a_limit_range_minimum_does_not_hide_the_answer():
    bounds = manifest("LimitRange", "l", spec={"limits": [{"type": "Container", "min": {"cpu": "100m"}}]})
    assert advice(deploy([node(), bounds], deployment("web", 5, cpu=1)))[0]["to"] == 800


@pytest.mark.parametrize("seed", range(10))
def test_asking_again_with_the_figure_fits_and_with_one_more_does_not(seed):
    rng = random.Random(seed)
    nodes = [node(f"n{index}", cpu=rng.randint(2, 6)) for index in range(3)]
    other, replicas = deployment("other", 3, cpu="700m"), rng.randint(5, 9)

    def asked(millicores):
        return deploy(nodes, [other, deployment("web", replicas, cpu=f"{millicores}m")], seed=seed)

    largest = advice(asked(4000), 1)[0]["to"]
    assert (asked(largest)["fits"], asked(largest + 1)["fits"]) == (True, False)


def test_advice_never_costs_another_workload_its_place():
    report = deploy(node(), [deployment("web", 1, cpu=5), deployment("db", 1, cpu=1)])
    assert advice(report)[0]["to"] == 3000


@pytest.mark.parametrize(
    ("nodes", "fields", "expected"),
    [
        ([node(labels={"a": "1"})], {"nodeSelector": {"a": "1", "b": "2"}}, [("nodeSelector", "b=2")]),
        ([node()], {"nodeSelector": {"a": "1", "b": "2"}}, []),
        (
            [node()],
            {
                "affinity": {
                    "nodeAffinity": {
                        REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}]}
                    }
                }
            },
            [("nodeAffinity", "gpu")],
        ),
        ([node(taints=[{"key": "gpu", "value": "a", "effect": "NoSchedule"}])], {}, [("taint", "gpu=a:NoSchedule")]),
        ([node(unschedulable=True)], {}, [("cordon", "node.kubernetes.io/unschedulable")]),
        ([node()], {"affinity": APART}, [("podAntiAffinity", f"app=web by {HOST}")]),
        (
            [node()],
            {"affinity": {"podAffinity": {REQUIRED: [OWN | {"labelSelector": {"matchLabels": {"app": "db"}}}]}}},
            [("podAffinity", f"app=db by {HOST}")],
        ),
        (
            [node(zone="a")],
            {"topologySpreadConstraints": [OWN | {"topologyKey": ZONE, "maxSkew": 1, "minDomains": 3}]},
            [("topologySpread", ZONE)],
        ),
        ([node()], {"containers": [container(ports=[{"containerPort": 1, "hostPort": 80}])]}, [("hostPort", "80/TCP")]),
        ([node()], {"schedulingGates": [{"name": "hold"}]}, [("schedulingGate", "hold")]),
        ([node(), manifest("ResourceQuota", "cap", spec={"hard": {"pods": 1}})], {}, [("quota", "cap")]),
        (
            [node(), manifest("LimitRange", "l", spec={"limits": [{"type": "Pod", "min": {"cpu": 1}}]})],
            {},
            [("limitRange", "l")],
        ),
        ([node(pods=1)], {"affinity": APART}, []),
    ],
)
def test_the_one_rule_that_lifted_would_let_it_fit(nodes, fields, expected):
    assert rules(deploy(nodes, deployment("web", 2, **fields))) == expected


def test_a_quota_gives_both_kinds_of_advice():
    quota = manifest("ResourceQuota", "cap", spec={"hard": {"cpu": 3}})
    assert messages(deploy(node(), [quota, deployment("web", 4, cpu=1)])) == [
        "With a cpu request of 750m (now 1), all 4 pods would fit.",
        "Without the ResourceQuota cap, all 4 pods would fit.",
    ]


def test_scaling_out_resizes_only_the_new_pods():
    snapshot = [node(), running(deployment("web", 2, cpu=1), "n1", "n1")]
    assert advice(ask("horizontal", snapshot, deployment("web", 6, cpu=1)))[0]["to"] == 500


def test_running_pods_have_to_give_up_their_anti_affinity_too():
    snapshot = [node(), running(deployment("web", 1, affinity=APART), "n1")]
    [message] = messages(ask("horizontal", snapshot, workloads=[{"name": "web", "replicas": 2}]))
    assert message.endswith("in its running pods too, all 2 pods would fit.")


def test_scaling_up_gives_the_largest_size():
    snapshot = [node(), running(deployment("web", 3, cpu=1), "n1", "n1", "n1")]
    assert advice(ask("vertical", snapshot, deployment("web", cpu=2)))[0]["to"] == 1333


def test_only_the_first_few_workloads_that_fall_short_get_any():
    report = deploy(node(), [pod("fine", cpu=1), *(pod(f"big-{index}", cpu=9) for index in range(5))])
    assert ["advice" in each for each in report["workloads"]] == [False, True, True, True, False, False]


@pytest.mark.parametrize("kind", ["apps", "horizontal", "vertical"])
def test_in_a_large_question_only_the_workload_is_tried_again(kind, monkeypatch):
    monkeypatch.setattr(runner, "_USUAL_EXPERIMENTS", 10**6)
    snapshot = [node(), running(deployment("web", 4 * (kind == "vertical"), cpu="100m"))]
    snapshot += running(deployment("db", 1, cpu=1), "n1")
    report = ask(kind, snapshot, [deployment("db", 1, cpu=1), deployment("web", 4, cpu=1)])
    assert advice(report, 1)[0]["to"] == 750
    assert ask(kind, snapshot, [deployment("db", 1, cpu=1), deployment("web", 4, cpu="750m")])["fits"]


def test_work_is_bounded(monkeypatch):
    monkeypatch.setattr(runner, "_WORK", 60)
    report = deploy(node(), deployment("web", 9, cpu=1))
    assert (advice(report), warned(report, "web", "too large to try")) == ([], True)


@pytest.fixture(params=["the whole question", "the workload alone"])
def either_way(request, monkeypatch):
    if request.param == "the workload alone":
        monkeypatch.setattr(runner, "_USUAL_EXPERIMENTS", 10**6)


@pytest.mark.usefixtures("either_way")
def test_a_drain_says_what_would_let_the_pods_move():
    nodes = [node("n1", labels={"disk": "ssd"}), node("n2", cpu=5)]
    picky = running(deployment("picky", 1, nodeSelector={"disk": "ssd"}), "n1")
    report = ask("drain", [nodes, picky, running(deployment("web", 3, cpu=2), "n1", "n1", "n2")], each="node")
    assert rules(report) == [("nodeSelector", "disk=ssd")]
    assert [each["message"] for each in advice(report, 1)] == [
        "With a cpu request of 1500m (now 2), all 2 pods would fit."
    ]


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(("cpu", "limit", "largest"), [(5, None, 3000), (2, 2, 1000)])
def test_capacity_says_at_what_size_the_wanted_copies_would_fit(cpu, limit, largest):
    report = ask("capacity", node(), [pod("small", cpu=1), deployment("web", 1, cpu=cpu)], limit=limit)
    assert (advice(report, 0), [each["to"] for each in advice(report, 1)]) == (None, [largest])


def test_a_comparison_that_nothing_wins_has_advice_for_the_best():
    report = ask("compare", node(), pod(cpu=5), schedulers={"a": "default", "b": "binpack"})
    assert messages(report) == ["With a cpu request of 4 (now 5), it would fit."]


@pytest.mark.parametrize(
    ("apps", "has_advice"),
    [(deployment("web", 20, cpu=5), True), (daemon_set("agent", cpu=5), False)],
    ids=["replicas share their work", "pods tied to a node do not"],
)
def test_dearer_pods_use_up_the_work_sooner(monkeypatch, apps, has_advice):
    monkeypatch.setattr(runner, "_WORK", 1000)
    report = deploy([node(f"n{index}") for index in range(20)], apps)
    assert (bool(advice(report)), warned(report, "too large")) == (has_advice, not has_advice)


FLOOR = manifest("LimitRange", "floor", spec={"limits": [{"type": "Container", "min": {"memory": "300Mi"}}]})
DISK = "ephemeral-storage"


@pytest.mark.parametrize(
    ("policies", "size", "wanted"),
    [
        pytest.param([], {"cpu": 3, "memory": "4Gi"}, {"cpu": 500, "memory": 2**31}, id="memory runs out next"),
        pytest.param([FLOOR], {"cpu": 3, "memory": "4Gi"}, {"cpu": 500, "memory": 2**31}, id="above a minimum"),
        pytest.param([], {"cpu": 1, "memory": "9Gi"}, {"cpu": 500, "memory": 2**31}, id="cpu runs out next"),
        pytest.param([], {"cpu": 3, "more": {DISK: "2Gi"}}, {"cpu": 500, DISK: 2**30}, id="storage runs out next"),
        pytest.param([], {"more": {DISK: "2Gi"}}, {DISK: 2**30}, id="storage alone"),
    ],
)
def test_a_resource_that_the_failure_does_not_name_shrinks_too(policies, size, wanted):
    report = deploy([node(more={DISK: "8Gi"}), *policies], deployment("web", 8, **size))
    [found] = advice(report)
    assert {part["resource"]: part["to"] for part in (found, found.get("also")) if part} == wanted
    assert "noAdvice" not in report["workloads"][0]


def test_the_report_says_that_no_advice_was_found():
    [workload] = deploy([node(pods=2)], deployment("web", 3, cpu=1))["workloads"]
    assert workload["advice"] == []
    assert workload["noAdvice"].startswith("No advice was found")
