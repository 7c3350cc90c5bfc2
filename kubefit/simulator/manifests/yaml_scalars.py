"""Reads YAML scalars as kubectl does: as YAML 1.1 with Go's number syntax, converted to JSON."""

import base64
import math
import re

from kubefit.scheduling.errors import InputError

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.capitalize(), word.upper())
}
_NUMBER_STARTS = frozenset("+-.0123456789")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TAG_PREFIX = "tag:yaml.org,2002:"
_TAG_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def plain(text: str) -> Scalar:
    """Return the value of a scalar that has neither quotes nor a tag."""
    if not text or text in _WORDS:
        return _WORDS.get(text)
    return _number(text) if text[0] in _NUMBER_STARTS else text


def tagged(text: str, tag: str) -> Scalar:
    """Return the value of a scalar with an explicit tag. It stays a string if kubectl does not know the tag."""
    name = tag.removeprefix(_TAG_PREFIX)
    if name == "binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise InputError("a !!binary value must be base64.") from None
    if name not in _TAG_TYPES:
        return text
    value = plain(text)
    if type(value) not in _TAG_TYPES[name]:
        raise InputError(f'"{text[:40]}" is not a !!{name}.')
    return value


def as_key(value: object) -> str:
    """Convert a mapping key to a string, as JSON requires: ``on`` becomes "true" and ``0x10`` becomes "16"."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return str(value)
    raise InputError("a key must be a string, a number or a boolean.")


def whole_as_int(number: float) -> int | float:
    """Convert a whole float to an int, as kubectl does, so that 3.0 and 1e3 are valid replica counts."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _number(text: str) -> Scalar:
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if found["octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return whole_as_int(number)
    if _NOT_FINITE.fullmatch(text):
        raise InputError(f'Kubernetes has no number {text}. Write "{text}" if it is text.')
    return text
