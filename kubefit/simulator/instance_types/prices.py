"""Finds what a node costs: by the request's `prices`, or else at the list price of its instance type."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from kubefit.scheduling.objects.node import BETA_INSTANCE_TYPE, BETA_REGION, INSTANCE_TYPE, REGION, Node
from kubefit.simulator.instance_types.catalogue import Catalogue, InstanceType, catalogue_of
from kubefit.simulator.instance_types.providers import PROVIDERS, Provider

LIST_CURRENCY = "USD"
POOL_LABELS = (
    "karpenter.sh/nodepool",
    "alpha.eksctl.io/nodegroup-name",
    *(label for provider in PROVIDERS.values() for label in provider.pool_labels),
    "karpenter.sh/provisioner-name",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "k8s.scaleway.com/pool-name",
    "worker.gardener.cloud/pool",
    "alibabacloud.com/nodepool-id",
)


class Price(NamedTuple):
    """What one node costs an hour. Only a list price has a region and a date."""

    amount: float
    region: str | None = None
    date: str | None = None
    instead_of: str | None = None
    """The node's own region, where the table has no prices for it."""


class PriceList:
    """The prices that one request goes by."""

    def __init__(self, own: Mapping[str, float], currency: str | None = None) -> None:
        self.currency = currency or LIST_CURRENCY
        self._own = {name.strip().lower(): amount for name, amount in own.items()}
        self._catalogues: dict[Provider, Catalogue] = {}

    def own(self, *names: str | None) -> Price | None:
        """Return the request's price for the first of these instance types or groups that has one."""
        amounts = (self._own.get(name.lower()) for name in names if name)
        return next((Price(amount) for amount in amounts if amount is not None), None)

    def of_type(self, machine: InstanceType, region: str | None) -> Price | None:
        if own := self.own(machine.id, machine.name):
            return own
        catalogue = self._catalogue(machine.provider)
        priced_in = catalogue.price_region(region)
        if self.currency != LIST_CURRENCY or priced_in not in machine.prices:
            return None
        date = catalogue.dates.prices[priced_in].isoformat()
        return Price(machine.prices[priced_in], priced_in, date, None if region == priced_in else region)

    def of_node(self, node: Node) -> Price | None:
        """Return the price of a node's group or pool, or else that of the type in its label."""
        if node.is_virtual:
            return None
        if own := self.own(node.group, *map(node.labels.get, POOL_LABELS)):
            return own
        if machine := self.type_of(node):
            return self.of_type(machine, region_of(node, machine.provider))
        return self.own(type_label(node))

    def type_of(self, node: Node) -> InstanceType | None:
        return self.type_named(type_label(node))

    def type_named(self, name: str) -> InstanceType | None:
        found = (self._catalogue(provider).types.get(name.lower()) for provider in PROVIDERS.values() if name)
        return next(filter(None, found), None)

    def _catalogue(self, provider: Provider) -> Catalogue:
        """Return a provider's table, which stays the same for one request even if it is refreshed meanwhile."""
        if provider not in self._catalogues:
            self._catalogues[provider] = catalogue_of(provider)
        return self._catalogues[provider]


def type_label(node: Node) -> str:
    return node.labels.get(INSTANCE_TYPE) or node.labels.get(BETA_INSTANCE_TYPE, "")


def region_of(node: Node, provider: Provider) -> str | None:
    """Return a node's region, if it is one of this provider's."""
    stated = node.labels.get(REGION) or node.labels.get(BETA_REGION, "")
    return stated if provider.is_region(stated) else provider.region_of(node.zone or "")


def total_of(amounts: Iterable[tuple[float, int]]) -> float:
    """Return the sum of prices times counts. It is made in decimals, so that three nodes at 0.77 cost 2.31."""
    return float(sum(Decimal(repr(amount)) * count for amount, count in amounts))
