"""Kubernetes' scheduling framework, asked about one pod and all nodes at once.

The names exported here are the public surface for plugins in other packages.
"""

from kubefit.scheduling.framework.cycle import Cycle
from kubefit.scheduling.framework.devices import DeviceInventory, Usage
from kubefit.scheduling.framework.filters import Cause, Filter, FixedFilter, NodeFilter, Rejection
from kubefit.scheduling.framework.plugin import Binding, Plugin
from kubefit.scheduling.framework.scorers import FixedScorer, Scorer
from kubefit.scheduling.objects.devices import Device, Holder, Meter

__all__ = [
    "Binding",
    "Cause",
    "Cycle",
    "Device",
    "DeviceInventory",
    "Filter",
    "FixedFilter",
    "FixedScorer",
    "Holder",
    "Meter",
    "NodeFilter",
    "Plugin",
    "Rejection",
    "Scorer",
    "Usage",
]
