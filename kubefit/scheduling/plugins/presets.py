"""Schedulers that a request can name instead of writing out their configuration."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.framework.configuration import read_profiles
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.pod_spec import DEFAULT_SCHEDULER
from kubefit.scheduling.plugins import coscheduling
from kubefit.scheduling.plugins.gpu_policies import POLICIES
from kubefit.scheduling.plugins.registry import all_plugins, default_profile
from kubefit.scheduling.versions import DEFAULT_VERSION, KubernetesVersion


class Preset(NamedTuple):
    """A named scheduler, given as its additions to the default profile."""

    plugins: Mapping[str, int] = {}
    """The weights of the added plugins by name, in order."""
    args: Mapping[str, Mapping[str, Any]] = {}
    scheduler_names: tuple[str, ...] = ()
    """What pods call this scheduler, beside the default name."""
    inseparable: bool = False
    """Whether a need for one of its plugins turns on all of them."""
    companions: tuple[str, ...] = ()
    """The plugins that it also runs, and that are no sign of it, since other schedulers have them too."""
    sole_score: str = ""
    """The one plugin that scores, where all others are only to filter."""


PRESETS = {
    "default": Preset(),
    "binpack": Preset(args={"NodeResourcesFit": {"scoringStrategy": {"type": "MostAllocated"}}}),
    "koordinator": Preset(
        {"NodeNUMAResource": 1, "DeviceShare": 1, "Reservation": 5000},
        scheduler_names=("koord-scheduler",),
        inseparable=True,
        companions=("Coscheduling",),
    ),
    "coscheduling": Preset({"Coscheduling": 1}, scheduler_names=(coscheduling.SCHEDULER,)),
    "open-simulator": Preset({"Open-Local": 1, "Open-Gpu-Share": 1, "Simon": 1}),
    "orin": Preset({"OrinBoard": 1}),
    **{policy.name: Preset({"Open-Gpu-Share": 1}, sole_score=policy.name) for policy in POLICIES},
}


def profiles_for(scheduler: str | Mapping[str, Any], kubernetes: KubernetesVersion = DEFAULT_VERSION) -> Profiles:
    """Return the profiles for a preset's name or a KubeSchedulerConfiguration."""
    if not isinstance(scheduler, str):
        return read_profiles(scheduler, default_profile(kubernetes), all_plugins().get, kubernetes)
    if scheduler not in PRESETS:
        problem = f'"{scheduler[:60]}" is not a preset ({", ".join(PRESETS)}).{did_you_mean(scheduler, PRESETS)}'
        raise InputError(problem, field="scheduler")
    return _profiles_of(PRESETS[scheduler], kubernetes)


def default_profiles_with(needed: Iterable[str], kubernetes: KubernetesVersion = DEFAULT_VERSION) -> Profiles:
    """Return the default profile with these plugins turned on, as their presets have them."""
    names = set(needed)
    plugins: dict[str, int] = {}
    scheduler_names: list[str] = []
    for preset in PRESETS.values():
        if names & preset.plugins.keys():
            plugins |= {name: weight for name, weight in preset.plugins.items() if preset.inseparable or name in names}
            plugins |= dict.fromkeys(preset.companions, 1)
            scheduler_names += preset.scheduler_names
    plugins |= dict.fromkeys(sorted(names - plugins.keys()), 1)
    return _profiles_of(Preset(plugins, scheduler_names=tuple(scheduler_names)), kubernetes)


def turned_on_with(plugin: str) -> str:
    """Return, in words, what `default_profiles_with` turns on for this plugin."""
    for name, preset in PRESETS.items():
        if preset.inseparable and plugin in preset.plugins:
            return f"the preset {name} ({', '.join(preset.plugins)})"
    return plugin


def _profiles_of(preset: Preset, kubernetes: KubernetesVersion) -> Profiles:
    enabled = [{"name": name, "weight": weight} for name, weight in preset.plugins.items()]
    enabled += [{"name": name} for name in preset.companions]
    score = {"disabled": [{"name": "*"}], "enabled": [{"name": preset.sole_score}]} if preset.sole_score else {}
    profile = {
        "plugins": {"multiPoint": {"enabled": enabled}, "score": score},
        "pluginConfig": [{"name": name, "args": args} for name, args in preset.args.items()],
    }
    names = (DEFAULT_SCHEDULER, *preset.scheduler_names)
    return profiles_for({"profiles": [profile | {"schedulerName": name} for name in names]}, kubernetes)
