"""The API server's field errors, and the rules for names, labels and numbers that all kinds share."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kubefit.scheduling.objects.kinds import LABEL, SUBDOMAIN
from kubefit.scheduling.objects.selectors import LabelSelector

_MOST_PROBLEMS = 20
_NAME_PART = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.]*+(?<![-_.])")
_ENDS = "and must start and end with an alphanumeric character"
_LABEL_RULE = (
    f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', {_ENDS} "
    "(e.g. 'my-name',  or '123-abc', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?')"
)
_SUBDOMAIN_RULE = (
    f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', {_ENDS} "
    "(e.g. 'example.com', regex used for validation is "
    r"'[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
)
_KEY_RULE = (
    f"name part must consist of alphanumeric characters, '-', '_' or '.', {_ENDS} (e.g. 'MyName',  or 'my.name',  "
    "or '123-abc', regex used for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')"
)
_VALUE_RULE = (
    f"a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', {_ENDS} "
    "(e.g. 'MyValue',  or 'my_value',  or '12345', regex used for validation is "
    "'(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')"
)


class Problem(NamedTuple):
    """One field error."""

    field: str
    text: str
    in_sketches: bool = False
    """Whether hand-written manifests often have it, so that it only gets a warning."""

    @property
    def is_omission(self) -> bool:
        return self.text.startswith("Required value")

    def excused(self) -> "Problem":
        return self._replace(in_sketches=True)


Problems = Iterator[Problem]


def joined(problems: Iterable[Problem]) -> str:
    texts = list(dict.fromkeys(f"{problem.field}: {problem.text}" for problem in problems))[:_MOST_PROBLEMS]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def quoted(value: object) -> str:
    value = value[:300] if isinstance(value, str) else value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def invalid_value(field: str, value: object, detail: str) -> Problem:
    return Problem(field, f"Invalid value: {quoted(value)}: {detail}")


def required(field: str, detail: str = "") -> Problem:
    return Problem(field, f"Required value: {detail}" if detail else "Required value")


def forbidden(field: str, detail: str) -> Problem:
    return Problem(field, f"Forbidden: {detail}")


def duplicate(field: str, value: object) -> Problem:
    return Problem(field, f"Duplicate value: {quoted(value)}")


def unsupported(field: str, value: str, *choices: str) -> Problems:
    """Yield a problem if a value was given and is none of the choices."""
    if value and value not in choices:
        yield Problem(field, f"Unsupported value: {quoted(value)}: supported values: {', '.join(map(quoted, choices))}")


def negatives(path: str, **values: int | None) -> Problems:
    for name, value in values.items():
        if value is not None and value < 0:
            yield invalid_value(f"{path}.{name}", value, "must be greater than or equal to 0")


def dns_label_problems(field: str, name: str) -> Problems:
    if len(name) > LABEL.longest:
        yield invalid_value(field, name, "must be no more than 63 characters")
    if not LABEL.pattern.fullmatch(name):
        yield invalid_value(field, name, "must not contain dots" if SUBDOMAIN.pattern.fullmatch(name) else _LABEL_RULE)


def subdomain_problems(field: str, name: str) -> Problems:
    if len(name) > SUBDOMAIN.longest:
        yield invalid_value(field, name, "must be no more than 253 characters")
    if name and not SUBDOMAIN.pattern.fullmatch(name):
        yield invalid_value(field, name, _SUBDOMAIN_RULE)


def key_problems(field: str, key: str) -> Problems:
    """Yield the problems of a qualified name, such as a label's key."""
    prefix, slash, name = key.rpartition("/")
    if slash and not prefix:
        yield invalid_value(field, key, "prefix part must be non-empty")
    elif slash and (len(prefix) > SUBDOMAIN.longest or not SUBDOMAIN.pattern.fullmatch(prefix)):
        yield invalid_value(field, key, f"prefix part {_SUBDOMAIN_RULE}")
    if not name:
        yield invalid_value(field, key, "name part must be non-empty")
    elif len(name) > LABEL.longest:
        yield invalid_value(field, key, "name part must be no more than 63 characters")
    if not _NAME_PART.fullmatch(name):
        yield invalid_value(field, key, _KEY_RULE)


def value_problems(field: str, value: str) -> Problems:
    """Yield the problems of a label's value."""
    if len(value) > LABEL.longest:
        yield invalid_value(field, value, "must be no more than 63 characters")
    if value and not _NAME_PART.fullmatch(value):
        yield invalid_value(field, value, _VALUE_RULE)


def labels_problems(labels: Mapping[str, str], field: str) -> Problems:
    for key, value in sorted(labels.items()):
        yield from key_problems(field, key)
        yield from value_problems(field, value)


def selector_problems(selector: LabelSelector | None, path: str) -> Problems:
    if selector is None:
        return
    yield from labels_problems(selector.match_labels, f"{path}.matchLabels")
    for index, rule in enumerate(selector.match_expressions):
        field = f"{path}.matchExpressions[{index}]"
        if rule.operator in ("Gt", "Lt"):
            yield invalid_value(f"{field}.operator", rule.operator, "not a valid selector operator")
        yield from key_problems(f"{field}.key", rule.key)
        for position, value in enumerate(rule.values):
            yield from value_problems(f"{field}.values[{position}]", value)


def port_problems(field: str, port: int | str) -> Problems:
    """Yield the problems of a port's number or name."""
    if isinstance(port, int):
        if not 1 <= port <= 65535:
            yield invalid_value(field, port, "must be between 1 and 65535, inclusive")
        return
    for is_broken, rule in (
        (len(port) > 15, "must be no more than 15 characters"),
        (
            not re.fullmatch("[-a-z0-9]+", port),
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ),
        (not re.search("[a-z]", port), "must contain at least one letter (a-z)"),
        ("--" in port, "must not contain consecutive hyphens"),
        (port != port.strip("-"), "must not begin or end with a hyphen"),
    ):
        if is_broken:
            yield invalid_value(field, port, rule)


def percentage_problems(field: str, value: int | str | None) -> Problems:
    if isinstance(value, str) and int(value[:-1]) > 100:
        yield invalid_value(field, value, "must not be greater than 100%")
