"""Reads a trace's two CSV files, in the columns of Alibaba's openb trace, into the engine's nodes and pods."""

from collections import Counter
from typing import NamedTuple

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.objects.base import Metadata
from kubefit.scheduling.objects.node import Node, NodeStatus
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import Container, PodSpec
from kubefit.scheduling.objects.quantity import CPU, MEMORY, PODS, ResourceList, quantity_of
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.plugins.open_gpu_share.cards import MOST_CARDS
from kubefit.scheduling.plugins.open_gpu_share.demand import COUNT, MILLI, MODEL, WHOLE_CARD
from kubefit.simulator import limits
from kubefit.simulator.trace.table import Table

_PODS_A_NODE = 1001
_MOST = 10**9


class Row(NamedTuple):
    """One kind of pod in a trace. Identical lines of the file share a Row."""

    pod: Pod
    cards: int
    milli: int
    """The thousandths of each card that the pod requests."""

    @property
    def demand(self) -> int:
        return self.cards * self.milli


def read_nodes(data: bytes, source: str) -> list[Node]:
    table = Table(data, source, ("sn", "cpu_milli", "memory_mib", "gpu"))
    names, cards = table.texts("sn"), table.numbers("gpu", MOST_CARDS)
    if len(names) > limits.MAX_NODES:
        raise LimitExceeded(f"has more nodes than {limits.named('MAX_NODES')}.", object=source)
    seen: Counter[str] = Counter()
    for row, name in enumerate(names):
        seen[name] += 1
        if not name or seen[name] > 1:
            raise table.error(row, "sn", f'"{name[:60]}" names two nodes.' if name else "is empty.")
    if not any(cards):
        raise InputError("has no node with a GPU.", object=source)
    sizes = table.numbers("cpu_milli", _MOST), table.numbers("memory_mib", _MOST)
    return [_node(*cells) for cells in zip(names, *sizes, cards, table.texts("model"), strict=True)]


def read_pods(data: bytes, source: str) -> list[Row]:
    table = Table(data, source, ("cpu_milli", "memory_mib", "num_gpu", "gpu_milli"))
    cpu, mib = table.numbers("cpu_milli", _MOST), table.numbers("memory_mib", _MOST)
    counts, shares = table.numbers("num_gpu", MOST_CARDS), table.numbers("gpu_milli", WHOLE_CARD)
    lines = list(zip(cpu, mib, counts, shares, table.texts("gpu_spec"), strict=True))
    for index, (_, _, cards, milli, _) in enumerate(lines):
        if cards and not milli:
            raise table.error(index, "gpu_milli", f"is 0, but num_gpu is {cards}. Write 1000 for whole GPUs.")
    rows = {line: _row(*line) for line in dict.fromkeys(lines)}
    if not any(row.demand for row in rows.values()):
        raise InputError("has no pod that asks for a GPU.", object=source)
    return [rows[line] for line in lines]


def _resources(cpu: int, mib: int, others: dict[str, int]) -> ResourceList:
    return {name: quantity_of(name, amount) for name, amount in ({CPU: cpu, MEMORY: mib * 2**20} | others).items()}


def _node(name: str, cpu: int, mib: int, cards: int, model: str) -> Node:
    room = _resources(cpu, mib, {PODS: _PODS_A_NODE, COUNT: cards, MILLI: cards * WHOLE_CARD})
    return Node(Metadata(name, labels={MODEL: model} if model else {}), status=NodeStatus(room, room))


def _row(cpu: int, mib: int, cards: int, milli: int, models: str) -> Row:
    spec = PodSpec(containers=(Container(resources=Resources(_resources(cpu, mib, {}))),))
    wanted = "|".join(model.strip() for model in models.split("|"))
    annotations = {COUNT: str(cards), MILLI: str(milli), MODEL: wanted} if cards else {}
    return Row(Pod("pod", PodTemplate("trace", {}, spec), annotations), cards, milli if cards else 0)
