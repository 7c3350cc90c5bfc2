"""The annotations that tell Karpenter and the Cluster Autoscaler whether they may remove a node."""

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
EVICTION_KEYS = (DO_NOT_DISRUPT, SCALE_DOWN_DISABLED, SAFE_TO_EVICT, SAFE_VOLUMES)
