"""Bounds the work of one evaluation of a CEL expression, before it is run.

The library limits loops and nesting, but not the size of values, which a short expression can double thirty times.
So every value gets an upper bound on its size, in characters or items, and the work is the sum of those sizes.
"""

import math
import re
from collections.abc import Iterator, Mapping

from kubefit.scheduling.plugins.dynamic_resources.cel.functions import FUNCTIONS
from kubefit.scheduling.plugins.dynamic_resources.cel.tokens import is_string

MAX_COST = 1_000_000

_CLOSING = {"(": ")", "[": "]", "{": "}"}
_TESTS = ("all", "exists", "exists_one", "existsOne")
_LOOPS = (*_TESTS, "filter", "map", "sortBy", "transformList", "transformMap", "transformMapEntry")
_ONCE = ("optMap", "optFlatMap")
_MULTIPLYING = ("replace", "join", "format", "distinct", "matches", "find")
_SEARCHES = ("contains", "indexOf", "lastIndexOf", "split")
_SMALL = ("size", "has", "hasValue", "startsWith", "endsWith", "matches", "compareTo", "isLessThan", "isGreaterThan")
_DEVICE_SIZE = 64
"""The API's limit on the length of an attribute's value. A device has fewer attributes than that."""
_LONGEST_NUMBER = 1400
"""How long `format` can make one number."""
_CALL_INTO_PYTHON = 300
_REGEX_INSTRUCTION = 20
_INSTRUCTIONS_OF_A_UNICODE_CLASS = 1500
_MOST_REPEATS = 1000
"""RE2's limit, which holds for the product of nested counts too."""
_MOST_COMPUTED_KEYS = 6

_Group = tuple[str, list[list["str | _Group"]]]
"""An opening bracket, with the items between the commas inside it."""


def cost_of(tokens: list[str]) -> int:
    """Return the bound for an expression that compiles."""
    _, work = _weigh([item for part in _parts(iter(tokens), "") for item in part], {"device": _DEVICE_SIZE})
    return work


def has_large_types(tokens: list[str]) -> bool:
    """Return whether compiling could exhaust memory. Each map such as `{x: x}` can double the size of a type."""
    keys = (tokens[index + 1 : index + 3] for index, token in enumerate(tokens) if token == "{")
    return sum(key[1:] != [":"] or not (is_string(key[0]) or key[0].isdigit()) for key in keys) > _MOST_COMPUTED_KEYS


def _parts(tokens: Iterator[str], closing: str) -> list[list[str | _Group]]:
    parts: list[list[str | _Group]] = [[]]
    for token in tokens:
        if token == closing:
            break
        if token == ",":
            parts.append([])
        else:
            parts[-1].append((token, _parts(tokens, _CLOSING[token])) if token in _CLOSING else token)
    return parts


def _weigh(items: list[str | _Group], variables: Mapping[str, int]) -> tuple[int, int]:
    """Return the size of the result and the work. An operator's result is no larger than its operands together."""
    earlier = operand = work = 0
    previous = ""
    for item in items:
        if isinstance(item, tuple):
            bracket, parts = item
            if bracket == "(" and previous.isidentifier():
                operand, inner = _weigh_call(previous, operand, parts, variables)
            else:
                size, inner = _weigh_all(parts, variables)
                operand = operand if bracket == "[" and operand else size  # An item is no larger than its list.
            operand = min(operand, MAX_COST + 1)  # Otherwise the bound itself could get millions of digits.
            work += inner + operand
        elif item == "." or (previous == "." and item not in variables):
            previous = "." if item == "?" else item
            continue
        elif item != "in" and (item[-1].isalnum() or item[-1] in "_'\""):
            operand += variables.get(item, len(item))
        else:
            earlier, operand = earlier + operand, 0
        previous = item if isinstance(item, str) and item != "in" else ""
    return earlier + operand, work + earlier + operand


def _weigh_all(parts: list[list[str | _Group]], variables: Mapping[str, int]) -> tuple[int, int]:
    weights = [_weigh(part, variables) for part in parts]
    return 1 + sum(size for size, _ in weights), sum(work for _, work in weights)


def _weigh_call(
    name: str, receiver: int, arguments: list[list[str | _Group]], variables: Mapping[str, int]
) -> tuple[int, int]:
    if name == "bind" and len(arguments) == 3:
        value, work = _weigh(arguments[1], variables)
        size, inner = _weigh(arguments[2], {**variables, _variable(arguments[0]): value})
        return size, work + inner
    if name in _LOOPS or name in _ONCE:
        names = map(_variable, arguments[:-1])
        size, work = _weigh_all(arguments, {**variables, **dict.fromkeys(names, receiver)})
        times = 1 if name in _ONCE else receiver
        return (1 if name in _TESTS else receiver if name == "filter" else times * size), times * work
    size, work = _weigh_all(arguments, variables)
    if name in FUNCTIONS or f".{name}" in FUNCTIONS or name == "find":
        work += _CALL_INTO_PYTHON
    if name in ("matches", "find"):
        work += _weigh_pattern(arguments[-1])
    if name in _SEARCHES:
        work += receiver * size
    if name == "quote":
        size *= 2
    elif name in _MULTIPLYING:
        size = (receiver + 1) * {"format": _LONGEST_NUMBER + size, "distinct": receiver}.get(name, size)
    elif name in ("contains", "equivalent", "intersects") and len(arguments) == 2:
        size *= size
    else:
        size += receiver
    return 1 if name in _SMALL else size, work + size


def _variable(argument: list[str | _Group]) -> str:
    """Return the name that a macro's argument declares. The parser allows parentheses around it."""
    match argument:
        case [("(", [inner])]:
            return _variable(inner)
        case [str(name)] | [".", str(name)]:
            return name
    return ""


def _weigh_pattern(argument: list[str | _Group]) -> int:
    """Return the work of compiling a regular expression, which the library does at every call."""
    pattern = argument[0] if len(argument) == 1 else None
    # One that is computed, or that has characters by their codes, could be anything.
    if not isinstance(pattern, str) or not is_string(pattern) or re.search(r"\\[xXuU0-7]", pattern):
        return MAX_COST
    counts = [int(count[:4]) + 1 for count in re.findall(r"(?<=[{,])\d+", pattern)]
    # Counts multiply only where a group is repeated.
    of_groups = [int(count[:4]) + 1 for count in re.findall(r"\)\{(?:\d+,(?=\d))?(\d+)", pattern)]
    repeats = max(counts, default=1) * math.prod(of_groups)
    instructions = len(pattern) + _INSTRUCTIONS_OF_A_UNICODE_CLASS * len(re.findall(r"\\[pP]", pattern))
    return _REGEX_INSTRUCTION * instructions * min(repeats, _MOST_REPEATS)
