"""The ResourceQuota admission plugin."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Self

from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.policies import ResourceQuota, ScopeRequirement
from kubefit.scheduling.objects.quantity import CPU, MEMORY, Amounts, amount, quantity_of
from kubefit.scheduling.objects.requests import pod_limits
from kubefit.scheduling.objects.selectors import Requirement
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim
from kubefit.scheduling.objects.workloads import (
    Workload,
)
from kubefit.scheduling.text import listed
from kubefit.simulator.admission import Refusal
from kubefit.simulator.admission.counts import count_usage, usage_of
from kubefit.simulator.kinds import WORKLOAD_KINDS, traits_of
from kubefit.simulator.manifests import Manifest

PodsIn = Callable[[str], Iterable[Pod]]


_MUST_BE_STATED = (CPU, MEMORY, "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")


class Quotas:
    """The usage of every ResourceQuota. A namespace's is added up when a pod or claim is first created there.

    A quota's own status may show more than the snapshot's pods account for. That part stays in use.
    """

    def __init__(self, objects: ObjectStore, pods_in: PodsIn, others: Mapping[ObjectRef, Manifest]) -> None:
        """`others` are the snapshot's objects other than pods and workloads."""
        self._objects, self._pods_in, self._others = objects, pods_in, others
        self._by_namespace = objects.by_namespace(ResourceQuota)
        self._used: CopyOnWrite[ObjectRef, Counter[str]] = CopyOnWrite(Counter)
        self._all_added_up = False

    def fork(self, objects: ObjectStore, pods_in: PodsIn) -> Self:
        """Return a copy that also has any quotas that were added to `objects`."""
        twin = type(self)(objects, pods_in, self._others)
        twin._used = self._used.fork()
        twin._all_added_up = self._all_added_up and twin._by_namespace is self._by_namespace
        return twin

    def add_up(self, namespace: str | None = None) -> None:
        """Work out the use of every quota now, or of those in one namespace."""
        if self._all_added_up:
            return
        for quota in self._objects.all(ResourceQuota) if namespace is None else self._by_namespace.get(namespace, ()):
            self._use_of(quota)
        self._all_added_up = namespace is None

    def trust_status(self, namespace: Callable[[str], bool]) -> None:
        """From now on, count at least the use that the quotas of these namespaces report."""
        for quota in self._objects.all(ResourceQuota):
            if quota.status.used and namespace(quota.namespace):
                used = self._use_of(quota)
                for name, quantity in quota.status.used.items():
                    used[name] = max(used[name], amount(_resource(name), quantity.milli))

    def charge_pod(self, template: PodTemplate, *, enforce: bool = True) -> Refusal | None:
        """Charge a pod to its quotas, or return the refusal. Call this before the pod joins its workload."""
        if template.namespace not in self._by_namespace:
            return None
        quotas = [quota for quota in self._by_namespace[template.namespace] if _in_scope(quota, template.spec)]
        unstated = next(filter(None, (_unstated(quota, template.spec) for quota in quotas)), None) if enforce else None
        return unstated or self._charge(quotas, _pod_usage(template), enforce)

    def charge_pods(self, template: PodTemplate, count: int) -> tuple[int, Refusal | None]:
        """Charge up to `count` pods. Return how many were charged, and the refusal of the next."""
        for charged in range(count) if template.namespace in self._by_namespace else ():
            if refusal := self.charge_pod(template):
                return charged, refusal
        return count, None

    def growth_refusal(self, old: PodTemplate, new: PodTemplate) -> Refusal | None:
        """Return a quota's refusal of a resize. Only growth counts, so a pod may shrink while over quota."""
        for quota in self._by_namespace.get(new.namespace, ()):
            if _in_scope(quota, new.spec):
                held = _pod_usage(old) if _in_scope(quota, old.spec) else {}
                growth = Counter(_pod_usage(new)) - Counter(held)
                if refusal := _unstated(quota, new.spec) or self._overdraft(quota, growth):
                    return refusal
        return None

    def release_pod(self, template: PodTemplate) -> None:
        for quota in self._by_namespace.get(template.namespace, ()):
            if quota.ref in self._used and _in_scope(quota, template.spec):
                self._used.edit(quota.ref).subtract(_pod_usage(template))

    def charge_claim(self, claim: PersistentVolumeClaim) -> Refusal | None:
        return self.charge_usage(claim.namespace, _claim_usage(claim))

    def charge_expansion(self, claim: PersistentVolumeClaim, size: int) -> Refusal | None:
        growth = {name: size - claim.size for name in _claim_usage(claim) if name.endswith("requests.storage")}
        return self.charge_usage(claim.namespace, growth)

    def charge_workload(self, workload: Workload) -> Refusal | None:
        return self.charge_object(traits_of(workload.kind).resource, workload.namespace)

    def charge_object(self, resource: str, namespace: str) -> Refusal | None:
        """Charge a new object of a resource such as ``replicasets.apps``. Call this before the object is stored."""
        return self.charge_usage(namespace, count_usage(resource))

    def charge_usage(self, namespace: str, usage: Amounts) -> Refusal | None:
        """Charge what is not a pod's, which only the quotas without scopes count."""
        quotas = [quota for quota in self._by_namespace.get(namespace, ()) if not _scopes(quota)]
        return self._charge(quotas, usage, enforce=True)

    def release_usage(self, namespace: str, usage: Amounts) -> None:
        for quota in self._by_namespace.get(namespace, ()):
            if not _scopes(quota):
                self._use_of(quota).subtract(usage)

    def limit(self, namespace: str) -> bool:
        """Return True if the namespace has a quota."""
        return namespace in self._by_namespace

    def _charge(self, quotas: list[ResourceQuota], usage: Amounts, enforce: bool) -> Refusal | None:
        for quota in quotas if enforce else ():
            if refusal := self._overdraft(quota, usage):
                return refusal
        for quota in quotas:
            self._use_of(quota).update(usage)
        return None

    def _overdraft(self, quota: ResourceQuota, usage: Amounts) -> Refusal | None:
        used, hard = self._use_of(quota), _hard(quota)
        over = sorted(name for name in hard if usage.get(name) and used[name] + usage[name] > hard[name])
        return _exceeded(quota, over, usage, used) if over else None

    def _use_of(self, quota: ResourceQuota) -> Counter[str]:
        if quota.ref not in self._used:
            used = self._used.edit(quota.ref)
            for template, count in Counter(pod.template for pod in self._pods_in(quota.namespace)).items():
                if _in_scope(quota, template.spec):
                    used.update({name: value * count for name, value in _pod_usage(template).items()})
            used.update(self._stored.get(quota.namespace, {}))
        return self._used.edit(quota.ref)

    @cached_property
    def _stored(self) -> dict[str, Counter[str]]:
        """Return the usage of all but pods by namespace. Later objects are charged before they are stored."""
        stored: dict[str, Counter[str]] = {namespace: Counter() for namespace in self._by_namespace}
        for claim in self._objects.all(PersistentVolumeClaim):
            if claim.namespace in stored:
                stored[claim.namespace].update(_claim_usage(claim))
        for kind in WORKLOAD_KINDS:
            for workload in self._objects.all(kind.view) if kind.counted_by_quotas else ():
                if workload.namespace in stored:
                    stored[workload.namespace].update(count_usage(kind.resource))
        for ref, manifest in self._others.items():
            if ref.namespace in stored and ref.kind != PersistentVolumeClaim.__name__:
                stored[ref.namespace].update(usage_of(manifest))
        return stored


def _resource(name: str) -> str:
    return name.removeprefix("requests.").removeprefix("limits.")


def _hard(quota: ResourceQuota) -> Amounts:
    return {
        name: amount(_resource(name), limit.milli) for name, limit in (quota.spec.hard or quota.status.hard).items()
    }


def _pod_usage(template: PodTemplate) -> Amounts:
    usage = {"pods": 1, "count/pods": 1}
    usage |= {name: value for name, value in template.requests.items() if "/" not in name}
    usage |= {f"requests.{name}": value for name, value in template.requests.items()}
    return usage | {f"limits.{name}": value for name, value in pod_limits(template.spec).items() if "/" not in name}


def _claim_usage(claim: PersistentVolumeClaim) -> Amounts:
    usage = {"persistentvolumeclaims": 1, "requests.storage": claim.size}
    of_class = {f"{claim.class_name}.storageclass.storage.k8s.io/{name}": value for name, value in usage.items()}
    return usage | of_class | {"count/persistentvolumeclaims": 1}


def _scopes(quota: ResourceQuota) -> list[ScopeRequirement]:
    return [*map(ScopeRequirement, quota.spec.scopes), *quota.spec.scope_selector.match_expressions]


def _in_scope(quota: ResourceQuota, spec: PodSpec) -> bool:
    return all(_meets(scope, spec) for scope in _scopes(quota))


def _meets(scope: ScopeRequirement, spec: PodSpec) -> bool:
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return _is_best_effort(spec) == (scope.scope_name == "BestEffort")
        case "PriorityClass":
            values = (scope.values or ("",)) if scope.operator in ("In", "NotIn") else ()
            return Requirement("", scope.operator, values).accepts(spec.priority_class_name or None)
        case "CrossNamespacePodAffinity":
            rules = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
            terms = [
                t
                for rule in rules
                for t in (*rule.required, *(weighted.pod_affinity_term for weighted in rule.preferred))
            ]
            return any(term.namespaces or term.namespace_selector for term in terms)
    return False


def _is_best_effort(spec: PodSpec) -> bool:
    stated = (spec.resources, *(container.resources for container in spec.all_containers))
    lists = (resources for section in stated for resources in (section.requests, section.limits))
    return not any(resources[name].milli for resources in lists for name in (CPU, MEMORY) if name in resources)


def _unstated(quota: ResourceQuota, spec: PodSpec) -> Refusal | None:
    """Refuse a pod that omits cpu or memory that the quota limits, both in a container and at pod level."""
    missing: dict[str, list[str]] = {}
    for name in _MUST_BE_STATED if not (spec.resources.requests or spec.resources.limits) else ():
        for container in spec.all_containers if name in (quota.spec.hard or quota.status.hard) else ():
            stated = container.resources.limits if name.startswith("limits.") else container.resources.requests
            if _resource(name) not in stated:
                missing.setdefault(name, []).append(container.name)
    if not missing:
        return None
    wording = "; ".join(f"{name} for: {','.join(sorted(missing[name]))}" for name in sorted(missing))
    detail = f"The ResourceQuota {quota.name} requires every container to state {listed(sorted(missing), most=6)}."
    cause = Cause(f"is refused by the ResourceQuota {quota.name}", f"{detail} More nodes would not help.")
    return Refusal(f"failed quota: {quota.name}: must specify {wording}", cause)


def _exceeded(quota: ResourceQuota, names: list[str], asked: Amounts, used: Counter[str]) -> Refusal:
    def shown(amounts: Amounts, name: str) -> str:
        return str(quantity_of(_resource(name), amounts[name]))

    def all_shown(amounts: Amounts) -> str:
        return ",".join(f"{name}={shown(amounts, name)}" for name in names)

    hard = _hard(quota)
    figures = f"requested: {all_shown(asked)}, used: {all_shown(used)}, limited: {all_shown(hard)}"
    in_words = "; ".join(
        f"{shown(hard, name)} of {name}, {shown(used, name)} is used and the next needs {shown(asked, name)}"
        for name in names
    )
    cause = Cause(
        f"is over the ResourceQuota {quota.name} ({listed(names)})",
        f"The ResourceQuota {quota.name} allows {in_words}. More nodes would not help.",
    )
    return Refusal(f"exceeded quota: {quota.name}, {figures}", cause)
