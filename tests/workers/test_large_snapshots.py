"""A large snapshot is scrubbed by a child process, and read by a worker before its first job."""

import gc
import gzip
import json
import time
from collections import OrderedDict
from datetime import timedelta

import pytest
import yaml
from django.utils import timezone

from kubefit.simulator.store.models import Cluster, Job, Snapshot, Worker
from kubefit.workers import broker, cache, claims, preloading, runner, uploads
from tests.api.test_bodies import FORM, form
from tests.builders import deployment, node
from tests.support.backends import until
from tests.support.in_process import problem

NODES = [node("n1", annotations={"example.com/password": "hunter2"}), node("n2")]
DUMP = json.dumps({"apiVersion": "v1", "items": NODES, "kind": "List"}).encode()


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setattr(cache, "_entries", OrderedDict())
    yield
    gc.unfreeze()


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        pytest.param(DUMP, "", id="JSON"),
        pytest.param(
            form(("a", "a.gz", gzip.compress(yaml.dump(NODES[0]).encode())), ("b", json.dumps(NODES[1]).encode())),
            FORM,
            id="a form",
        ),
    ],
)
def test_the_child_stores_what_the_web_process_would(api, monkeypatch, body, content_type):
    api.put("clusters/small/", body, content_type=content_type)
    monkeypatch.setattr(uploads, "LARGE_BYTES", 1)
    assert api.put("clusters/large/", body, content_type=content_type).json()["nodes"] == 2
    assert Cluster.objects.get(pk="large").snapshot_id == Cluster.objects.get(pk="small").snapshot_id


def test_the_child_takes_a_snapshot_out_of_a_request(api, monkeypatch):
    request = {"apps": [deployment()], "snapshot": json.loads(DUMP), "seed": 3}
    small = api.submit("apps/", request)
    monkeypatch.setattr(uploads, "LARGE_BYTES", 1)
    assert api.request_of(api.submit("apps/", request)) == api.request_of(small)


def test_the_child_refuses_a_dump_in_the_same_words(api, monkeypatch):
    refusal = problem(api.put("clusters/prod/", DUMP[:-30]), 400)
    monkeypatch.setattr(uploads, "LARGE_BYTES", 1)
    assert problem(api.put("clusters/prod/", DUMP[:-30]), 400) == refusal
    assert not Cluster.objects.exists()


@pytest.fixture
def digest(api, monkeypatch):
    """Of a stored cluster that counts as large, and that this process has not read."""
    monkeypatch.setattr(cache, "LARGE_BYTES", 1)
    api.put("clusters/prod/", DUMP)
    cache.forget(digest := Cluster.objects.get().snapshot_id)
    return digest


def test_a_worker_skips_a_snapshot_that_has_been_replaced_meanwhile(api, digest):
    api.put("clusters/prod/", [node("n3")])
    cache.forget(newer := Cluster.objects.get().snapshot_id)
    preloading.accept(digest)
    preloading.accept(newer, digest)
    preloading.load_next()
    preloading.load_next()
    assert (cache.holds(digest), cache.holds(newer)) == (False, True)


def test_a_worker_leaves_a_snapshot_that_would_take_it_past_its_memory_limit(digest, settings):
    Snapshot.objects.update(size=settings.JOB_MEMORY_MB * 2**20)
    preloading.accept(digest)
    preloading.load_next()
    assert not cache.holds(digest)


def test_a_worker_that_has_been_silent_since_this_process_started_holds_nothing(digest, monkeypatch):
    Worker.objects.create(name="other:1", seen_at=timezone.now() - timedelta(seconds=5), preloaded=digest)
    monkeypatch.setattr(preloading, "_started_at", time.monotonic() - 60)
    assert preloading.other_holders(digest).exists()
    monkeypatch.setattr(preloading, "_started_at", time.monotonic())
    assert not preloading.other_holders(digest).exists()


def test_the_latest_clusters_that_fit_in_the_cache_are_read_at_the_start(api, digest, settings):
    for name in ("newer", "newest"):
        api.put(f"clusters/{name}/", [node(name)])
    digests = [cluster.snapshot_id for cluster in Cluster.objects.order_by("updated_at")]
    for each in digests:
        cache.forget(each)
    Snapshot.objects.update(size=2**20)
    settings.CACHE_MB = 2.5
    preloading.load_stored()
    assert [*map(cache.holds, digests)] == [False, True, True]


def test_an_idle_snapshot_is_forgotten_unless_a_cluster_has_it(api, digest):
    cache.get(digest)
    inline = Job.objects.get(pk=api.submit("apps/", {"apps": [deployment()], "snapshot": [node()]})["id"]).snapshot_id
    cache.forget_unused()
    assert cache.holds(inline)
    cache.forget_unused(seconds=0)
    assert (cache.holds(digest), cache.holds(inline)) == (True, False)


def test_a_job_is_passed_to_the_idle_worker_that_has_its_snapshot_but_not_for_ever(api, digest):
    Worker.objects.create(name="other:1", seen_at=timezone.now(), preloaded=digest)
    job_id = api.submit("apps/?cluster=prod", deployment())["id"]
    cache.forget(digest)
    waiting = broker.depth()
    runner.run(job_id)
    assert (Job.objects.get().status, broker.depth()) == ("queuing", waiting + 1)
    runner.run(job_id, passes=4)
    assert Job.objects.values_list("status", "worker").get() == ("succeed", claims.worker_name())


def test_a_real_worker_reads_a_snapshot_as_it_is_stored(service):
    nodes = [node(f"n{index}", labels={f"key-{key}": "x" * 60 for key in range(150)}) for index in range(400)]
    assert service.put("clusters/preloaded/", json=nodes).status_code == 201
    until(lambda: "is preloaded" in service.log, "the worker")
    assert service.ask("apps", cluster="preloaded", apps=deployment())["status"] == "succeed"
    service.delete("clusters/preloaded/")
