"""Reads one of Karpenter's NodePools as the set of nodes that it may launch."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from operator import ge

from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.objects.base import Labels, ObjectRef
from kubefit.scheduling.objects.node import BETA_ZONE, HOSTNAME, OS, REGION, ZONE, Node
from kubefit.scheduling.objects.quantity import amounts
from kubefit.scheduling.objects.selectors import Requirement
from kubefit.scheduling.text import agreeing, listed, shown
from kubefit.simulator.instance_types.catalogue import InstanceType, catalogue_of
from kubefit.simulator.instance_types.labels import karpenter_labels, service_labels
from kubefit.simulator.instance_types.prices import PriceList
from kubefit.simulator.instance_types.shapes import Setup, shape_of
from kubefit.simulator.kinds import spec_of
from kubefit.simulator.kinds.node_pools import CAPACITY_TYPE, AnyNodeClass, NodePool, kubelet_settings_in
from kubefit.simulator.node_groups.instances import Instances
from kubefit.simulator.node_groups.peers import OLD_LABELS
from kubefit.simulator.node_groups.pools.labelled import copies_of
from kubefit.simulator.node_groups.pools.node_classes import NodeSetup
from kubefit.simulator.node_groups.pools.open_labels import accepts, possible_values, variants
from kubefit.simulator.node_groups.pools.pool import Offer, Pool
from kubefit.simulator.node_groups.selections import Selections
from kubefit.simulator.schema.request import NodeGroup

_ZONE_ID = "topology.k8s.aws/zone-id"
_CAPACITY_TYPES = ("spot", "on-demand", "reserved")
"""In the order in which they are taken. Reserved capacity would come first, but its amount is unknown."""
_WELL_KNOWN = ("karpenter.k8s.aws/", "eks.amazonaws.com/instance-", "karpenter.azure.com/", "topology.k8s.aws/")
_MOST_VARIANTS = 16


def pool_of(
    node_pool: NodePool,
    classes: Mapping[ObjectRef, AnyNodeClass],
    nodes: list[Node],
    instances: Instances,
    prices: PriceList,
    selections: Selections,
) -> Pool:
    """Return a NodePool's pool. `nodes` are those that it has now."""
    spec = node_pool.spec
    pool = Pool(node_pool.name, node_pool.ref, node_pool.title, nodes, amounts(spec.limits), spec.weight)
    is_unready = any(own.type == "Ready" and own.status in ("False", False) for own in node_pool.status.conditions)
    setup = NodeSetup.of(node_pool, classes)
    if spec.replicas is not None:
        pool.note("It has a fixed number of replicas, so it adds no nodes for pods.")
    elif is_unready or node_pool.metadata.deletion_timestamp:
        pool.note(f"It is {'not ready' if is_unready else 'being deleted'}, so it adds no nodes.")
    elif setup is None or setup.ami_family.startswith("windows"):
        why = "Its nodes run Windows" if setup else "It names no node class of AWS or Azure"
        outcome = "only copies of its nodes are tried" if nodes else "it is left out"
        pool.note(f"{why}, so its requirements are not followed, and {outcome}.", unmodelled=True)
        pool.offers += copies_of(nodes)
    else:
        pool.offers += _Reader(pool, setup, instances, prices, selections).offers()
    return pool


def _meets(labels: Labels, rules: list[Requirement]) -> bool:
    return all(rule.accepts(labels.get(rule.key)) for rule in rules)


class _Reader:
    """The reader of one NodePool's requirements, which notes on the pool what it cannot follow."""

    def __init__(
        self, pool: Pool, setup: NodeSetup, instances: Instances, prices: PriceList, selections: Selections
    ) -> None:
        self._pool, self._setup, self._instances = pool, setup, instances
        self._prices, self._selections = prices, selections
        self._template = template = setup.pool.spec.template
        self._labels = template.metadata.labels | setup.labels
        self._rules: dict[str, list[Requirement]] = {}
        stated = (Requirement(key, "In", (value,)) for key, value in self._labels.items())
        for rule in (*stated, *filter(None, (own.rule for own in template.spec.requirements))):
            self._rules.setdefault(OLD_LABELS.get(rule.key, rule.key), []).append(rule)
        self._types = {
            machine.name: (machine, service_labels(machine, spot=False) | karpenter_labels(machine))
            for machine in catalogue_of(setup.provider).types.values()
        }
        self._keys_of_types = {key for _, labels in self._types.values() for key in labels} - {CAPACITY_TYPE}

    def offers(self) -> Iterator[Offer]:
        self._note_doubts()
        self._note_zones()
        region, zones = self._place
        allowed, choices = self._allowed_types(), self._choices()
        empty = [key for key, values in choices.items() if not values]
        if lacking := ["instance type"] * (not allowed) + ["zone"] * (not zones) + [f"value of {key}" for key in empty]:
            self._pool.note(f"No {shown(lacking[0])} meets its requirements, so it adds no nodes.")
            return
        machines = [machine for machine in self._worth_trying(allowed) if self._meets_min_values(machine, allowed)]
        if not machines:
            self._pool.note("Too few instance types meet its requirements for its minValues, so it adds no nodes.")
        if len({machine.arch for machine in machines}) > 1:
            self._pool.note("It allows both architectures, so a pod that selects neither may get either.")
        ways = variants(choices, zones, self._selections.specs)
        if len(ways) > _MOST_VARIANTS:
            message = f"Pods ask for {len(ways):,} combinations of its labels, and only {_MOST_VARIANTS} are tried."
            self._pool.note(message, unmodelled=True)
        for way in ways[:_MOST_VARIANTS]:
            own = [value for key, value in way.items() if ways[0].get(key) != value]
            if way[CAPACITY_TYPE] == "reserved":
                self._pool.note("Its capacity reservations are not read, and are taken to be enough.", unmodelled=True)
            for machine in machines:
                group = NodeGroup(
                    name="-".join((machine.name, *own)),
                    region=region,
                    zones=(way[ZONE],) if ZONE in way else tuple(zones),
                    max_pods=self._setup.max_pods(machine),
                    disk_size=self._setup.disk_size(machine),
                    labels=self._labels | way | (zones[way[ZONE]] if ZONE in way else {}),
                    taints=self._template.spec.taints,
                )
                yield Offer(group, machine, self._setup.launch(machine))

    @cached_property
    def _place(self) -> tuple[str, dict[str, Labels]]:
        """Return the pool's region, and its zones, each with the labels that follow from it."""
        provider, subnets = self._setup.provider, self._setup.node_class.status.subnets
        ids = {subnet.zone: subnet.zone_id for subnet in subnets if subnet.zone}
        zones, regions = (self._listed(key) for key in (ZONE, REGION))
        stated = NodeGroup(zones=tuple(sorted(ids) or zones), region=next(iter(regions), None))
        region, usual = self._instances.place_of(stated, provider)
        found = {}
        for zone in usual:
            labels = {ZONE: zone, provider.csi_zone_label: zone} | ({_ZONE_ID: ids[zone]} if ids.get(zone) else {})
            if all(accepts(self._rules.get(key, ()), value) for key, value in (labels | {REGION: region}).items()):
                found[zone] = labels | ({BETA_ZONE: zone} if BETA_ZONE in self._selections.keys else {})
        return region, found

    def _listed(self, key: str) -> list[str]:
        rules = self._rules.get(key, ())
        return possible_values(rules) if any(rule.operator == "In" for rule in rules) else []

    def _allowed_types(self) -> list[InstanceType]:
        rules = [rule for key, own in self._rules.items() if key in self._keys_of_types for rule in own]
        images = [[*filter(None, (own.rule for own in ami.requirements))] for ami in self._setup.node_class.status.amis]
        return [
            machine
            for machine, labels in self._types.values()
            if _meets(labels, rules) and (not images or any(_meets(labels, image) for image in images))
        ]

    def _choices(self) -> dict[str, list[str]]:
        """Return the values of each label that neither the type nor the zone decides."""
        choices = {CAPACITY_TYPE: [own for own in _CAPACITY_TYPES if accepts(self._rules.get(CAPACITY_TYPE, ()), own)]}
        decided = {*self._keys_of_types, CAPACITY_TYPE, ZONE, REGION, HOSTNAME, self._setup.provider.csi_zone_label}
        for key, rules in self._rules.items():
            is_absent = all(rule.operator in ("DoesNotExist", "NotIn") for rule in rules) and not accepts(rules, "any")
            if key not in decided and not key.startswith(_WELL_KNOWN) and not is_absent:
                choices[key] = possible_values(rules, self._selections.values.get(key, ()))
        return choices

    def _worth_trying(self, machines: list[InstanceType]) -> list[InstanceType]:
        """Leave out the types that have no price, and those that a cheaper one of the same size can stand in for."""
        region, _ = self._place
        prices = {
            machine.name: price.amount for machine in machines if (price := self._prices.of_type(machine, region))
        }
        keys = sorted(self._selections.keys & self._keys_of_types)
        merits: dict[object, list[tuple[int, ...]]] = {}
        kept = set()
        priced = [machine for machine in machines if machine.name in prices] or machines
        for machine in sorted(priced, key=lambda own: (prices.get(own.name, 0), own.is_metal)):
            launch, disk = self._setup.launch(machine), self._setup.disk_size(machine)
            pods = self._setup.max_pods(machine) or launch.max_pods
            setup = Setup(pods, disk.value if disk else None, launch.old_aks_rule, launch.kubelet)
            room = shape_of(machine, setup).allocatable
            labels = self._types[machine.name][1]
            alike = merits.setdefault((machine.cpu, machine.memory_mib, *room, *map(labels.get, keys)), [])
            own = (*room.values(), machine.volume_limit or 0)
            if self._instances.has_seen(machine) or not any(all(map(ge, other, own)) for other in alike):
                alike.append(own)
                kept.add(machine.name)
        return [machine for machine in machines if machine.name in kept]

    def _meets_min_values(self, machine: InstanceType, allowed: list[InstanceType]) -> bool:
        """Return whether enough other types could hold all that this one can, as Karpenter demands of a node."""
        rules = [own for own in self._template.spec.requirements if own.min_values and own.key in self._keys_of_types]
        larger = [
            self._types[other.name][1]
            for other in (allowed if rules else ())
            if other.cpu >= machine.cpu and other.memory_mib >= machine.memory_mib and other.gpus >= machine.gpus
        ]
        return all(
            len({own[rule.key] for own in larger if rule.key in own}) >= (rule.min_values or 0) for rule in rules
        )

    def _note_zones(self) -> None:
        pool, (_, zones) = self._pool, self._place
        if zones and self._setup.is_known and not (self._setup.node_class.status.subnets or self._listed(ZONE)):
            pool.note(f"Its node class shows no subnets, so its zones are taken to be {listed(map(shown, zones))}.")
        spread = (rule for spec in self._selections.specs for rule in spec.topology_spread_constraints)
        empty = sorted(zones.keys() - {node.zone for node in pool.nodes})
        if empty and len(zones) > 1 and any(rule.topology_key == ZONE for rule in spread):
            pool.note(
                f"It has no node in {listed(map(shown, empty))}. Karpenter spreads pods over such zones too, and the "
                "scheduler does not, so Karpenter may add more nodes than a plan does."
            )

    def _note_doubts(self) -> None:
        pool, setup, (_, zones) = self._pool, self._setup, self._place
        if not setup.is_known:
            ref, kind = self._template.spec.node_class_ref, setup.node_class.kind
            spec = spec_of(kind, f"{kind.partition('.')[2]}/v1".lstrip("/"))
            fetch = how_to_fetch(spec.plural if spec else "nodeclasses")
            message = f"Its {ref.kind} {shown(ref.name)} is missing, so the default settings are assumed. {fetch}"
            pool.note(message, unmodelled=True)
        wanted = setup.node_class.spec
        unread = {
            f"{listed(settings := kubelet_settings_in(wanted.user_data).split())} in userData": settings,
            "networkInterfaces": wanted.network_interfaces,
            "placementGroupSelector": wanted.placement_group_selector,
        }
        if fields := [field for field, is_set in unread.items() if is_set]:
            are = agreeing(len(fields), "is", "are")
            pool.note(f"Its node class sets {listed(fields)}, which {are} not followed.", unmodelled=True)
        if wanted.capacity_reservation_selector_terms:
            pool.note("Its capacity reservations are not read. Karpenter uses them first, so it may add other types.")
        known = {*self._keys_of_types, *self._labels, *(key for labels in zones.values() for key in labels)}
        if unknown := [key for key in self._rules if key.startswith(_WELL_KNOWN) and key not in known and zones]:
            those = agreeing(len(unknown), "that requirement is", "those requirements are")
            message = f"The catalogue does not know {listed(map(shown, unknown))}, so {those} not followed."
            pool.note(message, unmodelled=True)
        narrowed = self._selections.values.keys() & (self._keys_of_types - {OS})
        if narrowed and any(own.min_values for own in self._template.spec.requirements):
            message = f"Its minValues are checked without the pods' own rules on {listed(sorted(narrowed))}."
            pool.note(message, unmodelled=True)
