"""Finds the autoscalers that would resize a question's pods, or add nodes for them."""

from collections.abc import Iterable, Iterator

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.catalog.custom import CustomObject
from kubefit.simulator.catalog.roles import Role
from kubefit.simulator.kinds.node_pools import NodePool
from kubefit.simulator.schema.questions import PendingSection
from kubefit.simulator.simulation.result import Result
from kubefit.simulator.snapshot import Snapshot

_KARPENTER_POOLS = {"karpenter.sh/nodepool": "NodePool", "karpenter.sh/provisioner-name": "Provisioner"}


def resize_notices(autoscaler: VerticalPodAutoscaler, spec: PodSpec) -> Iterator[Notice]:
    """Yield a notice if a VPA may give pods more than the requests of `spec`, as one without a recommendation may."""
    recommended = autoscaler.status.recommendation.container_recommendations
    targets = {entry.container_name: entry.target for entry in recommended}
    resized = []
    for container in spec.containers if autoscaler.sizes_new_pods else ():
        policy, requests = autoscaler.policy_for(container.name), container.resources.requests
        grows = any(
            resource not in requests or amount.milli > requests[resource].milli
            for resource, amount in targets.get(container.name, {}).items()
            if policy.controlled_resources is None or resource in policy.controlled_resources
        )
        if (grows or not targets) and policy.mode not in ("Off", False):
            resized.append(container.name)
    if resized:
        message = (
            f"It may raise the requests of {listed(resized)} in the pods of {autoscaler.target.title}, "
            "which are counted without that."
        )
        yield Notice(autoscaler.ref, message, unmodelled=True)


def scaled_by(scaler: CustomObject) -> list[ObjectRef]:
    """Return the workload that a custom autoscaler names, if it names one."""
    targets = scaler.values("spec.targetRef") + scaler.values("spec.scaleTargetRef")
    return [
        ObjectRef(str(target.get("kind") or "Deployment"), scaler.ref.namespace, str(target.get("name")))
        for target in targets
        if isinstance(target, dict)
    ]


def node_autoscaler_warnings(snapshot: Snapshot, custom: Iterable[CustomObject], result: Result) -> list[Notice]:
    """Return warnings about what might add nodes for the pods that have none."""
    adders = [pool.ref for pool in custom if pool.role is Role.NODE_POOL]
    adders += [pool.ref for pool in result.plane.cluster.objects.all(NodePool) if pool.spec.replicas is None]
    adders += [
        ObjectRef(kind, "", shown(node.metadata.labels[label]))
        for node in snapshot.nodes.values()
        for label, kind in _KARPENTER_POOLS.items()
        if label in node.metadata.labels
    ]
    adders += [ref for ref in snapshot.owners.workloads if "cluster-autoscaler" in ref.name]
    if result.scale_up and result.scale_up.fits:
        adders = [ref for ref in adders if ref.kind != "NodePool" or ref.name in result.scale_up.pools]
    message = "It may add nodes for the pods that have none, and those are not counted."
    is_worked_out = result.scale_up or (isinstance(result.section, PendingSection) and result.section.nodes)
    message += "" if is_worked_out else " Ask `prediction` how many."
    return [Notice(ref, message) for ref in dict.fromkeys(adders)]
