"""Holds the views that a page's buttons and short forms post to."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from kubefit.api import access
from kubefit.api.pages.forms.boxes import posted
from kubefit.api.pages.forms.changes import AddNodesForm, ChangeForm, SaveCheckForm, StoreClusterForm
from kubefit.api.pages.forms.errors import blame_within
from kubefit.api.pages.forms.view import job_named
from kubefit.api.pages.routes import see_other
from kubefit.api.problems import Problem
from kubefit.api.views.checks import question_of
from kubefit.api.views.clusters import get_cluster
from kubefit.api.views.jobs import get_job
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import listed
from kubefit.workers import checks, clusters, jobs


def stop_job(request: HttpRequest, id: UUID) -> HttpResponse:
    job = get_job(id)
    if not access.may_manage(request, job):
        raise Problem(403, access.ManagesJob.message)
    jobs.stop(job, access.user_of(request))
    return see_other(reverse("job", args=[id]))


def store_cluster(request: HttpRequest) -> HttpResponse:
    access.ChangesClusters.require(request)
    form = StoreClusterForm(*posted(request, keep_all=True))
    if form.is_valid():
        try:
            cluster = clusters.replace_snapshot(form.cleaned_data["cluster"], form.cleaned_data["snapshot"])
            return see_other(reverse("cluster", args=[cluster.name]))
        except InputError as error:
            form.add_error("snapshot", str(error))
    return _again(request, form, reverse("clusters"))


def add_nodes(request: HttpRequest, name: str) -> HttpResponse:
    access.ChangesClusters.require(request)
    cluster, form = get_cluster(name), AddNodesForm(*posted(request))
    back = reverse("cluster", args=[cluster.name])
    if form.is_valid():
        try:
            clusters.add_nodes(cluster.name, [form.values()], seen=form.data.get("seen"))
            return see_other(back)
        except clusters.ChangedMeanwhile:
            cluster = get_cluster(name)
            groups = [f"{count:,} in {group}" for group, count in cluster.overview["nodeGroups"].items()]
            form.add_error(
                None,
                "The simulated nodes have changed since the page was drawn, perhaps by a double click. "
                f"There are now {listed(groups) or 'none'}. To add these as well, send the form again.",
            )
        except InputError as error:
            blame_within(form, error.field or "", error.problem, "This group")
    return _again(request, form, back, seen=cluster.added_id or "")


def save_check(request: HttpRequest) -> HttpResponse:
    access.ChangesChecks.require(request)
    job, form = job_named(request.GET.get("job", "")), SaveCheckForm(*posted(request))
    if form.is_valid():
        name = form.cleaned_data["check"]
        # A callback's URL is never shown, so the user who edits a check could not enter it again.
        callback = {"callbackUrl": form.cleaned_data.get("callbackUrl") or checks.callback_of(name)}
        try:
            checks.save(name, question_of(job) | callback, access.user_of(request))
            return see_other(reverse("check", args=[name]))
        except InputError as error:
            if error.field == "callbackUrl":
                blame_within(form, error.field, error.problem, "The check")
            else:
                form.add_error(None, str(error))
    return _again(request, form, reverse("job", args=[job.pk]))


def _again(request: HttpRequest, form: ChangeForm, back: str, **context: str) -> HttpResponse:
    return render(request, "pages/change.html", {"form": form, "back": back} | context, status=400)
