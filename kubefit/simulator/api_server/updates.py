"""What `kubectl apply` does to a workload or a pod that the cluster already has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import astuple, fields, replace

from kubefit.scheduling.objects.base import Metadata, ObjectRef, View
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.pod_spec import NodeAffinityRules, PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.workloads import DaemonSet, StatefulSet, Workload
from kubefit.simulator.api_server.immutable import immutable_change
from kubefit.simulator.catalog.digests import MERGE_KEYS, RECORD, Applied, applied_of, without_defaults
from kubefit.simulator.catalog.objects import read_object
from kubefit.simulator.catalog.old_names import renamed
from kubefit.simulator.catalog.pods import scheduling_spec
from kubefit.simulator.kinds import SnapshotInfo, traits_of
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.replica_template import revision_of
from kubefit.simulator.snapshot import Snapshot

_FIRST = "first"
"""The revision label for a workload of which the snapshot has no pods."""
_TAKEN_AS_ROLLBACK = (
    "Its new template has the images and sizes of pods that an unfinished rollout has left, so it is taken as a "
    "rollback, and those pods stay. If it differs from them in anything else, such as an env, ask with `restart`."
)
_SET_BY_COMMANDS = ("replicas", "paused", "suspend")


@dataclass(frozen=True)
class Update:
    """A workload as the API server has it after an apply, and how its template relates to its pods."""

    workload: Workload
    is_new_revision: bool = True
    """Whether none of its pods has its template."""
    revision: str | None = None
    """Otherwise, the revision label of those that do."""
    old_templates: Mapping[str | None, PodTemplateSpec] = field(default_factory=dict)
    """The templates of its other revisions, where the snapshot has them."""
    restarts: bool = False
    keeps_pods: bool = False
    """Whether no pod is replaced, whatever its revision."""
    warning: str | None = None
    doubt: str | None = None
    """What had to be assumed, and makes the answer incomplete."""
    refusal: str | None = None
    """Why the API server refuses the apply. `workload` is then the live one."""


def update_of(snapshot: Snapshot, workload: Workload, manifest: Manifest | None, *, restart: bool = False) -> Update:
    """Return what applying a workload's manifest does. With `restart`, it rolls even if it has not changed."""
    live = snapshot.owners.workloads.get(workload.ref)
    traits = traits_of(workload.kind)
    if live is None or manifest is None or traits.runs_on_schedule:
        return Update(workload, restarts=restart)
    before, now = _applied(snapshot, live.ref), applied_of(manifest)
    merged = _merged(live, snapshot.catalog.manifests[live.ref], before, manifest) if before else workload
    looks_alike = read_part(merged.spec.template) == read_part(live.spec.template)
    is_unchanged = looks_alike and (before.is_unchanged_by(now) if before else not traits.revision_label)
    if restart and traits.runs_to_completion:  # A Job runs again only if it is deleted and made anew.
        return Update(workload, restarts=True)
    merged = replace(merged, status=live.status)
    if refusal := immutable_change(live, merged, template_changes=not is_unchanged):
        return unchanged(snapshot, live, refusal=refusal)
    current = unchanged(snapshot, live)
    if is_unchanged and not restart:
        return Update(merged, current.is_new_revision, current.revision, current.old_templates)
    templates = dict(current.old_templates)
    if not current.is_new_revision:
        templates.pop(current.revision, None)  # The latest comes last.
        templates[current.revision] = live.spec.template
    added = before.added if before else ""
    earlier = None
    if not restart:
        earlier = _revision_with(snapshot, merged, lambda own: own.is_unchanged_by(now) and own.added == added)
    if earlier or restart or live.ref in snapshot.owners.replica_sets:
        return Update(merged, earlier is None, earlier, templates, restart)
    earlier = _revision_like(snapshot, live, merged)
    return Update(merged, earlier is None, earlier, templates, doubt=earlier and _TAKEN_AS_ROLLBACK)


def unchanged(snapshot: Snapshot, live: Workload, *, refusal: str | None = None) -> Update:
    """Return the update that leaves a live workload as it is. A rollout that is under way goes on."""
    label, replica_sets = traits_of(live.kind).revision_label, snapshot.owners.replica_sets.get(live.ref, ())
    templates = {one.spec.template.metadata.labels.get(label): one.spec.template for one in replica_sets}
    pods, status = snapshot.membership.pods_of(live), live.status
    if (pod_set := pod_set_of(live.ref)) and not pod_set.is_child:  # Its operator tells revisions apart its own way.
        return Update(live, False, revision_of(pods[-1]) if pods else _FIRST, keeps_pods=True, refusal=refusal)
    if revision := status.update_revision or (_current_revision(snapshot, live) if replica_sets else None):
        return Update(live, False, revision, templates, refusal=refusal)
    # A StatefulSet's controller always names its revision, so a status without one is not the controller's.
    if pods and label and status.observed_generation and not status.updated and not isinstance(live, StatefulSet):
        return Update(live, True, None, templates, refusal=refusal)
    images = _images(live.spec.template.spec)

    def likelihood(pod: Pod) -> tuple[bool, bool, str]:
        has_images = _images(pod.template.spec)[: len(images)] == images
        return has_images, not pod.node, pod.start_time or ""

    return Update(live, False, revision_of(max(pods, key=likelihood)) if pods else _FIRST, templates, refusal=refusal)


def changes_pod(snapshot: Snapshot, live: Pod, applied: Pod, manifest: Manifest | None) -> bool:
    """Return True if an apply changes a part of a pod that is fixed once the pod exists."""
    before = _applied(snapshot, live.ref)
    if before and before.digest and manifest and before.digest != applied_of(manifest).digest:
        return True

    def fixed(spec: PodSpec) -> Any:
        containers = {
            name: tuple(replace(container, image="") for container in getattr(spec, name))
            for name in ("containers", "init_containers")
        }
        spec = replace(spec, tolerations=(), node_volumes=(), active_deadline_seconds=None, **containers)
        return read_part(PodTemplateSpec(spec=spec))

    return not _contains(fixed(live.template.spec), fixed(applied.template.spec))


def _applied(snapshot: Snapshot, ref: ObjectRef) -> Applied | None:
    """Return how an object was applied, or None if it was scrubbed without a record of that."""
    manifest = snapshot.catalog.manifests.get(ref)
    if manifest is None or (
        snapshot.objects.has(SnapshotInfo) and RECORD not in (manifest["metadata"].get("annotations") or ())
    ):
        return None
    return applied_of(manifest)


def _current_revision(snapshot: Snapshot, live: Workload) -> str | None:
    """Return the revision label of the ReplicaSet that has a live workload's own template, if there is one."""
    known = snapshot.current_revisions
    if live.ref not in known:
        own = _applied(snapshot, live.ref)
        known[live.ref] = _revision_with(snapshot, live, lambda other: other.digest == own.digest) if own else None
    return known[live.ref]


def _revision_with(snapshot: Snapshot, workload: Workload, is_same: Callable[[Applied], bool]) -> str | None:
    """Return the revision label of the workload's ReplicaSet that has this very template, if there is one."""
    wanted = workload.spec.template
    images = _images(wanted.spec)
    for replica_set in snapshot.owners.replica_sets.get(workload.ref, ()):
        template = replica_set.spec.template
        # The images rule out most revisions, and are far quicker to compare than the rest.
        own = _applied(snapshot, replica_set.ref) if _images(template.spec) == images else None
        if own and is_same(own) and read_part(template) == read_part(wanted):
            return template.metadata.labels.get(traits_of(workload.kind).revision_label)
    return None


def _images(spec: PodSpec) -> list[str]:
    return [container.image for container in spec.containers]


def _revision_like(snapshot: Snapshot, live: Workload, new: Workload) -> str | None:
    """Return the revision of a pod that looks as if it was made from the new template, and not from the live one."""

    def compared(labels: dict[str, str], spec: PodSpec) -> Any:
        # Controllers and admission add these parts to a pod.
        tolerations = tuple(own for own in spec.tolerations if not own.key.startswith("node.kubernetes.io/"))
        spec = replace(spec, tolerations=(), node_volumes=())
        if isinstance(live, DaemonSet):
            spec = replace(spec, affinity=replace(spec.affinity, node_affinity=NodeAffinityRules()))
        return read_part(PodTemplateSpec(Metadata(labels=labels), spec)), tolerations

    def is_from(pod: Pod, workload: Workload) -> bool:
        template = workload.spec.template
        whole, own_tolerations = compared(dict(pod.template.labels), pod.template.spec)
        part, tolerations = compared(template.metadata.labels, scheduling_spec(template.spec))
        return _contains(whole, part) and own_tolerations == tolerations

    by_revision = {revision_of(pod): pod for pod in snapshot.membership.pods_of(live)}
    by_revision.pop(unchanged(snapshot, live).revision, None)
    return next((key for key, pod in by_revision.items() if is_from(pod, new) and not is_from(pod, live)), None)


def _contains(whole: Any, part: Any) -> bool:
    """Return True if `whole` has every field of `part`. Only a list of named objects may have more entries."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(_contains(whole.get(key), value) for key, value in part.items())
    if not (isinstance(whole, list) and isinstance(part, list)):
        return bool(whole == part)
    if all(isinstance(item, dict) and "name" in item for item in part):
        return all(any(_contains(other, item) for other in whole) for item in part)
    return len(whole) == len(part) and all(map(_contains, whole, part))


def read_part(template: PodTemplateSpec) -> Any:
    """Return the labels and spec that kubefit reads, in a form that can be compared."""
    spec = msgspec.to_builtins(_with_own_defaults(template.spec), enc_hook=str)
    return without_defaults({"labels": template.metadata.labels, "spec": spec})


def _with_own_defaults(value: Any) -> Any:
    """Return an equal view in which a field that equals its default is that very object. msgspec omits no other."""
    if type(value) is tuple:
        return tuple(map(_with_own_defaults, value))
    if not isinstance(value, View):
        return value
    pairs = zip(astuple(value), _defaults_of(type(value)), strict=True)
    return type(value)(*(default if own == default else _with_own_defaults(own) for own, default in pairs))


@cache
def _defaults_of(view: type[View]) -> list[Any]:
    return [own.default for own in fields(view)]


def _merged(live: Workload, stored: Manifest, before: Applied, manifest: Manifest) -> Workload:
    spec, last = stored.get("spec") or {}, before.last_spec
    if last is None:
        # Helm keeps its last manifest elsewhere. All is taken to be from it but what kubectl's own commands set.
        last = {key: value for key, value in spec.items() if key not in _SET_BY_COMMANDS}
    merged = _three_way(spec, last, manifest.get("spec") or {})
    if "replicas" in last and traits_of(live.kind).scalable:
        merged.setdefault("replicas", 1)
    workload = renamed(read_object(manifest | {"spec": merged}, type(live), live.namespace))
    assert isinstance(workload, Workload)
    return replace(live, spec=workload.spec)


def _three_way(live: Any, last: Any, new: Any, name: str = "") -> Any:
    """Return `new`, with the parts of `live` that were not in the `last` apply either, and so are someone else's."""
    if isinstance(new, dict) and isinstance(live, dict):
        last = last if isinstance(last, dict) else {}
        own = {key: _three_way(live.get(key), last.get(key), new[key], key) for key in new if new[key] is not None}
        return {key: value for key, value in live.items() if key not in last and key not in new} | own
    if not (isinstance(new, list) and isinstance(live, list) and name in MERGE_KEYS):
        return new

    def by_key(items: Any) -> dict[str, Any]:
        items = items if isinstance(items, list) else []
        return {str(item.get(MERGE_KEYS[name])): item for item in items if isinstance(item, dict)}

    stored, earlier, given = by_key(live), by_key(last), by_key(new)
    if name in ("containers", "initContainers") and len(given) == len(new):
        new = [_three_way(stored.get(key), earlier.get(key), item) for key, item in given.items()]
    others = {key: item for key, item in stored.items() if key not in earlier and key not in given}
    if len(given) == len(new) and list(given) == [key for key in stored if key in given]:
        merged = others | by_key(new)  # Their order has not changed, so what others have added keeps its place.
        return [merged[key] for key in stored if key in merged]
    return [*new, *others.values()]
