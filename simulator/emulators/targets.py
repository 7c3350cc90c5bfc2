"""Finding the workloads that a scaling question is about."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from scheduling.errors import InputError, did_you_mean
from scheduling.objects.autoscalers import Target
from scheduling.objects.base import ApiObject, Metadata
from scheduling.objects.pod import POD_INDEX_LABEL, POD_NAME_LABEL, Pod
from scheduling.objects.pod_spec import PodTemplateSpec
from scheduling.objects.workloads import Workload, WorkloadSpec
from simulator.controllers.api_server import ApiServer, without_allocations
from simulator.controllers.blueprint import REVISION_HASH, sample_pod
from simulator.controllers.ownership import TEMPLATE_HASH
from simulator.emulators.request import WorkloadChange
from simulator.emulators.study import Study
from simulator.snapshot import Members, Snapshot

_OWN_LABELS = (TEMPLATE_HASH, REVISION_HASH, POD_NAME_LABEL, POD_INDEX_LABEL)


class Targets:
    def __init__(self, study: Study, kinds: Sequence[type[Workload]]) -> None:
        """`kinds` are those that the question can change."""
        self._study, self._snapshot = study, study.snapshot
        self._kinds = {kind.__name__.lower(): kind for kind in kinds}
        self.written = {each.ref: each for each in study.apps.wanted if isinstance(each, Workload)}
        """The workloads among the apps."""

    def listed(self) -> Iterator[tuple[str, WorkloadChange]]:
        """The entries of the request's `workloads`, each with where it stands, and with its namespace filled in."""
        request = self._study.request
        seen = set()
        for index, given in enumerate(request.workloads):
            field, change = f"workloads[{index}]", replace(given, namespace=given.namespace or request.namespace)
            name = f"{change.namespace}/{change.name}"
            if (change.kind.lower(), name) in seen:
                raise InputError(f"names {change.kind} {name} a second time.", object="request", field=field)
            seen.add((change.kind.lower(), name))
            yield field, change

    def of_entry(self, change: WorkloadChange, field: str) -> Workload:
        return self._find(change.kind, change.namespace or "", change.name, "request", field)

    def pod_of_entry(self, change: WorkloadChange, field: str) -> Pod:
        namespace = change.namespace or ""
        pod = self._snapshot.catalog.entries.get(("Pod", namespace, change.name))
        if not isinstance(pod, Pod):
            problem = f"the cluster has no running or pending Pod {namespace[:63]}/{change.name[:253]}."
            raise InputError(problem, object="request", field=field)
        return pod

    def of_autoscaler(self, autoscaler: ApiObject, target: Target, field: str) -> Workload:
        return self._find(target.kind, autoscaler.namespace, target.name, autoscaler.title, field)

    def pods(self, workload: Workload) -> list[Pod]:
        """Its pods in the snapshot."""
        return _pods_of(self._snapshot, workload)

    def exists(self, workload: Workload) -> bool:
        return workload.ref in self._snapshot.owners.workloads or bool(self.pods(workload))

    def require_in_cluster(self, workloads: Sequence[Workload]) -> None:
        """With none of them there, a name or a namespace is more likely wrong than the question meant."""
        if workloads and not any(map(self.exists, workloads)):
            first = workloads[0]
            hint = self._hint(first.kind, first.namespace, first.name) or " Ask `apps` about a new workload."
            raise InputError(f"is not in the cluster.{hint}", object=first.title)

    def _find(self, kind: str, namespace: str, name: str, about: str, field: str) -> Workload:
        view = self._kinds.get(kind.lower())
        if view is None:
            names = [each.__name__ for each in self._kinds.values()]
            problem = f'the kind "{kind[:60]}" is not one of {", ".join(names)}.{did_you_mean(kind, names)}'
            raise InputError(problem, object=about, field=field)
        ref = f"{view.__name__}/{namespace}/{name}"
        found = (
            self.written.get(ref) or self._snapshot.owners.workloads.get(ref) or self._inferred(view, namespace, name)
        )
        if found is None:
            hint = self._hint(view.__name__, namespace, name)
            problem = f"the cluster has no {view.__name__} {namespace[:63]}/{name[:253]}.{hint}"
            raise InputError(problem, object=about, field=field)
        return found

    def _inferred(self, view: type[Workload], namespace: str, name: str) -> Workload | None:
        """A dump of nodes and pods alone still tells what a workload's pods look like."""
        snapshot = self._snapshot
        refs = [f"{view.__name__}/{namespace}/{name}"]
        if view.__name__ == "Deployment":
            refs += snapshot.replica_sets_by_stem.get((namespace, name), ())
        pods = [pod for ref in refs for pod in snapshot.state.members.read(ref).values()]
        if not pods:
            return None
        newest = without_allocations(max(pods, key=lambda pod: pod.start_time or ""))
        labels = {key: value for key, value in newest.template.labels.items() if key not in _OWN_LABELS}
        metadata = Metadata(labels=labels, annotations=dict(newest.annotations))
        return view(Metadata(name, namespace=namespace), WorkloadSpec(PodTemplateSpec(metadata, newest.template.spec)))

    def _hint(self, kind: str, namespace: str, name: str) -> str:
        if (kind, namespace, name) in self._snapshot.catalog.entries:
            return " It belongs to a Deployment, so name that."
        workloads = self._snapshot.owners.workloads.values()
        if namesake := next((each for each in workloads if each.name == name), None):
            return f" There is a {namesake.title}."
        return did_you_mean(name, (each.name for each in workloads if each.namespace == namespace))


def replicas_today(snapshot: Snapshot, workload: Workload) -> int | None:
    """None if the snapshot has neither the workload nor any pod of it."""
    known = snapshot.owners.workloads.get(workload.ref)
    if known and known.spec.replicas is not None:
        return known.spec.replicas
    return sum(not pod.terminating for pod in _pods_of(snapshot, workload)) or (known.replicas if known else None)


def adopt(server: ApiServer, workload: Workload) -> None:
    """Give a workload that the snapshot lacks the pods that its selector finds there."""
    for pod in _strays(server.snapshot, server.members, workload):
        server.reassign(pod, workload.ref)


def outgrown(server: ApiServer, workload: Workload, pods: Iterable[Pod]) -> list[str]:
    """The resources of which its template asks for more than one of these pods does."""
    wanted = server.admission.admit(sample_pod(workload, server.cluster.objects).template).requests
    sizes = {pod.template for pod in pods}
    return [name for name, amount in wanted.items() if any(each.requests.get(name, 0) < amount for each in sizes)]


def completed(workload: Workload, snapshot: Snapshot) -> Workload:
    """A manifest with no containers is a patch, which only sets `replicas`."""
    known = snapshot.owners.workloads.get(workload.ref)
    if known is None or workload.spec.template.spec.containers:
        return workload
    return replace(known, spec=replace(known.spec, replicas=workload.spec.replicas))


def _pods_of(snapshot: Snapshot, workload: Workload) -> list[Pod]:
    members = snapshot.state.members
    return [*members.read(workload.ref).values(), *_strays(snapshot, members, workload)]


def _strays(snapshot: Snapshot, members: Members, workload: Workload) -> list[Pod]:
    if workload.ref in snapshot.owners.workloads:
        return []
    bare, selector = f"Pod/{workload.namespace}/", workload.selector
    refs = [ref for ref in members.shared if ref.startswith(bare)] if selector.requirements else []
    pods = [pod for ref in refs for pod in members.read(ref).values() if selector.matches(pod.template.labels)]
    if workload.kind == "Deployment":
        for ref in snapshot.replica_sets_by_stem.get((workload.namespace, workload.name), ()):
            pods += [] if ref in snapshot.owners.workloads else members.read(ref).values()
    return pods
