"""Reads the node groups of eksctl's configuration file as pools."""

import re
from collections.abc import Iterator, Mapping

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.node import Node, Taint
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.scheduling.text import agreeing, counted, listed, shown
from kubefit.simulator.instance_types.catalogue import InstanceType, catalogue_of
from kubefit.simulator.instance_types.providers import AWS
from kubefit.simulator.instance_types.shapes import Kubelet
from kubefit.simulator.kinds.node_pools import ClusterConfig, EksctlNodeGroup, InstanceSelector, kubelet_settings_in
from kubefit.simulator.node_groups.instances import Launch
from kubefit.simulator.node_groups.pools.labelled import copies_of
from kubefit.simulator.node_groups.pools.pool import NODES, Offer, Pool
from kubefit.simulator.schema.request import NodeGroup

GROUP_LABELS = ("alpha.eksctl.io/nodegroup-name", AWS.pool_labels[0])
_DEFAULT_TYPE = "m5.large"
_DEFAULT_SIZE = 2


def pools_of(config: ClusterConfig, nodes: Mapping[tuple[str, str], list[Node]]) -> Iterator[Pool]:
    """Yield a pool for each node group. `nodes` are the cluster's, by the label of their pool."""
    for field, groups in (("managedNodeGroups", config.managed_node_groups), ("nodeGroups", config.node_groups)):
        for index, group in enumerate(groups):
            if not group.name:
                raise InputError("is missing.", object=config.title, field=f"{field}[{index}].name")
            own = [node for key in GROUP_LABELS for node in nodes.get((key, group.name), ())]
            pool = Pool(group.name, config.ref, f"the node group {shown(group.name)}", own, {NODES: _max_size(group)})
            taints = _taints(group, config, f"{field}[{index}].taints")
            if machines := _types(group, pool):
                pool.offers += _offers(config, group, machines, taints, is_managed=field == "managedNodeGroups")
                _note_doubts(pool, group, machines)
            else:
                pool.offers += copies_of(own)
            yield pool
    others = {"fargateProfiles": config.fargate_profiles, "autoModeConfig": config.auto_mode_config.enabled}
    for field in filter(others.__getitem__, others):
        pool = Pool(field, config.ref, field, [])
        pool.note(f"It sets {field}, which may give pods other nodes, and is not followed.", unmodelled=True)
        yield pool


def _offers(
    config: ClusterConfig,
    group: EksctlNodeGroup,
    machines: list[InstanceType],
    taints: tuple[Taint, ...],
    *,
    is_managed: bool,
) -> Iterator[Offer]:
    is_spot = group.spot or not group.instances_distribution.on_demand_percentage_above_base_capacity
    labels = {"alpha.eksctl.io/cluster-name": config.name, GROUP_LABELS[0]: group.name}
    if is_managed:
        labels |= {GROUP_LABELS[1]: group.name, "eks.amazonaws.com/capacityType": "SPOT" if is_spot else "ON_DEMAND"}
    else:
        labels["node-lifecycle"] = "spot" if is_spot else "on-demand"
    settings = group.kubelet_extra_config
    kubelet = Kubelet.of(settings, reserves_by_max_pods=group.ami_family == "Bottlerocket")
    for machine in machines:
        own = NodeGroup(
            name=machine.name,
            region=config.metadata.region or None,
            zones=group.availability_zones or config.availability_zones,
            max_pods=group.max_pods_per_node or settings.max_pods or None,
            disk_size=parse_quantity(f"{group.volume_size}Gi"),
            labels=labels | group.labels,
            taints=taints,
        )
        launch = Launch((GROUP_LABELS[is_managed], group.name), kubelet, None if is_managed else machine.max_pods)
        yield Offer(own, machine, launch)


def _max_size(group: EksctlNodeGroup) -> int:
    if group.max_size is not None:
        return group.max_size
    return max((size for size in (group.desired_capacity, group.min_size) if size is not None), default=_DEFAULT_SIZE)


def _types(group: EksctlNodeGroup, pool: Pool) -> list[InstanceType]:
    """Return the types of a group's new nodes. Where they cannot be told, say so and return none."""
    types, selector = catalogue_of(AWS).types, group.instance_selector
    names = group.instance_types or group.instances_distribution.instance_types
    names = names or ((group.instance_type,) if group.instance_type not in ("", "mixed") else ())
    if group.ami_family.startswith("Windows"):
        problem = "runs Windows, whose nodes are not modelled"
    elif unknown := [name for name in names if name.lower() not in types]:
        problem = f"has {listed(map(shown, unknown))}, which {agreeing(len(unknown), 'is', 'are')} not in the catalogue"
    elif names:
        return [types[name.lower()] for name in dict.fromkeys(names)]
    elif group.launch_template:
        problem = "takes its type from a launch template, which is not read"
    elif selector == InstanceSelector():
        return [types[_DEFAULT_TYPE]]
    elif found := [machine for machine in types.values() if _is_selected(machine, selector)]:
        return found
    else:
        problem = "has an instanceSelector that matches no type in the catalogue"
    outcome = "Its nodes are copied instead." if pool.nodes else "It is left out."
    pool.note(f"The node group {shown(group.name)} {problem}. {outcome}", unmodelled=not pool.nodes)
    return []


def _is_selected(machine: InstanceType, selector: InstanceSelector) -> bool:
    size = str(selector.memory).lower()
    memory_mib = float(re.sub("[ a-z]", "", size)) * (1 if "m" in size else 1024)
    return (
        selector.cpus in (0, machine.cpu)
        and memory_mib in (0, machine.memory_mib)
        and selector.gpus in (None, machine.gpus)
        and (machine.arch == "arm64") == (selector.cpu_architecture == "arm64")
    )


def _taints(group: EksctlNodeGroup, config: ClusterConfig, field: str) -> tuple[Taint, ...]:
    if not isinstance(group.taints, dict):
        return group.taints
    parts = ((key, *text.rpartition(":")) for key, text in group.taints.items())
    written = [{"key": key, "value": value, "effect": effect} for key, value, _, effect in parts]
    return decode(written, tuple[Taint, ...], object=config.title, field=field)


def _note_doubts(pool: Pool, group: EksctlNodeGroup, machines: list[InstanceType]) -> None:
    name, selector = shown(group.name), group.instance_selector
    unread = {
        "launchTemplate": group.launch_template and not pool.nodes,
        "overrideBootstrapCommand": kubelet_settings_in(group.override_bootstrap_command),
        "preBootstrapCommands": kubelet_settings_in(group.pre_bootstrap_commands),
        "bottlerocket.settings.kubernetes": group.bottlerocket.settings.kubernetes,
        "efaEnabled": group.efa_enabled and not pool.nodes,
        "subnets": group.subnets and not group.availability_zones and not pool.nodes,
        "instanceSelector.allow": selector.allow,
        "instanceSelector.deny": selector.deny,
    }
    if fields := [field for field, is_set in unread.items() if is_set]:
        are = agreeing(len(fields), "is", "are")
        pool.note(f"The node group {name} sets {listed(fields, None)}, which {are} not followed.", unmodelled=True)
    if (group.min_size or 0) > len(pool.nodes):
        has = counted(len(pool.nodes), "node")
        pool.note(f"The node group {name} has {has}, and its minSize is {group.min_size:,}. A plan may add fewer.")
    if len({(machine.cpu, machine.memory_mib) for machine in machines}) > 1:
        message = f"The node group {name} has types of several sizes. AWS chooses among them, and may choose others."
        pool.note(message)
