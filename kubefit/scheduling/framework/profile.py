"""A profile: which plugins run at each extension point, in what order, and with what weight."""

from dataclasses import dataclass, field
from functools import cached_property

from kubefit.scheduling.framework.plugin import Plugin, Sizing
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_spec import DEFAULT_SCHEDULER
from kubefit.scheduling.versions import DEFAULT_VERSION, KubernetesVersion

METHOD_OF_POINT = {
    "preEnqueue": "pre_enqueue",
    "queueSort": "sort_key",
    "preFilter": "pre_filter",
    "filter": "filter",
    "postFilter": "post_filter",
    "score": "score",
    "reserve": "reserve",
    "preBind": "pre_bind",
    "bind": "bind",
}


def overrides(plugin: type[Plugin], method: str) -> bool:
    return getattr(plugin, method) is not getattr(Plugin, method)


@dataclass(frozen=True, eq=False)
class Profile:
    """One scheduler profile, with its plugin instances and their score weights."""

    name: str
    at: dict[str, tuple[Plugin, ...]]
    """The plugins of each extension point, keyed by its name in a KubeSchedulerConfiguration."""
    weights: dict[str, int]
    kubernetes: KubernetesVersion = DEFAULT_VERSION
    _reduced: dict[tuple[Plugin, ...], dict[str, tuple[Plugin, ...]]] = field(default_factory=dict)

    def without(self, idle: tuple[Plugin, ...]) -> dict[str, tuple[Plugin, ...]]:
        """Return `at` without these plugins."""
        if idle not in self._reduced:
            self._reduced[idle] = {
                point: tuple(plugin for plugin in plugins if plugin not in idle) for point, plugins in self.at.items()
            }
        return self._reduced[idle]

    @cached_property
    def plugins(self) -> dict[str, Plugin]:
        return {plugin.name: plugin for plugins in self.at.values() for plugin in plugins}

    @cached_property
    def transformers(self) -> list[Plugin]:
        return [plugin for plugin in self.plugins.values() if overrides(type(plugin), "transform")]

    @cached_property
    def sized(self) -> list[Plugin] | None:
        """The plugins to ask again for a pod of another size, or None if that takes a new cycle."""
        sized = [plugin for plugin in self.plugins.values() if plugin.sizing is not Sizing.NOWHERE]
        return sized if all(plugin.sizing is Sizing.FILTER_AND_SCORE for plugin in sized) else None

    @cached_property
    def pod_readers(self) -> list[Plugin] | None:
        """The plugins to ask whether a cycle still holds after other pods were placed, or None if it never does."""
        readers = [plugin for plugin in self.plugins.values() if plugin.reads_bound_pods]
        can_tell = self.sized is not None and all(overrides(type(plugin), "pods_seen") for plugin in readers)
        return readers if can_tell else None

    @cached_property
    def binders(self) -> list[Plugin]:
        return list(dict.fromkeys(self.at["reserve"] + self.at["preBind"] + self.at["bind"]))

    @cached_property
    def conditional(self) -> list[Plugin]:
        """The plugins that apply to some cycles only."""
        return [plugin for plugin in self.plugins.values() if overrides(type(plugin), "applies")]


@dataclass(frozen=True, eq=False)
class Profiles:
    """All the profiles of one scheduler."""

    by_name: dict[str, Profile]
    unknown_plugins: tuple[str, ...] = ()
    extenders: tuple[str, ...] = ()

    @cached_property
    def default(self) -> Profile:
        return self.by_name.get(DEFAULT_SCHEDULER) or next(iter(self.by_name.values()))

    @property
    def kubernetes(self) -> KubernetesVersion:
        return self.default.kubernetes

    def knows(self, scheduler_name: str) -> bool:
        return (scheduler_name or DEFAULT_SCHEDULER) in self.by_name

    def of(self, pod: Pod) -> Profile:
        return self.by_name.get(pod.template.spec.scheduler_name, self.default)
