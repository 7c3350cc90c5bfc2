"""Loops over nodes that start out interpreted, and are compiled by Numba once that pays.

Loading Numba takes most of a second, which a small question would never win back. A kernel is plain Python, so both
ways run the same source and give the same answer.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from types import FunctionType
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

BLOCK = 512
"""How many nodes a kernel takes at a time, so that its scratch space stays in the first-level cache."""

_SECONDS_TO_LOAD = 0.5
_VISITS_WORTH_COMPILING = 250_000


class _Kernel:
    registered: ClassVar[list["_Kernel"]] = []
    seconds_interpreted: ClassVar[float] = 0.0

    # A call goes straight to `run`, with no Python frame in between.
    __call__ = property(attrgetter("run"))

    def __init__(self, source: Callable[..., Any], signature: str, allocates: bool) -> None:
        self.source = source
        self.allocates = allocates
        self.signature = signature
        self.run: Callable[..., Any] = self.interpret
        self.registered.append(self)

    def interpret(self, *arguments: Any) -> Any:
        if _Kernel.seconds_interpreted > _SECONDS_TO_LOAD:
            self.compile()
            return self.run(*arguments)
        started = time.thread_time()
        with np.errstate(all="ignore"):  # Go wraps around silently, and so does the compiled form.
            result = self.source(*arguments)
        _Kernel.seconds_interpreted += time.thread_time() - started
        return result

    def compile(self) -> None:
        if self.run != self.interpret:
            return
        compiled = self._dispatcher()
        # Matching the arguments' types on every call would cost more than the kernels that look at one node.
        self.run = compiled.get_overload(compiled.signatures[0])

    def _dispatcher(self) -> Any:
        import numba

        known, code = self.source.__globals__, self.source.__code__
        callees = {
            name: called._dispatcher() for name in code.co_names if isinstance(called := known.get(name), _Kernel)
        }
        source = FunctionType(code, known | callees)
        # Without Numba's reference counts, a call with several arrays takes less than half as long.
        options: dict[str, Any] = {"error_model": "numpy", "_nrt": self.allocates}
        try:
            return numba.njit(self.signature, cache=True, **options)(source)
        except (RuntimeError, OSError):  # Neither the install nor the user's cache directory can be written to.
            return numba.njit(self.signature, **options)(source)


def kernel(signature: str, *, allocates: bool = True) -> Callable[[F], F]:
    """Mark a function as a kernel. Its callers must pass exactly the types of the Numba signature.

    A kernel that makes no array is cheaper to call with `allocates=False`. To keep a loop on vector instructions,
    multiply by a mask instead of branching on it. A kernel may call the kernels of its own file, and no others, since
    Numba's cache watches only that file.
    """

    def register(source: F) -> F:
        return cast(F, _Kernel(source, signature, allocates))

    return register


def bound(function: Callable[..., T], *arguments: Any) -> Callable[..., T]:
    """Return a kernel, or any function, with its first arguments given. It is quicker to call than with `partial`."""
    return partial(function.run if isinstance(function, _Kernel) else function, *arguments)


def warm() -> None:
    """Compile the kernels of all modules imported so far, or load them from Numba's cache."""
    for registered in _Kernel.registered:
        registered.compile()


def expect(pods: int, nodes: int) -> None:
    """Compile kernels on first use if this many pods and nodes are known to make that worthwhile."""
    if pods * nodes > _VISITS_WORTH_COMPILING:
        _Kernel.seconds_interpreted = math.inf
