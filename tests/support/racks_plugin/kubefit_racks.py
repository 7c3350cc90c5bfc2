"""A plugin that reads kinds, an annotation and a storage parameter which kubefit itself does not."""

from typing import Any

from kubefit.scheduling.framework import NodeFilter, Plugin, Rejection
from kubefit.scheduling.objects.base import ApiObject, Metadata, View
from kubefit.scheduling.objects.kinds import KindSpec


class RackSpec(View, frozen=True):
    # These have the names of free-form fields that are kept by key in other views.
    parameters: dict[str, str] = {}
    annotations: dict[str, str] = {}
    members: tuple[Metadata, ...] = ()
    extra: Any = None


class Rack(ApiObject, frozen=True):
    namespaced = False

    spec: RackSpec = RackSpec()


class Racks(Plugin):
    """Keeps pods off every node while any rack exists."""

    name = "Racks"
    kinds = (KindSpec(Rack, "example.com/v1", "racks", custom=True),)
    reads_annotations = ("example.com/rack",)
    reads_parameters = ("rack",)

    def filter(self, cycle):
        rejection = Rejection.curable("node(s) were in a closed rack") if cycle.cluster.objects.has(Rack) else None
        return NodeFilter(cycle.cluster, lambda node, pods: rejection)
