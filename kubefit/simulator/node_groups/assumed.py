"""The DaemonSets and StorageClasses that a new cluster of each provider has, for a request that has no cluster."""

from collections.abc import Sequence
from typing import NamedTuple

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.scheduling.objects.volumes import DEFAULT_CLASS, StorageClass
from kubefit.scheduling.objects.workloads import DaemonSet
from kubefit.scheduling.text import exact_amount, listed
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.instance_types.providers import AWS, AZURE, GCP, Provider
from kubefit.simulator.manifests import Manifest

ASSUMED = "kubefit.io/assumed"
"""The annotation on a DaemonSet that the request did not give."""


class _Agent(NamedTuple):
    """A pod that runs on every node, with its requests as `kubectl describe node` shows them on recent clusters."""

    name: str
    cpu: str
    memory: str
    namespace: str = "kube-system"


_AGENTS = {
    AWS: (_Agent("aws-node", "50m", "0"), _Agent("kube-proxy", "100m", "0"), _Agent("ebs-csi-node", "30m", "120Mi")),
    GCP: (
        _Agent("kube-proxy", "100m", "0"),
        _Agent("fluentbit-gke", "105m", "230Mi"),
        _Agent("gke-metrics-agent", "19m", "155Mi"),
        _Agent("pdcsi-node", "10m", "20Mi"),
        _Agent("collector", "5m", "35Mi", "gmp-system"),
    ),
    AZURE: (
        _Agent("kube-proxy", "100m", "0"),
        _Agent("azure-cns", "65m", "300Mi"),
        _Agent("azure-ip-masq-agent", "50m", "36Mi"),
        _Agent("cloud-node-manager", "50m", "50Mi"),
        _Agent("csi-azuredisk-node", "30m", "60Mi"),
        _Agent("csi-azurefile-node", "40m", "80Mi"),
    ),
}
# The first is the default.
_STORAGE_CLASSES = {
    AWS: ("gp2",),
    GCP: ("standard-rwo", "premium-rwo"),
    AZURE: ("default", "managed-csi", "managed-csi-premium"),
}


def assumed_objects(
    providers: Sequence[Provider], cluster: Catalog, apps: Sequence[Manifest]
) -> tuple[list[Manifest], list[Notice]]:
    """Return what a new cluster would have that the request does not give, and the warnings that say so."""
    if not providers or any(cluster.all(Node)):
        return [], []
    manifests: list[Manifest] = []
    messages = []
    given = {own["metadata"].get("name") for own in apps if own["kind"] == "DaemonSet"}
    for provider in () if any(cluster.all(DaemonSet)) else providers:
        if agents := [agent for agent in _AGENTS[provider] if agent.name not in given]:
            suffix = f"-{provider.name}" if len(providers) > 1 else ""
            manifests += [_daemon_set(agent, agent.name + suffix, provider) for agent in agents]
            messages.append(_daemon_sets_in_words(agents, provider))
    own_classes = Catalog.read(own for own in apps if own["kind"] == "StorageClass").all(StorageClass)
    classes = {own.name: own for own in (*cluster.all(StorageClass), *own_classes)}
    provider, (default, *_) = providers[0], _STORAGE_CLASSES[providers[0]]
    if default not in classes and not any(own.is_default for own in classes.values()):
        names = (name for name in _STORAGE_CLASSES[provider] if name not in classes)
        manifests += [_storage_class(name, provider, is_default=name == default) for name in names]
        messages.append(
            f"There is no cluster, so the default StorageClass is assumed to be {default}, "
            f"with zonal disks of {provider.csi_driver}."
        )
    return manifests, [Notice("snapshot", message) for message in messages]


def _daemon_sets_in_words(agents: Sequence[_Agent], provider: Provider) -> str:
    cpu = exact_amount("cpu", sum(parse_quantity(agent.cpu).milli for agent in agents))
    memory = exact_amount("memory", sum(parse_quantity(agent.memory).value for agent in agents))
    return (
        f"There is no cluster, so the usual DaemonSets of {provider.service} are assumed: "
        f"{listed((agent.name for agent in agents), None)}. They take {cpu} cpu and {memory} of memory on each node. "
        "A snapshot with your own DaemonSets replaces them."
    )


def _daemon_set(agent: _Agent, name: str, provider: Provider) -> Manifest:
    labels = {"k8s-app": name}
    on_its_nodes = {"matchExpressions": [{"key": provider.csi_zone_label, "operator": "Exists"}]}
    requests = {"cpu": agent.cpu} | ({} if agent.memory == "0" else {"memory": agent.memory})
    spec = {
        "containers": [{"name": agent.name, "image": agent.name, "resources": {"requests": requests}}],
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_its_nodes]}}
        },
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": agent.namespace, "annotations": {ASSUMED: "true"}},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    }


def _storage_class(name: str, provider: Provider, *, is_default: bool) -> Manifest:
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name, "annotations": {DEFAULT_CLASS[0]: "true"} if is_default else {}},
        "provisioner": provider.csi_driver,
        "volumeBindingMode": "WaitForFirstConsumer",
    }
