"""Reads a pod's GPU demand in each supported notation, and the cards that its annotations name."""

import re
from functools import lru_cache
from typing import NamedTuple

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.scheduling.text import exact_amount

COUNT = "alibabacloud.com/gpu-count"
MEMORY = "alibabacloud.com/gpu-mem"
MILLI = "alibabacloud.com/gpu-milli"
MODEL = "alibabacloud.com/gpu-card-model"
INDEX = "alibabacloud.com/gpu-index"
ALIYUN_COUNT = "aliyun.com/gpu-count"
ALIYUN_MEMORY = "aliyun.com/gpu-mem"
ALIYUN_INDEX = "ALIYUN_COM_GPU_MEM_IDX"
UNSHARED = ("nvidia.com/gpu", "amd.com/gpu")
"""Resources that count whole cards. NodeResourcesFit hands them out, and only policies and reports read them here."""

WHOLE_CARD = 1000
MOST_SLICES = 4096

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_INDEX_LIST = re.compile(r"[0-9]{1,9}(-[0-9]{1,9})*")


class GpuDemand(NamedTuple):
    """A pod's demand for a number of GPU slices, each of which lies within one card."""

    resource: str
    """The resource that it is expressed in, which decides the nodes that can serve it."""
    slices: int
    milli: int = 0
    memory: int = 0
    models: str = ""
    """The accepted GPU models, joined by ``|``, or empty for any."""

    @property
    def stacks(self) -> bool:
        """Whether several slices may lie on one card. A node's unshared cards count as one pool, so theirs do."""
        return not self.milli or self.resource in UNSHARED

    def __str__(self) -> str:
        share = "a whole GPU" if self.milli == WHOLE_CARD else f"{self.milli / WHOLE_CARD:g} of a GPU"
        unit = ALIYUN_MEMORY if self.resource == ALIYUN_MEMORY else "of GPU memory"
        parts = [share] * bool(self.milli) + [f"{exact_amount(self.resource, self.memory)} {unit}"] * bool(self.memory)
        return " with ".join(parts) + ("" if self.slices == 1 else f", {self.slices} times")


def shared_demand(pod: Pod) -> GpuDemand | None:
    """Return what the pod asks of Open-Gpu-Share, if anything."""
    written = pod.annotations
    if MEMORY in written or MILLI in written:
        try:
            demand = _annotated(written.get(MEMORY), written.get(MILLI), written.get(COUNT), written.get(MODEL, ""))
        except InputError as error:
            raise InputError(error.problem, object=pod.title, field=error.field) from None
        if demand:
            return demand
    memory = 0
    for container in pod.template.spec.containers:
        resources = container.resources
        if asked := resources.limits.get(ALIYUN_MEMORY) or resources.requests.get(ALIYUN_MEMORY):
            memory += asked.value
    return GpuDemand(ALIYUN_MEMORY, 1, memory=memory) if memory else None


def gpu_demand(pod: Pod) -> GpuDemand | None:
    """Return the pod's demand for shared GPUs or, if it has none, for whole ones."""
    if demand := shared_demand(pod):
        return demand
    for resource in UNSHARED:
        if count := pod.template.requests.get(resource):
            return GpuDemand(resource, min(count, MOST_SLICES), WHOLE_CARD)
    return None


def cards_named(pod: Pod, demand: GpuDemand) -> tuple[int, ...]:
    """Return the card of each slice from the pod's annotation, or () if that is absent or malformed."""
    return _indices(pod.annotations.get(ALIYUN_INDEX if demand.resource == ALIYUN_MEMORY else INDEX, ""))


@lru_cache(maxsize=4096)
def _indices(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("-"))) if _INDEX_LIST.fullmatch(text) else ()


@lru_cache(maxsize=16384)
def _annotated(memory: str | None, milli: str | None, count: str | None, models: str) -> GpuDemand | None:
    try:
        size = 0 if memory is None else parse_quantity(memory).value
    except ValueError as error:
        raise InputError(str(error), field=f"metadata.annotations[{MEMORY}]") from None
    share = 0 if milli is None else _whole_number(milli, MILLI, 0, WHOLE_CARD)
    slices = 1 if count is None else _whole_number(count, COUNT, -MOST_SLICES, MOST_SLICES)
    return GpuDemand(MEMORY if size else MILLI, slices, share, size, models) if size or share else None


def _whole_number(text: str, key: str, least: int, most: int) -> int:
    if not _INTEGER.fullmatch(text) or not least <= int(text) <= most:
        problem = f'must be a whole number from 1 to {most:,}, not "{text[:40]}".'
        raise InputError(problem, field=f"metadata.annotations[{key}]")
    return int(text)
