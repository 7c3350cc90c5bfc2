"""Reads a KubeSchedulerConfiguration into profiles, merging it with the defaults by upstream's rules."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.framework.plugin import NoArgs, Plugin
from kubefit.scheduling.framework.profile import METHOD_OF_POINT, Profile, Profiles, overrides
from kubefit.scheduling.objects.base import Strict, View
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.pod_spec import DEFAULT_SCHEDULER
from kubefit.scheduling.versions import DEFAULT_VERSION, RELEASES, KubernetesVersion, releases_up_to

_OBJECT = "scheduler"
_POINTS = (*METHOD_OF_POINT, "multiPoint", "preScore", "permit", "postBind")
_MAX_TOTAL_WEIGHT = 20_000_000  # so that a node's total score fits 32 bits

FindPlugin = Callable[[str], type[Plugin] | None]


class Entry(Strict, frozen=True):
    """A plugin's name and weight in an `enabled` or `disabled` list."""

    name: str
    weight: Annotated[int, msgspec.Meta(ge=0)] = 0


class PluginSet(Strict, frozen=True):
    """The plugins that a profile enables and disables at one extension point."""

    enabled: tuple[Entry, ...] = ()
    disabled: tuple[Entry, ...] = ()

    def disables(self, name: str) -> bool:
        return any(entry.name in (name, "*") for entry in self.disabled)


class PluginConfig(Strict, frozen=True):
    """An entry of a profile's `pluginConfig`."""

    name: str
    args: dict[str, Any] = {}


class ProfileConfig(Strict, frozen=True):
    """An entry of a KubeSchedulerConfiguration's `profiles`."""

    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: dict[str, PluginSet] = {}
    plugin_config: tuple[PluginConfig, ...] = ()
    percentage_of_nodes_to_score: int | None = None


class Extender(View, frozen=True):
    """A scheduler extender, of which only the URL is read."""

    url_prefix: str = ""


class SchedulerConfig(Strict, frozen=True):
    """A KubeSchedulerConfiguration."""

    api_version: str = ""
    kind: str = "KubeSchedulerConfiguration"
    profiles: tuple[ProfileConfig, ...] = ()
    extenders: tuple[Extender, ...] = ()
    # These say how the process runs, not what it decides.
    percentage_of_nodes_to_score: Any = None
    parallelism: Any = None
    leader_election: Any = None
    client_connection: Any = None
    enable_profiling: Any = None
    enable_contention_profiling: Any = None
    health_bind_address: Any = msgspec.field(default=None, name="healthzBindAddress")
    metrics_bind_address: Any = None
    pod_initial_backoff_seconds: Any = None
    pod_max_backoff_seconds: Any = None
    delay_cache_until_active: Any = None


def read_profiles(
    data: Mapping[str, Any],
    defaults: Sequence[Entry],
    find: FindPlugin,
    kubernetes: KubernetesVersion = DEFAULT_VERSION,
) -> Profiles:
    config = decode(data, SchedulerConfig, object=_OBJECT)
    if config.kind != "KubeSchedulerConfiguration":
        raise InputError(f'must be KubeSchedulerConfiguration, not "{config.kind}".', object=_OBJECT, field="kind")
    profiles: dict[str, Profile] = {}
    unknown: dict[str, None] = {}
    for index, written in enumerate(config.profiles or (ProfileConfig(),)):
        reader = _ProfileReader(written, f"profiles[{index}]", defaults, find, kubernetes)
        if written.scheduler_name in profiles:
            raise reader.error(f'"{written.scheduler_name}" names two profiles.', "schedulerName")
        profiles[written.scheduler_name] = reader.profile()
        unknown |= reader.unknown
    extenders = tuple(
        without_login(extender.url_prefix) or str(index) for index, extender in enumerate(config.extenders)
    )
    return Profiles(profiles, tuple(unknown), extenders)


def without_login(url: str) -> str:
    """Return an extender's URL without a user, password or query, which reports and stored requests must not hold."""
    return re.sub(r"^(\w+://)?.*@|[?#].*", r"\1", url, flags=re.DOTALL)


class _ProfileReader:
    def __init__(
        self,
        config: ProfileConfig,
        field: str,
        defaults: Sequence[Entry],
        find: FindPlugin,
        kubernetes: KubernetesVersion,
    ) -> None:
        self.unknown: dict[str, None] = {}
        self._config, self._field, self._find, self._kubernetes = config, field, find, kubernetes
        self._multi_point = _merged(defaults, self._set("multiPoint"))
        self._instances: dict[str, Plugin] = {}

    def error(self, problem: str, field: str) -> InputError:
        return InputError(problem, object=_OBJECT, field=f"{self._field}.{field}")

    def profile(self) -> Profile:
        for point, plugins in self._config.plugins.items():
            self._check_point(point)
            self.unknown |= {entry.name: None for entry in plugins.enabled if not self._find(entry.name)}
        at = {point: self._plugins_at(point) for point in METHOD_OF_POINT}
        weights = {entry.name: entry.weight or 1 for entry in (*self._multi_point, *self._set("score").enabled)}
        if sum(weights.values()) > _MAX_TOTAL_WEIGHT:
            raise self.error(f"the weights add up to more than {_MAX_TOTAL_WEIGHT:,}.", "plugins")
        return Profile(self._config.scheduler_name, at, weights, self._kubernetes)

    def _check_point(self, point: str) -> None:
        if point in _POINTS:
            return
        since = next((name for name, release in RELEASES.items() if point in release.extension_points), None)
        if since is None:
            raise self.error(f'"{point}" is not an extension point.{did_you_mean(point, _POINTS)}', "plugins")
        if since not in releases_up_to(self._kubernetes.name):
            problem = (
                f'"{point}" is not an extension point before Kubernetes {since}, and this is {self._kubernetes.name}.'
            )
            raise self.error(f"{problem} Set kubernetesVersion if the cluster is newer.", "plugins")

    def _set(self, point: str) -> PluginSet:
        return self._config.plugins.get(point, PluginSet())

    def _plugins_at(self, point: str) -> tuple[Plugin, ...]:
        """Return the point's plugins: first those that it and multiPoint both name, then multiPoint's, then its own."""
        own = self._set(point)
        named = [entry.name for entry in own.enabled]
        shared = [entry.name for entry in self._multi_point if not own.disables(entry.name)]
        names = dict.fromkeys([*(name for name in named if name in shared), *shared, *named])
        kinds = filter(None, map(self._find, names))
        return tuple(self._instance(kind) for kind in kinds if overrides(kind, METHOD_OF_POINT[point]))

    def _instance(self, kind: type[Plugin]) -> Plugin:
        if kind.name not in self._instances:
            configs = enumerate(self._config.plugin_config)
            index, written = next(((i, config.args) for i, config in configs if config.name == kind.name), (0, {}))
            args = {key: value for key, value in written.items() if key not in ("apiVersion", "kind")}
            field = f"{self._field}.pluginConfig[{index}].args"
            self._instances[kind.name] = kind(
                NoArgs() if kind.Args is NoArgs else decode(args, kind.Args, object=_OBJECT, field=field)
            )
            self._instances[kind.name].kubernetes = self._kubernetes
        return self._instances[kind.name]


def _merged(defaults: Sequence[Entry], custom: PluginSet) -> list[Entry]:
    """Merge `custom` into the defaults. A default that is enabled again keeps its place and takes the new weight."""
    kept = {entry.name: entry for entry in defaults if not custom.disables(entry.name)}
    return list((kept | {entry.name: entry for entry in custom.enabled}).values())
