"""The format in which a kind is described. docs/reference/workload-kinds.md explains each field to users."""

from typing import Annotated, Any, Literal

import msgspec

from kubefit.scheduling.objects.base import Strict

Value = Any
"""A path into the object, a literal, a `Choice`, or a list of these, of which the first that is present counts."""
Condition = str | dict[str, Any]
"""A path whose value is not absent, false, zero or an empty list, or paths with the values that they must have."""
Conditions = Condition | tuple[Condition, ...]
RunsAs = Literal["Deployment", "StatefulSet", "DaemonSet", "Job"]
Scalable = Literal["count", "groups", "never"]
Shape = Literal[
    "value", "presence", "uri", "labels", "annotations", "metadata", "resources", "containers", "affinity",
    "podAffinity", "pod", "template", "claim", "selector",
]  # fmt: skip


class Conditional(Strict, frozen=True):
    """A part of a description that may be left out, or be repeated for each item of a list or a map."""

    each: str = ""
    when: Conditions = ()
    unless: Conditions = ()


class Choice(Strict, frozen=True):
    """A value that is present only under some conditions."""

    then: Value
    when: Conditions = ()
    unless: Conditions = ()


class Formula(Strict, frozen=True):
    """A count that is worked out, in the order of these fields."""

    of: Value
    at_least: Value = None
    at_most: Value = None
    times: Value = None
    plus: Value = None


class ContainerDescription(Conditional, frozen=True):
    """A container that the operator adds, or that it completes if the template has one of the name."""

    name: Value = "main"
    image: Value = None
    resources: Value = None
    default_requests: dict[str, Value] = {}


class ClaimDescription(Conditional, frozen=True, kw_only=True):
    """A claim that each pod gets."""

    name: Value = "data"
    size: Value
    storage_class: Value = msgspec.field(default=None, name="class")


class PodSetDescription(Conditional, frozen=True):
    """How to find the count and the template of one pod set."""

    name: Value = None
    like: str = ""
    at: str = "spec"
    runs_as: Value = msgspec.field(default="Deployment", name="as")
    count: Value = 1
    groups: Value = None
    scales: Value = None
    autoscales_from: Value = None
    autoscales_to: Value = None
    template: Value = None
    container_name: str = ""
    pod: dict[str, Value] = {}
    containers: tuple[ContainerDescription, ...] = ()
    init_containers: tuple[ContainerDescription, ...] = ()
    overlays: tuple[Value, ...] = ()
    claims: tuple[ClaimDescription, ...] = ()
    claim_templates: Value = None
    selector: Value = None
    labels: dict[str, Value] = {}
    other_labels: dict[str, Value] = {}
    pod_names: Value = None
    first_ordinal: Value = 0
    ordinal_label: str = ""
    ordered: Value = False
    update: Value = None
    max_surge: Value = None
    max_unavailable: Value = None
    partition: Value = None
    unmodelled_if: tuple[Condition, ...] = ()


class KindDescription(Strict, frozen=True, kw_only=True):
    """A custom kind, and the pods that its operator makes of an object."""

    group: Annotated[str, msgspec.Meta(max_length=253)]
    kind: Annotated[str, msgspec.Meta(max_length=63)]
    pod_sets: Annotated[tuple[PodSetDescription, ...], msgspec.Meta(max_length=100)]
    plural: str = ""
    short_name: str = ""
    version: str = "v1"
    namespaced: bool = True
    unless: Conditions = ()
    suspend: Conditions = ()
    finished: Conditions = ()
    groups: Value = None
    elastic: bool = False
    update: Value = "Rolling"
    updates_together: bool = False
    labels: dict[str, Value] = {}
    other_labels: dict[str, Value] = {}
    unmodelled_if: tuple[Condition, ...] = ()
    unmodelled_on_update: tuple[Condition, ...] = ()
    derive: str = ""
    reads: dict[str, Shape] = {}

    @property
    def name(self) -> str:
        """The kind with its group, as kubectl writes it."""
        return f"{self.kind}.{self.group}"

    @property
    def resource(self) -> str:
        """The plural under which the API server lists it."""
        return self.plural or f"{self.kind.lower()}s"


def one_or_more(conditions: Conditions) -> tuple[Condition, ...]:
    return conditions if isinstance(conditions, tuple) else (conditions,)
