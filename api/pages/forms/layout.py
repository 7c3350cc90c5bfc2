"""Lays out each question's form. A request field that no section lists gets an input derived from its type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from django.conf import settings

from api.fields import Style, TextField, text_fields
from api.pages.forms.boxes import Configuration, Descriptions, Document, LabelledConfigurations, Manifests, Prices
from api.pages.forms.fields import (
    Amount,
    Checkbox,
    Choice,
    Field,
    Gates,
    Growth,
    Names,
    NodeCount,
    Number,
    OtherResources,
    Pairs,
    Preset,
    Presets,
    Resources,
    Shares,
    Switch,
    Taints,
)
from scheduling.plugins.presets import PRESETS
from simulator.kinds import WORKLOAD_KINDS
from simulator.operators.registry import configured
from simulator.schema.questions import QuestionSpec
from simulator.store.models import Cluster


@dataclass(frozen=True)
class Rows:
    """A repeatable row of fields for a list of objects, such as the node groups."""

    path: str
    noun: str
    fields: Sequence[Field]
    more: Sequence[Field] = ()
    """The fields that are collapsed until the user opens them."""
    more_title: str = ""


@dataclass(frozen=True)
class Section:
    """A part of a form, with a title. The fields in `more` are collapsed at first."""

    title: str
    fields: Sequence[Field] = ()
    hint: str = ""
    rows: Rows | None = None
    more: Sequence[Field] = ()
    more_title: str = ""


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
            "What kubectl get prints, as JSON or YAML. It is used in place of the stored cluster.",
        ),
        Checkbox("overlay", "Keep the cluster chosen above, and add these objects to it for this job"),
    ],
)

_NAMESPACE = Field("namespace", "Namespace", "For objects that name none.", "default")


def _apps(hint: str) -> Section:
    return Section("Apps", [Manifests("apps", "Manifests", hint), _NAMESPACE])


def _workloads(title: str, offered: list[str], fields: list[Field], more: list[Field], instead: str) -> Section:
    def kinds() -> list[tuple[str, str]]:
        described = sorted(own.name if own.kind in offered else own.kind for own in configured().all() if own.pod_sets)
        return [("" if kind == "Deployment" else kind, kind) for kind in dict.fromkeys([*offered, *described])]

    which = [
        Choice("kind", "Kind", options=kinds),
        Field("namespace", "Namespace", placeholder="default"),
        Field("name", "Name"),
    ]
    pod_set = Field("podSet", "Pod set", "Of a custom kind that has several.", "e.g. worker", wide=True)
    return Section(
        title,
        hint="Name workloads that the cluster already has.",
        rows=Rows(
            "workloads",
            "workload",
            which + fields,
            [*more, pod_set],
            "Limits and other resources" if more else "Pod set",
        ),
        more_title="Paste or upload manifests instead",
        more=_apps(instead).fields,
    )


_PRICE = Number("price", "Price")
_SWITCH_STRATEGIES = _options(("", "One after another"), ("prd", "The first two evenly"))


def _node_groups(title: str, hint: str, example: str, count: Field | None = None, *priced: Field) -> Section:
    shape = [
        Field("name", "Name"),
        Names("instanceType", "Instance type", placeholder=f"e.g. {example}"),
        Amount("resources.cpu", "CPU", placeholder="e.g. 8"),
        Amount("resources.memory", "Memory", placeholder="e.g. 32Gi"),
        Field("like", "Or like the node"),
    ]
    more = [
        Names("zones", "Zones", "The nodes are spread evenly over these.", "e.g. zone-a, zone-b", wide=True),
        Field("region", "Region", "Of the instance type.", "e.g. eu-west-1"),
        Field("diskSize", "Boot disk", "Of the instance type.", "e.g. 100Gi"),
        Number("maxPods", "Pod limit"),
        *([Names("architectures", "Architectures", "Of a pattern.", "e.g. amd64, arm64")] if priced else [_PRICE]),
        OtherResources("resources", "Other resources", "", "e.g. nvidia.com/gpu=8", wide=True),
        Resources("reserved", "Reserved", "Taken off the resources.", "e.g. cpu=100m, memory=1Gi", wide=True),
        Pairs("labels", "Labels", placeholder="e.g. pool=batch", wide=True),
        Taints("taints", "Taints", placeholder="e.g. gpu=true:NoSchedule", wide=True),
        Number("nodesPerSwitch", "Nodes on one access switch", wide=True),
        Choice("switchStrategy", "Switches are filled", options=_SWITCH_STRATEGIES, wide=True),
        Manifests("template", "Template", "One Node with its device objects, or a NodePool with its node class."),
    ]
    columns = [*shape, *filter(None, [count]), *priced]
    rows = Rows("nodeGroups", "node group", columns, more, "Zones, GPUs, labels, taints and template")
    prices = [
        Prices("prices", "Prices", "An instance type or a group, and its price an hour, on each line of a CSV file."),
        Field("currency", "Currency", "List prices are used only with USD.", "USD"),
    ]
    return Section(title, hint=hint, rows=rows, more=prices, more_title="Your own prices")


EXTRA_NODES = _node_groups(
    "Extra nodes",
    "Optional. They join the cluster for this job only.",
    "aws:m7i.large",
    NodeCount("count", "Count", placeholder="1"),
)

_WHAT_IF = Section(
    "What if",
    [
        Choice(
            "whatIf.autoscalers",
            "Autoscalers are",
            options=_options(("", "As they are now"), ("max", "At their maximum"), ("min", "At their minimum")),
        ),
        Growth("whatIf.growth", "Then replicas grow by", placeholder="e.g. 30% or 1.3"),
        Switch(
            "whatIf.recommendations",
            "Pods ask for",
            options=_options(("", "What they do now"), ("true", "What VPAs recommend")),
        ),
    ],
    hint="Optional. It applies to the cluster's workloads and the apps alike.",
)

_RUNS = [
    Field("kubernetesVersion", "Kubernetes version", "By default the cluster's.", "e.g. 1.33"),
    Gates("featureGates", "Feature gates", "Over that version's defaults.", "e.g. DRADeviceTaints=true", wide=True),
    Number("trials", "Trials", "Repeat with this many seeds. All must fit.", "1"),
    Number("seed", "Seed", "Breaks ties between equal nodes.", "0"),
    Choice(
        "order",
        "Pods arrive",
        options=_options(("", "As given"), ("largest-first", "Largest first"), ("shuffled", "Shuffled")),
    ),
    Choice("tieBreak", "Ties are broken", options=_options(("", "At random"), ("fixed", "In one fixed order"))),
    Names("allow", "Allow", "These may be unmodelled in a complete answer.", "KIND or KIND/NAMESPACE/NAME", wide=True),
    Descriptions("workloadKinds", "Workload kinds", "Descriptions of your own kinds that make pods."),
]
_SCHEDULER = Section(
    "Scheduler",
    [Preset("scheduler", "Preset", options=lambda: [("", "As the input needs"), *_presets()])],
    more_title="Version, trials, order and your own configuration",
    more=[
        *_RUNS,
        Configuration("scheduler", "KubeSchedulerConfiguration", "Used in place of the preset.", alias="configuration"),
    ],
)

_ANY_MANIFESTS = "YAML or JSON, such as helm template or kustomize build prints."
_NODE_OR_ZONE = _options(("", "No"), ("node", "Any one node"), ("zone", "Any one zone"))

_REPLICAS = _workloads(
    "Replicas",
    [kind.kind for kind in WORKLOAD_KINDS if kind.scalable],
    [Number("replicas", "Replicas")],
    [],
    "Workloads with new replicas, or a HorizontalPodAutoscaler.",
)
_SCALE_OUT = replace(_REPLICAS, hint="Optional. New counts for workloads that the cluster already has.", more=())
_SIZES = _workloads(
    "New sizes",
    [*(kind.kind for kind in WORKLOAD_KINDS), "Pod"],
    [
        Field("containers.name", "Container", placeholder="the only one"),
        Amount("containers.resources.requests.cpu", "CPU request"),
        Amount("containers.resources.requests.memory", "Memory request"),
    ],
    [
        OtherResources("containers.resources.requests", "Other requests", wide=True),
        Resources("containers.resources.limits", "Limits", placeholder="e.g. cpu=2, memory=4Gi", wide=True),
    ],
    "Workloads with new containers, or a VerticalPodAutoscaler.",
)
_NODE_TYPES = _node_groups(
    "Node types",
    "With several, the answer is the cheapest mix, or without prices the fewest nodes. "
    "With none, it chooses from the cluster's own NodePools and node pools.",
    "aws:m7*",
    Number("count", "At least", placeholder="0"),
    Number("max", "At most"),
    _PRICE,
)
_MAY_LOSE = Names(
    "mayLose",
    "Pods that may be lost",
    "KIND/NAMESPACE/NAME, or volumes for the pods that a volume ties to the lost nodes.",
    placeholder="e.g. volumes, Deployment/shop/batch",
    wide=True,
)
_MODES = _options(("", "Drained, and the Nodes stay"), ("outage", "Unreachable"), ("remove", "Drained and deleted"))
_HEADROOM = Section(
    "Headroom",
    [
        Shares("maxUtilization", "Highest utilisation", placeholder="e.g. cpu=80%, memory=90%", wide=True),
        Choice("survive", "Survive the loss of", options=_NODE_OR_ZONE),
        _MAY_LOSE,
    ],
    hint="Optional.",
)
_NODES_TO_DRAIN = Section(
    "Nodes to lose",
    [
        Choice("each", "Try in turn", options=_options(("", "No"), ("node", "Each node"), ("zone", "Each zone"))),
        Names("nodes", "By name", placeholder="e.g. node-1, node-2", wide=True),
        Pairs("selector", "By label", placeholder="e.g. pool=spot", wide=True),
        Choice("mode", "The nodes are", options=_MODES, wide=True),
        Switch("requireEviction", "Fail if a budget blocks", options=_options(("", "No"), ("true", "Yes"))),
        _MAY_LOSE,
    ],
    more_title="Deploy apps as well",
    more=_apps(_ANY_MANIFESTS).fields,
)
_NODES_TO_REPLACE = Section(
    "Nodes to replace",
    [
        Names("nodes", "By name", placeholder="e.g. node-1, node-2", wide=True),
        Pairs("selector", "By label", placeholder="e.g. pool=general", wide=True),
        Field("maxSurge", "Surge", "A count, or such as 10%.", "1"),
        Field("maxUnavailable", "Unavailable", "A count, or such as 10%.", "0"),
        _MAY_LOSE,
    ],
    hint="By default all workers.",
    more_title="Deploy apps as well",
    more=_apps(_ANY_MANIFESTS).fields,
)
_NEW_SHAPE = _node_groups("New shape", "Optional, and one at most. By default each node is copied.", "aws:m7i.2xlarge")
_NODES_THAT_MAY_GO = Section(
    "Nodes that may go",
    [
        Names("nodes", "By name", placeholder="e.g. node-1, node-2", wide=True),
        Pairs("selector", "By label", placeholder="e.g. pool=general", wide=True),
    ],
    hint="By default all.",
    more_title="Deploy apps as well",
    more=_apps(_ANY_MANIFESTS).fields,
)
_CHEAPER_TYPES = replace(_NODE_TYPES, hint="Optional. Nodes may give way to these, where that costs less.")
_PENDING_PODS = Section(
    "Pods",
    [Names("pods", "Pods or workloads", "Leave it empty for all.", "e.g. shop/web-0, batch/*", wide=True)],
    more_title="Deploy apps as well",
    more=_apps(_ANY_MANIFESTS).fields,
)
_COPIES = Section(
    "What to count",
    [
        Amount("size.cpu", "CPU request", placeholder="e.g. 2"),
        Amount("size.memory", "Memory request", placeholder="e.g. 4Gi"),
        OtherResources("size", "Other requests", placeholder="e.g. nvidia.com/gpu=1", wide=True),
        *_apps("In place of a size: one pod, or a whole set of apps.").fields,
    ],
    hint="Give the size of one pod, or manifests.",
)
_LABELS = Pairs("labels", "Job labels", "The list of jobs can be filtered by them.", "e.g. team=shop", wide=True)
_SCHEDULERS = Section(
    "Schedulers",
    [Presets("schedulers", "Presets", options=_presets)],
    more_title="Version, trials, order and your own configurations",
    more=[
        *_RUNS,
        LabelledConfigurations(
            "schedulers", "Your own", "A mapping from labels to KubeSchedulerConfigurations.", alias="configurations"
        ),
    ],
)


# The first section is always the cluster's, and the derived inputs follow the second.
_USUAL = [_apps(_ANY_MANIFESTS), EXTRA_NODES, _SCHEDULER]
_LAYOUTS = {
    "horizontal": [_REPLICAS, EXTRA_NODES, _SCHEDULER],
    "vertical": [_SIZES, EXTRA_NODES, _SCHEDULER],
    "prediction": [
        _apps("Leave it empty to plan for the pending pods alone."),
        _SCALE_OUT,
        _NODE_TYPES,
        _HEADROOM,
        _SCHEDULER,
    ],
    "capacity": [_COPIES, EXTRA_NODES, _SCHEDULER],
    "drain": [_NODES_TO_DRAIN, EXTRA_NODES, _SCHEDULER],
    "upgrade": [_NODES_TO_REPLACE, _NEW_SHAPE, _SCHEDULER],
    "consolidate": [_NODES_THAT_MAY_GO, _HEADROOM, _CHEAPER_TYPES, _SCHEDULER],
    "pending": [_PENDING_PODS, EXTRA_NODES, _SCHEDULER],
    "compare": [_apps(_ANY_MANIFESTS), _SCHEDULERS, EXTRA_NODES],
}
_INPUTS: dict[Style, type[Field]] = {
    Style.WORD: Field,
    Style.NUMBER: Number,
    Style.NAMES: Names,
    Style.TEXT_PAIRS: Pairs,
    Style.MANIFESTS: Manifests,
}


def sections_of(spec: QuestionSpec) -> list[Section]:
    first, *rest = layout = _LAYOUTS.get(spec.name, _USUAL)
    present = {field.path for section in layout for field in (*section.fields, *section.more)}
    present |= {section.rows.path for section in layout if section.rows}
    derived = [_input(text_fields(spec.request)[name]) for name in spec.own_fields if name not in present]
    return [
        _CLUSTER,
        first,
        *([Section(spec.title, derived)] if derived else []),
        *rest[:-1],
        _WHAT_IF,
        rest[-1],
        Section("The job", [_LABELS, *callback_field("when the job ends")], hint="Optional."),
    ]


def callback_field(when: str) -> list[Field]:
    """Return the field for a callback's URL, or none where the service's operator allows no callbacks."""
    field = Field("callbackUrl", "Callback URL", f"It gets a signed POST {when}.", wide=True)
    return [field] if settings.CALLBACK_HOSTS else []


def _input(field: TextField) -> Field:
    if field.style is Style.SWITCH:
        return Switch(field.name, field.title, field.help, options=_options(("", "No"), ("true", "Yes")))
    if field.choices:
        options = _options(("", "Default"), *((choice, choice) for choice in field.choices))
        return Choice(field.name, field.title, field.help, options=options)
    return _INPUTS.get(field.style, Document)(field.name, field.title, field.help)
