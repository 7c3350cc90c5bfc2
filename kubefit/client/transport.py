"""Makes one call of the HTTP API, and makes it again while the service is busy or restarting."""

import random
import ssl
import time
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from kubefit.client.errors import KubefitError, NotFound, Refused, Unavailable
from kubefit.client.resources import Json

_SILENCE_SECONDS = 300
_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 0.2, 5.0
_FIRST_CONTACT_SECONDS = 2
"""How long to try an address at which nothing has ever listened, which is more often a wrong URL than a restart."""
_BUSY = (408, 429, 502, 503, 504)


class _Problem(msgspec.Struct):
    detail: str
    object: str | None = None
    field: str | None = None


class _TryAgain(Exception):
    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.least_delay = int(retry_after) if retry_after.isdecimal() else 0


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow a redirect with a GET, whose success says nothing of what was sent."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Transport:
    """The HTTP side of a client. Every call that it is given must be safe to repeat."""

    def __init__(self, url: str, token: str, retry_seconds: float) -> None:
        if not _is_plain_http(url):
            raise ValueError("The service must be a URL without a login in it, such as http://127.0.0.1:8000.")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("The token holds characters that no token has.")
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self._token, self._retry_seconds = token, retry_seconds
        self._opener = build_opener(_NoRedirects)
        self._has_connected = False

    def call(
        self,
        method: str,
        route: str,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Return the response's JSON. `body` is gzipped."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        address = f"{self.url}/api/v1/{route}{'?' * bool(given)}{urlencode(given, doseq=True)}"
        request = Request(address, body, {"Accept": "application/json", **(headers or {})}, method=method)
        if body is not None:
            request.add_header("Content-Type", "application/json")
            request.add_header("Content-Encoding", "gzip")
        if self._token:
            request.add_header("Authorization", f"Bearer {self._token}")
        failing_since, delay = None, _FIRST_DELAY_SECONDS
        while True:
            try:
                return self._send(request)
            except _TryAgain as failure:
                failing_since = failing_since or time.monotonic()
                # The jitter keeps many clients from all coming back at once.
                pause = max(failure.least_delay, delay * random.uniform(0.5, 1))
                limit = self._retry_seconds if self._has_connected else min(self._retry_seconds, _FIRST_CONTACT_SECONDS)
                if time.monotonic() + pause - failing_since > limit:
                    raise Unavailable(str(failure)) from None
            time.sleep(pause)
            delay = min(2 * delay, _LONGEST_DELAY_SECONDS)

    def _send(self, request: Request) -> Json:
        try:
            with self._opener.open(request, timeout=_SILENCE_SECONDS) as response:
                self._has_connected = True
                return {} if response.status == 204 else msgspec.json.decode(response.read(), type=Json)
        except HTTPError as response:
            self._has_connected = True
            with response:
                raise self._error_in(response) from None
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            message = f"{self.url} cannot be reached: {reason}"
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise Unavailable(message) from None
            self._has_connected |= isinstance(reason, ConnectionResetError | BrokenPipeError | HTTPException)
            raise _TryAgain(message) from None
        except msgspec.DecodeError:
            raise KubefitError(f"{self.url} does not answer as kubefit does.") from None

    def _error_in(self, response: HTTPError) -> Exception:
        status = response.code
        if status < 400:
            return KubefitError(f"{self.url} redirects to {response.headers['Location']}. Give the service's own URL.")
        try:
            problem = msgspec.json.decode(response.read(), type=_Problem)
        except (msgspec.DecodeError, OSError, HTTPException):
            problem = _Problem(f"{self.url} answered {status} {response.reason}.")
        if status in _BUSY:
            return _TryAgain(problem.detail, response.headers.get("Retry-After", ""))
        hint = " Set KUBEFIT_TOKEN." if status == 401 and not self._token else ""
        return (NotFound if status == 404 else Refused)(problem.detail + hint, status, problem.object, problem.field)


def _is_plain_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username)
    except ValueError:
        return False
