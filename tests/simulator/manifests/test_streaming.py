"""A text that is read an object at a time gives what it gives when it is read whole, errors included."""

import gzip
import io
import json
import random
import re
import tarfile

import pytest
import yaml

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator import limits
from kubefit.simulator.emulators import simulate
from kubefit.simulator.manifests import archives, blocks, read_documents, stream_file, text
from kubefit.simulator.manifests.block_yaml import BlockParser, Irregular
from kubefit.simulator.manifests.lists import read_file
from kubefit.simulator.manifests.yaml_documents import read_yaml
from tests.builders import deployment, node

ROUNDS = 25
SCALARS = [
    *(0, -7, 1.5, 3.0, 2**63, True, None, "", " ", "yes", "0644", "1e3", "a b", "a: b", "a #b", "- a", "-a", "---"),
    *("it's", '"', "\\", "é", "a\nb\n", "\n\n", "a\n- b\n---\nc: d", "]]}}", "word " * 30, "f:a", "a:", "<<"),
    *('k:{"a":1}', '},{"metadata":', "a && b", "==== a", "\t", "?", "%a", "/a", "$(A)", "."),
]
LOG = (
    b'\n==== START logs for container c of pod a/b ====\n\xff{"\n---\nx==== END logs for container c of pod a/b ====\n'
)
NOISE = [*(bytes([byte]) for byte in b"\n\r\t ,:-\"'[]{}#|>?!\\\xff\0"), b"\n- ", b"\n  ", b"1e999"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    monkeypatch.setattr(text, "LONGEST_DOCUMENT_BYTES", 1500)


class Pipe(io.RawIOBase):
    def __init__(self, data):
        self.data = io.BytesIO(data)

    def read(self, size):
        return self.data.read(min(size, 211))


def value(rng, depth=3):
    if depth and rng.random() < 0.3:
        return [value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if depth and rng.random() < 0.6:
        return {rng.choice(["a", "items", "metadata", str(rng.choice(SCALARS))]): value(rng, depth - 1) for _ in "ab"}
    return rng.choice(SCALARS)


def objects(seed, count=40):
    rng = random.Random(seed)
    return [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{n}"}, "spec": value(rng)} for n in range(count)
    ]


def as_list(items, kind="List"):
    return {"apiVersion": "v1", "items": items, "kind": kind, "metadata": {}}


def kindless(items):
    return [{key: item[key] for key in ("metadata", "spec")} for item in items]


def as_yaml(*documents, **style):
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False, **style)


def indented(items):
    return "kind: List\nitems:\n" + re.sub("(?m)^(?=.)", "  ", as_yaml(items))


FORMS = {
    "kubectl's JSON": lambda items: json.dumps(as_list(items), indent=4),
    "compact JSON": lambda items: json.dumps(as_list(items), separators=(",", ":"), ensure_ascii=False),
    "an array": json.dumps,
    "JSON Lines": lambda items: "".join(json.dumps(item) + "\n" for item in items),
    "lists in a row": lambda items: json.dumps(as_list(items[:25])) + json.dumps(as_list(items[25:]), indent=1),
    "kind first": lambda items: json.dumps({"kind": "PodList", "apiVersion": "v1", "items": kindless(items)}),
    "kind last": lambda items: json.dumps(as_list(items[:9] + kindless(items[9:]), "PodList")),
    "JSON documents": lambda items: "\n---\n".join(map(json.dumps, items)),
    "kubectl's YAML": lambda items: as_yaml(as_list(items)),
    "YAML, kind last": lambda items: as_yaml(as_list(kindless(items), "PodList"), allow_unicode=True),
    "indented items": indented,
    "a YAML array": as_yaml,
    "YAML documents": lambda items: as_yaml(*items, explicit_start=True).replace("---\nap", "---\n# Source: a\nap"),
    "YAML lists in a row": lambda items: as_yaml(as_list(items[:25]), as_list(items[25:])),
}
ENCODINGS = {
    "UTF-8": str.encode,
    "CRLF": lambda written: written.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda written: written.encode("utf-16"),
    "gzip": lambda written: gzip.compress(written.encode()),
}


def outcome(read):
    try:
        return json.dumps([*read()])
    except InputError as error:
        # That more documents follow is not known yet while the first is read.
        return type(error), str(error).replace(": document 1:", ":")


def streamed(data):
    return outcome(lambda: stream_file(Pipe(data), "f"))


def whole(data):
    return outcome(lambda: read_file(read_documents(data, "f"), "f"))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_in_parts(monkeypatch, form, encoding):
    data = ENCODINGS[encoding](FORMS[form](objects(form + encoding, 100)))
    expected = whole(data)
    assert len(json.loads(expected)) == 100
    monkeypatch.setattr(limits, "MAX_HELD_BYTES", 4000)
    assert streamed(data) == expected


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_text_gives_the_same_objects_or_error(form):
    rng = random.Random(form)
    for _ in range(ROUNDS):
        data = FORMS[form](objects(rng.random(), 30)).encode()
        at = rng.randrange(30, len(data))
        data = data[:at] + rng.choice([b"", *[rng.choice(NOISE) + data[at + rng.randrange(3) :]] * 3])
        expected, found = whole(data), streamed(data)
        assert found == expected, data


def test_the_block_parser_agrees_with_libyaml_or_declines():
    rng, parser, parsed = random.Random(0), BlockParser(), 0
    noise = [*(part for part in NOISE if part != b"\xff"), b"\n---\n", b"\n...\n", b"&a ", b"*a", "\u2028".encode()]
    for _ in range(40 * ROUNDS):
        data = as_yaml({"a": value(rng), "b": value(rng)}, width=rng.choice([20, 200])).encode()
        for _ in range(rng.randrange(3)):
            at = rng.randrange(1, len(data))
            data = data[:at] + rng.choice(noise) + data[at + rng.randrange(2) : -1] + b"\n"
        data = data.decode(errors="ignore").encode()
        try:
            found = dict(parser.entries(data.decode()[:-1], 0))
        except Irregular:
            continue
        parsed += 1
        assert json.dumps([found]) == json.dumps(read_yaml(data)), data
    assert parsed > 15 * ROUNDS


@pytest.mark.parametrize("form", ["kubectl's JSON", "an array", "JSON Lines", "kubectl's YAML", "YAML documents"])
@pytest.mark.parametrize("levels", range(6, 11))
def test_depth_is_limited_to_the_level(monkeypatch, form, levels):
    monkeypatch.setattr(limits, "MAX_DEPTH", 10)
    items = objects(0)
    items[20]["spec"] = json.loads("[" * levels + "]" * levels)
    data = FORMS[form](items).encode()
    assert streamed(data) == whole(data)
    assert levels < 10 or "nested deeper" in streamed(data)[1]


@pytest.mark.parametrize(
    "written",
    [
        pytest.param(as_yaml(as_list([item | {"spec": SCALARS} for item in objects(0)])), id="aliases between items"),
        pytest.param("Pulled: a\n" + as_yaml(*objects(0), explicit_start=True) + "WARNING: b\n", id="Helm's remarks"),
        pytest.param(
            "NAME: a\nNAMESPACE: b\nSTATUS: c\nMANIFEST:\n" + as_yaml(*objects(0), explicit_start=True), id="a release"
        ),
        pytest.param(as_yaml(as_list(objects(0))).replace("a b", "'a\u2028b'"), id="other line breaks"),
        pytest.param(as_yaml(as_list(objects(0))) * 2, id="joined without ---"),
        pytest.param("\ufeff".join([as_yaml(as_list(objects(0)), explicit_start=True)] * 2), id="joined with marks"),
        pytest.param(json.dumps(as_list(objects(0)) | {"metadata": {"continue": "a"}}), id="one page"),
        pytest.param(json.dumps(as_list([*objects(0), 5, *objects(0)])), id="a number among the items"),
        pytest.param(as_yaml(as_list(objects(0)), default_flow_style=True), id="flow style"),
        pytest.param(json.dumps(objects(0)).replace('}, {"apiVersion', '},, {"apiVersion', 1), id="two commas"),
        pytest.param(json.dumps([as_list(objects(0)), as_list(objects(1))]), id="lists in a list"),
    ],
)
def test_what_ties_the_parts_of_a_text_together(written):
    assert streamed(written.encode()) == whole(written.encode())


@pytest.mark.parametrize("write", [json.dumps, lambda document: as_yaml(document, explicit_start=True)])
@pytest.mark.parametrize("end", [None, -20])
def test_a_cluster_info_dump_is_read_around_its_logs(write, end):
    lists = as_list([], "NodeList"), as_list([], "EventList"), as_list([], "ReplicationControllerList")
    data = ("".join(map(write, (*lists, as_list(objects(0), "PodList")))).encode() + LOG * 30)[:end]
    assert streamed(data) == whole(data)
    assert "cut short" in streamed(data)[1] if end else "DumpGap" in streamed(data)


def test_a_long_object_that_turns_out_to_be_no_list_is_refused():
    data = json.dumps({"items": objects(0), "kind": "Basket", "metadata": {"name": "a"}}).encode()
    assert "is not a List" in streamed(data)[1]


@pytest.mark.parametrize(
    ("setting", "style"), [("MAX_BODY_BYTES", {}), ("MAX_HELD_BYTES", {"default_flow_style": True, "width": 10**6})]
)
def test_a_refusal_names_its_setting(monkeypatch, setting, style):
    monkeypatch.setattr(limits, setting, 3000)
    with pytest.raises(LimitExceeded, match=f"^f: .*3,000 bytes.*KUBEFIT_{setting}"):
        [*stream_file(Pipe(as_yaml(as_list(objects(0, 100)), **style).encode()), "f")]


@pytest.mark.parametrize("form", ["kubectl's JSON", "compact JSON", "kubectl's YAML"])
def test_an_early_slip_in_a_text_too_large_to_hold_is_located(monkeypatch, form):
    data = FORMS[form](objects(0, 200)).replace("p20", '"p": "20').encode()
    expected = whole(data)
    monkeypatch.setattr(limits, "MAX_HELD_BYTES", 4000)
    assert streamed(data) == expected
    assert "column" in expected[1]


def test_an_archive_is_read_from_a_pipe_and_held_compressed(monkeypatch):
    monkeypatch.setattr(archives, "_MOST_UNCOMPRESSED_BYTES", 1000)
    data, file = FORMS["kubectl's JSON"](objects(0)).encode(), io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        member = tarfile.TarInfo("pods.json")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    assert streamed(file.getvalue()) == whole(data)


@pytest.mark.parametrize("form", ["kubectl's JSON", "kubectl's YAML"])
def test_the_library_reads_an_open_file_and_compares_an_apply_with_it(form):
    web = deployment("web", 2, cpu=1)
    cluster = [*(node(f"n{n}") for n in range(20)), web]
    from_file, from_objects = (
        simulate({"kind": "apps", "snapshot": snapshot, "apps": web}) | {"timings": None}
        for snapshot in (Pipe(FORMS[form](cluster).encode()), cluster)
    )
    assert from_file == from_objects
