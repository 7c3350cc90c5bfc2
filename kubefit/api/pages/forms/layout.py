"""Lays out each question's form. A request field that no section lists gets an input derived from its type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from django.conf import settings

from kubefit.api.fields import Style, TextField, text_fields
from kubefit.api.pages.forms.boxes import (
    Configuration,
    Descriptions,
    Document,
    LabelledConfigurations,
    Manifests,
    Prices,
)
from kubefit.api.pages.forms.fields import (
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
from kubefit.scheduling.plugins.presets import PRESETS
from kubefit.simulator.kinds import WORKLOAD_KINDS
from kubefit.simulator.operators.registry import configured
from kubefit.simulator.schema.questions import QuestionSpec
from kubefit.simulator.store.models import Cluster


@dataclass(frozen=True)
class Rows:
    """A repeatable row of fields for a list of objects, such as the node groups."""

    path: str
    noun: str
    fields: Sequence[Field]
    more: Sequence[Field] = ()
    """The fields that are collapsed until the user opens them."""
    more_title: str = ""
    single: bool = False
    """Whether the question takes only one, so that no button adds another."""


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
            "The output of kubectl get -o json or -o yaml. It is used in place of the stored cluster.",
        ),
        Checkbox("overlay", "Keep the cluster chosen above, and add these objects to it for this job"),
    ],
)

_NAMESPACE = Field("namespace", "Namespace", "Used where a manifest sets none.", "default")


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
    pod_set = Field(
        "podSet",
        "Pod set",
        "For a custom resource with several kinds of pod, the one to change.",
        "e.g. worker",
        wide=True,
    )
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


_PRICE = Number("price", "Price/hour")
_ARCHITECTURES = Names(
    "architectures", "Architectures", "Limits what a wildcard such as aws:m7* matches.", "e.g. amd64, arm64"
)
_SWITCH_STRATEGIES = _options(("", "One after another"), ("prd", "The first two evenly"))


def _node_groups(title: str, hint: str, example: str, count: Field | None = None, *priced: Field) -> Section:
    """Return a section of node groups. Without a `count`, it describes the one shape of all new nodes."""
    shape = [
        Field("name", "Name"),
        Names("instanceType", "Instance type", placeholder=f"e.g. {example}"),
        Amount("resources.cpu", "CPU", placeholder="e.g. 8"),
        Amount("resources.memory", "Memory", placeholder="e.g. 32Gi"),
        Field("like", "Or copy a node", placeholder="node name"),
    ]
    more = [
        Names("zones", "Zones", "The nodes are spread evenly over these zones.", "e.g. zone-a, zone-b", wide=True),
        Field("region", "Region", "Sets the instance type's price and zones.", "e.g. eu-west-1"),
        Field("diskSize", "Boot disk", "Sets the instance type's ephemeral storage.", "e.g. 100Gi"),
        Number("maxPods", "Max pods"),
        _ARCHITECTURES if priced else _PRICE,
        OtherResources("resources", "Other resources", "", "e.g. nvidia.com/gpu=8", wide=True),
        Resources(
            "reserved",
            "Reserved",
            "Subtracted from each node's allocatable resources.",
            "e.g. cpu=100m, memory=1Gi",
            wide=True,
        ),
        Pairs("labels", "Labels", placeholder="e.g. pool=batch", wide=True),
        Taints("taints", "Taints", placeholder="e.g. gpu=true:NoSchedule", wide=True),
        Number("nodesPerSwitch", "Nodes per network switch", "Sets the label accessSwitch on each node.", wide=True),
        Choice("switchStrategy", "Switches are filled", options=_SWITCH_STRATEGIES, wide=True),
        Manifests(
            "template",
            "Template",
            "In place of a size: a Node with its device objects, or a Karpenter NodePool with its node class.",
        ),
    ]
    columns = [*shape, *filter(None, [count]), *priced]
    rows = Rows(
        "nodeGroups", "node group", columns, more, "Zones, GPUs, labels, taints and template", single=count is None
    )
    prices = [
        Prices("prices", "Prices", "CSV. Each line has an instance type or a node group, and its hourly price."),
        Field("currency", "Currency", "The built-in list prices are used only with USD.", "USD"),
    ]
    return Section(title, hint=hint, rows=rows, more=prices, more_title="Your own prices")


EXTRA_NODES = _node_groups(
    "Extra nodes",
    "Optional. Simulated nodes, added for this job only. Give an instance type, a size, or a node to copy.",
    "aws:m7i.large",
    NodeCount("count", "Count", placeholder="1"),
)

_WHAT_IF = Section(
    "What if",
    [
        Choice(
            "whatIf.autoscalers",
            "HPAs and KEDA are",
            options=_options(("", "As they are now"), ("max", "At their maximum"), ("min", "At their minimum")),
        ),
        Growth("whatIf.growth", "Then replicas grow by", placeholder="e.g. 30% or 1.3"),
        Switch(
            "whatIf.recommendations",
            "Pod requests are",
            options=_options(("", "As they are now"), ("true", "As VPAs recommend")),
        ),
    ],
    hint="Optional. Assume a different load, for both the cluster's workloads and your manifests.",
)

_RUNS = [
    Field("kubernetesVersion", "Kubernetes version", "Defaults to the cluster's version.", "e.g. 1.33"),
    Gates(
        "featureGates",
        "Feature gates",
        "These override the defaults of that version.",
        "e.g. DRADeviceTaints=true",
        wide=True,
    ),
    Number("trials", "Trials", "Run this many times with different seeds. Every run must fit.", "1"),
    Number("seed", "Seed", "The random seed that picks among nodes with equal scores.", "0"),
    Choice(
        "order",
        "Pods arrive",
        options=_options(("", "In the order given"), ("largest-first", "Largest first"), ("shuffled", "Shuffled")),
        wide=True,
    ),
    Choice(
        "tieBreak",
        "Nodes with equal scores are picked",
        options=_options(("", "At random"), ("fixed", "In one fixed order")),
        wide=True,
    ),
    Names(
        "allow",
        "Accept as not modelled",
        "Objects that kubefit cannot simulate make the verdict Unknown, unless you list them here.",
        "KIND or KIND/NAMESPACE/NAME",
        wide=True,
    ),
    Descriptions(
        "workloadKinds",
        "Custom workload kinds",
        "YAML that tells kubefit which pods your operators create from their custom resources.",
    ),
]
_SCHEDULER = Section(
    "Scheduler",
    [Preset("scheduler", "Preset", options=lambda: [("", "Detect automatically"), *_presets()])],
    more_title="Version, trials, order and your own configuration",
    more=[
        *_RUNS,
        Configuration(
            "scheduler",
            "KubeSchedulerConfiguration",
            "Your scheduler's configuration file. It is used in place of the preset.",
            alias="configuration",
        ),
    ],
)

_ANY_MANIFESTS = "YAML or JSON, such as the output of helm template or kustomize build."
_NODE_OR_ZONE = _options(("", "Nothing"), ("node", "Any one node"), ("zone", "Any one zone"))

_REPLICAS = _workloads(
    "Replicas",
    [kind.kind for kind in WORKLOAD_KINDS if kind.scalable],
    [Number("replicas", "Replicas")],
    [],
    "The workloads with their new replica counts, or a HorizontalPodAutoscaler.",
)
_SCALE_OUT = replace(
    _REPLICAS, hint="Optional. New replica counts for workloads that the cluster already has.", more=()
)
_SIZES = _workloads(
    "New sizes",
    [*(kind.kind for kind in WORKLOAD_KINDS), "Pod"],
    [
        Field("containers.name", "Container", placeholder="if several"),
        Amount("containers.resources.requests.cpu", "CPU request"),
        Amount("containers.resources.requests.memory", "Memory request"),
    ],
    [
        OtherResources("containers.resources.requests", "Other requests", wide=True),
        Resources("containers.resources.limits", "Limits", placeholder="e.g. cpu=2, memory=4Gi", wide=True),
    ],
    "The workloads with their new container resources, or a VerticalPodAutoscaler.",
)
_NODE_TYPES = _node_groups(
    "Node types",
    "The types that may be added. kubefit finds the cheapest mix, or the fewest nodes if there are no prices. "
    "Leave this empty to use the cluster's own node pools.",
    "aws:m7*",
    Number("count", "Min nodes", placeholder="0"),
    Number("max", "Max nodes"),
    _PRICE,
)
_MAY_LOSE = Names(
    "mayLose",
    "Pods that may be lost",
    "List them as KIND/NAMESPACE/NAME. The word “volumes” stands for all pods that a volume ties to a lost node.",
    placeholder="e.g. volumes, Deployment/shop/batch",
    wide=True,
)
_MODES = _options(
    ("", "Drained and left cordoned"), ("outage", "Unreachable, as in an outage"), ("remove", "Drained and deleted")
)
_SCENARIOS = _options(("", "All these nodes at once"), ("node", "Each node in turn"), ("zone", "Each zone in turn"))
_HEADROOM = Section(
    "Headroom",
    [
        Shares(
            "maxUtilization",
            "Highest utilisation",
            "The most that pods may request, as a share of what is allocatable.",
            "e.g. cpu=80%, memory=90%",
            wide=True,
        ),
        Choice("survive", "Survive the loss of", options=_NODE_OR_ZONE),
        _MAY_LOSE,
    ],
    hint="Optional. Spare capacity that the plan must leave.",
)
_NODES_TO_DRAIN = Section(
    "Nodes to lose",
    [
        Choice("each", "Scenarios", options=_SCENARIOS, wide=True),
        Names("nodes", "By name", placeholder="e.g. node-1, node-2", wide=True),
        Pairs("selector", "By label", placeholder="e.g. pool=spot", wide=True),
        Choice("mode", "The nodes are", options=_MODES, wide=True),
        Switch("requireEviction", "Fail if a PDB blocks eviction", options=_options(("", "No"), ("true", "Yes"))),
        _MAY_LOSE,
    ],
    hint="Choose nodes by name or by label. To try every node or zone in turn, leave both empty.",
    more_title="Deploy apps first",
    more=_apps(_ANY_MANIFESTS).fields,
)
_NODES_TO_REPLACE = Section(
    "Nodes to replace",
    [
        Names("nodes", "By name", placeholder="e.g. node-1, node-2", wide=True),
        Pairs("selector", "By label", placeholder="e.g. pool=general", wide=True),
        Field(
            "maxSurge", "Max surge", "New nodes added before each batch is drained. Give a number or a percentage.", "1"
        ),
        Field(
            "maxUnavailable",
            "Max unavailable",
            "Nodes drained before their replacements join. Give a number or a percentage.",
            "0",
        ),
        _MAY_LOSE,
    ],
    hint="Leave the names and labels empty to replace every worker node.",
    more_title="Deploy apps first",
    more=_apps(_ANY_MANIFESTS).fields,
)
_NEW_SHAPE = _node_groups(
    "New node type",
    "Optional. Give one type for all the new nodes. Otherwise each node is replaced with a copy of itself.",
    "aws:m7i.2xlarge",
)
_NODES_THAT_MAY_GO = Section(
    "Nodes that may be removed",
    [
        Names("nodes", "By name", placeholder="e.g. node-1, node-2", wide=True),
        Pairs("selector", "By label", placeholder="e.g. pool=general", wide=True),
    ],
    hint="Leave this empty to consider every node.",
    more_title="Deploy apps first",
    more=_apps(_ANY_MANIFESTS).fields,
)
_CHEAPER_TYPES = replace(_NODE_TYPES, hint="Optional. These types may replace existing nodes where that costs less.")
_PENDING_PODS = Section(
    "Pods",
    [
        Names(
            "pods",
            "Pods or workloads",
            "Leave it empty to explain every pending pod.",
            "e.g. shop/web-0, batch/*",
            wide=True,
        )
    ],
    more_title="Deploy apps first",
    more=_apps(_ANY_MANIFESTS).fields,
)
_COPIES = Section(
    "What to count",
    [
        Amount("size.cpu", "CPU request", placeholder="e.g. 2"),
        Amount("size.memory", "Memory request", placeholder="e.g. 4Gi"),
        OtherResources("size", "Other requests", placeholder="e.g. nvidia.com/gpu=1", wide=True),
        *_apps("In place of a size, give a pod or a set of workloads. Copies of the whole set are counted.").fields,
    ],
    hint="Give the size of one pod, or manifests.",
)
_LABELS = Pairs("labels", "Job labels", "Use labels to find this job in the list of jobs.", "e.g. team=shop", wide=True)
_SCHEDULERS = Section(
    "Schedulers",
    [Presets("schedulers", "Presets", options=_presets)],
    hint="Choose the schedulers to compare. “default” is kube-scheduler, and “binpack” prefers fuller nodes.",
    more_title="Version, trials, order and your own configurations",
    more=[
        *_RUNS,
        LabelledConfigurations(
            "schedulers",
            "Your own configurations",
            "YAML in which each key is a name of your choice, and its value is a KubeSchedulerConfiguration.",
            alias="configurations",
        ),
    ],
)


# The first section is always the cluster's, and the derived inputs follow the second.
_USUAL = [_apps(_ANY_MANIFESTS), EXTRA_NODES, _SCHEDULER]
_LAYOUTS = {
    "horizontal": [_REPLICAS, EXTRA_NODES, _SCHEDULER],
    "vertical": [_SIZES, EXTRA_NODES, _SCHEDULER],
    "prediction": [
        _apps("The apps to make room for. Pods that are already pending are planned for even if this is empty."),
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
    field = Field("callbackUrl", "Callback URL", f"kubefit sends a signed POST to this URL {when}.", wide=True)
    return [field] if settings.CALLBACK_HOSTS else []


def _input(field: TextField) -> Field:
    if field.style is Style.SWITCH:
        return Switch(field.name, field.title, field.help, options=_options(("", "No"), ("true", "Yes")))
    if field.choices:
        options = _options(("", "Default"), *((choice, choice) for choice in field.choices))
        return Choice(field.name, field.title, field.help, options=options)
    return _INPUTS.get(field.style, Document)(field.name, field.title, field.help)
