"""A remark about one object, as reports list them under `warnings` and `unmodelled`."""

from collections.abc import Iterable
from typing import NamedTuple


class Note(NamedTuple):
    object: str
    message: str


def as_json(notes: Iterable[Note]) -> list[dict[str, str]]:
    return [note._asdict() for note in dict.fromkeys(notes)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
