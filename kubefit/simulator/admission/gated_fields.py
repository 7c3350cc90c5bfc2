"""Takes out of a pod what its version of Kubernetes drops or does not read, so that nothing later has to ask."""

from collections.abc import Iterator
from dataclasses import replace as replace_template

from msgspec.structs import replace

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.requests import WHOLE_POD
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.plugins.node_declared_features import features_needed_by
from kubefit.scheduling.versions import Behavior, KubernetesVersion

COMPARISONS = "TaintTolerationComparisonOperators"
IGNORED_TOLERATIONS = (
    f"Its tolerations with Gt or Lt match no taint, since {COMPARISONS} is off. "
    "If the cluster has it on, set it in featureGates."
)


def without_gated_fields(template: PodTemplate, kubernetes: KubernetesVersion) -> PodTemplate:
    """Return the template as this version sees it. That is the same object if it uses nothing that is off."""
    spec, resizing = template.spec, template.resizing
    if (spec.resources.requests or spec.resources.limits) and not kubernetes.has("PodLevelResources"):
        spec = replace(spec, resources=Resources())
    if spec.init_containers and not kubernetes.has(Behavior.SIDECAR_HOST_PORTS) and _has_init_host_ports(spec):
        spec = replace(spec, init_containers=tuple(replace(init, ports=()) for init in spec.init_containers))
    if spec.volumes and any(volume.image for volume in spec.volumes) and not kubernetes.has("ImageVolume"):
        spec = replace(spec, volumes=tuple(volume for volume in spec.volumes if not volume.image))
    if ignores_tolerations(template, kubernetes):
        spec = replace(spec, tolerations=tuple(own for own in spec.tolerations if not own.compares))
    if resizing and not kubernetes.has("InPlacePodVerticalScaling"):
        resizing = {}
    if WHOLE_POD in resizing and not kubernetes.has("InPlacePodLevelResourcesVerticalScaling"):
        resizing = {name: resize for name, resize in resizing.items() if name != WHOLE_POD}
    if spec is template.spec and resizing is template.resizing:
        return template
    return replace_template(template, spec=spec, resizing=resizing)


def notices_of_gated_fields(
    template: PodTemplate, workload: ObjectRef, kubernetes: KubernetesVersion
) -> Iterator[Notice]:
    """Yield what a user should know of a new pod's fields that this version drops or does not read."""
    spec = template.spec
    for gate, what, is_used in (
        ("PodLevelResources", "pod-level resources", spec.resources.requests or spec.resources.limits),
        ("ImageVolume", "image volumes", spec.volumes and any(volume.image for volume in spec.volumes)),
    ):
        if is_used and not kubernetes.has(gate):
            yield Notice(
                workload, f"The API server drops its {what}, since {gate} is off in Kubernetes {kubernetes.name}."
            )
    if ignores_tolerations(template, kubernetes):
        yield Notice(workload, IGNORED_TOLERATIONS, unmodelled=True)
    for feature in () if kubernetes.has("NodeDeclaredFeatures") else features_needed_by(spec):
        message = (
            f"It needs {feature}, which is off by default or missing in Kubernetes {kubernetes.name}. "
            "Whether the API server and the kubelets have it on is not checked."
        )
        yield Notice(workload, message, unmodelled=True)


def _has_init_host_ports(spec: PodSpec) -> bool:
    return any(port.host_port or spec.host_network for init in spec.init_containers for port in init.ports)


def ignores_tolerations(template: PodTemplate, kubernetes: KubernetesVersion) -> bool:
    """Return whether the pod has a toleration with `Gt` or `Lt`, which matches nothing while their gate is off."""
    for toleration in template.spec.tolerations:
        if toleration.compares:
            return not kubernetes.has(COMPARISONS)
    return False
