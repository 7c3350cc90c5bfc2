"""The fields of the built-in kinds, down to wherever a slip would change an answer."""

from __future__ import annotations


class Shape:
    """The fields of a mapping, or of each mapping in a list.

    `decisive` fields, and those given a shape of their own, bear on scheduling. `other` fields are valid and do not.
    Where there are no others, any unknown field is worth a warning. `wrapper` is the field that users leave out,
    putting its contents here.
    """

    __slots__ = ("children", "closed", "decisive", "known", "wrapper")

    def __init__(self, decisive: str = "", *, other: str = "", wrapper: str = "", **children: Shape) -> None:
        self.children = children
        self.decisive = (*decisive.split(), *children)
        self.known = frozenset((*self.decisive, *other.split()))
        self.closed = not other
        self.wrapper = wrapper


_METADATA = Shape(
    "name namespace labels annotations ownerReferences",
    other="""creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation
    managedFields resourceVersion selfLink uid""",
)
_REQUIREMENT = Shape("key operator values")
_SELECTOR = Shape("matchLabels", matchExpressions=_REQUIREMENT, wrapper="matchLabels")
_NODE_TERM = Shape(matchExpressions=_REQUIREMENT, matchFields=_REQUIREMENT)
_NODE_SELECTOR = Shape(nodeSelectorTerms=_NODE_TERM)
_POD_TERM = Shape(
    "topologyKey namespaces matchLabelKeys mismatchLabelKeys", labelSelector=_SELECTOR, namespaceSelector=_SELECTOR
)
_POD_AFFINITY = Shape(
    requiredDuringSchedulingIgnoredDuringExecution=_POD_TERM,
    preferredDuringSchedulingIgnoredDuringExecution=Shape("weight", podAffinityTerm=_POD_TERM),
)
_AFFINITY = Shape(
    nodeAffinity=Shape(
        requiredDuringSchedulingIgnoredDuringExecution=_NODE_SELECTOR,
        preferredDuringSchedulingIgnoredDuringExecution=Shape("weight", preference=_NODE_TERM),
    ),
    podAffinity=_POD_AFFINITY,
    podAntiAffinity=_POD_AFFINITY,
)
_TOLERATION = Shape("key operator value effect tolerationSeconds")
_SPREAD = Shape(
    "maxSkew topologyKey whenUnsatisfiable minDomains nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys",
    labelSelector=_SELECTOR,
)
_RESOURCES = Shape("requests limits claims", wrapper="requests")
_CONTAINER = Shape(
    "image restartPolicy resizePolicy",
    other="""name args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe restartPolicyRules
    securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
    volumeMounts workingDir""",
    resources=_RESOURCES,
    ports=Shape("hostPort hostIP containerPort protocol", other="name"),
)
_CLAIM_SPEC = Shape(
    "accessModes storageClassName volumeMode volumeName",
    other="dataSource dataSourceRef volumeAttributesClassName",
    resources=_RESOURCES,
    selector=_SELECTOR,
)


def _object(decisive: str = "", *, other: str = "", **children: Shape) -> Shape:
    return Shape(decisive, other=f"apiVersion kind status {other}", wrapper="", metadata=_METADATA, **children)


_CLAIM = _object(spec=_CLAIM_SPEC)
_VOLUME_SOURCES = """awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker gcePersistentDisk
    glusterfs hostPath iscsi nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume"""
_POD_SPEC = Shape(
    """nodeName nodeSelector hostNetwork overhead preemptionPolicy priority priorityClassName resourceClaims
    runtimeClassName schedulerName schedulingGates""",
    other="""activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostUsers hostname hostnameOverride
    imagePullSecrets os readinessGates restartPolicy schedulingGroup securityContext serviceAccount serviceAccountName
    setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds workloadRef""",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    resources=_RESOURCES,
    affinity=_AFFINITY,
    tolerations=_TOLERATION,
    topologySpreadConstraints=_SPREAD,
    volumes=Shape(
        other=f"name configMap csi downwardAPI emptyDir gitRepo image projected secret {_VOLUME_SOURCES}",
        persistentVolumeClaim=Shape("claimName readOnly"),
        ephemeral=Shape(volumeClaimTemplate=_CLAIM),
    ),
)
_TEMPLATE = Shape(metadata=_METADATA, spec=_POD_SPEC)
_STRATEGY = Shape("type", rollingUpdate=Shape("maxSurge maxUnavailable partition"))
_JOB_SPEC = Shape(
    "parallelism completions suspend",
    other="""activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode managedBy manualSelector
    maxFailedIndexes podFailurePolicy podReplacementPolicy scheduling successPolicy ttlSecondsAfterFinished""",
    selector=_SELECTOR,
    template=_TEMPLATE,
)


def _workload(decisive: str, *, other: str = "", **children: Shape) -> Shape:
    other += " minReadySeconds revisionHistoryLimit"
    return _object(spec=Shape(decisive, other=other, wrapper="", selector=_SELECTOR, template=_TEMPLATE, **children))


SHAPES = {
    "Pod": _object(spec=_POD_SPEC),
    "Deployment": _workload("replicas paused", other="progressDeadlineSeconds", strategy=_STRATEGY),
    "ReplicaSet": _workload("replicas"),
    "ReplicationController": _object(spec=Shape("replicas selector", other="minReadySeconds", template=_TEMPLATE)),
    "StatefulSet": _workload(
        "replicas podManagementPolicy ordinals",
        other="serviceName persistentVolumeClaimRetentionPolicy",
        updateStrategy=_STRATEGY,
        volumeClaimTemplates=_CLAIM,
    ),
    "DaemonSet": _workload("", updateStrategy=_STRATEGY),
    "Job": _object(spec=_JOB_SPEC),
    "CronJob": _object(
        spec=Shape(
            "suspend",
            other="""schedule timeZone concurrencyPolicy failedJobsHistoryLimit startingDeadlineSeconds
            successfulJobsHistoryLimit""",
            jobTemplate=Shape(metadata=_METADATA, spec=_JOB_SPEC),
        )
    ),
    "HorizontalPodAutoscaler": _object(
        spec=Shape("maxReplicas scaleTargetRef", other="minReplicas behavior metrics targetCPUUtilizationPercentage")
    ),
    "Node": _object(
        spec=Shape(
            "unschedulable",
            other="configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
            taints=Shape("key value effect timeAdded"),
        ),
        status=Shape(
            "allocatable capacity images",
            other="""addresses conditions config daemonEndpoints declaredFeatures features nodeInfo phase
            runtimeHandlers volumesAttached volumesInUse""",
        ),
    ),
    "Namespace": _object(other="spec"),
    "PersistentVolumeClaim": _CLAIM,
    "PersistentVolume": _object(
        spec=Shape(
            "accessModes capacity claimRef storageClassName volumeMode",
            other=f"csi local mountOptions persistentVolumeReclaimPolicy volumeAttributesClassName {_VOLUME_SOURCES}",
            nodeAffinity=Shape(required=_NODE_SELECTOR),
        )
    ),
    "StorageClass": _object(
        "provisioner parameters volumeBindingMode",
        other="allowVolumeExpansion mountOptions reclaimPolicy",
        allowedTopologies=Shape(matchLabelExpressions=Shape("key values")),
    ),
    "CSINode": _object(spec=Shape(drivers=Shape("name nodeID topologyKeys", allocatable=Shape("count")))),
    "PodDisruptionBudget": _object(
        spec=Shape("minAvailable maxUnavailable", other="unhealthyPodEvictionPolicy", selector=_SELECTOR)
    ),
    "PriorityClass": _object("value globalDefault preemptionPolicy", other="description"),
    "RuntimeClass": _object(
        other="handler", overhead=Shape("podFixed"), scheduling=Shape("nodeSelector", tolerations=_TOLERATION)
    ),
    "LimitRange": _object(spec=Shape(limits=Shape("type default defaultRequest max min maxLimitRequestRatio"))),
    "ResourceQuota": _object(spec=Shape("hard scopes scopeSelector")),
}
