"""A dump that has an operator's pods or children counts them once, whichever links of the chain it lacks."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import ask, container, deploy, deployment, manifest, node, pod, warned
from tests.operator_builders import (
    LIVE,
    cpu_in_use,
    custom,
    leader_worker_set,
    live,
    owned,
    pod_from,
    pod_sets,
    prometheus,
    pytorch_job,
    ray_cluster_spec,
    ray_pods,
    rollout,
    running_leader_worker_set,
    running_prometheus,
    running_rollout,
    template,
)

NODES = [node("n1", cpu=8), node("n2", cpu=8)]
PROBE = pod("probe")


def ray_service():
    service = custom("ray.io/v1", "RayService", "serve", rayClusterConfig=ray_cluster_spec())
    cluster = owned(custom("ray.io/v1", "RayCluster", "serve-x7k2p", **ray_cluster_spec()), service)
    return [live(service), live(cluster), *ray_pods(ray_cluster_spec(), cluster, "n1", "n1", "n2")]


def postgres(*numbers, instances=3, cpu="1"):
    cluster = custom(
        "postgresql.cnpg.io/v1", "Cluster", "db", instances=instances, resources={"requests": {"cpu": cpu}}
    )
    source = {
        "metadata": {"labels": {"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"}},
        "spec": {"containers": [container("postgres", cpu)]},
    }
    return [live(cluster), *(pod_from(source, f"db-{number}", "n1", cluster) for number in numbers)]


DUMPS = {
    "Rollout": (running_rollout(rollout(), "n1", "n2"), 2, 2000),
    "LeaderWorkerSet": (running_leader_worker_set(leader_worker_set(), ("n1", "n2"), ("n2", "n1")), 4, 4000),
    "Prometheus": (running_prometheus(prometheus(), "n1", "n2"), 2, 2020),
    "RayService": (ray_service(), 3, 3000),
    "Cluster": (postgres(1, 3, 4), 3, 3000),
}
PARTS = {
    "everything": lambda dump: dump,
    "as it is stored": lambda dump: [*map(scrub, dump)],
    "no children": lambda dump: [dump[0], *(each for each in dump if each["kind"] == "Pod")],
    "no custom object": lambda dump: [each for each in dump if "." not in each["apiVersion"]],
    "only pods": lambda dump: [each for each in dump if each["kind"] == "Pod"],
    "its names, as the last release stored it": lambda dump: [
        {key: dump[0][key] for key in ("apiVersion", "kind", "metadata")},
        *dump[1:],
    ],
}


def as_written(item):
    return {**item, "metadata": {"name": item["metadata"]["name"]}, "status": None}


@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.parametrize("kind", DUMPS)
def test_applying_what_runs_already_adds_no_pod(kind, parts):
    dump, pods, cpu = DUMPS[kind]
    report = deploy([*NODES, *PARTS[parts](dump)], as_written(dump[0]))
    (row,) = report["workloads"]
    assert (row["kind"], row["desired"], row["placed"], report["verdict"]) == (kind, pods, pods, "yes")
    assert (report["placements"], cpu_in_use(report, "before"), cpu_in_use(report)) == ([], cpu, cpu)


@pytest.mark.parametrize("kind", DUMPS)
def test_a_dump_given_as_apps_counts_once(kind):
    dump, pods, _ = DUMPS[kind]
    assert [(row["kind"], row["desired"]) for row in deploy(NODES, dump)["workloads"]] == [(kind, pods)]


@pytest.mark.parametrize("kind", DUMPS)
def test_a_drain_reports_the_object_and_not_its_children(kind):
    report = ask("drain", [*NODES, *DUMPS[kind][0]], nodes=["n1"])
    assert ([row["kind"] for row in report["workloads"]], report["verdict"]) == ([kind], "yes")
    assert cpu_in_use(report) == DUMPS[kind][2]


@pytest.mark.parametrize("entry", ["Prometheus/default/main", "StatefulSet/default/prometheus-main"])
def test_may_lose_takes_the_object_or_its_child(entry):
    snapshot = [node("n1"), node("n2", cpu="1500m"), *DUMPS["Prometheus"][0]]
    assert not ask("drain", snapshot, nodes=["n1"])["fits"]
    assert ask("drain", snapshot, nodes=["n1"], mayLose=[entry])["fits"]


@pytest.mark.parametrize(
    ("objects", "cpu"),
    [
        pytest.param([leader_worker_set()], 4000, id="an object alone is expanded"),
        pytest.param(DUMPS["Rollout"][0][:2], 2000, id="children without pods count in its place"),
        pytest.param(DUMPS["RayService"][0][:2], 3000, id="and so does an object that it owns"),
        pytest.param(postgres(1), 3000, id="the pods that it still lacks are made"),
        pytest.param(
            [pytorch_job(status={"conditions": [{"type": "Succeeded", "status": "True"}]})], 0, id="it has finished"
        ),
        pytest.param(
            [live(pytorch_job()), pod("other", on="n1", metadata=LIVE)], 0, id="its operator has made no pods of it"
        ),
        pytest.param(
            [pytorch_job(), *(pod(name, "1", on="n1", owner=pytorch_job()) for name in "abc")],
            3000,
            id="pods that were written by hand have no labels",
        ),
    ],
)
@pytest.mark.parametrize("stored", [False, True])
def test_what_an_object_in_the_snapshot_holds(objects, cpu, stored):
    report = deploy([*NODES, *(map(scrub, objects) if stored else objects)], PROBE)
    assert (cpu_in_use(report), report["verdict"]) == (cpu, "yes")


def test_a_deployment_with_the_same_labels_keeps_its_pods():
    other = deployment("web", 1, "1")
    snapshot = [*NODES, other, pod("web-1", "1", on="n1", owner=other, labels={"app": "web"})]
    assert cpu_in_use(deploy(snapshot, rollout())) == 3000


def test_kinds_of_one_name_stay_apart():
    machines = custom("cluster.x-k8s.io/v1beta1", "Cluster", "db", metadata=LIVE)
    report = deploy(NODES, [as_written(postgres()[0]), machines], allow=["Cluster"])
    assert pod_sets(report) == {"instances": (3, 3)}


@pytest.mark.parametrize("parts", ["everything", "no children", "no custom object", "only pods"])
@pytest.mark.parametrize(("cpu", "total"), [("1", 3 * 1100), ("2", 3 * 2100)], ids=["scaled", "updated"])
def test_running_pods_beat_the_operators_defaults(parts, cpu, total):
    dump = PARTS[parts](running_prometheus(prometheus(), "n1", "n2", reloader="100m"))
    assert cpu_in_use(deploy([*NODES, *dump], prometheus(3, cpu))) == total


def test_a_size_that_the_object_states_beats_running_pods():
    patch = [{"name": "config-reloader", "resources": {"requests": {"cpu": "50m"}}}]
    dump = running_prometheus(prometheus(), "n1", "n2", reloader="100m")
    assert cpu_in_use(deploy([*NODES, *dump], prometheus(containers=patch))) == 2 * 1050


def test_a_replaced_pod_keeps_the_volume_that_its_operator_named():
    cluster, instance = postgres(2, instances=1)
    cluster["spec"]["storage"] = {"size": "1Gi"}
    instance["spec"]["volumes"] = [{"name": "pgdata", "persistentVolumeClaim": {"claimName": "db-2"}}]
    rule = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["n1"]}
    volume = manifest(
        "PersistentVolume",
        "pv",
        spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}},
    )
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    claim = manifest("PersistentVolumeClaim", "db-2", annotations=bound, spec={"volumeName": "pv"})
    snapshot = [node("n1", cpu=2), node("n2", cpu=8), cluster, instance, volume, claim]

    def resized(cpu):
        return deploy(
            snapshot, as_written(cluster) | {"spec": cluster["spec"] | {"resources": {"requests": {"cpu": cpu}}}}
        )

    assert [(each["pod"], each["node"]) for each in resized("2")["placements"]] == [("default/db-2", "n1")]
    assert not resized("3")["fits"]


def test_parts_that_match_no_pod_set_are_named():
    extra = owned(deployment("sidekick", 1, "1"), prometheus())
    report = deploy([*NODES, *DUMPS["Prometheus"][0], extra], prometheus())
    assert warned(report, "Prometheus/default/main", "sidekick")
    assert cpu_in_use(report) == 3020


def test_an_object_that_cannot_be_read_does_not_spoil_a_dump():
    odd = live(custom("argoproj.io/v1alpha1", "Rollout", "web", replicas="many", template=template()))
    (gap,) = deploy([*NODES, odd], PROBE)["unmodelled"]
    assert gap["object"] == "Rollout/default/web"
    assert "spec.replicas" in gap["message"]


RELEASE = custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop")


def test_a_wrapper_in_the_snapshot_is_unmodelled_until_its_results_are_there():
    (gap,) = deploy([*NODES, RELEASE], PROBE)["unmodelled"]
    assert "`helm template`" in gap["message"]
    result = deployment() | {"metadata": {"name": "web", "labels": {"helm.toolkit.fluxcd.io/name": "shop"}}}
    assert deploy([*NODES, RELEASE, result], PROBE)["complete"]
