from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, include, path
from django.views.generic import RedirectView
from drf_spectacular.renderers import (
    OpenApiJsonRenderer,
    OpenApiJsonRenderer2,
    OpenApiYamlRenderer,
    OpenApiYamlRenderer2,
)
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from kubefit.api.logins import Login
from kubefit.api.pages import actions, explanation, job, job_lists, node
from kubefit.api.pages import checks as check_pages
from kubefit.api.pages import clusters as cluster_pages
from kubefit.api.pages import home as home_pages
from kubefit.api.pages.forms.view import QuestionView
from kubefit.api.pages.routes import ViewFunction, with_page
from kubefit.api.views import checks, clusters, home, jobs, probes, questions, reads
from kubefit.api.views.base import View
from kubefit.simulator.schema.questions import QUESTIONS, QuestionSpec

_SCHEMA_RENDERERS = [OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer2, OpenApiYamlRenderer]


def _route(
    route: str, name: str, api: type[View], get: ViewFunction | None = None, post: ViewFunction | None = None
) -> URLPattern:
    """Return a route of the API, with the views that a browser gets there."""
    return path(route, with_page(api.as_view(), get, post), name=name)


def _question(spec: QuestionSpec) -> URLPattern:
    form = QuestionView.as_view(kind=spec.name)
    return path(f"{spec.name}/", with_page(questions.view_of(spec), form, form), name=spec.name)


v1 = [
    _route("", "home", home.Home, home_pages.home),
    *map(_question, QUESTIONS.values()),
    _route("jobs/", "jobs", jobs.Jobs, home_pages.jobs),
    _route("jobs/<uuid:id>/", "job", jobs.JobDetail, job.job, explanation.explain),
    _route("jobs/<uuid:id>/stop/", "job-stop", jobs.StopJob, post=actions.stop_job),
    path(
        "jobs/<uuid:id>/placements/", with_page(jobs.Placements.as_view(), job_lists.placements), name="job-placements"
    ),
    _route("jobs/<uuid:id>/nodes/", "job-nodes", jobs.JobNodes, job_lists.nodes),
    _route("jobs/<uuid:id>/explanations/", "job-explanations", jobs.Explanations),
    _route("jobs/<uuid:id>/request/", "job-request", jobs.JobRequest),
    _route("jobs/<uuid:id>/diff/", "job-diff", jobs.JobDiff, check_pages.diff),
    _route("clusters/", "clusters", clusters.Clusters, home_pages.clusters, actions.store_cluster),
    _route("clusters/<str:name>/", "cluster", clusters.ClusterDetail, cluster_pages.cluster),
    path(
        "clusters/<str:name>/nodes/",
        with_page(clusters.ClusterNodes.as_view(), cluster_pages.nodes, actions.add_nodes),
        name="cluster-nodes",
    ),
    path(
        "clusters/<str:name>/nodes/<str:node>/",
        with_page(clusters.ClusterNode.as_view(), node.node),
        name="cluster-node",
    ),
    _route("checks/", "checks", checks.Checks, check_pages.checks, actions.save_check),
    _route("checks/<str:name>/", "check", checks.CheckDetail, check_pages.check),
    _route("reads/", "reads", reads.Reads),
    path("schema/", SpectacularAPIView.as_view(renderer_classes=_SCHEMA_RENDERERS), name="schema"),
    path("docs/", SpectacularSwaggerView.as_view(), name="docs"),
]

_auth = [path("login/", Login.as_view(), name="login"), path("logout/", LogoutView.as_view(), name="logout")]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="home")),
    path("api/v1/", include(v1)),
    path("", include("kubefit.api.kubesim.urls")),
    path("auth/", include((_auth, "rest_framework"))),
    path("healthz", probes.healthz),
    path("readyz", probes.readyz),
    path("metrics", probes.metrics),
]

handler400 = "kubefit.api.problems.bad_request"
handler404 = "kubefit.api.problems.not_found"
handler500 = "kubefit.api.problems.server_error"
