"""A request's fields."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec.structs import replace

from scheduling.errors import InputError, LimitExceeded
from scheduling.framework.configuration import Strict
from scheduling.objects.base import DEFAULT_NAMESPACE, Count, Labels
from scheduling.objects.decoding import decode
from scheduling.objects.pod_spec import Positive
from scheduling.objects.quantity import ResourceList
from simulator import limits
from simulator.controllers.arrival import Order
from simulator.controllers.node_groups import NodeGroup
from simulator.manifests import read_documents, read_manifests

Kind = Literal["apps", "horizontal", "vertical", "prediction", "capacity", "drain", "compare"]
KINDS: tuple[str, ...] = get_args(Kind)
SchedulerChoice = str | dict[str, Any]
"""A preset's name, or a KubeSchedulerConfiguration as an object or as text."""

_MANIFEST_FIELDS = ("snapshot", "apps")
_OWN_FIELDS = {
    "workloads": ("horizontal", "vertical"),
    "maxUtilization": ("prediction",),
    "survive": ("prediction",),
    "limit": ("capacity",),
    "nodes": ("drain",),
    "selector": ("drain",),
    "each": ("drain",),
    "schedulers": ("compare",),
}


class NewResources(Strict, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}


class ContainerChange(Strict, frozen=True):
    resources: NewResources
    name: str | None = None
    """May be left out where the pods have one container."""


class WorkloadChange(Strict, frozen=True):
    name: str
    kind: str = "Deployment"
    namespace: str | None = None
    replicas: Count | None = None
    containers: tuple[ContainerChange, ...] = ()


class Request(Strict, frozen=True):
    kind: Kind
    snapshot: Any = None
    apps: Any = None
    namespace: str = DEFAULT_NAMESPACE
    node_groups: tuple[NodeGroup, ...] = ()
    scheduler: SchedulerChoice | None = None
    seed: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] = 0
    tie_break: Literal["random", "fixed"] = "random"
    order: Order = "given"
    trials: Positive | None = None
    explain: bool | tuple[str, ...] = False
    workloads: tuple[WorkloadChange, ...] = ()
    max_utilization: dict[str, Annotated[float, msgspec.Meta(gt=0, le=1)]] = {}
    survive: Literal["node", "zone"] | None = None
    limit: Positive | None = None
    nodes: tuple[str, ...] = ()
    selector: Labels | None = None
    each: Literal["node", "zone"] | None = None
    schedulers: dict[str, SchedulerChoice] = {}


def read_request(data: Mapping[str, Any]) -> Request:
    if not isinstance(data, Mapping):
        raise InputError("must be a mapping of fields.", object="request")
    if data.get("cluster") is not None:
        problem = "names a stored cluster, which only the service has. Pass its manifests as snapshot."
        raise InputError(problem, object="request", field="cluster")
    fields = {name: value for name, value in data.items() if value is not None and name not in _MANIFEST_FIELDS}
    request = decode(fields, Request, object="request")
    for name, kinds in _OWN_FIELDS.items():
        if fields.get(name) and request.kind not in kinds:
            raise InputError(f"belongs to {' and '.join(kinds)}, not to {request.kind}.", object="request", field=name)
    if (request.trials or 1) > limits.MAX_TRIALS:
        raise LimitExceeded(f"is over the limit of {limits.MAX_TRIALS:,}.", object="request", field="trials")
    read_manifests({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": request.namespace}}, "namespace")
    manifests = {name: [] if data.get(name) is None else read_manifests(data[name], name) for name in _MANIFEST_FIELDS}
    return replace(request, **manifests)


def read_scheduler(choice: SchedulerChoice) -> SchedulerChoice:
    """Text that is more than a name is a configuration."""
    if not isinstance(choice, str) or ":" not in choice:
        return choice.strip() if isinstance(choice, str) else choice
    documents = read_documents(choice, "scheduler")
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError("must be a preset's name or one KubeSchedulerConfiguration.", field="scheduler")
    return documents[0]
