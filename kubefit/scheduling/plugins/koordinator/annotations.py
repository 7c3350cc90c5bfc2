"""Reads JSON annotations. Koordinator refuses no object for a bad one: it ignores it or leaves the pod pending."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.decoding import decode

T = TypeVar("T")


class Unreadable(NamedTuple):
    """The reason why an annotation could not be read."""

    problem: str

    def rejection(self, key: str, prefix: str) -> Rejection:
        """Return the rejection of a pod whose annotation `key` is unreadable."""
        cause = Cause("has a malformed annotation", f"Its annotation {key} cannot be read: {self.problem.rstrip('.')}.")
        return Rejection.final(f"{prefix}, err: {self.problem}", cause)


def read(text: str | None, view: type[T], default: T) -> T | Unreadable:
    """Decode an annotation, or return `default` if it is absent, empty or null."""
    try:
        data = msgspec.json.decode(text) if text else None
        return default if data is None else decode(data, view)
    except (msgspec.DecodeError, RecursionError, UnicodeError, InputError) as error:
        return Unreadable(str(error))


def read_or(text: str | None, view: type[T], default: T) -> T:
    """Decode an annotation, or return `default` if it is absent or cannot be read."""
    found = read(text, view, default)
    return default if isinstance(found, Unreadable) else found


def problem_in(text: str | None, view: Any) -> str | None:
    found = read(text, view, None)
    return found.problem if isinstance(found, Unreadable) else None


def warning(problems: Iterable[tuple[str, str | None]], consequence: str) -> str | None:
    """Return one warning for the (annotation key, problem) pairs that have a problem, or None."""
    said = [f"Its annotation {key} cannot be read: {problem.rstrip('.')}." for key, problem in problems if problem]
    return " ".join((*said, consequence)) if said else None


def written(value: Any) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()
