"""The extension points."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.filters import Filter, Rejection
from kubefit.scheduling.framework.scorers import Scorer
from kubefit.scheduling.objects.base import ApiObject, View
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.versions import DEFAULT_VERSION, KubernetesVersion

if TYPE_CHECKING:
    from kubefit.scheduling.framework.cycle import Cycle


class Sizing(Enum):
    """Where a plugin reads a pod's resources. If no plugin says ANYWHERE, pods of different sizes can share a cycle."""

    NOWHERE = auto()
    FILTER_AND_SCORE = auto()
    """It always gives a filter or never does, and its scorer stays current."""
    ANYWHERE = auto()


class NoArgs(View, frozen=True):
    pass


@dataclass
class Binding:
    """What a placement will write. The cluster changes only when every plugin has agreed to it."""

    pod: Pod
    node: int
    annotations: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    holdings: dict[str, Any] = field(default_factory=dict)
    """By plugin, hashable records for `Pod.holdings`."""
    objects: list[ApiObject] = field(default_factory=list)
    """Objects to add or replace, such as a claim that is now bound."""
    released: list[Pod] = field(default_factory=list)
    """Placeholders that the placement uses up. The cycle must not have seen them: take them off in `transform`."""

    def bound_pod(self, node_name: str) -> Pod:
        pod = self.pod
        return replace(
            pod,
            node=node_name,
            template=pod.template.with_labels(self.labels) if self.labels else pod.template,
            annotations={**pod.annotations, **self.annotations} if self.annotations else pod.annotations,
            holdings=self.holdings or None,
        )


class Nomination(NamedTuple):
    """A node that takes the pod once these pods are gone."""

    node: int
    victims: list[Pod]


class Retry(NamedTuple):
    """Objects to add or replace, after which the pod is tried again."""

    objects: list[ApiObject]


class Plugin:
    """Override the points that the plugin has a say in. An instance serves one profile, and keeps no cluster state."""

    name: ClassVar[str]
    Args: ClassVar[type[View]] = NoArgs
    """The view that its `pluginConfig` args are read into."""
    kinds: ClassVar[tuple[KindSpec, ...]] = ()
    """Custom kinds to sync, to store, and to load into `cluster.objects`."""
    reads_annotations: ClassVar[tuple[str, ...] | None] = None
    """The keys of the annotations that it reads, in which * stands for any text. The service stores no others.

    While a plugin from another package leaves this as None, all annotations are stored.
    """
    reads_annotation_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of further annotations of which it only notes the presence. They are stored with empty values."""
    reads_parameters: ClassVar[tuple[str, ...] | None] = None
    """As `reads_annotations`, for StorageClasses' parameters and CSI volumes' attributes."""
    sizing: ClassVar[Sizing] = Sizing.ANYWHERE
    reads_bound_pods: ClassVar[bool] = True
    """Whether its answers can depend on the pods that nodes have, other than through `cluster.requested`."""
    only_places: ClassVar[bool] = False
    """Whether it only decides where a pod goes, and has no say when a running pod is resized in place."""
    waits_for_pods: ClassVar[bool] = False
    """Whether another pod's arrival can lift its rejection, so that a rejected pod is worth trying again."""
    effort: ClassVar[int] = 1
    """About how many times the default profile's work a pod takes with it. Searches count their budgets by this."""
    kubernetes: KubernetesVersion = DEFAULT_VERSION
    """The version and feature gates of the scheduler that it runs in. It is set after `__init__`."""

    def __init__(self, args: Any) -> None:
        self.args = args

    def pre_enqueue(self, pod: Pod) -> Rejection | None:
        """Keep a pod from being tried at all."""
        return None

    def sort_key(self, pod: Pod) -> int:
        """QueueSort: lower goes first, and equal pods keep their order."""
        return 0

    def transform(self, cluster: Cluster, pod: Pod) -> Cluster | None:
        """Before PreFilter: a changed fork of the cluster, for all plugins to see in this cycle only.

        The pod's replicas see the same fork, unless the plugin clears `Cycle.reusable`.
        """
        return None

    def applies(self, cycle: "Cycle") -> bool:
        """If not, no later point is called in this cycle."""
        return True

    def binds(self, cycle: "Cycle") -> bool:
        """If no plugin does, Reserve, PreBind and Bind are skipped in this cycle, and replicas are placed in bulk."""
        return True

    def pods_seen(self, cycle: "Cycle") -> int | None:
        """A number that grows whenever a pod is placed that bears on its answers in this cycle, or None if none can.

        While it stays the same, the cycle can be used again after pods of other templates.
        """
        return cycle.cluster.version

    def pre_filter(self, cycle: "Cycle") -> Rejection | Filter | None:
        """A Rejection ends the cycle for all nodes. A Filter narrows them ahead of every other filter."""
        return None

    def filter(self, cycle: "Cycle") -> Filter | None:
        """None passes every node, for this pod and its replicas."""
        return None

    def post_filter(self, cycle: "Cycle") -> Nomination | Retry | Rejection | None:
        """No node passed. Make room, or say why not. A rejection that is not resolvable is the last word."""
        return None

    def score(self, cycle: "Cycle") -> Scorer | int | None:
        """A number is every node's score. None skips, for this pod and its replicas."""
        return None

    def reserve(self, cycle: "Cycle", binding: Binding) -> Rejection | None:
        """Choose what the pod gets on its node, and record that in the binding."""
        return None

    def unreserve(self, cycle: "Cycle", binding: Binding) -> None:
        """The placement fell through. Take back what `reserve` recorded."""

    def pre_bind(self, cycle: "Cycle", binding: Binding) -> Rejection | None:
        """Add the annotations, labels and objects that the real plugin would write."""
        return None

    def bind(self, cycle: "Cycle", binding: Binding) -> bool:
        """The last look at a binding. True keeps it from later plugins. The framework then applies it."""
        return False
