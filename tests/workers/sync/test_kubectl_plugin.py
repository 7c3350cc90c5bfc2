"""`kubectl fit` against a real API server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kubefit.api.cli.kubectl import main
from tests.builders import deployment
from tests.conformance.control_plane import find_binary

ROOT = Path(__file__).parents[3]


@pytest.fixture
def kubeconfig(live, monkeypatch):
    """The current context is in the namespace search, and `other` is in none."""
    path = Path(live.kubeconfig())
    config = json.loads(path.read_text())
    [current] = config["contexts"]
    config["contexts"].append({"name": "other", "context": dict(current["context"])})
    current["context"]["namespace"] = "search"
    path.write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(path))


def web():
    manifest = deployment()
    manifest["metadata"].pop("namespace", None)
    return json.dumps(manifest)


@pytest.mark.parametrize(
    ("line", "namespace"),
    [
        ("-f -", "search"),
        ("apps -f - -n kube-system", "kube-system"),
        ("--context other apps -f -", "default"),
        ("-n drain -f -", "drain"),
        (f"-f - --snapshot {ROOT}/examples/cluster.yaml", "default"),
    ],
)
def test_the_namespace_is_that_of_the_context(kubeconfig, line, namespace):
    result = CliRunner().invoke(main, [*line.split(), "-o", "json"], input=web(), catch_exceptions=False)
    report = json.loads(result.stdout)
    assert [workload["namespace"] for workload in report["workloads"]] == [namespace]
    assert "large-a" in [node["name"] for node in report["nodes"]]


def test_pending_needs_no_argument_and_looks_beyond_the_contexts_namespace(kubeconfig):
    result = CliRunner().invoke(main, ["pending"], catch_exceptions=False)
    assert "default/login" in result.stdout.partition("Pending on a node\n")[2]


def test_kubectl_finds_the_plugin(kubeconfig):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [find_binary("kubectl"), "fit", "horizontal", "deploy/api", "--replicas", "900"]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert (done.returncode, "search/api" in done.stdout) == (1, True), done.stderr


def test_without_a_kubeconfig(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    result = CliRunner().invoke(main, ["drain", "--each", "zone"])
    assert (result.exit_code, "there is no such kubeconfig" in result.stderr) == (2, True)
