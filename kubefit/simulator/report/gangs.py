"""Finds what the gang schedulers would do to a question's pods, and kubefit does not simulate."""

from collections.abc import Iterator, Mapping, Sequence

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import PodSetRef
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.admission import gang_keys as keys
from kubefit.simulator.admission.exclusive_topology import exclusive_key
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.gangs.gang import not_followed
from kubefit.simulator.gangs.kubernetes import GANG_GATES
from kubefit.simulator.gangs.membership import Running, first_of, gang_of, volcano_group_name
from kubefit.simulator.gangs.operators import operator_group
from kubefit.simulator.gangs.volcano import VolcanoGang
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.result import WorkloadResult

_KEYS = frozenset(keys.GANG_ANNOTATIONS)


def gang_notices(
    request: Request, plane: ControlPlane, workload: WorkloadResult, settings: Mapping[str, str], *, only_moves: bool
) -> Iterator[Notice]:
    """Yield the notices about a workload, whose labels and annotations and those of its pods are `settings`."""
    assert workload.sample is not None
    if not isinstance(workload.ref, PodSetRef) and _KEYS.isdisjoint(settings) and not gang_of(workload.sample):
        return
    ref, gang = workload.ref, plane.gangs.read(plane, workload.sample)
    messages = [*not_followed(settings), *(gang.unmodelled if gang else ())]
    if workload.missing and exclusive_key(ref) and (only_moves or plane.snapshot.state.members.read(ref)):
        messages.append("Its operator may restart the whole group in another domain, and that is not tried.")
    if not only_moves:
        messages += gang.unknown if gang else ()
        made = operator_group(ref)
        if gang is None:
            yield from _unheeded(request, ref, workload.sample, settings)
        elif isinstance(gang, VolcanoGang):
            messages += gang.limits.unmodelled()
        elif made and made.spec.queue:
            messages.append(f"It names the queue {shown(made.spec.queue)}, but not the scheduler {keys.VOLCANO}.")
        if made and made.is_optional:
            yield Notice(ref, "Its operator is taken to make a gang of its pods. It does that only if so configured.")
    yield from (Notice(ref, message, unmodelled=True) for message in messages)


def share_notices(plane: ControlPlane, pods: Sequence[Pod]) -> Iterator[Notice]:
    """Yield notices if several of Volcano's queues want more than the cluster has, since their weights then count."""
    asked = [pod for pod in pods if _is_volcanos(pod)]
    attempts = plane.waiting() if asked else ()
    if short := [last.pod for last in attempts if last.failure.nodes_could_help and _is_volcanos(last.pod)]:
        queues = sorted({*map(plane.cluster.ledger(Running).queue_of, (*asked, *short))})
        message = f"The queues {listed(map(shown, queues))} compete for room, and their shares of it are not applied."
        workloads: list[ObjectRef] = [pod.workload for pod in asked] if len(queues) > 1 else []
        yield from (Notice(workload, message, unmodelled=True) for workload in workloads)


def _is_volcanos(pod: Pod) -> bool:
    return pod.template.spec.scheduler_name == keys.VOLCANO


def _unheeded(request: Request, workload: ObjectRef, pod: Pod, settings: Mapping[str, str]) -> Iterator[Notice]:
    """Yield a notice if the pod names a gang or a queue that its scheduler knows nothing of.

    Where the request says so itself, that is only a warning. Otherwise the real scheduler may well heed it.
    """
    placed = "so its pods are placed one by one."
    if (ref := gang_of(pod)) and ref.source == "label":
        message = f"It names the gang {shown(ref.name)}, but its scheduler has no Coscheduling plugin, {placed}"
        in_doubt = request.scheduler is None
        yield Notice(workload, message + " Give its PodGroup, or choose a `scheduler`." * in_doubt, in_doubt)
    elif ref:
        message = f"It names the pod group {shown(ref.name)}, but the feature gates for gangs are off, {placed}"
        in_doubt = all(request.feature_gates.get(gate, True) for gate in GANG_GATES)
        yield Notice(workload, message + " Set `featureGates` to say whether they are." * in_doubt, in_doubt)
    elif name := volcano_group_name(pod) or first_of(settings, keys.VOLCANO_QUEUES):
        message = f"It names {shown(name)} to Volcano, but its schedulerName is not {keys.VOLCANO}, {placed}"
        yield Notice(workload, message, unmodelled=True)  # One of Volcano's webhooks can set the name.
