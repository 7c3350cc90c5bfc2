"""Repeats on a new pod what mutating webhooks did to running ones, by comparing those with their own template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec.structs import replace

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.node import HOSTNAME
from kubefit.scheduling.objects.pod_spec import (
    DEFAULT_SCHEDULER,
    Affinity,
    Container,
    NodeAffinityRules,
    PodAffinityRules,
    PodAffinityTerm,
    PodSpec,
    SpreadConstraint,
)
from kubefit.scheduling.objects.policies import PriorityClass, RuntimeClass
from kubefit.scheduling.objects.quantity import ResourceList, is_extended
from kubefit.scheduling.objects.volumes import Resources

T = TypeVar("T")
Rule = TypeVar("Rule", PodAffinityTerm, SpreadConstraint)

_KNOWN_SIDECAR = re.compile(
    r"istio-|linkerd-|kuma-|consul-|envoy|osm-|vault-agent|daprd|otc-container|opentelemetry-auto|datadog-|gke-gcsfuse"
)


def with_injected(
    wanted: PodSpec, declared: PodSpec, running: PodSpec, *, known_only: bool = False
) -> tuple[PodSpec, list[str]]:
    """Return `wanted` plus the containers that `running` has and its template `declared` lacks, and their names.

    With `known_only`, a container must also have the name that a common injector gives it.
    """
    own = {container.name for container in declared.all_containers}
    if own.isdisjoint(container.name for container in running.containers):
        return wanted, []  # The pod is of another revision, not this one with more.
    own |= {container.name for container in wanted.all_containers}

    def injected(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        added = (container for container in containers if container.name not in own)
        return tuple(container for container in added if not known_only or _KNOWN_SIDECAR.match(container.name))

    containers, init_containers = injected(running.containers), injected(running.init_containers)
    spec = replace(
        wanted, containers=wanted.containers + containers, init_containers=init_containers + wanted.init_containers
    )
    return spec, [container.name for container in containers + init_containers]


@dataclass
class Mutations:
    """The differences between running pods and their template, other than added containers."""

    declared: PodSpec
    """The template that the pods were made from."""
    expected: PodSpec
    """That template after the built-in admission plugins, whose work is done anew and need not be learnt."""
    running: Sequence[PodSpec]
    """The pods, newest first."""
    objects: ObjectStore
    overrides: bool
    """Whether a value that differs from the template's is a webhook's. Otherwise only additions are."""
    learnt: dict[str, None] = field(default_factory=dict)
    """What `applied_to` has carried over, in words."""

    def applied_to(self, wanted: PodSpec) -> PodSpec:
        """Return `wanted` with the mutations. Where it differs from the pods' template, it has the last word."""
        fields: dict[str, Any] = {
            "containers": tuple(map(self._sized, wanted.containers)),
            "init_containers": tuple(map(self._sized, wanted.init_containers)),
        }
        changes = {
            "affinity": ("affinity", self._affinity(wanted.affinity)),
            "topology_spread_constraints": ("spread constraints", self._spread(wanted)),
            **self._volumes_and_claims(wanted),
            **self._scheduler_and_priority(wanted),
            # The old RuntimeClass may be what gave the pods their selector, tolerations and overhead.
            **(self._placement(wanted) if wanted.runtime_class_name == self.declared.runtime_class_name else {}),
        }
        for name, (words, value) in changes.items():
            if value != getattr(wanted, name):
                fields[name], self.learnt[words] = value, None
        return replace(wanted, **fields)

    def _sized(self, wanted: Container) -> Container:
        declared, expected = (_resources_in(spec, wanted.name) for spec in (self.declared, self.expected))
        running = [resources for spec in self.running if (resources := _resources_in(spec, wanted.name))]
        if not (declared and expected and running) or running[0] == expected:
            return wanted
        own = wanted.resources
        requests = self._amounts(
            own.limits | own.requests,
            declared.limits | declared.requests,
            expected.requests,
            [resources.limits | resources.requests for resources in running],
        )
        limits = self._amounts(own.limits, declared.limits, expected.limits, [other.limits for other in running])
        if not requests and not limits:
            return wanted
        self.learnt[f"the resources of {wanted.name}"] = None
        requests, limits = own.limits | own.requests | requests, own.limits | limits
        for name in requests.keys() & limits.keys():
            if is_extended(name) or requests[name].milli > limits[name].milli:
                limits[name] = requests[name]
        return replace(wanted, resources=Resources(requests, limits))

    def _amounts(
        self, wanted: ResourceList, declared: ResourceList, expected: ResourceList, running: list[ResourceList]
    ) -> ResourceList:
        learnt = {}
        for name, amount in running[0].items():
            if wanted.get(name) != declared.get(name):
                continue
            if name not in expected:
                learnt[name] = amount
            elif self.overrides and name in declared and all(other.get(name) != declared[name] for other in running):
                # A lone pod may have been resized in place. To take a smaller size from it could give a false yes.
                is_unanimous = len(running) > 1 and all(other.get(name) == amount for other in running)
                if amount.milli > declared[name].milli or is_unanimous:
                    learnt[name] = amount
        return learnt

    def _placement(self, wanted: PodSpec) -> dict[str, tuple[str, Any]]:
        newest, expected = self.running[0], self.expected
        selector = {
            key: value
            for key, value in newest.node_selector.items()
            if key not in expected.node_selector and key != HOSTNAME
            if all(spec.node_selector.get(key, value) == value for spec in self.running)
        }
        # Controllers and built-in plugins add the tolerations of node conditions and of extended resources.
        resources = {name for container in newest.all_containers for name in container.resources.requests}
        tolerations = tuple(
            toleration
            for toleration in newest.tolerations
            if toleration not in expected.tolerations + wanted.tolerations
            if toleration.key not in resources and not toleration.key.startswith("node.kubernetes.io/")
        )
        runtime = wanted.runtime_class_name or newest.runtime_class_name
        is_known = runtime and self.objects.has(RuntimeClass)
        overhead = {} if is_known or self.declared.overhead else newest.overhead
        return {
            "node_selector": ("a node selector", selector | wanted.node_selector),
            "tolerations": ("tolerations", wanted.tolerations + tolerations),
            "runtime_class_name": ("a RuntimeClass", runtime),
            "overhead": ("overhead", wanted.overhead or overhead),
        }

    def _scheduler_and_priority(self, wanted: PodSpec) -> dict[str, tuple[str, Any]]:
        newest, declared = self.running[0], self.declared
        changes: dict[str, tuple[str, Any]] = {}
        defaults = {"", DEFAULT_SCHEDULER}
        if {wanted.scheduler_name, declared.scheduler_name} <= defaults and newest.scheduler_name not in defaults:
            changes["scheduler_name"] = "a scheduler", newest.scheduler_name
        name = newest.priority_class_name
        is_unchanged = (wanted.priority_class_name, wanted.priority) == (declared.priority_class_name, None)
        if name and is_unchanged and self.expected.priority is None and declared.priority_class_name in ("", name):
            if not self.objects.has(PriorityClass):
                changes["priority"] = "a priority", newest.priority
                changes["preemption_policy"] = "a priority", wanted.preemption_policy or newest.preemption_policy
            if not self.objects.has(PriorityClass) or self.objects.get(PriorityClass, name):
                changes["priority_class_name"] = "a priority", name
        return changes

    def _volumes_and_claims(self, wanted: PodSpec) -> dict[str, tuple[str, Any]]:
        newest, declared = self.running[0], self.declared
        taken = {volume.name for volume in declared.volumes + wanted.volumes}
        # A volume that differs from pod to pod is that pod's own, and a new pod would not share it.
        volumes = tuple(
            volume
            for volume in newest.volumes
            if volume.name not in taken
            if all(other == volume for spec in self.running for other in spec.volumes if other.name == volume.name)
        )
        own_claims = {claim.name for claim in declared.resource_claims + wanted.resource_claims}
        claims = tuple(claim for claim in newest.resource_claims if claim.name not in own_claims)
        return {
            "volumes": ("volumes", wanted.volumes + volumes),
            "resource_claims": ("resource claims", wanted.resource_claims + claims),
        }

    def _affinity(self, wanted: Affinity) -> Affinity:
        own, declared = wanted.node_affinity, self.declared.affinity.node_affinity
        running = [spec.affinity.node_affinity for spec in self.running]
        required = self._shared(own.required, declared.required, [rules.required for rules in running])
        if required and any(term.match_fields for term in required.node_selector_terms):
            required = own.required  # A controller tied that pod to its node.
        preferred = self._shared(own.preferred, declared.preferred, [rules.preferred for rules in running])
        return Affinity(
            NodeAffinityRules(required, preferred),
            self._pod_rules(wanted, "pod_affinity"),
            self._pod_rules(wanted, "pod_anti_affinity"),
        )

    def _shared(self, wanted: T, declared: T, running: list[T]) -> T:
        """Return the value that all the mutated pods have, if the new template leaves the field as it was."""
        is_shared = all(value in (running[0], declared) for value in running)
        may_differ = self.overrides or not declared
        return running[0] if running[0] and wanted == declared and may_differ and is_shared else wanted

    def _pod_rules(self, wanted: Affinity, name: str) -> PodAffinityRules:
        own: PodAffinityRules = getattr(wanted, name)
        declared, newest = (getattr(spec.affinity, name) for spec in (self.declared, self.running[0]))
        keys = {term.topology_key for term in own.required + declared.required}
        required = tuple(_unmerged(term) for term in newest.required if term.topology_key not in keys)
        preferred = tuple(
            replace(weighted, pod_affinity_term=_unmerged(weighted.pod_affinity_term))
            for weighted in (() if declared.preferred else newest.preferred)
        )
        return PodAffinityRules(own.required + required, own.preferred or preferred)

    def _spread(self, wanted: PodSpec) -> tuple[SpreadConstraint, ...]:
        own = wanted.topology_spread_constraints
        keys = {rule.topology_key for rule in own + self.declared.topology_spread_constraints}
        rules = self.running[0].topology_spread_constraints
        return own + tuple(_unmerged(rule) for rule in rules if rule.topology_key not in keys)


def _resources_in(spec: PodSpec, name: str) -> Resources | None:
    return next((container.resources for container in spec.all_containers if container.name == name), None)


def _unmerged(rule: Rule) -> Rule:
    """Return a rule without the values of its pod's own labels, which the API server merges into the selector."""
    keys = rule.match_label_keys + (rule.mismatch_label_keys if isinstance(rule, PodAffinityTerm) else ())
    if not (keys and (selector := rule.label_selector)):
        return rule
    kept = tuple(requirement for requirement in selector.match_expressions if requirement.key not in keys)
    return replace(rule, label_selector=replace(selector, match_expressions=kept))
