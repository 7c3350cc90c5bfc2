"""Defines the WSGI application, which normalises each request's path and content type before Django sees them."""

import re
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from kubefit.simulator.store import database, setup

_BOUNDARY = re.compile(r';\s*boundary=("[^"]*"|[^;]*)', re.IGNORECASE)

setup.start()
_django = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    # Django would decode the query by the body's charset, and crashes on an odd one before any middleware runs.
    # The reader finds a body's encoding from its bytes, so a form's boundary is the only parameter we need.
    if content_type := environ.get("CONTENT_TYPE"):
        boundary = _BOUNDARY.search(content_type)
        environ["CONTENT_TYPE"] = content_type.partition(";")[0].strip().lower() + (boundary[0] if boundary else "")
    # Some ingresses strip the public URL's path, and others pass it on.
    if (prefix := settings.FORCE_SCRIPT_NAME) and f"{environ['PATH_INFO']}/".startswith(f"{prefix}/"):
        environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(prefix)
    response = _django(environ, start_response)
    database.release_connection()  # Django would keep it until the client has read the whole response.
    return response
