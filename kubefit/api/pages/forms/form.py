"""Defines the Django forms of a question: one for its own fields, and a formset for each list of rows."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
from django import forms
from django.http import QueryDict

from kubefit.api import notation
from kubefit.api.pages.forms.boxes import Prices
from kubefit.api.pages.forms.fields import Field
from kubefit.api.pages.forms.layout import Rows, Section, sections_of
from kubefit.scheduling.errors import InputError
from kubefit.simulator.schema.questions import QUESTIONS

Json = dict[str, Any]

_MOST_ROWS = 200


@dataclass(frozen=True)
class Group:
    """Fields that are drawn together. Those in `more` are collapsed unless one is in use."""

    main: list[forms.BoundField]
    more: list[forms.BoundField]

    @property
    def unfolded(self) -> bool:
        return any(field.value() or field.errors for field in self.more)


class RequestForm(forms.Form):
    """A form whose fields each have a path in one JSON object."""

    fields: dict[str, Field]  # type: ignore[assignment]

    def __init__(self, *args: Any, fields: Sequence[Field], **kwargs: Any) -> None:
        kwargs["auto_id"] = "%s"
        super().__init__(*args, **kwargs)
        self.fields = {field.name: deepcopy(field) for field in fields}

    def group(self, layout: Section | Rows) -> Group:
        return Group([self[field.name] for field in layout.fields], [self[field.name] for field in layout.more])

    def entered(self) -> Json:
        """Return what was entered in the fields that are in use, which can be another form's `initial`."""
        return {field.name: field.value() for field in self if field.value()}

    def values(self) -> Json:
        """Return the cleaned values, each at its path."""
        whole: Json = {}
        for name, value in self.cleaned_data.items():
            if isinstance(self.fields[name], Prices):
                whole |= value or {}
            elif value is not None:
                *steps, last = self.fields[name].path.split(".")
                holder = whole
                for step in steps:
                    holder = holder.setdefault(step, {})
                both = isinstance(holder.get(last), dict) and isinstance(value, dict)
                holder[last] = holder[last] | value if both else value
        return whole


class RowForm(RequestForm):
    """One row of a list, such as a node group."""

    def __init__(self, *args: Any, layout: Rows, **kwargs: Any) -> None:
        super().__init__(*args, fields=[*layout.fields, *layout.more], **kwargs)
        self.layout = layout

    @property
    def inputs(self) -> Group:
        return self.group(self.layout)

    def has_changed(self) -> bool:
        """A row in which nothing was typed is no part of the question, whatever its lists show."""
        return any(self.fields[name].layout != "select" for name in self.entered())


class RowSet(forms.BaseFormSet):  # type: ignore[type-arg]
    """The rows of one list. A page adds and removes rows freely, so their number is read from the posted names."""

    @classmethod
    def of(cls, layout: Rows, data: QueryDict | None, files: Any, initial: list[Json]) -> "RowSet":
        if data is not None:
            found = (re.match(rf"{layout.path}-([0-9]{{1,6}})-", name) for name in (*data, *files))
            total = max((int(match[1]) + 1 for match in found if match), default=1)
            if total > _MOST_ROWS:
                raise InputError(f"A form takes up to {_MOST_ROWS} {layout.noun}s. Send more to the API, as JSON.")
            data = data.copy()
            data.update({f"{layout.path}-TOTAL_FORMS": str(total), f"{layout.path}-INITIAL_FORMS": "0"})
        made: Any = forms.formset_factory(RowForm, formset=cls, extra=0 if initial else 1)
        return made(data, files, prefix=layout.path, initial=initial, form_kwargs={"layout": layout})  # type: ignore[no-any-return]

    @cached_property
    def used(self) -> list[RowForm]:
        return [row for row in self if row.has_changed()]

    @property
    def shown(self) -> list[RowForm]:
        return self.used or self.forms[:1]

    def entries(self) -> list[list[RowForm]]:
        """Return the rows of each entry in the request's list: one row, or one for each container of a workload."""
        entries: dict[object, list[RowForm]] = {}
        for index, row in enumerate(self.used):
            values = row.values()
            workload = values.get("kind"), values.get("namespace"), values.get("name"), values.get("podSet")
            entries.setdefault(workload if "containers" in values else index, []).append(row)
        return list(entries.values())


@dataclass(frozen=True)
class Block:
    """One section of a form, with its bound fields and its rows."""

    section: Section
    inputs: Group
    rows: RowSet | None


class QuestionForm(RequestForm):
    """The form of one question. It only turns text into a request, and the simulator validates the values."""

    def __init__(self, kind: str, data: QueryDict | None = None, files: Any = None, initial: Json | None = None):
        self.kind, self.sections = kind, sections_of(QUESTIONS[kind])
        fields = [field for section in self.sections for field in (*section.fields, *section.more)]
        super().__init__(data, files, fields=fields, initial=initial)
        self.rows = {
            section.rows.path: RowSet.of(section.rows, data, files, self.initial.get(section.rows.path, []))
            for section in self.sections
            if section.rows
        }

    @classmethod
    def from_request(cls, kind: str, request: Json) -> "QuestionForm":
        """Return the form filled in with a request, but for the fields that it lacks."""
        defaults = {field.encode_name: field.default for field in msgspec.structs.fields(QUESTIONS[kind].request)}
        request = {name: value for name, value in request.items() if value != defaults.get(name)}
        initial: Json = {}
        for section in sections_of(QUESTIONS[kind]):
            initial |= _entered(section, request)
            if rows := section.rows:
                items = request.get(rows.path) or ()
                initial[rows.path] = [_entered(rows, row) for item in items for row in _by_container(item)]
        return cls(kind, initial=initial)

    def blocks(self) -> list[Block]:
        return [Block(own, self.group(own), self.rows[own.rows.path] if own.rows else None) for own in self.sections]

    def with_rows(self) -> Iterator[RequestForm]:
        """Yield this form, and then each row that is in use."""
        yield self
        for rows in self.rows.values():
            yield from rows.used

    def is_valid(self) -> bool:
        return self.is_bound and not self.has_errors

    @property
    def has_errors(self) -> bool:
        return any(form.errors for form in self.with_rows())

    def entered(self) -> Json:
        return super().entered() | {path: [row.entered() for row in rows.used] for path, rows in self.rows.items()}

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("overlay") and given.get("snapshot") and not given.get("cluster"):
            self.add_error("cluster", "Choose the cluster that the snapshot's objects are to be added to.")
        if given.get("apps") and "size" in self.values():
            self.add_error("apps", "Give either manifests or the size of a pod, not both.")

    def request(self) -> Json:
        """Return the request of a valid form."""
        request = {"kind": self.kind} | self.values()
        # A cluster is often preselected, so an upload replaces it unless the user has asked for both.
        if not request.pop("overlay", False) and "snapshot" in request:
            request.pop("cluster", None)
        if size := request.pop("size", None):
            request["apps"] = [notation.probe_pod({"requests": size})]
        for path, rows in self.rows.items():
            if entries := rows.entries():
                request[path] = [_entry([row.values() for row in entry]) for entry in entries]
        return request


def _entered(layout: Section | Rows, whole: Json) -> Json:
    entered = {}
    for field in (*layout.fields, *layout.more):
        value: Any = whole
        for step in field.path.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            entered[field.name] = field.entered(value)
    return entered


def _by_container(item: Json) -> list[Json]:
    """Split a workload into one row for each container."""
    return [item | {"containers": container} for container in item.get("containers") or [None]]


def _entry(rows: list[Json]) -> Json:
    return rows[0] | {"containers": [row["containers"] for row in rows]} if "containers" in rows[0] else rows[0]
