import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from django.db import connection

from kubefit.simulator.store.models import Job, Snapshot
from kubefit.workers import clusters
from tests.builders import container, node
from tests.support.in_process import problem, work
from tests.support.load import deployment, group
from tests.support.node_extras import local_disks, static_pod

EMPTY_LIST = {"apiVersion": "v1", "kind": "List", "items": []}


@pytest.fixture(autouse=True)
def prod(api):
    assert api.put("clusters/prod", [node("n1"), node("n2")]).status_code == 201


def nodes(api):
    return {row["name"]: row["group"] for row in api.get("clusters/prod/nodes/").json()["results"]}


def test_a_put_replaces_the_snapshot(api):
    response = api.put("clusters/prod/", yaml.dump(node("n3")))
    assert (response.status_code, response.json()["nodes"]) == (200, 1)
    assert api.get("clusters/").json()["results"] == [response.json()] == [api.get("clusters/prod/").json()]
    assert nodes(api) == {"n3": None}


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(b"", id="empty"),
        pytest.param("# only a comment", id="a comment"),
        pytest.param("error: You must be logged in to the server", id="kubectl's complaint"),
        pytest.param(EMPTY_LIST, id="what kubectl prints when it fails"),
        pytest.param(node("n3", cpu="four"), id="an invalid node"),
        pytest.param([node("n3"), {"kind": "SnapshotInfo", "takenAt": "noon"}], id="an invalid time"),
    ],
)
def test_a_bad_put_changes_nothing(api, body):
    before = api.get("clusters/prod/").json()
    problem(api.put("clusters/prod/", body), 400)
    assert api.get("clusters/prod/").json() == before
    assert Snapshot.objects.count() == 1


@pytest.mark.parametrize("name", ["Prod", "-a", "a%20b", "a%00", "a%0A", "a" * 254])
def test_a_bad_name_is_refused(api, name):
    assert problem(api.put(f"clusters/{name}/", node("n1")), 400)["field"] == "cluster"


def test_a_cluster_may_start_empty_and_be_all_simulated(api):
    assert api.put("clusters/plan/", EMPTY_LIST).status_code == 201
    assert api.post("clusters/plan/nodes/", group(count=2)).json()["nodeGroups"] == {"spare": 2}
    assert api.ask("apps/?cluster=plan", deployment(replicas=2, cpu="3"))["status"] == "succeed"


def test_a_job_keeps_the_snapshot_it_was_submitted_against(api):
    url = api.submit("apps/?cluster=prod", deployment(replicas=2, cpu="3"))["url"]
    api.put("clusters/prod/", node("tiny", cpu="1"))
    assert api.delete("clusters/prod/").status_code == 204
    work()
    assert api.get(url).json()["status"] == "succeed"
    problem(api.get("clusters/prod/"), 404)


def test_a_job_says_when_a_sync_took_its_snapshot(api):
    info = {"apiVersion": "kubefit.io/v1", "kind": "SnapshotInfo", "metadata": {"name": "sync"}}
    api.put("clusters/prod/", [node("n1"), info | {"takenAt": "2024-05-01T12:00:00+02:00"}])
    assert api.submit("apps/?cluster=prod", deployment())["snapshotAt"] == "2024-05-01T10:00:00Z"


@pytest.mark.parametrize(
    ("query", "body"),
    [
        pytest.param("", group(count=2), id="resources"),
        pytest.param("", {"name": "spare", "count": 2, "like": "n1"}, id="like"),
        pytest.param("", {"name": "spare", "count": 2, "template": yaml.dump(node("any"))}, id="template"),
        pytest.param("?name=spare&count=2", node("any"), id="a bare Node"),
        pytest.param("?name=spare&count=2&resources=cpu=4,memory=16Gi", b"", id="all in the query"),
        pytest.param("", [group(count=2)], id="a list"),
    ],
)
def test_adding_nodes(api, query, body):
    assert api.post(f"clusters/prod/nodes/{query}", body).status_code == 201
    assert nodes(api) == {"n1": None, "n2": None, "spare-0": "spare", "spare-1": "spare"}
    assert api.get("clusters/prod/nodes/spare-1/").json()["utilization"]["cpu"]["allocatable"] == 4000


@pytest.mark.parametrize("bad", [{"name": "b", "like": "n9"}, group(), group("b", count=8), "b"])
def test_one_bad_group_adds_none(api, monkeypatch, bad):
    monkeypatch.setattr("kubefit.simulator.limits.MAX_NODES", 10)
    problem(api.post("clusters/prod/nodes/", [group(), bad]), 400)
    assert list(nodes(api)) == ["n1", "n2"]


def test_added_nodes_outlive_a_put_and_are_named_in_reports(api):
    api.post("clusters/prod/nodes/", group(cpu="16"))
    api.put("clusters/prod/", node("n3"))
    job = api.ask("apps/?cluster=prod", deployment(cpu="10"))
    assert job["report"]["workloads"][0]["replicasOnNodes"] == {"spare-0": 1}
    rows = api.get(job["url"] + "nodes/").json()["results"]
    assert {row["name"]: row["group"] for row in rows} == {"n3": None, "spare-0": "spare"}


def test_a_real_node_hidden_by_a_simulated_one_gets_a_warning(api):
    api.post("clusters/prod/nodes/", group())
    warnings = api.put("clusters/prod/", node("spare-0")).json()["warnings"]
    assert "Node/spare-0" in [warning["object"] for warning in warnings]


def test_deleting_added_nodes_leaves_the_real_ones(api):
    api.post("clusters/prod/nodes/", [group("a"), group("b")])
    assert 'Did you mean "group"?' in problem(api.delete("clusters/prod/nodes/?gruop=a"), 400)["detail"]
    problem(api.delete("clusters/prod/nodes/?group=c"), 400)
    assert api.delete("clusters/prod/nodes/?group=a").status_code == 204
    assert nodes(api) == {"n1": None, "n2": None, "b-0": "b"}
    assert api.delete("clusters/prod/nodes/").status_code == 204
    assert nodes(api) == {"n1": None, "n2": None}


def test_writers_that_race_lose_nothing(api):
    def add(_):
        clusters.add_nodes("prod", [group()])
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(6)))
    assert set(nodes(api)) == {"n1", "n2", *(f"spare-{index}" for index in range(6))}


@pytest.mark.parametrize("route", ["clusters/stage/", "clusters/stage/nodes/", "clusters/prod/nodes/n9/"])
def test_what_is_not_there_is_404(api, route):
    assert route.split("/")[-2 if "n9" in route else 1] in problem(api.get(route), 404)["detail"]


def test_secrets_never_reach_the_database(api):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"a": "hunter2"}}
    app = deployment(containers=[container(env=[{"name": "KEY", "value": "hunter2"}], args=["hunter2"])])
    applied = node("any")
    applied["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    template = {"name": "spare", "count": 1, "template": yaml.dump(applied)}
    text = yaml.dump_all([secret, app])

    assert api.put("clusters/prod/", [node("n1"), secret, app]).status_code == 200
    assert api.post("clusters/prod/nodes/", template).status_code == 201
    extender = {"urlPrefix": "https://extender.example", "tlsConfig": {"keyData": "hunter2"}}
    scheduler = yaml.dump({"kind": "KubeSchedulerConfiguration", "extenders": [extender]})
    request = {"snapshot": text, "apps": text, "nodeGroups": [template | {"name": "b"}], "scheduler": scheduler}
    api.submit("apps/?cluster=prod", request)

    blobs = [*Snapshot.objects.values_list("data", flat=True), Job.objects.get().packed_request]
    stored = b"".join(map(zlib.decompress, blobs))
    assert b'"image":"app:1"' in stored
    assert b"extender.example" in stored
    assert b"hunter2" not in stored


def test_a_stored_copy_of_a_node_comes_and_goes_with_its_static_pods_and_capacity(api):
    before = api.put("clusters/prod/", [*local_disks("100Gi"), static_pod("n1")]).json()["objects"]
    for name in ("first", "second"):
        objects = api.post("clusters/prod/nodes/", {"name": name, "like": "n1"}).json()["objects"]
    assert (objects["Pod"], objects["CSIStorageCapacity"]) == (3, 3)
    assert [row["pods"] for row in api.get("clusters/prod/nodes/").json()["results"]] == [1, 1, 1]
    clusters.delete_nodes("prod", "first")
    assert api.get("clusters/prod/").json()["objects"]["CSIStorageCapacity"] == 2
    clusters.delete_nodes("prod", "second")
    assert api.get("clusters/prod/").json()["objects"] == before
