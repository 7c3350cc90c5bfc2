"""Splits a CSV file into rows, both as programs write it and as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests.encoding import to_utf8

DELIMITERS = ",;\t|"
SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[ '\u2019\u00a0\u202f\u2009](?=[0-9]{3}(?![0-9]))")

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SUMMARIES = ("total", "totals", "sum", "grand total", "subtotal")
_COMMENT = re.compile(r"```|#(?!n/a|[a-z/0]+[!?])")  # but not a spreadsheet's #N/A or #DIV/0!


def csv_text(data: bytes, source: str) -> str:
    if data.startswith(_WORKBOOKS):
        raise InputError("is a workbook or an archive. Save the sheet as CSV.", object=source)
    try:
        return to_utf8(data).decode().rstrip("\x1a")
    except InputError as error:
        if error.field is None:
            raise type(error)(error.problem, object=source) from None
        return data.decode("cp1252", "replace")  # What Excel calls plain "CSV".


def csv_rows(text: str, delimiter: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's cells with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"is not CSV ({error}).", object=source, field=f"line {reader.line_num}") from None


def is_filler(cells: Sequence[str]) -> bool:
    """Return True for a blank row, a comment or a row of totals."""
    first = next(filter(None, cells), "").lower()
    return not first or bool(_COMMENT.match(first)) or first.rstrip(":") in _SUMMARIES
