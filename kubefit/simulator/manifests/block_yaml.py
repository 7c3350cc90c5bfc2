"""Parses the block style that programs write, several times as fast as libyaml's events can be handled.

Indentation shows where each entry of a mapping ends, and most entries of a dump come many times, as the `env` of each
replica does. So an entry is parsed once and then looked up by its text. One that is more than a simple key with a
nested block or a scalar on one line is given to libyaml. If that fails too, the text was cut in the wrong place.
"""

import json
import re
from collections import defaultdict
from functools import cache
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import yaml_scalars
from kubefit.simulator.manifests.yaml_documents import read_yaml

_MOST_REMEMBERED_CHARACTERS = 2**23
_DEEPEST_INDENT = 100
_QUOTED = r""" "(?:[ !\#-\[\]-~]++|\\["\\nt])*+" | '(?:[ -&(-~]++|'')*+' """
_WORD = r"(?:[!-9;-~]++|:(?=[!-~]))"
_START = r"(?=[\w./$(]|-[!-~])"
_KEY = rf"(?=[^\n]{{,500}}?:[ \n]) ({_QUOTED} | {_START}{_WORD}++):"
_SCALAR = rf"({_QUOTED} | {_START}(?:{_WORD}|[ ]+(?=[!\"$-9;-~]))++ | \{{\}} | \[\])"
_ENTRY = re.compile(rf"{_KEY}(?:[ ]{_SCALAR}\Z | \n([ ]*+)(-[ ])?)", re.VERBOSE | re.ASCII)
_STARTS_WITH_KEY = re.compile(rf"{_KEY}[ \n]", re.VERBOSE | re.ASCII)
_ONE_SCALAR = re.compile(_SCALAR, re.VERBOSE | re.ASCII)
_ANCHOR = re.compile(r"&(?<![\w&>]&)[\w-]")
_OTHER_BREAKS = re.compile("[\r\x85\u2028\u2029\ufeff]")
_ENDS_DOCUMENT = re.compile("(?:^|[\n\r\x85\u2028\u2029])(?:[.]{3}|---|%)")


class Irregular(Exception):
    """The text has an error, or its parts cannot be parsed apart."""


def may_have_anchor(text: str) -> bool:
    return bool(_ANCHOR.search(text))


class BlockParser:
    """A parser that remembers the latest entries. Equal entries get the same value, so values must not be changed.

    A text is given from its first character that is no indentation, and without the line break that must end it.
    """

    def __init__(self) -> None:
        self._entries: defaultdict[int, dict[str, tuple[str, Any]]] = defaultdict(dict)
        self._remembered = 0

    def entries(self, text: str, indent: int) -> list[tuple[str, Any]]:
        """Return the keys and values of a mapping."""
        known = self._entries[indent]
        return [known.get(entry) or self._entry(entry, indent) for entry in _next_entry(indent).split(text)]

    def long_list(self, text: str, indent: int) -> list[Any]:
        """Return some items of a list, which are given from after the first dash and space."""
        try:
            return self._items(text, indent)
        except Irregular:
            return list(_by_libyaml(f"{' ' * indent}- {text}", list))

    def _items(self, text: str, indent: int) -> list[Any]:
        return [self._item(item, indent) for item in text.split(f"\n{' ' * indent}- ")]

    def _entry(self, text: str, indent: int) -> tuple[str, Any]:
        try:
            entry = self._simple_entry(text, indent)
        except (Irregular, InputError):
            if text[:1] in "{[!?:#\t\n ":  # Alone, it might pass for a whole mapping.
                raise Irregular from None
            [entry] = _one_by_libyaml(" " * indent + text, dict).items()
        self._remembered += len(text)
        if self._remembered > _MOST_REMEMBERED_CHARACTERS:
            self._remembered = 0
            for known in self._entries.values():
                known.clear()
        self._entries[indent][text] = entry
        return entry

    def _simple_entry(self, text: str, indent: int) -> tuple[str, Any]:
        if not (found := _ENTRY.match(text)):
            raise Irregular
        written, scalar, spaces, dash = found.groups()
        key = yaml_scalars.as_key(_value(written))
        if scalar:
            return key, _value(scalar)
        if not indent - bool(dash) < len(spaces) < _DEEPEST_INDENT:
            raise Irregular
        block = text[found.end() :]
        return key, self._items(block, len(spaces)) if dash else dict(self.entries(block, len(spaces)))

    def _item(self, text: str, indent: int) -> Any:
        try:
            if _STARTS_WITH_KEY.match(text):
                return dict(self.entries(text, indent + 2))
            if _ONE_SCALAR.fullmatch(text):
                return _value(text)
        except (Irregular, InputError):
            pass
        return _one_by_libyaml(f"{' ' * indent}- {text}", list)[0]


@cache
def _next_entry(indent: int) -> re.Pattern[str]:
    # A list may be indented no more than its key, and a comment belongs with the entry above it.
    return re.compile(rf"\n{' ' * indent}(?![ \t\n#]|-(?:\s|\Z)|\Z)")


def _value(written: str) -> Any:
    match written[0]:
        case '"' | "{" | "[":
            return written[1:-1] if written[0] == '"' and "\\" not in written else json.loads(written)
        case "'":
            return written[1:-1].replace("''", "'")
    return yaml_scalars.plain(written)


def _one_by_libyaml(text: str, collection: type) -> Any:
    """Return the mapping of one entry, or the list of one item."""
    if _OTHER_BREAKS.search(text) or len(found := _by_libyaml(text, collection)) != 1:
        raise Irregular
    return found


def _by_libyaml(text: str, collection: type) -> Any:
    if may_have_anchor(text) or _ENDS_DOCUMENT.search(text):
        raise Irregular
    try:
        documents = read_yaml(f"{text}\n".encode())
    except InputError:
        raise Irregular from None
    if len(documents) != 1 or type(documents[0]) is not collection:
        raise Irregular
    return documents[0]
