"""Prints a report in the format that `-o` names. Each format imports only what it needs."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from kubefit.api.cli.output.blocks import Block, Headline
from kubefit.simulator.schema.report import Report
from kubefit.simulator.schema.verdict_words import report_words

FORMATS = ("text", "json", "yaml", "markdown")

_LAST = ("placements", "nodes", "timings")


def print_report(data: dict[str, Any], report: Report, output: str, verbose: bool, command: str | None = None) -> None:
    """`command` asks the report's `followUp`. Only text has it, since Markdown is posted where others read it."""
    # The long lists go last, where they bury nothing, whether or not they came from a service.
    data = {key: value for key, value in data.items() if key not in _LAST} | {key: data[key] for key in _LAST}

    def blocks() -> Iterable[Block]:
        from kubefit.api.cli.output.sections import sections

        yield Headline(report.verdict, report_words(report.verdict, data), report.summary)
        yield from sections(report, verbose, command if output == "text" else None)

    print_output(data, blocks, output)


def print_output(data: dict[str, Any], blocks: Callable[[], Iterable[Block]], output: str) -> None:
    """Print the data as JSON or YAML, or else its blocks as Markdown or text."""
    if output == "json":
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(data)) + b"\n")
    elif output == "yaml":
        from kubefit.simulator.manifests.yaml_documents import write_yaml

        sys.stdout.buffer.write(write_yaml(data))
    elif output == "markdown":
        from kubefit.api.cli.output.markdown import markdown

        sys.stdout.buffer.write(markdown(blocks()).encode())
    else:
        from kubefit.api.cli.output.terminal import print_blocks

        print_blocks(blocks())
