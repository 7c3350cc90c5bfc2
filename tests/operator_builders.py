"""Small objects of custom kinds, and the workloads and pods that their operators make."""

from tests.builders import container, pod, pod_spec

LWS = "leaderworkerset.sigs.k8s.io"
LIVE = {"creationTimestamp": "2026-01-01T00:00:00Z", "resourceVersion": "7"}


def custom(api_version, kind, name, /, *, metadata=None, status=None, **spec):
    made = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, "spec": spec}
    return made if status is None else made | {"status": status}


def template(cpu=None, memory=None, *, image="app:1", labels=None, env=None, **spec):
    own = pod_spec(cpu, memory, **spec)
    own["containers"][0] |= {"image": image} | ({"env": [{"name": "MODE", "value": env}]} if env else {})
    return {"metadata": {"labels": labels or {}}, "spec": own}


def owned(child, owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
    return child | {"metadata": child["metadata"] | {"ownerReferences": [reference | {"controller": True}]}}


def live(item):
    """The object as a cluster has it once its controller has seen it."""
    return {"status": {"observedGeneration": 1}} | item | {"metadata": item["metadata"] | LIVE}


def pod_from(source, name, on, owner=None, **labels):
    made = pod(name, on=on, owner=owner, labels=source["metadata"]["labels"] | labels, metadata=LIVE)
    return made | {"spec": made["spec"] | source["spec"]}


def child(kind, name, owner, source, replicas, **spec):
    selector = {"matchLabels": source["metadata"]["labels"]}
    made = custom("apps/v1", kind, name, metadata=LIVE, replicas=replicas, selector=selector, template=source, **spec)
    return owned(made, owner)


def rollout(replicas=2, cpu="1", strategy=None, **fields):
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template(cpu, labels={"app": "web"}, **fields)}
    spec |= {} if replicas is None else {"replicas": replicas}
    return custom("argoproj.io/v1alpha1", "Rollout", "web", strategy=strategy or {"canary": {}}, **spec)


def running_rollout(owner, *nodes):
    source = owner["spec"]["template"]
    source = source | {"metadata": {"labels": source["metadata"]["labels"] | {"rollouts-pod-template-hash": "5d"}}}
    revision = child("ReplicaSet", "web-5d", owner, source, len(nodes))
    return [live(owner), revision, *(pod_from(source, f"web-5d-{n}", on, revision) for n, on in enumerate(nodes))]


def leader_worker_set(replicas=2, size=2, cpu="1", leader_cpu=None, **spec):
    group = {"size": size, "workerTemplate": template(cpu), "leaderTemplate": template(leader_cpu or cpu)}
    spec |= {} if replicas is None else {"replicas": replicas}
    return custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "llm", leaderWorkerTemplate=group, **spec)


def running_leader_worker_set(owner, *groups):
    """Each group is the nodes of its leader and its workers."""
    written = owner["spec"]["leaderWorkerTemplate"]
    leader = written["leaderTemplate"] | {"metadata": {"labels": {f"{LWS}/name": "llm", f"{LWS}/worker-index": "0"}}}
    leaders = child("StatefulSet", "llm", owner, leader, len(groups), podManagementPolicy="Parallel")
    made = [live(owner), leaders]
    for index, (first, *others) in enumerate(groups):
        group = {f"{LWS}/name": "llm", f"{LWS}/group-index": str(index)}
        worker = written["workerTemplate"] | {"metadata": {"labels": group}}
        head = pod_from(leader, f"llm-{index}", first, leaders, **group)
        workers = child("StatefulSet", f"llm-{index}", head, worker, len(others), ordinals={"start": 1})
        made += [head, workers]
        for number, on in enumerate(others, 1):
            made.append(pod_from(worker, f"llm-{index}-{number}", on, workers, **{f"{LWS}/worker-index": str(number)}))
    return made


def prometheus(replicas=2, cpu="1", **spec):
    resources = {"requests": {"cpu": cpu}}
    return custom("monitoring.coreos.com/v1", "Prometheus", "main", replicas=replicas, resources=resources, **spec)


def running_prometheus(owner, *nodes, reloader="10m"):
    labels = {"app.kubernetes.io/name": "prometheus", "prometheus": "main", "operator.prometheus.io/shard": "0"}
    cpu = owner["spec"]["resources"]["requests"]["cpu"]
    containers = [container("prometheus", cpu), container("config-reloader", reloader)]
    source = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    shard = child("StatefulSet", "prometheus-main", owner, source, len(nodes), podManagementPolicy="Parallel")
    return [live(owner), shard, *(pod_from(source, f"prometheus-main-{n}", on, shard) for n, on in enumerate(nodes))]


def ray_cluster_spec(workers=2, cpu="1", head_cpu="1", **group):
    groups = [{"groupName": "gpu", "replicas": workers, "template": template(cpu), **group}]
    return {"headGroupSpec": {"template": template(head_cpu)}, "workerGroupSpecs": groups}


def ray_pods(spec, cluster, head, *workers):
    """`cluster` is the RayCluster that owns them."""
    name, ours = cluster["metadata"]["name"], {"ray.io/cluster": cluster["metadata"]["name"]}
    worker = ours | {"ray.io/node-type": "worker", "ray.io/group": "gpu"}
    source = spec["workerGroupSpecs"][0]["template"]
    return [
        pod_from(
            spec["headGroupSpec"]["template"], f"{name}-head", head, cluster, **ours, **{"ray.io/node-type": "head"}
        ),
        *(pod_from(source, f"{name}-gpu-worker-{n}", on, cluster, **worker) for n, on in enumerate(workers)),
    ]


def pytorch_job(workers=2, cpu="1", **fields):
    specs = {"Master": {"template": template(cpu)}, "Worker": {"replicas": workers, "template": template(cpu)}}
    return custom("kubeflow.org/v1", "PyTorchJob", "train", pytorchReplicaSpecs=specs, **fields)


def pod_sets(report):
    """Return the desired and the placed pods of each pod set of a report's only workload."""
    (row,) = report["workloads"]
    return {own["name"]: (own["desired"], own["placed"]) for own in row["podSets"]}


def cpu_in_use(report, when="after"):
    return report["utilization"]["cpu"][when]


MODEL_SERVER = """
- group: example.com
  kind: ModelServer
  labels: {example.com/server: $name}
  podSets:
  - name: servers
    count: [spec.instances, 1]
    pod: {nodeSelector: spec.nodeSelector}
    containers:
    - {name: server, resources: spec.size}
    - {name: metrics, resources: {requests: {cpu: 100m}}}
"""


def model_server(instances=3, cpu="1", **spec):
    return custom("example.com/v1", "ModelServer", "chat", instances=instances, size={"requests": {"cpu": cpu}}, **spec)
