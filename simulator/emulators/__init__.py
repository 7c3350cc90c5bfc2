"""The questions. `simulate` is the library's one public function."""

import time
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from simulator.emulators.question import Question
from simulator.emulators.request import KINDS, read_request
from simulator.emulators.study import Study
from simulator.garbage import rare_collections
from simulator.snapshot import Snapshot

__all__ = ["KINDS", "Question", "prepare", "simulate"]


def simulate(request: Mapping[str, Any]) -> dict[str, Any]:
    """Answer a request with a report. Both are plain data. Bad input raises ValueError."""
    return prepare(request).answer()


@rare_collections()
def prepare(request: Mapping[str, Any], base: Snapshot | None = None) -> Question:
    """Check all that can be checked without scheduling. The request's own snapshot is laid over `base`."""
    started = time.perf_counter()
    study = Study(read_request(request), base, started)
    # Each kind is a module of its name, loaded when asked for, so that no question pays for another's imports.
    question: type[Question] = import_module(f"{__name__}.{study.request.kind}").QUESTION
    return question(study)
