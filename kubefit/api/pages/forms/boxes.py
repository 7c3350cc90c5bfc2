"""Defines the text boxes that also take files, and reads a posted form.

A page cannot preselect a file. So a short upload comes back as text in its box, and long manifests are kept in the
store and come back as a reference.
"""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from django import forms
from django.db.models import Sum
from django.http import HttpRequest, QueryDict
from django.utils.datastructures import MultiValueDict

from kubefit.api import bodies, reading
from kubefit.api.fields import Style
from kubefit.api.pages.forms.fields import Field
from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests.yaml_documents import write_yaml
from kubefit.simulator.store import packing
from kubefit.simulator.store.models import Snapshot
from kubefit.workers import uploads

MOST_SHOWN_BYTES = 1 << 19
"""The most manifests to show in a box. A browser is slow to edit a longer text."""

_KEPT_FIELDS = ("snapshot", "apps", "template")


class File(NamedTuple):
    """An uploaded file, with the name that errors call it by."""

    source: str
    data: bytes = b""
    error: str = ""
    """Why a long file could not be kept."""


@dataclass(frozen=True)
class Contents:
    """What was entered for one box. All its parts are read together."""

    text: str = ""
    files: Sequence[File] = ()
    kept: Sequence[str] = ()
    """The digests of manifests that are in the store."""

    def __bool__(self) -> bool:
        return bool(self.text.strip() or self.files or self.kept)

    @property
    def kept_bytes(self) -> int:
        return Snapshot.objects.filter(pk__in=self.kept).aggregate(total=Sum("size"))["total"] or 0

    @property
    def unread(self) -> list[str]:
        return [file.error for file in self.files if file.error]


def posted(request: HttpRequest, *, keep_all: bool = False) -> tuple[QueryDict, "MultiValueDict[str, Any]"]:
    """Return the `data` and `files` for a Django form. Long manifests are scrubbed and stored, and named in `data`.

    `keep_all` is for a form without text boxes. It stores short files too, in place of any that were sent before.
    """
    data, files = QueryDict(mutable=True), MultiValueDict[str, Any]()
    parts = bodies.form_parts(request)
    long = {}
    for name, sent in parts.items():
        chosen = [part for part in sent if part.source != name]
        is_long = sum(part.size for part in chosen) > MOST_SHOWN_BYTES
        if name.rpartition("-")[2] in _KEPT_FIELDS and chosen and (is_long or keep_all):
            long[name], parts[name] = chosen, [part for part in sent if part.source == name]
    for name, values in bodies.fields_of(parts).items():
        for source, content in values:
            if source == name:
                data.appendlist(name, content.decode(errors="replace"))
            else:
                files.appendlist(name, File(source, content))
    for name, chosen in long.items():
        if keep_all:
            data.setlist(f"{name}-kept", [])
        try:
            packed = uploads.read_snapshot(chosen, _descriptions(data, files))
        except InputError as error:
            files.appendlist(name, File(name, error=str(error)))
        else:
            Snapshot.keep(packed)
            data.appendlist(f"{name}-kept", packed.digest)
    return data, files


def stored_contents(snapshots: Sequence[Snapshot]) -> Contents:
    """Return the contents of a box for these stored snapshots: their text, or a reference if that is too long."""
    if sum(snapshot.size for snapshot in snapshots) > MOST_SHOWN_BYTES:
        return Contents(kept=[snapshot.digest for snapshot in snapshots])
    return Contents(_as_yaml(chain.from_iterable(snapshot.manifests() for snapshot in snapshots)))


class _Textarea(forms.Textarea):
    """A text area whose value includes the files and the references that are sent under its name."""

    separator = "\n---\n"

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Contents:
        kept = [digest for text in data.getlist(f"{name}-kept") for digest in text.split(",")]
        text = "".join(data.getlist(name))  # A file input in which nothing was chosen sends an empty text.
        return Contents(text, files.getlist(name) if files else (), kept)

    def format_value(self, value: Contents | None) -> str:
        texts = [value.text, *(_decoded(file.data) for file in value.files)] if value else []
        return self.separator.join(text for text in texts if text.strip())

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        rows = 11 if name == "apps" or (value and (value.text or value.files)) else 3
        return super().get_context(name, value, (attrs or {}) | {"rows": rows, "wrap": "off"})


class Document(Field):
    """A text box for one value in JSON or YAML, and the base of the other boxes."""

    widget: Any = _Textarea
    layout = "box"
    style = Style.DOCUMENT

    def complaint(self, error: InputError) -> str:
        return str(error).replace(self.path, str(self.label), 1) if str(error).startswith(self.path) else str(error)

    def parse(self, text: Contents) -> Any:
        return reading.read_value(self.path, self.style, self.parts(text))

    def parts(self, contents: Contents) -> list[tuple[str, bytes]]:
        if contents.unread:
            raise InputError(contents.unread[0])
        # An empty box was left out. An empty file is a mistake, and is read so that it is reported.
        typed = [(self.path, contents.text.encode())] if contents.text.strip() else []
        return [*typed, *((file.source, file.data) for file in contents.files)]

    def entered(self, value: Any) -> Contents:
        return Contents(value if isinstance(value, str) else _as_yaml([value]))


class Manifests(Document):
    """A text box for Kubernetes objects."""

    style = Style.MANIFESTS

    def parse(self, text: Contents) -> Any:
        entered, kept = super().parse(text), [_kept(digest) for digest in text.kept]
        if self.path == "snapshot" and not entered and len(kept) == 1 and kept[0].format == packing.FORMAT:
            return packing.PackedList(kept[0].digest, bytes(kept[0].data), kept[0].size)  # It may be a gigabyte.
        return [*chain.from_iterable(snapshot.manifests() for snapshot in kept), *entered]

    def entered(self, value: Any) -> Contents:
        if isinstance(value, Contents | str):
            return Contents(value) if isinstance(value, str) else value
        if len(msgspec.json.encode(value)) <= MOST_SHOWN_BYTES:
            return Contents(_as_yaml(value))
        Snapshot.keep(packed := packing.pack_manifests(value))
        return Contents(kept=[packed.digest])


class Descriptions(Document):
    """A text box for the descriptions of workload kinds."""

    style = Style.OBJECTS

    def entered(self, value: Any) -> Contents:
        return super().entered(value) if isinstance(value, str | Mapping) else Contents(_as_yaml(value))


class Prices(Document):
    """A text box for a table of prices. Its value is several fields of the request, since it may name a currency."""

    widget = _Textarea()
    widget.separator = "\n"

    def parse(self, text: Contents) -> dict[str, Any]:
        return reading.price_fields(self.parts(text))

    def entered(self, value: dict[str, float]) -> Contents:
        return Contents("".join(f"{name},{price}\n" for name, price in value.items()))


class Configuration(Document):
    """A text box for a KubeSchedulerConfiguration."""

    def entered(self, value: Any) -> Contents:
        return Contents() if isinstance(value, str) and ":" not in value else super().entered(value)


class LabelledConfigurations(Document):
    """A text box for a mapping from labels to KubeSchedulerConfigurations."""

    def entered(self, value: dict[str, Any]) -> Contents:
        own = {label: scheduler for label, scheduler in value.items() if scheduler != label}
        return super().entered(own) if own else Contents()


def _descriptions(data: QueryDict, files: "MultiValueDict[str, Any]") -> Any:
    """Return the form's workload kinds, which say what scrubbing must keep."""
    box = Descriptions("workloadKinds", "Workload kinds")
    contents = box.widget.value_from_datadict(data, files, box.name)
    return box.parse(contents) if contents else None


def _kept(digest: str) -> Snapshot:
    snapshot = Snapshot.objects.filter(pk=digest).first() if digest.isalnum() else None
    if snapshot is None:
        raise InputError("What was sent before is no longer kept. Untick it, and choose its file again.")
    return snapshot


def _as_yaml(documents: Iterable[Any]) -> str:
    return b"---\n".join(map(write_yaml, documents)).decode()


def _decoded(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's redirection writes it.
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
