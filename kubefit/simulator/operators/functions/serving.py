"""The pods of an Argo Rollout, and those of KServe's InferenceService."""

from collections.abc import Iterator

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.pod_spec import PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.selectors import LabelSelector
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.text import shown
from kubefit.simulator.catalog.digests import applied_of
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.functions.lookup import Find, NotFollowed, is_missing, second_object
from kubefit.simulator.operators.templates import DIGEST, merged
from kubefit.simulator.operators.values import Scope

_FRAMEWORKS = [
    "model",
    "sklearn",
    "xgboost",
    "tensorflow",
    "pytorch",
    "triton",
    "onnx",
    "huggingface",
    "pmml",
    "lightgbm",
    "paddle",
]
_MODE = ["metadata.annotations[serving.kserve.io/deploymentMode]", "status.deploymentMode"]
_MAIN = "kserve-container"


def argo_rollout(rollout: Scope, find: Find) -> Manifest:
    """Derive what a Rollout borrows, and whether an update may start more new pods than it has replicas."""
    doubts = [
        f"Its {field} may start more new pods than it has replicas, and the extra pods are not counted."
        for field in _above_replicas(rollout)
    ]
    return _borrowed(rollout, find) | {"updateDoubts": doubts}


def _above_replicas(rollout: Scope) -> Iterator[str]:
    replicas = rollout.number(["spec.replicas", 1]) or 0
    if (rollout.number(preview := "spec.strategy.blueGreen.previewReplicaCount") or 0) > replicas:
        yield preview
    # Without a traffic router, the controller ignores setCanaryScale.
    if rollout.holds("spec.strategy.canary.trafficRouting"):
        full_weight = rollout.number("spec.strategy.canary.trafficRouting.maxTrafficWeight") or 100
        for step in rollout.each("spec.strategy.canary.steps"):
            for path, most in ((".setCanaryScale.replicas", replicas), (".setCanaryScale.weight", full_weight)):
                if (step.number(path) or 0) > most:
                    yield step.field(path)


def _borrowed(rollout: Scope, find: Find) -> Manifest:
    """Return the template and selector of the workload that `workloadRef` names."""
    if not (name := rollout.text("spec.workloadRef.name")):
        return {}
    kind = rollout.text(["spec.workloadRef.kind", "Deployment"])
    if kind not in ("Deployment", "ReplicaSet"):
        raise NotFollowed(f"Its template is in a {shown(kind)}, which is not read.")
    if (workload := second_object(find, f"{kind}.apps", rollout.text("$namespace"), name)) is None:
        raise NotFollowed(is_missing(kind, name, "its template is unknown"))
    template = workload.get("spec.template", PodTemplateSpec) or {}
    digest = applied_of(dict(workload.root)).digest
    return {"template": template | {DIGEST: digest}, "selector": workload.get("spec.selector", LabelSelector)}


def inference_service(service: Scope, find: Find) -> Manifest:
    """Derive each component's template. A model's container is its runtime's, with the model's size over it."""
    components, doubts = {}, []
    for name in ("predictor", "transformer", "explainer"):
        if not service.holds(path := f"spec.{name}"):
            continue
        spec = service.get(path, PodSpec)
        if containers := spec.get("containers"):
            is_named = any(container.get("name") == _MAIN for container in containers)
            spec = spec if is_named else spec | {"containers": [containers[0] | {"name": _MAIN}, *containers[1:]]}
        framework = next((own for own in (*_FRAMEWORKS, "art") if service.holds(f"{path}.{own}")), None)
        model = f"{path}.{framework}"
        has_runtime = framework in _FRAMEWORKS
        if framework:
            main = {
                "name": _MAIN,
                "image": service.at(f"{model}.image"),
                "resources": service.get(f"{model}.resources", Resources),
            }
            spec = merged(spec | {"containers": containers or []}, {"containers": [main]})
        if has_runtime:
            model_format = service.text([f"{model}.modelFormat.name", framework])
            if runtime := _runtime(service, find, service.text(f"{model}.runtime"), model_format):
                spec = merged(runtime.get("spec", PodSpec), spec)
            else:
                wanted = service.text(f"{model}.runtime") or f"for {model_format}"
                doubts.append(is_missing("ClusterServingRuntime", wanted, "only the size that it states is counted"))
        uri = service.text(f"{model}.storageUri")
        if uri.startswith("pvc://"):
            volume = {"name": "kserve-pvc-source", "persistentVolumeClaim": {"claimName": uri.split("/")[2]}}
            spec = merged(spec, {"volumes": [volume]})
        components[name] = {
            "template": {"metadata": _pod_metadata(service, path), "spec": _on_accelerators(service, spec)},
            "minReplicas": service.number(f"{path}.minReplicas"),
            "maxReplicas": service.number(f"{path}.maxReplicas"),
            "hasRuntime": has_runtime,
            "hasAgent": service.any_holds((f"{path}.logger", f"{path}.batcher")),
            "downloads": bool(uri) and not uri.startswith(("pvc:", "oci:")),
        }
    is_knative = service.get(_MODE) not in ("Standard", "RawDeployment")
    return {"components": components, "isKnative": is_knative, "doubts": doubts}


def _pod_metadata(service: Scope, component: str) -> Manifest:
    """Return the labels and annotations of a component's pods, which are the object's under the component's own."""
    return {
        field: (service.get(f"metadata.{field}", Labels) or {}) | (service.get(f"{component}.{field}", Labels) or {})
        for field in ("labels", "annotations")
    }


def _on_accelerators(service: Scope, spec: Manifest) -> Manifest:
    """Return a pod's spec with the selector that KServe's webhook gives it if it uses GPUs on GKE."""
    accelerator = service.text("metadata.annotations[serving.kserve.io/gke-accelerator]")
    sizes = (container.get("resources") or {} for container in spec.get("containers", ()))
    uses_gpus = any("nvidia.com/gpu" in size.get("limits", ()) for size in sizes)
    selector = {"cloud.google.com/gke-accelerator": accelerator}
    return spec | {"nodeSelector": spec.get("nodeSelector", {}) | selector} if accelerator and uses_gpus else spec


def _runtime(service: Scope, find: Find, name: str, model_format: str) -> Scope | None:
    """Return the runtime of this name, or else the one that KServe selects. The namespace's own come first."""
    for kind, namespace in (("ServingRuntime", service.text("$namespace")), ("ClusterServingRuntime", "")):
        kind += ".serving.kserve.io"
        runtimes = filter(
            None,
            (second_object(find, kind, namespace, own) for own in ([name] if name else sorted(find(kind, namespace)))),
        )
        if name and (runtime := next(runtimes, None)):
            return runtime
        offers = [
            (offer.number(".priority") or 0, runtime)
            for runtime in runtimes
            if not runtime.any_holds(("spec.disabled", "spec.multiModel"))
            for offer in runtime.each("spec.supportedModelFormats")
            if offer.holds({".name": model_format, ".autoSelect": True})
        ]
        if offers:
            return max(offers, key=lambda offer: offer[0])[1]
    return None
