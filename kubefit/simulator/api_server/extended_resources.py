"""Applies the admission plugin ExtendedResourceToleration, where the snapshot shows that it is on."""

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import Taint
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.text import listed
from kubefit.simulator.api_server.history import History
from kubefit.simulator.kueue.managed import tolerations_on_offer
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.snapshot.extended_resources import MANAGED, extended_resource_tolerations


def with_resource_tolerations(
    template: PodTemplate, workload: ObjectRef, snapshot: Snapshot, cluster: Cluster, history: History
) -> PodTemplate:
    """Return the pod with the plugin's tolerations. Warn if they would matter and the plugin may be on."""
    own, wanted = template.spec.tolerations, extended_resource_tolerations(template)
    added = tuple(toleration for toleration in wanted if toleration not in own) if wanted else ()
    if not added or snapshot.tolerates_extended_resources is False:
        return template
    if snapshot.tolerates_extended_resources or any(cluster.nodes.label(key).size > 1 for key in MANAGED):
        return template.with_spec(tolerations=own + added)
    barring = cluster.nodes.untolerated_taints(
        own + tolerations_on_offer(template, workload, cluster.objects), hard=True
    )
    if taints := [taint for taint in barring if is_for_its_resource(taint, template)]:
        message = (
            f"It would tolerate {listed(taints)} if the API server runs ExtendedResourceToleration, as on GKE, EKS "
            "and AKS. The snapshot does not show that it does. If it does, add the toleration to the manifest."
        )
        history.warn(workload, message)
    return template


def is_for_its_resource(taint: Taint, template: PodTemplate) -> bool:
    """Return whether the plugin would let the pod tolerate this taint."""
    return any(toleration.tolerates(taint) for toleration in extended_resource_tolerations(template))
