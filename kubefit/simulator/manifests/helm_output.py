"""Takes away what Helm prints around a release's manifests. Lines are emptied, so that errors keep their numbers."""

import re
from collections.abc import Callable
from typing import Any

from kubefit.scheduling.errors import InputError

_REMARK = rb"""(?:
    Pulled:\ \S+ | Digest:\ sha\d+:\w+
    | Release\ "[^"\n]*"\ (?:has\ been\ upgraded|does\ not\ exist)\..*
    | WARNING:\ .* | \w+\.go:\d+:\ .* | level=(?:DEBUG|INFO|WARN)\ msg=.*
    | Hang\ tight\ while\ .* | Getting\ updates\ for\ .* | \.\.\.Successfully\ got\ an\ update\ .*
    | Update\ Complete\..* | Saving\ \d+\ charts | Downloading\ \S+\ from\ repo\ \S+ | Deleting\ outdated\ charts
)"""
_REMARKS = re.compile(rb"^" + _REMARK + rb"\r?$", re.MULTILINE | re.VERBOSE)
_HEADER = re.compile(rb"^NAME: .*\n(?:LAST DEPLOYED: .*\n)?(?:NAMESPACE: (\S+)\r?\n)?(?=STATUS: )", re.MULTILINE)
_FIRST_SECTION = re.compile(rb"^(?:HOOKS:\s*\n(?=---|MANIFEST:)|MANIFEST:\r?$)", re.MULTILINE)
_MANIFEST = re.compile(rb"^MANIFEST:\r?$", re.MULTILINE)
# Notes are free text, and may show manifests as examples. Only Helm's own mark of a template ends them.
_NOTES = re.compile(rb"^NOTES:\r?$.*?(?=^---\r?\n# Source: |\Z)", re.MULTILINE | re.DOTALL)
_NO_MANIFEST = (
    "is Helm's account of a release, and has no MANIFEST section. "
    "Use `helm template`, `helm install --dry-run` or `helm get all`."
)

Parser = Callable[[bytes], list[Any]]


def read_helm_output(text: bytes, parse: Parser) -> list[Any]:
    """Return the documents of YAML text that may be the output of one or more Helm commands."""
    text = _REMARKS.sub(b"", text)
    headers = list(_HEADER.finditer(text))
    if not headers:
        return parse(text)
    documents = parse(text[: headers[0].start()])
    for header, end in zip(headers, [*(later.start() for later in headers[1:]), len(text)], strict=True):
        section = _FIRST_SECTION.search(text, header.end(), end)
        if section is None or not _MANIFEST.search(text, section.start(), end):
            raise InputError(_NO_MANIFEST)
        body = _NOTES.sub(lambda notes: b"\n" * notes[0].count(b"\n"), text[section.end() : end])
        above = b"\n" * text.count(b"\n", 0, section.end())
        documents += _in_namespace(parse(above + _MANIFEST.sub(b"---", body)), (header[1] or b"").decode())
    return documents


def has_release_header(text: bytes) -> bool:
    """Return True if the text has the lines with which Helm begins a release. They bear on all that follows them."""
    return b"NAME: " in text and bool(_HEADER.search(text))


def unpack_release(document: Any, parse: Parser) -> list[Any]:
    """Return the manifests of a release that Helm printed with `-o json` or `-o yaml`, or else the document itself."""
    is_release = type(document) is dict and "info" in document and "kind" not in document
    if not is_release or not isinstance(document.get("manifest"), str):
        return [document]
    hooks = document.get("hooks")
    parts = [*(hooks if isinstance(hooks, list) else ()), document]
    texts = [part["manifest"] for part in parts if isinstance(part, dict) and isinstance(part.get("manifest"), str)]
    return _in_namespace(parse("\n---\n".join(texts).encode()), document.get("namespace"))


def _in_namespace(documents: list[Any], namespace: Any) -> list[Any]:
    """Give the release's namespace to the objects that name none. `default` is left for the request to override."""
    for document in documents if namespace and namespace != "default" else ():
        metadata = document.get("metadata") if isinstance(document, dict) else None
        if isinstance(metadata, dict) and not metadata.get("namespace"):
            document["metadata"] = metadata | {"namespace": namespace}
    return documents
