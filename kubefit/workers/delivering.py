"""Sends stored callbacks, signed as Standard Webhooks describes. Every worker does so in threads beside its jobs."""

import base64
import hmac
import logging
import random
import secrets
import socket
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NoReturn
from urllib.parse import urlsplit

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models.functions import Now

from kubefit.scheduling.errors import InputError
from kubefit.simulator.store.models import Callback, Secret
from kubefit.workers import callbacks, claims

log = logging.getLogger(__name__)

RETRY_SECONDS = (2, 5, 15, 60, 300, 1800, 7200, 18_000, 36_000, 36_000)
"""The pause after each failed attempt. They add up to a little over a day."""
_ATTEMPT_SECONDS = 10
_MOST_AT_ONCE = 16
_GONE = 410
_SECRET_PREFIX = "whsec_"


def signing_secret() -> str:
    if settings.CALLBACK_SECRET:
        return str(settings.CALLBACK_SECRET)
    made_up = _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    return Secret.objects.get_or_create(name="callbacks", defaults={"value": made_up})[0].value


def run_forever() -> NoReturn:
    senders: list[threading.Thread] = []
    while True:
        callbacks.stored.clear()
        senders = [sender for sender in senders if sender.is_alive()]
        try:
            for callback in claim_due(_MOST_AT_ONCE - len(senders)):
                senders.append(threading.Thread(target=_deliver_alone, args=(callback,), name="callback", daemon=True))
                senders[-1].start()
        except DatabaseError as error:
            log.warning("cannot look for callbacks: %s", error)
            connection.close()
        callbacks.stored.wait(1)


def claim_due(most: int) -> list[Callback]:
    """Claim callbacks whose time has come. If this process dies, each falls due again once its attempt must be over."""
    claimed = []
    for callback in Callback.objects.filter(due_at__lte=Now()).order_by("due_at")[:most]:
        unclaimed = Callback.objects.filter(pk=callback.pk, attempts=callback.attempts)
        callback.attempts += 1
        if unclaimed.update(attempts=callback.attempts, due_at=claims.from_now(_ATTEMPT_SECONDS + 2)):
            claimed.append(callback)
    return claimed


def deliver(callback: Callback) -> None:
    """Make one attempt, and then delete the callback or say when to try again."""
    # Only the host is logged, since the rest of a webhook's URL is often its secret.
    row, host = Callback.objects.filter(pk=callback.pk), urlsplit(callback.url).netloc
    try:
        status = _post(callbacks.checked_url(callback.url), callback.body.encode(), _signed(callback))
        outcome = f"it answered {status}"
    except InputError:
        status, outcome = _GONE, "KUBEFIT_CALLBACK_HOSTS no longer names it"
    except (OSError, HTTPException, UnicodeError) as error:
        status, outcome = 0, repr(error)
    if 200 <= status < 300:
        row.delete()
    elif status == _GONE or callback.attempts > len(RETRY_SECONDS):
        log.error("callback %s to %s is given up at attempt %d: %s", callback.pk, host, callback.attempts, outcome)
        row.delete()
    else:
        log.warning("callback %s to %s failed at attempt %d: %s", callback.pk, host, callback.attempts, outcome)
        row.update(due_at=claims.from_now(RETRY_SECONDS[callback.attempts - 1] * random.uniform(0.8, 1.2)))


def _deliver_alone(callback: Callback) -> None:
    try:
        deliver(callback)
    except DatabaseError as error:
        log.warning("callback %s is left for another attempt: %s", callback.pk, error)
    finally:
        connection.close()


def _signed(callback: Callback) -> dict[str, str]:
    message_id, now = f"msg_{callback.pk.hex}", str(int(time.time()))
    key = base64.b64decode(signing_secret().removeprefix(_SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{message_id}.{now}.{callback.body}".encode(), "sha256")).decode()
    return {"webhook-id": message_id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}


def _post(url: str, body: bytes, headers: dict[str, str]) -> int:
    """Return the response's status. http.client follows no redirect and takes no proxy from the environment."""
    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(kind(parts.netloc, timeout=_ATTEMPT_SECONDS)) as http:
        # The socket's own timeout would let a receiver that sends a byte now and then keep this thread for ever.
        deadline = threading.Timer(_ATTEMPT_SECONDS, _hang_up, (http,))
        deadline.daemon = True
        deadline.start()
        try:
            target = f"{parts.path or '/'}{'?' * bool(parts.query)}{parts.query}"
            own = {"Content-Type": "application/json", "User-Agent": f"kubefit/{settings.VERSION}"}
            http.request("POST", target, body, headers | own)
            with http.getresponse() as response:
                return response.status
        finally:
            deadline.cancel()


def _hang_up(http: HTTPConnection) -> None:
    with suppress(OSError, AttributeError):  # There is no socket before it connects, or once it is closed.
        http.sock.shutdown(socket.SHUT_RDWR)
