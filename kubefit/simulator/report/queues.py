"""Finds the queues, quotas and namespace rules of other systems that could keep a workload's pods from running."""

from collections.abc import Iterable, Iterator, Mapping

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import Metadata, Namespace, ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import shown
from kubefit.simulator.admission import foreign_rules
from kubefit.simulator.catalog.custom import CustomObject


def queue_notices(workload: ObjectRef, settings: Mapping[str, str]) -> Iterator[Notice]:
    """Yield a notice if the labels and annotations of a workload and its pods put them in a queue or a gang."""
    if key := next(filter(settings.get, foreign_rules.QUEUE_KEYS), None):
        system = foreign_rules.QUEUE_KEYS[key]
        message = f"{system} decides when its pods start ({key}={shown(settings[key])}), and that is not applied."
        yield Notice(workload, message, unmodelled=True)


def namespace_notices(pod: Pod, namespace: Namespace) -> Iterator[Notice]:
    """Yield notices for the rules that a namespace's labels and annotations put on a new pod."""
    annotations = namespace.metadata.annotations
    selected = {f"{key}={value}" for key, value in pod.template.spec.node_selector.items()}
    for key in foreign_rules.NAMESPACE_SELECTORS:
        terms = {term.replace(" ", "") for term in annotations.get(key, "").split(",")} - {""}
        if not terms <= selected:
            message = f"It may keep its pods to nodes with {shown(annotations[key])} ({key}). That is not applied."
            yield Notice(namespace.ref, message, unmodelled=True)
    for key in (*foreign_rules.NAMESPACE_TOLERATIONS, *foreign_rules.NAMESPACE_QUOTAS):
        if annotations.get(key):
            yield Notice(namespace.ref, f"Its annotation {key} bears on its pods, and is not applied.", unmodelled=True)
    if tenant := namespace.metadata.labels.get(foreign_rules.CAPSULE_TENANT):
        message = (
            f"Capsule's quotas and rules for this tenant cover the namespace {namespace.name}, and are not applied."
        )
        yield Notice(ObjectRef("Tenant", "", shown(tenant)), message, unmodelled=True)


def quota_notices(quotas: Iterable[CustomObject], name: str, namespace: Namespace | None) -> Iterator[Notice]:
    """Yield a notice for each quota that covers the namespace of this name, which the input may lack."""
    for quota in quotas:
        if _covers(quota, name, namespace.metadata if namespace else None):
            message = f"It may hold back new pods in the namespace {name}, and it is not applied."
            yield Notice(quota.ref, message, unmodelled=True)


def _covers(quota: CustomObject, name: str, namespace: Metadata | None) -> bool:
    kind, home, _ = quota.ref
    if kind == "ClusterResourceQuota":  # Its other ways to select are not read, so they count as matching.
        wanted = [labels for labels in quota.values("spec.selector.labels.matchLabels") if isinstance(labels, dict)]
        labels = {"kubernetes.io/metadata.name": name} | (namespace.labels if namespace else {})
        return all(
            labels.get(key, None if namespace else value) == value
            for selector in wanted
            for key, value in selector.items()
        )
    is_below = namespace is not None and f"{home}.tree.hnc.x-k8s.io/depth" in namespace.labels
    return home == name or (kind == "HierarchicalResourceQuota" and is_below)
