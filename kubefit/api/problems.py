"""Formats errors from views, middleware and Django itself as `application/problem+json` (RFC 9457).

A browser gets the same error as a page.
"""

import logging
import sys
from http import HTTPStatus
from typing import Any

import msgspec
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist, RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, InternalError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from rest_framework import exceptions
from rest_framework.response import Response

from kubefit.api.renderers import wants_page
from kubefit.scheduling.errors import InputError
from kubefit.simulator.store.database import is_disk_full
from kubefit.simulator.store.packing import UnknownFormat, storable
from kubefit.workers.jobs import KeyReused, QueueFull

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_KUBESIM_PREFIX = "/v1/scheduler/"


class Problem(Exception):
    """An error to send to the client, with its HTTP status."""

    def __init__(
        self,
        status: int,
        detail: str,
        *,
        object: str | None = None,
        field: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = headers or {}
        self.body = {
            "type": "about:blank",
            "title": HTTPStatus(status).phrase,
            "status": status,
            "detail": storable(detail),
            "object": object and storable(object),
            "field": field and storable(field),
        }

    def response(self, request: HttpRequest) -> HttpResponse:
        if wants_page(request) and not is_kubesim(request):
            page = render_to_string("pages/problem.html", {"problem": self.body}, request)
            return HttpResponse(page, status=self.status, headers=self.headers)
        # kubesim's scripts look for `error`.
        body = self.body | {"error": self.body["detail"]} if is_kubesim(request) else self.body
        content = msgspec.json.encode(body) + b"\n"
        return HttpResponse(content, MEDIA_TYPE, self.status, headers=self.headers)


def is_kubesim(request: HttpRequest) -> bool:
    return request.path_info == "/version" or request.path_info.startswith(_KUBESIM_PREFIX)


def explain(error: Exception) -> Problem | None:
    """Return the Problem to send to the client for an exception, or None if the exception is a bug."""
    match error:
        case Problem():
            return error
        case InputError():
            status = 422 if isinstance(error, KeyReused) else 400
            return Problem(status, str(error), object=error.object, field=error.field)
        case QueueFull():
            return Problem(429, str(error), headers={"Retry-After": "5"})
        case Http404() | ObjectDoesNotExist():
            return Problem(404, "It does not exist, or has just been deleted.")
        case exceptions.APIException():
            return _from_drf(error)
        case RequestDataTooBig():
            most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            return Problem(413, f"Only a snapshot may be over {most:,} bytes, and in a form it must be sent as a file.")
        case SuspiciousOperation():
            return Problem(400, str(error))
        case UnknownFormat():
            return Problem(409, str(error))
        case _ if is_disk_full(error):
            log.error("a disk is full: %s", error)
            return Problem(507, "The service's disk is full, so nothing was stored. Tell its operator.")
        case InternalError() if "read-only" in str(error):
            log.error("the database is read-only: %s", error)
            return Problem(503, "The database is read-only, so nothing was stored.", headers={"Retry-After": "5"})
        case OperationalError() | InterfaceError():
            log.warning("the database is out of reach: %s", error)
            return Problem(503, "The database is out of reach. Try again shortly.", headers={"Retry-After": "2"})
    return None


def respond(request: HttpRequest, error: Exception) -> HttpResponse:
    """Return the response for an exception outside a DRF view. Raise it again if it is a bug."""
    problem = explain(error)
    if problem is None:
        raise error
    return problem.response(request)


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    """Return the response for an exception in a DRF view, or None for a bug. This is DRF's exception handler."""
    problem = explain(error)
    if problem is None:
        return None
    return Response(problem.body, problem.status, headers=problem.headers)


def _from_drf(error: exceptions.APIException) -> Problem:
    if isinstance(error.detail, dict):
        field, messages = next(iter(error.detail.items()))
        message = messages[0] if isinstance(messages, list) else messages
        return Problem(error.status_code, f"{field}: {message}", field=str(field))
    return Problem(error.status_code, str(error.detail))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return Problem(400, "The request cannot be read.").response(request)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if wants_page(request):
        is_a_job = request.path.startswith(reverse("jobs")) and request.path_info.count("/") == 5
        detail = "That is not the whole id of a job." if is_a_job else "There is no page at this address."
        return Problem(404, f"{detail} Was the link cut short?").response(request)
    return Problem(404, f"There is no such route. {reverse('docs')} lists them all.").response(request)


def server_error(request: HttpRequest) -> HttpResponse:
    """Return the response for an exception in a non-DRF view, such as the login form on a full disk."""
    error = sys.exception()
    problem = explain(error) if isinstance(error, Exception) else None
    return (problem or Problem(500, "A fault in kubefit. The server's log has the details.")).response(request)
