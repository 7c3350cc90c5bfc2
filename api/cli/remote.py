"""A client of the HTTP API."""

import os
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from http.client import HTTPException
from typing import TYPE_CHECKING, Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

import msgspec

from api.cli.failures import Failure
from simulator.manifests import Manifest
from simulator.store.packing import json_pieces

if TYPE_CHECKING:
    from api.cli.remote_scrubbing import RemoteScrubber

Json = dict[str, Any]

_TIMEOUT_SECONDS = 300
_POLL_SECONDS = 1
_PAGE_ROWS = 50_000
_PATIENCE_SECONDS = 60
_BUSY = (429, 502, 503, 504)
_UNFINISHED = ("queuing", "processing")


def gzipped(pieces: Iterable[bytes], level: int) -> Iterator[bytes]:
    compressor = zlib.compressobj(level, wbits=16 + zlib.MAX_WBITS)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def _gzipped_json(body: Json) -> bytes:
    """A snapshot's JSON can be a gigabyte, so it is compressed as it is written."""
    long = next((key for key in ("items", "snapshot") if isinstance(body.get(key), list | Iterator)), None)
    return b"".join(gzipped(json_pieces(body, long, body[long]) if long else [msgspec.json.encode(body)], level=1))


class _Unavailable(Failure):
    """The same call may work in a moment."""


class _NotFound(Failure):
    """The service has no such route or object."""


class Service:
    """The kubefit service at a URL. Its token is KUBEFIT_TOKEN, since a flag would show in the list of processes."""

    def __init__(self, url: str, descriptions: Any = None) -> None:
        """`descriptions` are the `workloadKinds` by which manifests are scrubbed, beside those of the service."""
        self._descriptions = descriptions
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            valid = False
        if not valid:
            raise Failure("--server must be a URL without a login in it, such as http://127.0.0.1:8000.")
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self._has_answered = False
        self._token = os.environ.get("KUBEFIT_TOKEN", "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise Failure("KUBEFIT_TOKEN holds characters that no token has.")

    def reads(self) -> Json | None:
        """Return what the service's plugins read, or None from a release that does not say."""
        try:
            return self._call_patiently("GET", "reads/")
        except _NotFound:
            return None

    @cached_property
    def scrubber(self) -> "RemoteScrubber":
        """The scrubber for what the service read when it was first asked."""
        from api.cli.remote_scrubbing import RemoteScrubber

        return RemoteScrubber(self.reads(), self._descriptions)

    def put_cluster(self, name: str, manifests: list[Manifest]) -> None:
        self._call(
            "PUT",
            f"clusters/{quote(name, safe='')}/",
            _gzipped_json({"apiVersion": "v1", "kind": "List", "items": manifests}),
        )

    def ask(self, request: Json, progress: Callable[[int, int], None]) -> tuple[Json, str | None]:
        """The report, as `simulate` would give it, and when the stored cluster's snapshot was taken."""
        if request.get("snapshot") or request.get("apps"):
            request = self.scrubber.scrub_request(request)
        once = {"Idempotency-Key": str(uuid.uuid4())}
        job = self._call_patiently("POST", f"{request['kind']}/?wait={_POLL_SECONDS}", _gzipped_json(request), once)
        route = f"jobs/{quote(job['id'])}/"
        try:
            while job["status"] in _UNFINISHED:
                progress(job["progress"]["done"], job["progress"]["total"])
                asked_at = time.monotonic()
                job = self._call_patiently("GET", f"{route}?wait={_POLL_SECONDS}")
                if job["status"] in _UNFINISHED:  # A service with many waiting clients answers at once.
                    time.sleep(max(0, asked_at + _POLL_SECONDS - time.monotonic()))
        except KeyboardInterrupt:
            with suppress(Failure):
                self._call("POST", f"{route}stop/")
            raise
        if job["report"] is None:
            raise Failure(f"job {job['id']} stopped without an answer: {job['error']}")
        apart = ["placements", "nodes", *(["explanations"] if job["report"].pop("moreExplanations", 0) else [])]
        lists = {name: self._rows(f"{route}{name}/") for name in apart}
        return job["report"] | lists, job["snapshotAt"] if job["cluster"] else None

    def _rows(self, route: str) -> list[Json]:
        rows: list[Json] = []
        while True:
            # Behind a proxy, `next` may name an address that only the proxy can reach.
            page = self._call_patiently("GET", f"{route}?limit={_PAGE_ROWS}&offset={len(rows)}")
            rows += page["results"]
            if not page["next"]:
                return rows

    def _call_patiently(
        self, method: str, route: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> Json:
        """Outlasts a restart or a full queue."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return self._call(method, route, body, headers)
            except _Unavailable:
                # Silence from the start is more often a wrong URL than a restart.
                if not self._has_answered or time.monotonic() > deadline:
                    raise
            time.sleep(_POLL_SECONDS)

    def _call(self, method: str, route: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Json:
        request = Request(f"{self.url}/api/v1/{route}", headers=headers or {}, method=method)
        request.add_header("Accept", "application/json")
        if body is not None:
            request.data = body
            request.add_header("Content-Type", "application/json")
            request.add_header("Content-Encoding", "gzip")
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                # urllib follows a redirect with a GET, whose success says nothing of what was sent.
                if response.url != request.full_url:
                    raise Failure(f"{self.url} redirects to {response.url}. Give --server the service's own URL.")
                self._has_answered = True
                return msgspec.json.decode(response.read(), type=Json)
        except HTTPError as error:
            self._has_answered = True
            raise self._refusal(error) from None
        except (OSError, HTTPException) as error:
            raise _Unavailable(f"{self.url} cannot be reached: {getattr(error, 'reason', error)}") from None
        except msgspec.DecodeError:
            raise Failure(f"{self.url} does not answer as kubefit does.") from None

    def _refusal(self, error: HTTPError) -> Failure:
        try:
            with error:
                message = str(msgspec.json.decode(error.read(), type=Json)["detail"])
        except (msgspec.DecodeError, KeyError, OSError, HTTPException):
            message = f"{self.url} answered {error.code} {error.reason}."
        if error.code == 401 and not self._token:
            message += " Set KUBEFIT_TOKEN."
        if error.code == 404:
            return _NotFound(message)
        return _Unavailable(message) if error.code in _BUSY else Failure(message)
