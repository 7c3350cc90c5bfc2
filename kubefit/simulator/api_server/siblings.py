"""Gives a workload's new pods what webhooks gave its running ones, and the size that its VPA sets."""

from collections.abc import Iterator, Mapping
from dataclasses import replace as replace_template
from enum import IntEnum
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler, by_target
from kubefit.scheduling.objects.base import Namespace, ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.scheduling.objects.pod_spec import PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.workloads import TEMPLATE_GENERATION, ReplicaSet, Workload
from kubefit.scheduling.text import listed
from kubefit.simulator.admission import Admission
from kubefit.simulator.admission.autoscaling import with_recommendation
from kubefit.simulator.admission.mutations import Mutations, with_injected
from kubefit.simulator.api_server.history import History
from kubefit.simulator.catalog.pods import scheduling_spec
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kinds.kueue import QUEUE_NAME
from kubefit.simulator.kueue.flavors import without_flavors
from kubefit.simulator.kueue.managed import has_queues
from kubefit.simulator.replica_template import ReplicaTemplate, revision_of
from kubefit.simulator.snapshot import Snapshot

_OFF = ("false", "disabled")


class Match(IntEnum):
    """How sure it is that a pod was made from a certain template."""

    OLDER = 0
    """The pod is of another revision, whose template the snapshot lacks."""
    UNKNOWN = 1
    """The snapshot lacks the workload, or its rollout may not have reached the pod."""
    LIKELY = 2
    CERTAIN = 3


class Origin(NamedTuple):
    """The template that a running pod is compared with."""

    match: Match
    template: PodTemplateSpec


class Siblings:
    """The snapshot's pods of one workload, as evidence of what admission does to its next pods."""

    def __init__(self, snapshot: Snapshot, workload: Workload, pods: list[Pod]) -> None:
        self._snapshot, self._workload = snapshot, workload
        self._stored = snapshot.owners.workloads.get(workload.ref)
        admitted = (pod for pod in pods if pod.node or pod.template in snapshot.catalog.admitted)
        # A pod that has not started yet was admitted last.
        self._pods = sorted(admitted, key=lambda pod: (not pod.node, pod.start_time or ""), reverse=True)

    def applied_to(
        self, replica: ReplicaTemplate, objects: ObjectStore, admission: Admission, history: History
    ) -> ReplicaTemplate:
        ref, template = self._workload.ref, replica.template
        autoscaler = self._autoscaler(objects)
        if self._pods:
            spec, learnt = self._mutated(template.spec, objects, autoscaler)
            if learnt:
                message = f"Its running pods have what its template lacks ({listed(learnt, most=6)})."
                history.warn(ref, f"{message} New pods get that too.")
                template = replace_template(template, spec=spec)
        if autoscaler and autoscaler.sizes_new_pods:
            defaulted = admission.admit(template).spec
            sized = with_recommendation(defaulted, autoscaler)
            if sized != defaulted:
                history.warn(ref, f"Its new pods get the requests that the {autoscaler.title} recommends.")
                template = template.with_spec(containers=sized.containers, resources=sized.resources)
        return replica._replace(template=template)

    def _mutated(
        self, wanted: PodSpec, objects: ObjectStore, autoscaler: VerticalPodAutoscaler | None
    ) -> tuple[PodSpec, list[str]]:
        origins = {template: self._origin(template) for template in dict.fromkeys(pod.template for pod in self._pods)}
        match, source = max(origins.values(), key=lambda origin: origin.match)
        pods = [
            pod
            for pod in self._pods
            if origins[pod.template].match is match and origins[pod.template].template is source
        ]
        if self._turns_injection_off(source, objects):
            return wanted, []
        declared, learnt = scheduling_spec(source.spec), []
        if match >= Match.LIKELY:
            # The snapshot's own LimitRanges and classes made these pods, whatever the apps do to them.
            bare = PodTemplate(self._workload.namespace, {}, declared)
            expected = self._snapshot.admission.admit(bare).spec
            overrides = autoscaler.sizes_new_pods if autoscaler else match is Match.CERTAIN
            running = [self._without_own_claims(pod) for pod in pods]
            if has_queues(objects) and QUEUE_NAME in {*self._workload.metadata.labels, *pods[0].template.labels}:
                running = [without_flavors(spec, declared, objects) for spec in running]
            mutations = Mutations(declared, expected, running, objects, overrides)
            wanted, learnt = mutations.applied_to(wanted), list(mutations.learnt)
        wanted, containers = with_injected(wanted, declared, pods[0].template.spec, known_only=match is Match.OLDER)
        return wanted, containers + learnt

    def _origin(self, pod: PodTemplate) -> Origin:
        for owner in pod.owners:
            replica_set = self._snapshot.catalog.entries.get(ObjectRef(owner.kind, pod.namespace, owner.name))
            is_revision = traits_of(self._workload.kind).owns_replica_sets
            if is_revision and isinstance(replica_set, ReplicaSet) and replica_set.spec.template.spec.containers:
                return Origin(Match.CERTAIN, replica_set.spec.template)
        if self._stored is None:
            return Origin(Match.UNKNOWN, self._workload.spec.template)
        template = self._stored.spec.template
        is_current = _is_current(self._stored, pod)
        if is_current is None:
            if not _could_come_from(pod, template):
                return Origin(Match.OLDER, template)
            return Origin(Match.UNKNOWN if _may_keep_old_pods(self._stored) else Match.LIKELY, template)
        return Origin(Match.CERTAIN if is_current else Match.OLDER, template)

    def _without_own_claims(self, pod: Pod) -> PodSpec:
        """Return the pod's spec without the claims that were made for it alone, as a StatefulSet's are."""
        spec = pod.template.spec
        if not spec.volumes:
            return spec
        shared = (
            volume
            for volume in spec.volumes
            if not (volume.persistent_volume_claim and volume.persistent_volume_claim.claim_name.endswith(pod.name))
            if all(volume.name != claim.metadata.name for claim in self._workload.spec.volume_claim_templates)
        )
        return replace(spec, volumes=tuple(shared))

    def _turns_injection_off(self, source: PodTemplateSpec, objects: ObjectStore) -> bool:
        """Return whether the new template, or its namespace, opts out of an injection that the old one had."""
        namespace = self._workload.namespace
        before = dict(_injection_settings(self._snapshot.objects.get(Namespace, namespace), source))
        after = dict(_injection_settings(objects.get(Namespace, namespace), self._workload.spec.template))
        opts_out = any(not is_on and before.get(key, True) for key, is_on in after.items())
        return opts_out or (any(before.values()) and not any(after.values()))

    def _autoscaler(self, objects: ObjectStore) -> VerticalPodAutoscaler | None:
        """Return the workload's VPA. One that is applied again keeps the recommendation that it has."""
        autoscalers, ref = objects.derived(VerticalPodAutoscaler, by_target), self._workload.ref
        found = autoscalers.get(ref) or autoscalers.get(as_reported(ref)) or []
        autoscaler = max(found, key=lambda candidate: candidate.sizes_new_pods, default=None)
        if autoscaler and not autoscaler.status.recommendation.container_recommendations:
            stored = self._snapshot.objects.get(VerticalPodAutoscaler, autoscaler.name, autoscaler.namespace)
            return replace(autoscaler, status=stored.status) if stored else autoscaler
        return autoscaler


def _is_current(workload: Workload, pod: PodTemplate) -> bool | None:
    """Return whether the pod was made from the workload's present template, or None if nothing says."""
    status, traits = workload.status, traits_of(workload.kind)
    if traits.runs_to_completion and not traits.runs_on_schedule:
        return True  # A Job's template cannot change once it has pods.
    if status.update_revision and (revision := revision_of(Pod("", pod))):
        return revision == status.update_revision
    generation = workload.metadata.annotations.get(TEMPLATE_GENERATION)
    if generation and "pod-template-generation" in pod.labels:
        # A DaemonSet that is rolled back keeps its pods of that template, under their old generation.
        return generation == pod.labels["pod-template-generation"] or status.is_rolled_out
    if traits.revision_label and status.is_rolled_out:
        return True
    return None


def _may_keep_old_pods(workload: Workload) -> bool:
    """Return whether a workload that has not said that it is rolled out shows a reason why it would not be."""
    spec, status = workload.spec, workload.status
    is_held = spec.paused or spec.update_strategy.type == "OnDelete" or spec.update_strategy.rolling_update.partition
    return bool(is_held or status.replicas or status.current_number_scheduled)


def _could_come_from(pod: PodTemplate, template: PodTemplateSpec) -> bool:
    """Return whether the pod has all that the template has. Webhooks add to a pod, and seldom take away."""
    spec, declared = pod.spec, template.spec
    images = {container.name: _tag(container.image) for container in spec.all_containers}
    return (
        all(images.get(container.name) == _tag(container.image) for container in declared.all_containers)
        and declared.node_selector.items() <= spec.node_selector.items()
        and template.metadata.labels.items() <= pod.labels.items()
        and set(declared.tolerations) <= set(spec.tolerations)
    )


def _tag(image: str) -> str:
    """Return an image without its registry and digest, which webhooks rewrite."""
    return image.partition("@")[0].rpartition("/")[2]


def _injection_settings(namespace: Namespace | None, template: PodTemplateSpec) -> Iterator[tuple[str, bool]]:
    sources: list[Mapping[str, str]] = [template.metadata.annotations, template.metadata.labels]
    if namespace:
        sources = [namespace.metadata.annotations, namespace.metadata.labels, *sources]
    for settings in sources:
        for key, value in settings.items():
            if key.lower().endswith(("inject", "injection", "injectorwebhook", "istio.io/rev", "dapr.io/enabled")):
                yield key, value.lower() not in _OFF
