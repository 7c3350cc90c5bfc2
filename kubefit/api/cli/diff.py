"""Defines `kubefit diff`."""

import sys

import click
import msgspec

from kubefit.api.cli import files
from kubefit.api.cli.failures import exit_codes
from kubefit.api.cli.output.blocks import Block, Footer, Headline, Row, Table
from kubefit.api.cli.output.formats import FORMATS, print_output
from kubefit.api.cli.remote import Service
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import shown
from kubefit.simulator.schema import diff as reports
from kubefit.simulator.schema.report import Report, with_verdicts
from kubefit.simulator.schema.verdict_words import report_words

_MOST_ROWS = 40
_LONGEST_CELL = 200


@click.command(no_args_is_help=True)
@click.argument("before")
@click.argument("after")
@click.option("--server", metavar="URL", help="BEFORE and AFTER are the ids of this service's jobs.")
@click.option("-o", "--output", type=click.Choice(FORMATS), default="text", help="[default: text]")
@click.option("-v", "--verbose", is_flag=True, help="Shorten no list.")
def diff(before: str, after: str, server: str | None, output: str, verbose: bool) -> None:
    """Show what differs between two reports, as `-o json` or `-o yaml` writes them.

    It exits with 0 if nothing differs, 1 if something does, and 2 on an error.

    \b
    kubefit diff yesterday.json today.json
    """
    with exit_codes():
        if server:
            client = Service(server).client
            found = msgspec.convert(client.diff(after, against=before), reports.Diff)
            latest = client.job(after)["report"] or {}
        else:
            found = reports.diff(_report_in(before), latest := _report_in(after))
        words = report_words(found.after.verdict, latest)
        print_output(msgspec.to_builtins(found), lambda: _blocks(found, words, verbose), output)
    sys.exit(bool(found.differences))


def _report_in(path: str) -> dict[str, object]:
    data = files.mapping_in(path, "a report")
    report = data["report"] if isinstance(data.get("report"), dict) else data  # A job holds its report.
    try:
        msgspec.convert(with_verdicts(report), Report)
    except (msgspec.ValidationError, KeyError, TypeError):
        raise InputError("is not a report. Write one with -o json.", object=path) from None
    return dict(report)


def _blocks(found: reports.Diff, words: str, verbose: bool) -> list[Block]:
    headline = Headline(found.after.verdict, words, found.after.summary)
    if not found.differences:
        return [headline, Footer("Nothing differs from before.")]
    kept = found.differences if verbose else found.differences[:_MOST_ROWS]
    rows = [
        Row([one.about, one.field, *(text if verbose else shown(text, _LONGEST_CELL) for text in one.in_words)])
        for one in kept
    ]
    table = Table("What changed", ["About", "Field", "Before", "After"], rows, len(found.differences) - len(rows))
    return [headline, table, Footer(f"Before: {found.before.summary}")]
