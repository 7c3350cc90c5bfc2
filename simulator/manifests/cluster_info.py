"""Reads around the containers' logs in what `kubectl cluster-info dump` prints, and checks that it is whole."""

import re
from typing import Any

from scheduling.errors import InputError
from simulator.manifests.gaps import SOME_NAMESPACES, gap

CUT_SHORT = "is from `kubectl cluster-info dump`, but was cut short. Make it again."

_START = b"\n==== START logs for "
_CLOSING_WORDS = re.compile(rb"\nCluster info dumped to [^\n]*\s*\Z")
_LONGEST_CLOSING_WORDS = 4096
_NAMESPACES_BY_DEFAULT = 2


def without_logs(text: bytes) -> bytes:
    """Return the text with empty lines in place of the logs, which may hold any bytes."""
    if closing := _CLOSING_WORDS.search(text, max(0, len(text) - _LONGEST_CLOSING_WORDS)):
        text = text[: closing.start() + 1]
    kept, position = [], 0
    while (start := text.find(_START, position)) >= 0:
        title_end = text.find(b" ====", start + len(_START))
        # The last line of a log may lack its newline, so the end mark need not begin a line.
        mark = b"==== END logs for " + text[start + len(_START) : title_end] + b" ===="
        if title_end < 0 or (end := text.find(mark, title_end)) < 0:
            raise InputError(CUT_SHORT)
        kept += [text[position:start], b"\n" * text.count(b"\n", start, end)]
        position = end + len(mark)
    return b"".join([*kept, text[position:]]) if kept else text


def checked_dump(documents: list[Any]) -> list[Any]:
    """Refuse a dump that ends between two lists, and mark one that was made without `--all-namespaces`.

    kubectl prints the nodes, and then for each namespace the same lists, from its events to its pods.
    """
    kinds = [document.get("kind") if isinstance(document, dict) else None for document in documents]
    if kinds[:3] not in (["NodeList", "EventList"], ["NodeList", "EventList", "ReplicationControllerList"]):
        return documents
    namespaces = kinds.count("EventList")
    if kinds.count("PodList") < namespaces:
        raise InputError(CUT_SHORT)
    return [*documents, gap(SOME_NAMESPACES)] if namespaces <= _NAMESPACES_BY_DEFAULT else documents
