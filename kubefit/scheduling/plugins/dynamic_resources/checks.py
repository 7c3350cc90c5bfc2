"""Checks claims, classes and slices as they are read."""

import re
from collections.abc import Iterator

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.plugins.dynamic_resources.cel import compiled
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    ClaimSpec,
    DeviceClass,
    DeviceRequest,
    DeviceSelector,
    DeviceTaintRule,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
    SliceSpec,
    expressions,
)
from kubefit.scheduling.plugins.dynamic_resources.requests import MOST_CHOICES
from kubefit.scheduling.text import shown

_MOST_SELECTORS = 32
_QUALIFIED = re.compile(r"[^/]+/[^/]+")

Problems = Iterator[tuple[str, str]]
"""Fields, each with what is wrong with it."""


def validate(item: ApiObject) -> None:
    """Raise InputError for what the API server would refuse. An object that comes from one is trusted."""
    for field, problem in () if item.metadata.is_live else _problems(item):
        raise InputError(problem, object=item.title, field=field)


def _problems(item: ApiObject) -> Problems:
    match item:
        case ResourceClaim() if item.spec:
            yield from _claim_problems(item.spec, "spec.devices")
        case ResourceClaimTemplate() if item.claim_spec:
            yield from _claim_problems(item.claim_spec, "spec.spec.devices")
        case DeviceClass():
            yield from _selector_problems(item.spec.selectors, "spec")
        case DeviceTaintRule() if item.spec.device_selector:
            yield from _selector_problems(item.spec.device_selector.selectors, "spec.deviceSelector")
        case ResourceSlice() if item.spec != SliceSpec():
            spec = item.spec
            if (
                sum(map(bool, (spec.node_name, spec.node_selector, spec.all_nodes, spec.per_device_node_selection)))
                != 1
            ):
                yield "spec", "needs exactly one of nodeName, nodeSelector, allNodes and perDeviceNodeSelection."
            required = {"spec.driver": spec.driver, "spec.pool.name": spec.pool.name}
            yield from ((field, "is missing.") for field, value in required.items() if not value)


def _claim_problems(spec: ClaimSpec, path: str) -> Problems:
    names: set[str] = set()
    for index, request in enumerate(spec.devices.requests):
        field = f"{path}.requests[{index}]"
        if not request.name or request.name in names:
            yield f"{field}.name", f'"{shown(request.name)}" is used twice.' if request.name else "is missing."
        if request.first_available and (request.exactly or request.device_class_name):
            yield field, "may have only one of exactly and firstAvailable."
        if len(request.first_available) > MOST_CHOICES:
            yield f"{field}.firstAvailable", f"may have at most {MOST_CHOICES} entries."
        if len(dict(request.choices)) < len(request.choices):
            yield f"{field}.firstAvailable", "has two entries of the same name."
        names.update([request.name], dict(request.choices))
        for where, choice in _choices_by_path(request, field):
            if not choice.device_class_name:
                yield f"{where}.deviceClassName", "is missing."
            if choice.allocation_mode == "All" and choice.count:
                yield f"{where}.count", "must not be given with allocationMode: All."
            yield from _selector_problems(choice.selectors, where)
    for index, constraint in enumerate(spec.devices.constraints):
        field = f"{path}.constraints[{index}]"
        if bool(constraint.match_attribute) == bool(constraint.distinct_attribute):
            yield field, "needs exactly one of matchAttribute and distinctAttribute."
        if not _QUALIFIED.fullmatch(attribute := constraint.match_attribute or constraint.distinct_attribute):
            yield field, f'"{shown(attribute)}" needs its domain, as in gpu.example.com/numa.'
        unknown = (name for name in constraint.requests if name not in names)
        yield from ((f"{field}.requests", f'the claim has no request "{shown(name)}".') for name in unknown)


def _choices_by_path(request: DeviceRequest, field: str) -> list[tuple[str, ExactRequest]]:
    choices = [(f"{field}.firstAvailable[{index}]", choice) for index, choice in enumerate(request.first_available)]
    return choices or [(f"{field}.exactly", request.exactly) if request.exactly else (field, request)]


def _selector_problems(selectors: tuple[DeviceSelector, ...], path: str) -> Problems:
    if len(selectors) > _MOST_SELECTORS:
        yield f"{path}.selectors", f"may have at most {_MOST_SELECTORS} entries."
    for index, expression in enumerate(expressions(selectors)):
        if problem := compiled(expression).invalid:
            yield f"{path}.selectors[{index}].cel.expression", shown(problem, 300)
