"""Kueue in a run: it stands between the controllers and the scheduler, and holds pods back until their job is admitted.

Kueue keeps a Job suspended, and gates other pods. Here all pods are created and then held, which ends the same.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Self

from msgspec.structs import replace

from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import ApiObject, Labels, Namespace, ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.control_plane.kueue.dump import dump_of
from kubefit.simulator.control_plane.kueue.members import (
    Member,
    member_of,
    queued_pod_set,
    queued_template,
    waits_suspended,
)
from kubefit.simulator.control_plane.kueue.roster import Roster
from kubefit.simulator.control_plane.successors import stored_workload
from kubefit.simulator.kinds.kueue import KUEUE_KINDS, ClusterQueue, ResourceFlavor, Topology
from kubefit.simulator.kueue import reasons, unmodelled
from kubefit.simulator.kueue.flavors import FlavorAssigner, levels_of, with_flavors, within_topology, without_flavors
from kubefit.simulator.kueue.jobs import Admission, JobKey, Wait
from kubefit.simulator.kueue.managed import has_queues

_NO_PODS = "Kueue admits it, and its quota is counted. Its pods are not, since the snapshot lacks what makes them."
_EVICTED = "Kueue evicts a job that cannot replace a pod within its topology. It is not tried again as a whole."
_OTHER_FLAVOR = "A pod that is made again at its new size may get another flavor. Only its present one is tried."
_READ: tuple[type[ApiObject], ...] = (Namespace, *(kind.view for kind in KUEUE_KINDS))

Flavors = tuple[ResourceFlavor, ...]


class Kueue:
    """One run's Kueue."""

    def __init__(self, server: ApiServer, *, assumes_room: bool, settled: bool) -> None:
        """With `assumes_room`, the nodes are yet to be chosen, so nothing may depend on them."""
        self._server, self._assumes_room, self._settled = server, assumes_room, settled
        self.roster = Roster(server, dump_of(server, is_untouched=not settled))
        self.quota_before = self.roster.queues.tree.fork()
        """The use of quota when the cluster had settled."""
        self.depends_on_nodes = False
        """With `assumes_room`, whether other jobs may get the quota once the nodes are known."""
        self._departures = server.departures
        self._last: tuple[object, PodTemplate] | None = None
        self._doubted: tuple[ObjectRef, str] | None = None

    @classmethod
    def of(cls, server: ApiServer, *, assumes_room: bool, settled: bool = False) -> Self | None:
        """Return the cluster's Kueue, or None if it has no ClusterQueue."""
        is_there = has_queues(server.cluster.objects)
        return cls(server, assumes_room=assumes_room, settled=settled) if is_there else None

    def fork(self, server: ApiServer) -> Self:
        twin = copy.copy(self)
        twin._server, twin.roster = server, self.roster.fork(server)
        return twin

    def notice(self, applied: Sequence[ApiObject]) -> None:
        """Read the queues again, if these objects that were applied bear on them."""
        server, queues = self._server, self.roster.queues
        if not any(isinstance(item, _READ) for item in applied):
            return
        queues.configure(server.cluster.objects)
        server.departures += 1  # As with a departure, the pods that wait are tried again.
        for ref, message in unmodelled.about_applied(applied, queues):
            server.history.leave_out(ref, message)

    def settle(self) -> None:
        """Give every job its turn, including those of which the snapshot has only the Workload."""
        self._decide(None)
        self._settled, self._doubted, self.quota_before = True, None, self.roster.queues.tree.fork()

    def submit(self, pods: Sequence[Pod]) -> Sequence[Pod]:
        """Put the jobs of these pods in line, before any is decided. Return the pods that are not held back."""
        self.roster.enter(pods, settled=self._settled)
        if self._departures != self._server.departures:  # A topology may have room now.
            self._departures = self._server.departures
            self.roster.queues.try_again()
        held = self.roster.held
        return [pod for pod in pods if pod.key not in held] if held else pods

    def manages_any(self, pods: Sequence[Pod]) -> bool:
        """Return whether one of these new pods needs admission, or a pod that was deleted frees a job's quota."""
        server = self._server
        return any(map(self.roster.member, server.deleted or ())) or any(member_of(pod, server) for pod in pods)

    def let_through(
        self, workload: ObjectRef, pods: Iterable[Pod], *, may_preempt: bool
    ) -> Iterator[tuple[list[Pod], Failure | None]]:
        """Yield runs of a workload's pods as Kueue leaves them, with why they are held back if they are.

        Place each run before taking the next, since a job's domains are chosen from the room that is left.
        """
        stored = self._server.pods_of(workload)
        pods = [pod for pod in pods if stored.get(pod.name) is pod]
        if len(self.submit(pods)) == len(pods):
            yield pods, None
            return
        members, is_aware = self.roster.members.read(workload), self._server.cluster.objects.has(Topology)
        for _, of_job in groupby(pods, lambda pod: is_aware and (member := members.get(pod.name)) and member.key):
            decided = [self._decided(pod, may_preempt) for pod in of_job]
            decided = [(pod, wait) for pod, wait in decided if wait or self._server.resume(pod)]
            for wait, run in groupby(decided, lambda pair: pair[1]):
                yield [pod for pod, _ in run], wait and _failure(wait)

    def never_admitted(self, pods: Mapping[ObjectRef, Sequence[Pod]]) -> list[ObjectRef]:
        """Return the workloads of which some of these pods are held back, whatever nodes there are."""
        held = () if self.depends_on_nodes else self.roster.held
        return [ref for ref, own in pods.items() if any(pod.key in held for pod in own)]

    def growth_refusal(self, old: Pod, new: Pod) -> Failure | None:
        """Return why the flavors that a pod holds have no quota for its new size."""
        grown = self._grown(old, new)
        if not isinstance(grown, Wait):
            return None
        if (member := self.roster.member(old)) and self._alternatives(self.roster.queues.admitted[member.key]):
            self._server.history.leave_out(old.workload, _OTHER_FLAVOR)
        return _failure(grown)

    def resized(self, old: Pod, new: Pod) -> None:
        """Charge a pod's job for its new size, which `growth_refusal` allows."""
        roster = self.roster
        if isinstance(grown := self._grown(old, new), Admission) and (member := roster.member(old)):
            roster.queues.hold(member.key, grown)
            if job := roster.jobs.get(member.key):
                roster.jobs[member.key] = job.with_template(member.pod_set, queued_template(member, new))

    def move(self, pod: Pod) -> bool:
        """Hold a pod that is made again at a new size, so that it gets its flavors and a domain again.

        Return whether its job holds quota, which is still that for the old size.
        """
        roster, member = self.roster, self.roster.member(pod)
        if member is None:
            return False
        roster.held[pod.key] = pod.template
        if job := roster.queues.waiting.get(member.key):
            roster.jobs[member.key] = job = job.with_template(member.pod_set, queued_template(member, pod))
            roster.queues.submit(job)
        return member.key in roster.queues.admitted

    def stay(self, pod: Pod) -> None:
        """Undo `move` for a pod that found no node at its new size."""
        if pod.node:
            self.roster.held.pop(pod.key, None)
        elif pod.key in self.roster.held:
            self.move(pod)

    def _decide(self, key: JobKey | None) -> None:
        server, roster = self._server, self.roster
        for job in roster.queues.decide(key, None if self._assumes_room else roster.domains.find):
            if job.key not in roster.settings:
                server.history.leave_out(job.key.owner, _NO_PODS)
                continue
            workload, settings = roster.settings[job.key]
            assignments = roster.queues.admitted[job.key].pod_sets
            for pod_set in job.pod_sets:
                roster.domains.promise(job.key, pod_set.name, pod_set.template, assignments[pod_set.name].domains)
            for message in unmodelled.about_admitted(job, settings, roster.queues, server.cluster.objects):
                server.history.leave_out(workload, message, asked_about=self._settled)

    def _decided(self, pod: Pod, may_preempt: bool) -> tuple[Pod, Wait | None]:
        """Return the pod as its job's turn leaves it, and why it still waits if it does."""
        roster, member = self.roster, self.roster.member(pod)
        if member is None or (template := roster.held.get(pod.key)) is None:
            return pod, None
        self._decide(member.key)
        if member.key in roster.queues.waiting:
            wait = roster.queues.wait_of(member.key)
            self._declare_doubts(member.key, wait, may_preempt)
            if waits_suspended(member, pod.workload):
                self._server.suspend(pod)
        elif isinstance(found := self._admitted(pod, member, template), Wait):
            wait = found
        else:
            del roster.held[pod.key]
            return self._rewritten(pod, found), None
        # One that waits for room gets the rules of its flavor, so that a prediction can tell which nodes help.
        if flavors := next((reason.flavors for reason in wait.reasons if reason.flavors), None):
            template = self._with(template, flavors, None)
        return self._rewritten(pod, template), wait

    def _declare_doubts(self, key: JobKey, wait: Wait, may_preempt: bool) -> None:
        server, roster = self._server, self.roster
        workload, settings = roster.settings[key]
        if self._doubted != (workload, wait.message):  # Once is enough for a run of pods that wait alike.
            self._doubted, job, objects = (workload, wait.message), roster.jobs[key], server.cluster.objects
            for message in unmodelled.about_waiting(job, wait, settings, roster.queues, objects, may_preempt):
                server.history.leave_out(workload, message, asked_about=self._settled)

    def _admitted(self, pod: Pod, member: Member, template: PodTemplate) -> PodTemplate | Wait:
        """Return the template of a pod whose job is admitted, or why it has no domain."""
        objects, roster = self._server.cluster.objects, self.roster
        admission = roster.queues.admitted[member.key]
        flavors = self._flavors(admission.flavors_of(member.pod_set))
        aware = next((flavor for flavor in flavors if levels_of(flavor, objects)), None)
        others = self._alternatives(admission) if self._assumes_room else ()
        # A plan must hold the apps, but may leave the snapshot's jobs without room, and so without quota.
        self.depends_on_nodes |= bool(self._assumes_room and aware and (others or not self._settled))
        if others and (self.depends_on_nodes or roster.has_freed_quota):
            # Which flavor it gets depends on the nodes, so a lower bound has to allow any.
            return template.with_spec(tolerations=with_flavors(template, others).spec.tolerations, scheduling_gates=())
        if aware is None or self._assumes_room:
            return self._with(template, flavors, None if aware else {})
        if (domain := roster.domains.take(member.key, member.pod_set)) is None:
            workload = stored_workload(self._server, pod)
            kept = without_flavors(template.spec, workload.spec.template.spec if workload else PodSpec(), objects)
            template = with_flavors(template.with_spec(node_selector=kept.node_selector), flavors)
            if wait := self._replace_domains(replace(pod, template=template), member, aware, flavors):
                roster.held[pod.key] = template
                return wait
            domain = roster.domains.take(member.key, member.pod_set)
        return self._with(template, flavors, domain or {})

    def _replace_domains(self, pod: Pod, member: Member, aware: ResourceFlavor, flavors: Flavors) -> Wait | None:
        """Find domains for the pods that replace some of an admitted set. They stay in the one that it requires."""
        server, roster, cluster = self._server, self.roster, self._server.cluster
        names = (where for where, pod_set in roster.pods.read(member.key).items() if pod_set == member.pod_set)
        pods = [other for workload, name in names if (other := server.pods_of(workload).get(name))]
        pod_set = queued_pod_set(member, pod, sum(other.key in roster.held for other in pods))
        levels, required = levels_of(aware, cluster.objects), pod_set.topology.required
        if required not in levels:
            pod_set = pod_set._replace(topology=replace(pod_set.topology, required="", preferred=""))
        elif sibling := next((other for other in pods if other.node in cluster.nodes.position), None):
            labels = cluster.nodes[cluster.nodes.position[sibling.node]].labels
            home = {level: labels[level] for level in levels[: levels.index(required) + 1] if level in labels}
            pod_set = pod_set._replace(template=self._with(pod.template, (), home))
        found = roster.domains.find(pod_set, levels)
        if not isinstance(found, int):
            roster.domains.promise(member.key, member.pod_set, pod.template, found)
            return None
        if len(pods) > pod_set.size and required:
            server.history.leave_out(pod.workload, _EVICTED, asked_about=self._settled)
        queue = roster.queues.admitted[member.key].cluster_queue
        return Wait.for_flavors({member.pod_set: [reasons.no_domain(pod_set, flavors, found, queue)]})

    def _flavors(self, names: Iterable[str]) -> Flavors:
        return tuple(filter(None, (self._server.cluster.objects.get(ResourceFlavor, name) for name in names)))

    def _alternatives(self, admission: Admission) -> Flavors:
        """Return all the flavors of a job's queue, if it has a choice."""
        queue = self._server.cluster.objects.get(ClusterQueue, admission.cluster_queue)
        groups = queue.spec.resource_groups if queue else ()
        names = [flavor.name for group in groups for flavor in group.flavors]
        return self._flavors(names) if len(names) > len(groups) else ()

    def _with(self, template: PodTemplate, flavors: Flavors, domain: Labels | None) -> PodTemplate:
        """Return the template with flavors, and in a domain or with None in any. Replicas get one and the same."""
        arguments = template, flavors, domain
        if self._last is None or self._last[0] != arguments:
            admitted = with_flavors(template, flavors)
            if domain is None:
                admitted = within_topology(admitted, flavors, self._server.cluster.objects)
            elif domain:
                admitted = admitted.with_spec(node_selector=admitted.spec.node_selector | domain)
            self._last = arguments, admitted
        return self._last[1]

    def _rewritten(self, pod: Pod, template: PodTemplate) -> Pod:
        if template is not pod.template:
            pod = self._server.members.edit(pod.workload)[pod.name] = replace(pod, template=template)
        return pod

    def _grown(self, old: Pod, new: Pod) -> Admission | Wait | None:
        """Return what the job of an admitted pod would hold with the pod at its new size."""
        member, objects, queues = self.roster.member(old), self._server.cluster.objects, self.roster.queues
        admission = queues.admitted.get(member.key) if member else None
        if not member or not admission or (name := admission.name_of(member.pod_set)) is None:
            return None
        if (queue := objects.get(ClusterQueue, admission.cluster_queue)) is None:
            return None
        assignment, more = admission.pod_sets[name], Counter(new.template.requests)
        more.subtract(old.template.requests)
        flavors = FlavorAssigner(queue, objects, queues.tree).grow(assignment.flavors, +more)
        if isinstance(flavors, list):
            return Wait.for_flavors({member.pod_set: flavors})
        more.update(assignment.usage)
        grown = assignment._replace(flavors=flavors, usage=+more)
        return admission._replace(pod_sets={**admission.pod_sets, name: grown})


def _failure(wait: Wait) -> Failure:
    return Failure(wait.message, wait.causes, nodes_could_help=any(reason.flavors for reason in wait.reasons))
