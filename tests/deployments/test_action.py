"""The GitHub Action: actionlint checks it, and its last step runs as a runner would run it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.needs import tool
from tests.support.service import KUBEFIT

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SHOP = {"files": f"{ROOT}/examples/shop.yaml", "snapshot": f"{ROOT}/examples/cluster.yaml"}
UNMODELLED = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: more}\n"


def test_actionlint_finds_nothing_wrong(tmp_path):
    """It reads workflows, so one uses the action, and another has the action's steps and inputs as its own."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    workflows = {
        "user": ("push", [{"uses": "./", "with": dict.fromkeys(inputs, "x")}]),
        "steps": ({"workflow_call": {"inputs": inputs}}, ACTION["runs"]["steps"]),
    }
    (tmp_path / ".git").mkdir()
    (folder := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for name, (event, steps) in workflows.items():
        workflow = {"on": event, "jobs": {name: {"runs-on": "ubuntu-latest", "steps": steps}}}
        (folder / f"{name}.yml").write_text(yaml.safe_dump(workflow))
    command = [tool("actionlint"), f"-shellcheck={tool('shellcheck')}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_input_is_written_into_a_script():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.fixture
def run(tmp_path):
    """Returns the step's exit code, its log and the job's summary."""
    (tmp_path / "kubefit").symlink_to(KUBEFIT.parents[1])

    def run(**given):
        step = ACTION["runs"]["steps"][-1]
        inputs = {name: described.get("default", "") for name, described in ACTION["inputs"].items()} | given
        env = {name: inputs[re.fullmatch(r"\${{ inputs\.(\w+) }}", value)[1]] for name, value in step["env"].items()}
        files = {name: tmp_path / name for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
        for file in files.values():
            file.write_text("")
        env |= {"RUNNER_TEMP": tmp_path, **files}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=os.environ | env, cwd=tmp_path, capture_output=True, text=True)
        summary = files["GITHUB_STEP_SUMMARY"].read_text()
        if outputs := dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines()):
            assert (Path(outputs["report"]).read_text(), outputs["exit-code"]) == (summary, str(done.returncode))
        return done.returncode, done.stdout, summary

    return run


def test_it_passes_on_a_service(run, service):
    code, _, summary = run(files=SHOP["files"], server=service.url, cluster="example")
    assert (code, "All 14 pods fit." in summary) == (0, True)


def test_it_fails_and_says_why(run):
    code, _, summary = run(
        question="horizontal", snapshot=SHOP["snapshot"], namespace="search", args="deploy/api\n--replicas=900\n"
    )
    assert (code, "is short of" in summary) == (1, True)


@pytest.mark.parametrize(("more", "code"), [({}, 1), ({"strict": "false"}, 0), ({"allow": "HelmRelease"}, 0)])
def test_it_is_strict_by_default(run, tmp_path, more, code):
    (tmp_path / "my release.yaml").write_text(UNMODELLED)
    assert run(**SHOP | {"files": f"{SHOP['files']}\r\nmy release.yaml"} | more)[0] == code


def test_inputs_stay_text(run, tmp_path):
    code, log, summary = run(**SHOP | {"files": "$(touch made); `touch made` *.yaml"})
    assert (code, (tmp_path / "made").exists()) == (2, False)
    assert summary.startswith("## kubefit has no answer\n\n    Error: $(touch made); `touch made` *.yaml")
    assert log.startswith("::stop-commands::")


@pytest.mark.parametrize("wrong", [{"question": "--help"}, {"strict": "yes"}])
def test_a_wrong_input_does_not_pass_the_gate(run, wrong):
    code, log, _ = run(**SHOP | wrong)
    assert (code, f"::error::The input {next(iter(wrong))} must be" in log) == (2, True)
