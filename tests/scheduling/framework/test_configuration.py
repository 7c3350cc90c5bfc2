import pytest

from tests.builders import deploy, deployment, node, pod

NODES = [node("n1"), node("n2")]


def configured(*profiles, **fields):
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return head | {"profiles": list(profiles), **fields}


def fit_args(**args):
    return [{"name": "NodeResourcesFit", "args": args}]


def nodes_used(apps, **fields):
    return len({each["node"] for each in deploy(NODES, apps, **fields)["placements"]})


def test_binpack_fills_one_node_first():
    pods = [pod(f"p{index}", 1, "4Gi") for index in range(4)]
    assert (nodes_used(pods), nodes_used(pods, scheduler="binpack")) == (2, 1)


def test_scheduler_name_chooses_the_profile():
    packer = {"schedulerName": "packer", "pluginConfig": fit_args(scoringStrategy={"type": "MostAllocated"})}
    scheduler = configured({"schedulerName": "default-scheduler"}, packer)
    assert nodes_used([pod(f"p{n}", 1, "4Gi", schedulerName="packer") for n in range(4)], scheduler=scheduler) == 1
    assert nodes_used([pod(f"p{n}", 1, "4Gi") for n in range(4)], scheduler=scheduler) == 2


def test_a_configuration_may_be_yaml_text():
    text = "kind: KubeSchedulerConfiguration\nprofiles:\n- plugins: {filter: {disabled: [{name: NodeResourcesFit}]}}"
    assert deploy(NODES, pod(cpu=100), scheduler=text)["fits"]


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        ("binpak", 'Did you mean "binpack"?'),
        (configured({"plugin": {}}), 'profiles[0]: has no field "plugin". Did you mean "plugins"?'),
        (configured({"plugins": {"filters": {}}}), 'Did you mean "filter"?'),
        (configured({}, {}), '"default-scheduler" names two profiles.'),
        (
            configured({"pluginConfig": fit_args(scoringStrategy={"type": "Most"})}),
            "profiles[0].pluginConfig[0].args.scoringStrategy.type",
        ),
        (configured({"pluginConfig": fit_args(scoringStrategy={"type": "RequestedToCapacityRatio"})}), "shape"),
        ({"kind": "Deployment"}, "must be KubeSchedulerConfiguration"),
    ],
)
def test_a_bad_configuration(scheduler, expected):
    with pytest.raises(ValueError, match="scheduler") as caught:
        deploy(NODES, pod(), scheduler=scheduler)
    assert expected in str(caught.value)


def test_fixed_ties_fall_the_same_way_all_through_a_run():
    no_scores = configured({"plugins": {"score": {"disabled": [{"name": "*"}]}}})
    assert nodes_used(deployment(replicas=30), scheduler=no_scores) == 2
    assert nodes_used(deployment(replicas=30), scheduler=no_scores, tieBreak="fixed") == 1


def test_the_seed_breaks_ties_evenly():
    nodes = [node(f"n{index}") for index in range(300)]
    chosen = [int(deploy(nodes, pod(), seed=seed)["placements"][0]["node"][1:]) for seed in range(24)]
    assert {index // 100 for index in chosen} == {0, 1, 2}
