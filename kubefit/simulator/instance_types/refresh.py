"""Writes the user's own copy of a provider's table, with the types and prices of its exports."""

import csv
import math
import os
import tempfile
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.simulator.instance_types.catalogue import (
    Dates,
    catalogue_of,
    own_folder,
    price_column,
    read_table,
    rows_in,
)
from kubefit.simulator.instance_types.exports import PriceRow, ShapeRow
from kubefit.simulator.instance_types.providers import Provider


class Refreshed(NamedTuple):
    """What a refresh did to one provider's table."""

    path: Path
    shapes: int
    new_types: int
    prices: dict[str, int]
    """By region whose prices were replaced, how many types have one now."""


def refresh(provider: Provider, exported: Sequence[ShapeRow | PriceRow], day: date) -> Refreshed:
    """Add or update the exported types, and replace all prices of the exported regions, so that one date holds."""
    old = catalogue_of(provider)
    rows: dict[str, dict[str, Any]] = {row["name"].lower(): row for row in rows_in(old.path)}
    shapes = {str(row.columns["name"]).lower(): row for row in exported if isinstance(row, ShapeRow)}
    for name, shape in shapes.items():
        rows[name] = rows.get(name, shape.guesses) | shape.columns
    by_region: dict[str, dict[str, float]] = {}
    for price in (row for row in exported if isinstance(row, PriceRow)):
        name = str(price.name).lower()
        if name in rows and 0 < price.amount < math.inf and provider.is_region(str(price.region)):
            known = by_region.setdefault(price.region, {})
            # Where a type has several meters, the dearer ones include a licence.
            known[name] = min(price.amount, known.get(name, math.inf))
    if not shapes and not by_region:
        raise InputError(f"None of the prices is for a known type and region of {provider.name}.")
    for region, prices in by_region.items():
        for name, row in rows.items():
            row[price_column(provider, region)] = prices.get(name, "")
    dates = Dates(day if shapes else old.dates.shapes, old.dates.prices | dict.fromkeys(by_region, day))
    path = _write(provider, list(rows.values()), dates)
    counts = {region: len(prices) for region, prices in by_region.items()}
    return Refreshed(path, len(shapes), len(rows) - len(old.types), counts)


def _write(provider: Provider, rows: list[dict[str, Any]], dates: Dates) -> Path:
    """Replace the user's copy, but only with one that can be read."""
    folder = own_folder()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        table = Path(scratch, f"{provider.name}.csv")
        with table.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
            writer.writeheader()
            writer.writerows(rows)
        table.with_suffix(".json").write_bytes(msgspec.json.encode(dates))
        try:
            read_table(provider, table)
        except msgspec.ValidationError as error:
            raise InputError(f"The export does not describe instance types ({error}). Nothing was changed.") from None
        # The table goes last, since its time of change makes a running service read both files again.
        for written in (table.with_suffix(".json"), table):
            os.replace(written, folder / written.name)
    return folder / table.name
