"""Fragmentation gradient descent: a pod goes where the GPU that typical pods cannot use grows least."""

import copy
import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import msgspec
import numpy as np

from kubefit.scheduling.arrays import Floats, Ints, Mask, Scores
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.framework import Cycle, Scorer
from kubefit.scheduling.kernels import kernel
from kubefit.scheduling.node_table import CPU_ROW
from kubefit.scheduling.objects.base import Labels, Strict
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import Container, PodSpec
from kubefit.scheduling.objects.quantity import ResourceList
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.plugins.gpu_policies.fragmentation import Mix, PodType, TypicalPods, thinned
from kubefit.scheduling.plugins.open_gpu_share import CardPolicy
from kubefit.scheduling.plugins.open_gpu_share.cards import NEVER, Cards

_MOST_REMEMBERED = 1024
_SEEN, _SCORE, _CARD = range(3)


class TypicalPod(Strict, frozen=True):
    """An entry of FGD's `typicalPods`."""

    requests: ResourceList = {}
    annotations: Labels = {}
    weight: Annotated[float, msgspec.Meta(gt=0, le=1e12)] = 1


class FgdArgs(Strict, frozen=True):
    """The args of FGD."""

    typical_pods: tuple[TypicalPod, ...] = ()


class Fgd(CardPolicy):
    """The fragmentation gradient descent policy."""

    name = "FGD"
    Args = FgdArgs
    args: FgdArgs

    def __init__(self, args: FgdArgs) -> None:
        super().__init__(args)
        mix: dict[PodType, float] = {}
        for index, typical in enumerate(args.typical_pods):
            pod_type = _type_of(typical, f"FGD's typicalPods[{index}]")
            mix[pod_type] = mix.get(pod_type, 0) + typical.weight
        self._mix = thinned(mix)

    def score(self, cycle: Cycle) -> Scorer:
        return self._descent(cycle)

    def choose_card(self, cycle: Cycle, node: int, free: Sequence[int], need: int) -> int:
        return self._descent(cycle).card(cycle.feasible, node)

    def _descent(self, cycle: Cycle) -> "_Descent":
        return cycle.cluster.ledger(_Descents).of(cycle.cluster, self, self._mix, cycle.state(_incoming))


class _Types(NamedTuple):
    """A mix of pod types as arrays. Types that use no GPU count only in the total."""

    needs: Ints
    """The units that one slice takes, by kind of node and pod type."""
    shapes: Ints
    """Each type's cpu, its number of slices, and whether they may share a card."""
    weights: Floats
    total: float

    @classmethod
    def of(cls, mix: Mix, cards: Cards) -> "_Types":
        types = [(pod.cpu, pod.gpu, weight) for pod, weight in mix.items() if pod.gpu]
        needs = [[kind.need(gpu) for _, gpu, _ in types] for kind in cards.layout.kinds]
        return cls(
            np.array(needs, dtype=np.int64),
            np.array([(cpu, gpu.slices, gpu.stacks) for cpu, gpu, _ in types], dtype=np.int64).reshape(-1, 3),
            np.array([weight for _, _, weight in types], dtype=np.float64),
            float(sum(mix.values())) or 1.0,
        )


class _Descent(Scorer):
    """The scores of one type of pod. A node is scored again only when its pods have changed."""

    def __init__(self, cluster: Cluster, stamps: Ints, types: _Types, pod: PodType) -> None:
        cards, gpu = cluster.ledger(Cards), pod.gpu
        layout = cards.layout
        self._known: Ints = np.zeros((3, len(stamps)), dtype=np.int64)
        needs = np.array([gpus.need(gpu) if gpu else NEVER for gpus in layout.kinds], dtype=np.int64)
        shape = np.array((pod.cpu, gpu.slices if gpu else 0, bool(gpu and gpu.stacks)), dtype=np.int64)
        nodes = cards.free, cluster.nodes.allocatable[CPU_ROW], cluster.requested[CPU_ROW], layout.codes, layout.sizes
        self._arguments = *nodes, *types, needs, shape, stamps, self._known
        self._stamps = stamps

    def score(self, feasible: Mask, out: Scores) -> None:
        _descend(*self._arguments, feasible, 0, len(out))
        out[:] = self._known[_SCORE]

    def add_pod(self, pod: Pod, node: int) -> None:
        pass

    def card(self, feasible: Mask, node: int) -> int:
        if self._known[_SEEN, node] != self._stamps[node]:
            _descend(*self._arguments, feasible, node, node + 1)
        return int(self._known[_CARD, node])


class _Descents(Ledger):
    """A ledger that keeps scores from one cycle to the next, since a trace's pods come in few types but in no order."""

    watches = (TypicalPods,)

    def __init__(self, cluster: Cluster) -> None:
        self._stamps: Ints = np.ones(len(cluster.nodes), dtype=np.int64)
        self._types: dict[Fgd, _Types] = {}
        self._descents: dict[tuple[Fgd, PodType], _Descent] = {}

    def add_pod(self, pod: Pod, node: int) -> None:
        self._stamps[node] += 1

    remove_pod = add_pod

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._stamps, twin._types, twin._descents = self._stamps.copy(), self._types.copy(), {}
        return twin

    def of(self, cluster: Cluster, plugin: Fgd, given: Mix, pod: PodType) -> _Descent:
        found = self._descents.get((plugin, pod))
        if found is None:
            if plugin not in self._types:
                typical = cluster.objects.get(TypicalPods, "") or TypicalPods()
                self._types[plugin] = _Types.of(given or typical.mix, cluster.ledger(Cards))
            if len(self._descents) >= _MOST_REMEMBERED:
                self._descents.clear()
            found = self._descents[plugin, pod] = _Descent(cluster, self._stamps, self._types[plugin], pod)
        return found


def _incoming(cycle: Cycle) -> PodType:
    """Return the pod's type without its GPU models, which decide where it may go and not what it takes there."""
    pod = PodType.of(cycle.pod)
    return PodType(pod.cpu, pod.gpu._replace(models="")) if pod.gpu and pod.gpu.models else pod


def _type_of(typical: TypicalPod, title: str) -> PodType:
    spec = PodSpec(containers=(Container(resources=Resources(typical.requests)),))
    try:
        return PodType.of(Pod("", PodTemplate("", {}, spec), typical.annotations))
    except InputError as error:
        field = f"{title}.{(error.field or '').removeprefix('metadata.')}"
        raise InputError(error.problem, object="scheduler", field=field) from None


@kernel(
    "void(int64[:, ::1], int64[::1], int64[::1], int64[::1], int64[::1], int64[:, ::1], int64[:, ::1], float64[::1],"
    " float64, int64[::1], int64[::1], int64[::1], int64[:, ::1], boolean[::1], int64, int64)"
)
def _descend(  # noqa: C901 - a kernel cannot call another, so its parts are nested in it
    free: Ints,
    allocatable: Ints,
    requested: Ints,
    kinds: Ints,
    sizes: Ints,
    type_needs: Ints,
    type_shapes: Ints,
    weights: Floats,
    total_weight: float,
    pod_needs: Ints,
    pod_shape: Ints,
    stamps: Ints,
    known: Ints,
    feasible: Mask,
    start: int,
    stop: int,
) -> None:
    """Score nodes by the fall in fragmentation (idle less usable): what the pod takes, less the usable GPU lost."""
    width = free.shape[1]
    after = np.empty(width, dtype=np.int64)

    def usable(kind: int, cpu: int) -> float:
        worth = 0.0
        for pod_type in range(len(weights)):
            need, slices = type_needs[kind, pod_type], type_shapes[pod_type, 1]
            if need != NEVER and type_shapes[pod_type, 0] <= cpu:
                units = room = 0
                for card in range(width):
                    units += after[card] * (after[card] >= need)
                    room += after[card] >= need
                if 0 < room < slices and type_shapes[pod_type, 2]:
                    room = 0
                    for card in range(width):
                        room += after[card] // need
                if room >= slices:
                    worth += weights[pod_type] * units
        return worth

    def scored(node: int, taken: int, lost: float) -> int:
        # The small term keeps a fall that is 0 on paper from rounding to just below, which would cost a point.
        fall = (taken - lost / total_weight) / sizes[node] + 1e-7
        return int(100 * (1 / (1 + math.exp(min(-fall / 1000, 50.0)))))

    # For each kind of node, the one with the most free cpu so far. Empty nodes are all like it, and take its score.
    emptiest = np.full(len(pod_needs), -1, dtype=np.int64)
    for node in range(start, stop):
        if not feasible[node] or known[_SEEN, node] == stamps[node]:
            continue
        kind, cpu = kinds[node], allocatable[node] - requested[node]
        need, slices, cpu_after = pod_needs[kind], pod_shape[1], cpu - pod_shape[0]
        twin = emptiest[kind]
        alike = twin >= 0 and allocatable[twin] - requested[twin] == cpu
        for card in range(width):
            after[card] = free[node, card]
            alike = alike and free[twin, card] == after[card]
        known[_SEEN, node] = stamps[node]
        if alike:
            known[_SCORE, node], known[_CARD, node] = known[_SCORE, twin], known[_CARD, twin]
            continue
        if twin < 0 or cpu > allocatable[twin] - requested[twin]:
            emptiest[kind] = node
        before = usable(kind, cpu)
        best = chosen = -1
        if slices == 1:
            for card in range(width):
                repeats = False
                for earlier in range(card):
                    repeats = repeats or after[earlier] == after[card]
                if after[card] >= need and not repeats:
                    after[card] -= need
                    score = scored(node, need, before - usable(kind, cpu_after))
                    after[card] += need
                    if score > best:
                        best, chosen = score, card
        if chosen < 0:
            taken = 0
            for card in range(width):
                here = min(after[card] // need, slices if pod_shape[2] else min(slices, 1))
                after[card] -= here * need
                taken += here * need
                slices -= here
            best = scored(node, taken, before - usable(kind, cpu_after))
        known[_SCORE, node], known[_CARD, node] = best, chosen
