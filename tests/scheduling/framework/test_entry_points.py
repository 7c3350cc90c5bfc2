import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kubefit.scheduling.plugins.image_locality import ImageLocality
from tests.builders import deploy, deployment, node, pod
from tests.support.plugins import install_plugin
from tests.support.service import Service

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "plugin"
ASK = "import json, sys; from kubefit import simulate; json.dump(simulate(json.load(sys.stdin)), sys.stdout)"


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
    [supply] = report["nodes"][0]["devices"]
    assert (supply["meters"][0]["used"], [holder["part"] for holder in supply["holders"]]) == (200, ["100 W"] * 2)


def test_its_devices_are_drawn_on_a_nodes_page(tmp_path):
    cluster = [node(annotations={"example.com/watts": "250"}), pod(on="n1", annotations={"example.com/watts": "100"})]
    with Service(tmp_path, "--workers=0", env=install_plugin(EXAMPLE, tmp_path)) as service:
        service.put("clusters/prod/", json=cluster)
        page = service.get("clusters/prod/nodes/n1/", headers={"Accept": "text/html"}).text
    assert [words for words in ("Power", "supply", "100 W") if words not in page] == []


@pytest.mark.parametrize(
    ("project", "kept"),
    [
        pytest.param(EXAMPLE, [], id="it says that it reads none"),
        pytest.param(ROOT / "tests/releases/97b39c3/plugin", ["tier"], id="it does not say"),
    ],
)
def test_the_parameters_that_a_plugin_may_read_are_stored(tmp_path, project, kept):
    storage_class = {"kind": "StorageClass", "metadata": {"name": "a"}, "parameters": {"tier": "gold"}}
    code = f"from simulator.scrubbing import scrub; print(*scrub({storage_class})['parameters'])"
    environment = os.environ | install_plugin(project, tmp_path)
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == kept


def test_the_docs_show_that_plugin():
    assert (EXAMPLE / "kubefit_power.py").read_text() in (ROOT / "docs/guides/plugins.md").read_text()


@pytest.mark.parametrize(
    ("project", "kept"),
    [
        pytest.param(EXAMPLE, ["example.com/watts"], id="it says what it reads"),
        pytest.param(ROOT / "tests/releases/97b39c3/plugin", ["example.com/watts", "other"], id="it does not say"),
    ],
)
def test_the_annotations_that_a_plugin_may_read_are_stored(tmp_path, project, kept):
    annotations = {"example.com/watts": "1", "other": "2", "kubectl.kubernetes.io/last-applied-configuration": "3"}
    scrubbed = f"scrub({node(annotations=annotations)})"
    code = f"from simulator.scrubbing import scrub; print(*{scrubbed}['metadata']['annotations'])"
    environment = os.environ | install_plugin(project, tmp_path)
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == kept


def test_a_constant_score_may_be_a_numpy_integer(monkeypatch):
    monkeypatch.setattr(ImageLocality, "score", lambda self, cycle: np.int64(7))
    [explanation] = deploy([node("n1"), node("n2")], pod(), explain=True)["explanations"]
    assert explanation["scores"]["n1"]["ImageLocality"] == 7
