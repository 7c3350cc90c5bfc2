import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from tests.builders import ask, daemon_set, deploy, deployment, node, pod

NODES = [node(f"n{index}") for index in range(4)]
BOTH = {"spread": "default", "packed": "binpack"}
SMALL = [pod(f"small-{index}", cpu=1, memory="4Gi") for index in range(4)]


def test_schedulers_stand_side_by_side_and_the_best_is_shown_in_full():
    report = ask("compare", [NODES, daemon_set()], [SMALL, deployment("big", 2, cpu=4)], schedulers=BOTH)
    fields = ("name", "fits", "desired", "placed", "nodesUsed")
    assert [tuple(each[field] for field in fields) for each in report["compare"]["schedulers"]] == [
        ("spread", False, 6, 4, 4),
        ("packed", True, 6, 6, 3),
    ]
    assert (report["fits"], report["compare"]["best"]) == (True, "packed")
    assert report["summary"] == "The apps fit under packed. The best is packed: 6 of 6 pods placed, 3 nodes used."
    assert report["utilization"] == report["compare"]["schedulers"][1]["utilization"]


def test_each_entry_is_what_apps_would_say():
    apps = [SMALL, deployment("big", 5, cpu=3)]
    report = ask("compare", NODES, apps, schedulers=BOTH, seed=3, trials=2, order="shuffled")
    assert not report["fits"]
    for entry in report["compare"]["schedulers"]:
        alone = deploy(NODES, apps, scheduler=BOTH[entry["name"]], seed=3, trials=2, order="shuffled")
        assert all(entry[field] == alone[field] for field in ("fits", "summary", "utilization", "trials"))


def test_a_scheduler_may_be_a_configuration_and_an_incomplete_one_does_not_win():
    exotic = "kind: KubeSchedulerConfiguration\nextenders: [{urlPrefix: 'http://extender.example'}]"
    report = ask("compare", NODES, SMALL, schedulers={"exotic": exotic, "plain": "default"})
    assert [each["complete"] for each in report["compare"]["schedulers"]] == [False, True]
    assert report["compare"]["best"] == "plain"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "schedulers: is missing"),
        ({"schedulers": {"a": "binpak"}}, r'schedulers.a: "binpak" is not a preset.*Did you mean "binpack"'),
        ({"schedulers": {"": "default"}}, "a label must have"),
        ({"schedulers": dict.fromkeys(map(str, range(51)), "default")}, "over the limit of 50"),
        ({"schedulers": BOTH, "apps": []}, "nothing to place"),
    ],
)
def test_bad_requests_are_refused_before_any_work(fields, words):
    with pytest.raises(InputError, match=words):
        prepare({"kind": "compare", "snapshot": NODES, "apps": SMALL, **fields})


def test_fitting_by_leaving_something_out_does_not_win_and_is_not_complete():
    blind = {"profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": "NodeResourcesFit"}]}}}]}
    blind |= {"kind": "KubeSchedulerConfiguration", "extenders": [{"urlPrefix": "http://extender.example"}]}
    report = ask("compare", node(), deployment("web", 5, cpu=1), schedulers={"blind": blind, "plain": "default"})
    assert (report["fits"], report["complete"], report["compare"]["best"]) == (True, False, "plain")
    assert report["summary"].startswith("The apps fit under blind, but only with something left out. The best is plain")
    assert report["unmodelled"][0]["message"].startswith("Under blind: ")
