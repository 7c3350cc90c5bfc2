"""Manifests of gangs, for each system that has them."""

from tests.builders import manifest, pod_spec, workload

KOORDINATOR = "gang.scheduling.koordinator.sh/"
RACK = "example.com/rack"
SYSTEMS = ("Coscheduling", "Volcano", "Koordinator", "Kubernetes")


def custom(api_version, kind, name, **fields):
    return manifest(kind, name, **fields) | {"apiVersion": api_version}


def queue(name="default", state="Open", **spec):
    return custom("scheduling.volcano.sh/v1beta1", "Queue", name, spec=spec, status={"state": state})


def gang(system, minimum, name="train", **spec):
    """The objects that define a gang, and the fields by which a pod joins it."""
    if system == "Coscheduling":
        group = custom("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, spec={"minMember": minimum, **spec})
        return [group], {"labels": {"scheduling.x-k8s.io/pod-group": name}}
    if system == "Volcano":
        group = custom("scheduling.volcano.sh/v1beta1", "PodGroup", name, spec={"minMember": minimum, **spec})
        return [group, queue()], {"annotations": {"scheduling.k8s.io/group-name": name}, "schedulerName": "volcano"}
    if system == "Koordinator":
        settings = {"name": name, "min-available": str(minimum), "match-policy": "waiting-and-running", **spec}
        return [], {"annotations": {KOORDINATOR + key: value for key, value in settings.items()}}
    policy = {"schedulingPolicy": {"gang": {"minCount": minimum}}}
    group = custom("scheduling.k8s.io/v1beta1", "PodGroup", name, spec=policy | spec)
    return [group], {"schedulingGroup": {"podGroupName": name}}


def job(name, pods, cpu=None, **fields):
    made = workload("Job", name, None, cpu, restartPolicy="Never", spec={"parallelism": pods}, **fields)
    del made["spec"]["selector"]
    return made


def volcano_job(name, *tasks, **spec):
    """Each task is its replicas, its cpu and, optionally, its own minAvailable."""
    written = [
        {"name": f"t{index}", "replicas": replicas, "template": {"spec": pod_spec(cpu)}}
        | dict(zip(["minAvailable"], least, strict=False))
        for index, (replicas, cpu, *least) in enumerate(tasks)
    ]
    return custom("batch.volcano.sh/v1alpha1", "Job", name, spec={"tasks": written, **spec})


def leader_worker_set(groups, size, cpu, *, exclusive=True, name="serve", namespace=None, spec=None, **fields):
    template = {"size": size, "workerTemplate": {"spec": pod_spec(cpu, **fields)}}
    return custom(
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        name,
        namespace=namespace,
        annotations={"leaderworkerset.sigs.k8s.io/exclusive-topology": RACK} if exclusive else None,
        spec={"replicas": groups, "leaderWorkerTemplate": template, **(spec or {})},
    )


def job_set(jobs, size, cpu, *, name="set", namespace=None, on_the_job=False, **fields):
    exclusive = {"alpha.jobset.sigs.k8s.io/exclusive-topology": RACK}
    template = {"spec": {"parallelism": size, "completions": size, "template": {"spec": pod_spec(cpu, **fields)}}}
    template |= {"metadata": {"annotations": exclusive}} if on_the_job else {}
    return custom(
        "jobset.x-k8s.io/v1alpha2",
        "JobSet",
        name,
        namespace=namespace,
        annotations=None if on_the_job else exclusive,
        spec={"replicatedJobs": [{"name": "work", "replicas": jobs, "template": template}]},
    )
