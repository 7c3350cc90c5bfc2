"""Finds the pods to which a webhook would add containers that the answer does not count."""

from collections.abc import Iterator, Mapping

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import Namespace
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.admission.injectors import INJECTORS, Injector, is_read_by_an_injector
from kubefit.simulator.snapshot import Snapshot


def injection_notices(pod: Pod, objects: ObjectStore, snapshot: Snapshot, siblings: list[Pod]) -> Iterator[Notice]:
    """Yield notices about one of a workload's pods, as it was counted. `siblings` are its pods in the snapshot."""
    own, home = _settings(pod.annotations, pod.template.labels), _namespace_settings(objects, pod.namespace)
    if not own and not home:
        return
    spec, earlier = pod.template.spec, _earlier_settings(pod, snapshot, siblings)
    earlier_home = _namespace_settings(snapshot.objects, pod.namespace)
    for injector in INJECTORS:
        key = injector.switch(own, home)
        if key is None or (injector.skips_host_network and spec.host_network):
            continue
        was_on = earlier is not None and injector.switch(earlier, earlier_home)
        if not was_on and not _has_containers_of(injector, pod):
            where = "its pods" if key in own else f"the namespace {pod.namespace}"
            message = (
                f"{injector.name} injection is on for {where} ({key}), and no running pod shows what it adds. "
                "Its pods may be larger than counted here."
            )
            yield Notice(pod.workload, message, unmodelled=True)
        elif earlier is not None and _sizes(injector, own, home) != _sizes(injector, earlier, earlier_home):
            message = f"Its annotations resize what {injector.name} injects, which is counted at its present size."
            yield Notice(pod.workload, message, unmodelled=True)


def _earlier_settings(pod: Pod, snapshot: Snapshot, siblings: list[Pod]) -> dict[str, str] | None:
    """Return the labels and annotations with which the workload's pods were admitted, or None if none has been."""
    admitted = [sibling for sibling in siblings if sibling.node or sibling.template in snapshot.catalog.admitted]
    if not admitted:
        return None
    newest = max(admitted, key=lambda sibling: sibling.start_time or "")
    settings = _settings(newest.annotations, newest.template.labels)
    if workload := snapshot.owners.workloads.get(pod.workload):
        declared = workload.spec.template.metadata
        return settings | _settings(declared.annotations, declared.labels)
    return settings


def _namespace_settings(objects: ObjectStore, name: str) -> dict[str, str]:
    namespace = objects.get(Namespace, name)
    return _settings(namespace.metadata.annotations, namespace.metadata.labels) if namespace else {}


def _settings(annotations: Mapping[str, str], labels: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in {**annotations, **labels}.items() if is_read_by_an_injector(key)}


def _has_containers_of(injector: Injector, pod: Pod) -> bool:
    return any(container.name.startswith(injector.containers) for container in pod.template.spec.all_containers)


def _sizes(injector: Injector, own: Mapping[str, str], home: Mapping[str, str]) -> dict[str, str]:
    return injector.size_settings({**home, **own})
