"""The custom objects of a snapshot: those that are described, and those whose pods it may lack."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import listed
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.catalog.roles import WRAPPERS, Role
from kubefit.simulator.operators.expansion import Expansion, expand
from kubefit.simulator.operators.finding import SecondObjects, custom_workloads
from kubefit.simulator.operators.registry import Kinds
from kubefit.simulator.snapshot.live_pod_sets import take_over
from kubefit.simulator.snapshot.operator_parts import parts_in
from kubefit.simulator.snapshot.ownership import Owners

CustomId = tuple[str, ObjectRef]


class Operated(NamedTuple):
    """Who owns a snapshot's pods, with the custom objects among the owners."""

    owners: Owners
    objects: dict[CustomId, Expansion]
    """With their pod sets as they run."""
    notices: list[Notice]


def operated_in(catalog: Catalog, kinds: Kinds, assumed: Iterable[Expansion] = ()) -> Operated:
    """`assumed` stand in for objects of which the snapshot has only the parts."""
    owners = Owners(catalog.all(Workload), catalog.admitted)
    stand_ins = {expansion.owner.id: expansion for expansion in assumed}
    expansions = {expansion.owner.id: expansion for expansion in _expansions(catalog, kinds)} | stand_ins
    objects = {}
    notices: list[Notice] = []
    for parts in parts_in(catalog, owners, expansions.values()):
        owner = parts.expansion.owner
        # Where the dump has pods, an object that its operator has seen has those that the dump shows.
        is_settled = "status" in owner.manifest and bool(catalog.admitted)
        objects[owner.id] = take_over(parts, owners, is_settled=is_settled, is_assumed=owner.id in stand_ins)
        if not (is_settled or parts.children or parts.pods):
            notices += parts.expansion.notices
    return Operated(owners, objects, notices + _uncounted(catalog, kinds, expansions))


def _expansions(catalog: Catalog, kinds: Kinds) -> Iterator[Expansion]:
    find = SecondObjects(kinds, catalog)
    for kind, owner in custom_workloads(catalog, kinds):
        try:
            yield expand(kind, owner, find)
        except InputError as error:
            if not owner.metadata.is_live:
                raise
            # The cluster has accepted it, so it is of a version that the description does not follow.
            message = f"Its pods are not counted, since it cannot be read. {error}"
            yield Expansion(kind, owner, notices=(Notice(owner.ref, message, unmodelled=True),))


def _uncounted(catalog: Catalog, kinds: Kinds, expansions: dict[CustomId, Expansion]) -> list[Notice]:
    """Return notices for the custom objects that own nothing here, and whose controllers may not have run yet.

    Those known to make pods are unmodelled. The rest get one warning, since a cluster holds many and few make pods.
    """
    # In a dump that has its pods, each controller has had its turn, and what it made is counted through those pods.
    doubtful = [
        custom
        for key, custom in catalog.custom.items()
        if custom.role in (Role.WORKLOAD, Role.WRAPPER, Role.UNKNOWN) and not (custom.is_live and catalog.admitted)
        if (
            not expansions[key].workloads if key in expansions else not kinds.named(f"{custom.ref.kind}.{custom.group}")
        )
    ]
    if not doubtful:
        return []
    owned = [(pod.namespace, pod.template.owners) for pod in catalog.all(Pod)]
    owned += [(workload.namespace, workload.metadata.owner_references) for workload in catalog.all(Workload)]
    owners = {(owner.kind, namespace, owner.name) for namespace, references in owned for owner in references}
    marks = {mark for custom in doubtful if (mark := _mark_of(custom.group, custom.ref.kind))}
    results = _results_in(catalog, marks) if marks else set()
    notices: list[Notice] = []
    unknown = set()
    for custom in doubtful:
        key, mark = (custom.group, custom.ref), _mark_of(custom.group, custom.ref.kind)
        if custom.ref in owners or (mark, custom.ref.name) in results:
            continue
        if key in expansions:
            notices += expansions[key].notices
        elif custom.role is not Role.UNKNOWN and custom.notice:
            notices.append(custom.notice)
        else:
            unknown.add(custom.ref.kind)
    if unknown:
        named = listed(sorted(unknown))
        message = f"It has kinds that are not simulated ({named}). Their pods count only if it has those too."
        notices.append(Notice("snapshot", message))
    return notices


def _mark_of(group: str, kind: str) -> str:
    return wrapper.mark if (wrapper := WRAPPERS.get((group, kind))) else ""


def _results_in(catalog: Catalog, marks: set[str]) -> set[tuple[str, str]]:
    """Return the wrappers that workloads and pods say they come from, each as a label or annotation and a name."""
    settings = [{**pod.template.labels, **pod.annotations} for pod in catalog.all(Pod)]
    settings += [own.metadata.labels | own.metadata.annotations for own in catalog.all(Workload)]
    # Argo CD follows the name with a colon and the object's own.
    return {(mark, own[mark].partition(":")[0]) for own in settings for mark in marks if mark in own}
