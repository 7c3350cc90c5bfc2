"""The bounds within which autoscalers keep a workload's replicas, whatever its load."""

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.autoscalers import Autoscaler, HorizontalPodAutoscaler, ScaledObject
from kubefit.scheduling.objects.base import ObjectRef


def autoscalers_in(objects: ObjectStore) -> dict[ObjectRef, Autoscaler]:
    """Return the autoscalers by their targets. A ScaledObject overrides the HPA that KEDA made from it."""
    found: list[Autoscaler] = [*objects.all(HorizontalPodAutoscaler), *objects.all(ScaledObject)]
    return {autoscaler.target: autoscaler for autoscaler in found}


def within_bounds(replicas: int, autoscaler: Autoscaler) -> int:
    """Return the count that an autoscaler makes of `replicas`. An HPA leaves a workload at zero alone."""
    if not replicas and isinstance(autoscaler, HorizontalPodAutoscaler):
        return 0
    least, most = autoscaler.bounds
    return max(least, min(replicas, replicas if most is None else most))
