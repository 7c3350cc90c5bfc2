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
        sys.stdout.buffer.write(as_yaml(report))
    else:
        from api.cli.output.sections import sections

        blocks = sections(report, verbose)
        if output == "markdown":
            from api.cli.output.markdown import markdown

            sys.stdout.buffer.write(markdown(blocks).encode())
        else:
            from api.cli.output.terminal import print_blocks

            print_blocks(blocks)


def as_yaml(report: dict[str, Any]) -> bytes:
    import yaml

    class Dumper(yaml.CSafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def represent_text(dumper: Dumper, text: str) -> yaml.ScalarNode:
        # PyYAML would leave a node named "y" or "1e3" bare, and Go's parsers would not read it back as text.
        doubtful = text[:1] in "+-.0123456789" or text in ("y", "Y", "n", "N")
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, "'" if doubtful else None)

    Dumper.add_representer(str, represent_text)
    return yaml.dump(report, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=2**20, encoding="utf-8")
