"""Carries out an upgrade on a control plane, one batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.node import CORDON
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import listed
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.group_restarts import delete_restarted
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.node_loss import leaving, make_again, stranded_among, take_out
from kubefit.simulator.controllers import controller_for
from kubefit.simulator.controllers.controller import ReconcileMode
from kubefit.simulator.controllers.daemon_set import DaemonSetController
from kubefit.simulator.emulators.upgrade.pool import Replacement
from kubefit.simulator.schema.questions import BlockingBudget, UpgradeStep
from kubefit.simulator.simulation.budgets import Budgets


@dataclass(frozen=True)
class Start:
    """The cluster before an upgrade, with the new nodes still absent. It is the same for any size of batch."""

    plane: ControlPlane
    replacements: list[Replacement]
    daemon_sets: list[Workload]
    budgets: Budgets
    may_lose: MayLose

    @property
    def pods(self) -> list[Pod]:
        """Return the pods that have to leave the old nodes."""
        position = self.plane.cluster.nodes.position
        return leaving(self.plane, [position[own.old.name] for own in self.replacements], "cordon")


class _Drained(NamedTuple):
    """How the evictions of a batch ended."""

    rounds: int
    held: list[Pod]
    """The pods that budgets never let go."""
    slowed_by: set[str]


class Run:
    """One upgrade, on its own fork of the cluster."""

    def __init__(self, start: Start, surge: int, unavailable: int, *, explained: bool = False) -> None:
        self._start, self._surge, self._size = start, surge, surge + unavailable
        self.plane = plane = start.plane.fork()
        plane.progress = None
        if not explained:
            plane.settings = plane.settings.unexplained()
        controllers = (controller_for(plane.server, own, ReconcileMode.FILL) for own in start.daemon_sets)
        self._daemon_sets = [own for own in controllers if isinstance(own, DaemonSetController)]
        waiting = [attempt.pod for attempt in plane.waiting()]
        self._stuck = {pod.key for pod in waiting}
        self._short_daemon_sets = {pod.workload for pod in waiting if pod.only_node}
        self.steps: list[UpgradeStep] = []
        self.before_drain = start.plane
        """A fork from when the last step's surge had joined."""
        self.displaced: dict[str, Pod] = {}
        """By key, the pods that were evicted and need a new node, each as it first was."""
        self.last: dict[str, Pod] = {}
        """The same for the last step alone, with the daemon pods of its new nodes that found no room."""
        self.uncreated: dict[str, Failure] = {}
        self.lost: set[str] = set()

    @property
    def total_steps(self) -> int:
        return -(-len(self._start.replacements) // self._size)

    @property
    def stalls(self) -> bool:
        return self.steps[-1].stalls

    def take_steps(self) -> Iterator[UpgradeStep]:
        """Yield each step as it ends, up to the first that stalls."""
        replacements = self._start.replacements
        for first in range(0, len(replacements), self._size):
            self.steps.append(step := self._step(replacements[first : first + self._size]))
            yield step
            if step.stalls:
                return

    def node_of(self, pod: Pod) -> str:
        """Return the node that the pod or its replacement has now, or "" for none."""
        now = self.plane.pods_of(pod.workload).get(pod.name)
        return now.node if now else ""

    def _step(self, batch: Sequence[Replacement]) -> UpgradeStep:
        plane, early, late = self.plane, batch[: self._surge], batch[self._surge :]
        old = [plane.cluster.nodes.position[own.old.name] for own in batch]
        preemptions, self.last, self.uncreated = len(plane.history.preemptions), {}, {}
        self._join(early)
        self.before_drain = plane.fork()
        drained = self._drain(old)
        waiting = [] if drained.held else self._delete(old)
        left = {"", *(own.old.name for own in batch)}  # A pod of another node was only restarted with its group.
        moved = sum(bool(self.node_of(pod)) for pod in self.last.values() if pod.node in left)
        # The pods are judged before the rest of the batch's new nodes join, since they would be down until then.
        unplaced, lost = self._without_a_node(old, preemptions)
        is_through = not (unplaced or drained.held)
        if is_through and late:
            self._join(late)
            unplaced = [key for key in self._without_a_node(old, preemptions)[0] if key not in lost]
        self.lost.update(lost)
        blocks = self._blocks(drained.held)
        joined = batch if is_through else early
        return UpgradeStep(
            add=len(early),
            drain=[own.old.name for own in batch],
            moved=moved,
            unplaced=len(unplaced),
            blocked_by=[block.budget for block in blocks],
            add_after=len(joined) - len(early),
            new_nodes=[own.new.name for own in joined],
            zones=[*dict.fromkeys(own.old.zone for own in batch if own.old.zone)],
            rounds=drained.rounds,
            waits_for=sorted(drained.slowed_by - {block.budget for block in blocks}),
            budgets=blocks,
            unplaced_pods=unplaced,
            lost_pods=lost,
            waiting_for_removal=[pod.key for pod in waiting if self.node_of(pod)],
        )

    def _join(self, replacements: Sequence[Replacement]) -> None:
        """Let new nodes join. They get their daemon pods first, and then any pending pods that fit."""
        if not replacements:
            return
        plane = self.plane
        nodes = [plane.cluster.nodes.position[own.new.name] for own in replacements]
        plane.join(nodes, [pod for own in replacements for pod in own.pods])
        daemons = [pod for controller in self._daemon_sets for pod in controller.create_on(nodes)]
        plane.run((), daemons)
        for pod in daemons:
            if not self.node_of(pod) and pod.workload not in self._short_daemon_sets:
                self.last[pod.key] = pod

    def _drain(self, nodes: list[int]) -> _Drained:
        """Cordon the nodes, and evict their pods in rounds, each as large as the budgets allow."""
        plane, budgets = self.plane, self._start.budgets
        plane.close_nodes(nodes, [CORDON], [], down=False)
        # As kubectl drain does, it lists the pods once. One that tolerates the cordon and comes back is not evicted.
        held, rounds, slowed_by = leaving(plane, nodes, "cordon"), 0, set[str]()
        while evicted := budgets.evictable(held, plane.server):
            plane.evict(evicted)
            self._make_again(evicted)
            held = [pod for pod in held if plane.pods_of(pod.workload).get(pod.name) is pod]
            slowed_by.update(ref for pod in held for ref in budgets.asked_about(pod))
            rounds += 1
        return _Drained(rounds, held, slowed_by)

    def _blocks(self, held: list[Pod]) -> list[BlockingBudget]:
        """Return the budgets that hold these pods, and name the replacements that each waits for in vain."""
        budgets = self._start.budgets
        blocks = budgets.blocking(held, (), self.plane.server)
        for block in blocks:
            down = (pod for pod in self.last.values() if not self.node_of(pod))
            if awaited := [pod.key for pod in down if block.budget in budgets.asked_about(pod)]:
                block.message += f" It waits for {listed(awaited)} to get a node."
        return blocks

    def _delete(self, nodes: list[int]) -> list[Pod]:
        """Delete the drained Nodes. Return the pods that had no node until then."""
        plane = self.plane
        names = {plane.cluster.nodes.names[node] for node in nodes}
        waiting = [pod for pod in self.last.values() if not self.node_of(pod)]
        came_back = take_out(plane, nodes, "remove")
        for attempt in plane.waiting():
            if attempt.pod.only_node in names and any(own.ref == attempt.pod.workload for own in self._daemon_sets):
                plane.server.delete(attempt.pod)
        if waiting:  # The Nodes have counted for topology spread.
            plane.run((), [attempt.pod for attempt in plane.waiting()])
        if came_back or self.uncreated:
            self._make_again(came_back)
        return waiting

    def _make_again(self, evicted: list[Pod]) -> None:
        """Replace these pods, and those whose controllers could not do so earlier in the step."""
        restarted = delete_restarted(self.plane.server, evicted)
        for pod in (*evicted, *restarted):  # A pod that moves again is explained by its last move.
            self.plane.history.explained.pop(pod.key, None)
        loss = make_again(self.plane, [*(self.last[key] for key in self.uncreated), *evicted], restarted=restarted)
        self.uncreated = loss.uncreated
        for pod in loss.homes:
            self.last.setdefault(pod.key, pod)
            if pod.key not in self._stuck:
                self.displaced.setdefault(pod.key, pod)

    def _without_a_node(self, old: list[int], first_preemption: int) -> tuple[list[str], list[str]]:
        """Return the pods that the step has left without a node: those that count, and those that `mayLose` allows."""
        stranded = stranded_among(self.plane.history.preemptions[first_preemption:], self.plane.server)
        left = (pod for pod in self.last.values() if not self.node_of(pod) and pod.template.priority >= 0)
        pods = {pod.key: pod for pod in (*(own.victim for own in stranded), *left) if pod.key not in self._stuck}
        gone = self.plane.cluster.nodes.nowhere()
        gone[old] = True
        lost = [key for key, pod in pods.items() if self._start.may_lose.covers(pod, self.before_drain, gone)]
        return [key for key in pods if key not in lost], lost
