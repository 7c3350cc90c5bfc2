"""Implements the broker used without Redis, as a kombu transport on a separate SQLite file.

kombu's filesystem transport loses messages that are read while being written. Here a message is gone once it is
read, and the sweeper makes up for a worker that dies holding one.
"""

# mypy: allow-untyped-calls

import os
import sqlite3
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json

POLL_SECONDS = 0.015

_SCHEMA = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=NORMAL;
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, queue TEXT, priority INTEGER, body TEXT);
CREATE INDEX IF NOT EXISTS in_order ON messages (queue, priority, id);
"""

_open: list[sqlite3.Connection] = []


def _close_all() -> None:
    while _open:
        _open.pop().close()


# SQLite's record of its file locks would be copied into the child, where it is wrong.
os.register_at_fork(before=_close_all)


class Channel(virtual.Channel):
    """A kombu channel that keeps its queues in a SQLite table."""

    _database: sqlite3.Connection | None = None

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        if self._database not in _open or self._database is None:
            path = self.connection.client.transport_options["path"]
            self._database = sqlite3.connect(path, timeout=2, isolation_level=None, check_same_thread=False)
            self._database.executescript(_SCHEMA)
            _open.append(self._database)
        return self._database.execute(statement, values)

    def _put(self, queue: str, message: dict[str, Any], **kwargs: Any) -> None:
        # As on Redis, the lowest number goes first.
        priority = self._get_message_priority(message)
        self._execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", queue, priority, json.dumps(message))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        first = "SELECT id, body FROM messages WHERE queue = ? ORDER BY priority, id LIMIT 1"
        # DELETE … RETURNING needs SQLite 3.35. Of two workers that read the same message, one deletes it.
        while found := self._execute(first, queue).fetchall():
            if self._execute("DELETE FROM messages WHERE id = ? AND body = ?", *found[0]).rowcount:
                return json.loads(found[0][1])
        raise Empty

    def _size(self, queue: str) -> int:
        return int(self._execute("SELECT count(*) FROM messages WHERE queue = ?", queue).fetchall()[0][0])

    def _purge(self, queue: str) -> int:
        return self._execute("DELETE FROM messages WHERE queue = ?", queue).rowcount

    def close(self) -> None:
        super().close()
        if self._database is not None and self._database in _open:
            _open.remove(self._database)
            self._database.close()


class Transport(virtual.Transport):
    """A kombu transport that polls the SQLite file for messages."""

    Channel = Channel
    driver_type = driver_name = "sqlite"
    polling_interval = POLL_SECONDS
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.OperationalError)  # type: ignore[assignment]
    # This makes Celery give each child a pipe of its own. Otherwise they share one under a lock, and killing
    # the child that holds the lock stalls the worker for good.
    implements = virtual.Transport.implements.extend(asynchronous=True, exchange_type=frozenset(["direct"]))

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        loop.call_repeatedly(POLL_SECONDS, self._deliver_waiting)
        loop.on_tick.add(self._deliver_waiting)

    def _deliver_waiting(self) -> None:
        for channel in self.channels:
            try:
                while True:
                    channel.drain_events(callback=self._deliver)
            except Empty:
                continue
