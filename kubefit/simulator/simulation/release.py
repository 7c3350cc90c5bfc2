"""The apps as Helm or Argo CD would install them: some hooks, then the release, and then other hooks."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_spec import PodManifest
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import shown
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.catalog.objects import view_of
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.controllers import controller_for
from kubefit.simulator.controllers.controller import BarePodController, Controller, ReconcileMode
from kubefit.simulator.manifests import Manifest, describe
from kubefit.simulator.manifests.hooks import Hook, hook_of, wave_of
from kubefit.simulator.operators.registry import Kinds
from kubefit.simulator.schema.request import WhatIfRequest
from kubefit.simulator.simulation.application import Application
from kubefit.simulator.simulation.result import WorkloadResult
from kubefit.simulator.snapshot import Snapshot

_KINDS_THAT_END = ("Job", "Pod")


class _PodHook(NamedTuple):
    """A hook that makes pods."""

    hook: Hook
    manifest: Manifest

    @property
    def ends(self) -> bool:
        """Whether the tool waits for its pods to finish."""
        return self.manifest["kind"] in _KINDS_THAT_END

    @property
    def stays(self) -> bool:
        return not self.ends and not self.hook.deleted_on_success


class _Step(NamedTuple):
    """The hooks that start together."""

    apps: Application
    ending: list[ObjectRef]
    """Those that are over before the next step."""
    temporary: list[ObjectRef]
    """Those that are deleted after the last step."""


class Release(Application):
    """The apps without the hooks that make pods. Those are kept apart, and `roll_out` runs them in their turn."""

    def __init__(
        self,
        manifests: list[Manifest],
        namespace: str,
        snapshot: Snapshot,
        kinds: Kinds,
        *,
        installs: bool,
        patches: bool,
        real_cluster: bool,
        what_if: WhatIfRequest | None = None,
    ) -> None:
        """`installs` is False for a question about apps that are installed already, in which no hook runs."""
        plain = [manifest for manifest in manifests if not hook_of(manifest)]
        has_hooks = len(plain) < len(manifests)
        waves = [wave_of(manifest) for manifest in plain if _makes_pods(manifest)] if has_hooks else []
        first_wave = min(waves, default=0)
        own, pod_hooks, notices = [], [], []
        for manifest in manifests:
            hook = hook_of(manifest, first_wave) if has_hooks and (installs or waves) else None
            runs = hook is not None and (hook.before or hook.after)
            if hook is None or (runs and not _makes_pods(manifest)):
                own.append(manifest)
            elif not runs:
                notices.append(_notice(manifest, namespace, hook, "which an install or upgrade does not run"))
            elif installs:
                pod_hooks.append(_PodHook(hook, manifest))
            elif _PodHook(hook, manifest).stays:
                own.append(manifest)
            else:
                notices.append(_notice(manifest, namespace, hook, "whose pods do not stay"))
        super().__init__(own, namespace, snapshot, kinds, patches=patches, real_cluster=real_cluster, what_if=what_if)
        self._has_hooks = installs and len(own) < len(manifests)
        self._before = list(
            _steps([entry for entry in pod_hooks if entry.hook.before], namespace, snapshot, kinds, real_cluster)
        )
        self._after = list(
            _steps([entry for entry in pod_hooks if entry.hook.after], namespace, snapshot, kinds, real_cluster)
        )
        self.hooks = [step.apps for step in (*self._before, *self._after)]
        self.warnings += notices + [notice for apps in self.hooks for notice in apps.warnings]
        self.unmodelled += [notice for apps in self.hooks for notice in apps.unmodelled]

    def require_something(self) -> None:
        if not self._has_hooks:
            super().require_something()

    def sample_pods(self, objects: ObjectStore) -> list[Pod]:
        return super().sample_pods(objects) + [pod for apps in self.hooks for pod in apps.sample_pods(objects)]

    def roll_out(
        self, plane: ControlPlane, only: ObjectRef | None = None, *, restart: bool = False
    ) -> list[WorkloadResult]:
        """Run the hooks and the controllers, or only those of one workload. The other objects are stored already."""
        results = _run_hooks(self._before, plane, only)
        results += _run(self.begin(plane, only, restart=restart), plane)
        results += _run_hooks(self._after, plane, only)
        if self.what_if:  # The cluster's own workloads are placed before the apps, and listed after them.
            results.sort(key=lambda result: result.ref not in self._by_ref and self.what_if.touches(result.ref))
        # A hook may run both before and after. Its worse run is the one reported.
        worst: dict[ObjectRef, WorkloadResult] = {}
        for result in results:
            if result.ref not in worst or result.missing > worst[result.ref].missing:
                worst[result.ref] = result
        return list(worst.values())


def _makes_pods(manifest: Manifest) -> bool:
    view = view_of(manifest)
    return view is not None and issubclass(view, Workload | PodManifest)


def _notice(manifest: Manifest, namespace: str, hook: Hook, why: str) -> Notice:
    view = view_of(manifest)
    if view and view.namespaced and not manifest["metadata"].get("namespace"):
        manifest = manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}
    message = f'It is left out: it is a "{shown(hook.events)}" hook, {why}.'
    return Notice(describe(manifest).replace(" ", "/", 1), message)


def _steps(
    hooks: list[_PodHook], namespace: str, snapshot: Snapshot, kinds: Kinds, real_cluster: bool
) -> Iterator[_Step]:
    in_order = sorted(hooks, key=lambda entry: (entry.hook.weight, entry.manifest["metadata"].get("name") or ""))
    for _, group in groupby(in_order, lambda entry: (entry.hook.weight, entry.hook.runs_alone and id(entry))):
        together = [_named(entry, hooks) for entry in group]
        refs = [(entry, _ref(entry.manifest, namespace)) for entry in together]
        yield _Step(
            Application([entry.manifest for entry in together], namespace, snapshot, kinds, real_cluster=real_cluster),
            ending=[ref for entry, ref in refs if entry.ends],
            temporary=[ref for entry, ref in refs if not entry.ends and not entry.stays],
        )


def _named(entry: _PodHook, hooks: list[_PodHook]) -> _PodHook:
    """Return the hook with a name of its own, where it has only `generateName`."""
    metadata = entry.manifest["metadata"]
    if metadata.get("name"):
        return entry
    number = next(index for index, other in enumerate(hooks) if other is entry)
    name = f"{metadata['generateName']}{number}"
    return entry._replace(manifest=entry.manifest | {"metadata": metadata | {"name": name}})


def _ref(manifest: Manifest, namespace: str) -> ObjectRef:
    return ObjectRef(manifest["kind"], manifest["metadata"].get("namespace") or namespace, manifest["metadata"]["name"])


def _new_controller(server: ApiServer, hook: Workload | Pod) -> Controller:
    if isinstance(hook, Pod):
        return BarePodController(server, hook, admitted=False)
    return controller_for(server, hook, ReconcileMode.SCALE)


def _run(controllers: list[Controller], plane: ControlPlane) -> list[WorkloadResult]:
    plane.run(controllers)
    for controller in controllers:
        # A pod of its own is an object among the apps, and nothing tries to create it again.
        if controller.ref in plane.server.refused and controller.ref.kind == "Pod" and not controller.counted():
            plane.history.refusals[controller.ref] = plane.server.refused[controller.ref].message
    return [WorkloadResult.of(controller, plane) for controller in controllers]


def _run_hooks(steps: list[_Step], plane: ControlPlane, only: ObjectRef | None) -> list[WorkloadResult]:
    results, rules_of_release = [], plane.server.pod_rules
    steps = [step for step in steps if only is None or only in step.apps.catalog.entries]
    for step in steps:
        # A hook is deleted and created again, so it is never an update of a live object.
        _delete(plane.server, list(step.apps.catalog.entries))
        plane.apply(step.apps.objects, step.apps.submissions)
        controllers = [_new_controller(plane.server, hook) for hook in step.apps.wanted if only in (None, hook.ref)]
        results += _run(controllers, plane)
        plane.server.pod_rules = rules_of_release
        _end(plane, step.ending)
    _end(plane, [ref for step in steps for ref in step.temporary])
    return results


def _end(plane: ControlPlane, hooks: list[ObjectRef]) -> None:
    for ref in hooks:
        plane.history.warn(ref, "It is a hook, so its pods must fit while it runs, and hold no room afterwards.")
    if hooks:
        _delete(plane.server, hooks)
        plane.run([])  # The pods that a hook preempted may have their room back.


def _delete(server: ApiServer, hooks: list[ObjectRef]) -> None:
    for ref in hooks:
        for pod in list(server.pods_of(ref).values()):
            server.delete(pod)
