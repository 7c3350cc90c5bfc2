"""Reads the replica counts that a request gives, in its `workloads` or by the autoscalers among its apps."""

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.autoscalers import Autoscaler, HorizontalPodAutoscaler, ScaledObject, Target
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import listed
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.operators.expansion import Expansion, ref_of
from kubefit.simulator.simulation.application import require_containers
from kubefit.simulator.simulation.custom import default_scales
from kubefit.simulator.simulation.inference import lacks_claims
from kubefit.simulator.simulation.targets import Targets, pod_sets_named
from kubefit.simulator.simulation.what_if.replicas import Counts
from kubefit.simulator.snapshot import Snapshot


def named_counts(targets: Targets, kind: str) -> Counts:
    """Return the counts in the `workloads` of a request of this kind."""
    counts = Counts()
    for field, change in targets.listed():
        custom = targets.custom(change.kind, change.namespace or "", change.name, "request", field)
        found = custom or targets.of_entry(change, field)
        if change.containers:
            raise InputError(f"belongs to vertical, not to {kind}.", object="request", field=f"{field}.containers")
        if change.replicas is None:
            raise InputError('needs the field "replicas".', object="request", field=field)
        if isinstance(found, Expansion):
            _scale(counts, found, change.replicas, change.pod_set, "request", field)
        else:
            counts.workloads[found.ref] = found, change.replicas
    return counts


def peak_counts(targets: Targets, apps: Catalog) -> Counts:
    """Return the maximum of each autoscaler among the apps, or the highest of several for one workload."""
    counts = Counts()
    peaks: dict[ObjectRef, int] = {}
    autoscalers: list[Autoscaler] = [*apps.all(HorizontalPodAutoscaler), *apps.all(ScaledObject)]
    for autoscaler in autoscalers:
        target = Target(autoscaler.target.kind, autoscaler.target.name)
        where = autoscaler.title, "spec.scaleTargetRef"
        custom = targets.custom(*autoscaler.target, *where)
        found = custom or targets.of_autoscaler(autoscaler, target, "spec.scaleTargetRef")
        if (most := autoscaler.bounds[1]) is None:
            raise InputError("is missing.", object=autoscaler.title, field="spec.maxReplicas")
        peaks[autoscaler.target] = most = max(most, peaks.get(autoscaler.target, 0))
        if isinstance(found, Expansion):
            _scale(counts, found, most, None, *where)
        else:
            counts.workloads[found.ref] = found, most
    return counts


def check_scalable(workload: Workload, targets: Targets, snapshot: Snapshot) -> None:
    """Raise InputError if it cannot be told what the workload's new pods would be."""
    if pod_set_of(workload.ref):
        return
    if workload.ref in targets.written:
        require_containers(workload.spec.template.spec, workload.title, "spec.template.spec")
    elif lacks_claims(snapshot, workload):
        problem = "is not in the snapshot, and its pods do not tell which claims a new one needs. Add it."
        raise InputError(problem, object=workload.title)


def _scale(counts: Counts, expansion: Expansion, count: int, pod_set: str | None, about: str, field: str) -> None:
    """Record the count of a custom object's pod set, or with no name of what scaling the object sets."""
    title, shared = expansion.owner.ref.title, default_scales(expansion)
    names = [ref_of(own).pod_set.name for own in pod_sets_named(expansion, pod_set, field)]
    scalable = [own.name for own in expansion.owner.pod_sets if own.scale is not None and own.name in names]
    if not scalable:
        what = f"the pod set {names[0]} of {title}" if pod_set else title
        raise InputError(f"{what} has no count that can be scaled.", object=about, field=field)
    if pod_set is None and not shared:
        problem = f"{title} has several counts ({listed(dict.fromkeys(scalable), most=10)}). Name one in `podSet`."
        raise InputError(problem, object=about, field=field)
    _, scales = counts.pod_sets.setdefault(expansion.owner.id, (expansion, {}))
    scales.update(dict.fromkeys(shared if scalable[0] in shared else scalable, count))
