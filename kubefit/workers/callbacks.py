"""Stores the callbacks that jobs and checks ask for. `workers/delivering.py` sends them."""

import re
import threading
from typing import Any
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import shown
from kubefit.simulator.store.models import Callback, Check, Job

stored = threading.Event()
"""Set when this process has stored a callback, so that it is sent without waiting for the next look."""

_PORTS = {"http": 80, "https": 443}
_URL_CHARACTERS = re.compile(r"[A-Za-z0-9._~:/?#@!$&'()*+,;=%\[\]-]{1,2000}")


def checked_url(url: Any) -> str:
    """Return a callback's URL. Raise InputError unless it is plain HTTP or HTTPS to a host that the operator named."""
    try:
        parts = urlsplit(url if isinstance(url, str) and _URL_CHARACTERS.fullmatch(url) else "")
        host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
        is_plain = parts.scheme in _PORTS and "@" not in parts.netloc and parts.port != 0
    except (ValueError, KeyError):
        host, is_plain = None, False
    if not (host and is_plain):
        raise InputError("must be an http:// or https:// URL without a login in it.", field="callbackUrl")
    if not any(_covers(allowed, host, port) for allowed in settings.CALLBACK_HOSTS):
        problem = (
            f"goes to {shown(parts.netloc)}, which the service's operator has not named in KUBEFIT_CALLBACK_HOSTS."
        )
        raise InputError(problem, field="callbackUrl")
    return str(url)


def _covers(allowed: str, host: str, port: int) -> bool:
    parts = urlsplit(f"//{allowed}")
    name = parts.hostname or ""
    return (host.endswith(name[1:]) if name.startswith("*.") else host == name) and parts.port in (None, port)


def announce_job(job: Job) -> None:
    """Store the callback of a job that has ended. Call it in the transaction that ends the job."""
    data = {"id": job.pk, "url": _public_url(f"jobs/{job.pk}/"), "kind": job.kind, "cluster": job.cluster}
    outcome = {"status": job.status, "verdict": job.verdict, "summary": job.summary, "error": job.error}
    _store(job.callback_url, "job.finished", data | outcome | {"labels": job.labels})


def announce_check(check: Check, previous: str | None, job: Job | None) -> None:
    """Store the callback of a check whose verdict has changed. Call it in the transaction that changes it."""
    data = {
        "name": check.name,
        "url": _public_url(f"checks/{check.name}/"),
        "kind": check.kind,
        "cluster": check.cluster,
    }
    outcome = {"verdict": check.verdict, "previousVerdict": previous, "summary": check.summary, "error": check.error}
    _store(check.callback_url, "check.changed", data | outcome | {"labels": check.labels, "job": job and job.pk})


def _store(url: str | None, event: str, data: dict[str, Any]) -> None:
    if url:
        body = msgspec.json.encode({"type": event, "timestamp": timezone.now(), "data": data})
        Callback.objects.create(url=url, body=body.decode(), due_at=Now())
        transaction.on_commit(stored.set)


def _public_url(route: str) -> str | None:
    return f"{settings.PUBLIC_URL.geturl()}/api/v1/{route}" if settings.PUBLIC_URL.scheme else None
