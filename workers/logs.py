"""Puts the job's id on every line that is logged while it is being handled, whoever logs it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_prefix: ContextVar[str] = ContextVar("job", default="")


@contextmanager
def about(job_id: object) -> Iterator[None]:
    token = _prefix.set(f"job={job_id} ")
    try:
        yield
    finally:
        _prefix.reset(token)


class JobFilter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        record.job = _prefix.get()
        return True
