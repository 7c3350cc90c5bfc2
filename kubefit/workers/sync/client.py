"""Lists and watches a cluster's objects, as plain JSON data."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
import urllib3

from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.simulator.kinds import served_kinds
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.registry import configured
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.store.deltas import sharing
from kubefit.workers.sync.errors import SyncError
from kubefit.workers.sync.kubeconfig import find_access
from kubefit.workers.sync.session import Session
from kubefit.workers.sync.transport import cause_of

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 60
_LIST_ATTEMPTS = 3
_PAUSES_AFTER_SERVER_ERRORS = (0, 0.25, 0.5, 1)


class Listing(NamedTuple):
    """All objects of a kind at one moment, scrubbed. `resource` names the API version that served them.

    The objects share their equal parts, so change none.
    """

    resource: KindSpec
    objects: list[Manifest]
    version: str


class KubernetesClient:
    """A read-only connection that threads may share. `timeout` is how many seconds the server may stay silent.

    `kinds` are those that a snapshot has, by default the ones that this machine reads.
    """

    def __init__(
        self,
        kubeconfig: str | None = None,
        context: str | None = None,
        timeout: float = 30,
        page_size: int = 500,
        kinds: Sequence[KindSpec] = (),
        scrub: Callable[[Manifest], Manifest] = scrub,
    ) -> None:
        self._login = kubeconfig, context
        self._timeout = timeout
        self._page_size = page_size
        self.kinds = kinds or [*served_kinds(), *configured().to_fetch()]
        self._scrub = scrub
        self._renewing = threading.Lock()
        self._session = Session(find_access(kubeconfig, context))

    def list(self, resource: KindSpec) -> Listing | None:
        """None if the cluster does not have this kind."""
        served = self._discover(resource) if resource.custom else resource
        for attempts_left in reversed(range(_LIST_ATTEMPTS)):
            try:
                return self._list_pages(served) if served else None
            except SyncError as error:
                if error.status == HTTPStatus.NOT_FOUND and resource.group:
                    break
                # Pages expire when etcd is compacted. Going on from there would mix two moments.
                if error.status != HTTPStatus.GONE or not attempts_left:
                    raise
        return None

    def server_version(self) -> str:
        """The version that the server behaves as, which may be older than its program. Empty if it will not say."""
        try:
            info = self._get_json("/version")
        except SyncError as error:
            if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                raise
            return ""
        if info.get("emulationMinor") not in (None, "", info.get("minor")):
            return f"v{info.get('emulationMajor')}.{info['emulationMinor']}"
        return str(info.get("gitVersion") or "")

    @contextmanager
    def watch(self, resource: KindSpec, version: str) -> Iterator[Iterator[tuple[str, Manifest]]]:
        """The changes since `version`, as event type and scrubbed object, until the server ends the watch."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        # The server hangs up in time, so a longer silence means that the connection is dead.
        with self._get(_path(resource), query | {"timeoutSeconds": _WATCH_SECONDS}, _WATCH_SECONDS) as response:
            yield self._events(response, resource)

    def _list_pages(self, resource: KindSpec) -> Listing:
        metadata: dict[str, Any] = {}

        def listed() -> Iterator[Manifest]:
            query: dict[str, Any] = {"limit": self._page_size}
            while True:
                page = self._get_json(_path(resource), query)
                if "items" not in page or "metadata" not in page:
                    raise SyncError(f"{self._session.server} does not answer as a Kubernetes API server does.")
                yield from (self._storable(item, resource) for item in page["items"] or ())
                if not page["metadata"].get("continue"):
                    metadata.update(page["metadata"])
                    return
                query["continue"] = page["metadata"]["continue"]

        objects = list(sharing(listed()))
        return Listing(resource, objects, metadata.get("resourceVersion", ""))

    def _discover(self, resource: KindSpec) -> KindSpec | None:
        """Listing cannot tell whether a custom kind exists: without the right to, the answer is 403 either way."""
        try:
            versions = [entry["groupVersion"] for entry in self._get_json(f"/apis/{resource.group}")["versions"]]
            for version in sorted(versions, key=lambda version: version != resource.api_version):
                if any(entry["name"] == resource.plural for entry in self._get_json(f"/apis/{version}")["resources"]):
                    return replace(resource, api_version=version)
        except SyncError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                return resource
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def _get_json(self, path: str, query: dict[str, Any] | None = None) -> dict[str, Any]:
        pauses = iter(_PAUSES_AFTER_SERVER_ERRORS)
        while True:
            try:
                with self._get(path, query or {}) as response:
                    return msgspec.json.decode(response.read(), type=dict[str, Any])
            except SyncError as error:
                if (error.status or 0) < HTTPStatus.INTERNAL_SERVER_ERROR or (pause := next(pauses, None)) is None:
                    raise
                time.sleep(pause)

    @contextmanager
    def _get(self, path: str, query: dict[str, Any], patience: float = 0) -> Iterator[urllib3.BaseHTTPResponse]:
        session, host = self._session, self._session.server
        timeout = urllib3.Timeout(connect=min(self._timeout, _CONNECT_SECONDS), read=self._timeout + patience)
        try:
            response = session.get(path, query, timeout)
            try:
                if response.status == HTTPStatus.UNAUTHORIZED:
                    self._renew(session)
                if response.status != HTTPStatus.OK:
                    raise SyncError(f"{host}{path} answered {response.status}: {_complaint(response)}", response.status)
                yield response
            finally:
                response.close()
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise SyncError(f"{host} cannot be read: {cause_of(error)}") from None
        except msgspec.DecodeError:
            raise SyncError(f"{host}{path} did not answer with a JSON object.") from None

    def _renew(self, refused: Session) -> None:
        """The credential may have been revoked before its expiry, or rotated on disk."""
        with self._renewing:
            if self._session is refused:
                self._session = Session(find_access(*self._login))

    def _events(self, response: urllib3.BaseHTTPResponse, resource: KindSpec) -> Iterator[tuple[str, Manifest]]:
        assert isinstance(response, urllib3.HTTPResponse)
        for line in response:
            event = msgspec.json.decode(line)
            # A watch from too old a version is answered with 200, and then with this.
            if event["type"] == "ERROR":
                message, code = event["object"].get("message"), event["object"].get("code", 500)
                raise SyncError(f"the watch of {resource.plural} ended: {message}", code)
            yield event["type"], self._storable(event["object"], resource)

    def _storable(self, item: Manifest, resource: KindSpec) -> Manifest:
        manifest = {"apiVersion": resource.api_version, "kind": resource.kind} | item
        return self._scrub(manifest)


def _path(resource: KindSpec) -> str:
    return f"/{'apis' if resource.group else 'api'}/{resource.api_version}/{resource.plural}"


def _complaint(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(msgspec.json.decode(response.read(), type=dict[str, Any])["message"])
    except (msgspec.DecodeError, KeyError):
        return response.reason or "no reason given"
