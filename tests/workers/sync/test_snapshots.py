import json
import socket
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.kinds import all_kinds, served_kinds, spec_of
from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.operators.registry import Kinds
from kubefit.workers.sync import KubernetesClient, SyncError, take_snapshot
from tests import kueue_builders as kueue
from tests import pool_builders as pools
from tests.builders import ask, deployment
from tests.operator_builders import leader_worker_set, pod_sets, template

BUILT_IN = [resource.name for resource in served_kinds() if not resource.custom]


def test_the_shipped_role_reads_the_kinds_fetched_and_nothing_else():
    [role] = read_manifests((Path(__file__).parents[3] / "deploy/clusterrole.yaml").read_bytes(), "role")
    granted = [
        (group, plural, verb)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for plural in rule["resources"]
        for verb in rule["verbs"]
    ]
    fetched = [*served_kinds(), *Kinds().to_fetch()]
    assert sorted(granted) == sorted((r.group, r.plural, verb) for r in fetched for verb in ("list", "watch"))
    assert {"secrets", "configmaps"}.isdisjoint(plural for _, plural, _ in granted)


def test_the_shipped_role_is_enough_for_a_whole_scrubbed_snapshot(live):
    started = datetime.now(UTC) - timedelta(milliseconds=1)
    *objects, info = take_snapshot(KubernetesClient(live.kubeconfig(), page_size=2))
    kinds = Counter(manifest["kind"] for manifest in read_manifests(objects, "snapshot"))
    assert (kinds["Node"], kinds["Deployment"], kinds["StatefulSet"]) == (7, 1, 1)
    assert kinds["Pod"] == len(live.plane.request("GET", "/api/v1/pods")["items"])
    assert (info["kind"], info["fetched"][: len(BUILT_IN)], info["forbidden"]) == ("SnapshotInfo", BUILT_IN, [])
    assert info["serverVersion"] == live.plane.request("GET", "/version")["gitVersion"]
    assert started <= datetime.fromisoformat(info["takenAt"]) <= datetime.now(UTC)
    assert live.secret not in json.dumps(objects)
    assert "managedFields" not in json.dumps(objects)


def test_an_administrator_gets_no_secrets_either(live):
    assert live.secret not in json.dumps(take_snapshot(KubernetesClient(str(live.plane.kubeconfig))))


def test_a_forbidden_kind_is_named_but_one_that_does_not_exist_is_not(live):
    live.install(all_kinds()["Device"], "v1alpha1")
    _, token = live.account(without={"poddisruptionbudgets", "devices", "reservations", "nodelocalstorages"})
    info = take_snapshot(KubernetesClient(live.kubeconfig(token)))[-1]
    assert info["forbidden"] == ["PodDisruptionBudget", "Device"]
    assert {"PodDisruptionBudget", "Device", "Reservation"}.isdisjoint(info["fetched"])


def test_an_operators_kind_is_fetched_where_it_exists_with_only_what_is_read(live):
    (resource,) = (spec for spec in Kinds().to_fetch() if spec.kind == "LeaderWorkerSet")
    made = leader_worker_set(1)
    made["spec"]["leaderWorkerTemplate"]["workerTemplate"] = template("100m", env=live.secret)
    live.install(resource, "v1", made | {"metadata": {"name": "llm", "namespace": "default"}})
    snapshot = take_snapshot(KubernetesClient(live.kubeconfig()))
    assert live.secret not in json.dumps(snapshot)
    assert "Rollout.argoproj.io" not in snapshot[-1]["fetched"] + snapshot[-1]["forbidden"]
    report = ask("horizontal", snapshot, workloads=[{"kind": "LeaderWorkerSet", "name": "llm", "replicas": 2}])
    assert pod_sets(report) == {"leader": (2, 2), "worker": (2, 2)}
    live.plane.request("DELETE", "/apis/leaderworkerset.x-k8s.io/v1/namespaces/default/leaderworkersets/llm")


def test_a_custom_kind_is_read_in_whichever_version_is_served(live):
    live.install(all_kinds()["NodeResourceTopology"], "v1alpha2")
    [topology] = KubernetesClient(live.kubeconfig()).list(all_kinds()["NodeResourceTopology"]).objects
    assert topology["apiVersion"] == "topology.node.k8s.io/v1alpha2"


def test_the_pod_groups_of_two_systems_are_fetched_apart(live):
    kinds = ["PodGroup.scheduling.volcano.sh", "PodGroup.scheduling.x-k8s.io", "Queue.scheduling.volcano.sh"]
    for kind in kinds:
        live.install(all_kinds()[kind], all_kinds()[kind].api_version.partition("/")[2])
    *objects, info = take_snapshot(KubernetesClient(live.kubeconfig()))
    found = [f"{each['kind']}.{each['apiVersion'].partition('/')[0]}" for each in objects]
    assert [(found.count(kind), kind in info["fetched"]) for kind in kinds] == [(1, True)] * 3


def test_kueues_objects_decide_in_a_synced_cluster(live):
    old, (cluster_queue, local_queue) = kueue.record("old", 4), kueue.queue(5)
    old["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["args"] = [live.secret]
    for made in (kueue.flavor(), cluster_queue, local_queue, old):
        kind = spec_of(made["kind"], made["apiVersion"])
        live.install(kind, "v1beta2", made, clustered=not kind.view.namespaced)
    snapshot = take_snapshot(KubernetesClient(live.kubeconfig()))
    assert [ask("apps", snapshot, [kueue.job("a", pods)])["fits"] for pods in (1, 2)] == [True, False]
    assert live.secret not in json.dumps(list(snapshot))


def test_a_prediction_chooses_from_the_node_pools_of_a_synced_cluster(live):
    tiny = pools.node_class(kubelet={"maxPods": 12}, userData=live.secret)
    for made in (pools.node_pool(labels={"team": "a"}), tiny):
        live.install(spec_of(made["kind"], made["apiVersion"]), "v1", made, clustered=True)
    snapshot = take_snapshot(KubernetesClient(live.kubeconfig()))
    [group] = ask("prediction", snapshot, [deployment(nodeSelector={"team": "a"})])["costs"]["groups"]
    assert (group["instanceType"], group["allocatable"]["pods"]) == ("aws:m5.xlarge", 12)
    assert live.secret not in json.dumps(list(snapshot))


def test_a_list_whose_pages_expire_starts_again(live):
    class Overtaken(KubernetesClient):
        pages = 0

        def _get_json(self, path, query=None):
            self.pages += 1
            if self.pages == 2:
                live.store.create(live.node("added-between-pages"))
                live.plane.compact()
            return super()._get_json(path, query)

    nodes = Overtaken(live.kubeconfig(), page_size=3).list(all_kinds()["Node"]).objects
    live.store.delete(live.node("added-between-pages"))
    names = [node["metadata"]["name"] for node in nodes]
    assert (names[0], len(names), len(set(names))) == ("added-between-pages", 8, 8)


def test_without_nodes_there_is_no_snapshot(live):
    with pytest.raises(SyncError, match="403: nodes is forbidden"):
        take_snapshot(KubernetesClient(live.kubeconfig(live.account(without={"nodes"})[1])))


def test_a_refused_login_is_an_error_and_is_read_again(live):
    kubeconfig = Path(live.kubeconfig("expired"))
    api = KubernetesClient(str(kubeconfig))
    kubeconfig.write_text(live.plane.kubeconfig.read_text())
    with pytest.raises(SyncError, match="401: Unauthorized"):
        take_snapshot(api)
    assert take_snapshot(api)[-1]["forbidden"] == []


def test_a_silent_server_times_out(live):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(SyncError, match="timed out"):
        take_snapshot(KubernetesClient(live.kubeconfig("any", silent.getsockname()[1]), timeout=0.2))


def test_inside_a_pod_its_service_account_is_used(live, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(live.account()[1])
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(live.plane.port))
    (tmp_path / "ca.crt").write_bytes(live.plane.ca_file.read_bytes())
    monkeypatch.setattr("kubefit.workers.sync.kubeconfig.SERVICE_ACCOUNT", tmp_path)
    assert len(KubernetesClient().list(all_kinds()["Node"]).objects) == 7


def test_a_context_is_chosen_among_the_files_of_kubeconfig(live, tmp_path, monkeypatch):
    other = {"contexts": [{"name": "anonymous", "context": {"cluster": "local"}}], "current-context": "anonymous"}
    (tmp_path / "other").write_text(json.dumps(other))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'other'}:{live.kubeconfig()}")
    assert len(KubernetesClient(context="local").list(all_kinds()["Node"]).objects) == 7
    with pytest.raises(SyncError, match="401"):
        KubernetesClient().list(all_kinds()["Node"])
    with pytest.raises(InputError, match=r'no context named "locla". Did you mean "local"'):
        KubernetesClient(context="locla")


@pytest.mark.parametrize("text", [None, "", "[]", "token: hunter2: {", "contexts: []", "contexts: 5"])
def test_a_bad_kubeconfig_is_named_and_not_quoted(tmp_path, text):
    path = tmp_path / "config"
    if text is not None:
        path.write_text(text)
    with pytest.raises(InputError, match=str(path)) as raised:
        KubernetesClient(str(path))
    assert "hunter2" not in raised.value.problem
