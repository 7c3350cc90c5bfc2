"""Other projects' own examples, with the pods that they make. The answers are model-labelled from their source."""

import json
from collections import Counter
from pathlib import Path

import pytest

from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.scrubbing import scrub
from tests.builders import deploy, node

EXAMPLES = Path(__file__).parents[4] / "shared/data/operators"
EXPECTED = json.loads((EXAMPLES / "expected.json").read_text()) if EXAMPLES.exists() else {}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_pods_and_their_requests(name):
    apps = read_manifests((EXAMPLES / name).read_text(), name)
    report = deploy(node(cpu=64, memory="256Gi"), [*map(scrub, apps)])
    requests = Counter()
    for row in report["workloads"]:
        for own in row.get("podSets") or [row]:
            requests.update({resource: amount * own["desired"] for resource, amount in own["requests"].items()})
    requests.pop("pods", None)
    assert sum(row["desired"] for row in report["workloads"]) == EXPECTED[name]["pods"]
    assert +requests == +Counter(EXPECTED[name]["requests"])
