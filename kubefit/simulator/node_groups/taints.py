"""Tells the taints that a node keeps from those that it has only while it starts, ails or is being removed."""

import re

from kubefit.scheduling.objects.node import Taint

_TRANSIENT_PREFIXES = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/outdated-revision",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "remediator.kubernetes.azure.com/",
    "weave.works/kured-node-reboot",
    "medik8s.io/",
    "UpdateInProgress",
)
# Network and storage agents each have a taint of their own, such as node.cilium.io/agent-not-ready.
_UNTIL_READY = re.compile(r"(^|[-./])(not-?ready|uninitiali[sz]ed|startup(-taint)?)$", re.IGNORECASE)


def is_transient(taint: Taint) -> bool:
    return taint.key.startswith(_TRANSIENT_PREFIXES) or bool(_UNTIL_READY.search(taint.key))
