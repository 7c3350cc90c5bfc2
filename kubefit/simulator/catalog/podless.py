"""The table of the kinds that make no pods and change none.

A wrong entry here is a false yes. So a whole group is listed only if none of its kinds can start a pod, and a
kind that deploys something (an operator's instance, a Helm release, a backup's job) is left out.
"""

from fnmatch import fnmatchcase
from functools import lru_cache

# A sketch may give these any of Kubernetes' short groups, or no apiVersion at all.
_BUILT_IN = """
    Binding ComponentStatus ConfigMap Endpoints Event PodTemplate Secret ServiceAccount ControllerRevision
    PodSecurityPolicy Ingress IngressClass NetworkPolicy Role RoleBinding ClusterRole ClusterRoleBinding
    CustomResourceDefinition EndpointSlice Lease APIService ValidatingWebhookConfiguration
"""

_WHOLE_GROUPS = {
    "Kubernetes": """
        apiextensions.k8s.io apiregistration.k8s.io authentication.k8s.io authorization.k8s.io certificates.k8s.io
        coordination.k8s.io discovery.k8s.io events.k8s.io flowcontrol.apiserver.k8s.io internal.apiserver.k8s.io
        metrics.k8s.io networking.k8s.io policy.networking.k8s.io rbac.authorization.k8s.io resource.k8s.io
        snapshot.storage.k8s.io groupsnapshot.storage.k8s.io storagemigration.k8s.io migration.k8s.io app.k8s.io
        multicluster.x-k8s.io objectstorage.k8s.io wgpolicyk8s.io openreports.io nfd.k8s-sigs.io
    """,
    "certificates and secrets": """
        cert-manager.io acme.cert-manager.io trust.cert-manager.io policy.cert-manager.io awspca.cert-manager.io
        cas-issuer.jetstack.io certmanager.k8s.io external-secrets.io generators.external-secrets.io
        secrets-store.csi.x-k8s.io secrets.hashicorp.com secrets.doppler.com secrets.infisical.com onepassword.com
        isindir.github.com secretgen.k14s.io secretgen.carvel.dev spire.spiffe.io
    """,
    "meshes": """
        networking.istio.io security.istio.io telemetry.istio.io extensions.istio.io authentication.istio.io
        rbac.istio.io config.istio.io linkerd.io policy.linkerd.io *.smi-spec.io appmesh.k8s.aws
    """,
    "ingress and networks": """
        traefik.io traefik.containo.us k8s.nginx.org appprotect.f5.com configuration.konghq.com getambassador.io
        apisix.apache.org ingress.v1.haproxy.org ingress.v3.haproxy.org externaldns.k8s.io metallb.io cilium.io
        crd.projectcalico.org projectcalico.org crd.antrea.io k8s.cni.cncf.io whereabouts.cni.cncf.io k8s.ovn.org
    """,
    "monitoring": "sloth.slok.dev pyrra.dev",
    "policies that only check": """
        constraints.gatekeeper.sh templates.gatekeeper.sh config.gatekeeper.sh status.gatekeeper.sh
        syncset.gatekeeper.sh expansion.gatekeeper.sh externaldata.gatekeeper.sh reports.kyverno.io
        policy.sigstore.dev aquasecurity.github.io
    """,
    "sources of deployments": "source.toolkit.fluxcd.io notification.toolkit.fluxcd.io image.toolkit.fluxcd.io",
    "cloud resources": """
        *.services.k8s.aws services.k8s.aws elbv2.k8s.aws vpcresources.k8s.aws networking.k8s.aws
        application-networking.k8s.aws crd.k8s.amazonaws.com *.cnrm.cloud.google.com networking.gke.io
        *.aws.upbound.io *.gcp.upbound.io *.azure.upbound.io *.aws.m.upbound.io *.gcp.m.upbound.io
        *.azure.m.upbound.io aws.upbound.io gcp.upbound.io azure.upbound.io *.aws.crossplane.io *.gcp.crossplane.io
        *.sql.crossplane.io aadpodidentity.k8s.io alb.networking.azure.io appgw.ingress.azure.io
        authorization.azure.com cache.azure.com dbformysql.azure.com dbforpostgresql.azure.com documentdb.azure.com
        eventhub.azure.com insights.azure.com keyvault.azure.com managedidentity.azure.com network.azure.com
        resources.azure.com servicebus.azure.com sql.azure.com storage.azure.com
    """,
    "the shapes of nodes": "karpenter.k8s.aws karpenter.azure.com instancetype.kubevirt.io",
    "OpenShift": """
        route.openshift.io image.openshift.io authorization.openshift.io user.openshift.io oauth.openshift.io
        console.openshift.io security.openshift.io helm.openshift.io
    """,
}
# These cloud resources install add-ons in a cluster, which may be this one.
_BUT_NOT = ("eks.*", "emrcontainers.*", "container.*", "gkehub.*", "containerservice.*", "kubernetesconfiguration.*")

_SOME_KINDS = {
    "admissionregistration.k8s.io": """
        ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
        MutatingAdmissionPolicyBinding
    """,
    "storage.k8s.io": "VolumeAttributesClass",
    "autoscaling.k8s.io": "VerticalPodAutoscalerCheckpoint",
    # A Gateway is not here, since most implementations deploy a proxy for it.
    "gateway.networking.k8s.io": """
        GatewayClass HTTPRoute GRPCRoute TCPRoute TLSRoute UDPRoute ReferenceGrant BackendTLSPolicy BackendLBPolicy
        ListenerSet
    """,
    "gateway.networking.x-k8s.io": "XBackendTrafficPolicy XListenerSet",
    "gateway.envoyproxy.io": """
        Backend BackendTrafficPolicy ClientTrafficPolicy EnvoyExtensionPolicy EnvoyPatchPolicy HTTPRouteFilter
        SecurityPolicy
    """,
    "projectcontour.io": "HTTPProxy TLSCertificateDelegation ExtensionService",
    "gateway.solo.io": "VirtualService RouteTable RouteOption VirtualHostOption",
    "gloo.solo.io": "Upstream UpstreamGroup",
    "consul.hashicorp.com": "ServiceDefaults ServiceIntentions ServiceResolver ServiceRouter ServiceSplitter",
    "kuma.io": """
        MeshAccessLog MeshCircuitBreaker MeshHTTPRoute MeshHealthCheck MeshRateLimit MeshRetry MeshTimeout
        MeshTrafficPermission TrafficPermission TrafficRoute
    """,
    "dapr.io": "Component Configuration HTTPEndpoint Resiliency Subscription",
    "monitoring.coreos.com": "ServiceMonitor PodMonitor Probe PrometheusRule AlertmanagerConfig ScrapeConfig",
    "azmonitoring.coreos.com": "ServiceMonitor PodMonitor",
    "monitoring.googleapis.com": "PodMonitoring ClusterPodMonitoring ClusterNodeMonitoring",
    "monitoring.grafana.com": "PodLogs",
    "operator.victoriametrics.com": """
        VMServiceScrape VMPodScrape VMNodeScrape VMStaticScrape VMScrapeConfig VMProbe VMRule VMUser
        VMAlertmanagerConfig
    """,
    "grafana.integreatly.org": """
        GrafanaDashboard GrafanaDatasource GrafanaFolder GrafanaAlertRuleGroup GrafanaContactPoint GrafanaLibraryPanel
        GrafanaMuteTiming GrafanaNotificationPolicy GrafanaNotificationTemplate
    """,
    "integreatly.org": "GrafanaDashboard GrafanaDataSource",
    "loki.grafana.com": "AlertingRule RecordingRule",
    "logging.banzaicloud.io": "Flow ClusterFlow Output ClusterOutput",
    "datadoghq.com": "DatadogMetric DatadogMonitor DatadogDashboard DatadogSLO",
    "opentelemetry.io": "Instrumentation",  # It acts only on pods whose annotations ask for it.
    "bitnami.com": "SealedSecret",
    "kubernetes-client.io": "ExternalSecret",
    "spv.no": "AzureKeyVaultSecret",
    "cloud.google.com": "BackendConfig",
    "kyverno.io": "PolicyException GlobalContextEntry CleanupPolicy ClusterCleanupPolicy",
    "policies.kyverno.io": "ValidatingPolicy ImageValidatingPolicy PolicyException",
    "security-profiles-operator.x-k8s.io": "SeccompProfile SelinuxProfile AppArmorProfile",
    "capsule.clastix.io": "Tenant CapsuleConfiguration",  # A tenant's quota is known from its namespaces' label.
    "hnc.x-k8s.io": "HierarchyConfiguration HNCConfiguration SubnamespaceAnchor",
    "project.openshift.io": "Project ProjectRequest",
    "operators.coreos.com": "OperatorGroup",
    "velero.io": "BackupStorageLocation VolumeSnapshotLocation",
    # Queues act only on the pods that name them.
    "kueue.x-k8s.io": "AdmissionCheck MultiKueueCluster MultiKueueConfig ProvisioningRequestConfig",
    "scheduling.run.ai": "Queue",
    # Definitions, which make pods only through another object.
    "argoproj.io": "AppProject WorkflowTemplate ClusterWorkflowTemplate AnalysisTemplate ClusterAnalysisTemplate",
    "tekton.dev": "Pipeline Task ClusterTask StepAction",
    "triggers.tekton.dev": "Trigger TriggerBinding ClusterTriggerBinding TriggerTemplate",
    "serving.kserve.io": "ServingRuntime ClusterServingRuntime ClusterStorageContainer",
    "trainer.kubeflow.org": "TrainingRuntime ClusterTrainingRuntime",
    "keda.sh": "TriggerAuthentication ClusterTriggerAuthentication",
    "flagger.app": "MetricTemplate AlertProvider",
    "apiextensions.crossplane.io": "CompositeResourceDefinition Composition EnvironmentConfig",
    "eventing.knative.dev": "Trigger EventType",
    "serving.knative.dev": "DomainMapping",
    # What lives inside a database or a broker.
    "kafka.strimzi.io": "KafkaTopic KafkaUser KafkaConnector KafkaRebalance",
    "rabbitmq.com": "Binding Exchange Federation Permission Policy Queue Shovel TopicPermission User Vhost",
    "jetstream.nats.io": "Account Consumer KeyValue ObjectStore Stream",
    "postgresql.cnpg.io": "Database Publication Subscription ImageCatalog ClusterImageCatalog Backup ScheduledBackup",
    "k8s.mariadb.com": "Connection Database Grant User",
}

_GROUP_PATTERNS = [pattern for patterns in _WHOLE_GROUPS.values() for pattern in patterns.split()]


@lru_cache(1024)
def makes_no_pods(group: str, kind: str) -> bool:
    if "." not in group:
        return kind in _BUILT_IN.split()
    if kind in _SOME_KINDS.get(group, "").split():
        return True
    is_listed = any(fnmatchcase(group, pattern) for pattern in _GROUP_PATTERNS)
    return is_listed and not any(fnmatchcase(group, pattern) for pattern in _BUT_NOT)
