import gc
import uuid
import weakref
from collections import OrderedDict
from dataclasses import replace

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects import selectors
from kubefit.simulator.store.packing import pack_manifests
from kubefit.workers import cache
from tests.builders import deployment, node

MIB = 2**20


@pytest.fixture(autouse=True)
def _thaw():
    yield
    gc.unfreeze()


def packed(*manifests, size=1):
    return replace(pack_manifests(manifests), digest=uuid.uuid4().hex, size=size)


def read(size):
    cache.get(snapshot := packed(node("n1"), size=size))
    return snapshot.digest


def test_a_snapshot_is_read_once():
    assert cache.get(read(1)).counts == {"Node": 1}


def test_simulated_nodes_are_laid_over_the_snapshot_without_reading_it_again():
    digest = read(1)
    for names in (["a"], ["a", "b"]):
        assert list(cache.get(digest, packed(*map(node, names))).nodes) == ["n1", *names]
    assert list(cache.get(digest).nodes) == ["n1"]


def test_bad_input_is_not_kept():
    bad = packed(node("n1", cpu="four"))
    with pytest.raises(InputError):
        cache.get(bad)
    assert not cache.holds(bad.digest)
    assert gc.isenabled()


def test_the_least_recently_used_large_snapshot_goes_first(settings):
    settings.CACHE_MB = 25
    first, second = read(10 * MIB), read(10 * MIB)
    cache.get(first)
    third = read(10 * MIB)
    assert [cache.holds(key) for key in (first, second, third)] == [True, False, True]


def test_small_snapshots_push_out_only_each_other(settings):
    settings.CACHE_MB = 1
    large, oldest = read(10 * MIB), read(1)
    for _ in range(100):
        read(1)
    assert (cache.holds(large), cache.holds(oldest)) == (True, False)


def test_a_forgotten_snapshot_is_freed_while_another_stays():
    other, digest = read(10 * MIB), read(10 * MIB)
    cache.plain_question(cache.get(digest)).load()
    cluster = weakref.ref(cache.get(digest).state.cluster)
    cache.forget(digest)
    assert (cluster(), cache.holds(other), gc.isenabled()) == (None, True, True)


def test_the_owners_of_pods_are_found_again_only_if_what_is_added_could_change_them():
    digest = read(1)
    assert cache.get(digest, packed(node("a"))).owners is cache.get(digest).owners
    assert len(cache.get(digest, packed(node("a"), deployment())).owners.workloads) == 1


def test_the_last_large_snapshot_leaves_nothing_in_the_engines_caches(monkeypatch):
    monkeypatch.setattr(cache, "_entries", OrderedDict())
    cache.get(snapshot := packed(node("n1"), deployment(), size=10 * MIB))
    assert selectors._selector_of.cache_info().currsize
    cache.forget(snapshot.digest)
    assert not selectors._selector_of.cache_info().currsize
