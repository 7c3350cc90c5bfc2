"""The code in the docs on Python and on automating works as it is written."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
LOCAL = "http://127.0.0.1:8000"


def blocks(language, *pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


@pytest.mark.parametrize(
    "program", blocks("python", "reference/python.md", "guides/automating.md"), ids=lambda program: len(program)
)
def test_the_programs(program, service, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(program.replace(LOCAL, service.url), {})
    assert capsys.readouterr().out.startswith("yes All 14 pods fit.\n")


def test_the_check_and_its_metric(service):
    [commands] = blocks("sh", "guides/automating.md")
    script = commands.replace(LOCAL, service.url).replace("curl ", "curl --noproxy '*' ")
    done = subprocess.run(["bash", "-ec", script], cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout.endswith('kubefit_check_fits{check="shop-fits",cluster="example"} 1.0\n')


def test_the_workflow_and_the_alert_are_those_that_are_shipped():
    workflow, alert = map(yaml.safe_load, blocks("yaml", "guides/automating.md"))
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    assert workflow["jobs"]["fits"]["steps"][-1]["with"].keys() <= inputs.keys()
    [group] = yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())["groups"]
    assert alert.items() <= group["rules"][0].items()
