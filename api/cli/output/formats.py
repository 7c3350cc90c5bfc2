"""Prints a report in the format that `-o` names. Each imports only what it needs."""

import sys
from typing import Any

import msgspec

FORMATS = ("text", "json", "yaml", "markdown")

_LAST = ("placements", "nodes", "timings")


def print_report(report: dict[str, Any], output: str, verbose: bool) -> None:
    # The long lists go last, where they bury nothing, whether or not they came from a service.
    report = {key: value for key, value in report.items() if key not in _LAST} | {key: report[key] for key in _LAST}
    if output == "json":
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    elif output == "yaml":
        from simulator.manifests.yaml_documents import write_yaml

        sys.stdout.buffer.write(write_yaml(report))
    else:
        from api.cli.output.sections import sections

        blocks = sections(report, verbose)
        if output == "markdown":
            from api.cli.output.markdown import markdown

            sys.stdout.buffer.write(markdown(blocks).encode())
        else:
            from api.cli.output.terminal import print_blocks

            print_blocks(blocks)
