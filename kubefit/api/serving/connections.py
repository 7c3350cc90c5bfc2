"""uvicorn's HTTP protocol, with deadlines for clients that stall. uvicorn alone would wait for them for ever."""

import asyncio
import threading

from django.conf import settings
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.h11_impl import H11Protocol

from kubefit.api.serving import HUNG_UP

_MOST_HEADER_SECONDS = 20
_USUAL_READ_BYTES, _LARGE_READ_BYTES = 1 << 18, 1 << 20


class Connection(H11Protocol):
    """One client's connection. It is closed if a request's headers do not arrive, or the response is not read."""

    _headers_due: asyncio.TimerHandle | None = None
    _reading_due: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {HUNG_UP: threading.Event()}
        transport.set_write_buffer_limits(0)  # So that `pause_writing` hears of every byte that cannot be sent.
        self._expect_headers()

    def data_received(self, data: bytes) -> None:
        # Each piece of a body is handed to another thread, so larger ones halve the CPU time of an upload.
        self.transport.max_size = _LARGE_READ_BYTES if len(data) > HIGH_WATER_LIMIT else _USUAL_READ_BYTES  # type: ignore[attr-defined]
        before = self.cycle
        super().data_received(data)
        if self.cycle is not before:
            self._headers_due = _cancelled(self._headers_due)
        elif not self._is_busy:
            self._expect_headers()  # This also bounds the discarding of a body that was refused unread.

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has only stopped sending may still read its answer."""
        self.app_state[HUNG_UP].set()
        if self._is_busy:
            self.cycle.keep_alive = False
            self.cycle.message_event.set()
        return self._is_busy

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reading_due = self.loop.call_later(settings.CLIENT_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._reading_due = _cancelled(self._reading_due)

    def connection_lost(self, exc: Exception | None) -> None:
        self.app_state[HUNG_UP].set()
        self._headers_due, self._reading_due = _cancelled(self._headers_due), _cancelled(self._reading_due)
        super().connection_lost(exc)

    @property
    def _is_busy(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _expect_headers(self) -> None:
        seconds = min(settings.CLIENT_SECONDS, _MOST_HEADER_SECONDS)
        self._headers_due = self._headers_due or self.loop.call_later(seconds, self._headers_overdue)

    def _headers_overdue(self) -> None:
        self._headers_due = None
        if not self._is_busy:
            self.transport.close()


def _cancelled(timer: asyncio.TimerHandle | None) -> asyncio.TimerHandle | None:
    if timer:
        timer.cancel()
    return None
