"""Holds the views that a page's buttons post to."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.csrf import csrf_protect

from api import access
from api.problems import Problem
from api.views.jobs import get_job
from workers import jobs


@csrf_protect
def stop_job(request: HttpRequest, id: UUID) -> HttpResponse:
    job = get_job(id)
    if not access.may_manage(request, job):
        raise Problem(403, access.ManagesJob.message)
    jobs.stop(job, access.user_of(request))
    return HttpResponseRedirect(reverse("job", args=[id]), status=303)
