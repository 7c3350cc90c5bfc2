"""Reads an object of a snapshot that has an enum value of a newer Kubernetes, by putting a known value in its place."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from msgspec import inspect, structs

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects import workloads
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.text import shown
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.manifests.spelling import is_from_server

_type_info = cache(inspect.type_info)
_ENUM_VALUE = re.compile(r"[A-Z][A-Za-z0-9]+")
_SEEN_BY_OTHER_PODS = re.compile(r"\.(podAffinity|podAntiAffinity|ports)\b")


class NewerValue(NamedTuple):
    """A value that no view lists, and the known one that was read in its place."""

    field: str
    value: str
    taken_as: str

    @property
    def message(self) -> str:
        return f'{self.field} is "{shown(self.value)}", which is unknown here. It is taken as {self.taken_as}.'

    @property
    def is_seen_by_other_pods(self) -> bool:
        """Whether, in a pod or its template, it matters even while that pod stays where it is."""
        return bool(_SEEN_BY_OTHER_PODS.search(self.field))


def with_known_values(manifest: Manifest, view: type[ApiObject]) -> tuple[Manifest, list[NewerValue]]:
    """Return the manifest without newer values, and those values. Misspellings stay, for the reader to refuse.

    An API server stores no misspelling, so every unknown value of an object that comes from one is a newer one.
    """
    walk = NewerValues(is_live=is_from_server(manifest))
    spec = manifest.get("spec")
    if view is workloads.CronJob and isinstance(spec, dict):
        job = walk.replaced(spec.get("jobTemplate"), workloads.Job, "spec.jobTemplate")
        return manifest | {"spec": spec | {"jobTemplate": job}}, walk.found
    return walk.replaced(manifest, view, ""), walk.found


class NewerValues:
    """The newer values that have been met in one object."""

    def __init__(self, *, is_live: bool) -> None:
        self.found: list[NewerValue] = []
        self._is_live = is_live

    def replaced(self, data: Any, view: Any, path: str) -> Any:
        """Return the data at `path`, which is read as `view`, with a known value in place of each newer one."""
        return self._known(data, _type_info(view), path)

    def _known(self, data: Any, shape: inspect.Type, path: str, holder: tuple[type, Manifest] | None = None) -> Any:
        """Return the data with known values. `holder` is the view and the mapping of which it is a field."""
        match shape, data:
            case inspect.UnionType(types=types), _ if not any(isinstance(one, inspect.StrType) for one in types):
                for alternative in types:
                    data = self._known(data, alternative, path, holder)
            case inspect.StructType(cls=view, fields=fields), dict():
                given = ((field.encode_name, field.type) for field in fields if field.encode_name in data)
                return data | {key: self._known(data[key], own, f"{path}.{key}", (view, data)) for key, own in given}
            case inspect.CollectionType(item_type=inner), list():
                return [self._known(entry, inner, f"{path}[{index}]") for index, entry in enumerate(data)]
            case inspect.DictType(value_type=inner), dict():
                return {key: self._known(entry, inner, f"{path}.{key}") for key, entry in data.items()}
            case inspect.LiteralType(values=values), str() if data not in values:
                choices = [value for value in values if value and isinstance(value, str)]
                if choices and (self._is_live or (_ENUM_VALUE.fullmatch(data) and not did_you_mean(data, choices))):
                    taken_as = next(_stand_ins(choices, path.rpartition(".")[2], holder), choices[0])
                    self.found.append(NewerValue(path.lstrip("."), data, taken_as))
                    return taken_as
        return data


def _stand_ins(choices: list[str], key: str, holder: tuple[type, Manifest] | None) -> Iterator[str]:
    """Yield the choices that go with the fields beside them, as `In` does only with values. A default leads."""
    if holder is None:
        return
    view, fields = holder
    default = next(field.default for field in structs.fields(view) if field.encode_name == key)
    for choice in sorted(choices, key=lambda choice: choice != default):
        try:
            decode(fields | {key: choice}, view)
        except InputError:
            continue
        yield choice
