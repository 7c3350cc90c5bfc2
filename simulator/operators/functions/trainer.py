"""Kubeflow Trainer's TrainJob, whose Jobs are those of its runtime."""

from scheduling.objects.base import Labels
from scheduling.objects.pod_spec import PodTemplateSpec
from scheduling.objects.volumes import Resources
from simulator.manifests import Manifest
from simulator.operators.functions.lookup import Find, is_missing, second_object
from simulator.operators.templates import merged
from simulator.operators.values import Scope

_JOBS = "template.spec.replicatedJobs"
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_WITHOUT_RUNTIME = {"spec": {"template": {"spec": {"replicatedJobs": [{"name": "node"}]}}}}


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
    earlier = {
        own.text(".name") for stage in stages for own in stage.each(".dependsOn") if own.at(".status") == "Complete"
    }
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
        _, count = stage.count({"of": [".template.spec.parallelism", 1], "atMost": ".template.spec.completions"})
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
