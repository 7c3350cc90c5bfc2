"""JSON in annotations. Koordinator never refuses an object over one: it ignores it, or leaves the pod unplaced."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import msgspec

from scheduling.errors import InputError
from scheduling.framework import Cause, Rejection
from scheduling.objects.decoding import decode

T = TypeVar("T")


class Unreadable(NamedTuple):
    problem: str

    def rejection(self, key: str, prefix: str) -> Rejection:
        """For a pod that asks for something in this annotation."""
        cause = Cause("has a malformed annotation", f"Its annotation {key} cannot be read: {self.problem.rstrip('.')}.")
        return Rejection.final(f"{prefix}, err: {self.problem}", cause)


def read(text: str | None, view: type[T], default: T) -> T | Unreadable:
    """`default` stands for an annotation that is absent, empty or null."""
    try:
        data = msgspec.json.decode(text) if text else None
        return default if data is None else decode(data, view)
    except (msgspec.DecodeError, RecursionError, UnicodeError, InputError) as error:
        return Unreadable(str(error))


def read_or(text: str | None, view: type[T], default: T) -> T:
    """For an annotation that counts as absent if it cannot be read."""
    found = read(text, view, default)
    return default if isinstance(found, Unreadable) else found


def problem_in(text: str | None, view: Any) -> str | None:
    found = read(text, view, None)
    return found.problem if isinstance(found, Unreadable) else None


def warning(problems: Iterable[tuple[str, str | None]], consequence: str) -> str | None:
    """Of the annotations, by key, that have a problem."""
    said = [f"Its annotation {key} cannot be read: {problem.rstrip('.')}." for key, problem in problems if problem]
    return " ".join((*said, consequence)) if said else None


def written(value: Any) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()
