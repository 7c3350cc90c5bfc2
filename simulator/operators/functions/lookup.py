"""What the functions share: finding a second object, and giving up without one."""

from collections.abc import Callable

from scheduling.objects.base import ObjectRef
from simulator.manifests import Manifest

Find = Callable[[str, str], dict[str, Manifest]]
"""Returns the objects of a kind, written as ``KIND.GROUP``, that one namespace has, by name."""
Function = Callable[[Manifest, ObjectRef, Find], Manifest]
"""Returns the values that a description reads under ``derived``. Its ``doubts`` are sentences for `unmodelled`."""


class NotFollowed(Exception):
    """The pods of an object cannot be told. The message says why."""
