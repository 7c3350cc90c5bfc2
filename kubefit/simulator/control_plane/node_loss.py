"""Takes nodes out of service and reschedules their pods."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.node import CORDON, HOSTNAME, UNREACHABLE, Taint
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.pod_topology_spread import PodTopologySpread
from kubefit.scheduling.text import counted, listed
from kubefit.simulator import devices
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.history import Preemption
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.group_restarts import delete_restarted, is_worker
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.ordered_ready import ordered_sets
from kubefit.simulator.control_plane.staying import goes_with_its_node, outlasts_an_outage
from kubefit.simulator.control_plane.successors import replacement_of
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.schema.questions import LossMode

_NEVER_REPLACED = (
    "Its pods tolerate an unreachable node for ever, so one on a failed node is down until it is deleted by hand. "
    "No room is counted for it elsewhere. Give the toleration tolerationSeconds, or name the workload in mayLose."
)
_TAINTS = {"cordon": (CORDON,), "outage": (Taint(UNREACHABLE.key, "NoSchedule"), UNREACHABLE)}


@dataclass
class Loss:
    """The result of taking some nodes out of service and rescheduling their pods."""

    plane: ControlPlane
    """The control plane once every pod has been tried."""
    evicted: list[Pod]
    """The pods as they were on the lost nodes, except those that stay there or were already terminating."""
    homes: dict[Pod, str]
    """For each pod that needed a new node, the one it got, or "" for none."""
    homeless: list[Pod]
    """The evicted and preempted pods that are left without a node. Placeholders and `excused` pods do not count."""
    victims: dict[Pod, str]
    """The same as `homes`, for the pods of other nodes that were preempted."""
    uncreated: dict[str, Failure]
    """By namespace and name, why a pod's replacement was never created."""
    nodes: Sequence[int] = ()
    excused: list[Pod] = field(default_factory=list)
    """The pods without a node that `mayLose` allows."""
    staying: list[Pod] = field(default_factory=list)
    """The pods that could live elsewhere, and whose tolerations leave them on the lost nodes or bring them back."""
    restarted: Sequence[Pod] = ()
    """The pods of other nodes that were deleted with an evicted pod's group. They are among the `homes`."""

    @property
    def moved(self) -> int:
        """The number of pods that went from the lost nodes to others."""
        unmoved = {*self.staying, *self.restarted}
        return sum(bool(node) and pod not in unmoved for pod, node in self.homes.items())

    @property
    def unplaced(self) -> int:
        return len(self.homeless)

    @property
    def fits(self) -> bool:
        return not self.homeless

    def failures(self) -> dict[str, Failure]:
        """Return why each pod has no node, by namespace and name."""
        return {attempt.pod.key: attempt.failure for attempt in self.plane.waiting()} | self.uncreated

    def successor(self, pod: Pod) -> Pod:
        """Return the pod that needs a node in place of a `homeless` one."""
        return self.plane.pods_of(pod.workload).get(pod.name) or devices.without_allocations(pod)

    def preemptor_of(self, pod: Pod) -> Pod | None:
        """Return the pod that took the room of one of the `victims`, and None for any other."""
        preemptions = reversed(self.plane.history.preemptions) if pod in self.victims else ()
        return next((each.by for each in preemptions if each.victim is pod), None)

    def waiting_for_removal(self) -> list[Pod]:
        """Return the homeless pods that only wait because the lost Nodes still count for topology spread."""
        if self.fits or not self.plane.cluster.present[list(self.nodes)].any():
            return []
        failures = self.failures()
        spread = [
            pod for pod in self.homeless if pod.key in failures and PodTopologySpread.name in failures[pod.key].plugins
        ]
        if not spread:
            return []
        trial = self.plane.fork()
        trial.settings, trial.progress, trial.may_preempt = trial.settings.unexplained(), None, False
        trial.give_up_on_waiting()
        trial.remove_nodes(self.nodes)
        trial.run((), map(self.successor, spread))
        return [pod for pod in spread if trial.pods_of(pod.workload)[pod.name].node]


def spread_in_words(waiting: Sequence[Pod]) -> str:
    """Return what to tell the user about the pods that are `waiting_for_removal`."""
    workloads = listed(dict.fromkeys(pod.workload.key for pod in waiting))
    return (
        f"Only the Nodes that stay keep {counted(len(waiting), 'pod')} of {workloads} pending, since they still count "
        "for topology spread. Delete the Nodes, or set nodeTaintsPolicy: Honor and do not tolerate their taints."
    )


def failure_domains(cluster: Cluster, each: Literal["node", "zone"]) -> dict[str, list[int]]:
    """Return the positions of the nodes that fail together, by node or zone name. Nodes need a label to have a zone."""
    domains: dict[str, list[int]] = {}
    for position in cluster.node_positions():
        node = cluster.nodes[position]
        if name := node.name if each == "node" else node.zone:
            domains.setdefault(name, []).append(position)
    return domains


def lose(plane: ControlPlane, nodes: Sequence[int], mode: LossMode, may_lose: MayLose | None = None) -> Loss:
    """Take the nodes out of service all at once in a fork of `plane`, make their pods again and schedule them."""
    plane.server.quotas.add_up()  # once, for all forks to share
    after = plane.fork()
    evicted = take_out(after, nodes, mode)
    restarted = delete_restarted(after.server, evicted)
    for pod in (*evicted, *restarted) if after.history.explained else ():
        after.history.explained.pop(pod.key, None)  # Its successor has its name, and is the one to explain.
    loss = make_again(after, evicted, restarted=restarted)
    plane.cluster.prepare_like(after.server.cluster)
    plane.history.keep_unmodelled_of(after.history)
    loss.nodes = nodes
    names = {plane.cluster.nodes.names[node] for node in nodes}
    if mode == "outage":
        loss.staying = [pod for node in nodes for pod in after.cluster.pods_on[node] if not goes_with_its_node(pod)]
        for pod in loss.staying:
            if not (may_lose and may_lose.covers(pod, plane, plane.cluster.nodes.named(names))):
                for history in (plane.history, after.history):
                    history.leave_out(pod.workload, _NEVER_REPLACED)
    else:
        loss.staying = [pod for pod, node in loss.homes.items() if node in names]
    if may_lose and loss.homeless:
        lost = plane.cluster.nodes.named(names)
        excused = {pod: may_lose.covers(pod, plane, lost) for pod in loss.homeless}
        loss.excused = [pod for pod in excused if excused[pod]]
        loss.homeless = [pod for pod in excused if not excused[pod]]
    return loss


def leaving(plane: ControlPlane, nodes: Sequence[int], mode: LossMode) -> list[Pod]:
    """Return the pods that would be evicted from these nodes."""
    pods = [pod for node in nodes for pod in plane.cluster.pods_on[node] if not goes_with_its_node(pod)]
    return [pod for pod in pods if not outlasts_an_outage(pod)] if mode == "outage" else pods


def take_out(plane: ControlPlane, nodes: Sequence[int], mode: LossMode) -> list[Pod]:
    """Cordon, taint or delete the nodes, and return the pods that are evicted."""
    evicted = leaving(plane, nodes, mode)
    if mode == "remove":
        plane.remove_nodes(nodes)
    else:
        plane.close_nodes(nodes, _TAINTS[mode], evicted, down=mode == "outage")
    return evicted


def outage_assumptions(evicted: Iterable[Pod]) -> list[Notice]:
    """Return a warning for each workload whose replacements wait until the unreachable pods are force-deleted."""
    message = (
        "Its pods on an unreachable node stay Terminating, and {} until they are force-deleted or the node is tainted "
        "node.kubernetes.io/out-of-service. The answer assumes that this is done."
    )
    reasons = {}
    for pod in evicted:
        if traits_of(pod.workload.kind).has_ordinals:
            reasons[pod.workload] = "are not replaced"
        elif any(term.topology_key != HOSTNAME for term in pod.template.spec.affinity.pod_anti_affinity.required):
            reasons[pod.workload] = "count for anti-affinity"
    return [Notice(ref, message.format(reason)) for ref, reason in reasons.items()]


def make_again(
    plane: ControlPlane,
    evicted: list[Pod],
    place: Callable[[list[Pod]], None] | None = None,
    *,
    restarted: Sequence[Pod] = (),
) -> Loss:
    """Create the deleted pods' successors. `place` gives them nodes, and by default the control plane does."""
    server = plane.server
    earlier_preemptions = len(server.history.preemptions)
    deleted = sorted((*evicted, *restarted), key=is_worker) if restarted else evicted
    successors = {pod: made for pod in deleted if (made := replacement_of(server, pod) or _by_hand(pod))}
    for pod, made in successors.items():
        if pod.workload in server.alterations:
            successors[pod] = replace(made, template=server.altered(made.template, pod.workload))
    place = place or (partial(_after_the_pending, plane) if restarted else partial(plane.run, ()))
    uncreated = _create_and_schedule(server, list(successors.values()), place)

    homes = {pod: server.pods_of(pod.workload).get(pod.name, made).node for pod, made in successors.items()}
    preemptions = server.history.preemptions[earlier_preemptions:]
    stranded = [preemption.victim for preemption in stranded_among(preemptions, server)]
    left = [pod for pod, node in homes.items() if not node and pod.template.priority >= 0]
    homeless = list({pod.key: pod for pod in (*stranded, *left)}.values())
    seen = {pod.key for pod in homes}
    victims = {}
    for pod in (preemption.victim for preemption in preemptions):
        if pod.key not in seen and not pod.terminating:
            seen.add(pod.key)
            successor = server.pods_of(pod.workload).get(pod.name)
            victims[pod] = successor.node if successor else ""
    evicted = [pod for pod in evicted if not pod.terminating]
    return Loss(plane, evicted, homes, homeless, victims, uncreated, restarted=restarted)


def _after_the_pending(plane: ControlPlane, pods: list[Pod]) -> None:
    """Schedule new pods. Those that were pending already come first, and may take the room that a restart frees."""
    plane.run((), [*plane.attempts.worth_retrying(), *pods])


def _create_and_schedule(server: ApiServer, pods: list[Pod], place: Callable[[list[Pod]], None]) -> dict[str, Failure]:
    """Create and schedule the pods as their controllers get to them. Return why the others were not created."""
    uncreated = {}
    sets = ordered_sets(server, pods)
    for ordered in sets:
        ordered.take_due()
    held_back = {pod for ordered in sets for pod in ordered.missing}
    due = [pod for pod in pods if pod not in held_back]
    while True:
        created = []
        for pod in due:
            if server.create(pod, admitted_before=pod.workload.kind == "Pod"):
                created.append(pod)
            else:
                uncreated[pod.key] = server.refused[pod.workload]
        place(created)
        sets = [ordered for ordered in sets if ordered.missing]
        if not created or not sets:
            break
        due = [pod for ordered in sets for pod in ordered.take_due()]
    for pod, name in ((pod, ordered.awaited) for ordered in sets for pod in ordered.missing):
        detail = f"Under OrderedReady, {pod.name} is not created until {name} is running and ready."
        uncreated[pod.key] = Failure.before_filters(detail, Cause(f"waits for {name} to be ready", detail))
    return uncreated


def _by_hand(pod: Pod) -> Pod | None:
    """Return a bare pod as its user would recreate it. No controller does that, but it still needs room."""
    return None if pod.terminating else devices.without_allocations(pod)


def stranded_among(preemptions: Iterable[Preemption], server: ApiServer) -> list[Preemption]:
    """Return the preemptions whose victim has no node now. Victims of negative priority do not count."""
    return [
        preemption
        for preemption in preemptions
        if not preemption.while_settling
        and preemption.victim.template.priority >= 0
        and not preemption.victim.terminating
        if not preemption.made_again
        or (
            (successor := server.pods_of(preemption.victim.workload).get(preemption.victim.name)) and not successor.node
        )
    ]
