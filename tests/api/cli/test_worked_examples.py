"""Each command on the questions' pages prints the lines that are shown under it. "…" stands for the rest of a line."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"
YES = "Fits.", "There is a plan.", "Would finish.", "Can be consolidated."


def transcripts():
    guides = "scaling", "what-if", "pending", "drain", "consolidate", "upgrade", "capacity", "compare", "prediction"
    references = "gangs", "kueue", "workload-kinds"
    for page in ("../README", *(f"guides/{name}" for name in guides), *(f"reference/{name}" for name in references)):
        for block in re.findall(r"```console\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL):
            for transcript in block.split("$ kubefit ")[1:]:
                command, *shown = transcript.splitlines()
                yield pytest.param(command, shown, id=command[:50])


def assert_printed(result, shown):
    printed = [line.rstrip() for line in result.stdout.splitlines()]
    assert result.exit_code == (0 if shown[0].startswith(YES) else 1)
    for line in shown:
        assert any(each.startswith(line[:-2]) if line.endswith(" …") else each == line for each in printed), (
            result.stdout
        )


@pytest.mark.parametrize(("command", "shown"), list(transcripts()))
def test_the_command_prints_what_the_page_shows(kubefit, command, shown):
    assert_printed(kubefit(command), shown)


def test_the_tutorial_can_be_followed_in_order(kubefit):
    Path("cluster.json").symlink_to("examples/cluster.yaml")
    blocks = re.findall(r"```(yaml|diff|console)\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL)
    assert {language for language, _ in blocks} == {"yaml", "diff", "console"}
    for language, block in blocks:
        if language == "yaml":
            saved = Path(block.splitlines()[0].removeprefix("# "))
            saved.write_text(block)
        elif language == "diff":
            old, new = (line[1:] for line in block.splitlines())
            saved.write_text(saved.read_text().replace(old, new))
        else:
            transcript, _, exit_code = block.partition("$ echo $?\n")
            command, *shown = transcript.removeprefix("$ kubefit ").splitlines()
            result = kubefit(command)
            assert_printed(result, shown)
            assert exit_code in ("", f"{result.exit_code}\n")
