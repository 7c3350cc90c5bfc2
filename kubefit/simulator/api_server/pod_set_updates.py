"""What `kubectl apply` of a custom object does to the pod sets that the cluster already has."""

from collections.abc import Sequence
from dataclasses import replace as changed

from msgspec.structs import replace

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.workloads import UpdateStrategy, Workload
from kubefit.scheduling.text import counted, shown
from kubefit.simulator.api_server.immutable import invalid
from kubefit.simulator.api_server.likeness import has_rules_of, has_size_of, requests_of
from kubefit.simulator.api_server.updates import Update, read_part, unchanged
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.operators.expansion import ref_of, with_count
from kubefit.simulator.snapshot import Snapshot

_TAKEN_AS_UNCHANGED = (
    "The snapshot has its pods but not the object itself. They have the images, sizes and rules that it states, so "
    "they stay. If it differs from them in anything else, such as an env, ask with `restart`."
)


def updates_of(snapshot: Snapshot, pod_sets: Sequence[Workload], *, restart: bool) -> dict[ObjectRef, Update]:
    """Return the update of each pod set of one object."""
    known = snapshot.owners.workloads
    pairs = [(new, known.get(new.ref)) for new in pod_sets]
    by_name = {ref_of(new).pod_set.name: (new, live) for new, live in reversed(pairs) if live}
    differing = {name for name, (new, live) in by_name.items() if _differs(snapshot, new, live)}
    if restart or (differing and ref_of(pod_sets[0]).owner.updates_together):
        differing = set(by_name)
    return {
        new.ref: Update(new)
        if live is None
        else _replacing(snapshot, new, live, restart=restart)
        if ref_of(new).pod_set.name in differing and ref_of(new).pod_set.count
        else _keeping(snapshot, new, live)
        for new, live in pairs
    }


def _differs(snapshot: Snapshot, new: Workload, live: Workload) -> bool:
    now, before = ref_of(new).pod_set, ref_of(live).pod_set
    if ref_of(new).owner.id in snapshot.assumed:
        return before.running is not None and not _could_make(new.spec.template.spec, before.running)
    return now.digest != before.digest or read_part(now.template) != read_part(before.template)


def _could_make(written: PodSpec, running: PodSpec) -> bool:
    # A description may give only a version as the image.
    images = {container.name: container.image for container in running.all_containers}
    has_images = all(own.image in images.get(own.name, "") for own in written.all_containers)
    return has_images and has_size_of(written, running) and has_rules_of(written, running)


def _keeping(snapshot: Snapshot, new: Workload, live: Workload) -> Update:
    """Return the update of a pod set whose template stays as it is. Only its count may change."""
    now, before = ref_of(new), ref_of(live)
    # Pods that have run to completion are not made again.
    is_under_way = (
        traits_of(new.kind).runs_to_completion
        and new.spec.suspend == live.spec.suspend
        and now.pod_set.count == before.pod_set.count
    )
    if is_under_way or before.owner.finished:
        workload = replace(live, metadata=new.metadata)
    else:
        workload = with_count(replace(new, spec=replace(live.spec, suspend=new.spec.suspend)), new.replicas)
    is_assumed = now.owner.id in snapshot.assumed and new.replicas
    return changed(unchanged(snapshot, live), workload=workload, warning=_TAKEN_AS_UNCHANGED if is_assumed else None)


def _replacing(snapshot: Snapshot, new: Workload, live: Workload, *, restart: bool) -> Update:
    """Return the update of a pod set whose template has changed, or that is restarted."""
    owner, pod_set = ref_of(new).owner, ref_of(new).pod_set
    current, pods = unchanged(snapshot, live), snapshot.membership.pods_of(live)
    if pod_set.update in ("OnDelete", "Immutable") and restart:  # It is deleted and made anew.
        recreate = UpdateStrategy("Recreate")
        return Update(replace(new, spec=replace(new.spec, strategy=recreate, update_strategy=recreate)), restarts=True)
    if pod_set.update == "Immutable" and not ref_of(live).owner.suspended:
        # Webhooks fill in other fields of the stored object, so only these are sure to be the user's change.
        before = ref_of(live).pod_set.template.spec
        if _images_and_sizes(pod_set.template.spec) == _images_and_sizes(before) and owner.id not in snapshot.assumed:
            return _keeping(snapshot, new, live)
        problem = f"the pod template of {shown(pod_set.name)} is immutable. Delete it first, or ask with `restart`"
        return changed(current, refusal=invalid(f"{owner.ref.kind}.{owner.api_group}", owner.ref.name, problem))
    if pod_set.update == "OnDelete":
        warning = (
            f"Its operator replaces no running pod, so it keeps {counted(len(pods), 'old pod')} of "
            f"{shown(pod_set.name)}. To try the new template on all, ask with `restart`."
        )
        return Update(new, keeps_pods=True, warning=warning if pods else None)
    return Update(new, old_templates={**current.old_templates, current.revision: live.spec.template}, restarts=True)


def _images_and_sizes(spec: PodSpec) -> list[tuple[str, dict[str, int]]]:
    return [(container.image, requests_of(container)) for container in spec.all_containers]
