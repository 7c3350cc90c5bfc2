import gc
import uuid

import pytest

from scheduling.errors import InputError
from tests.builders import node
from workers import cache

MIB = 2**20


@pytest.fixture(autouse=True)
def _thaw():
    yield
    gc.unfreeze()


def read(size):
    key = (uuid.uuid4().hex,)
    cache.given(key, [node("n1")], size)
    return key


def test_a_snapshot_is_read_once():
    key = read(1)
    assert cache.given(key, [], 1).counts == {"Node": 1}


def test_bad_input_is_not_kept():
    with pytest.raises(InputError):
        cache.given(("bad",), [node("n1", cpu="four")], 1)
    assert not cache.holds(("bad",))
    assert gc.isenabled()


def test_the_least_recently_used_large_snapshot_goes_first(settings):
    settings.CACHE_MB = 25
    first, second = read(10 * MIB), read(10 * MIB)
    cache.given(first, [], 0)
    third = read(10 * MIB)
    assert [cache.holds(key) for key in (first, second, third)] == [True, False, True]


def test_small_snapshots_push_out_only_each_other(settings):
    settings.CACHE_MB = 1
    large, oldest = read(10 * MIB), read(1)
    for _ in range(100):
        read(1)
    assert (cache.holds(large), cache.holds(oldest)) == (True, False)
