"""Finds the mistakes in a description, so that none waits for an object to show it, or counts as zero pods."""

import re
from collections.abc import Callable, Iterator
from math import prod
from typing import Any, Literal, NoReturn, get_args

import msgspec

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.base import Count
from kubefit.scheduling.objects.decoding import decode, type_inside
from kubefit.scheduling.objects.kinds import LABEL, SUBDOMAIN
from kubefit.scheduling.objects.pod_sets import UpdateMode
from kubefit.scheduling.objects.pod_spec import PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.objects.selectors import LabelSelector
from kubefit.scheduling.objects.volumes import ClaimTemplate, Resources
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.kinds import spec_of
from kubefit.simulator.operators.description import (
    Choice,
    Conditional,
    Conditions,
    Formula,
    KindDescription,
    PodSetDescription,
    RunsAs,
    Scalable,
    Value,
    one_or_more,
)
from kubefit.simulator.operators.functions import FUNCTIONS
from kubefit.simulator.operators.reads import spelt_out
from kubefit.simulator.operators.values import PLACEHOLDER, VARIABLES, is_path, steps_of

_PATHS = 'A path begins with "spec", "status" or "metadata", or with a dot inside an `each`.'
_MOST_READS = 1000
_Text = str | int
_Share = Count | str


def check_description(kind: KindDescription, model_of: Callable[[str], KindDescription | None]) -> None:
    """Raise InputError at the first mistake. `model_of` returns the description that a `like` names."""
    check = _Check(kind)
    _check_names(kind, check)
    for field in ("unless", "suspend", "finished", "unmodelled_if", "unmodelled_on_update"):
        check.conditions(getattr(kind, field), _as_written(field))
    check.count(kind.groups, "groups")
    check.value(kind.update, UpdateMode, "update")
    check.labels(kind, "")
    for paths in kind.reads:
        if prod(group.count(",") + 1 for group in paths.split("{")) > _MOST_READS:
            check.fail("reads", f'"{shown(paths)}" stands for too many paths.')
        for path in spelt_out(paths):
            check.path(path, "reads")
    for index, pod_set in enumerate(kind.pod_sets):
        at = f"podSets[{index}]"
        if not pod_set.like:
            check.part(pod_set, at).pod_set(pod_set, at)
        elif (model := model_of(pod_set.like)) is None:
            check.fail(f"{at}.like", f'"{shown(pod_set.like)}" is not described. Write it as KIND.GROUP.')
        elif model.derive or any(own.like for own in model.pod_sets):
            check.fail(f"{at}.like", f"{model.kind} is not described by paths alone, so no pod set can be like it.")
        elif pod_set.each:
            check.fail(f"{at}.each", "cannot go with `like`.")
        else:
            check.path(pod_set.at, f"{at}.at")
            check.part(pod_set, at).containers(pod_set, at)


def _check_names(kind: KindDescription, check: "_Check") -> None:
    if "." not in kind.group or not SUBDOMAIN.pattern.fullmatch(kind.group):
        check.fail("group", f'"{shown(kind.group)}" is not the API group of a custom kind, such as example.com.')
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", kind.kind):
        check.fail("kind", f'"{shown(kind.kind)}" is not the name of a kind, such as ModelServer.')
    if spec_of(kind.kind, f"{kind.group}/{kind.version}"):
        check.fail("kind", "is one that kubefit reads in another way, so it cannot be described.")
    for field, name in (("plural", kind.resource), ("version", kind.version)):
        if not LABEL.pattern.fullmatch(name):
            check.fail(field, f"must be {LABEL.wording}.")
    if kind.derive and kind.derive not in FUNCTIONS:
        check.fail("derive", f'"{shown(kind.derive)}" is none of the functions: {listed(FUNCTIONS, None)}.')


class _Check:
    """The checks of one description's values. Inside an `each`, paths may begin with a dot."""

    def __init__(self, kind: KindDescription, *, has_item: bool = False) -> None:
        self._kind, self._has_item = kind, has_item
        self._title = f"description of {shown(kind.kind)}"

    def fail(self, field: str, problem: str) -> NoReturn:
        raise InputError(problem, object=self._title, field=field)

    def part(self, part: Conditional, at: str) -> "_Check":
        """Check `each`, `when` and `unless`, and return the checks for the part's other fields."""
        if part.each:
            self.path(part.each, f"{at}.each")
        inside = _Check(self._kind, has_item=self._has_item or bool(part.each))
        inside.conditions(part.when, f"{at}.when")
        inside.conditions(part.unless, f"{at}.unless")
        return inside

    def pod_set(self, pod_set: PodSetDescription, at: str) -> None:
        if not (pod_set.template or pod_set.containers or "containers" in pod_set.pod):
            self.fail(at, "needs a template, containers, or a kind that it is like.")
        update = pod_set.update or self._kind.update
        if update == "BlueGreen" and pod_set.runs_as in ("StatefulSet", "DaemonSet"):
            self.fail(f"{at}.as", f"cannot be {pod_set.runs_as} for a BlueGreen update, which runs each pod twice.")
        for field, view in (
            *(("name", _Text), ("pod_names", _Text), ("runs_as", RunsAs), ("scales", Scalable)),
            *(("update", UpdateMode), ("ordered", bool | Literal["OrderedReady", "Parallel"])),
            *(("max_surge", _Share), ("max_unavailable", _Share), ("partition", _Share)),
            *(("first_ordinal", Count), ("selector", LabelSelector)),
            *(("autoscales_from", Count), ("autoscales_to", Count)),
            *(("template", PodTemplateSpec), ("claim_templates", tuple[ClaimTemplate, ...])),
        ):
            self.value(getattr(pod_set, field), view, f"{at}.{_as_written(field)}")
        if pod_set.count is None:
            self.fail(f"{at}.count", "is empty.")
        self.count(pod_set.count, f"{at}.count")
        self.count(pod_set.groups, f"{at}.groups")
        self.labels(pod_set, f"{at}.")
        self.conditions(pod_set.unmodelled_if, f"{at}.unmodelledIf")
        known = [field.encode_name for field in msgspec.structs.fields(PodSpec)]
        for name, value in pod_set.pod.items():
            if name not in known:
                problem = f'"{shown(name)}" is no field of a pod that bears on scheduling.{did_you_mean(name, known)}'
                self.fail(f"{at}.pod", problem)
            self.value(value, type_inside(PodSpec, name), f"{at}.pod.{name}")
        for index, overlay in enumerate(pod_set.overlays):
            self.value(overlay, PodTemplateSpec, f"{at}.overlays[{index}]")
        self.containers(pod_set, at)
        for index, claim in enumerate(pod_set.claims):
            inside = self.part(claim, own := f"{at}.claims[{index}]")
            inside.value(claim.name, _Text, f"{own}.name")
            inside.value(claim.size, Quantity, f"{own}.size")
            inside.value(claim.storage_class, str, f"{own}.class")

    def containers(self, pod_set: PodSetDescription, at: str) -> None:
        for field in ("containers", "init_containers"):
            for index, container in enumerate(getattr(pod_set, field)):
                inside = self.part(container, own := f"{at}.{_as_written(field)}[{index}]")
                inside.value(container.name, _Text, f"{own}.name")
                inside.value(container.image, _Text, f"{own}.image")
                inside.value(container.resources, Resources, f"{own}.resources")
                for name, amount in container.default_requests.items():
                    inside.value(amount, Quantity, f"{own}.defaultRequests.{name}")

    def labels(self, part: KindDescription | PodSetDescription, at: str) -> None:
        for field in ("labels", "other_labels"):
            for key, value in getattr(part, field).items():
                self.value(value, _Text, f"{at}{_as_written(field)}.{key}")

    def count(self, value: Value, at: str) -> None:
        if not isinstance(value, dict) or "then" in value:
            self.value(value, Count, at)
            return
        formula = decode(value, Formula, object=self._title, field=at)
        for field, own in msgspec.structs.asdict(formula).items():
            self.value(own, int if field == "plus" else Count, f"{at}.{_as_written(field)}")

    def conditions(self, conditions: Conditions, at: str) -> None:
        for condition in one_or_more(conditions):
            paths = [condition] if isinstance(condition, str) else [*condition, *filter(is_path, condition.values())]
            for path in paths:
                if path.startswith("$"):
                    self._variable(path[1:], at)
                else:
                    self.path(path, at)

    def path(self, path: str, at: str) -> None:
        if not is_path(path) or (path.startswith(".") and not self._has_item):
            self.fail(at, f'"{shown(path)}" is not a path. {_PATHS}')
        if path.startswith("derived") and not self._kind.derive:
            self.fail(at, f'"{shown(path)}" needs a function in `derive`.')
        try:
            steps_of(path)
        except ValueError:
            self.fail(at, f'"{shown(path)}" is malformed. Join keys with dots, and put one with a dot in [brackets].')

    def value(self, value: Value, view: Any, at: str) -> None:
        for alternative in value if isinstance(value, list) else [value]:
            self._literal(alternative, view, at)

    def _literal(self, value: Value, view: Any, at: str) -> None:
        if is_path(value):
            self.path(value, at)
        elif isinstance(value, dict) and "then" in value:
            choice = decode(value, Choice, object=self._title, field=at)
            self.conditions((*one_or_more(choice.when), *one_or_more(choice.unless)), at)
            self.value(choice.then, view, f"{at}.then")
        elif isinstance(value, str) and PLACEHOLDER.search(value):
            for path, variable in PLACEHOLDER.findall(value):
                self._variable(variable, at) if variable else self.path(path, at)
            self._typed("1" if view is not Count else 1, view, at)
        elif isinstance(value, dict | list) and value:
            self._typed(type(value)(), view, at, only_shape=True)
            for key, inner in _members(value, view, lambda problem: self.fail(at, problem)):
                name = key if isinstance(key, str) else ""
                own = next((own for own in (type_inside(view, name), type_inside(view, "")) if own is not Any), Any)
                self._literal(inner, own, f"{at}.{key}" if name else f"{at}[{key}]")
        elif value is not None:
            self._typed(value, view, at)

    def _typed(self, value: Any, view: Any, at: str, *, only_shape: bool = False) -> None:
        try:
            decode(value, view, object=self._title, field=at)
            if view == _Share and isinstance(value, str) and not re.fullmatch(r"[0-9]{1,9}%", value):
                raise InputError("must be a whole number or a percentage.", object=self._title, field=at)
        except InputError as error:
            if isinstance(value, str) and re.match(r"[A-Za-z]\w*[.\[]|(template|replicas|resources)$", value):
                self.fail(at, f'"{shown(value)}" is not a path. {_PATHS}')
            if not (only_shape and "needs" in error.problem):
                raise

    def _variable(self, name: str, at: str) -> None:
        if name not in VARIABLES:
            self.fail(at, f"${shown(name)} is none of {listed((f'${own}' for own in VARIABLES), None)}.")


def _members(value: Any, view: Any, fail: Callable[[str], None]) -> Iterator[tuple[str | int, Any]]:
    """Yield the items of a list or a mapping. Where a misspelt key would cost a request, it is refused."""
    if isinstance(value, list):
        yield from enumerate(value)
        return
    for key, inner in value.items():
        if Resources in (view, *get_args(view)) and key not in ("requests", "limits"):
            fail(f'has "{shown(str(key))}", where only requests and limits belong.')
        yield str(key), inner


def _as_written(field: str) -> str:
    return "as" if field == "runs_as" else re.sub(r"_(.)", lambda match: match[1].upper(), field)
