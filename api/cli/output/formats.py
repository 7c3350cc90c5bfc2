"""Prints a report in the format that `-o` names. Each format imports only what it needs."""

import sys
from typing import Any

import msgspec

from simulator.schema.report import Report

FORMATS = ("text", "json", "yaml", "markdown")

_LAST = ("placements", "nodes", "timings")


def print_report(data: dict[str, Any], report: Report, output: str, verbose: bool, command: str | None = None) -> None:
    """`command` asks the report's `followUp`. Only text has it, since Markdown is posted where others read it."""
    # The long lists go last, where they bury nothing, whether or not they came from a service.
    data = {key: value for key, value in data.items() if key not in _LAST} | {key: data[key] for key in _LAST}
    if output == "json":
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(data)) + b"\n")
    elif output == "yaml":
        from simulator.manifests.yaml_documents import write_yaml

        sys.stdout.buffer.write(write_yaml(data))
    else:
        from api.cli.output.sections import sections

        blocks = sections(report, verbose, command if output == "text" else None)
        if output == "markdown":
            from api.cli.output.markdown import markdown

            sys.stdout.buffer.write(markdown(blocks).encode())
        else:
            from api.cli.output.terminal import print_blocks

            print_blocks(blocks)
