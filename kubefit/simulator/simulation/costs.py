"""Works out what a question's nodes cost, and what Arm nodes would save."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.errors import did_you_mean
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.quantity import CPU, MEMORY, PODS, amounts
from kubefit.scheduling.text import agreeing, counted, listed, shown
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.instance_types.catalogue import InstanceType, catalogue_of
from kubefit.simulator.instance_types.prices import POOL_LABELS, Price, total_of, type_label
from kubefit.simulator.instance_types.providers import PROVIDERS, is_spot
from kubefit.simulator.instance_types.shapes import Setup, shape_of
from kubefit.simulator.node_groups import NodeSource
from kubefit.simulator.node_groups.selections import runs_on
from kubefit.simulator.schema.report import ArmEstimate, Cost, Costs, GroupCost
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext


class Bill:
    """The prices of the snapshot's nodes, and of those that were added to it to make `cluster`."""

    def __init__(self, context: SimulationContext[Request], cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        request, sources, old = context.request, context.groups, context.snapshot.nodes
        is_asked = bool(request.prices or request.currency or any(source.instance for source in sources.values()))
        has_list_prices = any(source.price and source.price.region for source in sources.values())
        # A group's own `price` may be in any unit, so by itself it is not added to list prices.
        may_be_in_any_unit = any(group.price is not None for group in request.node_groups) and not has_list_prices
        self._is_wanted = is_asked or (context.spec.chooses_node_counts and not may_be_in_any_unit)
        nodes = ((at, cluster.nodes[at]) for at in (cluster.node_positions() if self._is_wanted else ()))
        self._new = {at: sources[node.group] for at, node in nodes if node.group in sources and node.name not in old}
        """By position, the source of each added node."""
        self._added = Counter(self._new.values())
        real = [node for node in old.values() if not node.is_virtual] if self._is_wanted else []
        self._existing = [(node, context.prices.of_node(node)) for node in real]

    def costs(self) -> Costs | None:
        """Return the report's part, or None if no price is known."""
        offered = [source.price for source in self._context.groups.values()] if self._is_wanted else []
        used = [*(source.price for source in self._added), *(price for _, price in self._existing)]
        if not (prices := [*filter(None, used)] or [*filter(None, offered)]):
            return None
        return Costs(
            currency=self._context.prices.currency,
            period="hour",
            region=listed(sorted({price.region for price in prices if price.region}), None) or None,
            date=listed(sorted({price.date for price in prices if price.date}), None) or None,
            has_own_prices=any(price.region is None for price in prices),
            existing=_cost([(price, 1) for _, price in self._existing]),
            added=_cost([(source.price, count) for source, count in self._added.items()]),
            groups=[_group_cost(source, count) for source, count in self._added.items()],
            arm=self._arm_estimate(),
        )

    def warnings(self) -> Iterator[Notice]:
        if not self._is_wanted:
            return
        priced = [*self._existing, *((source.node(0), source.price) for source in self._added)]
        at_list = [(node, price) for node, price in priced if price and price.region]
        old = self._context.snapshot.nodes
        if spot := [node.name if node.name in old else node.group for node, _ in at_list if is_spot(node.labels)]:
            message = f"Spot nodes are counted at the on-demand list price, which is too high: {listed(spot)}."
            yield Notice("prices", f"{message} Give `prices` for their types or their pools.")
        for own, used in sorted({(price.instead_of, price.region) for _, price in at_list if price.instead_of}):
            message = f"There are no list prices for {own}, so those of {used} are used."
            yield Notice("prices", f"{message} Give `prices`, or add that region with `kubefit instance-types`.")
        unpriced = [node.name for node, price in self._existing if price is None]
        if 0 < len(unpriced) < len(self._existing):
            message = f"The cluster's cost leaves out {counted(len(unpriced), 'node')} without a known price"
            yield Notice("prices", f"{message}: {listed(unpriced)}.")
        yield from self._unknown_names()

    def _unknown_names(self) -> Iterator[Notice]:
        context = self._context
        if not context.request.prices:
            return
        known = {*context.groups, *(group.name for group in context.request.node_groups)}
        for node in (*context.snapshot.nodes.values(), *(s.node(0) for s in context.groups.values() if not s.instance)):
            known.update(filter(None, (node.group, type_label(node), *map(node.labels.get, POOL_LABELS))))
        for provider in PROVIDERS.values():
            known.update(name for own in catalogue_of(provider).types.values() for name in (own.name, own.id))
        in_lower_case = {name.lower() for name in known}
        if unknown := [name for name in context.request.prices if name.strip().lower() not in in_lower_case]:
            those = agreeing(len(unknown), "that price is", "those prices are")
            message = f"No instance type or node group is called {listed(map(shown, unknown))}, so {those} unused."
            yield Notice("prices", message + did_you_mean(unknown[0][:80], known))

    def _arm_estimate(self) -> ArmEstimate | None:
        """Swap each added node for the cheapest Arm type with as much room, unless one of its pods needs amd64."""
        swaps = {source: swap for source in self._added if (swap := self._arm_type_for(source))}
        swapped: Counter[NodeSource] = Counter()
        for position, source in self._new.items():
            pods = self._cluster.pods_on[position] if source in swaps else None
            if pods is not None and all(goes_with_its_node(pod) or runs_on(pod.template.spec, "arm64") for pod in pods):
                swapped[source] += 1
        if not swapped:
            return None
        nodes: Counter[str] = Counter()
        for source, count in swapped.items():
            nodes[swaps[source][1].id] += count
        saving = total_of(
            part
            for source, count in swapped.items()
            for part in ((source.group.price or 0.0, count), (swaps[source][0], -count))
        )
        return ArmEstimate(saving, dict(nodes))

    def _arm_type_for(self, source: NodeSource) -> tuple[float, InstanceType] | None:
        """Return the price and the type of the cheapest Arm node that could replace one of this group's for less."""
        group, instance = source.group, source.instance
        if not instance or not group.price or instance.machine.has_accelerators:
            return None
        own = instance.machine
        needed = shape_of(own, Setup(group.max_pods)).allocatable
        candidates = [
            (price.amount, machine)
            for machine in self._context.node_groups.arm_types.get(group.name, ())
            if (price := self._context.prices.of_type(machine, group.region)) and price.amount < group.price
            if machine.provider is own.provider
            and _covers(shape_of(machine, Setup(group.max_pods)).allocatable, needed)
        ]
        return min(candidates, key=lambda candidate: candidate[0], default=None)


def _covers(room: Mapping[str, int], needed: Mapping[str, int]) -> bool:
    return all(room[name] >= needed[name] for name in (CPU, MEMORY, PODS))


def _cost(prices: Sequence[tuple[Price | None, int]]) -> Cost:
    known = Counter[float]()
    for price, count in prices:
        if price:
            known[price.amount] += count
    return Cost.of(known.total(), total_of(known.items()))


def _group_cost(source: NodeSource, count: int) -> GroupCost:
    node = source.node(0)
    price = source.group.price
    return GroupCost(
        name=source.group.name,
        instance_type=source.instance.machine.id if source.instance else type_label(node) or None,
        allocatable=amounts(node.allocatable),
        count=count,
        price=price,
        cost=None if price is None else Cost.of(count, total_of([(price, count)])),
    )
