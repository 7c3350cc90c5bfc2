"""The limits and weights of pools in a prediction, and what `apps` says that a cluster's pools could add."""

from itertools import product
from random import Random

import pytest

from tests.builders import ZONE, ask, deployment, pod, running, warned
from tests.pool_builders import NODE_POOL, eksctl, member, node_class, node_pool, rule
from tests.simulator.emulators.prediction.asking import refusal, spread

GPU = "nvidia.com/gpu"
FAMILIES = rule("karpenter.k8s.aws/instance-family", "In", "c5", "m5", "r5")
ONE_A_NODE = {"cpu": 3, "memory": "1Gi"}


def web(replicas, **fields):
    return deployment(replicas=replicas, **ONE_A_NODE | fields)


def predict(snapshot, *apps):
    return ask("prediction", [*snapshot, node_class()], list(apps))


def added(report):
    assert report["fits"], report["summary"]
    return {name: count for name, count in report["prediction"]["nodes"].items() if count}


@pytest.mark.parametrize(
    ("limits", "words", "enough"),
    [
        ({"cpu": 15}, "15 cpu for NodePool general, which has 4 cpu now", "16 cpu"),
        ({"nodes": 3}, "3 nodes for NodePool general, which has 1 node now", "4 nodes"),
        ({"cpu": 2, "memory": "1Ti"}, "2 cpu for NodePool general, which has 4 cpu now", "16 cpu"),
    ],
)
def test_a_limit_counts_the_capacity_of_old_and_new_nodes(limits, words, enough):
    assert refusal(predict([member(), node_pool(limits=limits)], web(4))).startswith(
        f"No plan exists within the limit of {words}. With a limit of {enough} for NodePool general, 3 more nodes"
    )
    assert added(predict([member(), node_pool(limits={"cpu": 16, "nodes": 4})], web(4))) == {"general": 3}


def test_a_limit_makes_the_plan_take_dearer_types():
    app, types = web(4, cpu="100m", memory="6Gi"), ("t3.large", "r5.large")
    assert added(predict([node_pool("p", types, limits={"cpu": 4})], app)) == {"p-r5.large": 2}
    small = web(4, cpu="100m", memory="2500Mi")
    assert added(predict([node_pool("p", ("t3.medium", "r5.large"), limits={"nodes": 1})], small)) == {"p-r5.large": 1}


def test_a_limit_on_gpus_leaves_other_types_alone():
    pool = node_pool("p", ("g5.xlarge", "m5.xlarge"), limits={GPU: 1})
    assert added(predict([pool], deployment("train", 1, 3, more={GPU: 1}), web(2))) == {
        "p-g5.xlarge": 1,
        "p-m5.xlarge": 2,
    }
    assert f"the limit of 1 {GPU}" in refusal(predict([pool], deployment("train", 2, 3, more={GPU: 1})))


def test_a_limit_is_not_blamed_for_a_pod_that_no_type_could_take():
    assert "limit" not in refusal(predict([node_pool(limits={"cpu": 8})], web(1, cpu=6)))


def test_pending_pods_name_the_limit_that_keeps_them_waiting():
    cluster = [member(), node_pool(limits={"cpu": 4}), *running(web(2), "n1", None)]
    assert "the limit of 4 cpu" in refusal(predict(cluster))


def test_max_size_limits_a_node_group_of_eksctl():
    cluster = [
        member(key="eks.amazonaws.com/nodegroup"),
        eksctl({"name": "general", "maxSize": 2, "instanceType": "m6i.xlarge"}),
    ]
    assert added(predict(cluster, web(2))) == {"general": 1}
    assert "the limit of 2 nodes for the node group general" in refusal(predict(cluster, web(3)))


@pytest.mark.parametrize("seed", range(6))
def test_the_plan_is_the_cheapest_within_the_limits(seed):
    random, sizes = Random(seed), {"c5.large": (2, 0.085), "m5.xlarge": (4, 0.192), "r5.large": (2, 0.126)}
    app = web(random.randint(2, 5), cpu=f"{random.randint(3, 12)}00m", memory=f"{random.randint(1, 4)}Gi")
    limits = {"cpu": random.choice([4, 6]), "nodes": random.randint(1, 2)}

    def fits(types):
        groups = [{"name": f"g{index}", "instanceType": f"aws:{name}"} for index, name in enumerate(types)]
        return (
            sum(sizes[name][0] for name in types) <= limits["cpu"] and ask("apps", [], [app], nodeGroups=groups)["fits"]
        )

    plans = {tuple(sorted(types)) for count in range(limits["nodes"]) for types in product(sizes, repeat=count + 1)}
    cheapest = min((round(sum(sizes[name][1] for name in types), 3) for types in plans if fits(types)), default=None)
    assert (predict([node_pool("p", sizes, limits=limits)], app)["prediction"] or {}).get("cost") == cheapest


@pytest.mark.parametrize(("weights", "winner"), [((50, 10), "dear"), ((10, 50), "frugal"), ((0, 0), "frugal")])
def test_the_heaviest_pool_wins_whatever_its_prices(weights, winner):
    pools = [
        node_pool("dear", ["r5.8xlarge"], weight=weights[0]),
        node_pool("frugal", ["c5.xlarge"], weight=weights[1]),
    ]
    report = predict(pools, web(1))
    assert added(report) == {winner: 1}
    assert report["prediction"]["cost"] == {"dear": 2.016, "frugal": 0.17}[winner]
    assert report["prediction"]["lowerBound"]["cost"] == 0.17
    assert warned(report, f"Karpenter tries NodePool {winner} before it")


def test_a_tie_goes_to_the_name_that_sorts_last():
    assert added(predict([node_pool("b", ["r5.xlarge"]), node_pool("a", ["c5.xlarge"])], web(2))) == {"b": 2}


def test_a_lighter_pool_takes_only_what_the_heavier_cannot():
    light, own = (
        node_pool("light", ["c5.xlarge"]),
        web(1, nodeSelector={NODE_POOL: "light"}) | {"metadata": {"name": "a"}},
    )
    heavy = node_pool("heavy", ["r5.xlarge"], weight=1, limits={"cpu": 12})
    assert added(predict([light, heavy], web(5))) == {"heavy": 3, "light": 2}
    assert added(predict([light, heavy], own, web(2))) == {"heavy": 2, "light": 1}


def test_weights_and_limits_hold_over_a_catalogue():
    pools = [node_pool("heavy", (), FAMILIES, weight=9, limits={"cpu": 40}), node_pool("light", (), FAMILIES)]
    cores = {"heavy": 0, "light": 0}
    for group in predict(pools, web(60, cpu=1))["costs"]["groups"]:
        cores[group["name"].partition("-")[0]] += group["count"] * round(group["allocatable"]["cpu"] / 1000)
    assert 36 <= cores["heavy"] <= 40
    assert cores["light"] <= 32


def test_apps_say_what_karpenter_could_add_and_still_do_not_fit():
    system = member("s", "system", "eks.amazonaws.com/nodegroup", "t3.xlarge")
    report = ask("apps", [member(), system, node_pool(), node_class()], [web(4)])
    assert (report["fits"], report["verdict"]) == (False, "no")
    expected = {"fits": True, "pools": {"general": 2}, "nodes": {"general": 2}, "cost": 0.384}
    assert report["scaleUp"].items() >= expected.items()
    assert "NodePool general could add 2 nodes to make room: 2 m5.xlarge, for 0.384 USD" in report["summary"]


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([node_pool(limits={"cpu": 8})], "Karpenter could not make room. No plan exists within the limit of 8 cpu"),
        ([node_pool(template={"taints": [{"key": "a", "effect": "NoSchedule"}]})], "taint"),
        ([node_pool(replicas=1)], "No pool of the cluster can add a node."),
        (
            [node_pool(), node_pool("gpu", ["g5.xlarge"], limits={GPU: 0}), pod("train", more={GPU: 1})],
            "could make room for these pods, but not for all",
        ),
    ],
)
def test_apps_say_what_stops_karpenter(objects, words):
    scale_up = ask("apps", [member(), *objects, node_class()], [web(4)])["scaleUp"]
    assert not scale_up["fits"]
    assert words in scale_up["message"]


def test_a_scale_out_says_what_a_labelled_pool_could_add():
    cluster = [member(key="cloud.google.com/gke-nodepool"), *running(web(1), "n1")]
    report = ask("horizontal", cluster, workloads=[{"kind": "Deployment", "name": "web", "replicas": 3}])
    assert report["scaleUp"]["pools"] == {"general": 2}
    assert "That takes an autoscaler" in report["summary"]


def test_pending_pods_get_nodes_from_karpenter_alone_or_the_limit_that_stops_it():
    system = member("s", "system", "eks.amazonaws.com/nodegroup", "t3.xlarge")
    cluster = [member(), system, node_class(), *running(web(3), "n1", "s", None)]
    assert "1 node of the group general" in ask("pending", [*cluster, node_pool()])["summary"]
    stopped = ask("pending", [*cluster, node_pool(limits={"cpu": 4})])
    assert "Karpenter could not make room. No plan exists within the limit of 4 cpu" in stopped["summary"]


def test_warnings_say_which_zones_are_assumed_and_where_karpenter_would_spread_further():
    assert warned(predict([member(), node_pool()], web(2)), "its zones are taken to be us-east-1a.")
    pool = node_pool("general", ["m5.xlarge"], rule(ZONE, "In", "us-east-1a", "us-east-1b"))
    assert warned(predict([member(), pool], web(2, **spread("web", ZONE))), "no node in us-east-1b")
    assert not predict([member(), pool], web(2))["warnings"]


def test_nothing_is_said_where_the_apps_fit_or_the_request_adds_nodes():
    cluster = [member(), node_pool(), node_class()]
    assert not ask("apps", cluster, [web(1)]).get("scaleUp")
    assert not ask("apps", cluster, [web(4)], nodeGroups=[{"name": "g", "like": "n1"}]).get("scaleUp")
