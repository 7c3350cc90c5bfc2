from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.renderers import (
    OpenApiJsonRenderer,
    OpenApiJsonRenderer2,
    OpenApiYamlRenderer,
    OpenApiYamlRenderer2,
)
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from api.logins import Login
from api.pages.forms.view import with_form
from api.views import checks, clusters, home, jobs, probes, questions, reads
from simulator.schema.questions import QUESTIONS

_SCHEMA_RENDERERS = [OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer2, OpenApiYamlRenderer]

v1 = [
    path("", home.Home.as_view(), name="home"),
    *(path(f"{kind}/", with_form(kind, questions.view_of(spec)), name=kind) for kind, spec in QUESTIONS.items()),
    path("jobs/", jobs.Jobs.as_view(), name="jobs"),
    path("jobs/<uuid:id>/", jobs.JobDetail.as_view(), name="job"),
    path("jobs/<uuid:id>/stop/", jobs.StopJob.as_view(), name="job-stop"),
    path("jobs/<uuid:id>/placements/", jobs.Placements.as_view(), name="job-placements"),
    path("jobs/<uuid:id>/nodes/", jobs.JobNodes.as_view(), name="job-nodes"),
    path("jobs/<uuid:id>/explanations/", jobs.Explanations.as_view(), name="job-explanations"),
    path("jobs/<uuid:id>/request/", jobs.JobRequest.as_view(), name="job-request"),
    path("jobs/<uuid:id>/diff/", jobs.JobDiff.as_view(), name="job-diff"),
    path("clusters/", clusters.Clusters.as_view(), name="clusters"),
    path("clusters/<str:name>/", clusters.ClusterDetail.as_view(), name="cluster"),
    path("clusters/<str:name>/nodes/", clusters.ClusterNodes.as_view(), name="cluster-nodes"),
    path("clusters/<str:name>/nodes/<str:node>/", clusters.ClusterNode.as_view(), name="cluster-node"),
    path("checks/", checks.Checks.as_view(), name="checks"),
    path("checks/<str:name>/", checks.CheckDetail.as_view(), name="check"),
    path("reads/", reads.Reads.as_view(), name="reads"),
    path("schema/", SpectacularAPIView.as_view(renderer_classes=_SCHEMA_RENDERERS), name="schema"),
    path("docs/", SpectacularSwaggerView.as_view(), name="docs"),
]

_auth = [path("login/", Login.as_view(), name="login"), path("logout/", LogoutView.as_view(), name="logout")]

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="home")),
    path("api/v1/", include(v1)),
    path("", include("api.kubesim.urls")),
    path("auth/", include((_auth, "rest_framework"))),
    path("healthz", probes.healthz),
    path("readyz", probes.readyz),
    path("metrics", probes.metrics),
]

handler400 = "api.problems.bad_request"
handler404 = "api.problems.not_found"
handler500 = "api.problems.server_error"
