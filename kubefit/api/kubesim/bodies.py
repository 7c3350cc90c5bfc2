"""Reads kubesim's request bodies as Go does: keys match in any letter case, and unknown keys are ignored."""

from functools import cache
from typing import Any

from django.conf import settings
from msgspec import inspect

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import Count, Labels, View
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.manifests import Manifest, describe, read_documents, read_manifests

GROUP = "kubesim"
"""The node group that kubesim's simulated nodes are in."""

_BODY = "the body"
_LISTS = {"Deployment": "deployApps", "StatefulSet": "statefulsetApps"}
_LABELS = {"node-role.kubernetes.io/node": "", "provisioner": "kubesim"}
_PODS_A_NODE = 100
_NODES_A_SWITCH = 45


class NodeCapacity(View, frozen=True):
    """The size of a kubesim node: cpu in millicores, memory in MiB, storage in GiB, and the number of GPUs."""

    cpu: Count = 0
    memory: Count = 0
    storage: Count = 0
    gpunumber: Count = 0


class NodeConfig(View, frozen=True):
    """The number, labels and size of the simulated nodes in a kubesim request."""

    node_number: Count | None = None
    node_labels: Labels = {}
    node_capacity: NodeCapacity = NodeCapacity()

    def as_group(self, field: str = "nodeCapacity") -> dict[str, Any]:
        size = self.node_capacity
        if not size.cpu and not size.memory:
            raise InputError("needs cpu, in millicores, and memory, in MiB.", object=_BODY, field=field)
        resources = {"cpu": f"{size.cpu}m", "memory": f"{size.memory}Mi", "pods": _PODS_A_NODE}
        resources |= {"ephemeral-storage": f"{size.storage}Gi"} if size.storage else {}
        resources |= {"nvidia.com/gpu": size.gpunumber} if size.gpunumber else {}
        return {
            "name": GROUP,
            "resources": resources,
            "labels": _LABELS | self.node_labels,
            "nodesPerSwitch": _NODES_A_SWITCH,
            "switchStrategy": settings.KUBESIM_SWITCH_STRATEGY,
        }


class Apps(View, frozen=True):
    """The body of a kubesim question: its workloads and, for a prediction, the type of node to add."""

    nodes: Any = None
    deploy_apps: list[dict[str, Any]] = []
    statefulset_apps: list[dict[str, Any]] = []

    def manifests(self, kind: str) -> list[Manifest]:
        """Return the manifests in the body's list of Deployments or of StatefulSets, according to `kind`."""
        field = _LISTS[kind]
        items = self.deploy_apps if kind == "Deployment" else self.statefulset_apps
        if not items:
            raise InputError(
                f"is missing or empty, and is where this route looks for a {kind}.", object=_BODY, field=field
            )
        manifests: dict[tuple[str, str], Manifest] = {}
        for index, item in enumerate(items):
            where = f"{field}[{index}]"
            stated = next((value for key, value in item.items() if key.lower() == "kind" and value), kind)
            if str(stated).lower() != kind.lower():
                raise InputError(f"must be a {kind}, not a {str(stated)[:60]}.", object=_BODY, field=where)
            [manifest] = read_manifests(
                _respelled(item, _shape(Workload)) | {"apiVersion": "apps/v1", "kind": kind}, where
            )
            if not manifest["metadata"].get("name"):  # A generateName would leave its Review without one.
                raise InputError("is missing.", object=_BODY, field=f"{where}.metadata.name")
            if manifests.setdefault(key_of(manifest), manifest) is not manifest:
                raise InputError(f"names {describe(manifest)} a second time.", object=_BODY, field=where)
        return list(manifests.values())

    def node_type(self) -> dict[str, Any]:
        """Return the last entry of `nodes`, as a node group with no count."""
        if not isinstance(self.nodes, list) or not self.nodes:
            raise InputError("must list the type of node to add.", object=_BODY, field="nodes")
        field = f"nodes[{len(self.nodes) - 1}]"
        config = decode(_respelled(self.nodes[-1], _shape(NodeConfig)), NodeConfig, object=_BODY, field=field)
        return config.as_group(f"{field}.nodeCapacity")


def read_apps(body: bytes) -> Apps:
    return decode(_respelled(_document(body), _shape(Apps)), Apps, object=_BODY)


def read_node_config(body: bytes) -> NodeConfig:
    return decode(_respelled(_document(body), _shape(NodeConfig)), NodeConfig, object=_BODY)


def key_of(manifest: Manifest) -> tuple[str, str]:
    return manifest["metadata"].get("namespace") or "default", manifest["metadata"]["name"]


def _document(body: bytes) -> dict[str, Any]:
    documents = read_documents(body, _BODY)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError("must be one JSON object.", object=_BODY)
    return documents[0]


@cache
def _shape(view: type[View]) -> inspect.Type:
    return inspect.type_info(view)


def _respelled(value: Any, shape: inspect.Type) -> Any:
    """Return `value` with field names in the view's letter case. Keys of maps such as labels stay as they are."""
    match shape:
        case inspect.UnionType(types=alternatives):
            for alternative in alternatives:
                value = _respelled(value, alternative)
        case inspect.CollectionType(item_type=item) if isinstance(value, list):
            return [_respelled(element, item) for element in value]
        case inspect.StructType(fields=fields) if isinstance(value, dict):
            known = {declared.encode_name.lower(): declared for declared in fields}
            # A field that we do not read is kept only as Kubernetes spells it, or scrubbing would miss an `Env`.
            others = {key: item for key, item in value.items() if key.lower() not in known and key[:1].islower()}
            matched = ((known[key.lower()], item) for key, item in value.items() if key.lower() in known)
            return others | {field.encode_name: _respelled(item, field.type) for field, item in matched}
    return value
