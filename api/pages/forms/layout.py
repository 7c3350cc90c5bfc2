"""Which fields each kind of question has, and what the pages call it."""

from collections.abc import Callable
from typing import NamedTuple

from api.pages.forms.fields import (
    Choice,
    Configuration,
    Field,
    LabelledConfigurations,
    Manifests,
    Names,
    Number,
    Pairs,
    Presets,
    Rows,
    Section,
    Shares,
    Taints,
)
from scheduling.plugins.presets import PRESETS
from simulator.store.models import Cluster


class Kind(NamedTuple):
    title: str
    question: str
    sections: list[Section]


def _options(*pairs: tuple[str, str]) -> Callable[[], tuple[tuple[str, str], ...]]:
    return lambda: pairs


def _clusters() -> list[tuple[str, str]]:
    return [("", "None"), *((name, name) for name in Cluster.objects.values_list("name", flat=True))]


def _presets() -> list[tuple[str, str]]:
    return [(name, name) for name in PRESETS]


_CLUSTER = Section(
    "Cluster",
    [Choice("cluster", "Stored cluster", options=_clusters)],
    more_title="Paste or upload a snapshot",
    more=[
        Manifests(
            "snapshot",
            "Snapshot",
            "What kubectl get prints, as JSON or YAML. With a stored cluster, it is laid over that for this job.",
        )
    ],
)

_NAMESPACE = Field("namespace", "Namespace", "For objects that name none.", "default")


def _apps(hint: str) -> Section:
    return Section("Apps", [Manifests("apps", "Manifests", hint), _NAMESPACE])


def _workloads(title: str, fields: list[Field], more: list[Field], instead: str) -> Section:
    others = ("StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet", "Job", "CronJob", "Pod")
    kinds = _options(("", "Deployment"), *((kind, kind) for kind in others))
    which = [
        Choice("kind", "Kind", options=kinds),
        Field("namespace", "Namespace", placeholder="default"),
        Field("name", "Name"),
    ]
    return Section(
        title,
        hint="Name workloads that the cluster already has.",
        rows=Rows("workloads", "workload", which + fields, more, "Limits and other resources"),
        more_title="Paste or upload manifests instead",
        more=_apps(instead).fields,
    )


def _node_groups(title: str, hint: str, count: Field, *priced: Field) -> Section:
    shape = [
        Field("name", "Name"),
        Field("resources.cpu", "CPU", placeholder="e.g. 8"),
        Field("resources.memory", "Memory", placeholder="e.g. 32Gi"),
        Field("like", "Or like the node"),
    ]
    more = [
        Names("zones", "Zones", "Dealt in turn.", "e.g. zone-a, zone-b", wide=True),
        Pairs("resources", "Other resources", "", "e.g. nvidia.com/gpu=8", wide=True, besides=("cpu", "memory")),
        Pairs("reserved", "Reserved", "Taken off the resources.", "e.g. cpu=100m, memory=1Gi", wide=True),
        Pairs("labels", "Labels", placeholder="e.g. pool=batch", wide=True),
        Taints("taints", "Taints", placeholder="e.g. gpu=true:NoSchedule", wide=True),
        Number("nodesPerSwitch", "Nodes on one access switch", wide=True),
        Manifests("template", "Template", "One Node with its device objects, in place of CPU and memory."),
    ]
    rows = Rows("nodeGroups", "node group", [*shape, count, *priced], more, "Zones, GPUs, labels, taints and template")
    return Section(title, hint=hint, rows=rows)


_EXTRA_NODES = _node_groups(
    "Extra nodes", "Optional. They join the cluster for this job only.", Number("count", "Count", placeholder="1")
)

_RUNS = [
    Number("trials", "Trials", "Repeat with this many seeds. All must fit.", "1"),
    Number("seed", "Seed", "Breaks ties between equal nodes.", "0"),
    Choice(
        "order",
        "Pods arrive",
        options=_options(("", "As given"), ("largest-first", "Largest first"), ("shuffled", "Shuffled")),
    ),
    Choice("tieBreak", "Ties are broken", options=_options(("", "At random"), ("fixed", "In one fixed order"))),
]
_SCHEDULER = Section(
    "Scheduler",
    [Choice("scheduler", "Preset", options=lambda: [("", "As the input needs"), *_presets()])],
    more_title="Trials, order and your own configuration",
    more=[
        *_RUNS,
        Configuration("scheduler", "KubeSchedulerConfiguration", "Used in place of the preset.", alias="configuration"),
    ],
)

_ANY_MANIFESTS = "YAML or JSON, such as helm template or kustomize build prints."
_NODE_OR_ZONE = _options(("", "No"), ("node", "Any one node"), ("zone", "Any one zone"))

_REPLICAS = _workloads(
    "Replicas", [Number("replicas", "Replicas")], [], "Workloads with new replicas, or a HorizontalPodAutoscaler."
)
_SIZES = _workloads(
    "New sizes",
    [
        Field("containers.name", "Container", placeholder="the only one"),
        Field("containers.resources.requests.cpu", "CPU request"),
        Field("containers.resources.requests.memory", "Memory request"),
    ],
    [
        Pairs("containers.resources.requests", "Other requests", wide=True, besides=("cpu", "memory")),
        Pairs("containers.resources.limits", "Limits", placeholder="e.g. cpu=2, memory=4Gi", wide=True),
    ],
    "Workloads with new containers, or a VerticalPodAutoscaler.",
)
_NODE_TYPES = _node_groups(
    "Node types",
    "With several, the answer is the cheapest mix, or without prices the fewest nodes.",
    Number("count", "At least", placeholder="0"),
    Number("max", "At most"),
    Number("price", "Price"),
)
_HEADROOM = Section(
    "Headroom",
    [
        Shares("maxUtilization", "Highest utilisation", placeholder="e.g. cpu=80%, memory=90%", wide=True),
        Choice("survive", "Survive the loss of", options=_NODE_OR_ZONE),
    ],
    hint="Optional.",
)
_NODES_TO_DRAIN = Section(
    "Nodes to remove",
    [
        Choice("each", "Try in turn", options=_options(("", "No"), ("node", "Each node"), ("zone", "Each zone"))),
        Names("nodes", "By name", placeholder="e.g. node-1, node-2", wide=True),
        Pairs("selector", "By label", placeholder="e.g. pool=spot", wide=True),
    ],
    more_title="Deploy apps as well",
    more=_apps(_ANY_MANIFESTS).fields,
)
_LIMIT = Section("Copies", [Number("limit", "Copies wanted", "Leave it empty to count all that fit.")])
_SCHEDULERS = Section(
    "Schedulers",
    [Presets("schedulers", "Presets", options=_presets)],
    more_title="Trials, order and your own configurations",
    more=[
        *_RUNS,
        LabelledConfigurations(
            "schedulers", "Your own", "A mapping from labels to KubeSchedulerConfigurations.", alias="configurations"
        ),
    ],
)

KINDS = {
    "apps": Kind(
        "Deploy",
        "Would applying these manifests get every pod a node?",
        [_CLUSTER, _apps(_ANY_MANIFESTS), _EXTRA_NODES, _SCHEDULER],
    ),
    "horizontal": Kind(
        "Scale out", "Can these workloads run this many replicas?", [_CLUSTER, _REPLICAS, _EXTRA_NODES, _SCHEDULER]
    ),
    "vertical": Kind(
        "Scale up", "Can these pods be this size, in place or by moving?", [_CLUSTER, _SIZES, _EXTRA_NODES, _SCHEDULER]
    ),
    "prediction": Kind(
        "Plan nodes",
        "How many nodes must be added, and of which types?",
        [_CLUSTER, _apps("Leave it empty to plan for the pending pods alone."), _NODE_TYPES, _HEADROOM, _SCHEDULER],
    ),
    "capacity": Kind(
        "Count copies",
        "How many more copies of this pod, or of these apps, fit?",
        [_CLUSTER, _apps("One pod, or a whole set of apps."), _LIMIT, _EXTRA_NODES, _SCHEDULER],
    ),
    "drain": Kind(
        "Drain", "Do all pods find a place without these nodes?", [_CLUSTER, _NODES_TO_DRAIN, _EXTRA_NODES, _SCHEDULER]
    ),
    "compare": Kind(
        "Compare schedulers",
        "How do the same apps fare under each scheduler?",
        [_CLUSTER, _apps(_ANY_MANIFESTS), _SCHEDULERS, _EXTRA_NODES],
    ),
}
