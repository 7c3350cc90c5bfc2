"""Small manifests of Kueue's kinds, and of the jobs that it admits."""

from tests.builders import HOST, manifest, node, pod, workload

GROUP = "kueue.x-k8s.io"
RACK, BLOCK = "example.com/rack", "example.com/block"
LIVE = {"creationTimestamp": "2026-01-01T00:00:00Z"}


def kueue(kind, name, version="v1beta2", **fields):
    return manifest(kind, name, **fields) | {"apiVersion": f"{GROUP}/{version}"}


def flavor(name="any", **spec):
    return kueue("ResourceFlavor", name, spec=spec)


def groups(quotas):
    """`quotas` has each flavor's cpu, as a number or as the fields of its quota."""
    flavors = [
        {"name": name, "resources": [{"name": "cpu", **(cpu if isinstance(cpu, dict) else {"nominalQuota": cpu})}]}
        for name, cpu in (quotas if isinstance(quotas, dict) else {"any": quotas}).items()
    ]
    return [{"coveredResources": ["cpu"], "flavors": flavors}]


def queue(quotas, name="team", *, local=None, version="v1beta2", status=None, **spec):
    """A ClusterQueue for every namespace, and its LocalQueue."""
    spec = {"namespaceSelector": {}, "resourceGroups": groups(quotas), **spec}
    return [
        kueue("ClusterQueue", name, version, spec=spec, status=status or {}),
        kueue("LocalQueue", local or name, version, spec={"clusterQueue": name}),
    ]


def queued(owner, name="team", **labels):
    """Other keywords are further labels of Kueue's, with `_` for `-`."""
    own = {f"{GROUP}/{key.replace('_', '-')}": value for key, value in {"queue_name": name, **labels}.items() if value}
    return owner | {"metadata": owner["metadata"] | {"labels": own}}


def job(name, pods, cpu=1, *, queue="team", priority=None, topology=None, suspend=True, **fields):
    """`topology` is such as ("required", RACK)."""
    annotations = {f"{GROUP}/podset-{topology[0]}-topology": topology[1]} if topology else {}
    spec = {"parallelism": pods, "suspend": suspend, "selector": None}
    made = workload("Job", name, None, cpu, spec=spec, annotations=annotations, restartPolicy="Never", **fields)
    return queued(made, queue, priority_class=priority)


def record(name, pods, cpu=1, *, flavor="any", owner=None, status=None, **spec):
    """A Workload of the queue `team`, which is pending if it has no `flavor`."""
    template = {"spec": pod(cpu=cpu)["spec"]}
    spec = {"queueName": "team", "podSets": [{"name": "main", "count": pods, "template": template}], **spec}
    given = {"name": "main", "count": pods, "flavors": {"cpu": flavor}, "resourceUsage": {"cpu": str(pods * cpu)}}
    admission = {"admission": {"clusterQueue": "team", "podSetAssignments": [given]}} if flavor else {}
    owners = {"ownerReferences": [{"apiVersion": "v1", "kind": owner["kind"], "name": name}]} if owner else {}
    return kueue("Workload", f"of-{name}", metadata=LIVE | owners, spec=spec, status=admission | (status or {}))


def live(*objects):
    return [each | {"metadata": each["metadata"] | LIVE} for each in objects]


def racks(**cpus):
    """Nodes with these cpus, in the flavor `any` with a topology. The node `xa1` is in the block x and the rack a."""
    levels = [{"nodeLabel": level} for level in (BLOCK, RACK, HOST)]
    nodes = [node(name, cpu, labels={BLOCK: name[0], RACK: name[1], "pool": "racked"}) for name, cpu in cpus.items()]
    racked = flavor(nodeLabels={"pool": "racked"}, topologyName="hall")
    return [*nodes, racked, kueue("Topology", "hall", spec={"levels": levels})]


def counts(report):
    return {each["name"]: each["placed"] for each in report["workloads"]}


def doubted(report, words):
    return any(words in each["message"] for each in report["unmodelled"])
