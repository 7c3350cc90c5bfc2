"""Requests to one cluster's API server, as the user of a kubeconfig."""

import re
import threading
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import urllib3

from kubefit.scheduling.errors import InputError
from kubefit.workers.sync import transport
from kubefit.workers.sync.credentials import Login, pem
from kubefit.workers.sync.kubeconfig import Access, User

# client-go, too, asks again ten times when the server is busy, and waits as long as Retry-After says.
_RETRIES = urllib3.Retry(
    total=None,
    status=10,
    connect=1,
    read=1,
    other=0,
    redirect=False,
    status_forcelist=(429,),
    backoff_factor=0.01,
    backoff_max=0.5,
    raise_on_status=False,
)


class Session:
    """The connections, credential and headers of one kubeconfig context. Threads may share it."""

    def __init__(self, access: Access) -> None:
        self.server = _server_url(access)
        """Without any login, so that messages may show it."""
        self._headers = _impersonation(access) | {"Accept": "application/json", "User-Agent": "kubefit"}
        if not self.server.startswith("https://"):
            access = access._replace(user=User())  # As kubectl does, so that no credential travels in the clear.
        self._access, self._login = access, Login(access)
        self._lock = threading.Lock()
        self._pools: dict[bytes, urllib3.PoolManager] = {}

    def get(self, path: str, query: dict[str, Any], timeout: urllib3.Timeout) -> urllib3.BaseHTTPResponse:
        """Return the response with its body still unread, whatever its status."""
        credential, headers = self._login.credential(), self._headers.copy()
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        elif login := re.match(r"(?:\w+://)?([^/]*)@", self._access.cluster.server):
            headers |= urllib3.make_headers(basic_auth=unquote(login[1]))
        if "watch" not in query and not self._access.cluster.disable_compression:
            headers["Accept-Encoding"] = "gzip"
        url = f"{self.server}{path}?{urlencode(query)}".rstrip("?")
        pool = self._pool(credential.certificate_and_key)
        return pool.request(
            "GET", url, headers=headers, timeout=timeout, retries=_RETRIES, redirect=False, preload_content=False
        )

    def _pool(self, certificate_and_key: bytes) -> urllib3.PoolManager:
        """A connection keeps the certificate that it was opened with, so a renewed one needs new connections."""
        with self._lock:
            if certificate_and_key not in self._pools:
                cluster = self._access.cluster
                data, path = cluster.certificate_authority_data, cluster.certificate_authority
                authority = pem(self._access, data, path, "certificate-authority")
                own = _certificate_files(self._access.user) or certificate_and_key
                tls = transport.tls_context(authority, own, insecure=cluster.insecure_skip_tls_verify)
                pool = transport.pool_for(self.server, tls, cluster.proxy_url, cluster.tls_server_name)
                self._pools = {certificate_and_key: pool}
            return self._pools[certificate_and_key]


def _certificate_files(user: User) -> tuple[str, str] | None:
    """Return the paths of the client's certificate and key, if both come from files."""
    if user.client_certificate and user.client_key and not (user.client_certificate_data or user.client_key_data):
        return user.client_certificate, user.client_key
    return None


def _server_url(access: Access) -> str:
    cluster, user = access.cluster, access.user
    uses_tls = cluster.certificate_authority or cluster.certificate_authority_data or cluster.insecure_skip_tls_verify
    scheme = "https" if uses_tls or user.client_certificate or user.client_certificate_data else "http"
    try:
        url = urlsplit(cluster.server if "://" in cluster.server else f"{scheme}://{cluster.server}")
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("must be an https:// or http:// URL.", object=access.source, field="server")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def _impersonation(access: Access) -> urllib3.HTTPHeaderDict:
    user = access.user
    fields = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", group) for group in user.as_groups)]
    fields += [
        (f"Extra-{quote(key, safe='')}", value) for key, values in user.as_user_extra.items() for value in values
    ]
    if not user.as_user and any(value for _, value in fields):
        raise InputError("is needed beside as-uid, as-groups and as-user-extra.", object=access.source, field="as")
    if not all(value.isprintable() for _, value in fields):
        raise InputError("holds characters that a header cannot.", object=access.source, field="as")
    # Headers go out as Latin-1, and the API server reads the bytes as UTF-8.
    return urllib3.HTTPHeaderDict(
        [(f"Impersonate-{name}", value.encode().decode("latin-1")) for name, value in fields if value]
    )
