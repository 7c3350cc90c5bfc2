"""Django's settings, all drawn from the environment. docs/reference/settings.md describes each variable.

Importing this module creates nothing; `kubefit.simulator.store.setup` makes the data directory and the secret key.
"""

import ipaddress
import math
import os
import re
import secrets
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import psutil
from django.core.exceptions import ImproperlyConfigured

from kubefit.simulator.store.addresses import read_database_url, read_redis_url

try:
    from kubefit.simulator import limits
except ValueError as error:
    raise ImproperlyConfigured(str(error)) from None


def _number(name: str, default: float, least: float = 0) -> float:
    text = os.environ.get(name) or default
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not least <= value <= 1e9:
        raise ImproperlyConfigured(f'{name} must be a number from {least:g} to 1000000000, not "{text}".')
    return value


def _choice(name: str, default: str, *choices: str) -> str:
    value = (os.environ.get(name) or default).lower()
    if value not in choices:
        raise ImproperlyConfigured(f'{name} must be one of {", ".join(choices)}, not "{value}".')
    return value


def _url(name: str, *schemes: str) -> str:
    value = os.environ.get(name, "")
    if value and not value.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise ImproperlyConfigured(f"{name} must begin with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return value


def _public(name: str) -> SplitResult:
    """The URL at which users reach the service. Its path has no trailing slash."""
    try:
        url = urlsplit(_url(name, "http", "https").rstrip("/"))
        valid = (url.hostname or not url.scheme) and url.port != 0 and not (url.query or url.fragment or url.username)
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"(/[\w~-][\w.~-]*)*", url.path, re.ASCII):
        raise ImproperlyConfigured(f"{name} must be a scheme, a host and at most a plain path: https://host/kubefit")
    # A proxy may or may not strip the path, and with one of these there would be no telling which.
    if re.fullmatch(r"/(api|v1|api/v1.*|v1/scheduler.*|(auth|static|healthz|readyz|metrics|version)(/.*)?)", url.path):
        raise ImproperlyConfigured(f'{name} must not have the path "{url.path}", which kubefit\'s own routes use.')
    return url


def _networks(name: str, default: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    text = os.environ.get(name) or default
    try:
        return [ipaddress.ip_network(part.strip(), strict=False) for part in text.split(",") if part.strip()]
    except ValueError:
        raise ImproperlyConfigured(f'{name} must list addresses or networks (10.0.0.0/8), not "{text}".') from None


def _hosts(name: str) -> list[str]:
    hosts = [part.strip().lower() for part in os.environ.get(name, "").split(",") if part.strip()]
    for host in hosts:
        if not re.fullmatch(r"((\*\.)?[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?", host):
            raise ImproperlyConfigured(f'{name} must list hosts (ci.example, *.example, 10.0.0.7:8080), not "{host}".')
    return hosts


def _signing_secret(name: str) -> str:
    secret = os.environ.get(name, "").strip()
    if secret and not re.fullmatch(r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)?", secret):
        raise ImproperlyConfigured(f"{name} must be whsec_ and then 24 or more random bytes in base64.")
    return secret


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


VERSION = version("kubefit")

# Storage

_data_home = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
DATA_DIR = Path(os.path.expanduser(os.environ.get("KUBEFIT_DATA_DIR") or f"{_data_home}/kubefit")).absolute()
REDIS = read_redis_url(os.environ["REDIS_URL"]) if os.environ.get("REDIS_URL") else None

DATABASES: dict[str, Any]
if _database_url := _url("DATABASE_URL", "postgres", "postgresql"):
    DATABASES = {"default": read_database_url(_database_url)}
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATA_DIR / "kubefit.sqlite3",
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                # A deferred transaction that reads and then writes fails at once when busy, whatever the timeout.
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            },
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Jobs

JOB_SECONDS = _number("KUBEFIT_JOB_SECONDS", 1800, least=0.1)
JOB_MEMORY_MB = int(_number("KUBEFIT_JOB_MEMORY_MB", psutil.virtual_memory().total // 2**21, least=1))
LEASE_SECONDS = _number("KUBEFIT_LEASE_SECONDS", 15, least=1)
SHUTDOWN_SECONDS = _number("KUBEFIT_SHUTDOWN_SECONDS", 10)
MAX_QUEUED_JOBS = int(_number("KUBEFIT_MAX_QUEUED_JOBS", 10_000, least=1))
MAX_WAITERS = int(_number("KUBEFIT_MAX_WAITERS", 256))
MAX_WAITERS_PER_USER = int(_number("KUBEFIT_MAX_WAITERS_PER_USER", math.ceil(MAX_WAITERS / 4)))
RETENTION_DAYS = _number("KUBEFIT_RETENTION_DAYS", 30)
CACHE_MB = _number("KUBEFIT_CACHE_MB", 512)
CLIENT_SECONDS = _number("KUBEFIT_CLIENT_SECONDS", 60, least=1)
WEB_PROCESSES = int(_number("KUBEFIT_WEB_PROCESSES", 1, least=1))
WORKER_START_METHOD = _choice("KUBEFIT_WORKER_START_METHOD", "default", "default", "fork", "spawn")

# Callbacks

CALLBACK_HOSTS = _hosts("KUBEFIT_CALLBACK_HOSTS")
CALLBACK_SECRET = _signing_secret("KUBEFIT_CALLBACK_SECRET")

# kubesim's routes

KUBESIM_CLUSTER = os.environ.get("KUBEFIT_KUBESIM_CLUSTER") or "default"
KUBESIM_SWITCH_STRATEGY = _choice("KUBEFIT_KUBESIM_SWITCH_STRATEGY", "prd", "prd", "sit")

# Who may enter

HOST = os.environ.get("KUBEFIT_HOST") or "127.0.0.1"
_public_url = _public("KUBEFIT_PUBLIC_URL")
_names = [name.strip() for name in os.environ.get("KUBEFIT_ALLOWED_HOSTS", "").split(",") if name.strip()]
if _public_url.hostname:
    _names.append(_public_url.hostname)

# A public name means that a proxy brings in other machines' requests, even if we listen on loopback.
LOCAL_ONLY = all(_is_loopback(host) for host in (HOST, *_names))
# "local" lets in this machine's own requests, and nobody else's.
ANONYMOUS_ACCESS = _choice(
    "KUBEFIT_ANONYMOUS_ACCESS", "local" if LOCAL_ONLY else "none", "none", "local", "kubesim", "all"
)
PUBLIC_URL = _public_url
TRUSTED_PROXIES = _networks("KUBEFIT_TRUSTED_PROXIES", "127.0.0.0/8,::1")
HOST_NAMES = [".localhost", "127.0.0.1", "[::1]", HOST, *_names] if LOCAL_ONLY or _names else []
# api.access checks the Host, since a list of names cannot say "any IP address".
ALLOWED_HOSTS = ["*"]
CSRF_TRUSTED_ORIGINS = [f"{_public_url.scheme}://{_public_url.netloc}"] if _public_url.netloc else []

SECRET_KEY_FILE = DATA_DIR / "secret-key"
# With neither, browser logins end with the process. Nothing else depends on the key.
SECRET_KEY = os.environ.get("KUBEFIT_SECRET_KEY") or (
    SECRET_KEY_FILE.read_text().strip() if os.access(SECRET_KEY_FILE, os.R_OK) else secrets.token_urlsafe(50)
)

if _public_url.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # Django would redirect callers inside the cluster too. api.access.redirect_to_tls does it for the public name.
    SECURE_REDIRECT_EXEMPT = [""]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
elif LOCAL_ONLY:
    # These four ask for TLS, and this traffic never leaves the machine.
    SILENCED_SYSTEM_CHECKS = ["security.W004", "security.W008", "security.W012", "security.W016"]

CSRF_FAILURE_VIEW = "kubefit.api.pages.csrf.failure"
SESSION_COOKIE_NAME = "kubefit_session"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{_public_url.path}/"
LOGIN_URL = "rest_framework:login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"
PASSWORD_HASHERS = ["kubefit.api.passwords.Hasher"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

# The web application

INSTALLED_APPS = [
    "kubefit.api",
    "kubefit.api.pages",
    "kubefit.simulator.store",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "kubefit.api.access.refuse_other_sites",
    "django.middleware.security.SecurityMiddleware",
    "kubefit.api.access.redirect_to_tls",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "kubefit.api.middleware.optional_slash",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "kubefit.api.access.require_login",
    "kubefit.api.middleware.limit_logins",
    "kubefit.api.middleware.whole_body",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.middleware.common.CommonMiddleware",
]
APPEND_SLASH = False  # api.middleware.optional_slash does without the redirect.
ROOT_URLCONF = "kubefit.api.urls"
WSGI_APPLICATION = "kubefit.api.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "kubefit.api.pages.routes.shared_context",
            ]
        },
    }
]
FORCE_SCRIPT_NAME = _public_url.path or None
STATIC_URL = f"{_public_url.path}/static/"
WHITENOISE_USE_FINDERS = True  # Served from the installed packages, so there is nothing to collect.
WHITENOISE_ALLOW_ALL_ORIGINS = False
DATA_UPLOAD_MAX_MEMORY_SIZE = min(limits.MAX_BODY_BYTES, 2**30)  # Only snapshots are streamed.
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
USE_I18N = False
TIME_ZONE = "UTC"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["kubefit.api.access.Authentication"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "kubefit.api.renderers.Negotiation",
    "DEFAULT_PARSER_CLASSES": ["kubefit.api.bodies.JSONBytes", "kubefit.api.bodies.AnyBytes"],
    "DEFAULT_RENDERER_CLASSES": [
        "kubefit.api.renderers.JSONRenderer",
        "kubefit.api.pages.renderer.PageRenderer",
    ],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "kubefit.api.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "kubefit",
    "DESCRIPTION": "Tells you what your Kubernetes cluster will do before you try it.",
    "VERSION": VERSION,
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": ["kubefit.api.schema.complete"],
}

_log_level = _choice("KUBEFIT_LOG_LEVEL", "info", "debug", "info", "warning", "error").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"job": {"()": "kubefit.workers.logs.JobFilter"}},
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s[%(process)d] %(job)s%(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line", "filters": ["job"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "DEBUG" if _log_level == "DEBUG" else "ERROR"},  # It warns of every 4xx.
        "kubefit": {"level": _log_level},
    },
}
