"""This project's examples, and open-simulator's own where they are at hand."""

from pathlib import Path

import pytest

from kubefit.api.cli.files import manifests_in
from tests.builders import ask, deploy, placed
from tests.device_builders import INDEX

ROOT = Path(__file__).parents[3]
THEIRS = ROOT / "../shared/data/open-simulator"
needs_theirs = pytest.mark.skipif(not THEIRS.is_dir(), reason="open-simulator's examples are not here")


def read(folder, *paths):
    return manifests_in([str(folder / path) for path in paths])


@pytest.mark.parametrize(
    ("name", "pods", "fits"), [("dra", 3, False), ("gpu-share", 3, False), ("open-local", 3, True), ("orin", 2, True)]
)
def test_our_examples(name, pods, fits):
    folder = ROOT / "examples" / name
    report = deploy(read(folder, "cluster.yaml"), read(folder, "apps.yaml"))
    assert (placed(report), report["fits"], report["complete"]) == (pods, fits, True)


@needs_theirs
def test_their_gpu_example():
    report = deploy(read(THEIRS, "cluster/gpushare"), read(THEIRS, "application/gpushare"), scheduler="open-simulator")
    cards = {
        each["pod"]: (each["node"], each["annotations"][INDEX]) for each in report["placements"] if each["annotations"]
    }
    assert placed(report) == 9
    assert cards == {"pai-gpu/gpu-pod-00": ("pai-node-00", "0"), "pai-gpu/gpu-pod-02": ("pai-node-00", "0-1")}


def tolerating_first(app):
    """The order in which simon offers an app's pods."""

    def key(item):
        spec = item.get("spec", {})
        spec = spec.get("template", item).get("spec", {})
        return not spec.get("tolerations"), not spec.get("nodeSelector")

    return sorted(read(THEIRS, f"application/{app}"), key=key)


@needs_theirs
@pytest.mark.parametrize(
    ("apps", "unplaced", "added", "pods"),
    [
        ("simple", {4}, 4, 45),
        ("complicate", {41}, 9, 74),
        ("open_local", {3}, 3, 27),
        ("more_pods", {172}, 8, 228),
        ("simple complicate open_local more_pods", range(242, 247), 18, 322),
    ],
)
def test_their_demo_cluster(apps, unplaced, added, pods):
    inputs = read(THEIRS, "cluster/demo_1"), [item for app in apps.split() for item in tolerating_first(app)]
    report = deploy(*inputs, scheduler="open-simulator")
    assert sum(each["desired"] for each in report["workloads"]) - placed(report) in unplaced
    groups = [{"name": "new", "template": read(THEIRS, "newnode/demo_1")}]
    report = ask("prediction", *inputs, scheduler="open-simulator", nodeGroups=groups)
    assert (report["prediction"]["total"], report["utilization"]["pods"]["after"]) == (added, pods)
