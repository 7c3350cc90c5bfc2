"""Remembers results by the content of an argument, since a workload's revisions repeat nearly all of its template."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any

from msgspec.msgpack import encode

from kubefit.simulator.manifests.revisions import CONTAINER_LISTS

_MOST_RESULTS = 256
_LONGEST_VALUE_BYTES = 2**15
_STAND_INS = {"Always": "image:latest", "IfNotPresent": "image:1"}


def remembering(function: Callable[..., Any]) -> Callable[..., Any]:
    """Cache a pure function whose first argument is plain data. Callers share its results, so they must change none."""
    results: dict[Hashable, Any] = {}

    @wraps(function)
    def remembered(value: Any, *others: Hashable) -> Any:
        try:
            # Unlike ==, the bytes tell true from 1.
            key = encode(value), others
        except (TypeError, OverflowError, UnicodeEncodeError):
            return function(value, *others)
        if (result := results.get(key)) is None:
            result = function(value, *others)
            if len(results) >= _MOST_RESULTS:
                results.clear()
            if len(key[0]) <= _LONGEST_VALUE_BYTES:
                results[key] = result
        return result

    return remembered


def once_for_all_images(function: Callable[..., Any]) -> Callable[..., Any]:
    """Cache a pure function that turns a pod spec into another with the same containers and images.

    It may read nothing from an image but its pull policy. Each result has its own containers, and shares all that is
    in them and beside them.
    """
    remembered = remembering(function)

    @wraps(function)
    def for_any_images(spec: Any, *others: Hashable) -> Any:
        try:
            alike = _without_images(spec)
        except (AttributeError, KeyError, TypeError):  # It is no pod spec, or a container has no image.
            return function(spec, *others)
        result = remembered(alike, *others).copy()
        for key in filter(spec.get, CONTAINER_LISTS):
            result[key] = [made | {"image": own["image"]} for made, own in zip(result[key], spec[key], strict=True)]
        return result

    return for_any_images


def pull_policy(image: str) -> str:
    """Return the `imagePullPolicy` that the API server gives to a container that states none."""
    name, _, digest = image.rpartition("/")[2].partition("@")
    return "Always" if name.endswith(":latest") or not (digest or ":" in name) else "IfNotPresent"


def _without_images(spec: dict[str, Any]) -> dict[str, Any]:
    spec = spec.copy()
    for key in filter(spec.get, CONTAINER_LISTS):
        spec[key] = [own | {"image": _STAND_INS[own["image"] and pull_policy(own["image"])]} for own in spec[key]]
    return spec
