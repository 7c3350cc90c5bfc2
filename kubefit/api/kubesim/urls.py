from django.urls import include, path

from kubefit.api.kubesim import views

_scheduler = [
    path("emulator/<str:kind>/apps", views.Ask.as_view()),
    path("emulator/<str:kind>/horizontal/apps", views.Ask.as_view(question="horizontal")),
    path("emulator/<str:kind>/vertical/apps", views.Ask.as_view(question="vertical")),
    path("prediction/<str:kind>/nodes", views.Ask.as_view(question="prediction")),
    path("report/<str:id>", views.Report.as_view()),
    path("simulator/node", views.Nodes.as_view()),
    path("simulator/nodeinfo", views.NodeInfos.as_view()),
    path("deprecated/emulator/<str:kind>/apps", views.DeprecatedApps.as_view()),
    path("deprecated/prediction/<str:kind>/nodes", views.DeprecatedPrediction.as_view()),
]

urlpatterns = [path("version", views.Version.as_view()), path("v1/scheduler/", include(_scheduler))]
