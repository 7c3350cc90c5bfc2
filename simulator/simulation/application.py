"""The `apps` of a request: what `kubectl apply` would be given."""

from functools import cached_property

from msgspec.structs import replace

from scheduling.cluster import Cluster
from scheduling.errors import InputError, LimitExceeded
from scheduling.notices import Notice
from scheduling.object_store import ObjectStore
from scheduling.objects.autoscalers import HorizontalPodAutoscaler
from scheduling.objects.base import ApiObject, ObjectRef
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod
from scheduling.objects.pod_spec import PodSpec
from scheduling.objects.workloads import Job, Workload
from simulator import devices, limits
from simulator.api_server import ApiServer
from simulator.catalog import Catalog
from simulator.catalog.custom import CustomWorkload
from simulator.controllers import controller_for
from simulator.controllers.controller import BarePodController, Controller, PlaceholderController, ReconcileMode
from simulator.kinds import traits_of
from simulator.manifests import Manifest
from simulator.replica_template import sample_pod
from simulator.snapshot.ownership import Owners


class Application:
    def __init__(self, manifests: list[Manifest], namespace: str) -> None:
        self.catalog = catalog = Catalog.read(manifests, namespace)
        owners = Owners(catalog.all(Workload))
        self.objects = [item for item in catalog.all(ApiObject) if not isinstance(item, Node)]
        self.as_cluster = Cluster(objects=self.objects)
        placeholders = {pod.workload: pod for pod in devices.placeholders(self.as_cluster)}
        entries = (placeholders.get(e.ref, e) if isinstance(e, ApiObject) else e for e in catalog.entries.values())
        self.wanted: list[Workload | Pod] = [
            entry
            for entry in entries
            if (isinstance(entry, Pod) and not _is_owned(entry, owners))
            or (isinstance(entry, Workload) and entry.ref in owners.workloads and not _is_run_of(entry, owners))
        ]
        """What asks for pods, in the order given. What one of these owns is not counted again."""
        self.unmodelled = [custom.notice for custom in catalog.all(CustomWorkload)]
        ignored = "A Node among the apps is passed over. Put it in the snapshot, or in a node group."
        self.warnings = catalog.warnings + [Notice(node.ref, ignored) for node in catalog.all(Node)]
        twice = "It is given more than once. As with kubectl apply, the last one counts."
        self.warnings += [Notice(ref, twice) for ref in catalog.repeated]
        self.warnings += _idle(catalog, self.wanted)
        check_pod_count(sum(each.replicas for each in self.wanted if isinstance(each, Workload)), self.wanted)

    def require_something(self) -> None:
        if not self.wanted and not self.unmodelled:
            kinds = ", ".join(sorted(self.catalog.counts()))
            found = f"has only {kinds}, and so" if kinds else "has"
            raise InputError(f"{found} nothing to place. Give pods, or workloads that make them.", field="apps")

    def check(self) -> None:
        """Refuse what the API server would, where going on would answer some other question."""
        for each in self.wanted:
            if isinstance(each, Workload):
                check_workload(each)
            elif not each.placeholder:
                check_containers(each.template.spec, f"Pod {each.key}", "spec")

    def sample_pods(self, objects: ObjectStore) -> list[Pod]:
        """One pod of each, not admitted."""
        return [
            sample_pod(each, objects) if isinstance(each, Workload) else replace(each, workload=_ref(each))
            for each in self.wanted
        ]

    def controllers(self, server: ApiServer, only: ObjectRef | None = None) -> list[Controller]:
        """Of all that is wanted, or of the one workload that `only` names."""
        # Pods of their own go first, to take their names before a workload can.
        lone = self.bare_pod_controllers(server, only)
        controllers: list[Controller] = [
            lone[each] if isinstance(each, Pod) else controller_for(server, each, ReconcileMode.ROLL)
            for each in self._wanted(only)
        ]
        self._mention_autoscalers(server, {controller.ref: controller.desired for controller in controllers})
        return controllers

    def bare_pod_controllers(self, server: ApiServer, only: ObjectRef | None = None) -> dict[Pod, Controller]:
        return {
            each: PlaceholderController(server, each)
            if each.placeholder
            else BarePodController(server, each, admitted=each.template in self.catalog.admitted)
            for each in self._wanted(only)
            if isinstance(each, Pod)
        }

    def _wanted(self, only: ObjectRef | None) -> list[Workload | Pod]:
        return self.wanted if only is None else [self._by_ref[only]] if only in self._by_ref else []

    @cached_property
    def _by_ref(self) -> dict[ObjectRef, Workload | Pod]:
        return {_ref(each) if isinstance(each, Pod) else each.ref: each for each in self.wanted}

    def _mention_autoscalers(self, server: ApiServer, desired: dict[ObjectRef, int]) -> None:
        for autoscaler in server.cluster.objects.all(HorizontalPodAutoscaler):
            target, least = autoscaler.spec.scale_target_ref, autoscaler.spec.min_replicas
            ref = ObjectRef(target.kind, autoscaler.namespace, target.name)
            if 0 < desired.get(ref, 0) < least:
                message = (
                    f"Its autoscaler {autoscaler.name} will raise it to {least} replicas. Ask `horizontal` about that."
                )
                server.history.warn(ref, message)


def check_pod_count(total: int, workloads: "list[Workload | Pod] | list[Workload]") -> None:
    if total > limits.MAX_PODS:
        largest = max((each for each in workloads if isinstance(each, Workload)), key=lambda each: each.replicas)
        problem = f"brings the pods to {total:,}, over the limit of {limits.MAX_PODS:,}."
        raise LimitExceeded(problem, object=largest.title, field="spec.replicas")


def _idle(catalog: Catalog, wanted: list[Workload | Pod]) -> list[Notice]:
    """What makes no pods here, although it does not say `replicas: 0`."""
    jobs = [each.ref for each in wanted if isinstance(each, Job) and not each.replicas]
    pods = [key for key, entry in catalog.entries.items() if entry is None]
    return [Notice(ref, "It is suspended or has finished, so no pod is counted for it.") for ref in (*jobs, *pods)]


def _ref(pod: Pod) -> ObjectRef:
    return pod.workload if pod.placeholder else pod.ref


def _is_owned(pod: Pod, owners: Owners) -> bool:
    """A pod with no owner stands for itself, whatever its labels. A dump may lack the ReplicaSet of one that has."""
    return bool(pod.template.owners) and owners.of(pod) in owners.workloads


def _is_run_of(job: Workload, owners: Owners) -> bool:
    owner = job.metadata.controller
    is_scheduled = owner is not None and traits_of(owner.kind).runs_on_schedule
    return bool(owner and is_scheduled and (owner.kind, job.namespace, owner.name) in owners.workloads)


def check_workload(workload: Workload) -> None:
    spec = "spec.jobTemplate.spec" if traits_of(workload.kind).runs_on_schedule else "spec"
    template = workload.spec.template
    check_containers(template.spec, workload.title, f"{spec}.template.spec")
    if not workload.selector.matches(template.metadata.labels):
        problem = f"do not match its selector ({workload.selector}), so Kubernetes would refuse it."
        raise InputError(problem, object=workload.title, field=f"{spec}.template.metadata.labels")


def check_containers(spec: PodSpec, title: str, field: str) -> None:
    if not spec.containers:
        raise InputError("is missing or empty.", object=title, field=f"{field}.containers")
    for name, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            for resource, limit in container.resources.limits.items():
                request = container.resources.requests.get(resource, limit)
                if request.milli > limit.milli:
                    where = f"{field}.{name}[{index}].resources.requests.{resource}"
                    raise InputError(f"{request} is more than its limit, {limit}.", object=title, field=where)
