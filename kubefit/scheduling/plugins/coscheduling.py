"""The gang plugins. A profile only says here that it runs them, and simulator/gangs/ has their rules."""

from collections.abc import Sequence

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cycle, Plugin
from kubefit.scheduling.framework.devices import Detection
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.objects.gangs import CoschedulingGroup, KoordinatorGroup
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.queueing import PrioritySort

SCHEDULER = "scheduler-plugins-scheduler"
"""The name under which the chart of scheduler-plugins installs its scheduler."""


class Coscheduling(PrioritySort, Detection):
    """The plugin of scheduler-plugins, or Koordinator's of the same name. Priority comes first in its queue too."""

    name = "Coscheduling"

    def pre_filter(self, cycle: Cycle) -> None:
        """Pass every pod. This puts the plugin in a profile that leaves the queue's order to another."""

    @classmethod
    def is_expected(cls, cluster: Cluster, pods: Sequence[Pod]) -> bool:
        has_groups = cluster.objects.has(CoschedulingGroup) or cluster.objects.has(KoordinatorGroup)
        return has_groups or any(pod.template.spec.scheduler_name == SCHEDULER for pod in pods)


class GangScheduling(Plugin):
    """Kubernetes' own plugin, so that a configuration can name it. The feature gates decide whether it acts."""

    name = "GangScheduling"
    sizing = Sizing.NOWHERE
