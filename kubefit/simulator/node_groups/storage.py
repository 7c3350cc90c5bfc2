"""Works out the CSIStorageCapacity objects that drivers would publish for a new node."""

from collections import Counter
from functools import cached_property

from msgspec.structs import replace

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.objects.selectors import Selector
from kubefit.scheduling.objects.volumes import CSIStorageCapacity, PersistentVolume
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.node_groups.node_pods import owned_by


class Capacities:
    """The storage capacity that a catalog's drivers report, by the labels of its topology."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._by_segment: dict[tuple[str, ...], dict[tuple[str | None, ...], list[CSIStorageCapacity]]] = {}
        self._others: list[tuple[Selector, CSIStorageCapacity]] = []
        for capacity in catalog.all(CSIStorageCapacity):
            if (topology := capacity.node_topology) and topology.match_expressions:
                self._others.append((topology.compiled(), capacity))
            elif topology:
                segments = self._by_segment.setdefault(tuple(topology.match_labels), {})
                segments.setdefault(tuple(topology.match_labels.values()), []).append(capacity)

    def covering(self, labels: Labels) -> list[CSIStorageCapacity]:
        found = [capacity for selector, capacity in self._others if selector.matches(labels)]
        for keys, segments in self._by_segment.items():
            found += segments.get(tuple(map(labels.get, keys)), ())
        return found

    def when_empty(self, node: Node) -> dict[str, CSIStorageCapacity]:
        """Return, by StorageClass, what the drivers would report for this node if it had no volumes."""
        by_class = {}
        for capacity in sorted(self.covering(node.labels), key=_largest_volume):
            free, largest = capacity.capacity, capacity.maximum_volume_size
            segments = {frozenset({key: node.labels.get(key)}.items()) for key in _keys(capacity)}
            segments.add(frozenset((key, node.labels.get(key)) for key in _keys(capacity)))
            used = max(self._provisioned[capacity.storage_class_name, segment] for segment in segments)
            whole = Quantity((free or Quantity(0)).milli + used * 1000, binary=True)
            # A largest volume that is under the free space is a limit of the driver's, and stays.
            largest = whole if largest is not None and largest == free else largest
            by_class[capacity.storage_class_name] = replace(
                capacity, capacity=free and whole, maximum_volume_size=largest
            )
        return by_class

    def least_of(self, nodes: list[Node]) -> dict[str, CSIStorageCapacity]:
        """Return the smallest capacity of each StorageClass that all of these nodes have."""
        reported = [self.when_empty(node) for node in nodes] if self._by_segment or self._others else []
        return {
            name: min((by_class[name] for by_class in reported), key=_largest_volume)
            for name in (reported[0] if reported else ())
            if all(name in by_class for by_class in reported)
        }

    def lacking(self, models: dict[str, CSIStorageCapacity], labels: Labels) -> list[CSIStorageCapacity]:
        """Return those of `models` whose StorageClass has no capacity yet for a node with these labels."""
        covered = {capacity.storage_class_name for capacity in self.covering(labels)}
        return [model for name, model in models.items() if name not in covered and labels.keys() >= set(_keys(model))]

    @cached_property
    def _provisioned(self) -> Counter[tuple[str, frozenset[tuple[str, str | None]]]]:
        """Return the bytes that volumes take, by StorageClass and by the labels that they are tied to."""
        total: Counter[tuple[str, frozenset[tuple[str, str | None]]]] = Counter()
        for volume in self._catalog.all(PersistentVolume):
            required = volume.spec.node_affinity.required
            for term in required.node_selector_terms[:1] if required else ():
                segment = frozenset((rule.key, rule.values[0]) for rule in term.match_expressions if rule.values)
                total[volume.class_name, segment] += volume.size
        return total


def capacity_for(node: str, labels: Labels, model: CSIStorageCapacity) -> Manifest:
    sizes = {"capacity": model.capacity, "maximumVolumeSize": model.maximum_volume_size}
    name = f"{node}-{model.storage_class_name}"
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSIStorageCapacity",
        "metadata": {"name": name, "namespace": model.namespace, "ownerReferences": [owned_by(node)]},
        "storageClassName": model.storage_class_name,
        "nodeTopology": {"matchLabels": {key: labels[key] for key in _keys(model)}},
        **{field: str(size) for field, size in sizes.items() if size is not None},
    }


def _keys(capacity: CSIStorageCapacity) -> list[str]:
    requirements = capacity.node_topology.compiled().requirements if capacity.node_topology else ()
    return [requirement.key for requirement in requirements]


def _largest_volume(capacity: CSIStorageCapacity) -> int:
    return (capacity.maximum_volume_size or capacity.capacity or Quantity(0)).milli
