import pytest

from tests.builders import daemon_set, deploy, deployment, manifest, node, placed, pod, running, stateful_set, warned

LIVE = {"creationTimestamp": "2026-01-01T00:00:00Z"}
ROOMY = node(cpu=1000, memory="4Ti", more={"nvidia.com/gpu": "100"})


def limit_range(**limit):
    return manifest("LimitRange", "bounds", spec={"limits": [{"type": "Container", **limit}]})


def quota(hard, used=None, **spec):
    return manifest("ResourceQuota", "team", spec={"hard": hard, **spec}, status={"used": used or {}})


def priority_class(name, value, **fields):
    return manifest("PriorityClass", name, value=value, **fields)


@pytest.mark.parametrize("field", ["defaultRequest", "default", "max", "min"])
def test_a_limit_range_sizes_pods_that_do_not_say(field):
    assert placed(deploy([node(), limit_range(**{field: {"cpu": "500m"}})], deployment(replicas=110))) == 8


def test_a_limit_range_reaches_daemon_sets_and_one_among_the_apps_counts():
    bounds = limit_range(defaultRequest={"cpu": "500m"})
    assert deploy([node(), bounds, daemon_set()], pod(cpu=1))["utilization"]["cpu"]["before"] == 500
    assert deploy(node(), [pod(), bounds])["utilization"]["cpu"]["after"] == 500


@pytest.mark.parametrize(("metadata", "millicores"), [({}, 500), (LIVE, 0)])
def test_a_pod_from_a_dump_is_not_admitted_again(metadata, millicores):
    snapshot = [node(), limit_range(defaultRequest={"cpu": "500m"}), pod("old", on="n1", metadata=metadata)]
    assert deploy(snapshot, pod())["utilization"]["cpu"]["before"] == millicores


@pytest.mark.parametrize(
    ("limit", "wording"),
    [
        ({"max": {"cpu": 1}}, "maximum cpu usage per Container is 1, but request is 2"),
        ({"min": {"cpu": 3}}, "minimum cpu usage per Container is 3, but request is 2"),
        ({"default": {"cpu": 1}}, "must be less than or equal to cpu limit of 1"),
        ({"default": {"cpu": 8}, "maxLimitRequestRatio": {"cpu": 2}}, "but provided ratio is 4.000000"),
        ({"type": "Pod", "max": {"memory": "1Gi"}}, "maximum memory usage per Pod is 1Gi.  No limit is specified"),
    ],
)
def test_a_limit_range_refuses_pods(limit, wording):
    report = deploy([ROOMY, limit_range(**limit)], deployment(cpu=2))
    assert wording in report["workloads"][0]["message"]
    assert "LimitRange bounds" in report["summary"]


@pytest.mark.parametrize(
    ("classes", "fields", "preempts"),
    [
        pytest.param([priority_class("high", 10)], {"priorityClassName": "high"}, True, id="by name"),
        pytest.param([priority_class("high", 10, globalDefault=True)], {}, True, id="the default"),
        pytest.param([], {"priorityClassName": "system-node-critical"}, True, id="built in"),
        pytest.param([priority_class("high", 10)], {"priorityClassName": "high", "priority": 1}, False, id="stated"),
        pytest.param(
            [priority_class("high", 10, preemptionPolicy="Never")], {"priorityClassName": "high"}, False, id="never"
        ),
    ],
)
def test_priority(classes, fields, preempts):
    report = deploy([node(), pod("old", 4, on="n1", priority=5), *classes], pod(cpu=4, **fields))
    assert bool(report["preempted"]) is preempts


@pytest.mark.parametrize("kind", ["PriorityClass", "RuntimeClass"])
def test_an_unknown_class_is_refused_unless_the_dump_has_none_of_its_kind(kind):
    apps = deployment(**{f"{kind[0].lower()}{kind[1:]}Name": "gold"})
    assert warned(deploy(node(), apps), f"{kind} gold", "kubectl get")
    report = deploy([node(), manifest(kind, "silver")], apps)
    assert not report["fits"]
    assert f"{kind} gold" in report["summary"]


def test_a_runtime_class_chooses_nodes():
    scheduling = {"nodeSelector": {"runtime": "kata"}, "tolerations": [{"key": "kata", "operator": "Exists"}]}
    kata = node("kata", 1, labels={"runtime": "kata"}, taints=[{"key": "kata", "effect": "NoSchedule"}])
    report = deploy(
        [ROOMY, kata, manifest("RuntimeClass", "kata", scheduling=scheduling)], pod(runtimeClassName="kata")
    )
    assert report["placements"][0]["node"] == "kata"


@pytest.mark.parametrize(
    "usage",
    [
        pytest.param([quota({"cpu": 10}), pod("old", 9, on="n1")], id="counted from pods"),
        pytest.param([quota({"cpu": 10}, {"cpu": 9})], id="taken from its status"),
        pytest.param([quota({"cpu": 10}, {"cpu": 9}), pod("old", 9, on="n1")], id="both, once"),
        pytest.param([quota({"cpu": 10}, {"cpu": 9}), pod("old", 4, on="n1")], id="some pods are not in the dump"),
        pytest.param([quota({"cpu": 10}, {"cpu": 9}), deployment("old", 9, 1)], id="no pods are in the dump"),
    ],
)
def test_a_quota_is_blamed_however_empty_the_nodes(usage):
    report = deploy([ROOMY, *usage], deployment(replicas=5, cpu="500m"))
    (web,) = report["workloads"]
    assert web["placed"] == 2
    assert web["message"] == (
        'pods "web-2" is forbidden: exceeded quota: team, requested: cpu=500m, used: cpu=10, limited: cpu=10'
    )
    assert "ResourceQuota team" in report["summary"]
    assert "More nodes would not help" in web["cause"]


@pytest.mark.parametrize(
    ("hard", "fitting"),
    [
        ({"pods": 2}, 2),
        ({"count/pods": 2}, 2),
        ({"requests.memory": "3Gi"}, 3),
        ({"limits.cpu": 5}, 2),
        ({"requests.nvidia.com/gpu": 4}, 4),
        ({"limits.memory": "1Ti"}, 0),
        ({"services": 0}, 9),
    ],
)
def test_what_a_quota_counts(hard, fitting):
    web = deployment(replicas=9, cpu=1, memory="1Gi", limits={"cpu": 2, "nvidia.com/gpu": 1})
    assert placed(deploy([ROOMY, quota(hard)], web)) == fitting


HIGH = {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}}


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        ({"scopes": ["BestEffort"]}, {}, {"cpu": 1}),
        ({"scopes": ["NotBestEffort"]}, {"limits": {"memory": "1Gi"}}, {}),
        ({"scopes": ["Terminating"]}, {"activeDeadlineSeconds": 5}, {}),
        ({"scopes": ["NotTerminating"]}, {}, {"activeDeadlineSeconds": 5}),
        (HIGH, {"priorityClassName": "high"}, {}),
    ],
)
def test_a_quotas_scope(scope, inside, outside):
    snapshot = [ROOMY, priority_class("high", 10), quota({"pods": 0}, **scope)]
    assert not deploy(snapshot, pod(**inside))["fits"]
    assert deploy(snapshot, pod(**outside))["fits"]


def test_a_quota_is_for_its_own_namespace_and_frees_what_is_deleted():
    snapshot = [ROOMY, quota({"pods": 4}), *running(deployment("old", 4), *["n1"] * 4)]
    assert deploy(snapshot, deployment(replicas=9, namespace="other"))["fits"]
    assert placed(deploy(snapshot, [deployment(replicas=9), deployment("old", 0)])) == 4


def test_a_storage_quota_stops_a_stateful_set():
    claims = [
        {
            "metadata": {"name": "data"},
            "spec": {"storageClassName": "disk", "resources": {"requests": {"storage": "4Gi"}}},
        }
    ]
    snapshot = [ROOMY, manifest("StorageClass", "disk", provisioner="example.com"), quota({"requests.storage": "10Gi"})]
    (db,) = deploy(snapshot, stateful_set(replicas=5, spec={"volumeClaimTemplates": claims}))["workloads"]
    assert db["placed"] == 2
    assert db["message"].startswith('persistentvolumeclaims "data-db-2" is forbidden: exceeded quota: team')


def test_applying_a_namespace_again_keeps_its_labels():
    meshed = manifest("Namespace", "default", labels={"istio-injection": "enabled"})
    report = deploy([node(), meshed], [manifest("Namespace", "default"), deployment()])
    assert "injection is on" in report["unmodelled"][0]["message"]


@pytest.mark.parametrize(
    ("size", "problem"),
    [
        ("5Gi", None),
        ("6Gi", "maximum storage usage per PersistentVolumeClaim is 5Gi, but request is 6Gi"),
        ("1Gi", "minimum storage usage per PersistentVolumeClaim is 2Gi, but request is 1Gi"),
    ],
)
def test_a_limit_range_bounds_claims(size, problem):
    bounds = limit_range(type="PersistentVolumeClaim", min={"storage": "2Gi"}, max={"storage": "5Gi"})
    claim = {"storageClassName": "disk", "resources": {"requests": {"storage": size}}}
    database = stateful_set(spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]})
    [db] = deploy([node(), bounds, manifest("StorageClass", "disk", provisioner="disk")], database)["workloads"]
    assert db["message"] == (problem and f'persistentvolumeclaims "data-db-0" is forbidden: {problem}')


def test_a_node_selector_may_not_contradict_the_runtime_class():
    runtime = manifest("RuntimeClass", "kata", scheduling={"nodeSelector": {"pool": "metal"}})
    wanted = pod(runtimeClassName="kata", nodeSelector={"pool": "web"})
    [refused] = deploy([node(labels={"pool": "web"}), runtime], wanted)["workloads"]
    assert refused["message"] == (
        'pods "p" is forbidden: conflict: runtimeClass.scheduling.nodeSelector[pool] = metal; '
        "pod.spec.nodeSelector[pool] = web"
    )


@pytest.mark.parametrize("make", [deployment, stateful_set, daemon_set])
def test_a_quota_on_the_count_of_workloads(make):
    resource = f"{make()['kind'].lower()}s.apps"
    snapshot = [node(), quota({f"count/{resource}": "2"}), make("old")]
    report = deploy(snapshot, [make("old"), make("second"), make("third")])
    assert [each["placed"] for each in report["workloads"]] == [1, 1, 0]
    assert report["workloads"][2]["message"] == (
        f'{resource} "third" is forbidden: exceeded quota: team, '
        f"requested: count/{resource}=1, used: count/{resource}=2, limited: count/{resource}=2"
    )


def test_no_pod_is_made_in_a_namespace_that_is_being_deleted():
    home = manifest("Namespace", "default", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    [refused] = deploy([node(), home], pod())["workloads"]
    assert refused["message"].endswith("in namespace default because it is being terminated")


def test_selecting_namespaces_by_label_needs_them_in_the_snapshot():
    term = {"topologyKey": "zone", "labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": "a"}}}
    apart = pod(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    assert warned(deploy(node(), apart), "kubectl get namespaces")
    assert not warned(deploy([node(), manifest("Namespace", "default")], apart), "namespaces")
