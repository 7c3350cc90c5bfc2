"""A kubeconfig user's credential: a token, a password or a certificate, written in the file or got from a plugin."""

import base64
import math
import os
import subprocess
import sys
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import View
from kubefit.scheduling.objects.decoding import without_nulls
from kubefit.simulator.manifests import read_documents
from kubefit.workers.sync.errors import SyncError
from kubefit.workers.sync.kubeconfig import Access, Exec

_REREAD_FILES_SECONDS = 60
_REMEMBER_FAILURE_SECONDS = 2
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


class Credential(NamedTuple):
    """What a request presents to the API server, and until when it may be used."""

    authorization: str = ""
    certificate_and_key: bytes = b""
    """PEM."""
    expires_at: float = math.inf

    def __repr__(self) -> str:
        return "Credential(…)"


class _ExecStatus(View, frozen=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(View, frozen=True):
    status: _ExecStatus


class Login:
    """One user's credential, which all threads share and which is renewed only once it has expired."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.Lock()
        self._credential = Credential(expires_at=0)
        self._failure, self._failed_at = "", -math.inf

    def credential(self) -> Credential:
        with self._lock:
            if time.time() >= self._credential.expires_at:
                # The threads that were waiting for the lock share a failure, instead of each running the plugin.
                if time.monotonic() - self._failed_at < _REMEMBER_FAILURE_SECONDS:
                    raise SyncError(self._failure)
                try:
                    self._credential = _obtain(self._access)
                except SyncError as error:
                    self._failure, self._failed_at = str(error), time.monotonic()
                    raise
            return self._credential


def pem(access: Access, data: str, path: str, field: str) -> bytes:
    """Return a certificate or key that a kubeconfig gives in base64, or else as a file. Empty if it gives neither."""
    try:
        return base64.b64decode(data) if data else Path(path).read_bytes() if path else b""
    except ValueError:
        raise InputError("is not base64.", object=access.source, field=f"{field}-data") from None
    except OSError as error:
        raise InputError(f"its file cannot be read: {error.strerror}.", object=access.source, field=field) from None


def _obtain(access: Access) -> Credential:
    user = access.user
    certificate = pem(access, user.client_certificate_data, user.client_certificate, "client-certificate")
    key = pem(access, user.client_key_data, user.client_key, "client-key")
    written = Credential(certificate_and_key=certificate and certificate + b"\n" + key)
    if user.token_file or user.client_certificate:  # Such files are rotated while we run.
        written = written._replace(expires_at=time.time() + _REREAD_FILES_SECONDS)
    if user.token_file or user.token:
        return written._replace(authorization=_bearer(_token_in_file(access) or user.token))
    if user.username:
        login = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        return written._replace(authorization=f"Basic {login}")
    if user.auth_provider:
        from kubefit.workers.sync.auth_providers import provider_token

        token, expires_at = provider_token(access)
        return written._replace(authorization=_bearer(token), expires_at=expires_at)
    return _run_plugin(access, user.exec) if user.exec and not certificate else written


def _token_in_file(access: Access) -> str:
    try:
        return Path(access.user.token_file).read_text(errors="replace").strip() if access.user.token_file else ""
    except OSError as error:
        if access.user.token:
            return ""
        raise InputError(f"cannot be read: {error.strerror}.", object=access.source, field="tokenFile") from None


def _bearer(token: str) -> str:
    token = token.strip()
    # The HTTP library would refuse the header, and quote it in its error.
    if not (token and token.isascii() and token.isprintable()):
        raise SyncError("the kubeconfig's token is empty, or holds characters that no token has.")
    return f"Bearer {token}"


def _run_plugin(access: Access, plugin: Exec) -> Credential:
    """Run a credential plugin. It writes its prompts and complaints straight to standard error, as under kubectl."""
    name = f"the kubeconfig's credential plugin {Path(plugin.command).name}"
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise SyncError(f"{name} needs a terminal (interactiveMode: Always), and standard input is not one.")
    spec = {"interactive": interactive} | ({"cluster": _cluster_info(access)} if plugin.provide_cluster_info else {})
    info = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}).decode()
    try:
        output = subprocess.check_output(
            [plugin.command, *plugin.args],
            stdin=None if interactive else subprocess.DEVNULL,
            env=os.environ | {entry.name: entry.value for entry in plugin.env} | {"KUBERNETES_EXEC_INFO": info},
        )
        status = msgspec.convert(without_nulls(read_documents(output, name)[0]), _ExecCredential).status
    except OSError as error:
        raise SyncError(f"{name} cannot be run: {error.strerror}. {plugin.install_hint}".strip()) from None
    except subprocess.CalledProcessError as error:
        raise SyncError(f"{name} failed with exit code {error.returncode}.") from None
    except (ValueError, IndexError):
        raise SyncError(f"{name} did not print an ExecCredential.") from None
    if not (status.token or status.client_certificate_data):
        raise SyncError(f"{name} gave neither a token nor a certificate.")
    certificate = status.client_certificate_data and f"{status.client_certificate_data}\n{status.client_key_data}"
    expires_at = status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf
    return Credential(status.token and _bearer(status.token), certificate.encode(), expires_at)


def _cluster_info(access: Access) -> dict[str, Any]:
    cluster = access.cluster
    authority = pem(access, cluster.certificate_authority_data, cluster.certificate_authority, "certificate-authority")
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((entry.extension for entry in cluster.extensions if entry.name == _EXEC_EXTENSION), None)
    return {key: value for key, value in info.items() if value} | {"config": config}
