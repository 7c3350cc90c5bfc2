"""Infers a workload from its pods, for a snapshot that has only nodes and pods."""

from kubefit.scheduling.objects.base import Metadata, ObjectRef
from kubefit.scheduling.objects.pod import POD_INDEX_LABEL, POD_NAME_LABEL
from kubefit.scheduling.objects.pod_spec import PodTemplateSpec
from kubefit.scheduling.objects.selectors import LabelSelector
from kubefit.scheduling.objects.workloads import Workload, WorkloadSpec
from kubefit.simulator import devices
from kubefit.simulator.kinds import WORKLOAD_KINDS, traits_of
from kubefit.simulator.snapshot import Snapshot

_OWN_LABELS = {POD_NAME_LABEL, POD_INDEX_LABEL, *(kind.revision_label for kind in WORKLOAD_KINDS)}


def inferred_workload(snapshot: Snapshot, ref: ObjectRef) -> Workload | None:
    """Return a workload of a built-in kind as its newest pod shows it, or None if it has no pods."""
    pods = snapshot.membership.pods_named_after(ref)
    if not pods:
        return None
    newest = devices.without_allocations(max(pods, key=lambda pod: pod.start_time or ""))
    labels = {key: value for key, value in newest.template.labels.items() if key not in _OWN_LABELS}
    # Older revisions may differ in a label such as `version`, and are the workload's all the same.
    shared = {key: value for key, value in labels.items() if all(pod.template.labels.get(key) == value for pod in pods)}
    template = PodTemplateSpec(Metadata(labels=labels, annotations=dict(newest.annotations)), newest.template.spec)
    spec = WorkloadSpec(template, LabelSelector(shared))
    return traits_of(ref.kind).view(Metadata(ref.name, namespace=ref.namespace), spec)


def lacks_claims(snapshot: Snapshot, workload: Workload) -> bool:
    """Return True for a StatefulSet whose pods alone are known, and do not tell which claims a new one needs."""
    if not traits_of(workload.kind).has_ordinals or workload.ref in snapshot.owners.workloads:
        return False
    return any(pod.claim_names for pod in snapshot.membership.pods_of(workload))
