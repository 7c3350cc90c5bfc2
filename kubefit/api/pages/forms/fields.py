"""Defines the form fields of one line. Each parses a request's value from what was typed, and writes it as text."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from django import forms

from kubefit.api import notation
from kubefit.api.fields import gates_as_text
from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.scheduling.text import number, shown

Options = Callable[[], Iterable[tuple[str, str]]]

_RESOURCES = ("cpu", "memory", "pods", "ephemeral-storage")
_IN_BYTES = ("memory", "ephemeral-storage")
_LEAST_BYTES = 1 << 20


class Field(forms.Field):
    """A field for one word or name, and the base of the other fields.

    `path` is where its value goes in the request, or in the row: `resources.cpu`. Where two fields share a path, one
    has an `alias` for its name in the form.
    """

    layout = "text"
    """How pages/parts/field.html draws it."""

    def __init__(
        self, path: str, label: str, hint: str = "", placeholder: str = "", *, alias: str = "", wide: bool = False
    ) -> None:
        self.path, self.name, self.placeholder, self.wide = path, alias or path, placeholder, wide
        super().__init__(required=False, label=label, help_text=hint, template_name="pages/parts/field.html")

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"placeholder": self.placeholder or False, "autocapitalize": "off", "spellcheck": "false"}

    def to_python(self, value: Any) -> Any:
        value = value.strip() if isinstance(value, str) else value
        try:
            return self.parse(value) if value else None
        except InputError as error:
            raise forms.ValidationError(self.complaint(error)) from None

    def complaint(self, error: InputError) -> str:
        return f"{self.label}: {error.problem}"

    def parse(self, text: Any) -> Any:
        """Return the request's value for what was entered, or raise InputError."""
        return text

    def entered(self, value: Any) -> Any:
        """Return what a user would enter for this value of a request."""
        return str(value)


class Number(Field):
    """A field for an integer or a decimal number."""

    layout = "number"

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return super().widget_attrs(widget) | {"inputmode": "decimal"}

    def parse(self, text: str) -> int | float:
        if not re.fullmatch(r"-?([0-9]{1,19}|[0-9]{0,18}\.[0-9]+)(e-[0-9]{1,2})?", text):
            raise InputError(f'"{text[:60]}" is not a number.')
        return float(text) if "." in text or "e" in text else int(text)


class NodeCount(Number):
    """A field for the number of nodes to add."""

    def parse(self, text: str) -> int | float:
        if (count := super().parse(text)) == 0:
            raise InputError("0 would add no node. Give 1 or more.")
        return count


class Amount(Field):
    """A field for a quantity of the resource that its path ends in."""

    def parse(self, text: str) -> str:
        _check_amount(self.path.rpartition(".")[2], text)
        return text


class Names(Field):
    """A field for a list of names, separated by commas or spaces."""

    def parse(self, text: str) -> list[Any]:
        return text.replace(",", " ").split()

    def entered(self, value: Sequence[Any]) -> str:
        return value if isinstance(value, str) else ", ".join(value)


class Taints(Names):
    """A field for a list of taints, each written as `KEY=VALUE:EFFECT`."""

    def parse(self, text: str) -> list[Any]:
        taints = []
        for word in super().parse(text):
            if not (taint := notation.TAINT.fullmatch(word)):
                raise InputError(f'"{word[:60]}" is not KEY=VALUE:EFFECT.')
            taints.append(taint.groupdict(default=""))
        return taints

    def entered(self, value: Sequence[Any]) -> str:
        return ", ".join(f"{taint['key']}={taint.get('value') or ''}:{taint['effect']}" for taint in value)


class Pairs(Field):
    """A field for `key=value` pairs, separated by commas."""

    def parse(self, text: str) -> dict[str, str]:
        return notation.selector([text.rstrip(",")])

    def entered(self, value: dict[str, Any]) -> str:
        return ", ".join(f"{key}={text}" for key, text in value.items())


class Resources(Pairs):
    """A field for quantities by resource, such as `cpu=8, memory=32Gi`."""

    def parse(self, text: str) -> dict[str, str]:
        amounts = super().parse(text)
        for resource, amount in amounts.items():
            if resource not in _RESOURCES and not re.search("/|^(hugepages|attachable-volumes)-", resource):
                meant = ' Did you mean "nvidia.com/gpu"?' if "gpu" in resource else did_you_mean(resource, _RESOURCES)
                rule = f" Use {', '.join(_RESOURCES)}, or a name with a domain, such as nvidia.com/gpu."
                raise InputError(f'"{shown(resource)}" is not a resource.{meant or rule}')
            _check_amount(resource, amount)
        return amounts


class OtherResources(Resources):
    """A field for the resources besides CPU and memory, where those two have fields of their own."""

    def entered(self, value: dict[str, Any]) -> str:
        return super().entered({key: amount for key, amount in value.items() if key not in ("cpu", "memory")})


def _check_amount(resource: str, text: str) -> None:
    """Refuse what is no quantity, and an amount that Kubernetes would take but whose unit is surely wrong."""
    try:
        milli = parse_quantity(text).milli
    except ValueError as error:
        raise InputError(str(error)) from None
    if resource in _IN_BYTES and (bare := re.fullmatch("([0-9.]+)(m?)", text)) and 0 < milli < _LEAST_BYTES * 1000:
        meant = bare[1] + ("Mi" if bare[2] or milli > 1024 * 1000 else "Gi")
        raise InputError(f'"{text}" is {milli / 1000:g} bytes of {resource}. Did you mean "{meant}"?')
    if resource == "cpu" and re.search("[kKMGT]i?$", text):
        raise InputError(f'"{text}" is a size in bytes. Give cpu in cores, such as 2 or 500m.')


class Shares(Field):
    """A field for utilisation by resource, such as `cpu=80%`."""

    def parse(self, text: str) -> dict[str, float]:
        return notation.utilization([text])

    def entered(self, value: dict[str, float]) -> str:
        return ", ".join(f"{resource}={number(share * 100)}%" for resource, share in value.items())


class Growth(Field):
    """A field for a factor such as `1.3`, which may be written as `30%`."""

    def parse(self, text: str) -> float:
        return notation.growth(text)


class Gates(Field):
    """A field for feature gates, each written as `NAME=true` or `NAME=false`."""

    def parse(self, text: str) -> dict[str, bool]:
        return notation.feature_gates([text])

    def entered(self, value: dict[str, bool]) -> str:
        return gates_as_text(value)


class _Select(forms.Select):
    """A list that adds its value if it lacks it. A browser would choose the first option, and so another question."""

    def optgroups(self, name: str, value: list[str], attrs: dict[str, Any] | None = None) -> Any:
        offered = dict(self.choices)
        self.choices = [*offered.items(), *((text, text) for text in value if text not in offered)]
        return super().optgroups(name, value, attrs)


class Choice(Field):
    """A drop-down list. Its first option leaves the field out of the request."""

    widget: Any = _Select
    layout = "select"

    def __init__(self, path: str, label: str, hint: str = "", *, options: Options, wide: bool = False) -> None:
        super().__init__(path, label, hint, wide=wide)
        self.options = self.widget.choices = options

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {}

    def entered(self, value: Any) -> Any:
        """The first option may be labelled with the value that it stands for, as Deployment is."""
        return "" if ("", value) in self.options() else value


class Preset(Choice):
    """A list of the scheduler presets. A whole configuration has a text box."""

    def entered(self, value: Any) -> str:
        return value if isinstance(value, str) and ":" not in value else ""


class Switch(Choice):
    """A choice between yes and no."""

    def parse(self, text: str) -> bool:
        return text == "true"

    def entered(self, value: Any) -> str:
        return "true" if value else ""


class Presets(Choice):
    """A set of checkboxes for the scheduler presets to compare. Each preset is labelled with its own name."""

    widget = forms.CheckboxSelectMultiple
    layout = "checkboxes"

    def parse(self, text: list[str]) -> dict[str, str]:
        return {name: name for name in text}

    def entered(self, value: dict[str, Any]) -> list[str]:
        return [label for label, scheduler in value.items() if scheduler == label]


class Checkbox(Field):
    """A box to tick."""

    widget = forms.CheckboxInput
    layout = "checkbox"

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {}

    def entered(self, value: Any) -> bool:
        return bool(value)
