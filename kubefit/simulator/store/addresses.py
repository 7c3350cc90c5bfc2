"""Reads DATABASE_URL and REDIS_URL. An error names the setting, and never quotes it, since it may hold a password."""

import os
import re
import ssl
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

_ESCAPING = "In a user name or password, write / ? # @ [ ] % as %2F %3F %23 %40 %5B %5D %25."
_SEVERAL_HOSTS = re.compile(r"(?P<login>\w+://(?:[^/?]*@)?)(?P<hosts>[^/?@]*,[^/?@]*)(?P<rest>[/?].*)?")
_CERTIFICATE_CHECKS = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}
_REDIS_SECONDS = ("socket_timeout", "socket_connect_timeout", "health_check_interval")
_REDIS_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
_REDIS_TLS = (*_REDIS_FILES, "ssl_cert_reqs", "ssl_check_hostname", "ssl_password")


class Redis(NamedTuple):
    """How to reach Redis: its URL without the query, and the query's options as redis-py takes them."""

    url: str
    timeouts: dict[str, float]
    tls: dict[str, Any]
    """Empty for a plain connection."""


def read_database_url(url: str) -> dict[str, Any]:
    """Return Django's entry in DATABASES for a Postgres URL, which may list several hosts as libpq allows."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        hosts = {}
        if several := _SEVERAL_HOSTS.fullmatch(url):
            url = f"{several['login']}placeholder{several['rest'] or ''}"
            hosts = {key.upper(): value for key, value in conninfo_to_dict(f"postgres://{several['hosts']}").items()}
        _check_escaping(url)
        database: dict[str, Any] = {**dj_database_url.parse(url, conn_max_age=None, conn_health_checks=True), **hosts}
    except (ValueError, ProgrammingError):
        raise ImproperlyConfigured(f"DATABASE_URL must be a valid URL. {_ESCAPING}") from None
    database["NAME"] = database["NAME"] or os.environ.get("PGDATABASE", "")
    options = database.setdefault("OPTIONS", {})
    if not database["NAME"] and "service" not in options:
        raise ImproperlyConfigured("DATABASE_URL must end in the name of a database, as postgres://host/kubefit does.")
    options.setdefault("connect_timeout", 5)
    if hosts:
        options.setdefault("target_session_attrs", "read-write")
    # A cursor that outlives its transaction would be lost behind PgBouncer.
    return database | {"DISABLE_SERVER_SIDE_CURSORS": True}


def read_redis_url(url: str) -> Redis:
    """Read a redis:// or rediss:// URL. Over TLS the certificate and its name are checked unless the URL opts out."""
    if ";" in url.rpartition("@")[2] or not url.startswith(("redis://", "rediss://")):
        problem = "must be one redis:// or rediss:// URL. Sentinel and cluster mode are not supported."
        raise ImproperlyConfigured(f"REDIS_URL {problem}")
    try:
        _check_escaping(url)
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ImproperlyConfigured(f"REDIS_URL must be a valid URL with one host. {_ESCAPING}") from None
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    number = query.pop("db", parts.path.strip("/") or "0")
    if not number.isdecimal():
        raise ImproperlyConfigured("REDIS_URL must end in the number of a database, as redis://host:6379/0 does.")
    known = (*_REDIS_SECONDS, *_REDIS_TLS) if parts.scheme == "rediss" else _REDIS_SECONDS
    if unknown := sorted(query.keys() - known):
        problem = f"must not have the option {unknown[0]}. A {parts.scheme}:// URL takes db, {', '.join(known)}."
        raise ImproperlyConfigured(f"REDIS_URL {problem}")
    timeouts = {name: _seconds(name, query.pop(name)) for name in _REDIS_SECONDS if name in query}
    return Redis(f"redis://{parts.netloc}/{number}", timeouts, _tls(query) if parts.scheme == "rediss" else {})


def _check_escaping(url: str) -> None:
    """Refuse an unescaped / ? or # in a password, part of which would be looked up and logged as the host."""
    parts = urlsplit(url)
    if "@" in parts.path or parts.fragment or ("@" in parts.query and not parts.path):
        raise ValueError


def _seconds(name: str, text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]*)?", text) or not float(text):
        raise ImproperlyConfigured(f'REDIS_URL must give {name} as a number of seconds above zero, not "{text}".')
    return float(text)


def _tls(options: dict[str, str]) -> dict[str, Any]:
    for name in _REDIS_FILES:
        if name in options and not os.access(options[name], os.R_OK):
            raise ImproperlyConfigured(f'REDIS_URL must name a readable file in {name}, not "{options[name]}".')
    check = _CERTIFICATE_CHECKS.get(options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
    if check is None:
        raise ImproperlyConfigured("REDIS_URL must give ssl_cert_reqs as required or none.")
    checks_name = check != ssl.CERT_NONE and options.get("ssl_check_hostname", "").lower() not in ("false", "0", "no")
    return options | {"ssl_cert_reqs": check, "ssl_check_hostname": checks_name}
