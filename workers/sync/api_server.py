"""Lists and watches, as raw JSON: the client's typed models take three times as long, and know no custom kinds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
import urllib3
from kubernetes import client

from simulator.manifests import Manifest, scrub
from simulator.manifests.kinds import RESOURCES, Resource
from workers.sync.credentials import load_configuration

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 60
_LIST_ATTEMPTS = 3
_RETRIES = urllib3.Retry(
    total=4,
    connect=1,
    read=1,
    other=0,
    redirect=False,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.25,
    raise_on_status=False,
)


class SyncError(Exception):
    """The cluster could not be read. `status` is the API server's answer, or None if there was none."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Listing(NamedTuple):
    """All objects of a kind at one moment, scrubbed. `resource` names the API version that served them."""

    resource: Resource
    objects: list[Manifest]
    version: str


class ApiServer:
    """A read-only connection that threads may share. `timeout` is how many seconds the server may stay silent."""

    def __init__(
        self, kubeconfig: str | None = None, context: str | None = None, timeout: float = 30, page_size: int = 500
    ) -> None:
        self._login = kubeconfig, context
        self._timeout = timeout
        self._page_size = page_size
        self._renewing = threading.Lock()
        self._client = self._connect()

    def list(self, resource: Resource) -> Listing | None:
        """None if the cluster does not have this kind."""
        served = self._discover(resource) if resource.custom else resource
        for attempts_left in reversed(range(_LIST_ATTEMPTS)):
            try:
                return served and self._list_pages(served)
            except SyncError as error:
                if error.status == HTTPStatus.NOT_FOUND and resource.group:
                    break
                # Pages expire when etcd is compacted. Going on from there would mix two moments.
                if error.status != HTTPStatus.GONE or not attempts_left:
                    raise
        return None

    @contextmanager
    def watch(self, resource: Resource, version: str) -> Iterator[Iterator[tuple[str, Manifest]]]:
        """The changes since `version`, as event type and scrubbed object, until the server ends the watch."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        # The server hangs up in time, so a longer silence means that the connection is dead.
        with self._get(_path(resource), query | {"timeoutSeconds": _WATCH_SECONDS}, _WATCH_SECONDS) as response:
            yield _events(response, resource)

    def _list_pages(self, resource: Resource) -> Listing:
        objects: list[Manifest] = []
        query: dict[str, Any] = {"limit": self._page_size}
        while True:
            page = self._get_json(_path(resource), query)
            if "items" not in page or "metadata" not in page:
                raise SyncError(f"{self._client.configuration.host} does not answer as a Kubernetes API server does.")
            objects += [_storable(item, resource) for item in page["items"] or ()]
            if not page["metadata"].get("continue"):
                return Listing(resource, objects, page["metadata"].get("resourceVersion", ""))
            query["continue"] = page["metadata"]["continue"]

    def _discover(self, resource: Resource) -> Resource | None:
        """Listing cannot tell whether a custom kind exists: without the right to, the answer is 403 either way."""
        try:
            versions = [entry["groupVersion"] for entry in self._get_json(f"/apis/{resource.group}")["versions"]]
            for version in sorted(versions, key=lambda version: version != resource.api_version):
                if any(entry["name"] == resource.plural for entry in self._get_json(f"/apis/{version}")["resources"]):
                    return resource._replace(api_version=version)
        except SyncError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                return resource
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def _get_json(self, path: str, query: dict[str, Any] | None = None) -> dict[str, Any]:
        with self._get(path, query or {}) as response:
            return msgspec.json.decode(response.read(), type=dict[str, Any])

    @contextmanager
    def _get(self, path: str, query: dict[str, Any], patience: float = 0) -> Iterator[urllib3.BaseHTTPResponse]:
        api, host = self._client, self._client.configuration.host
        headers = {"Accept": "application/json", "Accept-Encoding": "identity" if "watch" in query else "gzip"}
        timeouts = (min(self._timeout, _CONNECT_SECONDS), self._timeout + patience)
        try:
            request = api.param_serialize("GET", path, None, query, headers, auth_settings=["BearerToken"])
            response = api.call_api(*request, _request_timeout=timeouts).response
            try:
                if response.status == HTTPStatus.UNAUTHORIZED:
                    self._renew(api)
                if response.status != HTTPStatus.OK:
                    raise SyncError(f"{host}{path} answered {response.status}: {_complaint(response)}", response.status)
                yield response
            finally:
                response.close()
                response.release_conn()
        except (urllib3.exceptions.HTTPError, client.ApiException, OSError) as error:
            raise SyncError(f"{host} cannot be read: {_cause(error)}") from None
        except msgspec.DecodeError:
            raise SyncError(f"{host}{path} did not answer with a JSON object.") from None

    def _connect(self) -> Any:
        configuration = load_configuration(*self._login)
        configuration.retries = _RETRIES
        configuration.connection_pool_maxsize = len(RESOURCES)
        api = client.ApiClient(configuration)
        api.user_agent = "kubefit"
        return api

    def _renew(self, refused: Any) -> None:
        """The client renews only tokens that state their expiry. Any other login may have been rotated on disk."""
        with self._renewing:
            if self._client is refused:
                self._client = self._connect()


def _path(resource: Resource) -> str:
    return f"/{'apis' if resource.group else 'api'}/{resource.api_version}/{resource.plural}"


def _events(response: urllib3.BaseHTTPResponse, resource: Resource) -> Iterator[tuple[str, Manifest]]:
    assert isinstance(response, urllib3.HTTPResponse)
    for line in response:
        event = msgspec.json.decode(line)
        # A watch from too old a version is answered with 200, and then with this.
        if event["type"] == "ERROR":
            status = event["object"]
            raise SyncError(f"the watch of {resource.plural} ended: {status.get('message')}", status.get("code", 500))
        yield event["type"], _storable(event["object"], resource)


def _storable(item: Manifest, resource: Resource) -> Manifest:
    return scrub({"apiVersion": resource.api_version, "kind": resource.kind} | item)


def _complaint(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(msgspec.json.decode(response.read(), type=dict[str, Any])["message"])
    except (msgspec.DecodeError, KeyError):
        return response.reason or "no reason given"


def _cause(error: BaseException) -> str:
    """urllib3 wraps the one useful phrase in several layers that describe its own objects."""
    while inner := getattr(error, "reason", None) if isinstance(error, urllib3.exceptions.MaxRetryError) else None:
        error = inner
    if isinstance(error, urllib3.exceptions.TimeoutError | urllib3.exceptions.ProtocolError) and error.__cause__:
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error)
