"""The stages of a JobSet, and Kubeflow Trainer's TrainJob, whose Jobs are those of its runtime."""

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.pod_spec import Affinity, Container, PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.quantity import ResourceList
from kubefit.scheduling.objects.requests import aggregate
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.text import shown
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.functions.lookup import Find, is_missing, second_object
from kubefit.simulator.operators.templates import merged
from kubefit.simulator.operators.values import Scope

_JOBS = "template.spec.replicatedJobs"
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_PODS_OF_A_JOB = {"of": [".template.spec.parallelism", 1], "atMost": ".template.spec.completions"}
_WITHOUT_RUNTIME = {"spec": {"template": {"spec": {"replicatedJobs": [{"name": "node"}]}}}}


def job_set(jobs: Scope, find: Find) -> Manifest:
    """Derive the replicated jobs that others wait for. They are left out, so must need no more than a later one."""
    stages = [*jobs.each("spec.replicatedJobs")]
    earlier = _ending_first(stages)
    later = [stage for stage in stages if stage.text(".name") not in earlier]
    doubts = [
        f"Its replicated job {shown(stage.text('.name'))} ends before others start, and is not placed, although it "
        "may need room that they do not. Ask about it alone."
        for stage in stages
        if stage.text(".name") in earlier and not any(_fits_in_place_of(stage, other) for other in later)
    ]
    return {"endFirst": sorted(earlier), "doubts": doubts}


def _ending_first(stages: list[Scope]) -> set[str]:
    return {
        own.text(".name") for stage in stages for own in stage.each(".dependsOn") if own.at(".status") == "Complete"
    }


def _fits_in_place_of(stage: Scope, other: Scope) -> bool:
    """Return True if a stage's pods are no more and no larger than another's, and may run wherever those do."""
    (count, own), (most, theirs) = _pods_of(stage), _pods_of(other)
    room = aggregate(theirs, _asked_for)
    return (
        count <= most
        and all(amount <= room.get(name, 0) for name, amount in aggregate(own, _asked_for).items())
        and own.node_selector.items() <= theirs.node_selector.items()
        and set(theirs.tolerations) <= set(own.tolerations)
        and own.affinity in (Affinity(), theirs.affinity)
    )


def _asked_for(container: Container) -> ResourceList:
    return container.resources.limits | container.resources.requests


def _pods_of(stage: Scope) -> tuple[int, PodSpec]:
    _, count = stage.count(_PODS_OF_A_JOB | {"times": [".replicas", 1]})
    return count, decode(stage.get(".template.spec.template", PodTemplateSpec) or {}, PodTemplateSpec).spec


def train_job(job: Scope, find: Find) -> Manifest:
    """Derive the Jobs that run while it trains. Those that must end first, as an initializer must, are left out."""
    kind, name = job.text(["spec.runtimeRef.kind", "ClusterTrainingRuntime"]), job.text("spec.runtimeRef.name")
    namespace = job.text("$namespace") if kind == "TrainingRuntime" else ""
    runtime = second_object(find, f"{kind}.trainer.kubeflow.org", namespace, name)
    doubts = [] if runtime else [is_missing(kind, name, "only what it states itself is counted")]
    runtime = runtime or Scope(_WITHOUT_RUNTIME, {})
    nodes = job.number("spec.trainer.numNodes") or runtime.number("spec.mlPolicy.numNodes") or 1
    launcher_is_node = runtime.holds("spec.mlPolicy.mpi.runLauncherAsNode")
    stages = [*runtime.each(f"spec.{_JOBS}")]
    earlier = _ending_first(stages)
    has_node = any(stage.text(".name") == "node" for stage in stages)
    jobs = []
    for stage in stages:
        if (name := stage.text(".name")) in earlier:
            continue
        is_trainer = (stage.get(".template.metadata.labels", Labels) or {}).get(_STEP) == "trainer"
        is_node = name == "node" if has_node else is_trainer
        template = stage.get(".template.spec.template", PodTemplateSpec) or {}
        if is_node or (is_trainer and launcher_is_node):
            sized = {
                "image": job.at("spec.trainer.image"),
                "resources": job.get("spec.trainer.resourcesPerNode", Resources),
            }
            template = merged(template, {"spec": {"containers": [{"name": "node", **sized}]}})
        for patch in job.each("spec.runtimePatches"):
            for patched in patch.each(f".trainingRuntimeSpec.{_JOBS}"):
                if patched.text(".name") == name:
                    template = merged(template, patched.get(".template.spec.template", PodTemplateSpec))
        _, count = stage.count(_PODS_OF_A_JOB)
        jobs.append(
            {
                "name": name,
                "replicas": stage.number([".replicas", 1]),
                "count": max(nodes - launcher_is_node, 1) if is_node else count,
                "scales": "count" if is_node else "never",
                "template": template,
            }
        )
    return {"jobs": jobs, "doubts": doubts}
