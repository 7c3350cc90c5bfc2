"""A client of kubefit's HTTP API."""

import math
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, cast
from urllib.parse import parse_qs, quote, urlsplit

from kubefit.client.bodies import Manifests, manifests_body, request_body
from kubefit.client.errors import JobStopped, KubefitError, NotFound, WaitTimeout
from kubefit.client.resources import AnsweredJob, Check, Cluster, Job, Json
from kubefit.client.transport import Transport

JobOrId = Job | AnsweredJob | str
OnProgress = Callable[[int, int], None]

_WAIT_SECONDS = 25
"""How long the service may hold one poll. Proxies often give up at 30 or 60 seconds."""
_POLL_SECONDS = 1
_PAGE_ROWS = 50_000
_JOB_FILTERS = ("status", "verdict", "kind", "cluster", "check", "label")


class Client:
    """The kubefit service at a URL. Threads can share one.

    `token` is KUBEFIT_TOKEN by default. A call is repeated for up to `retry_seconds` while the service is busy or
    restarting, and a repeat never makes a second job.
    """

    def __init__(self, url: str, token: str | None = None, *, retry_seconds: float = 60) -> None:
        token = os.environ.get("KUBEFIT_TOKEN", "") if token is None else token
        transport = Transport(url, token.strip(), retry_seconds)
        self._call, self.url = transport.call, transport.url

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def ask(
        self,
        kind: str,
        request: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> AnsweredJob:
        """Ask a question, and return its job with the answer. `fields` are the request's, and replace its own.

        A "no" is an answer, and raises nothing. If the caller is interrupted, the job is stopped.
        """
        started = time.monotonic()
        first_wait = _POLL_SECONDS if timeout is None else min(timeout, _POLL_SECONDS)
        job = self._submit(kind, {**(request or {}), **fields}, idempotency_key, first_wait)
        try:
            left = None if timeout is None else timeout - (time.monotonic() - started)
            return self.wait(job, timeout=left, on_progress=on_progress)
        except KeyboardInterrupt:
            with suppress(KubefitError):
                self.stop(job)
            raise

    def submit(
        self, kind: str, request: Mapping[str, Any] | None = None, *, idempotency_key: str | None = None, **fields: Any
    ) -> Job:
        """Ask a question, and return its job at once."""
        return self._submit(kind, {**(request or {}), **fields}, idempotency_key, wait=None)

    def wait(self, job: JobOrId, *, timeout: float | None = None, on_progress: OnProgress | None = None) -> AnsweredJob:
        """Return the job once it has an answer. `on_progress` gets the work done and the total, about once a second."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        known = cast(Job, job) if not isinstance(job, str) and "report" in job else self.job(job)
        while _is_unfinished(known):
            if on_progress:
                on_progress(known["progress"]["done"], known["progress"]["total"])
            if (asked_at := time.monotonic()) >= deadline:
                raise WaitTimeout(known)
            seconds = min(_POLL_SECONDS if on_progress else _WAIT_SECONDS, deadline - asked_at)
            known = self._call("GET", _route_of(known), {"wait": round(seconds, 3)})
            if _is_unfinished(known):  # A service with many waiting clients answers at once.
                time.sleep(max(0, min(asked_at + _POLL_SECONDS, deadline) - time.monotonic()))
        if known["report"] is None:
            raise JobStopped(known)
        return cast(AnsweredJob, known)

    def job(self, job: JobOrId) -> Job:
        """Return the job as it is now."""
        return cast(Job, self._call("GET", _route_of(job)))

    def jobs(self, **filters: str | list[str]) -> Iterator[Job]:
        """Yield the jobs, newest first and without their reports. `filters` are those of `GET jobs/`."""
        # The service ignores a filter that it does not know, and the caller may be about to delete what is listed.
        if unknown := filters.keys() - {*_JOB_FILTERS, "limit"}:
            raise TypeError(f'Jobs have no filter "{min(unknown)}". The filters are {", ".join(_JOB_FILTERS)}.')
        return self._rows("jobs/", {"limit": 1000, **filters})

    def stop(self, job: JobOrId) -> Job:
        """End a job without an answer. One that has ended stays as it is."""
        return cast(Job, self._call("POST", f"{_route_of(job)}stop/"))

    def delete_job(self, job: JobOrId) -> None:
        self._delete(_route_of(job))

    def report(self, job: JobOrId) -> Json:
        """Wait for the job, and return its whole report, as `simulate` would give it."""
        report = dict(self.wait(job)["report"])
        apart = ["placements", "nodes", *(["explanations"] if report.pop("moreExplanations", 0) else [])]
        return report | {name: list(self._report_rows(job, name)) for name in apart}

    def placements(self, job: JobOrId) -> Iterator[Json]:
        """Yield each pod that an answered job placed, with its node."""
        return self._report_rows(job, "placements")

    def nodes(self, job: JobOrId) -> Iterator[Json]:
        """Yield each node of an answered job, with its use before and after."""
        return self._report_rows(job, "nodes")

    def diff(self, job: JobOrId, against: JobOrId) -> Json:
        """Return what differs between a job's report and an earlier one's."""
        return cast(Json, self._call("GET", f"{_route_of(job)}diff/", {"against": _id_of(against)}))

    def checks(self) -> Iterator[Check]:
        return self._rows("checks/", {})

    def check(self, name: str) -> Check:
        return cast(Check, self._call("GET", _route("checks", name)))

    def put_check(self, name: str, kind: str, request: Mapping[str, Any] | None = None, **fields: Any) -> Check:
        """Save a question about a stored `cluster`, to be asked now and whenever that cluster changes."""
        body = request_body({**(request or {}), **fields, "kind": kind})
        return cast(Check, self._call("PUT", _route("checks", name), body=body))

    def delete_check(self, name: str) -> None:
        self._delete(_route("checks", name))

    def clusters(self) -> Iterator[Cluster]:
        return self._rows("clusters/", {})

    def cluster(self, name: str) -> Cluster:
        return cast(Cluster, self._call("GET", _route("clusters", name)))

    def put_cluster(self, name: str, manifests: Manifests) -> Cluster:
        """Create a stored cluster, or replace its snapshot."""
        return cast(Cluster, self._call("PUT", _route("clusters", name), body=manifests_body(manifests)))

    def delete_cluster(self, name: str) -> None:
        self._delete(_route("clusters", name))

    def reads(self) -> Json:
        """Return what the service's plugins read of manifests, for a caller that cuts them down before sending."""
        return cast(Json, self._call("GET", "reads/"))

    def _submit(self, kind: str, fields: Mapping[str, Any], key: str | None, wait: float | None) -> Job:
        once = {"Idempotency-Key": key or str(uuid.uuid4())}
        return cast(Job, self._call("POST", _route(kind), {"wait": wait}, request_body(fields), once))

    def _delete(self, route: str) -> None:
        with suppress(NotFound):  # An attempt whose response was lost may have deleted it.
            self._call("DELETE", route)

    def _report_rows(self, job: JobOrId, name: str) -> Iterator[Json]:
        return self._rows(f"{_route_of(job)}{name}/", {"limit": _PAGE_ROWS})

    def _rows(self, route: str, query: Mapping[str, Any]) -> Iterator[Any]:
        while True:
            page = self._call("GET", route, query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only its query is used, since behind a proxy `next` may name an address that only the proxy can reach.
            query = parse_qs(urlsplit(page["next"]).query)


def _is_unfinished(job: Job) -> bool:
    return job["status"] in ("queuing", "processing")


def _route(*names: str) -> str:
    if wrong := [name for name in names if not name.strip(".")]:
        raise ValueError(f'"{wrong[0]}" is not a name.')
    return "".join(f"{quote(name, safe='')}/" for name in names)


def _id_of(job: JobOrId) -> str:
    return job if isinstance(job, str) else job["id"]


def _route_of(job: JobOrId) -> str:
    return _route("jobs", _id_of(job))
