"""The labels and annotations by which other systems hold pods back or choose their nodes."""

QUEUE_KEYS = {
    "yunikorn.apache.org/queue": "YuniKorn",
    "yunikorn.apache.org/task-group-name": "YuniKorn",
    "kai.scheduler/queue": "KAI",
    "runai/queue": "Run:ai",
}
"""The keys on a workload or its pods that put them in a queue or a gang, and the system that reads each."""

NAMESPACE_QUOTAS = (
    "yunikorn.apache.org/namespace.quota",
    "yunikorn.apache.org/namespace.max.cpu",
    "yunikorn.apache.org/namespace.max.memory",
)
CAPSULE_TENANT = "capsule.clastix.io/tenant"

NAMESPACE_SELECTORS = ("scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector")
"""Annotations of admission plugins that a snapshot does not show to be on or off."""
NAMESPACE_TOLERATIONS = (
    "scheduler.alpha.kubernetes.io/defaultTolerations",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
)

FOREIGN_KEYS = (*QUEUE_KEYS, *NAMESPACE_QUOTAS, *NAMESPACE_SELECTORS, *NAMESPACE_TOLERATIONS)
