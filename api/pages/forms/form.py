"""Fills a form from a browser's post or an earlier request, builds a request from it, and holds its errors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from api import bodies
from api.pages.forms.fields import MOST_SHOWN_BYTES, Field, Parts, Prices, Rows, Section, TooLong
from api.pages.forms.layout import sections_of
from scheduling.errors import InputError
from simulator.manifests import describe
from simulator.schema.questions import QUESTIONS

Json = dict[str, Any]

_MOST_ROWS = 200
UPLOAD_AGAIN = "This is too long to show here. Choose its file again."


@dataclass
class Input:
    """One field of a filled-in form, with what was sent for it, its parsed value and its error."""

    field: Field
    key: str
    """Its name in the HTML form."""
    parts: Parts
    value: Any = None
    error: str = ""
    notice: str = ""

    @property
    def texts(self) -> list[str]:
        return [data.decode(errors="replace") for _, data in self.parts]

    @property
    def text(self) -> str:
        """Return the text for the box. A short upload is included, since a page cannot preselect a file."""
        shown = [data.decode("utf-8-sig", "replace") for source, data in self.parts if self._can_show(source, data)]
        return "\n---\n".join(shown)

    @property
    def remark(self) -> str:
        return self.notice or ("" if all(self._can_show(*part) for part in self.parts) else UPLOAD_AGAIN)

    @property
    def in_use(self) -> bool:
        return bool(self.parts or self.error or self.notice)

    def read(self) -> None:
        try:
            self.value = self.field.read(self.parts) if self.parts else None
        except InputError as error:
            self.error = str(error) if self.field.widget == "code" else self.complaint(self.field.path, error.problem)

    def write(self, whole: Json) -> None:
        value: Any = whole
        for step in self.field.path.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        try:
            texts = [] if value is None else self.field.write(value)
        except TooLong:
            texts, self.notice = [], UPLOAD_AGAIN
        self.parts = [(self.key, text.encode()) for text in texts if text]

    def complaint(self, path: str, problem: str) -> str:
        """Return an error message that names the field by its label, and anything within it by its path."""
        if self.field.widget == "checkboxes" and problem.startswith("is missing"):
            return "Choose some, or give configurations of your own."
        within = re.sub(r"^containers\[\d+\]", "containers", path).removeprefix(self.field.path).lstrip(".")
        return ": ".join(filter(None, [self.field.label, within, problem]))

    def _can_show(self, source: str, data: bytes) -> bool:
        return source == self.key or (len(data) <= MOST_SHOWN_BYTES and b"\0" not in data)


@dataclass
class Inputs:
    """The inputs of a section, or of one of its rows."""

    main: list[Input]
    more: list[Input]
    error: str = ""

    def __iter__(self) -> Iterator[Input]:
        return iter(self.main + self.more)

    @property
    def unfolded(self) -> bool:
        return any(control.in_use for control in self.more)

    @property
    def blank(self) -> bool:
        return not any(control.parts for control in self if control.field.widget != "select")

    def values(self) -> Json:
        whole: Json = {}
        for control in self:
            if isinstance(control.field, Prices):
                whole |= control.value or {}
            elif control.value is not None:
                *steps, last = control.field.path.split(".")
                holder = whole
                for step in steps:
                    holder = holder.setdefault(step, {})
                both = isinstance(holder.get(last), dict) and isinstance(control.value, dict)
                holder[last] = holder[last] | control.value if both else control.value
        return whole

    def at(self, path: str) -> Input | None:
        """Return the input that best matches an error's field path. Of two with one path, prefer the one in use."""
        path = re.sub(r"\[\d+\]", "", path)
        named = [control for control in self if f"{path}.".startswith(f"{control.field.path}.")]
        return max(
            named,
            key=lambda control: (len(control.field.path), bool(control.parts) and control in self.more),
            default=None,
        )


@dataclass
class Block:
    """One section of a filled-in form, with its inputs and rows."""

    section: Section
    inputs: Inputs
    rows: list[Inputs] = field(default_factory=list)
    spare: Inputs | None = None
    """An empty row, for the page to copy."""

    @property
    def shown_rows(self) -> list[Inputs]:
        rows = self.section.rows
        return self.rows or ([_row(rows, "0", {})] if rows else [])

    @property
    def entries(self) -> list[list[Inputs]]:
        """Return the rows of each entry in the request's list: one row, or one for each container of a workload."""
        entries: dict[object, list[Inputs]] = {}
        for index, row in enumerate(self.rows):
            values = row.values()
            workload = values.get("kind"), values.get("namespace"), values.get("name")
            entries.setdefault(workload if "containers" in values else index, []).append(row)
        return list(entries.values())


class Form:
    """The form of one question, with its values and errors."""

    def __init__(self, kind: str, sent: bodies.Fields | None = None) -> None:
        self.kind = kind
        self.error = ""
        self.blocks = [_block(section, sent or {}) for section in sections_of(QUESTIONS[kind])]

    @property
    def inputs(self) -> list[Input]:
        return [control for block in self.blocks for inputs in (block.inputs, *block.rows) for control in inputs]

    @property
    def has_errors(self) -> bool:
        holders = [inputs for block in self.blocks for inputs in (block.inputs, *block.rows)]
        return bool(
            self.error or any(holder.error for holder in holders) or any(control.error for control in self.inputs)
        )

    def input(self, key: str) -> Input:
        return next(control for control in self.inputs if control.key == key)

    def fill(self, request: Json) -> None:
        """Fill the inputs from a request, ignoring the fields that this form lacks."""
        for block in self.blocks:
            for control in block.inputs:
                control.write(request)
            if rows := block.section.rows:
                items = [row for item in request.get(rows.path) or () for row in _by_container(item)]
                block.rows = [_row(rows, str(index), {}) for index in range(len(items))]
                for row, item in zip(block.rows, items, strict=True):
                    for control in row:
                        control.write(item)

    def request(self) -> Json:
        """Parse the inputs and return the request. The caller must check `has_errors` afterwards."""
        for control in self.inputs:
            control.read()
        request: Json = {"kind": self.kind}
        for block in self.blocks:
            request |= block.inputs.values()
            if block.section.rows and block.rows:
                request[block.section.rows.path] = [_entry([row.values() for row in rows]) for rows in block.entries]
        return request

    def blame(self, error: InputError) -> None:
        """Attach the simulator's error to the input or row that caused it, or else to the form."""
        place, message = self._place_of(error)
        (place or self).error = message

    def _place_of(self, error: InputError) -> tuple[Input | Inputs | None, str]:
        subject, path, problem = error.object or "request", error.field or "", error.problem
        for block in self.blocks:
            if found := _row_named(block, subject, path):
                return _in_row(*found, problem)
        if subject == f"Namespace {self.input('namespace').value}":
            subject, path = "request", "namespace"
        if subject != "request":
            return self._holder_of(subject), str(error)
        for block in self.blocks:
            if control := block.inputs.at(path):
                return control, control.complaint(path, problem)
            if block.section.rows and block.section.rows.path == path:
                return block.inputs, f"{block.section.title}: {problem}"
        # What the question is about stands in the section after the cluster's.
        return (None, str(error)) if path else (self.blocks[1].inputs, f"The question: {problem}")

    def _holder_of(self, subject: str) -> Input | None:
        """Return the text box that holds the object that `subject` names."""
        boxes = [control for control in self.inputs if control.field.widget == "code"]
        for box in sorted(boxes, key=lambda candidate: candidate.key != "apps"):
            if subject.lower().startswith(box.field.path.removesuffix("s")) or _holds(box.value, subject):
                return box
        return None


def _block(section: Section, sent: bodies.Fields) -> Block:
    block = Block(section, Inputs(_inputs(section.fields, "", sent), _inputs(section.more, "", sent)))
    if rows := section.rows:
        indexes = dict.fromkeys(found[1] for key in sent if (found := re.match(rf"{rows.path}-([0-9]{{1,6}})-", key)))
        if len(indexes) > _MOST_ROWS:
            raise InputError(f"the form takes up to {_MOST_ROWS}. Send more as JSON.", field=rows.path)
        sent_rows = (_row(rows, index, sent) for index in sorted(indexes, key=int))
        block.rows, block.spare = [row for row in sent_rows if not row.blank], _row(rows, "NEW", {})
    return block


def _row(rows: Rows, index: str, sent: bodies.Fields) -> Inputs:
    prefix = f"{rows.path}-{index}-"
    return Inputs(_inputs(rows.fields, prefix, sent), _inputs(rows.more, prefix, sent))


def _inputs(fields: Sequence[Field], prefix: str, sent: bodies.Fields) -> list[Input]:
    keyed = ((form_field, prefix + form_field.name) for form_field in fields)
    # An empty box was left out. An empty file is a mistake, and is read so that it is reported.
    return [
        Input(form_field, key, [(source, data) for source, data in sent.get(key, ()) if data.strip() or source != key])
        for form_field, key in keyed
    ]


def _by_container(item: Json) -> list[Json]:
    """Split a workload into one row for each container."""
    return [item | {"containers": container} for container in item.get("containers") or [None]]


def _entry(rows: list[Json]) -> Json:
    return rows[0] | {"containers": [row["containers"] for row in rows]} if "containers" in rows[0] else rows[0]


def _row_named(block: Block, subject: str, path: str) -> tuple[Inputs, str] | None:
    """Return the row that an error is about, and the path within it."""
    rows = block.section.rows
    indexed = re.match(rf"{rows.path}\[(\d+)\]\.?(.*)", path, re.DOTALL) if rows else None
    if indexed and int(indexed[1]) < len(block.entries):
        container = re.match(r"containers\[(\d+)\]", indexed[2])
        return block.entries[int(indexed[1])][int(container[1]) if container else 0], indexed[2]
    for row in block.rows:
        values = row.values()
        name = values.get("name") or ", ".join(values.get("instanceType", ()))
        is_group = rows is not None and rows.path == "nodeGroups"
        if subject == f"node group {name[:60]}".strip() if is_group else subject.endswith(f"/{name}"):
            return row, path
    return None


def _holds(manifests: Any, subject: str) -> bool:
    """Return True if a manifest has the subject's kind and name. The simulator may add a namespace, so ignore that."""

    def kind_and_name(words: str) -> tuple[str, str]:
        steps = re.split("[ /]", words)
        return steps[0], steps[-1]

    wanted = kind_and_name(subject)
    return isinstance(manifests, list) and any(kind_and_name(describe(manifest)) == wanted for manifest in manifests)


def _in_row(row: Inputs, path: str, problem: str) -> tuple[Input | Inputs, str]:
    if (missing := re.fullmatch(r'needs the field "(\w+)"\.', problem)) and (control := row.at(missing[1])):
        return control, f"{control.field.label}: is missing."
    if control := row.at(path):
        return control, control.complaint(path, problem)
    return row, f"{path or 'This row'}: {problem}"
