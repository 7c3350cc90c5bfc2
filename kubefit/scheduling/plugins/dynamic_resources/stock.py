"""Reads from a snapshot which pods hold which allocations."""

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.dynamic_resources import extended
from kubefit.scheduling.plugins.dynamic_resources.allocations import Allocations
from kubefit.scheduling.plugins.dynamic_resources.demand import Demand
from kubefit.scheduling.plugins.dynamic_resources.holdings import PLUGIN, Allocated, Held, Standing, Stock
from kubefit.scheduling.plugins.dynamic_resources.objects import DeviceClass, ResourceClaim, ResourceSlice
from kubefit.scheduling.plugins.dynamic_resources.pod_claims import Awaited, claims_of, is_owned_by, names_pod


def stock_of(cluster: Cluster) -> Stock | None:
    """Return None for a cluster that has neither claims nor devices."""
    objects = cluster.objects
    if not objects.has(ResourceClaim) and not objects.has(ResourceSlice):
        return None
    bound = {pod.key: pod for pod, _ in cluster.bound_pods()}
    users = [pod for pod in bound.values() if pod.template.spec.resource_claims]
    naming: dict[str, list[Pod]] = {}
    for pod in users:
        for entry in pod.template.spec.resource_claims:
            naming.setdefault(f"{pod.namespace}/{entry.resource_claim_name}", []).append(pod)
    held: dict[Pod, list[Held]] = {}
    standing = {}
    for claim in objects.all(ResourceClaim):
        if claim.status.allocation:
            key, allocated = claim.ref.key, Allocated.of(claim.status.allocation)
            pods, others = _users_of(claim, bound)
            for pod in dict.fromkeys([*pods, *naming.get(key, ())]):
                held.setdefault(pod, []).append(Held("", key, allocated))
            if others or not (pods or key in naming):
                standing[key] = Standing(allocated, others)
    stock = Stock(running={pod.key: (pod, tuple(claims)) for pod, claims in held.items()}, standing=standing)
    partial = tuple(pod.key for pod in users if pod in held and len(held[pod]) < _claims_named(pod))
    stock = replace(stock, unknown=partial)
    may_use = bound.values() if extended.providers(objects, cluster.kubernetes) else users
    lacking = [pod for pod in may_use if pod not in held and (_claims_named(pod) or _classes_of(pod, cluster))]
    return _with_assumed_devices(stock, lacking, cluster) if lacking else stock


def _claims_named(pod: Pod) -> int:
    return len({entry.resource_claim_name or (entry.name,) for entry in pod.template.spec.resource_claims})


def _classes_of(pod: Pod, cluster: Cluster) -> dict[str, DeviceClass]:
    """Return the classes that provide a bound pod's extended resources on its node."""
    node = cluster.nodes.position[pod.node]
    classes = extended.provided_to(pod.template, cluster.objects, cluster.kubernetes)
    return {name: known for name, known in classes.items() if extended.nodes_left_to_dra(cluster, name)[node]}


def _users_of(claim: ResourceClaim, bound: dict[str, Pod]) -> tuple[list[Pod], tuple[str, ...]]:
    """Return the bound pods that own the claim or have reserved it, and the names of its other consumers."""
    owners = (bound.get(f"{claim.namespace}/{owner.name}") for owner in claim.metadata.owner_references)
    pods, others = [pod for pod in owners if pod and is_owned_by(claim, pod)], []
    for consumer in claim.status.reserved_for:
        pod = bound.get(f"{claim.namespace}/{consumer.name}") if consumer.resource == "pods" else None
        if pod and names_pod(consumer.name, consumer.uid, pod):
            pods.append(pod)
        else:
            others.append(consumer.name)
    return pods, tuple(others)


def _with_assumed_devices(stock: Stock, pods: list[Pod], cluster: Cluster) -> Stock:
    """Give devices of their nodes to bound pods whose allocations the snapshot lacks, so that they do not look free."""
    scratch = cluster.fork()
    scratch.put(stock)
    ledger = scratch.ledger(Allocations)
    running, assumed, unknown = dict(stock.running), [], [*stock.unknown]
    for pod in pods:
        node, claims, given = cluster.nodes.position[pod.node], claims_of(pod, cluster.objects), None
        if not isinstance(claims, Awaited) and all(claim.spec for claim in claims):
            demand = Demand(pod, scratch, claims, _classes_of(pod, cluster))
            given = None if demand.missing_class else demand.given_on(node)
        if given is None:
            unknown.append(pod.key)
        else:
            assumed.append(pod.key)
            running[pod.key] = pod, given
            ledger.add_pod(replace(pod, holdings={PLUGIN: given}), node)
    return replace(stock, running=running, assumed=tuple(assumed), unknown=tuple(unknown))
