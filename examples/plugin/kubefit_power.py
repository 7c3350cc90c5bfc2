import numpy as np

from kubefit.scheduling.framework import (
    Device,
    DeviceInventory,
    FixedScorer,
    Holder,
    Meter,
    NodeFilter,
    Plugin,
    Rejection,
)


def watts(annotations):
    return int(annotations.get("example.com/watts", 0))


class PowerBudget(Plugin, DeviceInventory):
    """Keeps the pods on a node within its power budget, and prefers nodes on green power."""

    name = "PowerBudget"
    reads_annotations = ("example.com/watts",)
    reads_parameters = ()

    def applies(self, cycle):
        return watts(cycle.pod.annotations) > 0

    def filter(self, cycle):
        def check(node, pods):
            budget = watts(cycle.cluster.nodes[node].metadata.annotations)
            drawn = sum(watts(pod.annotations) for pod in (*pods, cycle.pod))
            return Rejection.curable("node(s) had too little power") if drawn > budget else None

        return NodeFilter(cycle.cluster, check)

    def score(self, cycle):
        green = cycle.cluster.nodes.label("example.com/green-power").has_key
        return FixedScorer(np.where(green, 100, 0))

    @classmethod
    def devices(cls, cluster, node):
        if budget := watts(cluster.nodes[node].metadata.annotations):
            drawn = {pod.name: watts(pod.annotations) for pod in cluster.pods_on[node]}
            holders = tuple(Holder(name, f"{amount} W") for name, amount in drawn.items() if amount)
            yield Device("Power", "supply", meters=(Meter("watts", sum(drawn.values()), budget),), holders=holders)
