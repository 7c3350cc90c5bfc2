"""Turns a request's node groups into sources of nodes: one for each instance type, and each with its price."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from msgspec.structs import replace

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.node import ARCH
from kubefit.scheduling.objects.quantity import amounts
from kubefit.scheduling.text import counted, listed, shown
from kubefit.simulator import limits
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.instance_types.catalogue import InstanceType
from kubefit.simulator.instance_types.patterns import choose, is_pattern, matching, provider_of
from kubefit.simulator.instance_types.prices import Price, PriceList, type_label
from kubefit.simulator.instance_types.providers import Provider
from kubefit.simulator.node_groups import LONGEST_NAME, NodeSource, check_fields, group_error
from kubefit.simulator.node_groups.instances import Instance, Instances
from kubefit.simulator.node_groups.peers import Peers
from kubefit.simulator.node_groups.pools import PoolObjects, labelled_pools
from kubefit.simulator.node_groups.pools.pool import NODES, Offer, Pool, group_name, usage_of
from kubefit.simulator.node_groups.selections import Selections
from kubefit.simulator.schema.request import NodeGroup

_MOST_PATTERNS = 200
_LEFT_OUT = {"architecture": "of another architecture", "unpriced": "without a price"}


class NodeGroups:
    """The node groups of one request. Each has its final name, and its price if one is known."""

    def __init__(
        self,
        cluster: Catalog,
        prices: PriceList,
        selections: Callable[[], Selections] = Selections,
        version: tuple[int, int] | None = None,
    ) -> None:
        self.prices, self.peers = prices, Peers(cluster)
        self._find_selections, self._version = selections, version
        self.sources: dict[str, NodeSource] = {}
        self.pools: list[Pool] = []
        """The pools among them. Each stands for several sources, and has limits over them all."""
        self.warnings: list[Notice] = []
        self.arm_types: dict[str, list[InstanceType]] = {}
        """By the name of a group that a pattern stands for, the Arm types that this pattern left out."""

    def add(self, groups: Sequence[NodeGroup], *, may_choose: bool) -> list[NodeSource]:
        """Add these groups and return their sources. Only a question that `may_choose` takes patterns and lists."""
        of_pools = [PoolObjects.in_template(group, self.peers.cluster) for group in groups]
        for group, objects in zip(groups, of_pools, strict=True):
            check_fields(replace(group, name=group.name or "pool") if objects else group)
            _check_types(group, may_choose=may_choose)
        if sum(is_pattern(text) for group in groups for text in group.instance_types) > _MOST_PATTERNS:
            raise LimitExceeded(f"have more than {_MOST_PATTERNS} patterns.", object="request", field="nodeGroups")
        # A type that has a group of its own is not also taken from a pattern.
        taken = {_unnamed(machine, group) for group in groups if _is_single(group) for machine in _types_in(group)}
        added: list[NodeSource] = []
        for group, objects in zip(groups, of_pools, strict=True):
            if objects:
                added += self._of_template(group, objects, may_choose=may_choose)
            elif group.instance_type is None:
                added.append(NodeSource(group, self.peers))
            else:
                added += self._of_types(group, taken, has_other_groups=len(groups) > 1)
            if len(self.sources) + len(added) > limits.MAX_NODES:
                raise LimitExceeded(f"stand for more than {limits.MAX_NODES:,} groups.", field="nodeGroups")
        self._set_prices(added)
        return self._register(added)

    def add_own_pools(self, objects: PoolObjects, *, only_node_pools: bool = False) -> None:
        """Add the pools that these objects describe, and the others that the cluster's nodes are labelled with."""
        pools = list(objects.pools(self.peers.real, self._instances, self.prices, self._selections))
        pools += labelled_pools(self.peers.real, pools)
        pools = [pool for pool in pools if pool.weight is not None or not only_node_pools]
        taken = set(self.sources)
        for pool in pools:
            pool.sources = list(self._of_pool(pool, pool.name, taken))
        self._set_prices([source for pool in pools for source in pool.sources])
        if any(source.price for pool in pools for source in pool.sources):
            for pool in pools:
                _drop_unpriced(pool)
        self.pools += pools
        self._register([source for pool in pools for source in pool.sources])

    def _register(self, added: list[NodeSource]) -> list[NodeSource]:
        for source in added:
            if self.sources.setdefault(source.group.name, source) is not source:
                problem = f'two groups have the same name. Give one of them another than "{source.group.name}".'
                raise InputError(problem, object="request", field="nodeGroups")
        self.warnings += _assumptions(added)
        return added

    @cached_property
    def _selections(self) -> Selections:
        return self._find_selections()

    @cached_property
    def _instances(self) -> Instances:
        return Instances(self.peers, self._selections.keys, self._version)

    def _of_template(self, group: NodeGroup, objects: PoolObjects, *, may_choose: bool) -> list[NodeSource]:
        """Return the sources of the pools in a group's `template`, with the group's own fields laid over them."""
        selections = self._selections if may_choose else Selections()
        pools = list(objects.pools(self.peers.real, self._instances, self.prices, selections))
        taken: set[str] = set()
        for pool in pools:
            pool.offers = [offer._replace(group=_overlaid(offer.group, group)) for offer in pool.offers]
            if group.max is not None:
                pool.limits[NODES] = min(len(pool.nodes) + group.max, pool.limits.get(NODES, limits.MAX_NODES))
            name = group.name if len(pools) == 1 else f"{group.name}-{pool.name}".lstrip("-")
            pool.sources = list(self._of_pool(pool, name or pool.name, taken))
        sources = [source for pool in pools for source in pool.sources]
        if not sources:
            reasons = " ".join(notice.message for pool in pools for notice in pool.notices[-1:])
            raise group_error(group, f"describes no node that could be added. {reasons}".rstrip(), "template")
        if len(sources) > 1 and not may_choose:
            problem = f"allows {len(sources):,} sorts of node, and must allow one here. Ask `prediction` to choose."
            raise group_error(group, problem, "template")
        for field, value in (("count", group.count), ("price", group.price)) if len(sources) > 1 else ():
            if value:
                raise group_error(group, "would apply to every type of the pool. Give one type a group.", field)
        for pool in pools:
            count = int(not may_choose) if group.count is None else group.count
            if pool.sources and (limit := _exceeded_limit(pool, pool.sources[0], count)):
                raise group_error(group, f"{count:,} is over {pool.limit_in_words(limit)}.", "count")
        self.pools += pools
        return sources

    def _of_pool(self, pool: Pool, prefix: str, taken: set[str]) -> Iterator[NodeSource]:
        """Yield a source for each of a pool's offers, under a name that is not `taken`."""
        for offer in pool.offers:
            parts = (offer.group.name,) if len(pool.offers) > 1 else ()
            name, number = group_name(prefix, *parts), 1
            while name in taken:
                name = f"{group_name(prefix, *parts)[: LONGEST_NAME - 5].rstrip('-.')}-{(number := number + 1)}"
            if source := self._of_offer(offer, name):
                taken.add(name)
                source.price = self.prices.own(prefix, pool.name)
                yield source

    def _of_offer(self, offer: Offer, name: str) -> NodeSource | None:
        group, machine, launch = offer
        if machine is None or launch is None:
            return NodeSource(replace(group, name=name), self.peers)
        region, zones = self._instances.place_of(group, machine.provider)
        group = replace(group, name=name, region=region, zones=zones)
        instance = self._instances.launched(machine, group, region, launch)
        if not _has_room(instance, group):
            return None
        return NodeSource(replace(group, instance_type=machine.id), self.peers, instance)

    def _of_types(self, group: NodeGroup, taken: set[object], *, has_other_groups: bool) -> Iterator[NodeSource]:
        machines, arm_types = self._chosen(group)
        has_other_pools = has_other_groups or not all(machine.gpus for machine in machines)
        is_single, is_empty = _is_single(group), True
        for machine in machines:
            region, zones = self._instances.place_of(group, machine.provider)
            name = group.name if group.name and is_single else _name_for(machine, group.name)
            instance = self._instances.of(
                machine, group, region, pool=group.name or name, has_other_pools=has_other_pools
            )
            if not _has_room(instance, group):
                if is_single:
                    raise group_error(group, f"{machine.name} is too small for a node.", "instanceType")
                continue
            is_empty = False
            if not (is_single or group.name):
                if (key := _unnamed(machine, group)) in taken:
                    continue
                taken.add(key)
            own = replace(group, name=name, instance_type=machine.id, region=region, zones=zones)
            source = NodeSource(own, self.peers, instance)
            source.price = self.prices.own(group.name)
            self.arm_types[name] = arm_types
            yield source
        if is_empty:
            raise group_error(group, "each of its types is too small for a node.", "instanceType")

    def _chosen(self, group: NodeGroup) -> tuple[list[InstanceType], list[InstanceType]]:
        """Return the types that a group stands for, and the Arm types that its patterns left out."""
        stated = group.architectures or ([group.labels[ARCH]] if ARCH in group.labels else [])
        kept: dict[str, InstanceType] = {}
        left_out: dict[str, str] = {}
        arm_types: list[InstanceType] = []
        for text in group.instance_types:
            with _about(group):
                types = matching(text)
            provider = types[0].provider
            if group.region and not provider.is_region(group.region):
                problem = f'"{shown(group.region)}" is not a region of {provider.name}, such as {provider.region}.'
                raise group_error(group, problem, "region")
            if is_pattern(text):
                if stated and not any(machine.arch in stated for machine in types):
                    raise group_error(group, f'"{shown(text)}" matches no type for {listed(stated)}.', "instanceType")
                types = [machine for machine in types if not stated or machine.arch in stated]
                architectures = stated or self._usual_architectures
                types, others = choose(types, architectures, self._price_test(group, provider), self._selections.types)
                left_out |= {machine.id: word for word, machines in others.items() for machine in machines}
                arm_types += [machine for machine in others.get("architecture", ()) if machine.arch == "arm64"]
            kept |= {machine.id: machine for machine in types}
        if counts := Counter(word for name, word in left_out.items() if name not in kept):
            reasons = listed((f"{count:,} {_LEFT_OUT.get(word, word)}" for word, count in counts.items()), None)
            message = f"{listed(map(shown, group.instance_types))}: {counted(len(kept), 'type')} kept. Left out are"
            self.warnings.append(Notice("nodeGroups", f"{message} {reasons}. Name a type or its family to include it."))
        if not stated and any(map(is_pattern, group.instance_types)) and len({own.arch for own in kept.values()}) > 1:
            message = "The types are of both architectures, so a pod that selects neither may get either."
            self.warnings.append(Notice("nodeGroups", message))
        return list(kept.values()), [machine for machine in arm_types if machine.id not in kept]

    @cached_property
    def _usual_architectures(self) -> set[str]:
        """Return the cluster's architecture, with any that a pod needs. Only amd64 is sure to suit a mixed cluster."""
        present = {node.labels.get(ARCH) for node in self.peers.nodes}
        return {"arm64" if present == {"arm64"} else "amd64"} | self._selections.architectures

    def _price_test(self, group: NodeGroup, provider: Provider) -> Callable[[InstanceType], bool]:
        region, _ = self._instances.place_of(group, provider)
        return lambda machine: self.prices.of_type(machine, region) is not None

    def _set_prices(self, sources: list[NodeSource]) -> None:
        by_label: dict[NodeSource, Price | None] = {}
        for source in sources:
            group, instance = source.group, source.instance
            if instance is None:
                source.price = self.prices.own(group.name) or source.price
            if source.price is None and group.price is not None:
                source.price = Price(group.price)
            if source.price is None and instance:
                source.price = self.prices.own(group.name) or self.prices.of_type(instance.machine, group.region)
            elif source.price is None:
                node = source.node(0)
                by_label[source] = self.prices.own(type_label(node)) if group.resources else self.prices.of_node(node)
        # Groups that were given no prices are still counted, unless their labels price them all.
        if all(by_label.values()) or any(source.price for source in sources):
            for source, price in by_label.items():
                source.price = price
        for source in sources:
            if source.price:
                source.group = replace(source.group, price=source.price.amount)


def providers_in(groups: Sequence[NodeGroup]) -> list[Provider]:
    found: list[Provider] = []
    for group in groups:
        with _about(group):
            found += map(provider_of, group.instance_types)
        found += objects.providers if (objects := PoolObjects.in_template(group, Catalog())) else ()
    return list(dict.fromkeys(found))


def _overlaid(offered: NodeGroup, group: NodeGroup) -> NodeGroup:
    """Return a pool's offer with what the group that holds the pool says itself."""
    own = {"zones": group.zones, "max_pods": group.max_pods, "nodes_per_switch": group.nodes_per_switch}
    return replace(
        offered,
        labels=offered.labels | group.labels,
        taints=(*offered.taints, *group.taints),
        count=group.count,
        price=group.price,
        reserved=group.reserved,
        switch_strategy=group.switch_strategy,
        **{field: value for field, value in own.items() if value},
    )


def _exceeded_limit(pool: Pool, source: NodeSource, count: int) -> str | None:
    usage = usage_of([source.node(0)])
    return next((name for name, left in pool.left.items() if usage[name] * count > left), None)


def _drop_unpriced(pool: Pool) -> None:
    """Leave out the sources without a price, which cannot be compared with the others."""
    priced = [source for source in pool.sources if source.price]
    if pool.sources and not priced:
        pool.note(f"No price is known for {pool.title}, so it is left out. Give one in `prices`.", unmodelled=True)
    pool.sources = priced


@contextmanager
def _about(group: NodeGroup) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if error.object else group_error(group, error.problem, "instanceType") from None


def _check_types(group: NodeGroup, *, may_choose: bool) -> None:
    if group.instance_type is None or _is_single(group):
        return
    if not group.instance_types:
        raise group_error(group, "is an empty list.", "instanceType")
    if not may_choose:
        problem = "must be one type here. A pattern or a list is for a question that chooses, such as prediction."
        raise group_error(group, problem, "instanceType")
    if any(map(is_pattern, group.instance_types)):
        if group.count:
            raise group_error(group, "would apply to every type of the pattern. Give one type a group.", "count")
        if group.price is not None:
            raise group_error(group, "would apply to every type of the pattern. Use `prices`.", "price")


def _is_single(group: NodeGroup) -> bool:
    return len(group.instance_types) == 1 and not is_pattern(group.instance_types[0])


def _types_in(group: NodeGroup) -> list[InstanceType]:
    with _about(group):
        return [] if group.name else matching(group.instance_types[0])


def _unnamed(machine: InstanceType, group: NodeGroup) -> object:
    """Return a key that is the same for groups without a name whose nodes could stand in for one another."""
    return machine.id, frozenset(group.labels.items()), group.taints, group.zones, group.region


def _name_for(machine: InstanceType, prefix: str) -> str:
    name = machine.name.lower().replace("_", "-")
    return f"{prefix[: LONGEST_NAME - len(name) - 1].rstrip('-.')}-{name}" if prefix else name


def _has_room(instance: Instance, group: NodeGroup) -> bool:
    """Return whether anything is left for pods. For one type, too large a reservation is an error of its own."""
    room = instance.shape.allocatable
    reserved = {} if _is_single(group) else amounts(group.reserved)
    return instance.shape.is_usable and all(room.get(name, amount) >= amount for name, amount in reserved.items())


def _assumptions(sources: Sequence[NodeSource]) -> Iterator[Notice]:
    by_words: dict[str, list[str]] = {}
    for source in sources:
        if source.assumed:
            by_words.setdefault(listed(source.assumed, most=6), []).append(source.group.name)
    for words, names in by_words.items():
        message = f"The nodes of {listed(names)} get what the cluster's nodes have: {words}."
        yield Notice("nodeGroups", f"{message} A `template` can say otherwise.")
