"""The browser's login form, which slows down and logs the guessing of passwords."""

import logging
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import salted_hmac

from kubefit.api import access
from kubefit.simulator.store.models import FailedLogin

log = logging.getLogger(__name__)

_WINDOW_MINUTES = 5
# The fields that attempts have in common, and how many such attempts may fail within the window. The wider limits
# are higher, so that one guesser does not shut out the account's owner, or others behind the same address.
_LIMITS = {("user", "address"): 5, ("user",): 20, ("address",): 20}


class Login(LoginView):
    """Django's login, which refuses an attempt unchecked after too many wrong passwords."""

    template_name = "rest_framework/login.html"

    @classmethod
    def refused(cls, request: HttpRequest, reason: str, status: int) -> HttpResponse:
        """Return an empty login form, which says why the last attempt was not checked."""
        context = {"refusal": reason, "next": request.POST.get("next", "")}
        return render(request, cls.template_name, context, status=status)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self.get_form()
        name = str(form.fields["username"].to_python(request.POST.get("username")))
        address = access.client_address(request)
        # Keyed, because a plain hash of a password typed as the name could be guessed from a copy of the database.
        digest = salted_hmac(__name__, name, algorithm="sha256").hexdigest()
        # Recorded before the password is checked, so that guesses which arrive together count against each other.
        attempt = FailedLogin.objects.create(user=digest, address=address)
        if _is_over_a_limit(attempt):
            attempt.delete()
            log.warning("refused a login as %s from %s: too many wrong passwords", _for_the_log(name), address)
            refusal = f"There have been too many wrong passwords. Try again in {_WINDOW_MINUTES} minutes."
            response = self.refused(request, refusal, 429)
            response["Retry-After"] = str(_WINDOW_MINUTES * 60)
            return response
        if not form.is_valid():
            log.warning("failed login as %s from %s", _for_the_log(name), address)
            return self.form_invalid(form)
        FailedLogin.objects.filter(user=attempt.user, address=address).delete()
        return self.form_valid(form)


def _for_the_log(name: str) -> str:
    """Return a user's name in quotes. Any other text is left out, since it is often a password in the wrong field."""
    return repr(name) if name.isprintable() and User.objects.filter(username=name).exists() else "an unknown user"


def _is_over_a_limit(attempt: FailedLogin) -> bool:
    recent = FailedLogin.objects.filter(at__gt=timezone.now() - timedelta(minutes=_WINDOW_MINUTES), pk__lte=attempt.pk)
    return any(
        recent.filter(**{field: getattr(attempt, field) for field in fields}).count() > most
        for fields, most in _LIMITS.items()
    )
