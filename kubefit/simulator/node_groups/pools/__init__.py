"""Finds the pools that manifests describe: Karpenter's NodePools, eksctl's node groups, and those in nodes' labels."""

from collections.abc import Iterable, Iterator

from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.catalog.objects import view_of
from kubefit.simulator.instance_types.prices import PriceList
from kubefit.simulator.instance_types.providers import AWS, Provider
from kubefit.simulator.kinds.node_pools import (
    NODE_POOL,
    NODE_POOL_KINDS,
    AnyNodeClass,
    ClusterConfig,
    NodeOverlay,
    NodePool,
)
from kubefit.simulator.manifests import Manifest, read_manifests
from kubefit.simulator.node_groups.instances import Instances
from kubefit.simulator.node_groups.pools import eksctl, karpenter
from kubefit.simulator.node_groups.pools.labelled import by_pool, copies_of
from kubefit.simulator.node_groups.pools.node_classes import NodeSetup
from kubefit.simulator.node_groups.pools.pool import Pool
from kubefit.simulator.node_groups.selections import Selections
from kubefit.simulator.schema.request import NodeGroup

_VIEWS = {spec.view for spec in NODE_POOL_KINDS}


class PoolObjects:
    """The objects that describe pools. Of two with one name, that of the later catalog counts."""

    def __init__(self, *catalogs: Catalog) -> None:
        self.node_pools = {own.name: own for catalog in catalogs for own in catalog.all(NodePool)}
        self._configs = {own.name: own for catalog in catalogs for own in catalog.all(ClusterConfig)}
        self._classes = {own.ref: own for catalog in catalogs for own in catalog.all(AnyNodeClass)}
        self._overlays = [own.name for catalog in catalogs for own in catalog.all(NodeOverlay)]

    @classmethod
    def in_template(cls, group: NodeGroup, cluster: Catalog) -> "PoolObjects | None":
        """Return the pools in a group's `template`, if it has any. Their node classes may be the cluster's."""
        if group.template is None:
            return None
        manifests = read_manifests(group.template, f"node group {group.name}: template")
        found = cls(catalog_of_pools(manifests))
        if not (found.node_pools or found._configs) or any(own["kind"] == "Node" for own in manifests):
            return None
        found._classes = {own.ref: own for own in cluster.all(AnyNodeClass)} | found._classes
        return found

    @property
    def providers(self) -> list[Provider]:
        setups = (NodeSetup.of(pool, self._classes) for pool in self.node_pools.values())
        return [*(setup.provider for setup in setups if setup), *(AWS for _ in self._configs)]

    def pools(
        self, nodes: Iterable[Node], instances: Instances, prices: PriceList, selections: Selections
    ) -> Iterator[Pool]:
        """Yield the pools that the objects describe. `nodes` are the cluster's, which count against their limits."""
        members = by_pool(nodes)
        for name, node_pool in self.node_pools.items():
            own = members.get((NODE_POOL, name), [])
            pool = karpenter.pool_of(node_pool, self._classes, own, instances, prices, selections)
            if self._overlays and pool.offers:
                names = listed(map(shown, self._overlays))
                pool.note(f"The NodeOverlay {names} may change its prices and resources.", unmodelled=True)
            yield pool
        for config in self._configs.values():
            yield from eksctl.pools_of(config, members)


def catalog_of_pools(manifests: Iterable[Manifest]) -> Catalog:
    return Catalog.read(manifest for manifest in manifests if view_of(manifest) in _VIEWS)


def labelled_pools(nodes: Iterable[Node], described: Iterable[Pool]) -> Iterator[Pool]:
    """Yield the pools that only nodes' labels show."""
    taken = {node.name for pool in described for node in pool.nodes}
    for (key, name), own in sorted(
        by_pool(node for node in nodes if node.name not in taken and not node.group).items()
    ):
        pool = Pool(name, "nodeGroups", f"the pool {shown(name)}", own, offers=list(copies_of(own)))
        if key == NODE_POOL:
            pool.about = ObjectRef("NodePool", "", shown(name))
            pool.note(f"It is not in the snapshot, so only copies of its nodes are tried. {how_to_fetch('nodepools')}")
        yield pool
