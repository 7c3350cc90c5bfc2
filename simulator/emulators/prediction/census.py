"""Which pods a plan must hold, found by running the controllers against a scheduler that always says yes."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.framework.scheduler import Outcome
from scheduling.label_index import PodGroups, bump
from scheduling.objects.pod import Pod
from scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim
from simulator.controllers.control_plane import ControlPlane, Progress, Settings
from simulator.controllers.daemon_set import node_of
from simulator.controllers.node_groups import add_nodes
from simulator.emulators.prediction.offer import Counts, Offer
from simulator.emulators.study import Study

_SOMEWHERE = "(somewhere)"
_PODS_BETWEEN_REPORTS = 256


def is_daemon(pod: Pod) -> bool:
    return pod.workload.startswith("DaemonSet/")


class Census(ControlPlane):
    """The cluster as every plan leaves it, with a few sample nodes of each group.

    Admission, quotas and rollouts take their usual course. DaemonSet pods are really placed, since they have no
    choice of node. All others are told that they have a node, and take no room.
    """

    def __init__(self, study: Study, offer: Offer, samples: Counts, progress: Progress | None) -> None:
        super().__init__(study.snapshot, Settings(study.profiles), progress)
        self.may_preempt = False
        self.existing = len(self.server.cluster.nodes)
        """The sample nodes follow from this position on."""
        self.samples = samples
        self.lacking_claims: set[Pod] = set()
        """Those that came before their claims did."""
        self.arrivals = PodGroups()
        """Every pod that was scheduled. In place of a node, each has its workload's number in `sources`."""
        self.sources: dict[tuple[str, bool], int] = {}
        self.highest_priority = {False: -(2**63), True: -(2**63)}
        """Of the pods that might preempt, before and after the cluster has settled."""
        self._promised: set[Pod] = set()
        add_nodes(self.server.cluster, dict(zip(offer.sources, samples, strict=True)))
        self.settle()
        controllers = study.apps.apply(self.server)
        self.run(controllers)
        self.asked_about = {controller.ref for controller in controllers}
        counted = {each.ref: each.counted() for each in controllers}
        self.refused = [each.ref for each in controllers if len(counted[each.ref]) < each.desired]
        """The apps that lack pods even so."""
        self.wanted = [pod for pods in counted.values() for pod in pods if pod in self._promised]
        """The apps' pods that need a node."""
        self.pending = [
            pod
            for workload, pods in self.server.members.shared.items()
            if workload not in self.asked_about
            for pod in pods.values()
            if pod in self._promised
        ]

    def schedule(self, workload: str, pods: Iterable[Pod]) -> None:
        source = self.sources.setdefault((workload, self.settled), len(self.sources))
        for index, pod in enumerate(pods):
            if self.server.pods_of(workload).get(pod.name) is pod:
                bump(self.arrivals.counts_for(pod.template.identity, pod.terminating), source, 1)
                self.record(self._outcome_for(pod))
            if self.progress and not index % _PODS_BETWEEN_REPORTS:
                self.progress(0, 1)

    def sample_positions(self, group: int) -> range:
        start = self.existing + sum(self.samples[:group])
        return range(start, start + self.samples[group])

    def _outcome_for(self, pod: Pod) -> Outcome:
        real = self.scheduler.schedule(pod, preempt=False) if is_daemon(pod) else None
        if real is None or real.failure or self.settled:
            self.highest_priority[self.settled] = max(self.highest_priority[self.settled], pod.template.priority)
        if real and not (real.failure and self.settled):
            return real
        promised = replace(pod, node=node_of(pod) if real else _SOMEWHERE)
        self._promised.add(promised)
        if pod.template.spec.volumes and not self._has_claims(pod):
            self.lacking_claims.add(promised)
        return Outcome(promised)

    def _has_claims(self, pod: Pod) -> bool:
        objects = self.server.cluster.objects
        return all(objects.get(PersistentVolumeClaim, name, pod.namespace) for name in pod.claim_names)


def nodes_named(census: Census, offer: Offer) -> Counts:
    """By group, how many nodes it takes to reach the last one that a rule names, by itself or by its switch."""
    text = " ".join(_rules_about_nodes(census))
    reach = []
    for source in offer.sources:
        found = re.findall(rf"(?<![\w.-]){re.escape(source.group.name)}-(switch-)?(\d{{1,5}})(?![\w.-])", text)
        per_switch = source.group.nodes_per_switch or 0
        ends = [
            (int(number) + 1) * (per_switch if switch else 1)
            for switch, number in found
            if switch or f"{source.group.name}-{number}" not in census.server.snapshot.nodes
        ]
        reach.append(max(ends, default=0))
    return tuple(reach)


def _rules_about_nodes(census: Census) -> Iterable[str]:
    for template in {pod.template for pod in (*census.wanted, *census.pending) if not is_daemon(pod)}:
        spec = template.spec
        yield from (spec.node_name, *spec.node_selector.values())
        if required := spec.affinity.node_affinity.required:
            yield repr(required)
    for volume in census.server.cluster.objects.all(PersistentVolume):
        if required := volume.spec.node_affinity.required:
            yield repr(required)
