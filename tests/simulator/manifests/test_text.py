import gzip
import json

import pytest

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator import limits
from kubefit.simulator.manifests import read_documents

DOCUMENT = {"name": "café", "sizes": [1, 2]}
TEXTS = {"yaml": "name: café\nsizes:\n- 1\n- 2\n", "json": json.dumps(DOCUMENT, indent=2, ensure_ascii=False)}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_encoding_and_line_ending_reads_alike(text, newline, encoding):
    assert read_documents(text.replace("\n", newline).encode(encoding), "f") == [DOCUMENT]


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        pytest.param("", [], id="empty"),
        pytest.param("# nothing\n---\n\n---\n# here\n", [], id="only comments"),
        pytest.param("---\na: 1\n--- # two\n---\na: 2\n...\n", [{"a": 1}, {"a": 2}], id="empty documents between"),
        pytest.param('{"a": 1}{"a": 2}\n {\n"a": 3}', [{"a": 1}, {"a": 2}, {"a": 3}], id="concatenated JSON"),
        pytest.param('{"a": 1}\n---\n{"a": 2}', [{"a": 1}, {"a": 2}], id="JSON between YAML separators"),
        pytest.param("{a: 1, b: [x]}", [{"a": 1, "b": ["x"]}], id="flow YAML"),
        pytest.param('{"a": 1,}', [{"a": 1}], id="a trailing comma"),
        pytest.param("\ufeffa: 1\n---\n\ufeffa: 2\n", [{"a": 1}, {"a": 2}], id="joined files, each with a BOM"),
        pytest.param('{"a": "\\ud83d\\ude00"}', [{"a": "😀"}], id="a surrogate pair"),
        pytest.param(gzip.compress(b"a: 1"), [{"a": 1}], id="gzip"),
    ],
)
def test_documents(text, documents):
    assert read_documents(text, "f") == documents


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param('{"a": [1,', "f: the JSON ends before its last bracket closes", id="cut short"),
        pytest.param('{"a": 1\n "b": 2}', "f: line 2, column 2: is not valid JSON", id="missing comma"),
        pytest.param('{"a": 1e999}', "out of range", id="infinite JSON"),
        pytest.param('{"a": "\\ud800 and so on"}', "is not valid JSON", id="escaped lone surrogate"),
        pytest.param("a: 1\nb: \ud800", "f: line 2: holds half of a surrogate pair", id="lone surrogate"),
        pytest.param("a: 1\n# café".encode("cp1252"), "f: line 2: byte 0xe9 is not UTF-8", id="Windows-1252"),
        pytest.param("a: 1\nb: \x00", "f: line 2: is not valid YAML: control characters", id="NUL"),
        pytest.param("a:\n\tb: 1", "f: line 2, column 1: .* Indent with spaces", id="tab"),
        pytest.param("a: 1\nb\nc: 2", "f: line 2, column 1: is not valid YAML", id="no colon"),
        pytest.param("a:\xa01\nb: 2", "f: line 2, .* no-break space", id="no-break space"),
        pytest.param("```yaml\na: 1\n```", "f: line 1, .* Markdown fence", id="Markdown fence"),
        pytest.param('{\n// a: b\n"c": 1}', "// comments", id="a comment in JSON"),
        pytest.param("\x1b[36ma\x1b[0m: 1", "without colours", id="terminal colours"),
        pytest.param("a: {{ .Values.a }}", "f: line 1, .* render it first", id="Helm template"),
        pytest.param("kind: A\nmetadata: {}\nkind: B\nmetadata: {}", 'line 4, .* "---"', id="files run together"),
        pytest.param(gzip.compress(b"a: 1")[:-6], "f: is a damaged gzip file", id="damaged gzip"),
    ],
)
def test_unreadable_text_says_where_and_why(text, message):
    with pytest.raises(InputError, match=message):
        read_documents(text, "f")


def test_a_whole_number_in_json_is_an_integer_as_it_is_in_yaml():
    assert repr(read_documents("[3.0, 1e3, 0.5]", "f")) == "[[3, 1000, 0.5]]"


NESTINGS = {
    "json lists": lambda levels: "[" * levels + "]" * levels,
    "json objects": lambda levels: '{"a":' * levels + '"\\\\"' + "}" * levels,
    "flow yaml": lambda levels: "[a, " * levels + "]" * levels,
    "block yaml": lambda levels: "- " * levels + "a",
    "aliases": lambda levels: f"- &deep {'[' * 50}{']' * 50}\n- {'[' * (levels - 51)}*deep{']' * (levels - 51)}",
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
def test_nesting_is_read_up_to_the_limit_and_no_further(nested):
    assert len(read_documents(nested(limits.MAX_DEPTH), "f")) == 1
    for levels in (limits.MAX_DEPTH + 1, 100_000):
        with pytest.raises(LimitExceeded, match="nested deeper"):
            read_documents(nested(levels), "f")


def test_brackets_in_json_strings_are_not_nesting():
    document = {"a": '\\"' + "[" * 500, "b": "\\", "c": "{" * 500}
    assert read_documents(json.dumps(document), "f") == [document]


@pytest.mark.parametrize(
    "bomb",
    [
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(10)), id="of lists"
        ),
        pytest.param(f"a: &a {'x' * 10_000}\nb: [{'*a,' * 1000}]", id="of one long string"),
        pytest.param(
            "a0: &a0 {x: x}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(30)),
            id="of merges",
        ),
    ],
)
def test_alias_bombs_are_refused(bomb):
    with pytest.raises(LimitExceeded, match="aliases"):
        read_documents(bomb, "f")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_is_limited_once_unpacked(monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 1000)
    assert read_documents(pack(b" " * 1000), "f") == []
    with pytest.raises(LimitExceeded, match="1,000 bytes"):
        read_documents(pack(b" " * 1001), "f")
