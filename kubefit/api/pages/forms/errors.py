"""Shows an error of the simulator beside the field that caused it, in the form's words rather than the API's."""

import re
from typing import Any

from kubefit.api.pages.forms.form import QuestionForm, RequestForm, RowSet
from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import describe

_FIELD_NAME = re.compile(r"`\w+`|(?<= )[a-z]+[A-Z]\w+")
"""A message names a request's field in backquotes, or bare if its camel case sets it apart."""
_REWORDED = {
    "resources, like and template. An instanceType replaces them.": (
        "an instance type, CPU and memory, a node to copy, and a template."
    ),
    'a drain needs nodes, a selector, or each: "node" or "zone".': (
        "needs nodes to lose. Give them by name or by label, or try each node or zone in turn."
    ),
    "takes nodes or a selector, not both.": "give the nodes by name or by label, not both.",
    'needs the field "containers".': "needs a new request or limit.",
    "is more than its max": "is more than “Max nodes”",
    "with an instanceType": "with an instance type",
    "Give workloads, or apps": "Name a workload, or give manifests",
    'Give a label and a scheduler for each, such as {"now": "default", "packed": "binpack"}.': (
        "Choose some, or give configurations of your own."
    ),
}


def blame(form: QuestionForm, error: InputError) -> None:
    """Add the error to the field or the row that caused it, or else to the whole form."""
    subject, path, problem = error.object or "request", error.field or "", _reworded(form, error.problem)
    for rows in form.rows.values():
        if found := _row_named(rows, subject, path):
            return blame_within(*found, problem, f"This {rows.forms[0].layout.noun}")
    if subject == f"Namespace {form.cleaned_data.get('namespace')}":
        subject, path = "request", "namespace"
    if subject != "request":
        holder, name = _box_holding(form, subject)
        return holder.add_error(name, str(error))
    titles = {section.rows.path: f"{section.title}:" for section in form.sections if section.rows}
    return blame_within(form, path, problem, titles.get(path, "The question"))


def blame_within(form: RequestForm, path: str, problem: str, subject: str) -> None:
    """Add a problem to the field at `path`. If the form has none, it is said of `subject`."""
    if (missing := re.fullmatch(r'needs the field "(\w+)"\.', problem)) and _field_at(form, missing[1]):
        path, problem = missing[1], "is missing."
    if name := _field_at(form, path):
        field = form.fields[name]
        within = re.sub(r"^containers\[\d+\]", "containers", path).removeprefix(field.path).lstrip(".")
        form.add_error(name, ": ".join(filter(None, [str(field.label), within, problem])))
    else:
        form.add_error(None, f"{subject} {problem}")


def _reworded(form: QuestionForm, problem: str) -> str:
    for said, meant in _REWORDED.items():
        problem = problem.replace(said, meant)
    labels = {field.path: field.label for own in form.with_rows() for field in own.fields.values()}
    return _FIELD_NAME.sub(lambda name: f"“{label}”" if (label := labels.get(name[0].strip("`"))) else name[0], problem)


def _field_at(form: RequestForm, path: str) -> str | None:
    """Return the name of the field that best matches a path. Of two with one path, prefer the later if it is in use."""
    path = re.sub(r"\[\d+\]", "", path)
    matching = [field for field in form.fields.values() if f"{path}.".startswith(f"{field.path}.")]
    ranks = {
        field.name: (len(field.path), position if form[field.name].value() else -1)
        for position, field in enumerate(matching)
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def _row_named(rows: RowSet, subject: str, path: str) -> tuple[RequestForm, str] | None:
    """Return the row that an error is about, and the path within it."""
    indexed, entries = re.match(rf"{rows.prefix}\[(\d+)\]\.?(.*)", path, re.DOTALL), rows.entries()
    if indexed and int(indexed[1]) < len(entries):
        container = re.match(r"containers\[(\d+)\]", indexed[2])
        return entries[int(indexed[1])][int(container[1]) if container else 0], indexed[2]
    for row in rows.used:
        values = row.values()
        name = values.get("name") or ", ".join(values.get("instanceType", ()))
        if (
            subject == f"node group {name[:60]}".strip()
            if rows.prefix == "nodeGroups"
            else subject.endswith(f"/{name}")
        ):
            return row, path
    return None


def _box_holding(form: QuestionForm, subject: str) -> tuple[RequestForm, str | None]:
    """Return the text box that holds the object that `subject` names, with its form."""
    boxes = [(own, name) for own in form.with_rows() for name, field in own.fields.items() if field.layout == "box"]
    for own, name in sorted(boxes, key=lambda box: box[1] != "apps"):
        is_named = subject.lower().startswith(own.fields[name].path.removesuffix("s"))
        if is_named or _holds(own.cleaned_data.get(name), subject):
            return own, name
    return form, None


def _holds(manifests: Any, subject: str) -> bool:
    """Return True if a manifest has the subject's kind and name. The simulator may add a namespace, so ignore that."""

    def kind_and_name(words: str) -> tuple[str, str]:
        steps = re.split("[ /]", words)
        return steps[0], steps[-1]

    wanted = kind_and_name(subject)
    return isinstance(manifests, list) and any(kind_and_name(describe(manifest)) == wanted for manifest in manifests)
