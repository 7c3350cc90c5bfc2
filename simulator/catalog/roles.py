"""The table of what kubefit knows about kinds that it does not simulate, by API group and kind."""

from enum import Enum, auto

from simulator.catalog.podless import makes_no_pods


class Role(Enum):
    """What the objects of a kind do to pods."""

    NONE = auto()
    UNKNOWN = auto()
    WORKLOAD = auto()
    """Owns pods, or built-in workloads."""
    WRAPPER = auto()
    """Deploys other manifests."""
    GATEWAY = auto()
    MUTATOR = auto()
    """Changes objects as they are admitted."""
    SCALER = auto()
    """Changes the count or the size of one workload's pods."""
    QUOTA = auto()
    NODE_POOL = auto()
    """Adds nodes for pods that have none."""


_KINDS = {
    Role.WORKLOAD: {
        "acid.zalan.do": "postgresql",
        "apps.kruise.io": "CloneSet StatefulSet DaemonSet BroadcastJob UnitedDeployment",
        "apps.openshift.io": "DeploymentConfig",
        "argoproj.io": "Rollout",
        "batch.volcano.sh": "Job",
        "elasticsearch.k8s.elastic.co": "Elasticsearch",
        "flink.apache.org": "FlinkDeployment",
        "jobset.x-k8s.io": "JobSet",
        "kafka.strimzi.io": "Kafka KafkaNodePool KafkaConnect",
        "kibana.k8s.elastic.co": "Kibana",
        "kubeflow.org": "PyTorchJob TFJob MPIJob XGBoostJob Notebook",
        "kubevirt.io": "VirtualMachine VirtualMachineInstance",
        "leaderworkerset.x-k8s.io": "LeaderWorkerSet",
        "monitoring.coreos.com": "Prometheus PrometheusAgent Alertmanager ThanosRuler",
        "opentelemetry.io": "OpenTelemetryCollector",
        "postgresql.cnpg.io": "Cluster Pooler",
        "psmdb.percona.com": "PerconaServerMongoDB",
        "pxc.percona.com": "PerconaXtraDBCluster",
        "rabbitmq.com": "RabbitmqCluster",
        "ray.io": "RayCluster RayJob RayService",
        "serving.knative.dev": "Service",
        "serving.kserve.io": "InferenceService",
        "sparkoperator.k8s.io": "SparkApplication",
        "trainer.kubeflow.org": "TrainJob",
    },
    Role.GATEWAY: {"gateway.networking.k8s.io": "Gateway"},
    Role.MUTATOR: {
        "admissionregistration.k8s.io": "MutatingWebhookConfiguration MutatingAdmissionPolicy",
        "apps.kruise.io": "SidecarSet",
        "kubeflow.org": "PodDefault",
        "kyverno.io": "ClusterPolicy Policy",
        "mutations.gatekeeper.sh": "Assign AssignImage AssignMetadata ModifySet",
        "policies.kyverno.io": "MutatingPolicy",
        "settings.k8s.io": "PodPreset",
    },
    Role.SCALER: {
        "apps.kruise.io": "WorkloadSpread",
        "autoscaling.alibabacloud.com": "CronHorizontalPodAutoscaler",
        "autoscaling.gke.io": "MultidimPodAutoscaler",
        "datadoghq.com": "DatadogPodAutoscaler WatermarkPodAutoscaler",
        "flagger.app": "Canary",
        "http.keda.sh": "HTTPScaledObject",
    },
    Role.QUOTA: {
        "hnc.x-k8s.io": "HierarchicalResourceQuota",
        "kueue.x-k8s.io": "LocalQueue",
        "quota.openshift.io": "ClusterResourceQuota AppliedClusterResourceQuota",
        "scheduling.sigs.k8s.io": "ElasticQuota",
        "scheduling.x-k8s.io": "ElasticQuota",
    },
    Role.NODE_POOL: {
        "autoscaling.openshift.io": "MachineAutoscaler",
        "karpenter.sh": "NodePool Provisioner",
    },
}

HOW_TO_RENDER = {
    ("argoproj.io", "Application"): "argocd app manifests",
    ("argoproj.io", "ApplicationSet"): "argocd app manifests",
    ("helm.cattle.io", "HelmChart"): "helm template",
    ("helm.toolkit.fluxcd.io", "HelmRelease"): "helm template",
    ("install.istio.io", "IstioOperator"): "istioctl manifest generate",
    ("kustomize.config.k8s.io", "Kustomization"): "kubectl kustomize",
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): "flux build kustomization",
    ("template.openshift.io", "Template"): "oc process",
}
"""The command that prints the manifests which a wrapper deploys."""

CLUSTER_SCOPED = frozenset({
    "MutatingWebhookConfiguration", "MutatingAdmissionPolicy", "MutatingPolicy", "ClusterPolicy", "SidecarSet",
    "Assign", "AssignImage", "AssignMetadata", "ModifySet", "ClusterResourceQuota", "NodePool", "Provisioner", "Tenant",
})  # fmt: skip
"""The kinds here that have no namespace. An unknown kind is taken to have one."""

_ROLES = dict.fromkeys(HOW_TO_RENDER, Role.WRAPPER) | {
    (group, kind): role for role, groups in _KINDS.items() for group, kinds in groups.items() for kind in kinds.split()
}


def role_of(group: str, kind: str) -> Role:
    return _ROLES.get((group, kind)) or (Role.NONE if makes_no_pods(group, kind) else Role.UNKNOWN)
