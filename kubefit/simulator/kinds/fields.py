"""The fields of the built-in kinds, to the depth at which a misspelling would change an answer."""

from kubefit.scheduling.objects.kinds import FieldTree

_METADATA = FieldTree(
    "name namespace labels annotations ownerReferences",
    other="""creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation
    managedFields resourceVersion selfLink uid""",
)
_REQUIREMENT = FieldTree("key operator values")
_SELECTOR = FieldTree("matchLabels", matchExpressions=_REQUIREMENT, wrapper="matchLabels")
_NODE_TERM = FieldTree(matchExpressions=_REQUIREMENT, matchFields=_REQUIREMENT)
_NODE_SELECTOR = FieldTree(nodeSelectorTerms=_NODE_TERM)
_POD_TERM = FieldTree(
    "topologyKey namespaces matchLabelKeys mismatchLabelKeys", labelSelector=_SELECTOR, namespaceSelector=_SELECTOR
)
_POD_AFFINITY = FieldTree(
    requiredDuringSchedulingIgnoredDuringExecution=_POD_TERM,
    preferredDuringSchedulingIgnoredDuringExecution=FieldTree("weight", podAffinityTerm=_POD_TERM),
)
_AFFINITY = FieldTree(
    nodeAffinity=FieldTree(
        requiredDuringSchedulingIgnoredDuringExecution=_NODE_SELECTOR,
        preferredDuringSchedulingIgnoredDuringExecution=FieldTree("weight", preference=_NODE_TERM),
    ),
    podAffinity=_POD_AFFINITY,
    podAntiAffinity=_POD_AFFINITY,
)
_TOLERATION = FieldTree("key operator value effect tolerationSeconds")
_SPREAD = FieldTree(
    "maxSkew topologyKey whenUnsatisfiable minDomains nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys",
    labelSelector=_SELECTOR,
)
_RESOURCES = FieldTree("requests limits claims", wrapper="requests")
_CONTAINER = FieldTree(
    "image restartPolicy resizePolicy",
    other="""name args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe restartPolicyRules
    securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
    volumeMounts workingDir""",
    resources=_RESOURCES,
    ports=FieldTree("hostPort hostIP containerPort protocol", other="name"),
)
_CLAIM_SPEC = FieldTree(
    "accessModes storageClassName volumeMode volumeName",
    other="dataSource dataSourceRef volumeAttributesClassName",
    resources=_RESOURCES,
    selector=_SELECTOR,
)


def _object(decisive: str = "", *, other: str = "", **children: FieldTree) -> FieldTree:
    return FieldTree(decisive, other=f"apiVersion kind status {other}", wrapper="", metadata=_METADATA, **children)


_CLAIM = _object(spec=_CLAIM_SPEC)
_VOLUME_SOURCES = """awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker gcePersistentDisk
    glusterfs hostPath iscsi nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume"""
_POD_SPEC = FieldTree(
    """nodeName nodeSelector hostNetwork overhead preemptionPolicy priority priorityClassName
    runtimeClassName schedulerName schedulingGates schedulingGroup workloadRef""",
    other="""activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostUsers hostname hostnameOverride
    imagePullSecrets os readinessGates restartPolicy securityContext serviceAccount serviceAccountName
    setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds""",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    resources=_RESOURCES,
    resourceClaims=FieldTree("name resourceClaimName resourceClaimTemplateName"),
    affinity=_AFFINITY,
    tolerations=_TOLERATION,
    topologySpreadConstraints=_SPREAD,
    volumes=FieldTree(
        other=f"name configMap csi downwardAPI emptyDir gitRepo image projected secret {_VOLUME_SOURCES}",
        persistentVolumeClaim=FieldTree("claimName readOnly"),
        ephemeral=FieldTree(volumeClaimTemplate=_CLAIM),
    ),
)
_TEMPLATE = FieldTree(metadata=_METADATA, spec=_POD_SPEC)
_STRATEGY = FieldTree("type", rollingUpdate=FieldTree("maxSurge maxUnavailable partition"))
_JOB_SPEC = FieldTree(
    "parallelism completions suspend",
    other="""activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode managedBy manualSelector
    maxFailedIndexes podFailurePolicy podReplacementPolicy scheduling successPolicy ttlSecondsAfterFinished""",
    selector=_SELECTOR,
    template=_TEMPLATE,
)


def _workload(decisive: str, *, other: str = "", **children: FieldTree) -> FieldTree:
    other += " minReadySeconds revisionHistoryLimit"
    return _object(
        spec=FieldTree(decisive, other=other, wrapper="", selector=_SELECTOR, template=_TEMPLATE, **children)
    )


POD = _object(spec=_POD_SPEC)
DEPLOYMENT = _workload("replicas paused", other="progressDeadlineSeconds", strategy=_STRATEGY)
REPLICA_SET = _workload("replicas")
REPLICATION_CONTROLLER = _object(spec=FieldTree("replicas selector", other="minReadySeconds", template=_TEMPLATE))
STATEFUL_SET = _workload(
    "replicas podManagementPolicy ordinals",
    other="serviceName persistentVolumeClaimRetentionPolicy",
    updateStrategy=_STRATEGY,
    volumeClaimTemplates=_CLAIM,
)
DAEMON_SET = _workload("", updateStrategy=_STRATEGY)
JOB = _object(spec=_JOB_SPEC)
CRON_JOB = _object(
    spec=FieldTree(
        "suspend",
        other="""schedule timeZone concurrencyPolicy failedJobsHistoryLimit startingDeadlineSeconds
            successfulJobsHistoryLimit""",
        jobTemplate=FieldTree(metadata=_METADATA, spec=_JOB_SPEC),
    )
)
HPA = _object(
    spec=FieldTree("maxReplicas scaleTargetRef", other="minReplicas behavior metrics targetCPUUtilizationPercentage")
)
NODE = _object(
    spec=FieldTree(
        "unschedulable",
        other="configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
        taints=FieldTree("key value effect timeAdded"),
    ),
    status=FieldTree(
        "allocatable capacity images declaredFeatures",
        other="""addresses conditions config daemonEndpoints features nodeInfo phase
            runtimeHandlers volumesAttached volumesInUse""",
    ),
)
NAMESPACE = _object(other="spec")
PERSISTENT_VOLUME_CLAIM = _CLAIM
PERSISTENT_VOLUME = _object(
    spec=FieldTree(
        "accessModes capacity claimRef storageClassName volumeMode",
        other=f"csi local mountOptions persistentVolumeReclaimPolicy volumeAttributesClassName {_VOLUME_SOURCES}",
        nodeAffinity=FieldTree(required=_NODE_SELECTOR),
    )
)
STORAGE_CLASS = _object(
    "provisioner parameters volumeBindingMode",
    other="allowVolumeExpansion mountOptions reclaimPolicy parametersDigest",  # Scrubbing writes the last.
    allowedTopologies=FieldTree(matchLabelExpressions=FieldTree("key values")),
)
CSI_NODE = _object(spec=FieldTree(drivers=FieldTree("name nodeID topologyKeys", allocatable=FieldTree("count"))))
PDB = _object(spec=FieldTree("minAvailable maxUnavailable unhealthyPodEvictionPolicy", selector=_SELECTOR))
PRIORITY_CLASS = _object("value globalDefault preemptionPolicy", other="description")
RUNTIME_CLASS = _object(
    other="handler", overhead=FieldTree("podFixed"), scheduling=FieldTree("nodeSelector", tolerations=_TOLERATION)
)
LIMIT_RANGE = _object(spec=FieldTree(limits=FieldTree("type default defaultRequest max min maxLimitRequestRatio")))
RESOURCE_QUOTA = _object(spec=FieldTree("hard scopes scopeSelector"))
