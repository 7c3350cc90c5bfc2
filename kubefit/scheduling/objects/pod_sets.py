"""An object of a custom kind as the engine sees it: pod sets, each of which runs as one built-in workload."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from kubefit.scheduling.objects.base import Metadata, ObjectRef
from kubefit.scheduling.objects.pod_spec import PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.selectors import Selector

UpdateMode = Literal["Rolling", "Recreate", "BlueGreen", "OnDelete", "Immutable"]


@dataclass(frozen=True, eq=False)
class PodSet:
    """Pods of one custom object that are made from one template."""

    name: str
    count: int
    """How many pods it wants, even while its object is suspended."""
    template: PodTemplateSpec
    group: int | None = None
    """Where the pod set is repeated, which time this is: the index of a LeaderWorkerSet's group or a JobSet's Job."""
    stem: str = ""
    """How the names of its pods begin."""
    selector: Selector = field(default_factory=Selector)
    """Tells its pods from the others of its object."""
    selects_by_name: bool = False
    """Whether the selector also tells them from the pods of other objects."""
    group_labels: frozenset[str] = frozenset()
    """The labels that tell its group from the other groups of its object."""
    ordinal_label: str = ""
    """The label in which each pod has its ordinal."""
    update: UpdateMode = "Rolling"
    digest: str = ""
    """The digest of the template that its object states, with the fields that are not read, such as `env`."""
    defaults: frozenset[tuple[str, str]] = frozenset()
    """The requests that are the operator's defaults, each as a container and a resource, or "" for all of them."""
    written: Mapping[str, Any] | None = None
    """The pod template that its object states, if that is all of the pod but what the operator adds."""
    scale: int | None = None
    """The count that scaling sets, or None if it cannot be scaled."""
    states_scale: bool = True
    """Whether its object sets `scale`. One that leaves it out keeps what it has in the cluster."""
    most: int | None = None
    """The highest `scale` that the operator's own autoscaler may choose."""
    least: int | None = None
    """The lowest that it may choose."""
    running: PodSpec | None = None
    """What its pods look like in the snapshot, if that shows it."""
    is_dropped: bool = False
    """Whether the cluster has it, and its object no longer does once it is applied."""
    is_child: bool = False
    """Whether the snapshot has the built-in workload that the operator made of it. It then has that one's name."""


@dataclass(frozen=True, eq=False)
class CustomWorkload:
    """An object of a custom kind that makes pods."""

    ref: ObjectRef
    api_group: str
    metadata: Metadata
    manifest: dict[str, Any]
    """The fields that its kind's description reads."""
    pod_sets: tuple[PodSet, ...]
    suspended: bool = False
    finished: bool = False
    updates_together: bool = False
    """Whether a change to one pod set replaces the pods of all."""

    @property
    def id(self) -> tuple[str, ObjectRef]:
        return self.api_group, self.ref


class PodSetRef(ObjectRef):
    """The identity of a pod set. It compares as the built-in workload that it runs as, and prints as its owner."""

    owner: CustomWorkload
    pod_set: PodSet

    @classmethod
    def of(cls, runs_as: ObjectRef, owner: CustomWorkload, pod_set: PodSet) -> Self:
        ref = cls(*runs_as)
        ref.owner, ref.pod_set = owner, pod_set
        return ref

    def __str__(self) -> str:
        return str(self.owner.ref)

    @property
    def key(self) -> str:
        return self.owner.ref.key

    @property
    def title(self) -> str:
        return self.owner.ref.title


class PodSetMetadata(Metadata, frozen=True, kw_only=True):
    """The metadata of the built-in workload that a pod set runs as. The labels and annotations are its owner's."""

    ref: PodSetRef


def pod_set_of(workload: ObjectRef) -> PodSet | None:
    return workload.pod_set if isinstance(workload, PodSetRef) else None


def as_reported(workload: ObjectRef) -> ObjectRef:
    """Return the object that users know a workload by: a pod set's owner, or else the workload itself."""
    return workload.owner.ref if isinstance(workload, PodSetRef) else workload


def stem_of(workload: ObjectRef) -> str:
    """Return how the names of a workload's pods begin."""
    return workload.pod_set.stem if isinstance(workload, PodSetRef) else workload.name


def object_of(workload: ObjectRef) -> object:
    """Return a key that the pod sets of one object share. Kinds of different API groups may have one name."""
    return workload.owner.id if isinstance(workload, PodSetRef) else workload


def across_groups(workload: ObjectRef) -> object:
    """Return a key that the groups of one pod set share, since one template makes the pods of all."""
    return (workload.owner.id, workload.pod_set.name) if isinstance(workload, PodSetRef) else workload
