"""How a workload's new pods look."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.object_store import ObjectStore
from scheduling.objects.base import Metadata, OwnerReference
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.objects.selectors import LabelSelector
from scheduling.objects.volumes import ClaimTemplate, PersistentVolumeClaim
from scheduling.objects.workloads import Deployment, Job, ReplicaSet, ReplicationController, Workload, WorkloadSpec
from scheduling.plugins.registry import device_plugins
from simulator.catalog.pods import scheduling_spec
from simulator.controllers.claims import claim_from, with_default_class
from simulator.controllers.ownership import TEMPLATE_HASH

REVISION_HASH = "controller-revision-hash"


class Blueprint(NamedTuple):
    template: PodTemplate
    annotations: Mapping[str, str]
    claim_templates: tuple[ClaimTemplate, ...] = ()
    """A StatefulSet's."""
    replica_set: ReplicaSet | None = None
    """A Deployment's pods belong to this, and the scheduler spreads them by its selector."""

    def pod(self, name: str, workload: str, only_node: str = "") -> Pod:
        return Pod(name, self.template, self.annotations, workload, only_node=only_node)


def blueprint_of(workload: Workload, objects: ObjectStore, revision: str | None = None) -> Blueprint:
    """Not yet admitted. `revision` is the hash that tells this generation of the workload's pods from others."""
    written = workload.spec.template
    labels = written.metadata.labels | _added_labels(workload, revision)
    replica_set = _replica_set(workload, labels) if isinstance(workload, Deployment) else None
    owner = replica_set or workload
    api_version = (
        "batch/v1" if isinstance(owner, Job) else "v1" if isinstance(owner, ReplicationController) else "apps/v1"
    )
    owners = (OwnerReference(owner.kind, owner.name, api_version, owner.metadata.uid, controller=True),)
    template = PodTemplate(workload.namespace, labels, scheduling_spec(written.spec), owners)
    return Blueprint(template, written.metadata.annotations, workload.spec.volume_claim_templates, replica_set)


def sample_pod(workload: Workload, objects: ObjectStore) -> Pod:
    """For looking at, not for scheduling."""
    blueprint = blueprint_of(workload, objects)
    claims = [claim_from(each, workload.namespace, each.metadata.name) for each in blueprint.claim_templates]
    _, blueprint = with_device_claims(blueprint, claims, objects)
    return blueprint.pod(workload.name, workload.ref)


def with_device_claims(
    blueprint: Blueprint, claims: Sequence[PersistentVolumeClaim], objects: ObjectStore
) -> tuple[set[str], Blueprint]:
    """Some claims are never made, and become the pod's demand on a device plugin instead. Returns their names too."""
    absorbed: set[str] = set()
    classed = [with_default_class(claim, objects) for claim in claims]
    for plugin in device_plugins() if claims else ():
        names, annotations = plugin.absorb_claims(classed, objects)
        if names:
            absorbed.update(names)
            blueprint = blueprint._replace(annotations={**blueprint.annotations, **annotations})
    return absorbed, blueprint


def revision_of(pod: Pod) -> str | None:
    return pod.template.labels.get(TEMPLATE_HASH) or pod.template.labels.get(REVISION_HASH)


def _added_labels(workload: Workload, revision: str | None) -> dict[str, str]:
    if isinstance(workload, Job):
        return {"batch.kubernetes.io/job-name": workload.name, "job-name": workload.name}
    if revision is None or isinstance(workload, ReplicaSet | ReplicationController):
        return {}
    return {TEMPLATE_HASH if isinstance(workload, Deployment) else REVISION_HASH: revision}


def _replica_set(deployment: Deployment, labels: dict[str, str]) -> ReplicaSet:
    revision = {TEMPLATE_HASH: labels[TEMPLATE_HASH]} if TEMPLATE_HASH in labels else {}
    written = deployment.spec.selector or LabelSelector(deployment.spec.template.metadata.labels)
    name = f"{deployment.name}-{labels.get(TEMPLATE_HASH, 'current')}"
    selector = replace(written, match_labels=written.match_labels | revision)
    return ReplicaSet(Metadata(name, namespace=deployment.namespace), WorkloadSpec(selector=selector))
