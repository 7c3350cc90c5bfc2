"""Every benchmark by name, with the seconds that it must stay under at scale 1."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import dra, gpu_share, koordinator, prediction, questions, unhappy, workloads
from benchmarks.workloads import Object


class Case(NamedTuple):
    request: Callable[[float], Object]
    seconds: float | None = None
    repeated: bool = False
    """Time a second job on a snapshot that is already loaded, as a worker has it."""


def _shared(name: str) -> Callable[[float], Object]:
    return partial(workloads.request, name)


def _shuffled(scale: float) -> Object:
    """The pods of `spread` in a random order, as `trials` tries them."""
    return workloads.request("spread", 0.3 * scale) | {"order": "shuffled"}


CASES = {
    "spread": Case(_shared("spread"), 5),
    "affinity": Case(_shared("affinity"), 4),
    "distinct": Case(_shared("distinct"), 4),
    "shuffled": Case(_shuffled, 3),
    "busy": Case(_shared("busy"), 5),
    "busy-repeat": Case(_shared("busy"), 0.2, repeated=True),
    "full": Case(unhappy.full, 5),
    "preempt": Case(unhappy.preempt, 10),
    "gpu-share": Case(gpu_share.request, 3),
    "gpu-share-bare": Case(partial(gpu_share.request, bare=True), 3),
    "dra": Case(dra.request, 10),
    "dra-bare": Case(partial(dra.request, bare=True), 10),
    "koordinator": Case(koordinator.request, 15),
    "koordinator-few": Case(koordinator.few_deployments, 15),
    "fill": Case(_shared("fill"), 2),
    **{name: Case(make, 20 if name == "drain-nodes" else None) for name, make in questions.REQUESTS.items()},
    **{name: Case(make, 10 if name == "predict-one-group" else 60) for name, make in prediction.REQUESTS.items()},
}
PEER_CASES = ("spread", "affinity", "distinct", "dra")
"""Those that the real scheduler is timed on."""
