"""What reaches the database, what can be read back, and what is refused before it gets there."""

import io
import json
import random
import zlib

import pytest
from django.core.management import call_command

from kubefit.api import example
from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.manifests.yaml_documents import write_yaml
from kubefit.simulator.store.models import Check, Cluster, Job, JobReport, Snapshot
from tests.builders import deployment, node
from tests.simulator.test_scrubbing import HOLDING_SECRETS, SECRET
from tests.support.in_process import problem

HOLDERS = list(HOLDING_SECRETS.values())
SCHEDULER = {"extenders": [{"urlPrefix": f"http://ada:{SECRET}@gpu.example"}]}


def everything_stored():
    packed = [*Snapshot.objects.values_list("data", flat=True), *JobReport.objects.values_list("body", flat=True)]
    packed += [data for pair in Job.objects.values_list("packed_request", "packed_context") for data in pair]
    packed += Check.objects.values_list("packed_request", flat=True)
    return b"".join(map(zlib.decompress, packed)).decode() + str(list(Job.objects.values("summary", "error")))


def store_secrets(api):
    assert api.put("clusters/prod/", HOLDERS).status_code == 201
    template = node("model", annotations={"a": SECRET})
    assert api.post("clusters/prod/nodes/", {"name": "spare", "template": template}).status_code == 201
    request = {
        "cluster": "prod",
        "snapshot": HOLDERS,
        "apps": HOLDERS,
        "nodeGroups": [{"name": "g", "template": template}],
    }
    assert api.put("checks/gpu/", request | {"kind": "apps", "scheduler": SCHEDULER}).status_code == 201
    return [
        api.ask("apps/", request | {"scheduler": SCHEDULER}),
        api.ask("compare/", request | {"schedulers": {"a": json.dumps(SCHEDULER)}}),
    ]


def test_no_secret_is_stored_or_can_be_read_back(api):
    jobs = store_secrets(api)
    assert all(job["report"] for job in jobs)
    assert SECRET not in everything_stored() + json.dumps([*jobs, *map(api.request_of, jobs)])


def test_purge_removes_what_an_earlier_release_stored(api, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("kubefit.workers.clusters.scrub", lambda manifest, kinds=None: manifest)
        earlier.setattr("kubefit.workers.jobs.scrub_scheduler", lambda config: config)
        earlier.setattr("kubefit.scheduling.framework.configuration.without_login", lambda url: url)
        jobs = store_secrets(api)
    assert SECRET in json.dumps(jobs[0]["report"])
    assert SECRET in json.dumps(api.request_of(jobs[0])["snapshot"])
    cluster = api.get("clusters/prod/nodes/").json()

    for expected in ("Rewrote 2 snapshots and 3 jobs.", "Rewrote 0 snapshots and 0 jobs."):
        call_command("purge", stdout=(out := io.StringIO()))
        assert out.getvalue().strip() == expected
    assert SECRET not in everything_stored()
    assert api.get("clusters/prod/nodes/").json() == cluster
    assert api.ask("apps/", api.request_of(jobs[0]))["report"]["workloads"] == jobs[0]["report"]["workloads"]


def test_a_dump_that_is_cut_anywhere_is_refused_and_replaces_nothing(api):
    items = read_manifests(example.CLUSTER.read_bytes(), "example")
    dump = write_yaml({"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}})
    assert api.put("clusters/prod/", dump).status_code == 201
    stored, whole = Cluster.objects.get().snapshot_id, dump.rindex(b"kind: List") + len(b"kind: List")
    for length in [*range(1, 30), *random.Random(0).sample(range(whole), 60), *range(whole - 12, whole)]:
        problem(api.put("clusters/prod/", dump[:length]), 400)
        problem(api.post("apps/", {"snapshot": dump[:length].decode(), "apps": deployment()}), 400)
    assert "cut short" in problem(api.put("clusters/prod/", dump[: dump.rindex(b"kind: List")]), 400)["detail"]
    assert (Cluster.objects.get().snapshot_id, Job.objects.count()) == (stored, 0)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        pytest.param("items:\n- {kind: Node, metadata: {name: a}}\n", "cut short", id="from a Go client"),
        pytest.param("items: []\napiVersion: v1\nitems: []\nkind: List\n", "second object", id="then a whole one"),
        pytest.param('{"kind": "PodList", "metadata": {"continue": "a"}, "items": []}', "one page", id="one page"),
    ],
)
def test_other_partial_dumps_are_refused(api, text, why):
    assert why in problem(api.put("clusters/prod/", text), 400)["detail"]


def test_many_explanations_come_in_bounded_pages(api, monkeypatch):
    monkeypatch.setattr("kubefit.simulator.store.reports._MOST_VERDICTS", 12)
    request = {"snapshot": [node(f"n{index}") for index in range(4)], "apps": deployment(replicas=7), "explain": True}
    job = api.ask("apps/", request)
    assert (len(job["report"]["explanations"]), job["report"]["moreExplanations"]) == (3, 4)
    pages, url = [], f"{job['url']}explanations/?limit=1000"
    while url:
        page = api.get(url).json()
        pages, url = [*pages, [why["pod"] for why in page["results"]]], page["next"]
    assert [len(page) for page in pages] == [3, 3, 1]
    assert pages[2] == ["default/web-6"]

    few = api.ask("apps/", request | {"explain": ["default/web-6"]})
    assert "moreExplanations" not in few["report"]
    assert api.get(f"{few['url']}explanations/").json()["results"] == few["report"]["explanations"] != []
