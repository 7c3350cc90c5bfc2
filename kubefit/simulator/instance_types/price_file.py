"""Reads a user's prices: a CSV of names and prices an hour, with or without headings, or a JSON or YAML mapping."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.instance_types.catalogue import type_named
from kubefit.simulator.manifests import read_documents
from kubefit.simulator.manifests.csv_rows import DELIMITERS, SPACED_THOUSANDS, csv_rows, csv_text, is_filler
from kubefit.simulator.schema.request import Money

_CURRENCIES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₹": "INR"} | {
    code: code for code in ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "BRL", "SEK", "NOK", "DKK")
}
_CURRENCY = "|".join(rf"(?<![A-Z]){re.escape(sign)}(?![A-Z])" for sign in _CURRENCIES)
_NAME = re.compile(r"(?=.*[A-Za-z])\w(?:[\w.:-]{0,200}\w)?")
_AMOUNT = re.compile(
    rf"(?:{_CURRENCY})?\s*\+?(?P<number>[0-9.,]{{0,24}}[0-9](?:E[+-]?[0-9]{{1,2}})?)\s*(?:{_CURRENCY})?"
    r"\s*(?:(?:/|PER )\s*(?:H|HR|HOUR)|HOURLY)?"
)
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*")
_PRICE_HEADINGS = ("^price$", "hour|/ ?hr?\\b", "price|cost|rate|usd|eur")
_NAME_HEADINGS = ("api.?name", "instance|machine|sku|group", "type|name|size")
_OTHER_PERIOD = re.compile(r"month|/ ?mo\b|year|annual|\bday|daily|week|minute|second", re.IGNORECASE)


class _Row(NamedTuple):
    """A row's cells, with its number in the file."""

    line: int
    cells: list[str]

    @property
    def is_data(self) -> bool:
        return any(map(_is_amount, self.cells)) and any(map(_is_name, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_prices(data: bytes, source: str) -> dict[str, Any]:
    """Return the request's `prices`, and its `currency` if the file names one."""
    text = csv_text(data, source)
    if re.match(r"(\s*(#.*|---)\n)*\s*(\{|prices:\s*\n|[\"']?[\w.:-]+[\"']?: +[0-9.]+\s*(#|\n|$))", text[:4096]):
        return _from_mapping(text, source)
    if re.match(r"\s*[\w.:-]+ *=", text) and not text.startswith("sep="):
        text = re.sub(r",(?= *[\w.:-]+ *=)", "\n", text)
    tables = ([_Row(*row) for row in csv_rows(text, delimiter, source)] for delimiter in f"{DELIMITERS}= ")
    rows = max(tables, key=lambda rows: sum(row.is_data for row in rows))
    return _Sheet([row for row in rows if not is_filler(row.cells)], source).fields()


def _from_mapping(text: str, source: str) -> dict[str, Any]:
    mapping, *others = read_documents(text, source)
    if others or not isinstance(mapping, dict):
        raise InputError("must be one mapping from names to prices.", object=source)
    fields = mapping if isinstance(mapping.get("prices"), dict) else {"prices": mapping}
    currency = {"currency": decode(fields["currency"], str, object=source)} if "currency" in fields else {}
    return {"prices": decode(fields["prices"], dict[str, Money], object=source)} | currency


class _Sheet:
    """The rows of a file of prices. The headings, if there are any, are the last row before the first price."""

    def __init__(self, rows: list[_Row], source: str) -> None:
        self._source = source
        # A row that names a type is no title, even if its price cannot be read.
        starts = (at for at, row in enumerate(rows) if row.is_data or any(map(type_named, row.cells[:3])))
        if (start := next(starts, None)) is None:
            problem = "has no prices. Each row needs an instance type or a node group, and its price an hour."
            raise InputError(problem, object=source)
        above = (row for row in reversed(rows[:start]) if sum(bool(cell.strip("-: ")) for cell in row.cells) > 1)
        self._headings = next(above, _Row(0, []))
        self._rows = [row for row in rows[start:] if row.cells != self._headings.cells]
        self._price = self._column("price", _PRICE_HEADINGS, [*map(_is_amount, self._sample())])
        self._name = self._column("name", _NAME_HEADINGS, [*map(_is_name, self._sample())])

    def fields(self) -> dict[str, Any]:
        heading = self._headings.cell(self._price)
        if _OTHER_PERIOD.search(heading):
            raise self._error(self._headings, f'"{shown(heading)}" is not a price an hour. A month has 730 hours.')
        cells = [row.cell(self._price).upper() for row in self._rows]
        numbers = [_number_in(cell) for cell in cells]
        marks = {mark for number in numbers if number and (mark := _decimal_mark(number))}
        prices: dict[str, float] = {}
        earlier: dict[str, float] = {}
        for row, number in zip(self._rows, numbers, strict=True):
            name = row.cell(self._name)
            if number is None and sum(map(bool, row.cells)) == 1 and " " in name and not re.search(r"[0-9]$", name):
                continue  # A note under the table.
            if not _is_name(name):
                raise self._error(row, f'"{shown(name)}" is not the name of an instance type or a node group.')
            if self._has_split_number(row):
                raise self._error(row, "has more cells than the other rows. Write a decimal point, as in 0.096.")
            prices[name] = price = self._amount(row, number, marks)
            if earlier.setdefault(name.lower(), price) != price:
                raise self._error(row, f"{name} has two prices, {earlier[name.lower()]:g} and {price:g}.")
        others = [cell for row in self._rows for cell in row.cells if cell in _CURRENCIES]
        signs = re.findall(_CURRENCY, " ".join([heading.upper(), *cells, *others]))
        # Several currencies are written with a dollar sign.
        found = sorted({_CURRENCIES[sign] for sign in signs if sign != "$"})
        if "$" in signs and found and not found[0].endswith("D"):
            found.append("USD")
        if len(found) > 1:
            raise InputError(f"has prices in {listed(found)}. Use one currency.", object=self._source)
        return {"prices": prices} | ({"currency": found[0]} if found else {})

    def _sample(self) -> list[str]:
        return next((row for row in self._rows if row.is_data), self._rows[0]).cells

    def _column(self, what: str, headings: Sequence[str], could_be: list[bool]) -> int:
        """Return the only column that could be the one, or else the only one whose heading says so."""
        columns = [column for column, could in enumerate(could_be) if could]
        if len(columns) == 1:
            return columns[0]
        for pattern in headings:
            named = [at for at in columns if re.search(pattern, self._headings.cell(at), re.IGNORECASE)]
            if len(named) == 1:
                return named[0]
        known = [column for column in columns if type_named(self._sample()[column].rpartition(":")[2])]
        if len(known) == 1:
            return known[0]
        if not columns:
            raise self._error(self._rows[0], f"has no {what}. Write a name and a number, as in m7i.large,0.096.")
        problem = f'several columns could be the {what}. Keep two columns, or give one the heading "{what}".'
        raise self._error(self._rows[0], problem)

    def _has_split_number(self, row: _Row) -> bool:
        """Return whether an unquoted decimal comma may have made two cells of the price."""
        return row.cell(self._price + 1).isdecimal() and not self._headings.cell(self._price + 1)

    def _amount(self, row: _Row, number: str | None, marks: set[str]) -> float:
        cell = row.cell(self._price)
        if number is None:
            problem = f'"{shown(cell)}" is not a price an hour.' if cell else "has no price. Give one, or drop the row."
            raise self._error(row, problem)
        mark = _decimal_mark(number) or (min(marks) if len(marks) == 1 else None)
        if mark is None and "," in number and _GROUPED.fullmatch(number):
            decimal, whole = number.replace(",", "."), number.replace(",", "")
            raise self._error(row, f'"{cell}" could be {decimal} or {whole}. Write it without the comma.')
        grouping = "." if mark == "," else ","
        try:
            return float(number.replace(grouping, "").replace(",", "."))
        except ValueError:
            raise self._error(row, f'"{shown(cell)}" is not a price an hour.') from None

    def _error(self, row: _Row, problem: str) -> InputError:
        return InputError(problem, object=self._source, field=f"line {row.line}")


def _number_in(cell: str) -> str | None:
    match = _AMOUNT.fullmatch(SPACED_THOUSANDS.sub("", cell.upper().lstrip("'")))
    return match["number"] if match else None


def _is_amount(cell: str) -> bool:
    return _number_in(cell) is not None


def _is_name(cell: str) -> bool:
    return bool(_NAME.fullmatch(cell)) and not _is_amount(cell) and cell not in _CURRENCIES


def _decimal_mark(number: str) -> str | None:
    """Return the decimal mark that a number shows by itself. In 1,234 the comma may be either kind."""
    marks = re.findall(r"[.,]", number)
    return marks[-1] if marks and not _GROUPED.fullmatch(number) else None
