"""The parts of a page that only some reports have."""

import html
from dataclasses import replace
from pathlib import Path

from django.utils.html import strip_tags

from kubefit.api.pages.home import questions_by_goal
from kubefit.simulator.schema.questions import QUESTIONS
from tests import gang_builders
from tests import kueue_builders as kueue
from tests.browser.machines import koordinator_node, trainer
from tests.builders import deployment, manifest, node, pod, pod_spec, running
from tests.gang_builders import RACK, gang
from tests.operator_builders import leader_worker_set

EXAMPLES = Path(__file__).parents[3] / "examples"


def words(api, url):
    response = api.get(url, Accept="text/html")
    assert response.status_code == 200
    return " ".join(html.unescape(strip_tags(response.text.replace("><", "> <"))).split())


def test_a_drain_names_budgets_lone_pods_and_local_data(api):
    lone = pod("lone", "100m", on="small-a", volumes=[{"name": "cache", "emptyDir": {}}])
    snapshot = [(EXAMPLES / "cluster.yaml").read_text(), (EXAMPLES / "drain/budget.yaml").read_text(), lone]
    page = words(api, api.ask("drain/", {"snapshot": snapshot, "nodes": ["small-a"]})["url"])
    assert "Blocked by PodDisruptionBudget/search/api" in page
    assert "No controller would make again default/lone" in page
    assert "Local data of default/lone: cache" in page


def test_a_drain_names_the_pods_that_wait_stay_or_may_be_lost(api):
    rule = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}
    snapshot = [
        node("n1", 16),
        node("n2"),
        *running(deployment("web", 2, topologySpreadConstraints=[rule]), "n1", "n2"),
        *running(deployment("batch", 1, 5), "n1"),
        *running(deployment("tolerant", 1, 5, tolerations=[{"operator": "Exists"}]), "n1"),
    ]
    job = api.ask("drain/", {"snapshot": snapshot, "nodes": ["n1"], "mayLose": ["Deployment/default/batch"]})
    page = words(api, job["url"])
    assert "Only the Nodes that stay hold back default/web-old-0" in page
    assert "Lost, as allowed default/batch-old-0" in page
    assert "Kept there by tolerations default/tolerant-old-0" in page


def test_a_stuck_rollout_and_the_warnings_are_shown(api):
    snapshot = [node(cpu=2), *running(deployment("web", 1, "2"), "n1"), deployment("absent", 1)]
    job = api.ask("apps/", {"snapshot": snapshot, "apps": deployment("web", 1, "1500m")})
    page = words(api, job["url"])
    assert "Rollout gets stuck" in page
    assert job["report"]["warnings"][0]["message"] in page


def test_a_plan_without_prices_counts_nodes_and_lists_its_switches(api):
    group = {"name": "rack", "resources": {"cpu": "4", "memory": "8Gi"}, "nodesPerSwitch": 2}
    page = words(api, api.ask("prediction/", {"apps": deployment("web", 3, "4"), "nodeGroups": [group]})["url"])
    assert "Nodes to add 3 Lower bound 3 No plan can have fewer nodes." in page
    assert "rack-switch-0 2 rack-0 and rack-1" in page

    page = words(api, api.ask("prediction/", {"apps": deployment("web", 3, "5"), "nodeGroups": [group]})["url"])
    assert "There is no plan" in page
    assert "Nodes to add" not in page


def test_a_lower_bound_of_zero_is_left_out(api):
    racks = [node(name, labels={RACK: name}) for name in "ab"]
    group = {"name": "spare", "resources": {"cpu": "4", "memory": "8Gi"}, "labels": {RACK: "c"}}
    app = gang_builders.leader_worker_set(3, 1, 1)
    job = api.ask("prediction/", {"snapshot": racks, "apps": app, "nodeGroups": [group]})
    assert job["report"]["prediction"]["lowerBound"]["total"] == 0
    page = words(api, job["url"])
    assert ("Nodes to add 1" in page, "Lower bound" in page, "Room to improve" in page) == (True, False, False)


def test_only_a_scheduler_that_does_better_is_called_the_best(api):
    asked = {"snapshot": [node("n1"), node("n2")], "apps": [pod("a", "1", "1Gi"), pod("b", "1", "1Gi")]}
    unequal = api.ask("compare/", asked | {"schedulers": {"spread": "default", "packed": "binpack"}})
    assert "packed ★ best" in words(api, unequal["url"])
    equal = api.ask("compare/", asked | {"schedulers": {"one": "default", "two": "default"}})
    assert "★" not in words(api, equal["url"])


def test_a_node_shows_its_reservations_and_each_cells_share(api):
    spec = {"template": {"spec": pod_spec("2")}, "owners": [{"labelSelector": {"matchLabels": {"app": "x"}}}]}
    status = {"phase": "Available", "nodeName": "gpu-1", "allocatable": {"cpu": "2"}}
    held = manifest("Reservation", "held", spec=spec, status=status)
    share = '{"numaNodeResources": [{"node": 1, "resources": {"cpu": "4", "memory": "8Gi"}}]}'
    bound = pod("train-0", annotations={"scheduling.koordinator.sh/resource-status": share})
    bound["spec"] = trainer()["spec"]["template"]["spec"] | {"nodeName": "gpu-1"}
    api.put("clusters/ml/", [*koordinator_node(), held | {"apiVersion": "scheduling.koordinator.sh/v1alpha1"}, bound])
    page = words(api, "clusters/ml/nodes/gpu-1/")
    assert "held for one pod Free cpu 0 of 2" in page
    assert "cpu 4 of 16 memory 8Gi of 128Gi" in page
    assert "default/train-0 4 cpu, 8Gi memory" in page


def test_an_error_is_a_page_with_its_status(api):
    response = api.get("clusters/nowhere/", Accept="text/html")
    assert (response.status_code, response["Content-Type"]) == (404, "text/html; charset=utf-8")
    assert "no cluster named &quot;nowhere&quot;" in response.text


def test_a_job_names_the_version_and_the_gates_that_were_used(api):
    info = manifest("SnapshotInfo", "sync", serverVersion="v1.33.4") | {"apiVersion": "kubefit.io/v1"}
    api.put("clusters/prod/", [node(), info])
    for query, shown in [
        ("", "Kubernetes 1.33"),
        ("&kubernetesVersion=1.40&featureGates=ImageVolume=false", "Kubernetes 1.37, ImageVolume=false"),
    ]:
        assert shown in words(api, api.ask(f"apps/?cluster=prod{query}", [pod()])["url"])


def test_a_stored_clusters_queue_is_blamed_and_shown(api):
    api.put("clusters/prod/", [node(cpu=50), kueue.flavor(), *kueue.queue(5), kueue.record("old", 4)])
    page = words(api, api.ask("apps/?cluster=prod", [kueue.job("train", 3)])["url"])
    assert "the ClusterQueue team has 1 left of 5" in page
    assert "With borrowing team any cpu 4 4 5 5" in page


def test_a_gang_that_falls_short_says_how_many_would_have_fitted(api):
    objects, joins = gang("Volcano", 5)
    job = api.ask("apps/", {"snapshot": [node(cpu=8)], "apps": [*objects, deployment("train", 5, 2, **joins)]})
    assert "The gang default/train needs 5 pods: 4 would have fitted." in words(api, job["url"])


def test_a_custom_kind_shows_each_pod_set(api):
    page = words(
        api, api.ask("apps/", {"snapshot": node(cpu=7), "apps": leader_worker_set(2, 3, leader_cpu="2")})["url"]
    )
    assert "leader, 2 of 2:" in page
    assert "worker, 3 of 4:" in page


def test_a_report_keeps_the_numa_cells_of_the_nodes_that_got_pods_first(api):
    snapshot = [each for index in range(101) for each in koordinator_node(f"n{index}")]
    apps = trainer()
    apps["spec"]["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "n100"}
    url = api.ask("apps/", {"snapshot": snapshot, "apps": apps})["url"]
    assert [row["name"] for row in api.get(f"{url}nodes/").json()["results"] if "numa" not in row] == ["n99"]
    assert "This report does not have the node's NUMA cells." in words(api, f"{url}nodes/?node=n99")


def test_the_job_list_shows_and_keeps_every_filter(api):
    page = api.get("jobs/?label=team%3Dshop&check=nightly&cluster=deleted", Accept="text/html").text
    for kept in ('name="label" value="team=shop" checked', 'name="check" value="nightly" checked', "selected>deleted<"):
        assert kept in page


def test_a_question_that_no_goal_names_is_still_on_the_home_page():
    new = replace(QUESTIONS["apps"], name="new")
    assert questions_by_goal([*QUESTIONS.values(), new])["Other questions"] == [new]


def test_a_node_has_its_gravest_state(api):
    def tainted(name, *keys, effect="NoSchedule", **spec):
        return node(name, taints=[{"key": f"node.kubernetes.io/{key}", "effect": effect} for key in keys], **spec)

    snapshot = [
        tainted("a", "disk-pressure"),
        tainted("b", "unschedulable"),
        tainted("c", "not-ready", unschedulable=True),
        tainted("d", "not-ready", "unreachable", effect="NoExecute"),
    ]
    url = api.ask("apps/", {"snapshot": snapshot, "apps": pod()})["url"]
    states = [line.rpartition(",")[2] for line in api.get(f"{url}nodes/?format=csv").text.splitlines()]
    assert states == ["state", "", "cordoned", "notReady", "unreachable"]
