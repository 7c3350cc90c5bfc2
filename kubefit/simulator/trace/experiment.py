"""Schedules a trace's pods one at a time, until they request more GPU than there is. No pod ever terminates."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from statistics import fmean, stdev
from typing import Any, NamedTuple

from kubefit.scheduling import kernels
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.errors import LimitExceeded
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.framework.scheduler import Scheduler
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.plugins.gpu_policies.fragmentation import PodType, TypicalPods
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.scheduling.plugins.open_gpu_share import OpenGpuShare
from kubefit.scheduling.plugins.open_gpu_share.demand import COUNT, WHOLE_CARD
from kubefit.scheduling.plugins.presets import profiles_for
from kubefit.simulator import limits
from kubefit.simulator.gc_tuning import rare_collections
from kubefit.simulator.report.gpus import gpu_figures
from kubefit.simulator.trace.reading import Row


class Run(NamedTuple):
    """The result of one policy under one seed."""

    curve: list[float]
    """The percent of all GPU that is allocated, at each whole percent of load from 0."""
    offered: int
    placed: int
    idle: float
    stranded: float


class Experiment:
    """A trace's nodes and pods at one load, which can be replayed under any policy and seed."""

    def __init__(self, nodes: Sequence[Node], rows: Sequence[Row], load: float, *, fixed_ties: bool = True) -> None:
        """Build the cluster. `load` is the pods' total GPU request, as a multiple of the cluster's capacity."""
        self._rows, self._load, self._fixed_ties = rows, load, fixed_ties
        typical = TypicalPods.among((PodType.of(row.pod), count) for row, count in Counter(rows).items())
        self._cluster = Cluster(nodes, [typical])
        self._capacity = int(self._cluster.allocatable_of(COUNT).sum()) * WHOLE_CARD

    def report(
        self, policies: Sequence[str], seeds: Sequence[int], progress: Callable[[int, int], None] | None = None
    ) -> dict[str, Any]:
        runs: dict[str, list[Run]] = {policy: [] for policy in policies}
        for seed in seeds:
            for policy, done in runs.items():
                if progress:
                    progress(sum(map(len, runs.values())), len(runs) * len(seeds))
                done.append(self.run(policy, seed))
        return {
            "nodes": len(self._cluster.nodes),
            "gpus": self._capacity // WHOLE_CARD,
            "load": self._load,
            "seeds": list(seeds),
            "policies": {policy: _summary(done) for policy, done in runs.items()},
        }

    @rare_collections()
    def run(self, policy: str, seed: int) -> Run:
        cluster, arrivals = self._cluster.fork(), self.arrivals(seed)
        scheduler = Scheduler(cluster, _profiles(policy), seed, fixed_ties=self._fixed_ties)
        kernels.expect(len(arrivals), len(cluster.nodes))
        arrived = allocated = placed = 0
        loads, allocations = [], []
        hopeless: set[Row] = set()  # Since no pod leaves, what did not fit never will.
        for row in arrivals:
            if row not in hopeless and scheduler.fits(row.pod) and not scheduler.schedule(row.pod).failure:
                allocated += row.demand
                placed += 1
            else:
                hopeless.add(row)
            arrived += row.demand
            loads.append(round(100 * arrived / self._capacity))
            allocations.append(round(100 * allocated / self._capacity, 2))
        curve = [allocation_at(load, loads, allocations) for load in range(round(100 * self._load) + 1)]
        figures = gpu_figures(cluster, (row.pod for row in self._rows))
        assert figures is not None
        return Run(curve, len(arrivals), placed, figures.idle, figures.stranded)

    def arrivals(self, seed: int) -> list[Row]:
        """Return the rows shuffled, with random ones removed or copied until their GPU requests match the load."""
        random, target = Random(f"trace {seed}"), self._load * self._capacity
        rows = random.sample(self._rows, len(self._rows))
        total = sum(row.demand for row in rows)
        if total >= target:
            while total > target:
                total -= rows.pop(random.randrange(len(rows))).demand
            return rows
        # The published runs test one card's share here, not the whole demand, and so may end a little over.
        while total + (row := random.choice(self._rows)).milli <= target:
            rows.append(row)
            total += row.demand
            if len(rows) > limits.MAX_PODS:
                raise LimitExceeded(f"That load needs more pods than {limits.named('MAX_PODS')}.")
        return rows


def allocation_at(load: int, loads: Sequence[int], allocations: Sequence[float]) -> float:
    """Return the mean allocation at this load, or else within one point of it, or else the last one before it."""
    for reach in (0, 1):
        start, stop = bisect_left(loads, load - reach), bisect_right(loads, load + reach)
        if start < stop:
            return fmean(allocations[start:stop])
    return allocations[start - 1] if start else 0.0


def _profiles(policy: str) -> Profiles:
    """Return the policy's preset, without the default filters that can never reject a trace's pod."""
    filters = [{"name": plugin.name} for plugin in (NodeResourcesFit, OpenGpuShare)]
    plugins = {"multiPoint": filters, "score": [{"name": policy}]}
    only = {point: {"disabled": [{"name": "*"}], "enabled": enabled} for point, enabled in plugins.items()}
    return profiles_for({"profiles": [{"plugins": only}]})


def _summary(runs: Sequence[Run]) -> dict[str, Any]:
    final = [run.curve[-1] for run in runs]
    return {
        "allocation": round(fmean(final), 3),
        "deviation": round(stdev(final), 3) if len(final) > 1 else None,
        "runs": [round(allocation, 3) for allocation in final],
        **{
            field: round(fmean(getattr(run, field) for run in runs), 1)
            for field in ("offered", "placed", "idle", "stranded")
        },
        "curve": [round(fmean(points), 3) for points in zip(*(run.curve for run in runs), strict=True)],
    }
