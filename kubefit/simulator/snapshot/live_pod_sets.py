"""Turns a custom object and its parts in a snapshot into the workloads that its pod sets are there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from dataclasses import replace as changed

from msgspec.structs import replace

from kubefit.scheduling.label_index import SelectorIndex
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import PodSet
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.workloads import ReplicaSet, ReplicationController, Workload
from kubefit.simulator import devices
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.operators.expansion import Expansion, ref_of, relabelled, with_count, with_template
from kubefit.simulator.operators.running import as_it_runs
from kubefit.simulator.snapshot.operator_parts import Parts
from kubefit.simulator.snapshot.ownership import Owners


@dataclass(eq=False)
class _Found:
    """What the snapshot has of one pod set."""

    described: Workload
    pod_set: PodSet
    child: Workload | None = None
    """The workload that the operator made of it, and of nothing else."""
    revisions: list[Workload] = field(default_factory=list)
    """Other workloads that have its pods, such as a Rollout's ReplicaSets."""
    pods: list[Pod] = field(default_factory=list)

    @property
    def has_room(self) -> bool:
        return self.child is None and len(self.pods) < self.pod_set.count


def take_over(parts: Parts, owners: Owners, *, is_settled: bool, is_assumed: bool) -> Expansion:
    """Give an object's pods and children to its pod sets in `owners`, and return the object with those.

    If it `is_settled`, its operator has had its turn, and a pod set that has no pods is taken to want none. If it
    `is_assumed`, the snapshot has only its parts, and they alone say what runs.
    """
    sorter = _Sorter(parts)
    expansion = parts.expansion
    # What cannot be told apart must not be counted a second time.
    trusts_pods = is_assumed or bool(sorter.strays) or (expansion.kind.elastic and bool(is_settled or parts.pods))
    workloads = []
    for found in sorter.found:
        ends = traits_of(found.described.kind).runs_to_completion
        workload = _live(found, trusts_pods=trusts_pods or (is_settled and (ends or not found.pods)))
        if is_assumed and not found.child and (running := ref_of(workload).pod_set.running):
            workload = with_template(workload, replace(workload.spec.template, spec=_shared_part(running, workload)))
        owners.hand_over(workload, found.pods)
        workloads.append(workload)
    for child in sorter.absorbed:
        del owners.workloads[child.ref]
    return changed(expansion, workloads=tuple(workloads), strays=tuple(sorter.strays))


def counted_in_pod_sets(parts: Parts) -> set[ObjectRef]:
    """Return those of an object's children and pods that its pod sets stand for."""
    sorter = _Sorter(parts)
    children = [*sorter.absorbed, *(found.child for found in sorter.found if found.child)]
    return {child.ref for child in children} | {pod.ref for found in sorter.found for pod in found.pods}


def _shared_part(running: PodSpec, workload: Workload) -> PodSpec:
    """Return a pod's spec without what is that pod's alone: its claims, and a DaemonSet pod's affinity for its node."""
    written = workload.spec.template.spec
    affinity = written.affinity if traits_of(workload.kind).one_per_node else running.affinity
    return replace(running, volumes=written.volumes, affinity=affinity)


def _live(found: _Found, *, trusts_pods: bool) -> Workload:
    described, pod_set, ref = found.described, found.pod_set, ref_of(found.described)
    if child := found.child:
        count, facts = child.replicas, {"stem": child.name, "is_child": True, "running": child.spec.template.spec}
        # Queues read the labels of the custom object.
        metadata = replace(child.metadata, labels=described.metadata.labels | child.metadata.labels)
        workload = replace(child, metadata=metadata)
    else:
        count, facts = described.replicas, {"running": _running_spec(found)}
        if found.revisions:
            count = sum(revision.replicas for revision in found.revisions)
        elif trusts_pods:
            count = sum(not pod.terminating for pod in found.pods)
        template = as_it_runs(described.spec.template, pod_set, changed(pod_set, running=_running_spec(found)))
        workload = with_template(with_count(described, count), template)
    if count and pod_set.scale == pod_set.count and pod_set.group is None and len(found.revisions) < 2:
        return relabelled(workload, ref, scale=count, **facts)
    return relabelled(workload, ref, **facts)


def _running_spec(found: _Found) -> PodSpec | None:
    newest = max(found.pods, key=lambda pod: pod.start_time or "", default=None)
    return devices.without_allocations(newest).template.spec if newest else None


class _Sorter:
    """Sorts the parts of one object into its pod sets."""

    def __init__(self, parts: Parts) -> None:
        self.found = [_Found(workload, ref_of(workload).pod_set) for workload in parts.expansion.workloads]
        self.absorbed: list[Workload] = []
        """The children that the pod sets stand in for."""
        self.strays: list[str] = []
        self._by_labels = SelectorIndex(("", found.pod_set.selector, found) for found in self.found)
        loose = list(parts.pods.get(None, ()))
        # Of several that could be the same pod set, as the revisions of a Knative Service could, the live one is.
        for child in sorted(parts.children, key=_liveness, reverse=True):
            loose += self._sort_child(child, parts.pods.get(child.ref, []))
        unlabelled = []
        for pod in loose:
            if candidates := [found for found in self._selecting(pod.template.labels) if found.child is None]:
                _likeliest(candidates, pod).pods.append(pod)
            else:
                unlabelled.append(pod)
        for pod in unlabelled:
            if candidates := [found for found in self.found if found.has_room]:
                _likeliest(candidates, pod).pods.append(pod)
            elif not pod.terminating:
                self.strays.append(pod.name)

    def _sort_child(self, child: Workload, pods: list[Pod]) -> list[Pod]:
        """Find a child's pod set. Return its pods if they are of several."""
        template = child.spec.template
        candidates = self._selecting(template.metadata.labels) or self._without_labels(child)
        if not candidates:
            alike = (found.pod_set for found in self.found if found.described.kind == child.kind)
            selector = child.selector
            if any(
                own.stem == child.name or (selector.requirements and selector.matches(own.template.metadata.labels))
                for own in alike
            ):
                self.absorbed.append(child)  # As the one StatefulSet that has the leaders of all groups is.
                return pods
        elif free := [found for found in candidates if found.child is None]:
            found = next((found for found in free if found.pod_set.stem == child.name), free[0])
            if found.described.kind == child.kind and not found.revisions:
                found.child = child
            else:
                found.revisions.append(child)
                self.absorbed.append(child)
            found.pods += pods
            return []
        if child.replicas and not candidates and not traits_of(child.kind).runs_to_completion:
            self.strays.append(child.name)
        return []

    def _selecting(self, labels: Mapping[str, str]) -> list[_Found]:
        """Return the pod sets with the narrowest selector that these labels match."""
        found = [own for own in self._by_labels.selecting("", labels) if own.pod_set.selector.requirements]
        most = max((len(own.pod_set.selector.requirements) for own in found), default=0)
        return [own for own in found if len(own.pod_set.selector.requirements) == most]

    def _without_labels(self, child: Workload) -> list[_Found]:
        """Return the pod set of a child that lacks the operator's labels, if its name or its kind leaves only one."""
        is_revision = isinstance(child, ReplicaSet | ReplicationController)
        alike = [found for found in self.found if is_revision or found.described.kind == child.kind]
        named = [found for found in alike if found.pod_set.stem == child.name]
        return next((candidates for candidates in (named, alike) if len(candidates) == 1), [])


def _liveness(child: Workload) -> tuple[bool, str]:
    return bool(child.replicas), child.metadata.creation_timestamp or ""


def _likeliest(candidates: list[_Found], pod: Pod) -> _Found:
    """Choose among the pod sets that could have a pod: by its name, then by its containers."""
    names = {container.name for container in pod.template.spec.containers}

    def likeness(found: _Found) -> tuple[bool, int, bool]:
        stem, containers = found.pod_set.stem, found.pod_set.template.spec.containers
        has_stem = f"{pod.name}-".startswith(f"{stem}-")
        return found.has_room, len(stem) * has_stem, any(container.name in names for container in containers)

    return candidates[0] if len(candidates) == 1 else max(candidates, key=likeness)
