"""Builds the template from which a workload's new pods are made."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import Metadata, ObjectRef, OwnerReference
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.selectors import LabelSelector
from kubefit.scheduling.objects.volumes import ClaimTemplate, PersistentVolumeClaim
from kubefit.scheduling.objects.workloads import ReplicaSet, Workload, WorkloadSpec
from kubefit.simulator import devices
from kubefit.simulator.admission.claims import claim_from, with_default_class
from kubefit.simulator.catalog.pods import scheduling_spec
from kubefit.simulator.kinds import WORKLOAD_KINDS, traits_of


class ReplicaTemplate(NamedTuple):
    """Everything that a workload's new pods are made from."""

    template: PodTemplate
    annotations: Mapping[str, str]
    claim_templates: tuple[ClaimTemplate, ...] = ()
    """A StatefulSet's volumeClaimTemplates."""
    replica_set: ReplicaSet | None = None
    """A Deployment's pods belong to this, and the scheduler spreads them by its selector."""

    def pod(self, name: str, workload: ObjectRef, only_node: str = "") -> Pod:
        return Pod(name, self.template, self.annotations, workload, only_node=only_node)


def replica_template_of(workload: Workload, objects: ObjectStore, revision: str | None = None) -> ReplicaTemplate:
    """Return a workload's template before admission. `revision` is the hash that marks this generation of its pods."""
    written = workload.spec.template
    labels = written.metadata.labels | _added_labels(workload, revision)
    replica_set = _replica_set(workload, labels) if traits_of(workload.kind).owns_replica_sets else None
    owner = replica_set or workload
    api_version = traits_of(owner.kind).api_version
    owners = (OwnerReference(owner.kind, owner.name, api_version, owner.metadata.uid, controller=True),)
    template = PodTemplate(workload.namespace, labels, scheduling_spec(written.spec), owners)
    return ReplicaTemplate(template, written.metadata.annotations, workload.spec.volume_claim_templates, replica_set)


def sample_pod(workload: Workload, objects: ObjectStore) -> Pod:
    """Return an example of the workload's pods, to inspect and not to schedule."""
    replica = replica_template_of(workload, objects)
    claims = [claim_from(source, workload.namespace, source.metadata.name) for source in replica.claim_templates]
    _, replica = with_device_claims(replica, claims, objects)
    return replica.pod(workload.stem, workload.ref)


def with_device_claims(
    replica: ReplicaTemplate, claims: Sequence[PersistentVolumeClaim], objects: ObjectStore
) -> tuple[set[str], ReplicaTemplate]:
    """Return the names of the claims that become a demand on a device plugin, and the template with that demand."""
    absorbed, annotations = devices.absorb_claims([with_default_class(claim, objects) for claim in claims], objects)
    return absorbed, replica._replace(annotations={**replica.annotations, **annotations}) if absorbed else replica


def revision_of(pod: Pod) -> str | None:
    """Return the hash of the template that a pod was made from, if it has one."""
    return next(filter(None, (pod.template.labels.get(kind.revision_label) for kind in WORKLOAD_KINDS)), None)


def _added_labels(workload: Workload, revision: str | None) -> dict[str, str]:
    traits = traits_of(workload.kind)
    if traits.runs_to_completion:
        return {"batch.kubernetes.io/job-name": workload.stem, "job-name": workload.stem}
    return {traits.revision_label: revision} if traits.revision_label and revision is not None else {}


def _replica_set(owner: Workload, labels: dict[str, str]) -> ReplicaSet:
    label = traits_of(owner.kind).revision_label
    revision = {label: labels[label]} if label in labels else {}
    written = owner.spec.selector or LabelSelector(owner.spec.template.metadata.labels)
    name = f"{owner.name}-{labels.get(label, 'current')}"
    selector = replace(written, match_labels=written.match_labels | revision)
    return ReplicaSet(Metadata(name, namespace=owner.namespace), WorkloadSpec(selector=selector))
