"""Sends a browser to a page's Django view, and any other client to the API's view at the same URL."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.cache import patch_vary_headers
from django.views.decorators.csrf import csrf_protect

from kubefit.api import access, problems
from kubefit.api.renderers import wants_page
from kubefit.simulator.schema.questions import QUESTIONS

ViewFunction = Callable[..., HttpResponseBase]


def with_page(api: ViewFunction, get: ViewFunction | None = None, post: ViewFunction | None = None) -> ViewFunction:
    """Return a view that gives a browser's GET to `get`, a page's form to `post`, and all else to `api`.

    A page's form posts to `?form`, since the API takes multipart bodies too.
    """

    @wraps(api)  # The OpenAPI schema is read from the attributes of the API's view.
    def view(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if request.method == "POST":
            page = post if "form" in request.GET else None
            # As in the API, only a login has anything to forge. Other sites' forms are refused for their Origin.
            page = csrf_protect(page) if page and request.user.is_authenticated else page
        else:
            page = get if request.method in ("GET", "HEAD") and wants_page(request) else None
        try:
            response = (page or api)(request, **kwargs)
        except Exception as error:
            response = problems.respond(request, error)
        patch_vary_headers(response, ["Accept"])
        return response

    return view


def see_other(url: str) -> HttpResponseRedirect:
    return HttpResponseRedirect(url, status=303)


def shared_context(request: HttpRequest) -> dict[str, Any]:
    """Return what every template may use. Permissions are looked up on use, as an error page may have no database."""
    return {
        "kinds": QUESTIONS,
        "version": settings.VERSION,
        "may_change_clusters": lambda: access.may(request, access.CHANGE_CLUSTERS),
        "may_change_checks": lambda: access.may(request, access.CHANGE_CHECKS),
    }
