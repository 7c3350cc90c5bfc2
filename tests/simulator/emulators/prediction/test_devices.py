"""Predictions under each device plugin, with copies of a node from its example."""

from pathlib import Path

import pytest

from benchmarks.exhaustive import as_apps
from kubefit.simulator.emulators import simulate
from kubefit.simulator.manifests import read_manifests
from tests.simulator.emulators.prediction.test_properties import wrongly_ruled_out

EXAMPLES = Path(__file__).parents[4] / "examples"


def request_for(example, **fields):
    snapshot, apps = (
        read_manifests((EXAMPLES / example / f"{part}.yaml").read_text(), part) for part in ("cluster", "apps")
    )
    for app in apps:
        if "replicas" in app.get("spec", {}):
            app["spec"]["replicas"] *= 3
    nodes = [each["metadata"]["name"] for each in snapshot if each["kind"] == "Node"]
    groups = [{"name": "more", "like": nodes[0], "max": 24}]
    return {"kind": "prediction", "snapshot": snapshot, "apps": apps, "nodeGroups": groups, **fields}


@pytest.mark.parametrize(
    ("example", "fields"),
    [
        *((name, {}) for name in ("gpu-share", "open-local", "orin", "deviceshare", "numa", "reservation")),
        ("gpu-share", {"scheduler": "FGD"}),
    ],
)
def test_the_count_is_the_fewest_that_fit(example, fields):
    request = request_for(example, **fields)
    plan = simulate(request)["prediction"]
    fits = [simulate(as_apps(request, {"more": count}))["fits"] for count in range(plan["total"] + 1)]
    assert fits == [False] * plan["total"] + [True]
    assert wrongly_ruled_out(request) == []
