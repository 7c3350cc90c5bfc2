"""Reads the columns of a trace's CSV file by their headings."""

import re
from collections.abc import Sequence
from decimal import Decimal
from difflib import get_close_matches

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.simulator.manifests.csv_rows import DELIMITERS, SPACED_THOUSANDS, csv_rows, csv_text, is_filler

_MOST_TITLE_ROWS = 20
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,]0+)?")
_DECIMAL = re.compile(r"\+?[0-9]{1,30}(?:[.,][0-9]{0,30})?(?:[eE][+-]?[0-9]{1,2})?")


class Table:
    """A CSV file's rows below the first line that has all the `required` headings. Title rows may come before it."""

    def __init__(self, data: bytes, source: str, required: Sequence[str]) -> None:
        self._source = source
        text = csv_text(data, source)
        self._delimiter, header_line, self._headings = self._find_header(text, required)
        for name in required:
            if self._headings.count(name) > 1:
                raise InputError(f'has two columns called "{name}".', object=source)
        self._lines: list[int] = []
        self._rows: list[list[str]] = []
        for line, cells in csv_rows(text, self._delimiter, source):
            if line > header_line and self._is_data(cells):
                self._lines.append(line)
                self._rows.append(cells)
                if any(cells[len(self._headings) :]):
                    raise self.error(len(self._rows) - 1, "", "has more cells than there are headings.")
        if not self._rows:
            raise InputError("has no rows under its headings.", object=source)

    def texts(self, column: str) -> list[str]:
        """Return a column's cells, or empty strings if it is absent. Raise InputError if its heading looks misspelt."""
        if column not in self._headings:
            if near := get_close_matches(column, self._headings, cutoff=0.7):
                problem = f'has a column "{near[0][:40]}". Call it "{column}" to have it read, or remove it.'
                raise InputError(problem, object=self._source)
            return [""] * len(self._rows)
        index = self._headings.index(column)
        return [cells[index] if index < len(cells) else "" for cells in self._rows]

    def numbers(self, column: str, most: int) -> list[int]:
        cells = self.texts(column)
        read: dict[str, int] = {}
        for row, cell in enumerate(cells):
            if cell not in read:
                value = self._number(cell, cells)
                if value is None or value > most:
                    shown = f'"{cell[:40]}"' if cell else "empty"
                    hint = " Write it without separators." if _GROUPED.fullmatch(cell) and value is None else ""
                    raise self.error(row, column, f"must be a whole number from 0 to {most:,}, not {shown}.{hint}")
                read[cell] = value
        return [read[cell] for cell in cells]

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(problem, object=self._source, field=f"line {self._lines[row]}: {column}".rstrip(": "))

    def _number(self, cell: str, column: Sequence[str]) -> int | None:
        text = SPACED_THOUSANDS.sub("", cell)
        if grouped := _GROUPED.fullmatch(text):
            mark = grouped[1]
            # 12.000 is twelve or twelve thousand. The delimiter tells which mark the locale groups digits by, and a
            # column that was given three decimals has them in every cell.
            usual = mark == ("." if self._delimiter == ";" else ",")
            if usual or len(text) > len("999.000") or not all(other.endswith(f"{mark}000") for other in column):
                text = text.replace(mark, "")
            elif all(map(_GROUPED.fullmatch, column)):
                return None
        if not _DECIMAL.fullmatch(text):
            return None
        value = Decimal(text.replace(",", "."))
        return int(value) if value == int(value) else None

    def _find_header(self, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
        nearest: list[str] = []
        for delimiter in DELIMITERS:
            for line, cells in csv_rows(text, delimiter, self._source):
                headings = _as_headings(cells)
                if set(required) <= set(headings):
                    return delimiter, line, headings
                nearest = max(nearest, headings, key=lambda candidate: len(set(required) & set(candidate)))
                if line > _MOST_TITLE_ROWS:
                    break
        missing = next(name for name in required if name not in nearest)
        hint = did_you_mean(missing, set(nearest) - set(required)).replace("Did you mean", "Is it")
        problem = f'has no column "{missing}".{hint} It needs the headings {", ".join(required)}.'
        raise InputError(problem, object=self._source)

    def _is_data(self, cells: list[str]) -> bool:
        """Return False for a blank row, a comment, a row of totals, or headings repeated by joining files."""
        if is_filler(cells):
            return False
        first = next(filter(None, cells)).lower()
        return first not in self._headings or _as_headings(cells) != self._headings


def _as_headings(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
