"""Every route of kubesim's protocol, with whole bodies compared wherever a script would read them."""

import json
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from unittest.mock import ANY
from uuid import uuid4

import pytest

from kubefit.api import tokens
from kubefit.api.kubesim import submitting
from kubefit.simulator.store.models import Job
from tests.builders import HOST, container, deployment, manifest, node, pod, running, stateful_set
from tests.support.in_process import problem, work

ROOT = Path(__file__).parents[3]
NODES = "/v1/scheduler/simulator/node"
SMALL = {"cpu": 4000, "memory": 8192, "storage": 100, "gpunumber": 0}
KINDS = [("deployment", "deployApps", deployment), ("StatefulSet", "statefulsetApps", stateful_set)]
both_kinds = pytest.mark.parametrize(("kind", "field", "build"), KINDS, ids=["deployment", "statefulset"])


def ok(response):
    assert (response.status_code, response["Content-Type"]) == (200, "application/json"), response.content
    return response.json()


def ask(api, route, **body):
    submitted = ok(api.post(f"/v1/scheduler/{route}", body))
    assert list(submitted) == ["id"]
    work()
    return ok(api.get(f"/v1/scheduler/report/{submitted['id']}"))


def add_nodes(api, count, capacity=SMALL, **fields):
    return ok(api.post(NODES, {"nodeNumber": count, "nodeCapacity": capacity, **fields}))


def store(api, *manifests, name="default"):
    assert api.put(f"clusters/{name}/", list(manifests)).status_code in (200, 201)


def figures(review):
    [pods] = review["status"]["pods"]
    on_nodes = {each["nodeName"]: each["replicas"] for each in pods["replicasOnNodes"]}
    return review["spec"]["desiredReplicas"], review["status"]["replicas"], review["status"]["reason"]["Type"], on_nodes


def switches(listing):
    counts = Counter(each["metadata"]["labels"]["accessSwitch"] for each in listing["nodeList"]["items"])
    return [counts[name] for name in sorted(counts)]


@pytest.fixture
def instant_worker(monkeypatch):
    """The deprecated routes wait for their job, and in this process nobody else would run it."""
    monkeypatch.setattr(submitting.waiting, "wait", lambda job, *_, **user: work() or Job.objects.get(pk=job.pk))


def test_version(api):
    response = api.get("/version")
    assert (response["Content-Type"], response.content.decode()) == ("text/plain; charset=utf-8", version("kubefit"))


@both_kinds
def test_apps(api, kind, field, build):
    add_nodes(api, 1, SMALL | {"gpunumber": 2}, nodeLabels={"disk": "ssd"})
    fitting = build("web", 2, cpu="500m", memory="1Gi", limits={"nvidia.com/gpu": 1}, nodeSelector={"disk": "ssd"})
    report = ask(api, f"emulator/{kind}/apps", **{field: [fitting, build("big", 2, cpu=2, memory="500M")]}, nodes=[{}])
    assert report == {"job": ANY, "status": "failed", "report": [ANY, ANY], "prediction": None}
    web, big = report["report"]
    assert web == {
        "spec": {
            "desiredReplicas": 2,
            "podRequirements": [
                {
                    "usName": "web",
                    "nodeSelectors": {"disk": "ssd"},
                    "resources": {
                        "primaryResources": {"cpu": "500m", "memory": "1Gi", "nvdia.com/gpu": "0"},
                        "scalarResources": {"nvidia.com/gpu": 1},
                    },
                }
            ],
        },
        "status": {
            "creationTimestamp": Job.objects.get().finished_at.isoformat()[:19] + "Z",
            "replicas": 2,
            "reason": {"Type": "Schedulable", "Message": "Schedule the number of simulated pods: 2"},
            "pods": [
                {"usName": "web", "replicasOnNodes": [{"nodeName": "kubesim-0", "replicas": 2}], "failSummary": None}
            ],
        },
    }
    assert figures(big) == (2, 1, "Unschedulable", {"kubesim-0": 1})
    assert big["status"]["reason"]["Message"].startswith("0/1 nodes are available: 1 Insufficient cpu.")
    assert big["status"]["pods"][0]["failSummary"] == [{"reason": "Insufficient cpu", "count": 1}]
    assert big["spec"]["podRequirements"][0] == {
        "usName": "big",
        "nodeSelectors": None,
        "resources": {
            "primaryResources": {"cpu": "2", "memory": "500M", "nvdia.com/gpu": "0"},
            "scalarResources": None,
        },
    }
    assert ok(api.get(NODES))["nodeInfoPodNumber"] == 0


def test_keys_match_in_any_case_and_secrets_are_still_dropped(api):
    ok(api.post(NODES, {"NODENUMBER": 1, "NodeCapacity": {"CPU": 1000, "Memory": 1024}, "nodelabels": {"Disk": "SSD"}}))
    main = {"Name": "main", "Env": [{"name": "KEY", "value": "hunter2"}], "RESOURCES": {"Requests": {"cpu": "400m"}}}
    template = {"Spec": {"Containers": [main], "nodeselector": {"Disk": "SSD"}}}
    app = {"Metadata": {"Name": "web"}, "Spec": {"Replicas": 3, "Template": template}}
    assert figures(ask(api, "emulator/DEPLOYMENT/apps", DeployApps=[app])["report"][0])[:2] == (3, 2)
    assert "hunter2" not in json.dumps(Job.objects.get().request)


@pytest.mark.parametrize(("replicas", "desired"), [(None, 1), (0, 0)])
def test_replicas_default_as_in_kubernetes(api, replicas, desired):
    add_nodes(api, 1)
    report = ask(api, "emulator/deployment/apps", deployApps=[deployment("web", replicas)])
    assert (report["status"], figures(report["report"][0])[:3]) == ("succeed", (desired, desired, "Schedulable"))


def test_a_quota_is_in_the_fail_summary(api):
    store(api, node(), manifest("ResourceQuota", "cap", spec={"hard": {"pods": 1}}))
    [review] = ask(api, "emulator/deployment/apps", deployApps=[deployment("web", 2)])["report"]
    assert "exceeded quota: cap" in review["status"]["pods"][0]["failSummary"][0]["reason"]


@both_kinds
@pytest.mark.parametrize(("replicas", "status", "placed"), [(5, "succeed", 2), (9, "failed", 4)])
def test_horizontal_counts_only_the_replicas_beyond_todays(api, kind, field, build, replicas, status, placed):
    # The third of today's replicas has no pod yet, and is not one of the new ones either.
    store(api, node("n1", cpu=2), node("n2", cpu=5), *running(build("web", 3, cpu=1), "n1", "n1"))
    report = ask(api, f"emulator/{kind}/horizontal/apps", **{field: [build("web", replicas, cpu=1)]})
    assert (report["status"], figures(report["report"][0])) == (status, (replicas - 3, placed, ANY, {"n2": placed}))


@both_kinds
def test_vertical_tries_the_own_node_first_and_keeps_constraints(api, kind, field, build):
    ssd = {"disk": "ssd"}
    nodes = [node("n1", labels=ssd), node("n2", labels=ssd), node("huge", cpu=64)]
    store(api, *nodes, *running(build("web", 2, cpu=1, nodeSelector=ssd), "n1", "n1"))
    for cpu, expected in ((2, {"n1": 2}), (3, {"n1": 1, "n2": 1}), (8, {})):
        report = ask(api, f"emulator/{kind}/vertical/apps", **{field: [build("web", 2, cpu=cpu)]})
        assert (report["status"], figures(report["report"][0])[3]) == ("succeed" if expected else "failed", expected)


@both_kinds
def test_prediction_adds_to_the_real_nodes_and_leaves_out_simulated_ones(api, kind, field, build):
    store(api, node())
    add_nodes(api, 10)
    nodes = [{"nodeNumber": 1, "nodeCapacity": {"cpu": 1}}, {"nodeNumber": 50, "nodeCapacity": SMALL}]
    report = ask(api, f"prediction/{kind}/nodes", nodes=nodes, **{field: [build("web", 15, cpu=1)]})
    assert (report["status"], figures(report["report"][0])[:3]) == ("succeed", (15, 15, "Schedulable"))
    assert report["prediction"] == {
        "spec": {"minNode": 2, "maxNode": 3, "predictionNode": 3},
        "status": {
            "predictionNode": 3,
            "netType": "",
            "access": [
                {"name": "kubesim-switch-0", "nodeNumber": 1, "nodeNameList": ["kubesim-1"]},
                {"name": "kubesim-switch-1", "nodeNumber": 2, "nodeNameList": ["kubesim-0", "kubesim-2"]},
            ],
        },
    }
    assert ok(api.get(NODES))["nodeNumber"] == 11


def test_a_prediction_that_needs_no_nodes(api):
    store(api, node())
    report = ask(api, "prediction/deployment/nodes", nodes=[{"nodeCapacity": SMALL}], deployApps=[deployment(cpu=1)])
    assert report["prediction"]["spec"] == {"minNode": 0, "maxNode": 1, "predictionNode": 0}


def test_a_hopeless_prediction_fails_with_the_reason(api):
    report = ask(api, "prediction/deployment/nodes", nodes=[{"nodeCapacity": SMALL}], deployApps=[deployment(cpu=9)])
    assert (report["status"], report["prediction"]) == ("failed", None)
    assert "cpu" in report["report"][0]["status"]["reason"]["Message"]


@pytest.mark.parametrize(("strategy", "replicas", "nodes"), [("prd", 2, 2), ("prd", 3, 91), ("sit", 2, 46)])
def test_a_prediction_adds_nodes_until_there_are_enough_switches(api, settings, strategy, replicas, nodes):
    settings.KUBESIM_SWITCH_STRATEGY = strategy
    term = {"topologyKey": "accessSwitch", "labelSelector": {"matchLabels": {"app": "web"}}}
    web = deployment(
        "web", replicas, affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    )
    report = ask(api, "prediction/deployment/nodes", nodes=[{"nodeCapacity": SMALL}], deployApps=[web])
    assert report["prediction"]["status"]["predictionNode"] == nodes


def test_a_report_is_null_until_there_is_one(api):
    job = ok(api.post("/v1/scheduler/emulator/deployment/apps", {"deployApps": [deployment()]}))["id"]
    assert ok(api.get(f"/v1/scheduler/report/{job}")) == {
        "job": job,
        "status": "queuing",
        "report": None,
        "prediction": None,
    }
    api.post(f"jobs/{job}/stop/")
    assert ok(api.get(f"/v1/scheduler/report/{job}")) == {
        "job": job,
        "status": "stopped",
        "report": None,
        "prediction": None,
    }


@pytest.mark.parametrize("job", ["nonsense", str(uuid4())], ids=["malformed", "unknown"])
def test_an_unknown_job(api, job):
    assert job in problem(api.get(f"/v1/scheduler/report/{job}"), 404)["error"]


def test_any_job_can_be_read_as_a_kubesim_report(api):
    job = api.ask("apps/", {"snapshot": node(), "apps": pod(cpu=1)})
    assert figures(ok(api.get(f"/v1/scheduler/report/{job['id']}"))["report"][0]) == (1, 1, "Schedulable", {"n1": 1})


def test_nodes_come_and_go_and_real_ones_stay(api):
    store(api, node("real"), pod("a", on="real"), pod("b", cpu="500m", memory="2Gi", on="kubesim-0"))
    listing = add_nodes(api, 2, SMALL | {"gpunumber": 4}, nodeLabels={"pool": "x"})
    assert listing == ok(api.get(NODES))
    assert listing == {
        "nodeNumber": 3,
        "nodeInfoNumber": 3,
        "nodeInfoPodNumber": 2,
        "nodeInfoPods": {"real": 1, "kubesim-0": 1, "kubesim-1": 0},
        "nodeList": {"metadata": {}, "items": [node("real"), ANY, ANY]},
        **dict.fromkeys(
            ["podNumber", "runingPod", "notRuningPod", "bindFailed", "bindSuccess", "notNodeInfoNumber"], 0
        ),
        "nodePods": {},
        "status": "",
    }
    first = listing["nodeList"]["items"][1]
    room = {"cpu": "4", "memory": "8Gi", "ephemeral-storage": "100Gi", "nvidia.com/gpu": "4", "pods": "100"}
    assert first["status"]["capacity"] == first["status"]["allocatable"] == room
    assert first["metadata"]["labels"] == {
        HOST: "kubesim-0",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "node-role.kubernetes.io/node": "",
        "provisioner": "kubesim",
        "accessSwitch": "kubesim-switch-1",
        "pool": "x",
    }
    assert ok(api.get(f"{NODES}info")) == [
        {
            "name": "kubesim-0",
            "cpu": 4000,
            "usedCPU": 500,
            "memory": 8 * 2**30,
            "usedMemory": 2 * 2**30,
            "cpuPercent": "12.5%",
            "memoryPercent": "25.0%",
            "podNumber": 1,
        },
        ANY,
    ]
    deleted = api.delete(NODES)
    assert (deleted.status_code, deleted.content) == (200, b"")
    assert (ok(api.get(NODES))["nodeInfoPods"], ok(api.get(f"{NODES}info"))) == ({"real": 1}, [])


def test_node_number_is_the_count_afterwards(api):
    assert [add_nodes(api, count)["nodeNumber"] for count in (2, 2, 5, 3, 0)] == [2, 2, 5, 3, 0]
    api.post("clusters/default/nodes/", {"name": "own", "resources": {"cpu": 1}, "count": 2})
    assert list(add_nodes(api, 3)["nodeInfoPods"]) == ["own-0", "own-1", "kubesim-0"]
    assert "other node groups" in problem(api.post(NODES, {"nodeNumber": 1}), 400)["error"]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("prd", {1: [1], 7: [3, 4], 46: [23, 23], 90: [45, 45], 91: [45, 45, 1], 89: [44, 45]}),
        ("sit", {7: [7], 46: [45, 1], 100: [45, 45, 10]}),
    ],
)
def test_switch_strategies(api, settings, strategy, expected):
    settings.KUBESIM_SWITCH_STRATEGY = strategy
    assert {count: switches(add_nodes(api, count)) for count in expected} == expected


def test_a_setting_names_another_cluster(api, settings):
    settings.KUBESIM_CLUSTER = "prod"
    store(api, node(), name="prod")
    assert ok(api.get(NODES))["nodeNumber"] == 1
    problem(api.get("clusters/default/"), 404)


def test_changing_nodes_takes_the_permission(api, settings, django_user_model):
    settings.ANONYMOUS_ACCESS = "none"
    header = {"Authorization": f"Bearer {tokens.create(django_user_model.objects.create(username='reader'))}"}
    assert api.get(NODES, **header).status_code == 200
    problem(api.post(NODES, {"nodeNumber": 1, "nodeCapacity": SMALL}, **header), 403)
    problem(api.delete(NODES, **header), 403)


@both_kinds
@pytest.mark.usefixtures("instant_worker")
def test_the_deprecated_routes_answer_when_done(api, kind, field, build):
    add_nodes(api, 1)
    apps = [build("a", 1, cpu=1), build("b", 1, cpu=9), build("c", 1, cpu=1)]
    reviews = ok(api.post(f"/v1/scheduler/deprecated/emulator/{kind}/apps", {field: apps}))
    assert [figures(each)[1] for each in reviews.pop("reportList")] == [1, 0, 1]
    assert reviews == {}

    route = f"/v1/scheduler/deprecated/prediction/{kind}/nodes"
    failed = ok(api.post(route, {field: apps, "nodes": [{"nodeNumber": 9, "nodeCapacity": {"cpu": 64000}}]}))
    assert failed.pop("firstAppFailedReason").startswith("0/1 nodes are available: 1 Insufficient cpu.")
    assert failed == {
        "successAppsName": ["a"],
        "successAppsCount": 1,
        "failedAppsCount": 2,
        "predictionGo": False,
        "reportList": {"reportList": [ANY, ANY]},
    }
    passed = ok(api.post(route, {field: apps[::2]}))
    assert (passed["predictionGo"], passed["successAppsName"], passed["firstAppFailedReason"]) == (True, ["a", "c"], "")


def test_a_deprecated_route_that_cannot_wait_says_so_and_leaves_no_job(api, settings):
    settings.MAX_WAITERS = 0
    problem(api.post("/v1/scheduler/deprecated/emulator/deployment/apps", {"deployApps": [deployment()]}), 503)
    assert Job.objects.get().status == "stopped"


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("emulator/deployment/apps", b"", "must be one JSON object"),
        ("emulator/deployment/apps", b'{"deployApps": [', "the body"),
        ("emulator/deployment/apps", [1], "must be one JSON object"),
        ("emulator/daemonset/apps", {"deployApps": [deployment()]}, '"daemonset" is neither'),
        ("emulator/statefulset/apps", {"deployApps": [deployment()]}, "statefulsetApps: is missing or empty"),
        ("emulator/deployment/apps", {"deployApps": "web"}, "deployApps: must be a list"),
        ("emulator/deployment/apps", {"deployApps": [{}]}, "metadata.name: is required"),
        ("emulator/deployment/apps", {"deployApps": [stateful_set()]}, "must be a Deployment"),
        ("emulator/deployment/apps", {"deployApps": [deployment()] * 2}, "a second time"),
        ("emulator/deployment/apps", {"deployApps": [deployment(containers=[container(memory="1GiB")])]}, "1GiB"),
        ("emulator/deployment/horizontal/apps", {"deployApps": [deployment("web", 2)]}, "no increase on today's 2"),
        ("emulator/deployment/horizontal/apps", {"deployApps": [deployment("nope", 9)]}, "default/nope: is not in"),
        ("emulator/deployment/vertical/apps", {"deployApps": [deployment(), deployment("nope")]}, "default/nope"),
        ("prediction/deployment/nodes", {"deployApps": [deployment()]}, "nodes: must list"),
        ("prediction/deployment/nodes", {"deployApps": [deployment()], "nodes": [{}]}, "nodes[0].nodeCapacity"),
        ("simulator/node", {"nodeCapacity": SMALL}, "nodeNumber: is missing"),
        ("simulator/node", {"nodeNumber": -1}, "nodeNumber: must be at least 0"),
        ("simulator/node", {"nodeNumber": 1, "nodeCapacity": {"cpu": "4"}}, "nodeCapacity.cpu"),
        ("simulator/node", {"nodeNumber": 10**9, "nodeCapacity": SMALL}, "over the limit"),
    ],
)
def test_bad_input_is_a_400_that_names_it(api, route, body, words):
    store(api, node(), *running(deployment("web", 2), "n1", "n1"))
    assert words in problem(api.post(f"/v1/scheduler/{route}", body), 400)["error"]
    assert not Job.objects.exists()


def test_the_documented_script_on_a_real_service(service):
    body = (ROOT / "examples/kubesim.json").read_bytes()
    assert service.post(NODES, data=json.dumps({"nodeNumber": 2, "nodeCapacity": SMALL})).json()["nodeNumber"] == 2
    [review] = service.post("/v1/scheduler/deprecated/emulator/deployment/apps", data=body).json()["reportList"]
    assert figures(review)[:3] == (20, 8, "Unschedulable")
    job = service.post("/v1/scheduler/prediction/deployment/nodes", data=body).json()["id"]
    assert service.get(f"jobs/{job}/?wait=120").json()["status"] == "succeed"
    assert service.get(f"/v1/scheduler/report/{job}").json()["prediction"]["status"]["predictionNode"] == 5
    assert service.delete(NODES).status_code == 200
    service.delete("clusters/default/")


@pytest.mark.usefixtures("instant_worker")
def test_the_deprecated_prediction_is_no_go_if_a_running_pod_loses_its_node(api):
    store(api, node(), pod("old", cpu=4, on="n1"))
    body = {"deployApps": [deployment("urgent", 1, cpu=4, priority=9)]}
    answer = ok(api.post("/v1/scheduler/deprecated/prediction/deployment/nodes", body))
    assert (answer["predictionGo"], answer["successAppsName"]) == (False, ["urgent"])
    assert "without a node: default/old." in answer["firstAppFailedReason"]
