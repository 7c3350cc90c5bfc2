"""Reads the objects whose kinds kubefit does not simulate, as far as is needed to say whether they matter."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.projection import Projection, each, only
from kubefit.scheduling.text import shown
from kubefit.simulator.catalog.objects import api_group
from kubefit.simulator.catalog.roles import CLUSTER_SCOPED, WRAPPERS, Role, role_of
from kubefit.simulator.kinds import WORKLOAD_KINDS
from kubefit.simulator.manifests import Manifest

MAY_CHANGE_PODS = "It may change pods as they are created, and that is not applied."

_RULES = each(only(apiGroups=None, resources=None))
_TARGET = only(kind=None, name=None)
_KYVERNO = only(spec=only(rules=each(only(mutate=bool, generate=bool))))
_FIELDS_OF_KIND: dict[str, Projection] = {
    "Gateway": only(spec=only(gatewayClassName=None)),
    "MutatingWebhookConfiguration": only(webhooks=each(only(rules=_RULES))),
    "MutatingAdmissionPolicy": only(spec=only(matchConstraints=only(resourceRules=_RULES))),
    "ClusterPolicy": _KYVERNO,
    "Policy": _KYVERNO,
    "ClusterResourceQuota": only(spec=only(selector=only(labels=only(matchLabels=None)))),
}
_FIELDS_OF_SCALER = only(spec=only(targetRef=_TARGET, scaleTargetRef=_TARGET))

_POD_RESOURCES = {"*", "*/*", "pods", "pods/*", *(kind.plural for kind in WORKLOAD_KINDS)}
_POD_GROUPS = {"*", *(kind.group for kind in WORKLOAD_KINDS)}
# A cloud's load balancer, or a proxy that runs already, serves the Gateways of these classes.
_CLASSES_WITHOUT_PODS = ("gke-", "amazon-vpc-lattice", "azure-alb-", "cilium", "traefik", "istio-remote")


class CustomObject(NamedTuple):
    """An object of a kind that is not simulated, and that is not known to leave pods alone."""

    ref: ObjectRef
    group: str
    role: Role
    is_live: bool
    fields: Manifest
    """What `fields_read` keeps of it."""

    def values(self, path: str) -> list[Any]:
        """Return the values at a path such as ``spec.rules.mutate``, through any lists on the way."""
        return list(_values(self.fields, path.split(".")))

    @property
    def notice(self) -> Notice | None:
        """Return what an answer leaves out if this is among the apps, or None if that depends on the other apps."""
        kind, message = self.ref.kind, None
        match self.role:
            case Role.UNKNOWN:
                named = f"{kind} of {shown(self.group)}" if self.group else kind
                message = f"The kind {named} is unknown here. "
                message += (
                    "If it makes no pods and changes none, allow it. If it makes pods, describe it in `workloadKinds`."
                )
            case Role.WORKLOAD:
                message = f"{kind} is a custom kind that makes pods. They are not counted."
            case Role.WRAPPER:
                message = f"What it deploys is not counted. {WRAPPERS[self.group, kind].advice}"
            case Role.GATEWAY if not self._has_class_without_pods():
                message = "Its controller may deploy a proxy for it, whose pods are not counted."
            case Role.MUTATOR if self._may_change_pods():
                message = MAY_CHANGE_PODS
            case Role.SCALER:
                message = "It changes the count or the size of a workload's pods, and that is not applied."
        return Notice(self.ref, message, unmodelled=True) if message else None

    def _has_class_without_pods(self) -> bool:
        return any(str(name).startswith(_CLASSES_WITHOUT_PODS) for name in self.values("spec.gatewayClassName"))

    def _may_change_pods(self) -> bool:
        """Return False only if its rules are there, and show that it leaves pods and workloads alone."""
        if self.values("spec.rules"):
            return any(self.values("spec.rules.mutate") + self.values("spec.rules.generate"))
        rules = self.values("webhooks.rules") + self.values("spec.matchConstraints.resourceRules")
        return not rules or any(map(_matches_pods, rules))


def custom_object(manifest: Manifest, namespace: str) -> CustomObject | None:
    """Return an object that has no view, or None if its kind is known to leave pods alone."""
    group, kind = api_group(manifest), manifest["kind"]
    if (role := role_of(group, kind)) is Role.NONE:
        return None
    metadata = manifest.get("metadata") or {}
    name = metadata.get("name") or metadata.get("generateName") or "(no name)"
    home = metadata.get("namespace") or ("" if kind in CLUSTER_SCOPED else namespace)
    is_live = bool(metadata.get("creationTimestamp") or metadata.get("resourceVersion"))
    return CustomObject(
        ObjectRef(shown(kind), shown(home), shown(name, 253)), group, role, is_live, fields_read(manifest)
    )


def fields_read(manifest: Manifest) -> Manifest:
    """Return the fields beyond its names that are read of an object without a view. Most kinds have none."""
    role = role_of(api_group(manifest), manifest["kind"])
    project = _FIELDS_OF_SCALER if role is Role.SCALER else _FIELDS_OF_KIND.get(manifest["kind"])
    return project(manifest) if project and role not in (Role.NONE, Role.UNKNOWN) else {}


def _matches_pods(rule: Any) -> bool:
    groups, resources = ({*map(str, _values(rule, [field]))} or {"*"} for field in ("apiGroups", "resources"))
    return bool(groups & _POD_GROUPS and resources & _POD_RESOURCES)


def _values(value: Any, path: list[str]) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for member in value:
            yield from _values(member, path)
    elif not path:
        yield value
    elif isinstance(value, dict) and value.get(path[0]) is not None:
        yield from _values(value[path[0]], path[1:])
