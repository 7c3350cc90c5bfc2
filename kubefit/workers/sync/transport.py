"""HTTP connections that follow kubectl's rules for TLS and for proxies."""

import ipaddress
import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from kubefit.workers.sync.errors import SyncError

_CONNECTIONS = 64  # A watch for every kind.
_PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


def tls_context(
    authority: bytes, certificate_and_key: bytes | tuple[str, str] = b"", *, insecure: bool = False
) -> ssl.SSLContext:
    """Return the context that trusts this CA, or else the system's, and presents the client's certificate.

    The certificate and its key are PEM, or the paths of their two files.
    """
    # Python's default context is stricter than Go from 3.13 on, and refuses the CAs of older EKS clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate CA that it is given.
    try:
        if insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif authority:
            context.load_verify_locations(cadata=b"\n".join(_PEM_CERTIFICATE.findall(authority)).decode("ascii"))
        else:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise SyncError("the kubeconfig's certificate authority is not a PEM certificate.") from None
    if certificate_and_key:
        try:
            if isinstance(certificate_and_key, tuple):
                context.load_cert_chain(*certificate_and_key, password="")
            else:
                with _as_file(certificate_and_key) as path:  # Python takes a key from nowhere else.
                    context.load_cert_chain(path, password="")
        except ssl.SSLError:
            raise SyncError("the kubeconfig's client certificate and key are not a matching PEM pair.") from None
        except OSError as error:
            raise SyncError(f"the kubeconfig's client certificate cannot be loaded: {error.strerror}") from None
    return context


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """Yield the path of a file with this content. On Linux it is in memory, and needs no writable folder."""
    if hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("client-certificate"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name


def pool_for(url: str, tls: ssl.SSLContext, proxy_url: str = "", server_name: str = "") -> urllib3.PoolManager:
    """Return connections to a server: through `proxy_url` if that is given, and else as the environment says."""
    options: dict[str, Any] = {"maxsize": _CONNECTIONS}
    if url.startswith("https://"):
        options |= {"ssl_context": tls, "cert_reqs": tls.verify_mode, "server_hostname": server_name or None}
    if not (proxy_url := proxy_url or _proxy_from_environment(url)):
        return urllib3.PoolManager(**options)
    try:
        proxy = urlsplit(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
        valid = proxy.scheme in ("http", "https", "socks5", "socks5h") and proxy.hostname and proxy.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise SyncError("the proxy must be a valid http://, https:// or socks5:// URL.")
    address, user, password = (
        proxy.netloc.rpartition("@")[2],
        unquote(proxy.username or ""),
        unquote(proxy.password or ""),
    )
    if proxy.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # Go always lets the proxy resolve the server's name, which urllib3 calls socks5h.
        return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **options)
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = tls  # Go checks the proxy against the cluster's CA too.
    login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}") if user else None
    return urllib3.ProxyManager(f"{proxy.scheme}://{address}", proxy_headers=login, **options)


def cause_of(error: BaseException) -> str:
    """Return the one useful phrase, which urllib3 wraps in several layers that describe its own objects."""
    if isinstance(error, urllib3.exceptions.MaxRetryError) and error.reason:
        error = error.reason
    if isinstance(error, urllib3.exceptions.ProxyError):
        return f"its proxy failed: {cause_of(error.original_error)}"
    if isinstance(error, urllib3.exceptions.TimeoutError | urllib3.exceptions.ProtocolError) and error.__cause__:
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error)


def _proxy_from_environment(url: str) -> str:
    """The proxy for a URL by Go's rules, under which a server on loopback is never reached through one."""
    server = urlsplit(url)
    host, port = server.hostname or "", server.port or (443 if server.scheme == "https" else 80)
    exempt = ["localhost", "127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
    return "" if any(_covers(entry.strip(), host, port) for entry in exempt) else _variable(f"{server.scheme}_PROXY")


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY names this server: `*`, a network, an address or a domain, and maybe a port."""
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]+)", entry):
        return int(with_port[2]) == port and _covers(with_port[1].strip("[]"), host, port)
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removeprefix("*")
        return entry in ("*", host) or (bool(domain) and host.endswith(f".{domain.removeprefix('.')}"))


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name.lower(), "")
