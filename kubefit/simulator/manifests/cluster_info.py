"""Reads around the containers' logs in what `kubectl cluster-info dump` prints, and checks that it is whole."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests.gaps import SOME_NAMESPACES, gap
from kubefit.simulator.manifests.names import Manifest

CUT_SHORT = "is from `kubectl cluster-info dump`, but was cut short. Make it again."

_START = b"\n==== START logs for "
_CLOSING_WORDS = re.compile(rb"\nCluster info dumped to [^\n]*\s*\Z")
_LONGEST_CLOSING_WORDS = 4096
_NAMESPACES_BY_DEFAULT = 2


def without_logs(text: bytes) -> bytes:
    """Return the text with empty lines in place of the logs, which may hold any bytes."""
    if closing := _CLOSING_WORDS.search(text, max(0, len(text) - _LONGEST_CLOSING_WORDS)):
        text = text[: closing.start() + 1]
    return b"".join(blocks_without_logs([text]))


def blocks_without_logs(
    blocks: Iterable[bytes], may_have_log: Callable[[bytes], bool] = lambda _: True
) -> Iterator[bytes]:
    """Do the same for a text in blocks, none of which ends within the line that starts a log."""
    end_mark = held = b""
    for block in blocks:
        text, position, held = held + block, 0, b""
        while True:
            if end_mark:
                if (end := text.find(end_mark, position)) < 0:
                    held = text[max(position, len(text) - len(end_mark)) :]
                    yield b"\n" * text.count(b"\n", position, len(text) - len(held))
                    break
                yield b"\n" * text.count(b"\n", position, end)
                position, end_mark = end + len(end_mark), b""
            if not may_have_log(text) or (start := text.find(_START, position)) < 0:
                yield text[position:]
                break
            if (title_end := text.find(b" ====", start + len(_START))) < 0:
                raise InputError(CUT_SHORT)
            yield text[position:start]
            # The last line of a log may lack its newline, so the end mark need not begin a line.
            position, end_mark = start, b"==== END logs for " + text[start + len(_START) : title_end] + b" ===="
    if end_mark:
        raise InputError(CUT_SHORT)


def kind_of(document: Any) -> Any:
    return document.get("kind") if isinstance(document, dict) else None


def gaps_of_dump(kinds: list[Any]) -> list[Manifest]:
    """Refuse a dump that ends between two lists, and return a mark if it was made without `--all-namespaces`.

    `kinds` are those of a text's documents. kubectl prints the nodes, and then for each namespace the same lists, from
    its events to its pods.
    """
    if kinds[:3] not in (["NodeList", "EventList"], ["NodeList", "EventList", "ReplicationControllerList"]):
        return []
    namespaces = kinds.count("EventList")
    if kinds.count("PodList") < namespaces:
        raise InputError(CUT_SHORT)
    return [gap(SOME_NAMESPACES)] if namespaces <= _NAMESPACES_BY_DEFAULT else []
