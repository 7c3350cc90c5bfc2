"""Answers a form whose CSRF token is out of date, as it is in a tab that was opened before the last login."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from kubefit.api.logins import Login
from kubefit.api.pages.forms.view import carried_page
from kubefit.api.pages.routes import see_other
from kubefit.api.problems import Problem
from kubefit.simulator.schema.questions import QUESTIONS

_OUT_OF_DATE = "That page was opened before your last login, or its cookies are gone, so nothing was done."


def failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    route = request.resolver_match.url_name if request.resolver_match else None
    if route in QUESTIONS:
        source = request.GET.get("carry", "")
        notice = f"{_OUT_OF_DATE} What you entered is below. Send it again."
        return carried_page(request, source if source in QUESTIONS else route, route, notice, status=403)
    if route == "logout" and not request.user.is_authenticated:
        return see_other(reverse(settings.LOGIN_URL))
    if route == "login":
        return Login.refused(request, f"{_OUT_OF_DATE} Log in again.", 403)
    return Problem(403, f"{_OUT_OF_DATE} Go back, reload the page and try again.").response(request)
