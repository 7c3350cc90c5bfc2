"""Serves a question's form at the question's own URL."""

from uuid import UUID

from django.http import HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from rest_framework.request import Request

from api import access, reading
from api.pages.forms import examples
from api.pages.forms.fields import MOST_SHOWN_BYTES
from api.pages.forms.form import UPLOAD_AGAIN, Form
from api.pages.renderer import PageRenderer
from api.views.base import View
from api.views.jobs import get_job
from scheduling.errors import InputError
from simulator.schema.questions import QUESTIONS
from simulator.store import reports
from simulator.store.models import Cluster
from workers import jobs, uploads, waiting


class FormView(View):
    """The view that shows a question's form, and submits what is posted as a job."""

    renderer_classes = [PageRenderer]
    kind = ""

    def get(self, request: Request) -> HttpResponseBase:
        form, query = Form(self.kind), request.query_params
        if "example" in query:
            form.fill(examples.request(self.kind))
        elif "from" in query:
            _fill_from_job(form, query["from"])
        else:
            names = list(Cluster.objects.values_list("name", flat=True)[:2])
            only = names[0] if len(names) == 1 else None
            form.fill({"cluster": query.get("cluster", only), "nodes": query.getlist("node")})
        return self._page(form)

    def _page(self, form: Form, status: int = 200) -> HttpResponseBase:
        return render(
            self.request._request, "pages/ask.html", {"kind": QUESTIONS[self.kind], "form": form}, status=status
        )

    def post(self, request: Request) -> HttpResponseBase:
        fields, large = reading.read_form(request._request)
        form = Form(self.kind, fields)
        asked = form.request()
        if large:
            form.input("snapshot").notice = UPLOAD_AGAIN
            try:
                asked["snapshot"] = uploads.read_snapshot(large, asked.get("workloadKinds"))
            except InputError as error:
                form.input("snapshot").error = str(error)
        if form.has_errors:
            return self._page(form, 400)
        try:
            job = jobs.submit(asked, owner=access.user_of(request))
        except InputError as error:
            form.blame(error)
            return self._page(form, 400)
        except jobs.QueueFull as error:
            form.error = str(error)
            return self._page(form, 429)
        # Most jobs end within the second, and their page is then drawn only once.
        waiting.wait(job, 1, user_id=job.owner_id)
        return HttpResponseRedirect(reverse("job", args=[job.pk]), status=303)


def _fill_from_job(form: Form, job_id: str) -> None:
    try:
        job = get_job(UUID(job_id))
    except ValueError:
        raise InputError("must be the id of a job.", field="from") from None
    inline = job.overlay if job.cluster else job.snapshot
    fits = inline is not None and inline.size <= MOST_SHOWN_BYTES
    follow_up = (reports.body(job) or {}).get("followUp") or {}
    asked = job.request | (follow_up if follow_up.get("kind") == form.kind else {})
    form.fill(asked | {"cluster": job.cluster, "snapshot": [*inline.manifests()] if inline and fits else None})
    if inline and not fits:
        form.input("snapshot").notice = UPLOAD_AGAIN
