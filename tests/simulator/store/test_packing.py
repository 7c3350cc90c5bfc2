import base64
import json
import random
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubefit.simulator.store import packing
from kubefit.simulator.store.reports import Rows

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(json_values, max_size=4))
def test_any_json_comes_back_as_it_was_with_its_keys_in_order(items):
    assert repr(packing.unpack(packing.pack(items), packing.FORMAT)) == repr(items)
    assert repr([*packing.unpack_list(packing.PackedList.of(items).data, packing.FORMAT)]) == repr(items)


def test_a_list_of_many_pieces_comes_back_whole():
    rng = random.Random(0)
    items = [{"n": index, "noise": rng.randbytes(200).hex()} for index in range(3000)]
    packed = packing.PackedList.of(items)
    assert len(packed.data) > 500_000
    assert [*packing.unpack_list(memoryview(packed.data), packing.FORMAT)] == items


def test_a_list_that_is_cut_short_is_never_taken_for_a_shorter_one():
    with pytest.raises(zlib.error):
        list(packing.unpack_list(packing.PackedList.of([1, 2, 3]).data[:-3], packing.FORMAT))


def test_format_1_stays_readable():
    stored = base64.b64decode("eAGrVsrOzEtRslLyy09JVarlqobxA/JTgFwAnZ8Jfg==")
    assert [*packing.unpack_manifests(stored, 1)] == [{"kind": "Node"}, {"kind": "Pod"}]
    assert packing.pack_manifests([{"kind": "Node"}, {"kind": "Pod"}]).digest.startswith("296d1edfbf488131")


def test_a_later_format_says_to_upgrade():
    with pytest.raises(packing.UnknownFormat, match="Upgrade"):
        packing.unpack(packing.pack({}), packing.FORMAT + 1)


def test_text_is_made_fit_for_postgres():
    assert packing.storable("a\0b\ud800é") == "a\\0b\\ud800é"


@st.composite
def revisions(draw):
    """Objects of which each is the last with a few values changed, as the replicas of a dump are."""
    twins = st.sampled_from([1, True, 1.0, 0, False, None, "", [], {}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, [{}], [1]])

    def changed(value):
        if draw(st.integers(0, 7)) == 0:
            return draw(twins)
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        return [*map(changed, value)] if isinstance(value, list) else value

    spec = {"containers": [{"image": "x" * 300, "env": {"a": 1}}, {"image": "y"}], "labels": {"a": 1, "b": 2}}
    return [{"kind": draw(st.sampled_from("AB")), "spec": (spec := changed(spec))} for _ in range(4)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(revisions())
def test_objects_stored_as_differences_come_back_with_their_types_and_order(objects):
    manifests = [{"kind": "Filler"}] * 500 + objects
    assert repr([*packing.unpack_manifests(packing.pack_manifests(manifests).data)][500:]) == repr(objects)


def test_replicas_are_stored_as_little_more_than_their_names():
    pods = [{"kind": "Pod", "metadata": {"name": f"p{n}"}, "spec": {"image": "x" * 1000}} for n in range(5000)]
    assert packing.pack_manifests(pods).size < 800_000


def as_format_1(items):
    return zlib.compress(b"".join(json.dumps(item).encode() + b"\n" for item in items), 1)


@pytest.mark.parametrize("format", [1, 2])
def test_any_page_of_a_long_list_is_that_slice_of_it(format):
    rng = random.Random(0)
    items = [{"n": str(index % 7), "noise": rng.randbytes(200).hex()} for index in range(3000)]
    rows = Rows(as_format_1(items) if format == 1 else packing.PackedList.of(items).data, format, dict)
    assert (len(rows), list(rows), rows[-1]) == (3000, items, items[-1])
    for start, stop in [(0, 0), (0, 1), (499, 501), (500, 1000), (700, 2900), (2999, 4000), (5000, 5001)]:
        assert rows[start:stop] == items[start:stop]


def test_a_page_unpacks_no_block_but_its_own():
    data = bytearray(packing.PackedList.of(range(2000)).data)
    data[100] ^= 0xFF
    rows = Rows(bytes(data), packing.FORMAT, int)
    assert (len(rows), rows[1499:1501]) == (2000, [1499, 1500])
    with pytest.raises(zlib.error):
        rows[0]
