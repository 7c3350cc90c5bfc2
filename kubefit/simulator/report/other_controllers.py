"""Finds the signs that something which is not simulated would change the pods that a question is about."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler
from kubefit.scheduling.objects.base import Namespace, ObjectRef
from kubefit.scheduling.objects.node import OS
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.catalog.custom import MAY_CHANGE_PODS
from kubefit.simulator.catalog.roles import Role
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.report import autoscaling, kueue, queues
from kubefit.simulator.report.gangs import gang_notices, share_notices
from kubefit.simulator.report.injection import injection_notices
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.result import Result, WorkloadResult

_OS_LABELS = {OS, "beta.kubernetes.io/os", "node.kubernetes.io/windows-build"}


def notices_of_other_controllers(context: SimulationContext[Request], result: Result) -> Iterator[Notice]:
    snapshot, objects = context.snapshot, result.plane.cluster.objects
    custom = [*(snapshot.catalog.custom | context.apps.catalog.custom).values()]
    given = [source for apps in (context.apps, *context.apps.hooks) for source in apps.wanted]
    applied = {source.ref: source for source in given if isinstance(source, Workload)}
    samples: dict[ObjectRef, Pod] = {}
    growing: dict[str, Namespace | None] = {}
    systems = _systems_other_than_linux(result)
    for workload in result.workloads:
        source = applied.get(workload.ref) or snapshot.owners.workloads.get(workload.ref)
        # A pod that only moves has been let in by its queue, its quotas and its namespace already.
        is_admitted = context.spec.moves_pods and workload.ref not in context.apps.catalog.entries
        is_admitted = is_admitted and not context.apps.what_if.touches(workload.ref)
        settings = _settings_of(workload, source)
        # A suspended Job wants no pods, but its queue will resume it.
        if not is_admitted and (workload.desired or (source and source.spec.suspend)):
            yield from queues.queue_notices(workload.ref, settings)
            yield from kueue.unqueued_notices(result.plane, workload, settings)
        if not workload.desired or (pod := workload.sample) is None or pod.placeholder:
            continue
        samples[workload.ref] = pod
        yield from gang_notices(context.request, result.plane, workload, settings, only_moves=is_admitted)
        siblings = snapshot.membership.pods_of(source) if source else _pods_in_snapshot(context, workload.ref)
        yield from injection_notices(pod, objects, snapshot, siblings)
        yield from _operating_system_notices(workload, pod, siblings, systems)
        if not is_admitted:
            growing[pod.namespace] = namespace = objects.get(Namespace, pod.namespace)
            yield from queues.namespace_notices(pod, namespace) if namespace else ()
    yield from share_notices(result.plane, [*samples.values()])
    yield from kueue.notices_about_records(context.apps.objects)
    quotas = [quota for quota in custom if quota.role is Role.QUOTA]
    for name, namespace in growing.items():
        yield from queues.quota_notices(quotas, name, namespace)
    for scaler in custom:
        if scaler.role is Role.SCALER and scaler.notice and samples.keys() & autoscaling.scaled_by(scaler):
            yield scaler.notice
    for ref in context.apps.catalog.entries:
        if ref.kind == "ClusterColocationProfile":  # It has a view, but only so that Koordinator is detected.
            yield Notice(ref, MAY_CHANGE_PODS, unmodelled=True)
    yield from _resize_notices(context, result, samples)
    failures = (workload.failure for workload in result.workloads if workload.first_unplaced)
    if not context.spec.chooses_node_counts and any(failure and failure.nodes_could_help for failure in failures):
        yield from autoscaling.node_autoscaler_warnings(snapshot, custom, result)


def _pods_in_snapshot(context: SimulationContext[Request], workload: ObjectRef) -> list[Pod]:
    return [*context.snapshot.state.members.read(workload).values()]


def _settings_of(workload: WorkloadResult, source: Workload | None) -> dict[str, str]:
    """Return the labels and annotations of a workload and its pods."""
    settings = {**workload.sample.annotations, **workload.sample.template.labels} if workload.sample else {}
    for metadata in (source.spec.template.metadata, source.metadata) if source else ():
        settings |= metadata.annotations | metadata.labels
    return settings


def _resize_notices(
    context: SimulationContext[Request], result: Result, samples: dict[ObjectRef, Pod]
) -> Iterator[Notice]:
    """Yield notices for the VPAs whose sizes are not counted. A template's new pods get a recommendation as it is."""
    snapshot, given, kind = context.snapshot, context.apps.catalog.entries, context.request.kind
    # The result has the pods of the worst loss only, and any other pod moves in some other loss.
    tries_every_loss = getattr(context.request, "each", None) or getattr(context.request, "survive", None)
    for autoscaler in result.plane.cluster.objects.all(VerticalPodAutoscaler):
        target, is_given = autoscaler.target, autoscaler.ref in given
        if is_given and kind == "vertical":
            continue  # Its recommendation is the question.
        if target in context.apps.what_if.recommendations.by_target:
            continue
        stored = snapshot.objects.get(VerticalPodAutoscaler, autoscaler.name, autoscaler.namespace)
        if stored and not autoscaler.status.recommendation.container_recommendations:
            autoscaler = replace(autoscaler, status=stored.status)
        if autoscaler.status.recommendation.container_recommendations:
            is_in_doubt = (
                target not in samples or kind == "vertical" or (context.spec.moves_pods and target not in given)
            )
        else:
            is_in_doubt = is_given or target in given
        pod = samples.get(target)
        if pod is None and tries_every_loss and not traits_of(target.kind).one_per_node:
            pod = next(iter(context.snapshot.state.members.read(target).values()), None)
        if is_in_doubt and pod:
            yield from autoscaling.resize_notices(autoscaler, pod.template.spec)
        elif is_in_doubt and is_given and (running := snapshot.owners.workloads.get(target)):
            yield from autoscaling.resize_notices(autoscaler, running.spec.template.spec)


def _systems_other_than_linux(result: Result) -> dict[str, str]:
    cluster = result.plane.cluster
    nodes = (cluster.nodes[position] for position in cluster.node_positions())
    return {node.name: system for node in nodes if (system := node.metadata.labels.get(OS, "linux")) != "linux"}


def _operating_system_notices(
    workload: WorkloadResult, pod: Pod, siblings: list[Pod], systems: dict[str, str]
) -> Iterator[Notice]:
    """Yield a notice if pods went to nodes on which they may not start. The scheduler does not read `spec.os`."""
    spec, own = pod.template.spec, pod.template.spec.os.name or "linux"
    if own == "linux" and not systems:
        return
    usable = {own}
    if not spec.os.name:
        required = spec.affinity.node_affinity.required
        rules = (rule for term in (required.node_selector_terms if required else ()) for rule in term.match_expressions)
        if _OS_LABELS & {*spec.node_selector, *(rule.key for rule in rules)}:
            return
        # Its running pods show where its image runs.
        usable |= {systems.get(sibling.node, "linux") for sibling in siblings if not sibling.unready}
    strange = [node for node in workload.on_nodes if systems.get(node, "linux") not in usable]
    if strange:
        message = (
            f"Its pods are placed on nodes that do not run {shown(own)} ({listed(strange)}), where they may not start. "
            f"Give it a nodeSelector on {OS}."
        )
        yield Notice(workload.ref, message, unmodelled=True)
