"""Estimates whether a plan would hold, by packing the demand onto its nodes instead of scheduling it."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kubefit.scheduling import kernels
from kubefit.scheduling.arrays import Floats, Ints
from kubefit.scheduling.framework.profile import Profile
from kubefit.scheduling.objects.node import HOSTNAME, ZONE
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import CPU, MEMORY, PODS
from kubefit.scheduling.plugins.node_resources.balanced_allocation import NodeResourcesBalancedAllocation
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.scheduling.plugins.pod_topology_spread import PodTopologySpread
from kubefit.simulator.emulators.prediction.bound.demand import Demand, PodClass
from kubefit.simulator.emulators.prediction.bound.totals import Total
from kubefit.simulator.emulators.prediction.evaluate.packing import Rules, Shapes, Weights, Workloads, pack
from kubefit.simulator.emulators.prediction.plans import Mix
from kubefit.simulator.schema.request import Order
from kubefit.simulator.simulation.measure import Limit

_UNLIMITED = 1e18
_SHUFFLED_PARTS = 6
"""Into how many parts a workload is cut, to arrive `shuffled`."""
_MOST_ZONES_LOST = 3
_PACKINGS = {None: 1, "node": 2, "zone": _MOST_ZONES_LOST + 1}
_PLANS_KEPT = 256

# The work of a packing, in units of rating one node for one workload.
_A_PACKING = 6000
_A_POD = 12
_A_NODE = 8
_NODES_SCANNED = 32

_WORK_FOR_A_POD = 55_000
_LEAST_WORK = 65_000_000
_USUAL_PACKINGS = 8000


class Estimator:
    """An estimator of how far a plan's nodes are from holding the pods."""

    def __init__(self, demand: Demand, totals: Sequence[Total], order: Order) -> None:
        self._demand, self._order = demand, order
        dry_run, cluster = demand.dry_run, demand.with_movable
        classes = [pod_class for pod_class, _ in demand.arrivals]
        users = Counter(limit for pod_class in classes for limit in pod_class.size)
        scored = [Limit(NodeResourcesFit.name, name) for name in (CPU, MEMORY)]
        # What only keeps one workload's replicas apart is a rule of that workload, and needs no column.
        limits = scored + [own for own in users if own not in scored and (users[own] > 1 or not own.is_exclusive)]
        self._unranked = [limit.is_exclusive or limit.what == PODS for limit in limits]
        """The limits that have no part in which pod is the largest."""
        self._shapes = Shapes(
            room=_columns([demand.measure.free(limit, cluster) for limit in limits]).clip(0, _UNLIMITED),
            allocatable=_columns([cluster.allocatable_of(name) for name in (CPU, MEMORY)]),
            zone=cluster.nodes.label(ZONE).codes.astype(np.int64),
            is_new=np.arange(len(cluster.nodes)) >= dry_run.existing,
        )
        masks = {id(pod_class.feasible): pod_class.feasible for pod_class in classes}
        rows = {key: row for row, key in enumerate(masks)}
        self._workloads = Workloads(
            size=np.array([[pod_class.size.get(limit, 0) for limit in limits] for pod_class in classes], np.float64),
            rules=np.array([_rules(*own, rows[id(own[0].feasible)]) for own in demand.arrivals], np.int64),
            masks=np.array(list(masks.values())),
        )
        self._weights = _weights(dry_run.plane.settings.profiles.of(demand.arrivals[0][1]))
        self._existing = self._nodes_with_room()
        self._largest = self._shapes.allocatable[: dry_run.existing].max(axis=0, initial=1)
        self._parts = self._cut([pod_class.count for pod_class in classes])
        pods = [pod for _, pod in demand.arrivals]
        # The cluster's pending pods come before the apps', and then the queue goes by priority.
        self._queue = np.array([[-pod.template.priority, pod.workload in dry_run.asked_about] for pod in pods]).T
        needs = [total for total in totals if total.needed > 0]
        shares = [dry_run.best_by_group(total.supply) / total.needed for total in needs]
        self._shares = _columns(shares) if needs else np.ones((len(dry_run.samples), 1))
        self._layouts: dict[Mix, tuple[Ints, Floats, list[range]]] = {}
        self._arrivals: dict[bytes, Ints] = {}
        self._pods = sum(pod_class.count for pod_class in classes)
        # Unless the largest pods come first, ties matter more, and it takes more draws to tell two plans apart.
        self.budget = max(_LEAST_WORK, _WORK_FOR_A_POD * self._pods) * (3 if order == "largest-first" else 4)
        kernels.expect(self._pods, _USUAL_PACKINGS)

    def shortfall(self, plan: Mix) -> float:
        """Return a quick floor under the overload, from the plan's room in total."""
        supplied = np.dot([count for _, count in plan], self._shares[[group for group, _ in plan]])
        return 1 / max(float(supplied.min()), 0.1) - 1 - 1e-9

    def overload(self, plan: Mix, draw: int) -> float:
        """Return by what part the plan's nodes are too small, or too large if negative. Each draw breaks ties anew."""
        if plan not in self._layouts:
            if len(self._layouts) == _PLANS_KEPT:
                self._layouts.clear()
            self._layouts[plan] = self._lay_out(plan)
        nodes, largest, losses = self._layouts[plan]
        arrivals = self._in_order(largest, draw)
        packings = [pack(self._shapes, self._workloads, self._weights, nodes, arrivals, lost, draw) for lost in losses]
        if stranded := max(packing.stranded for packing in packings):
            return 1 + stranded / (stranded + 10)
        return max(packing.overload for packing in packings)

    def work(self, plan: Mix) -> int:
        """Return the work of one `overload`."""
        nodes = len(self._existing) + sum([count for _, count in plan])
        packing = (len(self._parts) + _A_NODE) * nodes + self._pods * (_A_POD + nodes // _NODES_SCANNED)
        return _A_PACKING + packing * _PACKINGS[self._demand.conditions.survive]

    def _nodes_with_room(self) -> Ints:
        """Return the existing nodes that might take a pod, and one of each zone, since it counts towards a skew."""
        existing, (size, _, masks) = self._demand.dry_run.existing, self._workloads
        useful = masks[:, :existing].any(axis=0) & (self._shapes.room[:existing] >= size.min(axis=0)).all(axis=1)
        useful[np.unique(self._shapes.zone[:existing], return_index=True)[1]] = True
        return np.flatnonzero(useful)

    def _cut(self, counts: list[int]) -> Ints:
        """Return the parts of workloads that arrive together. A workload's own rules only hold within a part."""
        parts = []
        for workload, count in enumerate(counts):
            rules = Rules(*self._workloads.rules[workload])
            is_free = min(rules.most_on_a_node, rules.most_in_a_zone) >= count and not rules.host_skew
            pieces = min(count, _SHUFFLED_PARTS) if self._order == "shuffled" and is_free else 1
            parts += [(workload, len(range(piece, count, pieces))) for piece in range(pieces)]
        return np.array(parts, np.int64)

    def _lay_out(self, plan: Mix) -> tuple[Ints, Floats, list[range]]:
        """Return the plan's nodes by zone, the largest cpu and memory among them, and the losses to try."""
        shapes, dry_run = self._shapes, self._demand.dry_run
        samples: list[int] = []
        copies: list[int] = []
        for group, count in plan:
            own = dry_run.sample_positions(group)
            samples += own[:count]
            copies += [len(range(turn, count, len(own))) for turn in range(min(count, len(own)))]
        nodes = np.concatenate((self._existing, np.array(samples, np.int64).repeat(copies)))
        nodes = nodes[shapes.zone[nodes].argsort(kind="stable")]
        largest = np.maximum(shapes.allocatable[samples].max(axis=0, initial=1), self._largest)
        return nodes, largest, self._losses(nodes) or [range(0)]

    def _losses(self, nodes: Ints) -> list[range]:
        survive = self._demand.conditions.survive
        if survive == "zone":
            edges = [*np.unique(self._shapes.zone[nodes], return_index=True)[1].tolist(), len(nodes)]
            return sorted((range(*pair) for pair in pairwise(edges)), key=len)[-_MOST_ZONES_LOST:]
        if survive == "node" and len(nodes):
            roomiest = set(self._shapes.room[nodes, :2].argmax(axis=0).tolist())
            return [range(node, node + 1) for node in sorted(roomiest)]
        return []

    def _in_order(self, largest: Floats, draw: int) -> Ints:
        parts = self._parts
        if self._order == "shuffled":
            parts = np.random.RandomState(draw).permutation(parts)
            return parts[np.lexsort(self._queue[:, parts[:, 0]])]
        key = largest.tobytes() if self._order == "largest-first" else b""
        if key not in self._arrivals:
            keys = list(self._queue)
            if key:
                size = self._workloads.size
                shares = size / np.concatenate((largest, self._shapes.room[:, 2:].max(axis=0).clip(1)))
                shares[:, self._unranked] = 0
                keys = [-shares.sum(axis=1), -shares.max(axis=1), *keys]
            self._arrivals[key] = parts[np.lexsort(keys)]
        return self._arrivals[key]


def _columns(columns: Sequence[Floats | Ints]) -> Floats:
    return np.ascontiguousarray(np.array(columns, np.float64).T)


def _rules(pod_class: PodClass, pod: Pod, mask: int) -> Rules:
    count, spread = pod_class.count, pod.template.spec.topology_spread_constraints
    hard = {rule.topology_key: rule.max_skew for rule in spread if rule.is_hard}
    by_default = not spread and pod.workload.kind in ("Deployment", "ReplicaSet", "StatefulSet")
    return Rules(
        mask,
        most_on_a_node=1 if any(limit.is_exclusive for limit in pod_class.size) else count,
        most_in_a_zone=pod_class.most_in_a_zone,
        host_skew=hard.get(HOSTNAME, 0),
        zone_skew=hard.get(ZONE, 0),
        prefers_spread=by_default or HOSTNAME in hard or len(hard) < len(spread),
        outlives_node=pod_class.outlives_node,
    )


def _weights(profile: Profile) -> Weights:
    scored = {plugin.name: float(profile.weights[plugin.name]) for plugin in profile.at["score"]}
    free_room = scored.get(NodeResourcesFit.name, 0.0)
    if isinstance(fit := profile.plugins.get(NodeResourcesFit.name), NodeResourcesFit):
        strategy = fit.args.scoring_strategy
        curve = strategy.requested_to_capacity_ratio
        rises = strategy.type == "RequestedToCapacityRatio" and curve.score_at(100) > curve.score_at(0)
        free_room *= -1 if rises or strategy.type == "MostAllocated" else 1
    return Weights(
        free_room, scored.get(NodeResourcesBalancedAllocation.name, 0.0), scored.get(PodTopologySpread.name, 0.0)
    )
