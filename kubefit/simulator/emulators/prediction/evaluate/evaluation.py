"""Holds the outcome of simulating one plan."""

from dataclasses import dataclass, field
from fractions import Fraction

from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane.node_loss import Loss
from kubefit.simulator.emulators.prediction.evaluate.spares import Spares
from kubefit.simulator.emulators.prediction.plans import Counts
from kubefit.simulator.simulation.result import Result


@dataclass
class Unmet:
    """A set of similar pods that have no node, and so keep a plan from holding."""

    name: str
    """The name of the first pod or, if that was never created, of its workload."""
    count: int
    failure: Failure | None
    pod: Pod | None
    """The pod to find a node for, or None if it was never created."""

    @property
    def placeable(self) -> Pod | None:
        """Return the pod, unless it is tied to one node or never reaches the filters."""
        helpless = self.pod is None or self.pod.only_node or (self.failure and not self.failure.nodes_could_help)
        return None if helpless else self.pod


@dataclass
class PlanEvaluation:
    """The outcome of simulating one plan."""

    counts: Counts
    result: Result
    spares: Spares
    """The next nodes of each group, on the cluster in which `unmet` arose."""
    unmet: list[Unmet] = field(default_factory=list)
    overused: dict[str, Fraction] = field(default_factory=dict)
    """By resource, how much more is requested than `maxUtilization` allows."""
    lost: str | None = None
    """The node or zone whose loss the plan does not survive."""
    loss: Loss | None = None
    excused: dict[str, None] = field(default_factory=dict)
    """The pods that some loss leaves without a node, as `mayLose` allows."""
    staying: list[str] = field(default_factory=list)
    """The pods that tolerate an unreachable node for ever."""
    assumptions: dict[Notice, None] = field(default_factory=dict)

    @property
    def holds(self) -> bool:
        return not self.unmet and not self.overused and not self.result.plane.history.refusals

    @property
    def obscurity(self) -> tuple[bool, bool]:
        """Return a sort key for failed runs. One that places every pod explains most, and one with no nodes least."""
        return not self.result.plane.cluster.node_count, bool(self.unmet) and not self.lost
