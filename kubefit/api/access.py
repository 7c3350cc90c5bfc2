"""Who may enter, and what they may do. This is middleware, so that no route can forget it."""

import ipaddress
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import DisallowedHost
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponseBase, HttpResponsePermanentRedirect
from django.http.request import split_domain_port, validate_host
from django.urls import reverse
from rest_framework.authentication import SessionAuthentication
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from kubefit.api import problems, tokens
from kubefit.api.problems import Problem
from kubefit.api.renderers import wants_page
from kubefit.simulator.store.models import Job

Handler = Callable[[HttpRequest], HttpResponseBase]

CHANGE_CLUSTERS = "store.change_clusters"
CHANGE_CHECKS = "store.change_checks"
MANAGE_JOBS = "store.manage_jobs"
PERMISSIONS = {"change-clusters": CHANGE_CLUSTERS, "change-checks": CHANGE_CHECKS, "manage-jobs": MANAGE_JOBS}

_PROBES = ("/healthz", "/readyz")
_INTERNAL_DOMAINS = (".localhost", ".svc", ".cluster.local")
_WITH_PORT = re.compile(r"^(\[.*\]|[^:]*):[0-9]+$")
LOGIN_PATHS = ("/auth/login/", "/auth/logout/")


def client_address(request: HttpRequest) -> str:
    """Return the address that a request came from. Only trusted proxies are believed about whom they forward."""
    client = _address(request.META.get("REMOTE_ADDR", ""))
    # Each proxy appends its peer, so whatever stands before the first untrusted address may be made up.
    for hop in reversed(request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")):
        if not (client and any(client in network for network in settings.TRUSTED_PROXIES)):
            break
        if not (forwarded := _address(_WITH_PORT.sub(r"\1", hop.strip()))):
            break
        client = forwarded
    return str(client or "")


def is_open(request: HttpRequest) -> bool:
    """Whether this request may do anything, with no login."""
    match settings.ANONYMOUS_ACCESS:
        case "local":
            # A proxy, or another server that runs the WSGI application, may bring in requests from anywhere.
            peer = _address(request.META.get("REMOTE_ADDR", ""))
            proxied = "HTTP_X_FORWARDED_FOR" in request.META or "HTTP_FORWARDED" in request.META
            return peer is not None and peer.is_loopback and not proxied
        case "kubesim":
            return problems.is_kubesim(request)
    return bool(settings.ANONYMOUS_ACCESS == "all")


def user_of(request: HttpRequest) -> User | None:
    return request.user if request.user.is_authenticated else None


def may(request: HttpRequest, permission: str) -> bool:
    return is_open(request) or request.user.has_perm(permission)


def may_manage(request: HttpRequest, job: Job) -> bool:
    return (job.owner_id is not None and job.owner_id == request.user.pk) or may(request, MANAGE_JOBS)


class _ChangesNeed(BasePermission):
    """A DRF permission that lets everyone read, and only the holders of `permission` change anything."""

    permission: str
    message: str

    def has_permission(self, request: HttpRequest, view: object) -> bool:
        return request.method in SAFE_METHODS or may(request, self.permission)

    @classmethod
    def require(cls, request: HttpRequest) -> None:
        """Apply the permission in a view that is not DRF's."""
        if not cls().has_permission(request, None):
            raise Problem(403, cls.message)


class ChangesClusters(_ChangesNeed):
    """The permission to store, change and delete clusters."""

    permission = CHANGE_CLUSTERS
    message = "Changing a cluster takes the permission change-clusters."


class ChangesChecks(_ChangesNeed):
    """The permission to save and delete checks."""

    permission = CHANGE_CHECKS
    message = "Saving or deleting a check takes the permission change-checks."


class ManagesJob(BasePermission):
    """The permission to stop or delete a job, which its owner always has."""

    message = "Stopping or deleting another user's job takes the permission manage-jobs."

    def has_object_permission(self, request: HttpRequest, view: object, job: Job) -> bool:
        return may_manage(request, job)


def refuse_other_sites(get_response: Handler) -> Handler:
    """Keeps out what a page on another site can make a browser send, directly or by DNS rebinding."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        # Probes come by whatever name the orchestrator likes, and tell nothing.
        if request.path_info in _PROBES and not settings.LOCAL_ONLY:
            return get_response(request)
        if not _is_our_host(request):
            detail = "This service does not answer to that Host. Its operator can add it to KUBEFIT_ALLOWED_HOSTS."
            return Problem(400, detail, field="Host").response(request)
        if not _is_our_origin(request):
            return Problem(403, "Pages on other sites may not use this service.", field="Origin").response(request)
        return get_response(request)

    return middleware


def redirect_to_tls(get_response: Handler) -> Handler:
    """Redirects plain HTTP for the public name to HTTPS. Callers that use an address or an in-cluster name stay."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        public = settings.PUBLIC_URL
        is_public = public.scheme == "https" and split_domain_port(request.get_host())[0] == public.hostname
        if is_public and not request.is_secure() and request.path_info not in (*_PROBES, "/metrics"):
            return HttpResponsePermanentRedirect(f"https://{public.netloc}{request.get_full_path()}")
        return get_response(request)

    return middleware


def require_login(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info in _PROBES:
            return get_response(request)
        token = _bearer(request)
        try:
            if token is not None and (user := tokens.holder(token)):
                request.user = user
                request._dont_enforce_csrf_checks = True  # type: ignore[attr-defined]
            elif token is not None and not is_open(request):
                return _unauthorized(request, "The token is unknown or revoked.")
            admitted = is_open(request) or request.user.is_authenticated or request.path_info in LOGIN_PATHS
        except DatabaseError as error:
            return problems.respond(request, error)
        if admitted:
            return get_response(request)
        if wants_page(request) and request.method != "GET":
            ended = "Your login has ended, so nothing was done. Log in, which opens a new tab."
            return _unauthorized(request, f"{ended} Then reload this page to send what you entered.")
        if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
            return redirect_to_login(request.get_full_path())
        login = reverse(settings.LOGIN_URL)
        return _unauthorized(request, f"Send a token, as `Authorization: Bearer TOKEN`, or log in at {login}.")

    return middleware


class Authentication(SessionAuthentication):
    """DRF's authentication, which takes the user that the middleware found and checks a browser's CSRF token."""

    def enforce_csrf(self, request: Request) -> None:
        super().enforce_csrf(request._request)  # type: ignore[arg-type]


def _unauthorized(request: HttpRequest, detail: str) -> HttpResponseBase:
    return Problem(401, detail, headers={"WWW-Authenticate": 'Bearer realm="kubefit"'}).response(request)


def _bearer(request: HttpRequest) -> str | None:
    scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    return str(token.strip()) if scheme.lower() == "bearer" else None


def _is_our_host(request: HttpRequest) -> bool:
    try:
        name, _ = split_domain_port(request.get_host())
    except DisallowedHost:
        return False
    if validate_host(name, settings.HOST_NAMES):
        return True
    if settings.LOCAL_ONLY:
        return False
    # Public DNS cannot give out these, so no page can have rebound one. Prometheus and other pods call by them.
    is_internal = "." not in name or name.endswith(_INTERNAL_DOMAINS) or _address(name) is not None
    return is_internal or not (settings.HOST_NAMES or is_open(request))


def _is_our_origin(request: HttpRequest) -> bool:
    origin = request.META.get("HTTP_ORIGIN")
    if origin is None:
        # A link from elsewhere may lead here; an image, a script or a form may not.
        foreign = request.META.get("HTTP_SEC_FETCH_SITE") in ("cross-site", "same-site")
        return not foreign or (request.method == "GET" and request.META.get("HTTP_SEC_FETCH_DEST") == "document")
    try:
        return origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == request.get_host()
    except ValueError:
        return False


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text.strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
