"""Adds up the pod sets of a custom kind's object, which a report gives as one workload."""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from kubefit.scheduling.objects.pod_sets import PodSetRef
from kubefit.simulator.schema.report import PodSetReport, Rollout, WorkloadReport
from kubefit.simulator.simulation.result import WorkloadResult, most_telling, resize_counts, together

Write = Callable[[WorkloadResult], WorkloadReport]


def by_object(results: Iterable[WorkloadResult], write: Write) -> list[WorkloadReport]:
    """Return a row for each object. `write` makes that of one workload."""
    return [_added_up(own, write) if isinstance(own[0].ref, PodSetRef) else write(own[0]) for own in together(results)]


def _added_up(results: list[WorkloadResult], write: Write) -> WorkloadReport:
    pod_sets: dict[str, PodSetReport] = {}
    on_nodes: Counter[str] = Counter()
    for result in results:
        assert isinstance(result.ref, PodSetRef)
        if (name := result.ref.pod_set.name) not in pod_sets:
            own = write(result)
            pod_sets[name] = PodSetReport(name, 0, 0, own.requests, own.claims)
        row = pod_sets[name]
        row.desired, row.placed = row.desired + result.desired, row.placed + result.placed
        on_nodes.update(result.on_nodes)
    total = replace(
        write(most_telling(results)),
        desired=sum(row.desired for row in pod_sets.values()),
        placed=sum(row.placed for row in pod_sets.values()),
        replicas_on_nodes=dict(on_nodes),
        pod_sets=[*pod_sets.values()],
    )
    gangs = {gang.name: gang for result in results if (gang := result.gang)}
    if total.gang:
        gangs.pop(total.gang.name, None)
    total.other_gangs = [*gangs.values()] or None
    if any(result.rollout for result in results):
        peak = sum(result.rollout.peak if result.rollout else result.desired for result in results)
        total.rollout = Rollout(peak, stuck=bool(total.missing))
    if total.current is not None:
        total.current = sum(result.current or 0 for result in results)
    if any(result.resized is not None for result in results):
        total.vertical = resize_counts(pod for result in results for pod in result.resized or ())
    return total
