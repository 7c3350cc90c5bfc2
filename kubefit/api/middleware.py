"""Evens out how clients send things, before any view looks."""

import threading

from django.http import HttpRequest, HttpResponseBase

from kubefit.api import bodies, problems
from kubefit.api.access import LOGIN_PATHS, Handler, client_address
from kubefit.api.problems import Problem
from kubefit.simulator import limits
from kubefit.simulator.store import database

# Anyone at all may post to the login form.
_MOST_LOGIN_BYTES = 1 << 16
_MOST_LOGINS = 128
_MOST_LOGINS_PER_ADDRESS = 16


def optional_slash(get_response: Handler) -> Handler:
    """Serves /api/v1/jobs as /api/v1/jobs/. A redirect would lose the body of a POST."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.endswith("/") and f"{request.path_info}/".startswith("/api/v1/"):
            request.path_info += "/"
        return get_response(request)

    return middleware


def limit_logins(get_response: Handler) -> Handler:
    """Caps the logins under way. Each holds a thread while its body arrives and its password is hashed."""
    lock = threading.Lock()
    addresses: list[str] = []

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info not in LOGIN_PATHS or request.method in ("GET", "HEAD"):
            return get_response(request)
        address = client_address(request)
        with lock:
            if has_room := len(addresses) < _MOST_LOGINS and addresses.count(address) < _MOST_LOGINS_PER_ADDRESS:
                addresses.append(address)
        if not has_room:
            headers = {"Retry-After": "5", "Connection": "close"}
            return Problem(429, "Too many logins are under way. Try again.", headers=headers).response(request)
        try:
            return get_response(request)
        finally:
            with lock:
                addresses.remove(address)

    return middleware


def whole_body(get_response: Handler) -> Handler:
    """Takes in the whole body, unpacked. Django alone takes a chunked one to be empty."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.method not in ("POST", "PUT"):
            return get_response(request)
        limit = _MOST_LOGIN_BYTES if request.path_info in LOGIN_PATHS else limits.MAX_BODY_BYTES
        database.release_connection()  # The login was looked up with it, and the body may take minutes.
        try:
            bodies.receive(request, limit)
        except (Problem, OSError) as error:
            return problems.respond(request, error)
        else:
            return get_response(request)
        finally:
            bodies.discard(request)

    return middleware
