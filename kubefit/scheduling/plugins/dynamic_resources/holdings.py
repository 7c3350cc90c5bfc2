"""What claims were given, and which pods hold them.

A pod that is placed here has its claims in `Pod.holdings`. The snapshot's allocations are in the `Stock`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject, Metadata
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.selectors import NodeSelector
from kubefit.scheduling.plugins.dynamic_resources.node_devices import Share
from kubefit.scheduling.plugins.dynamic_resources.objects import Allocation

PLUGIN = "DynamicResources"

DeviceId = tuple[str, str, str]
"""A device's driver, pool and name."""


class Grant(NamedTuple):
    """One device that a claim was given."""

    request: str
    device: DeviceId
    admin_access: bool = False
    share: Share | None = None


class Allocated(NamedTuple):
    """A claim's allocation."""

    grants: tuple[Grant, ...]
    selectors: tuple[NodeSelector, ...] = ()
    """A node must match all of these to use the claim."""

    @classmethod
    def of(cls, written: Allocation) -> "Allocated":
        grants = []
        for result in written.devices.results:
            share = tuple([(name, amount.milli) for name, amount in result.consumed_capacity.items()])
            device = result.driver, result.pool, result.device
            grants.append(Grant(result.request, device, result.admin_access, share if result.share_id else None))
        return cls(tuple(grants), (written.node_selector,) if written.node_selector else ())


class Held(NamedTuple):
    """One of a pod's claims, with its allocation."""

    entry: str
    """Its name in the pod."""
    claim: str
    """The ResourceClaim's namespace and name. It is empty for a claim that is made in this run for the pod alone."""
    allocated: Allocated


class Standing(NamedTuple):
    """An allocation that lasts even when none of the cluster's bound pods uses it."""

    allocated: Allocated
    consumers: tuple[str, ...]
    """The names in its `reservedFor` that are not of such pods."""


class Stock(ApiObject, frozen=True):
    """A record of the snapshot's allocations. It is not an API kind."""

    namespaced = False

    metadata: Metadata = Metadata(PLUGIN)
    running: Mapping[str, tuple[Pod, tuple[Held, ...]]] = {}
    """By namespace and name, the bound pods that have claims."""
    standing: Mapping[str, Standing] = {}
    """By the claim's namespace and name."""
    assumed: tuple[str, ...] = ()
    """The bound pods whose allocations the snapshot lacks, and that were given devices of their nodes."""
    unknown: tuple[str, ...] = ()
    """Those for which that was not possible, or of whose claims it has only some."""

    @classmethod
    def of(cls, objects: ObjectStore) -> "Stock":
        return objects.get(cls, PLUGIN) or _NO_STOCK

    def held_by(self, pod: Pod) -> Sequence[Held]:
        if pod.holdings and PLUGIN in pod.holdings:
            return claims_given_to(pod)
        if not self.running or (found := self.running.get(pod.key)) is None:
            return ()
        was, held = found
        # A pod that is resized in place is the same pod. One that is made again under its name is not.
        is_same = (was.node, was.uid, was.start_time) == (pod.node, pod.uid, pod.start_time)
        return held if is_same and was.template.spec.resource_claims == pod.template.spec.resource_claims else ()


_NO_STOCK = Stock()


def claims_given_to(pod: Pod) -> Sequence[Held]:
    """Return the claims that the pod got when it was placed in this run."""
    held = pod.holdings.get(PLUGIN) if pod.holdings else None
    return held if isinstance(held, tuple) else ()
