"""Reuses SQLite connections. Each request has a new thread, and opening a connection costs more than its queries."""

import sqlite3
from collections import deque
from typing import Any

from django.db.backends.sqlite3 import base

_idle: deque[sqlite3.Connection] = deque()
_MOST_IDLE = 16


class DatabaseWrapper(base.DatabaseWrapper):
    """Django's connection to SQLite, which is kept for another thread when it is closed in good order."""

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        try:
            return _idle.pop()
        except IndexError:
            return super().get_new_connection(conn_params)

    def _close(self) -> None:
        if self.errors_occurred or self.connection.in_transaction or len(_idle) >= _MOST_IDLE:
            super()._close()  # type: ignore[misc]
        else:
            _idle.append(self.connection)
