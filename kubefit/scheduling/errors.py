"""Errors in what a user sent. A pod that does not fit is a result, never one of these."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, worded as ``Deployment shop/web: spec.replicas: must not be negative``."""

    def __init__(self, problem: str, *, object: str | None = None, field: str | None = None) -> None:
        super().__init__(": ".join(part for part in (object, field, problem) if part))
        self.problem = problem
        self.object = object
        self.field = field


class LimitExceeded(InputError):
    """Input that is well formed, but larger than a documented limit."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a suggestion to append to an error, with its leading space, or "" if no choice is close."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lowercase, n=1)
    return f' Did you mean "{by_lowercase[nearest[0]]}"?' if nearest else ""
