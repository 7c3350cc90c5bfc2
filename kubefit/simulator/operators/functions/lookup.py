"""What the functions share: their signature, and finding a second object."""

from collections.abc import Callable

from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.text import shown
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.values import Scope

Find = Callable[[str, str], dict[str, Manifest]]
"""Returns the objects of a kind, written as ``KIND.GROUP``, that one namespace has, by name."""
Function = Callable[[Scope, Find], Manifest]
"""Returns the values that a description reads under ``derived``.

Its ``doubts`` are sentences for `unmodelled`. So are its ``updateDoubts``, but only if the object's pods are replaced.
"""


class NotFollowed(Exception):
    """The pods of an object cannot be told. The message says why."""


def second_object(find: Find, kind: str, namespace: str, name: str) -> Scope | None:
    manifest = find(kind, namespace).get(name)
    return (
        Scope(manifest, {"name": name, "namespace": namespace}, title=f"{manifest['kind']} {name}")
        if manifest
        else None
    )


def is_missing(kind: str, name: str, so: str) -> str:
    """Return the sentences about a second object that neither the apps nor the snapshot have."""
    return f"Its {kind} {shown(name)} is not in the input, so {so}. {how_to_fetch(f'{kind.lower()}s -A')}"
