"""Renames resources that a plugin knows by a newer name as they are read, so that pods and nodes agree."""

from msgspec.structs import replace

from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod_spec import Container, PodManifest, PodSpec
from kubefit.scheduling.objects.quantity import ResourceList, with_current_names
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.devices import old_resource_names


def renamed(item: ApiObject) -> ApiObject:
    if isinstance(item, PodManifest) and _has_old_names(item.spec):
        return replace(item, spec=_spec(item.spec))
    if isinstance(item, Workload) and _has_old_names(item.spec.template.spec):
        template = replace(item.spec.template, spec=_spec(item.spec.template.spec))
        return replace(item, spec=replace(item.spec, template=template))
    if isinstance(item, Node) and not old_resource_names().keys().isdisjoint(item.allocatable):
        status = item.status
        status = replace(status, capacity=_current(status.capacity), allocatable=_current(status.allocatable))
        return replace(item, status=status)
    return item


def _has_old_names(spec: PodSpec) -> bool:
    lacks = old_resource_names().keys().isdisjoint
    for container in spec.all_containers:  # Every pod of a dump passes through here, and a loop is the quickest.
        if not (lacks(container.resources.requests) and lacks(container.resources.limits)):
            return True
    return not lacks(spec.overhead)


def _spec(spec: PodSpec) -> PodSpec:
    containers, init_containers = (tuple(map(_container, group)) for group in (spec.containers, spec.init_containers))
    return replace(spec, containers=containers, init_containers=init_containers, overhead=_current(spec.overhead))


def _container(container: Container) -> Container:
    resources = container.resources
    return replace(container, resources=Resources(_current(resources.requests), _current(resources.limits)))


def _current(resources: ResourceList) -> ResourceList:
    return with_current_names(resources, old_resource_names())
