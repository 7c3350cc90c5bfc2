import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator import limits
from kubefit.simulator.emulators import prepare
from tests.builders import HOST, ask, daemon_set, deployment, manifest, node, pod, running, stateful_set

TWO = [node("n1"), node("n2")]
STORAGE = manifest("StorageClass", "fast", provisioner="csi.example.com", volumeBindingMode="WaitForFirstConsumer")
CLAIM = {"storageClassName": "fast", "resources": {"requests": {"storage": "10Gi"}}}
USES_DATA = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


def copies(snapshot, apps, **fields):
    return ask("capacity", snapshot, apps, **fields)["capacity"]["copies"]


def affinity(kind, app):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_copies_of_a_pod_and_what_runs_out_first():
    report = ask("capacity", [TWO, pod("old", cpu=1, on="n1")], pod(cpu="1500m", memory="1Gi"))
    assert report["capacity"] == {
        "copies": 4,
        "message": "0/2 nodes are available: 2 Insufficient cpu.",
        "limitedBy": "is short of cpu",
        "workload": "Pod/default/p",
    }
    assert (report["fits"], report["summary"]) == (True, "4 more copies fit. Then default/p is short of cpu.")
    assert (len(report["placements"]), report["pending"], report["utilization"]["cpu"]["after"]) == (4, [], 7000)
    assert [(each["desired"], each["placed"], each["message"]) for each in report["workloads"]] == [(4, 4, None)]


@pytest.mark.parametrize(("limit", "fits", "count"), [(3, True, 3), (8, True, 8), (9, False, 8)])
def test_a_limit_stops_the_count_and_must_be_reached(limit, fits, count):
    report = ask("capacity", TWO, pod(cpu=1), limit=limit)
    assert (report["fits"], report["capacity"]["copies"]) == (fits, count)
    assert (report["capacity"]["message"] is None) == fits


def test_when_none_fits_the_report_shows_how_far_one_got():
    report = ask("capacity", TWO, [deployment("web", 2, cpu=1), deployment("db", 1, cpu=5)])
    assert (report["fits"], report["capacity"]["copies"]) == (False, 0)
    assert [(each["desired"], each["placed"]) for each in report["workloads"]] == [(2, 2), (1, 0)]
    assert report["summary"] == "No copy fits. default/db is short of cpu."


@pytest.mark.parametrize("apps", [deployment("web", 3, cpu=1), [deployment("web", 2, cpu=1), pod(cpu=1)]])
def test_a_copy_is_all_the_pods_and_part_of_one_is_taken_back(apps):
    report = ask("capacity", TWO, apps)
    assert (report["capacity"]["copies"], len(report["placements"])) == (2, 6)
    assert (report["utilization"]["cpu"]["after"], report["pending"]) == (6000, [])


def test_copies_are_beyond_those_that_run():
    web = deployment("web", 2, cpu=1)
    assert copies([TWO, running(web, "n1", "n2")], web) == 3
    assert copies([TWO, pod("p", cpu=1, on="n1")], pod("p", cpu=1)) == 7


def test_it_preempts_nothing():
    report = ask("capacity", [node(), pod("low", cpu=3, on="n1")], pod(cpu=1, priority=1000))
    assert (report["capacity"]["copies"], report["preempted"]) == (1, [])


def test_rules_hold_between_copies():
    assert copies(TWO, pod(labels={"app": "p"}, affinity=affinity("podAntiAffinity", "p"))) == 2


def test_a_pod_may_need_one_that_is_written_after_it():
    apps = [deployment("web", 1, cpu=1, affinity=affinity("podAffinity", "db")), deployment("db", 1, cpu=1)]
    assert copies(node(), apps) == 2


def test_each_copy_of_a_daemon_set_is_on_every_node():
    assert copies([node("n1", cpu=2), node("n2", cpu=64)], daemon_set(cpu=1)) == 2


def test_a_quota_is_blamed_however_empty_the_nodes():
    quota = manifest("ResourceQuota", "cap", spec={"hard": {"cpu": "10"}})
    report = ask("capacity", [node(cpu=64), quota, pod("old", cpu=9, on="n1")], pod(cpu="500m"))
    assert (report["capacity"]["copies"], report["capacity"]["limitedBy"]) == (2, "is over the ResourceQuota cap (cpu)")


def test_a_limit_range_gives_the_pod_its_size():
    defaults = manifest("LimitRange", "d", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "500m"}}]})
    assert copies([node(), defaults], pod()) == 8


@pytest.mark.parametrize(
    "apps",
    [
        stateful_set("db", 1, spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM}]}),
        [manifest("PersistentVolumeClaim", "data", spec=CLAIM), pod(volumes=USES_DATA)],
        pod(volumes=[{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}}]),
    ],
    ids=["a claim template", "a claim among the apps", "an ephemeral volume"],
)
def test_each_copy_has_its_own_claims(apps):
    limit = manifest("CSINode", "n1", spec={"drivers": [{"name": "csi.example.com", "allocatable": {"count": 5}}]})
    quota = manifest("ResourceQuota", "cap", spec={"hard": {"requests.storage": "35Gi"}})
    assert copies([node(), STORAGE, limit], apps) == 5
    assert copies([node(), STORAGE, quota], apps) == 3


def test_a_claim_of_the_cluster_is_shared():
    quota = manifest("ResourceQuota", "cap", spec={"hard": {"requests.storage": "10Gi"}})
    snapshot = [node(), STORAGE, quota, manifest("PersistentVolumeClaim", "data", spec=CLAIM)]
    assert copies(snapshot, pod(cpu=1, volumes=USES_DATA)) == 4


def test_a_pod_that_asks_for_nothing_runs_into_the_pod_limit():
    report = ask("capacity", [TWO, node("n3", pods=300)], pod())
    assert (report["capacity"]["copies"], report["capacity"]["limitedBy"]) == (520, "is short of pod slots")


def test_the_count_ends_where_nothing_runs_out(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PODS", 600)
    report = ask("capacity", node(pods=10**9), pod())
    assert report["summary"] == "At least 600 more copies fit, which is as far as the count goes."


def test_a_pod_that_is_already_stuck_is_listed_apart():
    report = ask("capacity", [TWO, pod("stuck", cpu=64)], pod(cpu=4))
    assert (report["fits"], [each["pod"] for each in report["pending"]]) == (True, ["default/stuck"])


def test_trials_give_the_lowest_count():
    apps = [pod("small", cpu=1), pod("mid", cpu=2), pod("large", cpu=3)]
    nodes = [node(f"n{index}", cpu=4) for index in range(6)]
    each = [copies(nodes, apps, order="shuffled", seed=seed) for seed in range(8)]
    assert copies(nodes, apps, order="shuffled", trials=8) == min(each) < max(each)


def test_it_stops_when_told_to():
    def stop(done, total):
        if done:
            raise KeyboardInterrupt(done, total)

    with pytest.raises(KeyboardInterrupt, match=r"\(1, 5000"):
        prepare({"kind": "capacity", "snapshot": node(pods=5000), "apps": pod()}).answer(stop)


@pytest.mark.parametrize(("apps", "words"), [([], "nothing to place"), (deployment("web", 0), "make no pods")])
def test_there_must_be_something_to_copy(apps, words):
    with pytest.raises(InputError, match=words):
        prepare({"kind": "capacity", "snapshot": TWO, "apps": apps})


def test_a_limit_is_counted_up_to_however_many_pods_that_puts_on_a_node():
    report = ask("capacity", node(pods=10**9), pod(), limit=10_001)
    assert (report["fits"], report["capacity"]["copies"]) == (True, 10_001)
