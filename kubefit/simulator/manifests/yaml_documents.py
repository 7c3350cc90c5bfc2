"""Builds documents from libyaml's events.

PyYAML's own loader differs from kubectl on booleans, numbers, dates and merges, takes several times as long,
and puts no bound on aliases.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.reader import ReaderError

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator import limits
from kubefit.simulator.manifests import yaml_scalars

_NO_KEY: Any = object()
_MERGE: Any = object()
_PUNCTUATION_BYTES = 2
_SHORTEST_TEXT_BYTES = 1000
_HINTS = (
    (r"\{\{", "If this is a template, render it first, as `helm template` does."),
    (r"^ *\t", "Indent with spaces, not tabs."),
    ("\N{NO-BREAK SPACE}", "There is a no-break space here, as in text copied from a web page. Retype it."),
    ("^```", "Remove the Markdown fence around the text."),
    (r"^\s*//", "Neither YAML nor JSON has // comments."),
)


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not been read yet."""

    value: Any
    anchor: str | None = None
    starts_at: int = 0
    height: int = 0
    key: str = _NO_KEY


@dataclass(slots=True)
class _Builder:
    alias_allowance: int
    documents: list[Any] = field(default_factory=list)
    _stack: list[_Open] = field(default_factory=list)
    _anchors: dict[str, _Anchored] = field(default_factory=dict)
    _repeated_keys: set[str] = field(default_factory=set)
    _size: int = 0  # of everything so far, with aliases written out

    def __post_init__(self) -> None:
        self._stack.append(_Open(self.documents))

    def start_document(self, _: yaml.DocumentStartEvent) -> None:
        self._anchors.clear()
        self._repeated_keys.clear()

    def scalar(self, event: yaml.ScalarEvent) -> None:
        text = event.value
        size = len(text) + _PUNCTUATION_BYTES
        self._size += size
        value: Any
        if event.tag is not None:
            value = yaml_scalars.tagged(text, event.tag)
        elif event.style:
            value = text
        else:
            value = yaml_scalars.plain(text)
        if event.anchor is not None:
            self._anchors[event.anchor] = _Anchored(value, size, 0)
        self._add(_MERGE if text == "<<" and not event.style and self._awaits_key() else value)

    def start_collection(self, event: yaml.CollectionStartEvent) -> None:
        self._check_depth(1)
        self._stack.append(_Open({} if type(event) is yaml.MappingStartEvent else [], event.anchor, self._size))
        self._size += _PUNCTUATION_BYTES

    def end_collection(self, _: yaml.CollectionEndEvent) -> None:
        done = self._stack.pop()
        if done.anchor is not None:
            self._anchors[done.anchor] = _Anchored(done.value, self._size - done.starts_at, done.height + 1)
        self._add_nested(done.value, done.height + 1)

    def alias(self, event: yaml.AliasEvent) -> None:
        anchored = self._anchors.get(str(event.anchor))
        if anchored is None:
            raise InputError(f"*{event.anchor} refers to no anchor that ends before it.")
        self._size += anchored.size
        self.alias_allowance -= anchored.size
        if self.alias_allowance < 0:
            raise LimitExceeded(f"YAML aliases make the text grow past {limits.named('MAX_ALIAS_RATIO', 'times')}.")
        self._check_depth(anchored.height)
        self._add_nested(anchored.value, anchored.height)

    def _check_depth(self, more: int) -> None:
        if len(self._stack) - 1 + more > limits.MAX_DEPTH:
            raise limits.too_deep()

    def _awaits_key(self) -> bool:
        return type(self._stack[-1].value) is dict and self._stack[-1].key is _NO_KEY

    def _add_nested(self, value: Any, height: int) -> None:
        parent = self._stack[-1]
        if height > parent.height:
            parent.height = height
        self._add(value)

    def _add(self, value: Any) -> None:
        parent = self._stack[-1]
        key = parent.key
        if type(parent.value) is list:
            parent.value.append(value)
        elif key is _NO_KEY:
            parent.key = value if type(value) is str or value is _MERGE else yaml_scalars.as_key(value)
            if parent.key in parent.value and len(self._stack) == 2:
                self._note_repeated(parent.key)
        else:
            if key is _MERGE:
                _merge(parent.value, value)
            else:
                parent.value[key] = value
            parent.key = _NO_KEY

    def _note_repeated(self, key: str) -> None:
        """Refuse repeated top-level keys that show files joined without `---`, which would lose a whole object."""
        self._repeated_keys.add(key)
        if key == "items" or {"kind", "metadata"} <= self._repeated_keys:
            raise InputError('a second object has begun in the same document. Put a line of "---" between them.')


def _merge(mapping: dict[str, Any], merged: Any) -> None:
    """Apply a `<<` merge as kubectl does: it overrides earlier keys, and the first mapping in a list wins."""
    for source in reversed(merged) if isinstance(merged, list) else [merged]:
        if not isinstance(source, dict):
            raise InputError("<< takes a mapping or a list of mappings.")
        mapping.update(source)


def read_yaml(text: bytes) -> list[Any]:
    """Return every document of UTF-8 text, with None for an empty one."""
    builder = _Builder(min(limits.MAX_ALIAS_RATIO * max(len(text), _SHORTEST_TEXT_BYTES), limits.MAX_HELD_BYTES))
    handlers: dict[type, Any] = {
        yaml.DocumentStartEvent: builder.start_document,
        yaml.ScalarEvent: builder.scalar,
        yaml.MappingStartEvent: builder.start_collection,
        yaml.SequenceStartEvent: builder.start_collection,
        yaml.MappingEndEvent: builder.end_collection,
        yaml.SequenceEndEvent: builder.end_collection,
        yaml.AliasEvent: builder.alias,
    }
    event: Any = None
    try:
        for event in iter(CParser(text).get_event, None):
            if handler := handlers.get(type(event)):
                handler(event)
    except InputError as error:
        raise _located(type(error), error.problem, text, event.start_mark) from None
    except yaml.MarkedYAMLError as error:
        if error.problem == "exceeded maximum nesting depth":  # libyaml looks ahead, so it may notice first
            raise limits.too_deep() from None
        problem = ", ".join(filter(None, (error.problem, error.context)))
        # A key without its colon is noticed only on a later line.
        mark = error.context_mark if error.context == "while scanning a simple key" else error.problem_mark
        raise _located(InputError, f"is not valid YAML: {problem}.", text, mark) from None
    except ReaderError as error:
        line = text.count(b"\n", 0, error.position) + 1
        hint = " Save the output without colours." if error.character == 0x1B else ""
        raise InputError(f"is not valid YAML: {error.reason}.{hint}", field=f"line {line}") from None
    except UnicodeDecodeError:
        raise InputError("is not valid YAML: a tag's escapes are not UTF-8.") from None
    return builder.documents


def _located(error: type[InputError], problem: str, text: bytes, mark: Any) -> InputError:
    # A slip on one line often shows only on the next.
    nearby = b"\n".join(text.split(b"\n", mark.line + 1)[max(mark.line - 1, 0) : mark.line + 1]).decode()
    hint = next((f" {hint}" for pattern, hint in _HINTS if re.search(pattern, nearby, re.MULTILINE)), "")
    return error(problem + hint, field=f"line {mark.line + 1}, column {mark.column + 1}")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML would leave a node named "y" or "1e3" bare, and Go's parsers would not read it back as text.
        doubtful = text[:1] in "+-.0123456789" or text in ("y", "Y", "n", "N")
        return self.represent_scalar("tag:yaml.org,2002:str", text, "'" if doubtful else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def write_yaml(data: Any) -> bytes:
    """Return plain data as one YAML document that kubectl reads back unchanged."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20, encoding="utf-8")
