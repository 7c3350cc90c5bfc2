import subprocess
import sys

import click
import pytest

from kubefit.api.cli import main
from kubefit.api.cli.questions import command_for
from kubefit.simulator.schema.questions import QUESTIONS

COMMANDS = main.list_commands(click.Context(main))
HEAVY = ("celery", "django", "kubernetes", "numba", "numpy", "rich", "yaml")


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "manage"])
def test_every_listed_command_has_help(kubefit, command):
    assert f"\n  {command} " in kubefit("--help").stdout
    result = kubefit(f"{command} --help")
    assert (result.exit_code, result.stdout.split()[:3]) == (0, ["Usage:", "kubefit", command])


@pytest.mark.parametrize("arguments", [["--help"], ["apps", "--help"], ["sync", "--help"]], ids=" ".join)
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "kubefit.api.cli", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert imported.intersection(HEAVY) == set()


def test_a_misspelt_command_gets_a_suggestion(kubefit):
    result = kubefit("predict")
    assert result.exit_code == 2
    assert 'Did you mean "prediction"?' in result.stderr


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_flag_of_a_question_says_what_it_is_for(question):
    options = [own for own in command_for(question).params if isinstance(own, click.Option)]
    assert [own.name for own in options if not own.help or own.help.startswith(("[", "Of ", "Such as ", "Over "))] == []
