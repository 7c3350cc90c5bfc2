"""The base classes of all views, and the metadata that every object has."""

from operator import attrgetter
from typing import Annotated, ClassVar, NamedTuple

import msgspec

Labels = dict[str, str]
Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]

DEFAULT_NAMESPACE = "default"

_is_controller = attrgetter("controller")


class View(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """The fields of an API type that kubefit reads. All others are passed over."""


class Strict(View, frozen=True, forbid_unknown_fields=True):
    """A view that refuses fields which it does not know, as requests and scheduler configurations do."""


class ObjectRef(NamedTuple):
    """The identity of an object. It prints as ``Deployment/shop/web``, or as ``Node/n1`` without a namespace."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.key}"

    @property
    def key(self) -> str:
        """The name as kubectl prints it: ``shop/web``."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def title(self) -> str:
        """The name as errors give it: ``Deployment shop/web``."""
        return f"{self.kind} {self.key}"


NO_WORKLOAD = ObjectRef("", "", "")
"""The workload of a pod that has not been given to one yet."""


class OwnerReference(View, frozen=True):
    """An entry of `metadata.ownerReferences`."""

    kind: str = ""
    name: str = ""
    api_version: str = ""
    uid: str = ""
    controller: bool | None = None


class Metadata(View, frozen=True):
    """An object's `metadata` (ObjectMeta)."""

    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: Labels = {}
    annotations: Labels = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    resource_version: str | int | None = None

    @property
    def is_live(self) -> bool:
        """Whether the object comes from an API server, and so has been through admission."""
        return bool(self.creation_timestamp or self.resource_version)

    @property
    def controller(self) -> OwnerReference | None:
        return controller_among(self.owner_references)


def controller_among(owners: tuple[OwnerReference, ...]) -> OwnerReference | None:
    return next(filter(_is_controller, owners), None)


class ApiObject(View, frozen=True):
    """A top-level API object. The name of its class is its kind, unless it has a `qualified_kind`."""

    namespaced: ClassVar[bool] = True
    per_node: ClassVar[bool] = False
    """Whether the object describes the node that it is named after, so that a copy of the node needs a copy of it."""
    qualified_kind: ClassVar[str] = ""
    """Set where several API groups have a kind of one name, as kubectl writes it: ``Queue.scheduling.volcano.sh``."""

    metadata: Metadata = Metadata()

    @property
    def kind(self) -> str:
        return self.qualified_kind or type(self).__name__

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.kind, self.namespace if self.namespaced else "", self.name)

    @property
    def title(self) -> str:
        return self.ref.title


class Condition(View, frozen=True):
    """An entry of `status.conditions`."""

    type: str = ""
    status: str | bool = ""
    reason: str = ""

    @property
    def holds(self) -> bool:
        return self.status in ("True", True)


class Namespace(ApiObject, frozen=True):
    """A v1 Namespace."""

    namespaced = False
