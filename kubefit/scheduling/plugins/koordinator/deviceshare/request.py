"""Reads what a pod asks of DeviceShare, independent of any node."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.base import View
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.objects.selectors import LabelSelector, Selector
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.amounts import Counts, asks_in_binary, spelled
from kubefit.scheduling.plugins.koordinator.annotations import Unreadable
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import GPU, TYPES

WHOLE = 100
"""The amount that means one whole device, in the resources that are percentages."""
APPLY_FOR_ALL = "ApplyForAll"

TYPE_OF = {
    **dict.fromkeys((names.NVIDIA_GPU, names.HYGON_DCU, names.GPU), GPU),
    **dict.fromkeys((names.GPU_CORE, names.GPU_MEMORY, names.GPU_MEMORY_RATIO), GPU),
    names.RDMA: "rdma",
    names.FPGA: "fpga",
}
_PERCENTAGES = (names.GPU, names.GPU_CORE, names.GPU_MEMORY_RATIO, names.RDMA, names.FPGA)
_PERCENT_A_UNIT = {names.NVIDIA_GPU: WHOLE, names.HYGON_DCU: WHOLE, names.GPU: 1}
"""The names that stand for as much of a GPU's cores as of its memory."""
_VALID_PAIRS = ({names.GPU_CORE, names.GPU_MEMORY}, {names.GPU_CORE, names.GPU_MEMORY_RATIO})


class _WrittenHint(View, frozen=True):
    selector: dict[str, Any] | None = None
    vf_selector: dict[str, Any] | None = None
    allocate_strategy: str = ""
    exclusive_policy: str = ""


class _WrittenJoint(View, frozen=True):
    device_types: tuple[str, ...] = ()
    required_scope: str = ""


class DeviceHint(NamedTuple):
    """A pod's `device-allocate-hint` for one device type."""

    selector: Selector | None = None
    vf_selector: Selector | None = None
    strategy: str = ""
    exclusive_policy: str = ""


@dataclass(frozen=True, eq=False)
class DeviceRequest:
    """The devices that a pod asks for. Pods that ask for the same share one instance."""

    amounts: Mapping[str, Amounts]
    """The amounts by type, in the order of `TYPES`. GPUs are in cores, memory and ratio, however the pod asked."""
    hints: Mapping[str, DeviceHint]
    """The hint for every type in `amounts`."""
    joint: tuple[str, ...]
    """The types to allocate together. The first is the primary."""
    same_pcie: bool
    binary_memory: bool


def device_requests(pod: Pod) -> Counts[str]:
    return Counts({name: count for name, count in pod.template.requests.items() if count and name in TYPE_OF})


def request_of(pod: Pod) -> DeviceRequest | Rejection | None:
    """Return the pod's request, or None if it asks for no device, in which case its annotations are not read."""
    asked = device_requests(pod)
    if not asked:
        return None
    check_hints(pod)
    binary = names.GPU_MEMORY in asked and asks_in_binary(pod.template.spec, names.GPU_MEMORY)
    return _request(asked, pod.annotations.get(names.DEVICE_HINT), pod.annotations.get(names.JOINT_ALLOCATE), binary)


def check_hints(pod: Pod) -> None:
    """Raise if a hint is null, which would crash the real scheduler."""
    text = pod.annotations.get(names.DEVICE_HINT, "")
    if "null" in text:
        for kind, hint in annotations.read_or(text, dict[str, Any], {}).items():
            if hint is None:
                field = f"metadata.annotations[{names.DEVICE_HINT}].{kind}"
                raise InputError("must be a mapping, not null.", object=pod.title, field=field)


@lru_cache(maxsize=4096)
def _request(
    asked: Counts[str], hint_text: str | None, joint_text: str | None, binary: bool
) -> DeviceRequest | Rejection:
    by_type = {kind: own for kind in TYPES if (own := {n: asked[n] for n in sorted(asked) if TYPE_OF[n] == kind})}
    if invalid := next(filter(None, map(_invalid, by_type.values())), None):
        return invalid
    hints = _read_hints(hint_text)
    if isinstance(hints, Rejection):
        return hints
    joint = annotations.read(joint_text, _WrittenJoint, _WrittenJoint())
    if isinstance(joint, Unreadable):
        return joint.rejection(names.JOINT_ALLOCATE, "invalid DeviceJointAllocate annotation")
    hints = {kind: hints.get(kind, DeviceHint()) for kind in by_type}
    together = (kind for kind in joint.device_types if kind in hints and hints[kind].strategy != APPLY_FOR_ALL)
    converted = {kind: _converted(own) for kind, own in by_type.items()}
    return DeviceRequest(converted, hints, tuple(dict.fromkeys(together)), joint.required_scope == "SamePCIe", binary)


def _invalid(asked: Amounts) -> Rejection | None:
    """Return a rejection if these requests for one device type are invalid."""
    for name, count in asked.items():
        if name in _PERCENTAGES and count > WHOLE and count % WHOLE:
            detail = f"{name} is a percentage of one device, so above 100 it must be a multiple of 100, not {count}."
            reason = f"invalid resource unit {name}: {spelled(name, count)}"
            return Rejection.final(reason, Cause(f"asks for an invalid amount of {name}", detail))
    if set(asked) in _VALID_PAIRS or (len(asked) == 1 and names.GPU_CORE not in asked):
        return None
    detail = (
        f"Koordinator refuses a pod that asks for {' with '.join(asked)}{' alone' if len(asked) == 1 else ''}. Ask "
        f"for one GPU resource, or for {names.GPU_CORE} with either {names.GPU_MEMORY} or {names.GPU_MEMORY_RATIO}."
    )
    cause = Cause("asks for an invalid set of GPU resources", detail)
    return Rejection.final(f"invalid resource device requests: [{' '.join(asked)}]", cause)


def _converted(asked: Amounts) -> Amounts:
    for name, percent in _PERCENT_A_UNIT.items():
        if name in asked:
            return dict.fromkeys((names.GPU_CORE, names.GPU_MEMORY_RATIO), asked[name] * percent)
    return asked


def _read_hints(text: str | None) -> dict[str, DeviceHint] | Rejection:
    written = annotations.read(text, dict[str, _WrittenHint], {})
    if isinstance(written, Unreadable):
        return written.rejection(names.DEVICE_HINT, "invalid DeviceAllocateHint annotation")
    hints = {}
    for kind, hint in sorted(written.items()):
        selectors = []
        for noun, data in (("Selector", hint.selector), ("VFSelector", hint.vf_selector)):
            try:
                selectors.append(None if data is None else _selector(data))
            except InputError as error:
                prefix = f"invalid {noun} of DeviceHint, deviceType: {kind}"
                return Unreadable(str(error)).rejection(names.DEVICE_HINT, prefix)
        hints[kind] = DeviceHint(selectors[0], selectors[1], hint.allocate_strategy, hint.exclusive_policy)
    return hints


def _selector(data: dict[str, Any]) -> Selector:
    selector = decode(data, LabelSelector).compiled()
    for requirement in selector.requirements:
        if requirement.operator in ("Gt", "Lt"):
            raise InputError(f"{requirement.operator} is not an operator of label selectors")
    return selector
