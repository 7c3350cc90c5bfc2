"""A verdict is yes only if all that could change the answer was simulated, or was allowed."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import ask, container, deploy, deployment, manifest, node, pod, running, warned, workload

LIVE = {"resourceVersion": "1"}
VAULT = {"vault.hashicorp.com/agent-inject": "true"}
KUEUE = {"labels": {"kueue.x-k8s.io/queue-name": "q"}}
OS = "kubernetes.io/os"
WEB = deployment(replicas=1, cpu=1)


def custom(name, /, **fields):
    """Return an object of the kind GROUP/KIND, called x unless its `metadata` says otherwise."""
    group, _, kind = name.rpartition("/")
    return manifest(kind, "x", **fields) | {"apiVersion": f"{group}/v1".lstrip("/")}


def home(**metadata):
    return manifest("Namespace", "default", **metadata)


def webhook(group, resource):
    rules = [{"apiGroups": [group], "resources": [resource]}]
    return custom("admissionregistration.k8s.io/MutatingWebhookConfiguration", webhooks=[{"rules": rules}])


def vpa(mode="Recreate", cpu=None):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": {"updateMode": mode}}
    targets = [{"containerName": "main", "target": {"cpu": cpu}}] if cpu else []
    status = {"recommendation": {"containerRecommendations": targets}}
    return manifest("VerticalPodAutoscaler", "v", spec=spec, status=status)


def cluster_quota(team):
    selector = {"labels": {"matchLabels": {"team": team}}}
    return custom("quota.openshift.io/ClusterResourceQuota", spec={"selector": selector})


def queued_job(**spec):
    return workload("Job", "train", cpu=1, spec=spec) | {"metadata": {"name": "train", **KUEUE}}


def with_agent(**annotations):
    web, old = running(deployment(replicas=1, annotations=VAULT | annotations), "n1")
    old["spec"]["containers"] = [container(), container("vault-agent", "250m")]
    return [web, old]


def left_out(snapshot, apps, kind="apps", **fields):
    """Return what is unmodelled, which must be the same for the scrubbed objects that the service stores."""
    snapshot = [node(), *snapshot]
    report = ask(kind, snapshot, apps, **fields)
    stored = ask(kind, [*map(scrub, snapshot)], [*map(scrub, apps)], **fields)
    assert stored | {"timings": None} == report | {"timings": None}
    assert report["verdict"] == ("unknown" if report["unmodelled"] else "yes")
    return [entry["object"] for entry in report["unmodelled"]]


@pytest.mark.parametrize(
    "app",
    [
        *map(custom, ["ConfigMap", "Service", "networking.k8s.io/Ingress", "rbac.authorization.k8s.io/Role"]),
        *map(custom, ["cert-manager.io/Certificate", "monitoring.coreos.com/ServiceMonitor", "tekton.dev/Task"]),
        *map(custom, ["networking.istio.io/Gateway", "gateway.networking.k8s.io/HTTPRoute", "karpenter.sh/NodePool"]),
        custom("rds.services.k8s.aws/DBInstance", spec={"replicas": 3}),
        custom("gateway.networking.k8s.io/Gateway", spec={"gatewayClassName": "gke-l7-rilb"}),
        custom("kyverno.io/ClusterPolicy", spec={"rules": [{"validate": {"message": "No."}}]}),
        webhook("cert-manager.io", "*"),
        {"kind": "Secret", "metadata": {"name": "x"}},
    ],
    ids=lambda app: app["kind"],
)
def test_apps_that_make_no_pods_fit(app):
    assert left_out([], [app]) == left_out([], [app, WEB]) == []


@pytest.mark.parametrize(
    "app",
    [
        *map(custom, ["example.com/Widget", "example.com/ConfigMap", "apps/Deploymnet", "argoproj.io/Application"]),
        *map(custom, ["trainer.kubeflow.org/TrainJob", "monitoring.coreos.com/Prometheus", "acid.zalan.do/postgresql"]),
        *map(custom, ["eks.services.k8s.aws/Addon", "mutations.gatekeeper.sh/Assign", "flagger.app/Canary"]),
        custom("gateway.networking.k8s.io/Gateway", spec={"gatewayClassName": "istio"}),
        custom("kyverno.io/ClusterPolicy", spec={"rules": [{"mutate": {"patchStrategicMerge": {"spec": {}}}}]}),
        custom("kyverno.io/Policy"),
        custom("admissionregistration.k8s.io/MutatingAdmissionPolicy"),
        custom("config.koordinator.sh/ClusterColocationProfile"),
        webhook("", "pods"),
        webhook("*", "*"),
    ],
    ids=lambda app: app["kind"],
)
def test_any_other_kind_is_listed_and_can_be_allowed(app):
    [name] = left_out([], [app, WEB])
    for entry in (app["kind"], name):
        report = deploy(node(), [app, WEB], allow=["Other", entry])
        assert (report["verdict"], report["complete"], report["unmodelled"][0]["object"]) == ("yes", True, name)
    assert deploy(node(), [app, WEB], allow=["Other", f"{app['kind']}/default/y"])["verdict"] == "unknown"


@pytest.mark.parametrize("allow", ["Fleet", [1], [""], ["Fleet/f"], ["Fleet//f"], ["Fleet/a/b/c"], ["a b"], ["*"]])
def test_a_bad_allow_is_an_error(allow):
    with pytest.raises(ValueError, match="allow"):
        deploy(node(), WEB, allow=allow)


@pytest.mark.parametrize("apps", [[], [node("n2")]])
def test_no_apps_or_only_nodes_are_an_error(apps):
    with pytest.raises(ValueError, match="nothing to place"):
        deploy(node(), apps)


def test_a_summary_begins_with_what_is_not_known():
    report = deploy(node(), [WEB, custom("example.com/Fleet")])
    assert (
        report["summary"] == "The answer is incomplete. Not modelled: Fleet/default/x. Apart from that, the pod fits."
    )


@pytest.mark.parametrize(
    ("kind", "fields", "opening"),
    [
        ("apps", {}, "Preemption leaves 1 running pod without a node: default/low. Apart from that, the pod fits."),
        ("compare", {"schedulers": {"a": "default"}}, "The apps fit under no scheduler."),
    ],
)
def test_the_summary_of_a_no_begins_with_why(kind, fields, opening):
    report = ask(kind, [node("n1"), pod("low", 4, on="n1")], pod("high", 4, priority=9), **fields)
    assert report["summary"].startswith(opening)


def test_what_does_not_fit_is_no_whatever_is_left_out():
    assert deploy(node(), [pod(cpu=9), custom("example.com/Fleet")])["verdict"] == "no"


@pytest.mark.parametrize(("allow", "verdict"), [([], "unknown"), (["Plugin/Gangs"], "yes")])
def test_each_scheduler_of_a_comparison_has_a_verdict(allow, verdict):
    gangs = {"profiles": [{"plugins": {"filter": {"enabled": [{"name": "Gangs"}]}}}]}
    report = ask("compare", node(), WEB, schedulers={"plain": "default", "gangs": gangs}, allow=allow)
    assert [entry["verdict"] for entry in report["compare"]["schedulers"]] == ["yes", verdict]


WEB_NAME, NAMESPACE, VPA = ["Deployment/default/web"], ["Namespace/default"], ["VerticalPodAutoscaler/default/v"]
MESHED = home(labels={"istio-injection": "enabled"})
INFRA = home(annotations={"openshift.io/node-selector": "pool=infra"})
WINDOWS = node(labels={OS: "windows"})
SIGNS = {
    "a mesh": ([MESHED], [WEB], WEB_NAME),
    "a pod that opts out": ([MESHED], [deployment(labels={"sidecar.istio.io/inject": "false"})], []),
    "opting out of one injector only": (
        [MESHED], [deployment(annotations=VAULT | {"sidecar.istio.io/inject": "false"})], WEB_NAME,
    ),
    "a mesh that the apps turn on": (running(WEB, "n1"), [MESHED, deployment(replicas=2)], WEB_NAME),
    "a sidecar written by hand": ([MESHED], [deployment(containers=[container(), container("istio-proxy")])], []),
    "Vault": ([], [deployment(annotations=VAULT)], WEB_NAME),
    "Dapr on a bare pod": ([], [pod(annotations={"dapr.io/enabled": "true"})], ["Pod/default/p"]),
    "OpenTelemetry": ([home(annotations={"instrumentation.opentelemetry.io/inject-java": "a"})], [WEB], WEB_NAME),
    "an agent that is learnt": (with_agent(), [deployment(replicas=2, annotations=VAULT)], []),
    "an agent that is new": (running(WEB, "n1"), [deployment(annotations=VAULT)], WEB_NAME),
    "an agent that is resized": (
        with_agent(), [deployment(annotations=VAULT | {"vault.hashicorp.com/agent-requests-cpu": "2"})], WEB_NAME,
    ),
    "another workload's agent": (with_agent(), [pod()], []),
    "a VPA whose recommendation is applied": ([vpa(cpu="2")], [WEB], []),
    "a VPA with no recommendation yet": ([], [WEB, vpa()], VPA),
    "a VPA that is applied again": ([vpa(cpu="2")], [WEB, vpa()], []),
    "a VPA that is off": ([], [WEB, vpa("Off")], []),
    "a new VPA for what runs": (running(WEB, "n1"), [vpa()], VPA),
    "another workload's VPA": ([*running(WEB, "n1"), vpa(cpu="2")], [pod()], []),
    "a canary": ([custom("flagger.app/Canary", spec={"targetRef": {"name": "web"}})], [WEB], ["Canary/default/x"]),
    "a Windows node": ([WINDOWS], [WEB], WEB_NAME),
    "a pod that selects Windows": ([WINDOWS], [deployment(nodeSelector={OS: "windows"})], []),
    "a Windows pod on Linux": ([], [deployment(os={"name": "windows"})], WEB_NAME),
    "Kueue": ([], [queued_job()], ["Job/default/train"]),
    "a Job that Kueue would resume": ([], [queued_job(suspend=True)], ["Job/default/train"]),
    "a default LocalQueue": (
        [custom("kueue.x-k8s.io/LocalQueue", metadata={"name": "default"})], [WEB], ["LocalQueue/default/default"],
    ),
    "a queue that nothing names": ([custom("kueue.x-k8s.io/LocalQueue")], [WEB], []),
    "YuniKorn": ([], [deployment(annotations={"yunikorn.apache.org/queue": "root.a"})], WEB_NAME),
    "an ElasticQuota": ([custom("scheduling.x-k8s.io/ElasticQuota")], [WEB], ["ElasticQuota/default/x"]),
    "another namespace's quota": ([custom("scheduling.x-k8s.io/ElasticQuota", namespace="b")], [WEB], []),
    "OpenShift's quota": ([home(labels={"team": "a"}), cluster_quota("a")], [WEB], ["ClusterResourceQuota/x"]),
    "another team's quota": ([home(labels={"team": "a"}), cluster_quota("b")], [WEB], []),
    "a parent's quota": (
        [home(labels={"b.tree.hnc.x-k8s.io/depth": "1"}),
         custom("hnc.x-k8s.io/HierarchicalResourceQuota", namespace="b")],
        [WEB], ["HierarchicalResourceQuota/b/x"],
    ),
    "Capsule": ([home(labels={"capsule.clastix.io/tenant": "oil"})], [WEB], ["Tenant/oil"]),
    "a namespace's selector": ([INFRA], [WEB], NAMESPACE),
    "a selector that the pods have": (
        [INFRA, node(labels={"pool": "infra"})], [deployment(nodeSelector={"pool": "infra"})], [],
    ),
    "unknown kinds in a snapshot": ([custom("example.com/Widget"), webhook("", "pods")], [WEB], []),
    "a custom workload without its pods": ([custom("argoproj.io/Rollout")], [WEB], ["Rollout/default/x"]),
    "a custom workload in a dump": ([custom("argoproj.io/Rollout", metadata=LIVE), pod(metadata=LIVE)], [WEB], []),
}  # fmt: skip


@pytest.mark.parametrize(("snapshot", "apps", "expected"), SIGNS.values(), ids=SIGNS)
def test_signs_that_something_else_would_change_the_pods(snapshot, apps, expected):
    assert left_out(snapshot, apps) == expected


@pytest.mark.parametrize(
    ("others", "expected"),
    [([vpa(cpu="2")], VPA), ([vpa(cpu="500m")], []), ([custom("scheduling.x-k8s.io/ElasticQuota"), MESHED], [])],
)
def test_a_pod_that_moves_is_in_doubt_only_if_it_would_grow(others, expected):
    assert left_out([node("n2"), *running(WEB, "n1"), *others], [], "drain", nodes=["n1"]) == expected


def test_a_vpa_counts_in_a_loss_that_is_not_the_one_shown():
    others = running(deployment("other", 2), "n1", "n1")
    assert left_out([node("n2"), *others, *running(WEB, "n2"), vpa(cpu="2")], [], "drain", each="node") == VPA


@pytest.mark.parametrize(
    ("autoscaler", "name"),
    [
        (custom("karpenter.sh/NodePool"), "NodePool/x"),
        (node(labels={"karpenter.sh/nodepool": "spot"}), "NodePool/spot"),
        (deployment("cluster-autoscaler"), "cluster-autoscaler"),
    ],
)
def test_what_would_add_nodes_is_mentioned_where_pods_have_none(autoscaler, name):
    assert warned(deploy([node(), autoscaler], pod(cpu=9)), name, "may add nodes")
    assert not warned(deploy([node(), autoscaler], pod(cpu=1)), "may add nodes")
