"""Defines the form's field types. Each parses a request's value from what was typed, and writes it back as text."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from api import notation, reading
from api.fields import Style, gates_as_text
from scheduling.errors import InputError
from scheduling.text import number
from simulator.manifests.yaml_documents import write_yaml

Parts = list[tuple[str, bytes]]
"""The texts and files sent under one form name, each with the name that errors call it by."""

MOST_SHOWN_BYTES = 1 << 19
"""The longest text shown in a box. A browser is slow to edit a longer one."""


class TooLong(Exception):
    """Raised when a value is too long to show in its text box."""


@dataclass(frozen=True)
class Field:
    """A form field for one word or name, and the base of the other field types."""

    path: str
    """Where its value goes in the request, or in the row: `resources.cpu`."""
    label: str
    hint: str = ""
    placeholder: str = ""
    alias: str = ""
    """Its name in the form, where two fields share a path."""
    wide: bool = False

    widget = "text"

    @property
    def name(self) -> str:
        return self.alias or self.path

    def read(self, parts: Parts) -> Any:
        return parts[-1][1].decode(errors="replace").strip()

    def write(self, value: Any) -> list[str]:
        return [str(value)]


class Number(Field):
    """A field for an integer or a decimal number."""

    widget = "number"

    def read(self, parts: Parts) -> int | float:
        text = super().read(parts)
        if not re.fullmatch(r"-?([0-9]{1,19}|[0-9]{0,18}\.[0-9]+)(e-[0-9]{1,2})?", text):
            raise InputError(f'"{text[:60]}" is not a number.')
        return float(text) if "." in text or "e" in text else int(text)


class Names(Field):
    """A field for a list of names, separated by commas or spaces."""

    def read(self, parts: Parts) -> list[str]:
        return super().read(parts).replace(",", " ").split()  # type: ignore[no-any-return]

    def write(self, value: Sequence[str]) -> list[str]:
        return [value if isinstance(value, str) else ", ".join(value)]


@dataclass(frozen=True)
class Pairs(Field):
    """A field for `key=value` pairs, separated by commas."""

    besides: tuple[str, ...] = ()
    """Keys that have fields of their own."""

    def read(self, parts: Parts) -> Any:
        return notation.selector([super().read(parts).rstrip(",")])

    def write(self, value: dict[str, Any]) -> list[str]:
        return [", ".join(f"{key}={text}" for key, text in value.items() if key not in self.besides)]


class Shares(Field):
    """A field for utilisation by resource, such as `cpu=80%`."""

    def read(self, parts: Parts) -> dict[str, float]:
        return notation.utilization([super().read(parts)])

    def write(self, value: dict[str, float]) -> list[str]:
        return [", ".join(f"{resource}={number(share * 100)}%" for resource, share in value.items())]


class Growth(Field):
    """A field for a factor such as `1.3`, which may be written as `30%`."""

    def read(self, parts: Parts) -> float:
        return notation.growth(super().read(parts))


class Gates(Field):
    """A field for feature gates, each written as `NAME=true` or `NAME=false`."""

    def read(self, parts: Parts) -> dict[str, bool]:
        return notation.feature_gates([super().read(parts)])

    def write(self, value: dict[str, bool]) -> list[str]:
        return [gates_as_text(value)]


class Taints(Names):
    """A field for a list of taints, each written as `KEY=VALUE:EFFECT`."""

    def read(self, parts: Parts) -> list[Any]:
        taints = []
        for text in super().read(parts):
            if not (taint := notation.TAINT.fullmatch(text)):
                raise InputError(f'"{text[:60]}" is not KEY=VALUE:EFFECT.')
            taints.append(taint.groupdict(default=""))
        return taints

    def write(self, value: Sequence[Any]) -> list[str]:
        return super().write([f"{taint['key']}={taint.get('value') or ''}:{taint['effect']}" for taint in value])


@dataclass(frozen=True)
class Choice(Field):
    """A drop-down list. Its first option leaves the field out of the request."""

    options: Callable[[], Iterable[tuple[str, str]]] = tuple

    widget = "select"

    def write(self, value: Any) -> list[str]:
        return [value] if any(value == option for option, _ in self.options()) else []


class Switch(Choice):
    """A choice between yes and no."""

    def read(self, parts: Parts) -> bool:
        return bool(super().read(parts) == "true")

    def write(self, value: Any) -> list[str]:
        return ["true"] if value else []


class Presets(Choice):
    """A set of checkboxes for the scheduler presets to compare. Each preset is labelled with its own name."""

    widget = "checkboxes"

    def read(self, parts: Parts) -> dict[str, str]:
        names = [data.decode(errors="replace") for _, data in parts]
        return {name: name for name in names}

    def write(self, value: dict[str, Any]) -> list[str]:
        return [label for label, scheduler in value.items() if scheduler == label]


class Manifests(Field):
    """A text box for Kubernetes objects."""

    widget = "code"
    style = Style.MANIFESTS

    def read(self, parts: Parts) -> Any:
        return reading.read_value(self.path, self.style, parts)

    def write(self, value: Any) -> list[str]:
        if isinstance(value, str):
            return [value]
        if len(msgspec.json.encode(value)) > MOST_SHOWN_BYTES:
            raise TooLong
        return [b"---\n".join(map(write_yaml, value)).decode()]


class Document(Manifests):
    """A text box for one value in JSON or YAML."""

    style = Style.DOCUMENT

    def write(self, value: Any) -> list[str]:
        return super().write([value])


class Descriptions(Manifests):
    """A text box for the descriptions of workload kinds."""

    style = Style.OBJECTS

    def write(self, value: Any) -> list[str]:
        return super().write([value] if isinstance(value, dict) else value)


class Prices(Field):
    """A text box for a table of prices. Its value is several fields of the request, since it may name a currency."""

    widget = "code"

    def read(self, parts: Parts) -> dict[str, Any]:
        return reading.price_fields(parts)

    def write(self, value: dict[str, float]) -> list[str]:
        return ["".join(f"{name},{price}\n" for name, price in value.items())]


class Configuration(Document):
    """A text box for a KubeSchedulerConfiguration."""

    def write(self, value: Any) -> list[str]:
        if isinstance(value, str):
            return [value] if ":" in value else []
        return super().write(value)


class LabelledConfigurations(Document):
    """A text box for a mapping from labels to KubeSchedulerConfigurations."""

    def write(self, value: dict[str, Any]) -> list[str]:
        own = {label: scheduler for label, scheduler in value.items() if scheduler != label}
        return super().write(own) if own else [""]


@dataclass(frozen=True)
class Rows:
    """A repeatable row of fields for a list of objects, such as the node groups."""

    path: str
    noun: str
    fields: Sequence[Field]
    more: Sequence[Field] = ()
    """The fields that are collapsed until the user opens them."""
    more_title: str = ""


@dataclass(frozen=True)
class Section:
    """A part of a form, with a title. The fields in `more` are collapsed at first."""

    title: str
    fields: Sequence[Field] = ()
    hint: str = ""
    rows: Rows | None = None
    more: Sequence[Field] = ()
    more_title: str = ""
