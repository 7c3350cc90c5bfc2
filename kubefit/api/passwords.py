"""Hashes passwords so that logins, which anyone may attempt, cannot hold up other requests."""

import threading
from typing import Any

from django.contrib.auth.hashers import PBKDF2PasswordHasher

from kubefit.simulator.store import database

_hashing = threading.BoundedSemaphore(2)


class Hasher(PBKDF2PasswordHasher):
    """Django's default hasher, run by few threads at once and without a pooled database connection.

    Checking a password comes down to `encode`, and so does the hash that Django spends on an unknown name.
    """

    def encode(self, *args: Any, **kwargs: Any) -> str:
        database.release_connection()
        with _hashing:
            return super().encode(*args, **kwargs)
