"""Serves a question's form at the question's own URL."""

import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views import View

from kubefit.api import access
from kubefit.api.pages.forms import carrying, examples
from kubefit.api.pages.forms.boxes import posted
from kubefit.api.pages.forms.errors import blame
from kubefit.api.pages.forms.form import QuestionForm
from kubefit.api.pages.routes import see_other
from kubefit.api.problems import Problem
from kubefit.api.views.jobs import get_job
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import shown
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.store.models import Cluster, Job
from kubefit.workers import clusters, jobs, waiting

_DOUBLE_CLICK = timedelta(seconds=10)


class QuestionView(View):
    """The view that shows a question's form, and submits what is posted as a job."""

    kind = ""

    def get(self, request: HttpRequest) -> HttpResponse:
        query = request.GET
        if "from" in query and "example" not in query:
            return form_page(request, *carrying.from_job(job_named(query["from"]), self.kind))
        notices = []
        if "example" in query:
            asked = examples.request(self.kind)
        else:
            names = list(Cluster.objects.values_list("name", flat=True)[:2])
            only = names[0] if len(names) == 1 else None
            asked = {"cluster": query.get("cluster", only), "nodes": query.getlist("node")}
            if query.get("cluster") and not clusters.find(query["cluster"]):
                notices = [f'There is no cluster named "{shown(query["cluster"])}". Choose one, or give a snapshot.']
        return form_page(request, QuestionForm.from_request(self.kind, asked), notices)

    def post(self, request: HttpRequest) -> HttpResponse:
        if (source := request.GET.get("carry")) in QUESTIONS:
            return carried_page(request, source, self.kind)
        form = QuestionForm(self.kind, *posted(request))
        if not form.is_valid():
            return form_page(request, form, status=400)
        try:
            job = _submit_once(request, form.request(), form.data.get("once"))
        except InputError as error:
            blame(form, error)
            return form_page(request, form, status=400)
        except jobs.QueueFull as error:
            form.add_error(None, str(error))
            return form_page(request, form, status=429)
        # Most jobs end within the second, and their page is then drawn only once.
        waiting.wait(job, 1, user_id=job.owner_id)
        return see_other(reverse("job", args=[job.pk]))


def form_page(request: HttpRequest, form: QuestionForm, notices: Sequence[str] = (), status: int = 200) -> HttpResponse:
    context = {"kind": QUESTIONS[form.kind], "form": form, "notices": notices, "once": secrets.token_hex(16)}
    return render(request, "pages/ask.html", context, status=status)


def carried_page(request: HttpRequest, source: str, kind: str, *notices: str, status: int = 200) -> HttpResponse:
    """Return the form of `kind` with what was posted from the form of `source`. Nothing is asked."""
    form, changes = carrying.from_form(QuestionForm(source, *posted(request)), kind)
    return form_page(request, form, [*notices, *changes], status)


def job_named(job_id: str) -> Job:
    try:
        return get_job(UUID(job_id))
    except ValueError:
        raise Problem(400, f'"{job_id[:60]}" is not the whole id of a job. Was the link cut short?') from None


def _submit_once(request: HttpRequest, asked: dict[str, Any], once: str | None) -> Job:
    """Submit the request. `once` is new in each drawing of the form, so that a double click makes one job."""
    owner, arrived = access.user_of(request), timezone.now()
    try:
        job = jobs.submit(asked, owner=owner, idempotency_key=once)
        if arrived - job.created_at < _DOUBLE_CLICK:
            return job
    except jobs.KeyReused:
        pass
    # The user has gone back to the form, and asks anew.
    return jobs.submit(asked, owner=owner)
