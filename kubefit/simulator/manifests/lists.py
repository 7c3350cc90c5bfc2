"""Flattens texts, objects and lists of any kind into one list of Kubernetes objects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import shown
from kubefit.simulator import limits
from kubefit.simulator.manifests.missing_kinds import type_from_link, type_from_shape
from kubefit.simulator.manifests.names import Manifest, check_names, describe
from kubefit.simulator.manifests.text import CUT_SHORT, read_documents

# A text may hold a list of texts. Any deeper, and each level could multiply the aliases of the one around it.
_MAX_TEXT_LEVELS = 2
_COMMON_KINDS = ("Pod", "ReplicaSet")
_NOT_OBJECTS = {"Status", "Table"}


def read_manifests(value: Any, source: str) -> list[Manifest]:
    """Return the objects in text, one object, or lists of either. Each has a ``kind``. Errors name `source`.

    `value` is never changed, and an object that needs nothing added is returned itself, not a copy.
    """
    reader = Reader(source)
    reader.read(value, "", 0)
    return reader.manifests


def read_file(documents: list[Any], name: str) -> list[Manifest]:
    """Return the objects in a file's documents. Every error names the file."""
    reader, sources = Reader(name), [f"{name}: document {number + 1}" for number in range(len(documents))]
    with naming(name):
        for document, reader.source in zip(documents, sources if len(documents) > 1 else [name], strict=False):
            reader.read(document, "", 0)
    return reader.manifests


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name before each error that lacks it."""
    try:
        yield
    except InputError as error:
        if (error.object or "").startswith(name):
            raise
        if error.object:
            raise type(error)(str(error), object=name) from None
        raise type(error)(error.problem, object=name, field=error.field) from None


def looks_like_manifests(documents: list[Any]) -> bool:
    """Return True if a body's documents are bare manifests rather than one request."""
    if len(documents) != 1:
        return bool(documents)
    [document] = documents
    if isinstance(document, dict):
        return not document.keys().isdisjoint(("apiVersion", "metadata", "items")) or _is_kustomization(document)
    return isinstance(document, list)


class Reader:
    """A collector of the objects in values. Its errors name `source`."""

    def __init__(self, source: str) -> None:
        self.manifests: list[Manifest] = []
        self.source = source
        self._namespaces: set[str] = set()
        self._text_levels = 0

    def read(self, value: Any, path: str, depth: int, item_type: Manifest | None = None) -> None:
        """Collect the objects in `value`. `item_type` is the enclosing List's item type, or None outside a List."""
        if depth > limits.MAX_DEPTH:
            raise limits.too_deep(self.source)
        if isinstance(value, dict):
            self._read_object(value, path, depth, item_type)
        elif isinstance(value, list | tuple):
            self.read_items(value, path, depth, item_type)
        elif isinstance(value, str | bytes) and self._text_levels < _MAX_TEXT_LEVELS:
            self._read_text(value, path, depth)
        elif value is not None:
            raise self._not_an_object(value, path)

    def _read_text(self, text: str | bytes, path: str, depth: int) -> None:
        documents = read_documents(text, f"{self.source}: {path}" if path else self.source)
        self._text_levels += 1
        for number, document in enumerate(documents, 1):
            where = f"{path} document {number}".lstrip() if len(documents) > 1 else path
            if isinstance(document, str):
                raise self._not_an_object(document, where)
            self.read(document, where, depth + 1)
        self._text_levels -= 1

    def read_items(
        self, items: Sequence[Any], path: str, depth: int, item_type: Manifest | None, start: int = 0
    ) -> None:
        """Collect the objects among the items of a list. The first has the index `start`."""
        append, namespaces = self.manifests.append, self._namespaces
        for index, item in enumerate(items, start):
            # Nearly every object of a large dump takes this branch.
            if type(item) is dict and item.get("kind") in _COMMON_KINDS:
                check_names(item, namespaces)
                append(item)
            else:
                self.read(item, f"{path}[{index}]", depth + 1, item_type)

    def _read_object(self, manifest: Manifest, path: str, depth: int, item_type: Manifest | None) -> None:
        kind = manifest.get("kind")
        if kind is not None and not isinstance(kind, str):
            raise InputError("must be a string.", object=self.source, field=_joined(path, "kind"))
        if _is_cut_short(manifest):
            raise InputError(CUT_SHORT, object=self.source, field=path)
        if _is_kustomization(manifest):
            problem = "is a kustomization, which must be built. Give the output of `kubectl kustomize FOLDER`."
            raise InputError(problem, object=self.source, field=path)
        if is_list(manifest):
            self._read_list(manifest, path, depth)
        elif manifest:
            if not kind:
                manifest = self._with_kind(manifest, path, item_type)
            if manifest["kind"] in _NOT_OBJECTS:
                self._refuse_api_answer(manifest, path)
            check_names(manifest, self._namespaces)
            self.manifests.append(manifest)

    def _read_list(self, manifest: Manifest, path: str, depth: int) -> None:
        items, path = manifest.get("items"), _joined(path, "items")
        if items is not None and not isinstance(items, list | tuple):
            raise InputError("must be a list.", object=self.source, field=path)
        if isinstance(metadata := manifest.get("metadata"), dict) and metadata.get("continue"):
            problem = "are only one page of a longer list. Fetch them all, as `kubectl get` does."
            raise InputError(problem, object=self.source, field=path)
        self.read_items(items or (), path, depth, item_type_of(manifest))

    def _with_kind(self, manifest: Manifest, path: str, item_type: Manifest | None) -> Manifest:
        found = item_type or type_from_link(manifest)
        if not found and item_type is not None:
            found = type_from_shape(manifest)
        if not found:
            name = f"{describe(manifest)} " if "metadata" in manifest else ""
            keys = shown(", ".join(map(str, manifest)))
            problem = f'{name}has no "kind", so it is not a Kubernetes object. Its fields are: {keys}.'
            raise InputError(problem, object=self.source, field=path)
        # Go's clients write the fields that a typed list leaves out as empty strings.
        return manifest | {key: value for key, value in found.items() if not manifest.get(key)}

    def _refuse_api_answer(self, manifest: Manifest, path: str) -> None:
        """Refuse a failure Status or a Table from the API server, which would otherwise look like an empty cluster."""
        if manifest["kind"] == "Status" and manifest.get("status") == "Failure":
            problem = f"is an error from the API server: {shown(manifest.get('message'), 300)}"
            raise InputError(problem, object=self.source, field=path)
        if manifest["kind"] == "Table" and "columnDefinitions" in manifest:
            raise InputError("is a table of objects. Fetch them with `-o json`.", object=self.source, field=path)

    def _not_an_object(self, value: Any, path: str) -> InputError:
        # The value itself is left out: it may be a stray line of a secret.
        what = "plain text" if isinstance(value, str | bytes) else "a single value"
        problem = f"expected Kubernetes objects as YAML or JSON, but found {what}."
        return InputError(problem, object=self.source, field=path)


def _is_cut_short(manifest: Manifest) -> bool:
    """Return True for a truncated List. kubectl prints `kind` after `items`, so all or part of it is then missing."""
    if "items" not in manifest or "metadata" in manifest:
        return False
    return not str(manifest["kind"]).endswith("List") if "kind" in manifest else "apiVersion" in manifest


def _is_kustomization(manifest: Manifest) -> bool:
    """Return True for kustomize's own file, in which `apiVersion` and `kind` are optional."""
    if manifest.keys() <= {"apiVersion", "kind"}:
        return False
    if version := manifest.get("apiVersion"):
        return str(version).startswith("kustomize.config.k8s.io/")
    if kind := manifest.get("kind"):
        return bool(kind == "Kustomization")
    return "metadata" not in manifest and any(isinstance(manifest.get(key), list) for key in ("resources", "bases"))


def item_type_of(manifest: Manifest) -> Manifest:
    """Return the `apiVersion` and `kind` that a list gives to the items that lack them."""
    if kind := (manifest.get("kind") or "").removesuffix("List"):
        version = manifest.get("apiVersion")
        return {"apiVersion": version, "kind": kind} if version else {"kind": kind}
    return type_from_link(manifest) or {}


def is_list(manifest: Manifest) -> bool:
    kind = manifest.get("kind")
    if not kind:
        return "items" in manifest
    # A custom kind may end in "List" without being one, but then it has a name.
    metadata = manifest.get("metadata")
    return kind.endswith("List") and ("items" in manifest or not (isinstance(metadata, dict) and "name" in metadata))


def _joined(path: str, field: str) -> str:
    return f"{path}.{field}" if path else field
