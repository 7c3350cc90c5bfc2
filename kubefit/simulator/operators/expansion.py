"""Turns an object of a described kind into the built-in workloads that its pod sets run as."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from dataclasses import replace as changed
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import Labels, ObjectRef
from kubefit.scheduling.objects.decoding import decode, without_nulls
from kubefit.scheduling.objects.pod_sets import CustomWorkload, PodSet, PodSetMetadata, PodSetRef, UpdateMode
from kubefit.scheduling.objects.pod_spec import PodTemplateSpec
from kubefit.scheduling.objects.selectors import LabelSelector
from kubefit.scheduling.objects.volumes import ClaimTemplate, EphemeralSource, Volume
from kubefit.scheduling.objects.workloads import (
    Job,
    Ordinals,
    RollingUpdate,
    UpdateStrategy,
    Workload,
    WorkloadSpec,
    scaled,
)
from kubefit.scheduling.text import listed, shown
from kubefit.simulator import limits
from kubefit.simulator.catalog.newer_values import NewerValues
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.description import (
    Condition,
    KindDescription,
    PodSetDescription,
    RunsAs,
    Scalable,
    Value,
)
from kubefit.simulator.operators.functions import FUNCTIONS
from kubefit.simulator.operators.functions.lookup import Find, NotFollowed
from kubefit.simulator.operators.templates import claims_of, template_of
from kubefit.simulator.operators.values import Scope, paths_in

Scales = Mapping[str, int]
"""By the name of a pod set, the count that it is scaled to."""
_OF_A_GROUP = re.compile(r"\$(index|key)(?![A-Za-z])")
_CUT_DOWN = (
    "It has no spec, or it was stored without the fields that its description reads. "
    "To store them, describe its kind in the service's KUBEFIT_WORKLOAD_KINDS, and upload or sync it again."
)


@dataclass(frozen=True)
class Expansion:
    """A custom object with its workloads. It has none if its pods cannot be told, and `notices` then says why."""

    kind: KindDescription
    owner: CustomWorkload
    workloads: tuple[Workload, ...] = ()
    notices: tuple[Notice, ...] = ()
    update_notices: tuple[Notice, ...] = ()
    """What is not followed if its pods are replaced."""
    second_kinds: frozenset[str] = frozenset()
    """The kinds of the other objects that it takes values from."""
    strays: tuple[str, ...] = ()
    """In a snapshot, the names of its pods and workloads that belong to none of its pod sets."""
    unread: tuple[str, ...] = ()
    """A message for each of its enum values that is of a newer Kubernetes."""


class _Part(NamedTuple):
    """A pod set, with the workload that it runs as."""

    pod_set: PodSet
    runs_as: str
    spec: WorkloadSpec


def expand(
    kind: KindDescription, unexpanded: CustomWorkload, find: Find, scales: Scales | None = None, *, strict: bool = False
) -> Expansion:
    """Return an object's workloads. `find` looks up the other objects that it refers to.

    With `strict`, as for the apps, an enum value of a newer Kubernetes is an error.
    """
    newer = NewerValues(is_live=unexpanded.metadata.is_live)
    ref, manifest = unexpanded.ref, unexpanded.manifest
    second_kinds = set()

    def noting(name: str, namespace: str) -> dict[str, Manifest]:
        second_kinds.add(name.partition(".")[0])
        return find(name, namespace)

    try:
        if not manifest:
            raise NotFollowed(_CUT_DOWN)
        scope = Scope(manifest, {"name": ref.name, "namespace": ref.namespace}, newer=None if strict else newer)
        derived = without_nulls(FUNCTIONS[kind.derive](scope, noting)) if kind.derive else {}
        scope = changed(scope, root=manifest | {"derived": derived})
        doubts = [*derived.get("doubts", ()), *_doubts(kind.unmodelled_if, scope)]
        parts: list[_Part] = []
        for description in kind.pod_sets:
            for own in scope.each(description.each):
                if own.allows(description):
                    parts += _parts(kind, description, own, scales or {})
                    doubts += _doubts(description.unmodelled_if, own)
        suspended = scope.any_holds(kind.suspend)
        update_doubts = (*derived.get("updateDoubts", ()), *_doubts(kind.unmodelled_on_update, scope))
        on_update = tuple(Notice(ref, doubt, unmodelled=True) for doubt in update_doubts)
        is_stopped, finished = scope.any_holds(kind.unless), scope.any_holds(kind.finished)
    except NotFollowed as error:
        return Expansion(kind, unexpanded, notices=(Notice(ref, f"Its pods are not counted. {error}", True),))
    except InputError as error:
        raise type(error)(error.problem, object=error.object or ref.title, field=error.field) from None
    if not parts and not any(description.when or description.unless for description in kind.pod_sets):
        doubts.append(f"No pods are counted for it, since it has no {listed(own.each for own in kind.pod_sets)}.")
    # An object without pods is still a workload of the report.
    parts = parts or [_Part(PodSet("pods", 0, PodTemplateSpec(), stem=ref.name), "Deployment", WorkloadSpec())]
    if is_stopped or finished:
        parts = [
            part._replace(pod_set=changed(part.pod_set, count=0, scale=None, most=None, least=None)) for part in parts
        ]
    if twice := [
        name for (name, _), times in Counter((p.pod_set.name, p.pod_set.group) for p in parts).items() if times > 1
    ]:
        raise InputError(f'has two pod sets called "{shown(twice[0])}".', object=ref.title)
    pod_sets, together = tuple(part.pod_set for part in parts), kind.updates_together
    owner = changed(unexpanded, pod_sets=pod_sets, suspended=suspended, finished=finished, updates_together=together)
    unread = tuple(dict.fromkeys(value.message for value in newer.found))
    notices = tuple(Notice(ref, doubt, unmodelled=True) for doubt in dict.fromkeys([*doubts, *unread]))
    workloads = tuple(_workload(owner, part) for part in parts)
    return Expansion(kind, owner, workloads, notices, on_update, frozenset(second_kinds), unread=unread)


def with_count(workload: Workload, count: int) -> Workload:
    """Return a pod set's workload with this many pods."""
    counts = {"parallelism": count, "completions": count} if isinstance(workload, Job) else {"replicas": count}
    return replace(workload, spec=replace(workload.spec, **counts))


def with_template(workload: Workload, template: PodTemplateSpec) -> Workload:
    return replace(workload, spec=replace(workload.spec, template=template))


def ref_of(workload: Workload) -> PodSetRef:
    ref = workload.ref
    assert isinstance(ref, PodSetRef)
    return ref


def relabelled(workload: Workload, ref: PodSetRef, **facts: Any) -> Workload:
    """Return a workload as the pod set `ref`, with these fields of its `PodSet` changed. It keeps its name."""
    own = PodSetRef.of(
        ObjectRef(workload.kind, workload.namespace, workload.name), ref.owner, changed(ref.pod_set, **facts)
    )
    fields: dict[str, Any] = asdict(workload.metadata) | {"ref": own}
    return replace(workload, metadata=PodSetMetadata(**fields))


def resumed(workload: Workload) -> Workload:
    """Return a workload as it is once it is no longer suspended."""
    running = replace(workload, spec=replace(workload.spec, suspend=False))
    return with_count(running, workload.ref.pod_set.count) if isinstance(workload.ref, PodSetRef) else running


def _workload(owner: CustomWorkload, part: _Part) -> Workload:
    pod_set, (kind, namespace, name) = part.pod_set, owner.ref
    # No real workload has a slash in its name.
    unique = f"{kind}.{owner.api_group}/{name}/{pod_set.name}/{pod_set.group or 0}"
    ref = PodSetRef.of(ObjectRef(part.runs_as, namespace, unique), owner, pod_set)
    own: dict[str, Any] = asdict(owner.metadata) | {"name": unique, "uid": "", "owner_references": ()}
    workload = traits_of(part.runs_as).view(PodSetMetadata(**own, ref=ref), replace(part.spec, suspend=owner.suspended))
    return with_count(workload, 0 if owner.suspended else pod_set.count)


def _doubts(conditions: tuple[Condition, ...], scope: Scope) -> Iterator[str]:
    for condition in filter(scope.holds, conditions):
        fields = listed(map(scope.field, [condition] if isinstance(condition, str) else condition))
        yield f"Its {fields} may change its pods, and that is not followed."


def _parts(kind: KindDescription, description: PodSetDescription, scope: Scope, scales: Scales) -> Iterator[_Part]:
    """Yield a pod set once, or once for each of its groups."""
    name = scope.text(description.name) or scope.variables.get("item", "pods")
    scope = scope.having(podSet=name.lower())
    runs_as = _choice(scope, description.runs_as, RunsAs)
    groups = kind.groups if description.groups is None else description.groups
    scalable = _choice(scope, description.scales, Scalable | None) or (
        "groups" if groups else "never" if isinstance(description.count, int) else "count"
    )
    scalable = "never" if traits_of(runs_as).one_per_node else scalable
    stated, count = scope.count(description.count, scales.get(name) if scalable == "count" else None)
    for value in (description.count, groups):
        if value is not None and not scope.has_count(value) and name not in scales:
            raise NotFollowed(f"It has no {listed(map(scope.field, paths_in(value)))}, and no default is described.")
    _, repeats = scope.count(1 if groups is None else groups, scales.get(name) if scalable == "groups" else None)
    if repeats * max(count, 1) > limits.MAX_PODS:
        raise LimitExceeded(f"wants {repeats * max(count, 1):,} pods, over {limits.named('MAX_PODS')}.")
    template = template_of(description, scope)
    common = decode(template.data, PodTemplateSpec, field=f"the pods of {name}")
    if not common.spec.containers and count * repeats:
        paths = listed(map(scope.field, paths_in(description.template)))
        raise NotFollowed(f"Its pod set {shown(name)} has no containers{paths and f' in {paths}'}.")
    update = _choice(scope, description.update or kind.update, UpdateMode)
    spec = _spec(description, scope, runs_as, update, common, count)
    identifying, others = kind.labels | description.labels, kind.other_labels | description.other_labels
    selector = scope.get(description.selector, LabelSelector) or {
        "matchLabels": {} if identifying else common.metadata.labels
    }
    selector = decode(selector, LabelSelector)
    is_one_of_several = len(kind.pod_sets) > 1 or description.each
    stem = description.pod_names or "$name" + "-$podSet" * bool(is_one_of_several) + "-$index" * (groups is not None)
    group_name = "$namespace/$name-$index" if description.groups is None else "$namespace/$name-$podSet-$index"
    group_labels = frozenset(key for key, value in (others | identifying).items() if _OF_A_GROUP.search(str(value)))
    # With no groups it still stands for its object in the report, and can be scaled.
    for index in range(max(repeats, 1)):
        own = scope.having(index=str(index))
        own = own.having(key=hashlib.sha1(own.text(group_name).encode(), usedforsecurity=False).hexdigest())
        identity = _labels(own, identifying)
        labels = common.metadata.labels | _labels(own, others) | identity
        chosen = replace(selector, match_labels=selector.match_labels | identity)
        pods = replace(spec.template, metadata=replace(common.metadata, labels=labels))
        pod_set = PodSet(
            name,
            count if repeats else 0,
            pods,
            group=None if groups is None else index,
            stem=own.text(stem),
            selector=chosen.compiled(),
            selects_by_name=any("$name" in str(value) for value in identifying.values()),
            group_labels=group_labels,
            ordinal_label=description.ordinal_label,
            update=update,
            digest=template.digest,
            defaults=template.defaults,
            written=template.written,
            scale={"count": stated, "groups": repeats, "never": None}[scalable],
            states_scale=scope.states(groups if scalable == "groups" else description.count),
            most=own.number(description.autoscales_to) or None,
            least=own.number(description.autoscales_from),
        )
        ordinals = Ordinals(own.number(description.first_ordinal) or 0)
        yield _Part(pod_set, runs_as, replace(spec, template=pods, selector=chosen, ordinals=ordinals))


def _spec(
    description: PodSetDescription,
    scope: Scope,
    runs_as: str,
    update: UpdateMode,
    template: PodTemplateSpec,
    count: int,
) -> WorkloadSpec:
    """Return the settings of the borrowed controller."""
    surge, unavailable, partition = map(
        scope.share, (description.max_surge, description.max_unavailable, description.partition)
    )
    if update == "BlueGreen":
        surge, unavailable = "100%", 0
    rolling = RollingUpdate(surge, unavailable, scaled(partition or 0, count, round_up=True))
    strategy = UpdateStrategy(update if update in ("Recreate", "OnDelete") else "RollingUpdate", rolling)
    claims = decode([*claims_of(description, scope, template.spec)], tuple[ClaimTemplate, ...])
    if claims and not traits_of(runs_as).has_ordinals:  # Such claims come and go with their pod.
        names = {claim.metadata.name for claim in claims}
        volumes = [Volume(name=claim.metadata.name, ephemeral=EphemeralSource(claim)) for claim in claims]
        volumes += [volume for volume in template.spec.volumes if volume.name not in names]
        template, claims = replace(template, spec=replace(template.spec, volumes=tuple(volumes))), ()
    return WorkloadSpec(
        template,
        strategy=strategy,
        update_strategy=strategy,
        pod_management_policy="OrderedReady"
        if scope.get(description.ordered) in (True, "OrderedReady")
        else "Parallel",
        volume_claim_templates=claims,
        completion_mode="Indexed" if traits_of(runs_as).runs_to_completion else "NonIndexed",
    )


def _choice(scope: Scope, value: Value, choices: Any) -> Any:
    return decode(scope.get(value, choices), choices)


def _labels(scope: Scope, described: Mapping[str, Value]) -> Labels:
    return {key: text for key, value in described.items() if (text := scope.text(value))}
