"""Loops over nodes that start out interpreted, and are compiled by Numba once that pays.

Loading Numba takes most of a second, which a small question would never win back. A kernel is plain Python, so both
ways run the same source and give the same answer.
"""

import threading
import time
from collections.abc import Callable
from operator import attrgetter
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

_SECONDS_TO_LOAD = 0.5
_VISITS_WORTH_COMPILING = 250_000
_lock = threading.Lock()


class _Kernel:
    registered: ClassVar[list["_Kernel"]] = []
    seconds_interpreted: ClassVar[float] = 0.0

    # A call goes straight to `run`, with no Python frame in between.
    __call__ = property(attrgetter("run"))

    def __init__(self, source: Callable[..., Any], signature: str) -> None:
        self.source = source
        self.signature = signature
        self.run: Callable[..., Any] = self.interpret
        self.registered.append(self)

    def interpret(self, *arguments: Any) -> Any:
        started = time.thread_time()
        with np.errstate(all="ignore"):  # Go wraps around silently, and so does the compiled form.
            result = self.source(*arguments)
        _Kernel.seconds_interpreted += time.thread_time() - started
        if _Kernel.seconds_interpreted > _SECONDS_TO_LOAD:
            warm()
        return result

    def compile(self) -> None:
        import numba

        options: dict[str, Any] = {"error_model": "numpy"}
        try:
            self.run = numba.njit(self.signature, cache=True, **options)(self.source)
        except (RuntimeError, OSError):  # Neither the install nor the user's cache directory can be written to.
            self.run = numba.njit(self.signature, **options)(self.source)


def kernel(signature: str) -> Callable[[F], F]:
    """Mark a function as a kernel. The Numba signature lets `warm` compile it before its first call."""

    def register(source: F) -> F:
        return cast(F, _Kernel(source, signature))

    return register


def warm() -> None:
    """Compile the kernels of all modules imported so far, or load them from Numba's cache."""
    with _lock:
        for each in _Kernel.registered:
            if each.run == each.interpret:
                each.compile()


def expect(pods: int, nodes: int) -> None:
    """Skip the interpreted start where the work ahead is known to outweigh it."""
    if pods * nodes > _VISITS_WORTH_COMPILING:
        warm()
