import json
import os
import subprocess
import sys
from pathlib import Path

from tests.builders import deployment, node, pod
from tests.support.plugins import install_plugin

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "plugin"
ASK = (
    "import json, sys; from simulator.emulators import simulate; json.dump(simulate(json.load(sys.stdin)), sys.stdout)"
)


def test_a_plugin_from_another_package_filters_scores_and_preempts(tmp_path):
    budget, draw = {"example.com/watts": "250"}, {"example.com/watts": "100"}
    request = {
        "kind": "apps",
        "snapshot": [
            node("green", annotations=budget, labels={"example.com/green-power": "yes"}),
            node("grey", annotations=budget),
            pod("filler", on="grey", annotations=draw, priority=-1),
        ],
        "apps": deployment(replicas=5, annotations=draw),
        "scheduler": {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "PowerBudget", "weight": 10}]}}}]},
    }
    environment = os.environ | install_plugin(EXAMPLE, tmp_path)
    answer = subprocess.check_output([sys.executable, "-c", ASK], input=json.dumps(request).encode(), env=environment)
    report = json.loads(answer)
    assert [each["node"] for each in report["placements"]] == ["green", "green", "grey", "grey"]
    assert [each["pod"] for each in report["preempted"]] == ["default/filler"]
    assert report["workloads"][0]["reasons"] == {"node(s) had too little power": 2}
    assert report["complete"]


def test_the_docs_show_that_plugin():
    assert (EXAMPLE / "kubefit_power.py").read_text() in (ROOT / "docs" / "plugins.md").read_text()
