"""Views of the fields that only validation and Pod Security read. They are never decoded for a snapshot's pods."""

from typing import Any

from msgspec import field

from kubefit.scheduling.objects.base import Labels, Metadata, View
from kubefit.scheduling.objects.node import Toleration
from kubefit.scheduling.objects.pod_spec import Container, ContainerPort, Named, PodSpec, SpreadConstraint
from kubefit.scheduling.objects.quantity import ResourceList
from kubefit.scheduling.objects.volumes import Resources, Volume

Hidden = Any
"""A value that may be a secret. Only its type, and whether it is empty, may be read."""


class Typed(View, frozen=True):
    """A seccomp or AppArmor profile, or a metric, of which only the type is read."""

    type: str = ""


class SELinuxOptions(Typed, frozen=True):
    """The `seLinuxOptions` of a security context."""

    user: str = ""
    role: str = ""


class WindowsOptions(View, frozen=True):
    """The `windowsOptions` of a security context."""

    host_process: bool = False


class Capabilities(View, frozen=True):
    """The `capabilities` of a container."""

    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SecurityContext(View, frozen=True):
    """The fields of a pod's and a container's `securityContext` together."""

    privileged: bool = False
    allow_privilege_escalation: bool | None = None
    capabilities: Capabilities = Capabilities()
    proc_mount: str = "Default"
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    run_as_group: int | None = None
    fs_group: int | None = None
    seccomp_profile: Typed | None = None
    app_armor_profile: Typed | None = None
    se_linux_options: SELinuxOptions = SELinuxOptions()
    windows_options: WindowsOptions = WindowsOptions()
    sysctls: tuple[Named, ...] = ()


class Endpoint(View, frozen=True):
    """The `httpGet`, `tcpSocket` or `grpc` of a probe or a hook."""

    port: int | str = 0
    host: str = ""


class Handler(View, frozen=True):
    """A probe or a lifecycle hook."""

    exec: View | None = None
    http_get: Endpoint | None = None
    tcp_socket: Endpoint | None = None
    grpc: Endpoint | None = None
    sleep: View | None = None
    initial_delay_seconds: int = 0
    timeout_seconds: int = 0
    period_seconds: int = 0
    success_threshold: int = 0
    failure_threshold: int = 0
    termination_grace_period_seconds: int | None = None


class Lifecycle(View, frozen=True):
    """The `lifecycle` of a container."""

    post_start: Handler | None = None
    pre_stop: Handler | None = None


class KeyReference(Named, frozen=True):
    """A reference to one key of a ConfigMap or a Secret."""

    key: str = ""


class FieldReference(View, frozen=True):
    """A reference to a field of the pod."""

    field_path: str = ""


class VariableSource(View, frozen=True):
    """The `valueFrom` of an environment variable."""

    field_ref: FieldReference | None = None
    resource_field_ref: View | None = None
    config_map_key_ref: KeyReference | None = None
    secret_key_ref: KeyReference | None = None
    file_key_ref: View | None = None


class Variable(Named, frozen=True):
    """An entry of a container's `env`."""

    value: Hidden = None
    value_from: VariableSource | None = None


class VariablesSource(View, frozen=True):
    """An entry of a container's `envFrom`."""

    config_map_ref: Named | None = None
    secret_ref: Named | None = None


class Mount(Named, frozen=True):
    """An entry of a container's `volumeMounts` or `volumeDevices`."""

    mount_path: str = ""
    sub_path: str = ""
    sub_path_expr: str = ""
    mount_propagation: str | None = None


class WrittenPort(ContainerPort, frozen=True):
    """A container's port with its name."""

    name: str = ""


class WrittenResources(Resources, frozen=True):
    """A container's `resources`, with the pod's resource claims that it uses."""

    claims: tuple[Named, ...] = ()


class WrittenContainer(Container, frozen=True):
    """A container with all that is validated."""

    resources: WrittenResources = WrittenResources()
    ports: tuple[WrittenPort, ...] = ()
    env: tuple[Variable, ...] = ()
    env_from: tuple[VariablesSource, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()
    volume_devices: tuple[Mount, ...] = ()
    liveness_probe: Handler | None = None
    readiness_probe: Handler | None = None
    startup_probe: Handler | None = None
    lifecycle: Lifecycle | None = None
    image_pull_policy: str = ""
    termination_message_policy: str = ""
    security_context: SecurityContext | None = None

    @property
    def security(self) -> SecurityContext:
        return self.security_context or SecurityContext()

    @property
    def handlers(self) -> dict[str, Handler]:
        """The probes and hooks that it has, by field."""
        hooks = self.lifecycle or Lifecycle()
        handlers = {
            "lifecycle.postStart": hooks.post_start,
            "lifecycle.preStop": hooks.pre_stop,
            "livenessProbe": self.liveness_probe,
            "readinessProbe": self.readiness_probe,
            "startupProbe": self.startup_probe,
        }
        return {name: handler for name, handler in handlers.items() if handler}


class FileSource(Named, frozen=True):
    """The `configMap` or `secret` source of a volume."""

    secret_name: str = ""
    default_mode: int = 0


class WrittenVolume(Volume, frozen=True):
    """A volume with every kind of source."""

    config_map: FileSource | None = None
    secret: FileSource | None = None
    downward_api: View | None = field(default=None, name="downwardAPI")
    projected: View | None = None
    csi: View | None = None
    git_repo: View | None = None
    nfs: View | None = None
    glusterfs: View | None = None
    flex_volume: View | None = None
    cephfs: View | None = None
    flocker: View | None = None
    fc: View | None = None
    azure_file: View | None = None
    vsphere_volume: View | None = None
    quobyte: View | None = None
    photon_persistent_disk: View | None = None
    portworx_volume: View | None = None
    scale_io: View | None = field(default=None, name="scaleIO")
    storageos: View | None = None


class WrittenToleration(Toleration, frozen=True):
    """A toleration with its time limit."""

    toleration_seconds: int | None = None


class WrittenConstraint(SpreadConstraint, frozen=True):
    """A topology spread constraint, in which what was left out can be told from a default."""

    when_unsatisfiable: str = ""  # type: ignore[assignment]
    min_domains: int = 0


class DNSConfig(View, frozen=True):
    """The `dnsConfig` of a pod."""

    nameservers: tuple[str, ...] = ()


class WrittenPodSpec(PodSpec, frozen=True):
    """A pod's spec with all that is validated."""

    containers: tuple[WrittenContainer, ...] = ()
    init_containers: tuple[WrittenContainer, ...] = ()
    ephemeral_containers: tuple[View, ...] = ()
    volumes: tuple[WrittenVolume, ...] = ()
    tolerations: tuple[WrittenToleration, ...] = ()
    topology_spread_constraints: tuple[WrittenConstraint, ...] = ()
    restart_policy: str = ""
    dns_policy: str = ""
    dns_config: DNSConfig | None = None
    service_account_name: str = ""
    hostname: str = ""
    subdomain: str = ""
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    share_process_namespace: bool = False
    os: Named = Named()
    security_context: SecurityContext | None = None

    @property
    def all_containers(self) -> tuple[WrittenContainer, ...]:
        return self.init_containers + self.containers

    @property
    def security(self) -> SecurityContext:
        return self.security_context or SecurityContext()


class WrittenObject(View, frozen=True):
    """An object of which only the metadata is read here."""

    metadata: Metadata = Metadata()


class WrittenPod(WrittenObject, frozen=True):
    """A Pod, or a workload's template."""

    spec: WrittenPodSpec = WrittenPodSpec()


class WrittenStrategy(View, frozen=True):
    """An update strategy, in which it shows whether `rollingUpdate` was given."""

    rolling_update: View | None = None


class WrittenWorkloadSpec(View, frozen=True):
    """The fields of all workload kinds together."""

    template: WrittenPod = WrittenPod()
    strategy: WrittenStrategy = WrittenStrategy()
    update_strategy: WrittenStrategy = WrittenStrategy()
    parallelism: int | None = None
    min_ready_seconds: int = 0
    revision_history_limit: int = 0
    progress_deadline_seconds: int = 600
    service_name: str = ""
    completion_mode: str = "NonIndexed"
    manual_selector: bool = False
    active_deadline_seconds: int = 0
    backoff_limit: int = 0
    backoff_limit_per_index: int | None = None
    max_failed_indexes: int | None = None
    ttl_seconds_after_finished: int = 0
    pod_failure_policy: View | None = None
    pod_replacement_policy: str = ""
    success_policy: View | None = None


class WrittenWorkload(WrittenObject, frozen=True):
    """A workload other than a CronJob, or a CronJob's `jobTemplate`."""

    spec: WrittenWorkloadSpec = WrittenWorkloadSpec()


class WrittenCronJobSpec(View, frozen=True):
    """The spec of a CronJob."""

    job_template: WrittenWorkload = WrittenWorkload()
    schedule: str = ""
    time_zone: str | None = None
    concurrency_policy: str = ""
    starting_deadline_seconds: int = 0
    successful_jobs_history_limit: int = 0
    failed_jobs_history_limit: int = 0


class WrittenCronJob(WrittenObject, frozen=True):
    """A CronJob."""

    spec: WrittenCronJobSpec = WrittenCronJobSpec()


class ServicePort(Named, frozen=True):
    """An entry of a Service's `ports`."""

    port: int = 0
    target_port: int | str = 0
    node_port: int = 0
    protocol: str = ""


class WrittenServiceSpec(View, frozen=True):
    """The spec of a Service."""

    type: str = ""
    selector: Labels = {}
    ports: tuple[ServicePort, ...] = ()
    cluster_ip: str = field(default="", name="clusterIP")
    external_name: Hidden = None
    session_affinity: str = ""
    allocate_load_balancer_node_ports: bool = True


class WrittenService(WrittenObject, frozen=True):
    """A Service."""

    spec: WrittenServiceSpec = WrittenServiceSpec()


class WrittenAutoscalerSpec(View, frozen=True):
    """The spec of a HorizontalPodAutoscaler."""

    min_replicas: int = 1
    metrics: tuple[Typed, ...] = ()


class WrittenAutoscaler(WrittenObject, frozen=True):
    """A HorizontalPodAutoscaler."""

    spec: WrittenAutoscalerSpec = WrittenAutoscalerSpec()


class WrittenStorageClass(WrittenObject, frozen=True):
    """A StorageClass."""

    reclaim_policy: str = ""
    allow_volume_expansion: bool = False
    parameters_digest: str = ""
    """Scrubbing writes this in place of the parameters. It is not an API field."""


class WrittenRuntimeClass(WrittenObject, frozen=True):
    """A RuntimeClass."""

    handler: str = ""


class ClaimStatus(View, frozen=True):
    """The status of a claim."""

    capacity: ResourceList = {}


class WrittenClaim(WrittenObject, frozen=True):
    """A PersistentVolumeClaim."""

    status: ClaimStatus = ClaimStatus()
