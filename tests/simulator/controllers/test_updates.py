"""What an apply does to objects that the cluster already has."""

import copy
import json

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.pod_spec import PodSpec, PodTemplateSpec
from kubefit.simulator.api_server.updates import read_part
from kubefit.simulator.emulators import prepare
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.snapshot import Snapshot
from tests.builders import (
    ask,
    container,
    daemon_set,
    deploy,
    deployment,
    manifest,
    node,
    pod,
    running,
    stateful_set,
    warned,
    workload,
)

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
ENV = [{"name": "PASSWORD", "value": "hunter2"}]


def web(annotations=None, pod_fields=None, **fields):
    """A Deployment of which a node holds one pod, so that it cannot roll there."""
    return deployment(replicas=1, annotations=annotations, containers=[container(cpu=3) | fields], **(pod_fields or {}))


def applied(live, last):
    return live | {"metadata": live["metadata"] | {"annotations": {LAST_APPLIED: json.dumps(last)}}}


def rolls(live, new, **fields):
    """The library's answer and the service's, which sees only what was stored, must be the same."""
    cluster = [node(), *running(live, "n1")]
    stored = Snapshot.read([scrub(scrub(item)) for item in cluster], scrubbed=True)
    reports = deploy(cluster, new, **fields), prepare({"kind": "apps", "apps": scrub(new), **fields}, stored).answer()
    [answer] = {"rollout" in report["workloads"][0] for report in reports}
    return answer


def test_templates_that_are_equal_compare_alike_whatever_their_views_share():
    plain = PodTemplateSpec(spec=PodSpec())
    copied = PodTemplateSpec(spec=PodSpec(affinity=copy.deepcopy(plain.spec.affinity)))
    assert read_part(copied) == read_part(plain)


RESTARTED = {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}
PROBE = {"httpGet": {"port": 80}}
ALWAYS, CACHED = {"imagePullPolicy": "Always"}, {"imagePullPolicy": "IfNotPresent"}
MORE = [{"name": "DEBUG", "value": "1"}]
RBD = {"monitors": ["ceph"], "image": "data"}
WITH_SIDECAR = deployment(replicas=1, containers=[container("proxy"), container(cpu=3)])


def mounting(**source):
    return web(pod_fields={"volumes": [{"name": "data", **source}]})


@pytest.mark.parametrize(
    ("live", "new", "expected"),
    [
        pytest.param(web(env=ENV), web(env=ENV), False, id="the same"),
        pytest.param(web(env=ENV), web(env=[ENV[0] | {"value": "x"}]), True, id="another env value"),
        pytest.param(web(env=ENV), web(), True, id="an env taken out"),
        pytest.param(web(), web(args=["-v"]), True, id="new args"),
        pytest.param(web({"checksum": "1"}), web({"checksum": "2"}), True, id="another checksum"),
        pytest.param(web(), web(resources={"requests": {"cpu": "3000m"}, "limits": {}}), False, id="spelt otherwise"),
        pytest.param(
            web(
                pod_fields={"dnsPolicy": "ClusterFirst", "securityContext": {}, "schedulerName": "default-scheduler"},
                imagePullPolicy="IfNotPresent",
                readinessProbe={"httpGet": {"port": 80, "path": "/", "scheme": "HTTP"}, "periodSeconds": 10},
            ),
            web(pod_fields={"tolerations": [], "nodeSelector": {}}, readinessProbe=PROBE),
            False,
            id="the server's defaults",
        ),
        pytest.param(web(), web(imagePullPolicy="Always"), True, id="another value than the default"),
        pytest.param(web(), web(pod_fields={"automountServiceAccountToken": False}), True, id="false is a value"),
        pytest.param(web(RESTARTED), web(), False, id="after a restart"),
        pytest.param(applied(web(env=ENV), web()), web(), False, id="what was added by hand stays"),
        pytest.param(applied(web(args=["a"]), web(args=["b"])), web(args=["b"]), True, id="a change is set back"),
        pytest.param(applied(web(**ALWAYS), web(**CACHED)), web(**CACHED), True, id="a stated default is set back"),
        pytest.param(applied(web(**ALWAYS), web()), web(**CACHED), True, id="a default is newly stated"),
        pytest.param(applied(web(env=ENV + MORE), web(env=MORE + ENV)), web(env=MORE + ENV), True, id="env reordered"),
        pytest.param(applied(web(env=MORE + ENV), web(env=ENV)), web(env=ENV), False, id="an env patched in first"),
        pytest.param(applied(WITH_SIDECAR, web()), web(), False, id="a container patched in first"),
        pytest.param(mounting(emptyDir={}), mounting(emptyDir=None), False, id="a volume is an emptyDir by default"),
        pytest.param(mounting(rbd=RBD | {"pool": "rbd"}), mounting(rbd=RBD), False, id="a disk's defaults"),
        pytest.param(
            web(readinessProbe=PROBE | {"timeoutSeconds": 1}),
            web(readinessProbe=PROBE | {"timeoutSeconds": 0}),
            False,
            id="zero stands for the default",
        ),
    ],
)
def test_whether_an_apply_rolls(live, new, expected):
    assert rolls(live, new) is expected


def test_restart_rolls_what_has_not_changed():
    assert rolls(web(), web(), restart=True)


def test_a_workload_that_was_stored_without_a_digest_rolls():
    stored = Snapshot.read([node(), *running(web(), "n1")], scrubbed=True)
    assert prepare({"kind": "apps", "apps": scrub(web())}, stored).answer()["workloads"][0]["rollout"]["stuck"]


def test_a_scrubbed_manifest_that_is_edited_rolls():
    edited = json.loads(json.dumps(scrub(web())).replace("app:1", "app:2"))
    assert rolls(web(), edited)


@pytest.mark.parametrize("last", [web(env=ENV), deployment(containers={"env": ENV}), web(name={"env": ENV})])
def test_the_record_of_an_apply_holds_no_secret(last):
    assert "hunter2" not in json.dumps(scrub(applied(web(env=ENV), last)))


def test_scrubbing_leaves_a_malformed_template_for_the_reader_to_refuse():
    with pytest.raises(InputError, match="nodeSelector"):
        deploy(node(), scrub(deployment(nodeSelector={"disk": {1: "a", "b": "c"}})))


def revision(name, source, on):
    """A ReplicaSet of the Deployment web, with one pod."""
    template = source["spec"]["template"]
    labels = template["metadata"]["labels"] | {"pod-template-hash": name}
    template = template | {"metadata": template["metadata"] | {"labels": labels}}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    return running(manifest("ReplicaSet", f"web-{name}", spec=spec), on)


@pytest.mark.parametrize(
    ("running_mark", "live_mark", "fits"),
    [
        pytest.param(None, None, True, id="never restarted"),
        pytest.param(RESTARTED, RESTARTED, True, id="restarted before the bad release"),
        pytest.param(None, RESTARTED, False, id="restarted since, so the template is a new one"),
    ],
)
def test_a_rollback_keeps_the_mark_of_a_restart(running_mark, live_mark, fits):
    live = web(live_mark, args=["bad"])
    cluster = [node(), live, *revision("a", web(running_mark), "n1"), *revision("b", live, None)]
    assert deploy(cluster, web())["fits"] is fits


@pytest.mark.parametrize(
    ("fields", "fits"),
    [
        pytest.param({}, True, id="the old template"),
        pytest.param({"labels": {"version": "3"}}, False, id="another label"),
        pytest.param({"tolerations": [{"key": "a", "operator": "Exists"}]}, False, id="another toleration"),
        pytest.param({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]}, False, id="a claim"),
    ],
)
def test_a_template_is_taken_as_a_rollback_only_if_all_that_is_read_matches(fields, fits):
    old = deployment(replicas=1, cpu=3)
    live = deployment(replicas=1, cpu=9)
    pods = [revision("a", old, "n1")[1], revision("b", live, None)[1]]
    report = deploy([node(), live, *pods], deployment(replicas=1, cpu=3, **fields))
    assert report["verdict"] == ("unknown" if fits else "no")


@pytest.mark.parametrize(
    ("effect", "cpu", "fits"),
    [
        pytest.param("NoSchedule", 3, False, id="its pod stays"),
        pytest.param("NoSchedule", 2, True, id="an outdated pod goes"),
        pytest.param("NoExecute", 3, True, id="its pod is evicted"),
    ],
)
def test_a_daemon_on_a_node_that_was_tainted_later(effect, cpu, fits):
    cluster = [node(taints=[{"key": "dedicated", "effect": effect}]), *running(daemon_set(cpu=3), "n1")]
    newcomer = deployment(cpu=2, tolerations=[{"operator": "Exists"}])
    assert deploy(cluster, [daemon_set(cpu=cpu), newcomer])["fits"] is fits


def test_both_pods_of_a_surge_leave_a_node_that_the_daemon_no_longer_selects():
    moved = daemon_set(cpu=1, nodeSelector={"disk": "ssd"})
    report = deploy([node(), *running(daemon_set(cpu=1), "n1", "n1")], moved)
    assert (report["fits"], report["utilization"]["cpu"]["after"]) == (True, 0)


def test_a_second_daemon_on_one_node_does_not_make_up_for_another_node():
    cluster = [node("n1", cpu=8), node("n2", cpu=1), *running(daemon_set(cpu=2), "n1", "n1")]
    report = deploy(cluster, daemon_set(cpu=2))
    assert (report["fits"], report["workloads"][0]["placed"]) == (False, 1)


def test_a_pod_with_the_servers_defaults_is_unchanged():
    def exporter(port, **fields):
        return pod(hostNetwork=True, containers=[container(ports=[{"containerPort": 80} | port])], **fields)

    live = exporter({"hostPort": 80}, on="n1", metadata={"resourceVersion": "1"})
    assert deploy([node(), live], exporter({}))["fits"]


def test_a_pod_that_got_a_node_is_unchanged():
    assert deploy([node(), pod(cpu=1, on="n1")], pod(cpu=1))["fits"]


def test_the_pods_that_settling_made_are_not_rolled():
    report = deploy([node(), web()], web())
    assert (report["fits"], "rollout" in report["workloads"][0]) == (True, False)


NARROWER = {"labels": {"tier": "a"}, "spec": {"selector": {"matchLabels": {"app": "web", "tier": "a"}}}}


@pytest.mark.parametrize(
    ("live", "new", "words"),
    [
        (deployment(), deployment(**NARROWER), "spec.selector"),
        (stateful_set(), stateful_set(spec={"podManagementPolicy": "Parallel"}), "updates to statefulset spec"),
        (stateful_set(spec={"serviceName": "a"}), stateful_set(spec={"serviceName": "b"}), "updates to statefulset"),
        (workload("Job", "etl", cpu=1), workload("Job", "etl", cpu=2), "spec.template"),
        (workload("Job", "etl"), workload("Job", "etl", spec={"completions": 3}), "spec.completions"),
        (workload("Job", "etl", spec={"completions": 3}), workload("Job", "etl"), "spec.completions"),
        (pod(cpu=1, on="n1"), pod(cpu=2), "pod updates may not change"),
    ],
)
def test_an_immutable_field_is_refused_and_the_live_object_stays(live, new, words):
    report = deploy([node(), live], new)
    [refused] = report["refused"]
    assert (report["fits"], words in refused["message"], report["workloads"][0]["placed"]) == (False, True, 1)
    assert report["utilization"]["cpu"]["after"] == report["utilization"]["cpu"]["before"]


def hpa(least, most):
    target = {"kind": "Deployment", "name": "web"}
    return manifest(
        "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    )


def keda(least, most):
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": least, "maxReplicaCount": most}
    return manifest("ScaledObject", "web", spec=spec) | {"apiVersion": "keda.sh/v1alpha1"}


@pytest.mark.parametrize(
    ("autoscaler", "replicas", "desired"),
    [(hpa(10, 20), None, 10), (keda(10, 20), None, 10), (hpa(1, 3), 5, 3), (hpa(2, 3), 0, 0), (keda(2, 3), 0, 2)],
)
def test_an_autoscaler_keeps_the_count_within_its_bounds(autoscaler, replicas, desired):
    [report] = deploy(node(), [deployment(replicas=replicas, cpu=2), autoscaler])["workloads"]
    assert (report["desired"], report["placed"]) == (desired, min(desired, 2))


def test_an_autoscaler_alone_scales_the_live_workload():
    report = deploy([node(), *running(deployment(replicas=1, cpu=2), "n1")], hpa(3, 5))
    assert (report["fits"], report["workloads"][0]["desired"]) == (False, 3)


def test_horizontal_scales_to_the_most_of_a_scaled_object():
    assert ask("horizontal", [node(), deployment()], keda(1, 7))["workloads"][0]["desired"] == 7


def test_a_plan_says_that_it_does_not_count_an_autoscalers_peak():
    report = ask("prediction", [node(), deployment()], hpa(1, 20), nodeGroups=[{"name": "more", "like": "n1"}])
    assert warned(report, "20 replicas", "not counted")


def test_more_replicas_are_spread_over_the_revisions_of_a_stuck_rollout():
    def pods(revision, cpu, nodes):
        labels, owner = {"app": "web", "pod-template-hash": revision}, manifest("ReplicaSet", f"web-{revision}")
        return [pod(f"{revision}-{n}", cpu, on=on, labels=labels, owner=owner) for n, on in enumerate(nodes)]

    live = deployment(replicas=10, cpu=99, spec={"strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 2}}})
    cluster = [node(cpu=32), live, *pods("old", 1, ["n1"] * 8), *pods("new", 99, [None] * 5)]
    report = ask("horizontal", cluster, workloads=[{"name": "web", "replicas": 15}])
    assert (report["utilization"]["cpu"]["after"], report["workloads"][0]["rollout"]["peak"]) == (11_000, 18)


@pytest.mark.parametrize(
    ("strategy", "driver", "fits"),
    [
        pytest.param({}, [], False, id="the old pod holds the disk"),
        pytest.param({"type": "Recreate"}, [], True, id="it goes first"),
        pytest.param({}, [manifest("CSIDriver", "disk", spec={"attachRequired": False})], True, id="no attaching"),
    ],
)
def test_a_rollout_with_a_disk_that_one_node_can_attach(strategy, driver, fits):
    disk = {"accessModes": ["ReadWriteOnce"]}
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    storage = [
        manifest("PersistentVolume", "pv", spec=disk | {"csi": {"driver": "disk", "volumeHandle": "1"}}),
        manifest("PersistentVolumeClaim", "data", annotations=bound, spec=disk | {"volumeName": "pv"}),
    ]
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    wiki = deployment(replicas=1, cpu=3, volumes=volumes, spec={"strategy": strategy})
    report = deploy([node("n1"), node("n2"), *storage, *driver, *running(wiki, "n1")], wiki, restart=True)
    assert (report["fits"], "Multi-Attach" in report["summary"]) == (fits, not fits)
