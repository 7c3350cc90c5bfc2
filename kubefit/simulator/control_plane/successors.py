"""Makes the pod that a controller creates in place of one that is evicted or preempted."""

from collections.abc import Hashable
from dataclasses import replace as replace_template
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler, by_target
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import VPA_ANNOTATION, Pod
from kubefit.scheduling.objects.pod_sets import as_reported, stem_of
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.workloads import ReplicaSet, Workload
from kubefit.simulator import devices
from kubefit.simulator.admission.exclusive_topology import exclusive_key, for_successor
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.likeness import has_rules_of, has_size_of, requests_of
from kubefit.simulator.api_server.siblings import Siblings
from kubefit.simulator.catalog.pods import scheduling_spec
from kubefit.simulator.kinds import WORKLOAD_KINDS, traits_of
from kubefit.simulator.replica_template import ReplicaTemplate, revision_of
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.snapshot.ownership import ordinal_in

_VIEWS = {kind.kind: kind.view for kind in WORKLOAD_KINDS}

_Sizes = dict[Hashable, dict[Hashable, Pod]]
"""The first of a workload's pods that has each size, by its owners and revision and then by that size."""
_known_sizes: WeakKeyDictionary[Snapshot, dict[ObjectRef, _Sizes]] = WeakKeyDictionary()


def successor_of(server: ApiServer, pod: Pod) -> Pod | None:
    """Return an unbound copy of a pod that its controller would make again. It keeps the name, for reports."""
    traits = traits_of(pod.workload.kind)
    keeps_its_place = traits.has_ordinals or traits.one_per_node
    if pod.workload.kind == "Pod" or pod.placeholder or (pod.terminating and not keeps_its_place):
        return None
    template = workload.spec.template if (workload := server.snapshot.owners.workloads.get(pod.workload)) else None
    fresh = devices.without_allocations(pod, template.metadata.annotations if template else None)
    if template and template.spec.node_name:
        fresh = replace(fresh, template=fresh.template.with_spec(node_name=template.spec.node_name))
    if exclusive_key(pod.workload):
        fresh = replace(fresh, template=for_successor(fresh.template, pod.workload))
    is_tied = traits.one_per_node or (traits.has_ordinals and devices.local_data(pod))
    return replace(fresh, only_node=pod.node) if is_tied else fresh


def replacement_of(server: ApiServer, pod: Pod) -> Pod | None:
    """Return the pod's successor, made from its controller's template where that differs from the pod."""
    fresh = successor_of(server, pod)
    if fresh is None or (source := newer_template(server, pod)) is None:
        return fresh
    old, written = fresh.template, source.spec.template
    draft = replace_template(old, labels=old.labels | written.metadata.labels, spec=scheduling_spec(written.spec))
    model = _sibling_of_size(server, pod, written.spec) or pod
    siblings = Siblings(server.snapshot, stored_workload(server, pod) or source, [model])
    replica = ReplicaTemplate(draft, {**fresh.annotations, **written.metadata.annotations})
    replica = siblings.applied_to(replica, server.cluster.objects, server.admission, server.history)
    spec = replica.template.spec
    claims = {claim.metadata.name for claim in source.spec.volume_claim_templates}
    volumes = [volume for volume in old.spec.volumes if volume.name in claims]
    volumes += [volume for volume in spec.volumes if volume.name not in claims]
    spec = replace(spec, volumes=tuple(volumes))
    if spec.priority is None and spec.priority_class_name == old.spec.priority_class_name:
        spec = replace(spec, priority=old.spec.priority)  # The snapshot may lack the class.
    template = server.admit(replace_template(replica.template, spec=spec), pod.workload)
    return replace(fresh, template=template, annotations=replica.annotations)


def newer_template(server: ApiServer, pod: Pod) -> Workload | None:
    """Return the controller that would make this pod again, if its template would give a different pod.

    What a pod has beyond its template may come from a webhook, which would add it again. That is no difference.
    """
    source = _source_of(server, pod)
    if source is None or not (written := source.spec.template.spec).containers:
        return None
    revision, latest = revision_of(pod), source.status.update_revision
    is_stored = source is server.snapshot.owners.workloads.get(source.ref)
    if latest and is_stored and pod.uid and revision and revision != latest:
        return source
    made_from_it = source.ref != pod.workload or (is_stored and bool(latest) and revision == latest)
    if not made_from_it and not has_rules_of(written, pod.template.spec):
        return source
    if has_size_of(written, pod.template.spec) or _is_autoscaled(server, pod):
        return None
    # It was resized in place, or a webhook sizes all such pods. A sibling of the template's size rules out the latter.
    return source if not made_from_it or _sibling_of_size(server, pod, written) else None


def stored_workload(server: ApiServer, pod: Pod) -> Workload | None:
    """Return the pod's workload as the API server has it, with any apps applied."""
    view = _VIEWS.get(pod.workload.kind)
    return server.cluster.objects.get(view, pod.workload.name, pod.namespace) if view else None


def ordinal_of(pod: Pod) -> int | None:
    return ordinal_in(pod.name, stem_of(pod.workload))


def _source_of(server: ApiServer, pod: Pod) -> Workload | None:
    """Return the object whose template the pod's replacement comes from, if the snapshot has it."""
    traits = traits_of(pod.workload.kind)
    if traits.owns_replica_sets:
        owner = pod.template.controller
        return server.cluster.objects.get(ReplicaSet, owner.name, pod.namespace) if owner else None
    if traits.one_per_node or traits.runs_to_completion or (workload := stored_workload(server, pod)) is None:
        return None
    strategy = workload.spec.update_strategy
    if traits.has_ordinals and strategy.type != "OnDelete":
        first_updated = workload.spec.ordinals.start + strategy.rolling_update.partition
        if (ordinal := ordinal_of(pod)) is not None and ordinal < first_updated:
            return None
    return workload


def _sibling_of_size(server: ApiServer, pod: Pod, written: PodSpec) -> Pod | None:
    """Return a pod of the same controller and revision that has the template's size."""
    known = _known_sizes.setdefault(server.snapshot, {})
    if pod.workload not in known:
        by_origin: _Sizes = {}
        for other in server.snapshot.state.members.read(pod.workload).values():
            spec = other.template.spec
            size = (
                *((each.name, *requests_of(each).items()) for each in spec.all_containers),
                *spec.resources.requests.items(),
            )
            by_origin.setdefault((other.template.owners, revision_of(other)), {}).setdefault(size, other)
        known[pod.workload] = by_origin
    siblings = known[pod.workload].get((pod.template.owners, revision_of(pod)), {}).values()
    return next((other for other in siblings if has_size_of(written, other.template.spec)), None)


def _is_autoscaled(server: ApiServer, pod: Pod) -> bool:
    autoscalers = server.cluster.objects.derived(VerticalPodAutoscaler, by_target)
    own = autoscalers.get(pod.workload) or autoscalers.get(as_reported(pod.workload)) or []
    is_sized = VPA_ANNOTATION in pod.annotations or server.size_for(pod.workload) is not None
    return is_sized or any(autoscaler.sizes_new_pods for autoscaler in own)
