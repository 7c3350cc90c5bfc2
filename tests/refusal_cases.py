"""Manifests that the API server refuses or accepts, for the tests with and without a real one."""

from tests.builders import container, daemon_set, deployment, manifest, pod, stateful_set
from tests.conformance.whole.manifests import CONTAINER, POD, edited

GPU = "nvidia.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB = deployment("web", 2, "100m")
JOB = manifest("Job", "batch", spec={"template": {"spec": {"containers": [container()], "restartPolicy": "Never"}}})
CRON = manifest("CronJob", "nightly", spec={"schedule": "0 3 * * MON-fri", "jobTemplate": {"spec": JOB["spec"]}})
SIZE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
CLAIM = manifest("PersistentVolumeClaim", "data", spec=SIZE)
DB = stateful_set("db", 1, spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": SIZE}]})
SERVICE = manifest("Service", "web", spec={"ports": [{"port": 80}]})
CLASS = manifest("StorageClass", "fast", provisioner="a.io", reclaimPolicy="Delete", parameters={"type": "ssd"})
SCALER = manifest(
    "HorizontalPodAutoscaler",
    "web",
    spec={"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3},
)
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
SCRATCH = {"name": "d", "emptyDir": {}}
MOUNT = {"name": "d", "mountPath": "/d"}
PROBE = {"tcpSocket": {"port": 80}}


def in_container(base=WEB, **fields):
    return edited(base, {f"{CONTAINER}.{name}": value for name, value in fields.items()})


def in_pod(base=WEB, **fields):
    return edited(base, {f"{POD}.{name}": value for name, value in fields.items()})


def in_spec(base, **fields):
    return edited(base, {f"spec.{name}": value for name, value in fields.items()})


def mounting(*mounts):
    return in_container(in_pod(volumes=[SCRATCH]), volumeMounts=list(mounts))


def rolling(**settings):
    return {"rollingUpdate": settings}


def on_nodes(*terms):
    return in_pod(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}})


def apart(**term):
    return in_pod(affinity={"podAntiAffinity": {REQUIRED: [term]}})


def limit_range(**limit):
    return manifest("LimitRange", "limits", spec={"limits": [{"type": "Container", **limit}]})


INVALID = {
    "a label with a space": edited(WEB, {"metadata.labels": {"team": "a b"}}),
    "a chart's version in a label": edited(WEB, {"spec.template.metadata.labels.chart": "web-1.0+2"}),
    "a bad label key": edited(WEB, {"metadata.labels": {"A_b/c": "d"}}),
    "a selector that does not match": in_spec(WEB, selector={"matchLabels": {"app": "other"}}),
    "an empty selector": in_spec(WEB, selector={}),
    "no containers": in_pod(containers=[]),
    "a container's name": in_container(name="main_app"),
    "a container's name twice": in_pod(initContainers=[container()]),
    "a long port name": in_container(ports=[{"containerPort": 80, "name": "prometheus-metrics"}]),
    "a port name twice": in_container(ports=[{"containerPort": port, "name": "http"} for port in (80, 81)]),
    "a port without a number": in_container(ports=[{"name": "http"}]),
    "a host port twice": in_container(ports=[{"containerPort": port, "hostPort": 80} for port in (80, 81)]),
    "another port on the host's network": in_container(
        in_pod(hostNetwork=True), ports=[{"containerPort": 80, "hostPort": 81}]
    ),
    "a variable's name": in_container(env=[{"name": "A=B"}]),
    "a value and a source": in_container(
        env=[{"name": "A", "value": "b", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
    ),
    "a source without a key": in_container(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s"}}}]),
    "an unknown field of the pod": in_container(env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "a.b"}}}]),
    "an empty envFrom": in_container(envFrom=[{}]),
    "a mount without a volume": in_container(volumeMounts=[MOUNT]),
    "a claim that the pod lacks": in_container(resources={"claims": [{"name": "gpu"}]}),
    "a claim under another name": in_container(
        in_pod(resourceClaims=[{"name": "gpus", "resourceClaimName": "a"}]), resources={"claims": [{"name": "gpu"}]}
    ),
    "a mount path twice": mounting(MOUNT, MOUNT),
    "an absolute subPath": mounting(MOUNT | {"subPath": "/a"}),
    "propagation without privilege": mounting(MOUNT | {"mountPropagation": "Bidirectional"}),
    "a volume twice": in_pod(volumes=[SCRATCH, SCRATCH]),
    "a volume's name with a dot": in_pod(volumes=[SCRATCH | {"name": "app.conf"}]),
    "a volume of two types": in_pod(volumes=[SCRATCH | {"secret": {"secretName": "s"}}]),
    "a decimal file mode": in_pod(volumes=[{"name": "d", "configMap": {"name": "c", "defaultMode": 755}}]),
    "a probe without a handler": in_container(livenessProbe={"periodSeconds": 5}),
    "a probe with two handlers": in_container(readinessProbe=PROBE | {"exec": {"command": ["true"]}}),
    "a probe's port in quotes": in_container(readinessProbe={"httpGet": {"port": "8080"}}),
    "a liveness probe that must succeed twice": in_container(livenessProbe=PROBE | {"successThreshold": 2}),
    "a probe on an init container": in_pod(initContainers=[container("init", readinessProbe=PROBE)]),
    "a pull policy": in_container(imagePullPolicy="always"),
    "a negative user": in_container(securityContext={"runAsUser": -1}),
    "requests over limits": in_container(resources={"requests": {"cpu": 2}, "limits": {"cpu": 1}}),
    "an unknown resource": in_container(resources={"limits": {"gpu": 1}}),
    "half a GPU": in_container(resources={"limits": {GPU: 0.5}}),
    "unequal GPUs": in_container(resources={"requests": {GPU: 1}, "limits": {GPU: 2}}),
    "a GPU without a limit": in_container(resources={"requests": {GPU: 1}}),
    "huge pages alone": in_container(resources={"limits": {"hugepages-2Mi": "4Mi"}}),
    "part of a huge page": in_container(resources={"limits": {"hugepages-2Mi": "3Mi", "cpu": 1}}),
    "a pod that asks less than its containers": in_pod(resources={"requests": {"cpu": "50m"}}),
    "a Deployment that never restarts": in_pod(restartPolicy="Never"),
    "a Deployment with a deadline": in_pod(activeDeadlineSeconds=5),
    "no DNS at all": in_pod(dnsPolicy="None"),
    "a service account's name": in_pod(serviceAccountName="Web"),
    "a node selector's value": in_pod(nodeSelector={"pool": "a,b"}),
    "a toleration without a key": in_pod(tolerations=[{"effect": "NoSchedule"}]),
    "a value that need only exist": in_pod(tolerations=[{"key": "a", "operator": "Exists", "value": "b"}]),
    "seconds without NoExecute": in_pod(tolerations=[{"key": "a", "effect": "NoSchedule", "tolerationSeconds": 5}]),
    "no node terms": on_nodes(),
    "an unknown node field": on_nodes({"matchFields": [{"key": "spec.a", "operator": "In", "values": ["b"]}]}),
    "no topology key": apart(topologyKey="", labelSelector={}),
    "label keys without a selector": apart(topologyKey="zone", matchLabelKeys=["app"]),
    "a spread constraint twice": in_pod(topologySpreadConstraints=[SPREAD, SPREAD]),
    "minDomains in a preference": in_pod(topologySpreadConstraints=[SPREAD | {"minDomains": 2}]),
    "a rollout that cannot move": in_spec(WEB, strategy=rolling(maxSurge="0%", maxUnavailable=0)),
    "more than all unavailable": in_spec(WEB, strategy=rolling(maxUnavailable="101%")),
    "Recreate with a surge": in_spec(WEB, strategy=rolling(maxSurge=1) | {"type": "Recreate"}),
    "ready after the deadline": in_spec(WEB, minReadySeconds=600),
    "a DaemonSet that only adds a surge": in_spec(daemon_set(), updateStrategy=rolling(maxSurge=1)),
    "a DaemonSet that cannot move": in_spec(daemon_set(), updateStrategy=rolling(maxUnavailable=0)),
    "a StatefulSet's service name": in_spec(DB, serviceName="a.b"),
    "a Job that always restarts": in_pod(JOB, restartPolicy="Always"),
    "a Job's long name": edited(JOB, {"metadata.name": "j" * 64}),
    "indexes without completions": in_spec(JOB, completionMode="Indexed", parallelism=2),
    "a limit by index without indexes": in_spec(JOB, backoffLimitPerIndex=1),
    "a negative backoff": in_spec(JOB, backoffLimit=-1),
    "a schedule with seconds": in_spec(CRON, schedule="0 0 3 * * *"),
    "Sunday as 7": in_spec(CRON, schedule="0 3 * * 7"),
    "a time zone in the schedule": in_spec(CRON, schedule="TZ=UTC 0 3 * * *"),
    "a concurrency policy": in_spec(CRON, concurrencyPolicy="Never"),
    "a bare pod": pod(containers=[container("Main")]),
    "an access mode": in_spec(CLAIM, accessModes=["RWO"]),
    "a claim of nothing": in_spec(CLAIM, resources={"requests": {"storage": 0}}),
    "a budget of over 100%": manifest("PodDisruptionBudget", "web", spec={"minAvailable": "120%"}),
    "an autoscaler's bounds": in_spec(SCALER, minReplicas=5),
    "an autoscaler down to zero": in_spec(SCALER, minReplicas=0),
    "a Service's name": edited(SERVICE, {"metadata.name": "1web"}),
    "unnamed ports": in_spec(SERVICE, ports=[{"port": 80}, {"port": 81}]),
    "a node port inside the cluster": in_spec(SERVICE, ports=[{"port": 80, "nodePort": 30080}]),
    "a headless load balancer": in_spec(SERVICE, type="LoadBalancer", clusterIP="None"),
    "a priority too high": manifest("PriorityClass", "top", value=2 * 10**9),
    "a default over the most": limit_range(max={"cpu": 1}, default={"cpu": 2}),
    "a quota on an unknown resource": manifest("ResourceQuota", "quota", spec={"hard": {"deployments": 1}}),
    "a ConfigMap's name": manifest("ConfigMap", "App_Config"),
}
INVALID_AS_A_WHOLE = {
    "both bounds of a budget": manifest("PodDisruptionBudget", "web", spec={"minAvailable": 1, "maxUnavailable": 1}),
    "a Service's port twice": in_spec(SERVICE, ports=[{"name": name, "port": 80} for name in "ab"]),
    "a partition under OnDelete": in_spec(DB, updateStrategy=rolling(partition=1) | {"type": "OnDelete"}),
    "privilege without escalation": in_container(
        securityContext={"privileged": True, "allowPrivilegeEscalation": False}
    ),
    "text for a flag": in_container(securityContext={"privileged": "true"}),
    "a mapping for env": in_container(env={"A": "b"}),
}
"""The API server's message for these prints a whole Go value or type, which kubefit leaves out."""

INVALID_ON_A_REAL_CLUSTER = {
    "a Job without a restart policy": in_pod(JOB, restartPolicy=None),
    "a mount that no claim template has": in_container(DB, volumeMounts=[MOUNT]),
}

VALID = {
    "a CronJob": CRON,
    "a schedule by steps": in_spec(CRON, schedule="*/5 1-5,7/2 ? jan *", timeZone="UTC"),
    "one index by default": in_spec(JOB, completionMode="Indexed"),
    "a mount of a claim template": in_container(DB, volumeMounts=[MOUNT | {"name": "data"}]),
    "a sidecar's probe": in_pod(initContainers=[container("proxy", restartPolicy="Always", startupProbe=PROBE)]),
    "a variable that starts with a digit": in_container(env=[{"name": "1.a b", "value": "c"}]),
    "a volume without a source": in_pod(volumes=[{"name": "d"}]),
    "a GPU's limit alone": in_container(resources={"limits": {GPU: 1}}),
    "a DaemonSet's surge": in_spec(daemon_set(), updateStrategy=rolling(maxSurge=1, maxUnavailable=0)),
    "one port in two protocols": in_spec(
        SERVICE, ports=[{"name": name.lower(), "port": 53, "protocol": name} for name in ("TCP", "UDP")]
    ),
    "a headless Service without ports": in_spec(SERVICE, ports=None, clusterIP="None"),
    "an autoscaler": SCALER,
}

UPDATES = {
    "a claim's class": (in_spec(CLAIM, storageClassName="a"), {"spec.storageClassName": "b"}),
    "a claim's access modes": (CLAIM, {"spec.accessModes": ["ReadWriteMany"]}),
    "a class's parameters": (CLASS, {"parameters.type": "hdd"}),
    "a class's provisioner": (CLASS, {"provisioner": "b.io"}),
    "a class's binding mode": (CLASS, {"volumeBindingMode": "WaitForFirstConsumer"}),
    "a priority": (manifest("PriorityClass", "high", value=1), {"value": 2}),
    "a runtime's handler": (manifest("RuntimeClass", "sandbox", handler="a"), {"handler": "b"}),
    "a Service made headless": (in_spec(SERVICE, clusterIP="10.96.0.77"), {"spec.clusterIP": "None"}),
}

HARDENED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
_UNCONFINED = {"seccompProfile": {"type": "Unconfined"}, "appArmorProfile": {"type": "Unconfined"}}
_ROOT = {"privileged": True, "runAsUser": 0, "runAsNonRoot": False, "capabilities": {"add": ["NET_ADMIN", "KILL"]}}
PODS = {
    "plain": pod(initContainers=[container("init")]),
    "hardened": pod(containers=[container(securityContext=HARDENED)]),
    "on Windows": pod(os={"name": "windows"}, securityContext={"runAsNonRoot": True}),
    "on the host": pod(
        hostNetwork=True, hostPID=True, hostIPC=True, containers=[container(ports=[{"containerPort": 80}])]
    ),
    "with volumes": pod(
        volumes=[{"name": "a", "hostPath": {"path": "/a"}}, {"name": "b", "nfs": {"server": "s", "path": "/"}}, SCRATCH]
    ),
    "with everything": pod(
        volumes=[{"name": "a", "hostPath": {"path": "/a"}}],
        securityContext=_UNCONFINED
        | {
            "sysctls": [{"name": name, "value": "1"} for name in ("kernel.msgmax", "net.ipv4.tcp_fin_timeout")],
            "seLinuxOptions": {"type": "spc_t", "user": "root"},
        },
        containers=[
            container(securityContext=_ROOT, ports=[{"containerPort": 80, "hostPort": 80}]),
            container("probed", livenessProbe={"tcpSocket": {"port": 80, "host": "example.com"}}),
        ],
    ),
    "unmasked": pod(
        hostUsers=False, containers=[container(securityContext=_ROOT | _UNCONFINED | {"procMount": "Unmasked"})]
    ),
    "with an AppArmor annotation": pod(
        annotations={"container.apparmor.security.beta.kubernetes.io/main": "unconfined"}
    ),
}
