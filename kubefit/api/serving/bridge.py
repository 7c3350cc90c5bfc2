"""Runs the WSGI application under uvicorn, in a thread for each request whose headers have arrived.

Django's own ASGI handler takes in the whole body before any middleware runs, so anyone could fill the disk. Here a
body is read only when the application asks for it, which is after the login has been checked.
"""

import asyncio
import io
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import unquote
from wsgiref.types import WSGIApplication, WSGIEnvironment

from django.conf import settings

from kubefit.api.serving import HUNG_UP

T = TypeVar("T")
Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Coroutine[Any, Any, None]]

_SLOWEST_BYTES_A_SECOND = 500
_PIECE_BYTES = 1 << 18


class Bridge:
    """The ASGI application that serves a WSGI one."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()
        # A shared pool of any size could be filled by clients that are slow or waiting.
        thread = ThreadPoolExecutor(1)
        try:
            await loop.run_in_executor(thread, _Exchange(scope, receive, send, loop).serve, self._application)
        finally:
            thread.shutdown(wait=False)


class _Exchange(io.RawIOBase):
    """One request and its response, as the request's thread sees them. Reading it gives the body."""

    def __init__(self, scope: Message, receive: Receive, send: Send, loop: asyncio.AbstractEventLoop) -> None:
        self._scope, self._receive, self._send, self._loop = scope, receive, send, loop
        self._hung_up = scope["state"][HUNG_UP]
        self._unread, self._has_more = memoryview(b""), True
        self._patience = settings.CLIENT_SECONDS
        self._unsent: list[Message] = []

    def serve(self, application: WSGIApplication) -> None:
        response = application(self._environ(), self._start_response)
        try:
            for chunk in response:
                for start in range(0, len(chunk), _PIECE_BYTES):
                    # The last piece waits for the response's end, so that a small one is a single call to the loop.
                    if len(self._unsent) > 1:
                        self._await(self._flush())
                    piece = chunk[start : start + _PIECE_BYTES]
                    self._unsent.append({"type": "http.response.body", "body": piece, "more_body": True})
        finally:
            getattr(response, "close", lambda: None)()
        self._unsent.append({"type": "http.response.body"})
        self._await(self._flush())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Raises TimeoutError for a client that is too slow, and ConnectionError for one that has gone."""
        while not self._unread and self._has_more:
            started = time.monotonic()
            message = self._await(self._next_message())
            self._unread, self._has_more = memoryview(message["body"]), message["more_body"]
            # Bytes earn time, so a client cannot keep its request open by sending one now and then.
            earned = len(self._unread) / _SLOWEST_BYTES_A_SECOND - (time.monotonic() - started)
            self._patience = min(self._patience + earned, settings.CLIENT_SECONDS)
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    async def _next_message(self) -> Message:
        async with asyncio.timeout(self._patience):
            message = await self._receive()
        if message["type"] == "http.disconnect" or (message["more_body"] and self._hung_up.is_set()):
            raise ConnectionAbortedError
        return message

    async def _flush(self) -> None:
        while self._unsent:
            await self._send(self._unsent.pop(0))

    def _await(self, call: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()

    def _start_response(self, status: str, headers: list[tuple[str, str]], exc_info: object = None) -> Any:
        if status.startswith("204"):  # HTTP forbids a length here, and Django gives every response one.
            headers = [(name, value) for name, value in headers if name != "Content-Length"]
        encoded = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]
        self._unsent = [{"type": "http.response.start", "status": int(status[:3]), "headers": encoded}]

    def _environ(self) -> WSGIEnvironment:
        scope = self._scope
        environ: WSGIEnvironment = {
            "REQUEST_METHOD": scope["method"],
            "SCRIPT_NAME": "",
            "PATH_INFO": unquote(scope["raw_path"].decode("latin-1"), "latin-1"),
            "QUERY_STRING": scope["query_string"].decode("latin-1"),
            "SERVER_NAME": scope["server"][0],
            "SERVER_PORT": str(scope["server"][1]),
            "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
            "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": scope["scheme"],
            "wsgi.input": io.BufferedReader(self),
            "wsgi.input_terminated": True,
            "wsgi.errors": sys.stderr,
            "wsgi.multithread": True,
            "wsgi.multiprocess": True,
            "wsgi.run_once": False,
            HUNG_UP: self._hung_up,
        }
        for name, value in scope["headers"]:
            if b"_" in name:
                continue  # X_Forwarded_For would pass for the header that a proxy sets.
            key, text = name.decode("latin-1").upper().replace("-", "_"), value.decode("latin-1")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            environ[key] = f"{environ[key]}{'; ' if key == 'HTTP_COOKIE' else ','}{text}" if key in environ else text
        if "HTTP_TRANSFER_ENCODING" in environ:
            environ.pop("CONTENT_LENGTH", None)
        if environ["REMOTE_ADDR"] in ("127.0.0.1", "::1"):
            # A proxy on this machine is believed, so that links keep to HTTPS even where no public URL is set.
            environ["wsgi.url_scheme"] = "https" if environ.get("HTTP_X_FORWARDED_PROTO") == "https" else "http"
        return environ
