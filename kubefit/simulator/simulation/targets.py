"""Finds the workloads that a scaling question is about."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.autoscalers import Target
from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.kinds import WorkloadKind
from kubefit.simulator.operators.expansion import Expansion, ref_of
from kubefit.simulator.replica_template import sample_pod
from kubefit.simulator.schema.questions import ScalingRequest
from kubefit.simulator.schema.request import WorkloadChange
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.inference import inferred_workload


class Targets:
    """A lookup of the workloads and pods that a scaling request names, in its apps and its snapshot."""

    def __init__(self, context: SimulationContext[ScalingRequest], kinds: Iterable[WorkloadKind]) -> None:
        """Take the kinds of workload that the question can change as `kinds`."""
        self._context, self._snapshot = context, context.snapshot
        self._kinds = {kind.kind.lower(): kind.view for kind in kinds}
        self.written = {workload.ref: workload for workload in context.apps.wanted if isinstance(workload, Workload)}
        """The workloads among the apps."""
        self._custom = context.snapshot.custom | context.apps.custom.given

    def listed(self) -> Iterator[tuple[str, WorkloadChange]]:
        """Yield each entry of the request's `workloads` with its field path, and with its namespace filled in."""
        request = self._context.request
        seen = set()
        for index, given in enumerate(request.workloads):
            field, change = f"workloads[{index}]", replace(given, namespace=given.namespace or request.namespace)
            name = f"{change.namespace}/{change.name}"
            if (change.kind.lower(), name, change.pod_set) in seen:
                raise InputError(f"names {change.kind} {name} a second time.", object="request", field=field)
            seen.add((change.kind.lower(), name, change.pod_set))
            yield field, change

    def custom(self, kind: str, namespace: str, name: str, about: str, field: str) -> Expansion | None:
        """Return an object of a described kind, written as KIND or KIND.GROUP. Return None for any other kind."""
        kinds = [
            own
            for own in self._context.kinds.all()
            if kind.lower() in (own.kind.lower(), own.name.lower(), own.resource, own.short_name or own.resource)
        ]
        keys = [(own.group, ObjectRef(own.kind, namespace, name)) for own in kinds if own.pod_sets]
        found = next((self._custom[key] for key in keys if key in self._custom), None)
        if view := self._kinds.get(kind.lower()):  # A built-in kind comes before one that borrows its name.
            ref = ObjectRef(view.__name__, namespace, name)
            return None if ref in self.written or ref in self._snapshot.owners.workloads else found
        if keys and found is None:
            ref, uncounted = keys[0][1], self._context.apps.custom.uncounted
            notices = [notice for own in uncounted if own.owner.id in keys for notice in own.notices]
            if notices:
                problem = f"{ref.title} cannot be changed. {notices[0].message}"
            elif any(key in self._snapshot.catalog.custom for key in keys):
                problem = f"{ref.title} belongs to another object, or its pods cannot be told. Give it in the apps."
            else:
                names = (own.name for _, own in self._custom if own[:2] == ref[:2])
                hint = did_you_mean(name, names) or " If the snapshot has only its pods, give its manifest in the apps."
                problem = f"the cluster has no {ref.kind} {namespace[:63]}/{name[:253]}.{hint}"
            raise InputError(problem, object=about, field=field)
        return found

    def of_entry(self, change: WorkloadChange, field: str) -> Workload:
        if change.pod_set is not None:
            raise InputError("is only for custom kinds.", object="request", field=f"{field}.podSet")
        return self._find(change.kind, change.namespace or "", change.name, "request", field)

    def pod_of_entry(self, change: WorkloadChange, field: str) -> Pod:
        namespace = change.namespace or ""
        pod = self._snapshot.catalog.entries.get(ObjectRef("Pod", namespace, change.name))
        if not isinstance(pod, Pod):
            problem = f"the cluster has no running or pending Pod {namespace[:63]}/{change.name[:253]}."
            raise InputError(problem, object="request", field=field)
        return pod

    def of_autoscaler(self, autoscaler: ApiObject, target: Target, field: str) -> Workload:
        return self._find(target.kind, autoscaler.namespace, target.name, autoscaler.title, field)

    def pods(self, workload: Workload) -> list[Pod]:
        """Return the workload's pods in the snapshot."""
        return self._snapshot.membership.pods_of(workload)

    def exists(self, workload: Workload) -> bool:
        return workload.ref in self._snapshot.owners.workloads or bool(self.pods(workload))

    def require_in_cluster(self, workloads: Sequence[Workload]) -> None:
        """Raise InputError if none of the workloads is in the cluster, since a name or namespace is probably wrong."""
        if workloads and not any(map(self.exists, workloads)):
            first = as_reported(workloads[0].ref)
            hint = self._hint(*first) or " Ask `apps` about a new workload."
            raise InputError(f"is not in the cluster.{hint}", object=first.title)

    def _find(self, kind: str, namespace: str, name: str, about: str, field: str) -> Workload:
        view = self._kinds.get(kind.lower())
        if view is None:
            names = [known.__name__ for known in self._kinds.values()]
            hint = did_you_mean(kind, [*names, *(own.kind for own in self._context.kinds.all())])
            problem = f'the kind "{kind[:60]}" is not one of {", ".join(names)}, and has no description.{hint}'
            raise InputError(problem, object=about, field=field)
        ref = ObjectRef(view.__name__, namespace, name)
        found = self.written.get(ref) or self._snapshot.owners.workloads.get(ref)
        found = found or inferred_workload(self._snapshot, ref)
        if found is None:
            hint = self._hint(view.__name__, namespace, name)
            problem = f"the cluster has no {view.__name__} {namespace[:63]}/{name[:253]}.{hint}"
            raise InputError(problem, object=about, field=field)
        return found

    def _hint(self, kind: str, namespace: str, name: str) -> str:
        if (kind, namespace, name) in self._snapshot.catalog.entries:
            return f" It belongs to {'a Deployment' if kind == 'ReplicaSet' else 'another object'}, so name that."
        workloads = dict.fromkeys(map(as_reported, self._snapshot.owners.workloads))
        if namesake := next((workload for workload in workloads if workload.name == name), None):
            return f" There is a {namesake.title}."
        return did_you_mean(name, (workload.name for workload in workloads if workload.namespace == namespace))


def pod_sets_named(expansion: Expansion, name: str | None, field: str) -> list[Workload]:
    """Return the workloads of an object's pod set, or with no name those of all."""
    names = dict.fromkeys(pod_set.name for pod_set in expansion.owner.pod_sets)
    found = [own for own in expansion.workloads if name is None or ref_of(own).pod_set.name.lower() == name.lower()]
    if not found:
        problem = f'{expansion.owner.ref.title} has no pod set "{shown(name or "")}", only {listed(names, most=10)}.'
        raise InputError(problem, object="request", field=f"{field}.podSet")
    return found


def outgrown(server: ApiServer, workload: Workload, pods: Iterable[Pod]) -> list[str]:
    """Return the resources of which the workload's template requests more than at least one of these pods."""
    wanted = server.admission.admit(sample_pod(workload, server.cluster.objects).template).requests
    sizes = {pod.template for pod in pods}
    return [name for name, amount in wanted.items() if any(size.requests.get(name, 0) < amount for size in sizes)]
