"""Kubernetes' scheduling framework, asked about one pod and all nodes at once.

The names exported here are the public surface for plugins in other packages.
"""

from scheduling.framework.cycle import Cycle
from scheduling.framework.devices import DeviceInventory, Usage
from scheduling.framework.filters import Cause, Filter, FixedFilter, NodeFilter, Rejection
from scheduling.framework.plugin import Binding, Plugin
from scheduling.framework.scorers import FixedScorer, Scorer
from scheduling.objects.devices import Device, Holder, Meter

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
