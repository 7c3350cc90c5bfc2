"""The gangs of the Coscheduling plugin, as scheduler-plugins has it and as Koordinator does."""

from collections.abc import Sequence

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.gangs import CoschedulingGroup, KoordinatorGroup
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import PODS, amounts, quantity_of
from kubefit.scheduling.plugins.koordinator import annotations
from kubefit.scheduling.text import exact_amount, listed, shown
from kubefit.simulator.admission import gang_keys as keys
from kubefit.simulator.gangs.gang import Gang, in_all_nodes, not_followed, total_of, whole_number, without_spec
from kubefit.simulator.gangs.membership import GangRef, first_of
from kubefit.simulator.gangs.operators import operator_group

_TOLERATED_SHORTFALL = 0.1
"""The share of the minimum that may be missing without Coscheduling releasing the members that wait."""


def has_pod_group(ref: GangRef, pod: Pod) -> bool:
    """Return False for a gang that its pods' own labels or annotations define, which only Koordinator reads."""
    labels = pod.template.labels
    return ref.source == "operator" or keys.COSCHEDULING_LABEL in labels or keys.OLD_COSCHEDULING_LABEL in labels


def _pod_group(gang: Gang) -> CoschedulingGroup | None:
    if made := operator_group(gang.member.workload):
        return CoschedulingGroup(spec=made.spec)
    objects, (_, namespace, name) = gang.server.cluster.objects, gang.ref
    group = objects.get(CoschedulingGroup, name, namespace) or objects.get(KoordinatorGroup, name, namespace)
    gang.unknown += without_spec(group)
    return group


class CoschedulingGang(Gang):
    """The pods that carry the label of one PodGroup."""

    system = "Coscheduling"

    def read(self) -> None:
        if group := _pod_group(self):
            self.min_resources.update(amounts(group.spec.min_resources))
            self.minimum = max(group.spec.min_member, 1 if self.min_resources else 0)
        else:
            self.lacks(CoschedulingGroup, self.ref.name, "PodGroup not found")

    def shortage(self) -> Failure | None:
        """Compare `minResources` with the free room of all nodes together, whatever their taints and labels."""
        if not self.min_resources:
            return None
        cluster, own, gaps = self.server.cluster, total_of(self.running), {}
        for name, wanted in sorted({**self.min_resources, PODS: self.minimum}.items()):
            free = in_all_nodes(cluster, cluster.allocatable_of(name) - cluster.requested_of(name))
            if wanted > free + own[name]:
                gaps[name] = wanted - free - own[name]
        if not gaps:
            return None
        short = listed(f"{exact_amount(name, gap)} {name}" for name, gap in gaps.items())
        detail = f"The minResources of its gang {self.name} are {short} more than all nodes together have free."
        entries = " ".join(f"{name}:{quantity_of(name, gap)}" for name, gap in gaps.items())
        message = f"0/{cluster.node_count} nodes are available: resource gap: map[{entries}]."
        return Failure(message, (Cause(f"is in a gang whose minResources lack {short}", detail),))

    def too_few(self, have: int) -> str:
        return (
            f"0/{self.server.cluster.node_count} nodes are available: pre-filter pod {self.member.name} cannot find "
            f"enough sibling pods, current pods number: {have}, minMember of group: {self.minimum}."
        )

    def rejected(self, waiting: Sequence[Pod], pod: Pod, message: str) -> str:
        if self.lacking <= self.minimum * _TOLERATED_SHORTFALL:
            return message
        reason = f"PodGroup {self.ref.key} gets rejected due to Pod {pod.name} is unschedulable even after PostFilter"
        return _with_reason(message, reason)


class KoordinatorGang(Gang):
    """A gang that a PodGroup defines, or else its pods' own labels or annotations."""

    system = "Koordinator"

    def read(self) -> None:
        labels, namespace = self.member.template.labels, self.ref.namespace
        names_a_group = has_pod_group(self.ref, self.member)
        group = _pod_group(self) if names_a_group else None
        settings = group.metadata.annotations if group else self.member.annotations
        written = labels.get(f"{keys.LIGHTWEIGHT}min-available") or settings.get(f"{keys.KOORDINATOR}min-available")
        not_ready = f"gang has not init, gangName: {self.ref.key}, podName: {self.member.key}"
        if group:
            self.minimum = group.spec.min_member
        elif names_a_group:
            self.lacks(KoordinatorGroup, self.ref.name, not_ready)
        elif (minimum := whole_number(written)) is not None:
            self.minimum = minimum
        else:
            problem = f'is "{shown(written)}", which is not a number' if written else "is missing"
            detail = f"Its gang {self.name} never starts, because {keys.KOORDINATOR}min-available {problem}."
            self.missing = Failure.before_filters(not_ready, Cause("is in a gang that has no minimum", detail))
        self._policy = first_of(settings, keys.MATCH_POLICIES)
        self.counts_running = self._policy != "only-waiting"
        # A PodGroup outlives its pods. A gang that only they define is forgotten with the last of them.
        self._has_run = group is not None and (
            self.ref in self.memory.started or group.status.phase in ("Scheduled", "Running")
        )
        names = annotations.read(settings.get(f"{keys.KOORDINATOR}groups"), list[str], [])
        if isinstance(names, annotations.Unreadable):
            message = f"Its annotation {keys.KOORDINATOR}groups is no JSON list of names, so Koordinator ignores it."
            self.server.history.warn(self.member.workload, message)
        else:
            listed_gangs = (GangRef("label", *name.partition("/")[::2]) for name in dict.fromkeys(names))
            self.partners = [ref for ref in listed_gangs if ref != ("label", namespace, self.ref.name)]
        self.unmodelled += not_followed(group.metadata.annotations if group else ())

    def counts_already(self) -> int:
        if not self.counts_running:
            return 0
        once_satisfied = self._policy != "waiting-and-running" and (self.running or self._has_run)
        return self.minimum if once_satisfied else len(self.running)

    def has_started(self) -> bool:
        return super().has_started() and bool(self.counts_already() or not self.partners)

    def too_few(self, have: int) -> str:
        return f"gang child pod not collect enough, gangName: {self.ref.key}, podName: {self.member.key}"

    def rejected(self, waiting: Sequence[Pod], pod: Pod, message: str) -> str:
        return _with_reason(message, f'Gang "{self.ref.key}" gets rejected due to pod is unschedulable')


def _with_reason(message: str, reason: str) -> str:
    """Add a PostFilter plugin's reason to a FailedScheduling message, after that of preemption if it has one."""
    return f"{message}, {reason}" if " preemption: " in message else f"{message} {reason}"
