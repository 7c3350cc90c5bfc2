"""The functions that Kubernetes adds to CEL for quantities and versions.

The library takes no types of ours, so such a value is a map from a tag to its canonical text. As in Kubernetes, `==`
then compares values, and `<` does not compile. A function raises ValueError with Kubernetes' own message.
"""

import re
from collections.abc import Callable
from typing import Any

from kubefit.scheduling.objects.quantity import MAX_AMOUNT, parse_quantity

Tagged = dict[int, str]

_QUANTITY, _SEMVER = range(2)
_TYPE_NAMES = {_QUANTITY: "kubernetes.Quantity", _SEMVER: "kubernetes.Semver"}
_NUMBER = r"(0|[1-9][0-9]{0,18})"
_VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
_NOT_A_QUANTITY = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"


def tagged_quantity(milli: int) -> Tagged:
    return {_QUANTITY: str(milli)}


def quantity(text: str) -> Tagged:
    try:
        milli = parse_quantity(text.removeprefix("-")).milli
    except ValueError:
        raise ValueError(_NOT_A_QUANTITY) from None
    return tagged_quantity(-milli if text.startswith("-") else milli)


def semver(text: str, normalize: bool = False) -> Tagged:
    if normalize and (loose := re.fullmatch(r"v?([0-9]{1,19}(?:\.[0-9]{1,19}){0,2})([-+].*)?", text)):
        numbers = [*loose[1].split("."), "0", "0"][:3]
        text = ".".join(str(int(number)) for number in numbers) + (loose[2] or "")
    if not _VERSION.fullmatch(text):
        raise ValueError("No Major.Minor.Patch elements found" if text.count(".") < 2 else f"invalid version {text!r}")
    return {_SEMVER: text.partition("+")[0]}


def _parses(parse: Callable[..., Tagged]) -> Callable[..., bool]:
    def check(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return check


def _text(value: Tagged, tag: int) -> str:
    if tag not in value:
        raise ValueError("no such overload")
    return value[tag]


def _milli(value: Tagged | int) -> int:
    return value * 1000 if isinstance(value, int) else int(_text(value, _QUANTITY))


def _precedence(value: Tagged) -> tuple[Any, ...]:
    """Return a version's numbers, and then what orders it among its pre-releases."""
    numbers, _, pre_release = _text(value, _SEMVER).partition("-")
    labels = [(0, int(label), "") if label.isdigit() else (1, 0, label) for label in pre_release.split(".")]
    return *map(int, numbers.split(".")), not pre_release, labels


def _compare(left: Tagged, right: Tagged) -> int:
    key: Callable[[Tagged], Any] = _milli if _QUANTITY in left else _precedence
    return int(key(left) > key(right)) - int(key(left) < key(right))


def _is_integer(value: Tagged) -> bool:
    return _milli(value) % 1000 == 0 and abs(_milli(value)) <= MAX_AMOUNT * 1000


def _as_integer(value: Tagged) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert value to integer")
    return _milli(value) // 1000


def _refusing(name: str, left_type: str) -> Callable[[Any, Tagged], None]:
    def refuse(left: Any, right: Tagged) -> None:
        raise ValueError(f"no such overload: {name}({left_type}, {_TYPE_NAMES.get(next(iter(right), -1), 'map')})")

    return refuse


# Each function's name, then for each overload its signature and code. A leading dot marks a method.
FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "quantity": {"string -> tagged": quantity},
    "isQuantity": {"string -> bool": _parses(quantity)},
    "sign": {"tagged -> int": lambda value: (_milli(value) > 0) - (_milli(value) < 0)},
    "semver": dict.fromkeys(("string -> tagged", "string bool -> tagged"), semver),
    "isSemver": dict.fromkeys(("string -> bool", "string bool -> bool"), _parses(semver)),
    ".compareTo": {"tagged tagged -> int": _compare},
    ".isGreaterThan": {"tagged tagged -> bool": lambda left, right: _compare(left, right) > 0},
    ".isLessThan": {"tagged tagged -> bool": lambda left, right: _compare(left, right) < 0},
    ".add": dict.fromkeys(
        ("tagged tagged -> tagged", "tagged int -> tagged"), lambda a, b: tagged_quantity(_milli(a) + _milli(b))
    ),
    ".sub": dict.fromkeys(
        ("tagged tagged -> tagged", "tagged int -> tagged"), lambda a, b: tagged_quantity(_milli(a) - _milli(b))
    ),
    ".isInteger": {"tagged -> bool": _is_integer},
    ".asInteger": {"tagged -> int": _as_integer},
    ".asApproximateFloat": {"tagged -> double": lambda value: _milli(value) / 1000},
    ".major": {"tagged -> int": lambda value: _precedence(value)[0]},
    ".minor": {"tagged -> int": lambda value: _precedence(value)[1]},
    ".patch": {"tagged -> int": lambda value: _precedence(value)[2]},
}
for _name, _result in (("compareTo", "int"), ("isGreaterThan", "bool"), ("isLessThan", "bool")):
    for _type in ("string", "int", "bool"):  # An attribute's type is known only when the selector runs.
        FUNCTIONS[f".{_name}"][f"{_type} tagged -> {_result}"] = _refusing(_name, _type)
