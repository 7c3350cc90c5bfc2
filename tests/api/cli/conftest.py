import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from kubefit.api.cli import main

ROOT = Path(__file__).parents[3]


@pytest.fixture
def kubefit(tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder that has the examples."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KUBEFIT_TOKEN", raising=False)

    def run(line, stdin=None):
        return CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)

    return run


@pytest.fixture
def report(kubefit):
    """The report that a command line prints as JSON."""

    def run(line, stdin=None):
        result = kubefit(f"{line} -o json", stdin)
        assert result.exit_code in (0, 1), result.stderr
        answer = json.loads(result.stdout)
        assert result.exit_code == (0 if answer["fits"] else 1)
        return answer

    return run
