"""The table of what kubefit knows about kinds that it does not simulate, by API group and kind."""

from enum import Enum, auto
from typing import NamedTuple

from kubefit.simulator.catalog.podless import makes_no_pods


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
        "keda.sh": "ScaledJob",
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
        "quota.openshift.io": "ClusterResourceQuota AppliedClusterResourceQuota",
        "scheduling.sigs.k8s.io": "ElasticQuota",
        "scheduling.x-k8s.io": "ElasticQuota",
    },
    Role.NODE_POOL: {
        "autoscaling.openshift.io": "MachineAutoscaler",
        "karpenter.sh": "Provisioner",
    },
}


class Wrapper(NamedTuple):
    """A kind that deploys what cannot be told from the object alone."""

    advice: str
    mark: str = ""
    """The label or annotation in which its results have its name."""


def _rendered_by(command: str, mark: str = "") -> Wrapper:
    return Wrapper(f"Give the output of `{command}` in its place.", mark)


ARGO_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_BY_STEP = "Ask `capacity` about the pod of one step."
WRAPPERS = {
    ("argoproj.io", "Application"): _rendered_by("argocd app manifests", ARGO_TRACKING_ID),
    ("argoproj.io", "ApplicationSet"): _rendered_by("argocd app manifests"),
    ("argoproj.io", "CronWorkflow"): Wrapper(_BY_STEP, "workflows.argoproj.io/cron-workflow"),
    ("argoproj.io", "Workflow"): Wrapper(_BY_STEP, "workflows.argoproj.io/workflow"),
    ("helm.cattle.io", "HelmChart"): _rendered_by("helm template"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"): _rendered_by("helm template", "helm.toolkit.fluxcd.io/name"),
    ("install.istio.io", "IstioOperator"): _rendered_by("istioctl manifest generate"),
    ("kustomize.config.k8s.io", "Kustomization"): _rendered_by("kubectl kustomize"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): _rendered_by(
        "flux build kustomization", "kustomize.toolkit.fluxcd.io/name"
    ),
    ("operators.coreos.com", "Subscription"): Wrapper("Take a snapshot once the operator is installed."),
    ("tekton.dev", "PipelineRun"): Wrapper(_BY_STEP, "tekton.dev/pipelineRun"),
    ("tekton.dev", "TaskRun"): Wrapper(_BY_STEP, "tekton.dev/taskRun"),
    ("template.openshift.io", "Template"): _rendered_by("oc process"),
}

CLUSTER_SCOPED = frozenset({
    "MutatingWebhookConfiguration", "MutatingAdmissionPolicy", "MutatingPolicy", "ClusterPolicy", "SidecarSet",
    "Assign", "AssignImage", "AssignMetadata", "ModifySet", "ClusterResourceQuota", "Provisioner", "Tenant",
})  # fmt: skip
"""The kinds here that have no namespace. An unknown kind is taken to have one."""

_ROLES = dict.fromkeys(WRAPPERS, Role.WRAPPER) | {
    (group, kind): role for role, groups in _KINDS.items() for group, kinds in groups.items() for kind in kinds.split()
}


def role_of(group: str, kind: str) -> Role:
    return _ROLES.get((group, kind)) or (Role.NONE if makes_no_pods(group, kind) else Role.UNKNOWN)
