import base64
import random
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.store import packing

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
