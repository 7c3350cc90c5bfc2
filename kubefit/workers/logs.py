"""Adds a job's id to every line that any logger writes while the job is being handled."""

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
    """A logging filter that adds the current job's id to each record."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.job = _prefix.get()
        return True
