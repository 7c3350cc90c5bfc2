"""Reads and checks the parts of a request that every kind of question has."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Generic, TypeVar

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.notices import Notice, how_to_fetch
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import CSINode
from kubefit.scheduling.objects.workloads import DaemonSet, Workload
from kubefit.scheduling.plugins.gpu_policies.fgd import Fgd
from kubefit.scheduling.plugins.gpu_policies.fragmentation import TypicalPods
from kubefit.scheduling.plugins.presets import default_profiles_with, profiles_for, turned_on_with
from kubefit.scheduling.text import listed
from kubefit.scheduling.versions import DEFAULT_VERSION, KubernetesVersion
from kubefit.simulator.caching import cached_property
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.control_plane import ControlPlane, Progress, Settings
from kubefit.simulator.controllers.autoscalers import autoscalers_in
from kubefit.simulator.devices import node_group_notices, plugins_wanted_by
from kubefit.simulator.instance_types.prices import PriceList
from kubefit.simulator.node_groups import add_objects, check_node_count, objects_of
from kubefit.simulator.node_groups.assumed import assumed_objects
from kubefit.simulator.node_groups.expansion import NodeGroups, providers_in
from kubefit.simulator.node_groups.pools import PoolObjects, catalog_of_pools
from kubefit.simulator.node_groups.selections import Selections
from kubefit.simulator.schema.questions import QUESTIONS, PredictionRequest, ScalingRequest
from kubefit.simulator.schema.request import Request, SchedulerChoice
from kubefit.simulator.simulation.application import check_pod_count
from kubefit.simulator.simulation.release import Release
from kubefit.simulator.simulation.request import read_scheduler
from kubefit.simulator.simulation.typical_pods import typical_pods
from kubefit.simulator.simulation.version import choose_version, stated_version
from kubefit.simulator.snapshot import Snapshot

R = TypeVar("R", bound=Request, covariant=True)


class SimulationContext(Generic[R]):
    """A request that has been read and checked, with its cluster, apps, node groups and scheduler."""

    def __init__(self, request: R, base: Snapshot | None, *, as_autoscaled: bool = False) -> None:
        """`as_autoscaled` keeps a prediction without node groups to the pools that may grow by themselves."""
        self.request, self.spec = request, QUESTIONS[request.kind]
        base = base or Snapshot(Catalog())
        self.kinds = kinds = base.kinds.with_requested(request.workload_kinds)
        self.given_snapshot = snapshot = base.overlaid(request.snapshot)
        uses_own_pools = isinstance(request, PredictionRequest) and not request.node_groups
        pools = PoolObjects(snapshot.catalog, catalog_of_pools(request.apps)) if uses_own_pools else None
        providers = [*dict.fromkeys(pools.providers)] if pools else providers_in(request.node_groups)
        assumed, self._assumptions = assumed_objects(providers, snapshot.catalog, request.apps)
        snapshot = snapshot.overlaid(assumed).described_by(kinds)
        self.kubernetes, self._version_notices = choose_version(request, snapshot)
        snapshot = snapshot.under(self.kubernetes)
        self.apps = Release(
            request.apps,
            request.namespace,
            snapshot,
            kinds,
            installs=self.spec.installs_apps,
            patches=isinstance(request, ScalingRequest) and bool(request.workloads or not self.spec.installs_apps),
            what_if=request.what_if,
            real_cluster=any(node.metadata.is_live for node in snapshot.nodes.values()),
        )
        self.snapshot = self.apps.custom.snapshot
        self.prices = PriceList(request.prices, request.currency)
        stated = stated_version(request, snapshot)
        may_place_any = any(getattr(request, field, None) for field in ("what_if", "workloads", "survive"))
        may_place_any |= self.spec.moves_pods and self.spec.chooses_node_counts
        selections = partial(_selections, self.snapshot, self.apps, may_place_any=may_place_any)
        self.node_groups = NodeGroups(self.snapshot.catalog, self.prices, selections, stated.number if stated else None)
        self.node_groups.add(request.node_groups, may_choose=self.spec.chooses_node_counts)
        if pools:
            # Beside Karpenter, the other pools are usually fixed ones that run Karpenter itself.
            has_other_autoscaler = any("cluster-autoscaler" in ref.name for ref in snapshot.owners.workloads)
            only_node_pools = as_autoscaled and bool(pools.node_pools) and not has_other_autoscaler
            self.node_groups.add_own_pools(pools, only_node_pools=only_node_pools)
        self.groups = self.node_groups.sources
        """The sources of new nodes by name, with one for each type of a pattern."""
        unstated = 0 if self.spec.chooses_node_counts else 1
        counts = {name: source.group.count for name, source in self.groups.items()}
        self.counts = {name: unstated if count is None else count for name, count in counts.items()}
        """By group, the nodes that the request itself adds."""
        check_node_count(len(self.snapshot.nodes) + sum(self.counts.values()))
        check_pod_count(self.snapshot.replicas, list(self.snapshot.owners.workloads.values()))
        if request.what_if:
            self.apps.what_if.check()
        self._chosen = None if request.scheduler is None else read_profiles(request.scheduler, self.kubernetes)
        self._wanted_by_apps = plugins_wanted_by(self.apps.sample_pods(self._objects()), self.apps.as_cluster)

    @cached_property
    def wanted_plugins(self) -> dict[str, Notice]:
        """Return the device plugins that the input calls for."""
        if not self.groups:
            return self.snapshot.wanted_plugins | self._wanted_by_apps
        return plugins_wanted_by((), self.model_nodes) | self.snapshot.wanted_plugins | self._wanted_by_apps

    @cached_property
    def profiles(self) -> Profiles:
        return self._chosen or default_profiles_with(self.wanted_plugins, self.kubernetes)

    @property
    def pool_notices(self) -> list[Notice]:
        return [notice for pool in self.node_groups.pools for notice in pool.notices]

    def load(self) -> None:
        """Build the cluster now, so that `timings` can tell loading from scheduling."""
        _ = self.snapshot.state, self.profiles

    def settled(
        self,
        seed: int,
        progress: Progress | None = None,
        *,
        counts: Mapping[str, int] | None = None,
        profiles: Profiles | None = None,
    ) -> ControlPlane:
        """Return a settled control plane on a fresh copy of the cluster, with the node groups added."""
        request = self.request
        explain = request.explain if isinstance(request.explain, bool) else frozenset(request.explain)
        settings = Settings(profiles or self.profiles, seed, request.order, request.tie_break == "fixed", explain)
        plane = ControlPlane(self.snapshot, settings, progress)
        counts = self.counts if counts is None else counts
        plane.register(objects_of({source: counts.get(name, 0) for name, source in self.groups.items()}))
        if any(Fgd.name in profile.plugins for profile in settings.profiles.by_name.values()):
            plane.register([self._typical_pods])
        plane.settle()
        return plane

    def warnings(self, profiles: Profiles) -> list[Notice]:
        """Return the warnings that follow from the input alone."""
        notices = [*self.snapshot.notices, *self._assumptions, *self.apps.warnings, *self.node_groups.warnings]
        notices += [notice for notice in (*self._version_notices, *self.apps.what_if.notices) if not notice.unmodelled]
        notices += [notice for source in self.groups.values() for notice in source.warnings]
        notices += [notice for notice in self.pool_notices if not notice.unmodelled]
        notices += self._warnings_about_new_nodes()
        notices += self._warnings_about_peaks() if self.spec.chooses_node_counts else ()
        if self._chosen is None and profiles is self.profiles:
            reasons: dict[str, Notice] = {}
            for name, why in sorted(self.wanted_plugins.items(), key=lambda item: item[1].about == "snapshot"):
                reasons.setdefault(turned_on_with(name), why)
            notices += [
                Notice(why.about, f"{why.message}, so {what} is turned on. Give `scheduler` to choose yourself.")
                for what, why in reasons.items()
            ]
        running = _plugins_of(profiles)
        notices += [notice for notice in self.snapshot.plugin_notices(running) if not notice.unmodelled]
        return notices + (node_group_notices(self.model_nodes, running) if self.groups else [])

    def unmodelled(self, profiles: Profiles) -> list[Notice]:
        """Return notices for what in the input could affect any question, and is not simulated."""
        plugins = [
            Notice(f"Plugin/{name}", f"The scheduler's plugin {name} is unknown here, so its rules are not applied.")
            for name in profiles.unknown_plugins
        ]
        extenders = [
            Notice(f"Extender/{url}", f"The scheduler's extender {url} is not called, so its rules are not applied.")
            for url in profiles.extenders
        ]
        unserved = [notice for notice in self.snapshot.plugin_notices(_plugins_of(profiles)) if notice.unmodelled]
        assumed = [notice for notice in (*self._version_notices, *self.apps.what_if.notices) if notice.unmodelled]
        assumed += [notice for notice in self.pool_notices if notice.unmodelled]
        return [*self.apps.unmodelled, *self.snapshot.unmodelled, *assumed, *plugins, *extenders, *unserved]

    def _warnings_about_peaks(self) -> Iterator[Notice]:
        """Yield a warning for each autoscaler of the apps, since nodes that are bought should hold its peak too."""
        given, what_if = {item.ref for item in self.apps.objects}, self.apps.what_if
        for target, autoscaler in () if what_if.asked.autoscalers else autoscalers_in(self._objects()).items():
            least, most = autoscaler.bounds
            is_given = not given.isdisjoint((target, autoscaler.ref)) and target not in what_if.replicas.named.workloads
            if most and most > least and is_given:
                message = f"It may scale {target.key} to {most} replicas. That maximum is not counted."
                yield Notice(autoscaler.ref, f"{message} To plan for it, set `whatIf` to autoscalers=max.")

    def _warnings_about_new_nodes(self) -> Iterator[Notice]:
        snapshot = self.snapshot
        given = {applied.ref for applied in self.apps.objects}
        missing = [ref.key for ref in snapshot.missing_daemon_sets if ref not in given]
        not_copies = any(not source.is_a_copy for source in self.groups.values())
        if missing and (not_copies or any(node.group for node in snapshot.nodes.values())):
            message = f"The snapshot has pods of DaemonSets that it lacks ({listed(missing)}), so added nodes get none"
            yield Notice("snapshot", f"{message} unless they are copies of a node. {how_to_fetch('daemonsets -A')}")
        unlimited = [name for name, source in self.groups.items() if not source.has_csi_node]
        drivers = (driver for csi_node in snapshot.objects.all(CSINode) for driver in csi_node.spec.drivers)
        if unlimited and any(driver.allocatable.count is not None for driver in drivers):
            message = (
                f"The cluster's nodes have attach limits, and those of {listed(unlimited)} have none. "
                "Use `like`, or a `template` with a CSINode."
            )
            yield Notice("nodeGroups", message)

    @cached_property
    def model_nodes(self) -> Cluster:
        """Return a cluster with one node of each group."""
        models = Cluster(kubernetes=self.kubernetes)
        add_objects(models, objects_of(dict.fromkeys(self.groups.values(), 1)))
        return models

    @cached_property
    def _typical_pods(self) -> TypicalPods:
        return typical_pods(self.snapshot, self.apps.wanted, self._objects())

    def _objects(self) -> ObjectStore:
        objects = self.snapshot.objects.fork()
        for item in self.apps.objects:
            if not isinstance(item, Workload):
                objects.put(item)
        return objects


def _selections(snapshot: Snapshot, apps: Release, *, may_place_any: bool) -> Selections:
    """`may_place_any` is for a question that scales or moves the cluster's own workloads."""
    workloads = (own for own in apps.wanted if isinstance(own, Workload) and not isinstance(own, DaemonSet))
    pods = (*apps.wanted, *snapshot.catalog.all(Pod))
    waiting = {pod.template for pod in pods if isinstance(pod, Pod) and not pod.node and not pod.only_node}
    to_place = [*(own.spec.template.spec for own in workloads), *(template.spec for template in waiting)]
    others = (*apps.catalog.all(DaemonSet), *snapshot.owners.workloads.values())
    running = (own for own in others if may_place_any and not isinstance(own, DaemonSet) and own.spec.replicas != 0)
    specs = (own.spec.template.spec for own in others)
    return Selections(to_place, specs, (own.spec.template.spec for own in running))


def _plugins_of(profiles: Profiles) -> frozenset[str]:
    return frozenset(name for profile in profiles.by_name.values() for name in profile.plugins)


def read_profiles(choice: SchedulerChoice, kubernetes: KubernetesVersion = DEFAULT_VERSION) -> Profiles:
    return profiles_for(read_scheduler(choice), kubernetes)
