"""Keeps a copy of the cluster current, with a thread for each kind that lists it and then watches it."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.simulator.manifests import Manifest
from kubefit.workers.sync.client import KubernetesClient, Listing
from kubefit.workers.sync.errors import SyncError
from kubefit.workers.sync.snapshots import Missing, assemble, fetch

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 15
# A quiet cluster is sent again this often, so that its snapshot does not look abandoned.
_REFRESH_SECONDS = 300


class Mirror:
    """A copy of a cluster that is kept current by watching it.

    Entering reads the whole cluster, or raises SyncError. From then on, every failure is logged and outlasted.
    A kind that is forbidden, absent or cannot be watched is listed again every `recheck` seconds.
    """

    def __init__(self, api: KubernetesClient, recheck: float = 60) -> None:
        self._changed, self._stopped = threading.Event(), threading.Event()
        self._api, self._recheck, self._server_version = api, recheck, ""
        outages = _Outages()
        self._kinds = [_Kind(api, resource, recheck, self._changed, self._stopped, outages) for resource in api.kinds]

    def __enter__(self) -> "Mirror":
        for kind in self._kinds:
            kind.relist()
        self._server_version = self._api.server_version()
        threading.Thread(target=self._follow_version, name="watch-version", daemon=True).start()
        for kind in self._kinds:
            threading.Thread(target=kind.follow, name=f"watch-{kind.resource.plural}", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def snapshot(self) -> list[Manifest]:
        """The copy as it is now. Its `takenAt` is that of the kind that has been out of reach the longest."""
        self._changed.clear()
        taken_at = min(kind.stale_since or datetime.now(UTC) for kind in self._kinds)
        return assemble({kind.resource.name: kind.contents() for kind in self._kinds}, taken_at, self._server_version)

    def snapshots(self, interval: float) -> Iterator[list[Manifest]]:
        """One now, and another after each change, with at least `interval` seconds between them."""
        while not self._stopped.is_set():
            yield self.snapshot()
            self._stopped.wait(interval)
            self._changed.wait(_REFRESH_SECONDS)

    def resend(self) -> None:
        """Makes `snapshots` give another, changed or not, for when the last one did not arrive."""
        self._changed.set()

    def _follow_version(self) -> None:
        """An upgrade of the control plane changes no object, so no watch tells of it."""
        while not self._stopped.wait(self._recheck):
            with suppress(SyncError, InputError):  # The kinds' threads log an outage.
                if (version := self._api.server_version()) and version != self._server_version:
                    self._server_version = version
                    self._changed.set()


class _Outages:
    """Logs a cause once, however many kinds it hits."""

    def __init__(self) -> None:
        self._causes: dict[str, str] = {}
        self._lock = threading.Lock()

    def begin(self, kind: str, cause: str) -> None:
        with self._lock:
            if cause not in self._causes.values():
                log.warning("The copy is falling behind: %s", cause)
            self._causes[kind] = cause

    def end(self, kind: str) -> None:
        with self._lock:
            if self._causes.pop(kind, None) and not self._causes:
                log.info("The whole cluster can be read again.")


class _Kind:
    def __init__(
        self,
        api: KubernetesClient,
        resource: KindSpec,
        recheck: float,
        changed: threading.Event,
        stopped: threading.Event,
        outages: _Outages,
    ) -> None:
        self.resource = resource
        self.stale_since: datetime | None = None
        self._api, self._recheck, self._changed, self._stopped = api, recheck, changed, stopped
        self._outages = outages
        self._objects: dict[str, Manifest] | Missing = "absent"
        self._version: str | None = None  # where to watch from; None if the kind has to be listed first
        self._heard_at = datetime.now(UTC)
        self._refused_since: float | None = None
        self._failures = 0
        self._lock = threading.Lock()

    def contents(self) -> Iterable[Manifest] | Missing:
        with self._lock:
            if isinstance(self._objects, str):
                return self._objects
            # In the order of a list, so that a watched cluster gives the same answers as one synced afresh.
            return [self._objects[key] for key in sorted(self._objects)]

    def follow(self) -> None:
        pause = self._recheck if self._version is None else 0
        while not self._stopped.wait(pause):
            try:
                pause = self._step()
            except Exception as error:  # A thread that died would freeze its kind while the rest looked current.
                pause = self._note_failure(error)

    def relist(self) -> None:
        asked_at = datetime.now(UTC)
        found = fetch(self._api, self.resource)
        objects: dict[str, Manifest] | Missing
        if isinstance(found, Listing):
            self.resource, self._version, self._refused_since = found.resource, found.version, None
            objects = {_key(manifest): manifest for manifest in found.objects}
        else:
            self._doubt_refusal(found)
            objects = found
        with self._lock:
            changed, self._objects = objects != self._objects, objects
        self._heard_at = asked_at
        self._note_contact()
        if changed:
            self._changed.set()

    def _doubt_refusal(self, refusal: Missing) -> None:
        """An API server that is starting refuses what it will allow a moment later. Keep the objects meanwhile."""
        if isinstance(self._objects, dict):
            self._refused_since = self._refused_since or time.monotonic()
            if time.monotonic() - self._refused_since < self._recheck:
                raise SyncError(f"listing {self.resource.plural} no longer works ({refusal})")

    def _step(self) -> float:
        """Lists if need be, and watches once. Returns how long to wait before the next step."""
        if self._version is None:
            self.relist()
        if self._version is None:
            return self._recheck
        try:
            self._watch(self._version)
        except SyncError as error:
            if error.status in (None, HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS):
                raise  # The version is still good, and listing again would only add to the server's load.
            self._version = None
            if error.status not in (HTTPStatus.GONE, HTTPStatus.FORBIDDEN):
                raise
            self.stale_since = self._heard_at
            return self._recheck if error.status == HTTPStatus.FORBIDDEN else _FIRST_PAUSE_SECONDS
        return _FIRST_PAUSE_SECONDS

    def _watch(self, version: str) -> None:
        assert isinstance(self._objects, dict)
        with self._api.watch(self.resource, version) as events:
            self._note_contact()
            for event, manifest in events:
                if self._stopped.is_set():
                    return
                self._version, self._heard_at = manifest["metadata"]["resourceVersion"], datetime.now(UTC)
                if event == "BOOKMARK":
                    continue
                with self._lock:
                    if event == "DELETED":
                        self._objects.pop(_key(manifest), None)
                    else:
                        self._objects[_key(manifest)] = manifest
                self._changed.set()
        self._heard_at = datetime.now(UTC)

    def _note_contact(self) -> None:
        self._outages.end(self.resource.name)
        was_stale, self.stale_since, self._failures = self.stale_since, None, 0
        if was_stale:
            self._changed.set()

    def _note_failure(self, error: Exception) -> float:
        if not self._stopped.is_set():
            self._outages.begin(self.resource.name, str(error) or repr(error))
        self.stale_since = self._heard_at
        self._failures += 1
        return float(min(_FIRST_PAUSE_SECONDS * 2 ** min(self._failures - 1, 10), _LONGEST_PAUSE_SECONDS))


def _key(manifest: Manifest) -> str:
    return f"{manifest['metadata'].get('namespace', '')}/{manifest['metadata']['name']}"
