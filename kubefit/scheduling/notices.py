"""Notices about the input, which reports list under `warnings` and `unmodelled`."""

from typing import NamedTuple

from kubefit.scheduling.objects.base import ObjectRef


class Notice(NamedTuple):
    """A message about one object, or about a part of the request such as `snapshot`."""

    about: ObjectRef | str
    message: str
    unmodelled: bool = False
    """Set by a plugin if the answer leaves out something that could change it. Otherwise this is a warning."""


def how_to_fetch(resources: str) -> str:
    """Return the sentence that tells the user how to add these resources to a snapshot."""
    return f"Add `kubectl get {resources} -o json` to the snapshot."
