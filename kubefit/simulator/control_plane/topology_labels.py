"""Copies a node's zone and region to the pods that are bound to it, as PodTopologyLabels admission does.

Labels of their own would keep replicas from sharing a template. So they are copied only when a pod is about to be
scheduled whose selectors can see them.
"""

from msgspec.structs import replace

from kubefit.scheduling.framework.scheduler import Outcome
from kubefit.scheduling.objects.node import REGION, ZONE
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.simulator.api_server import ApiServer

_KEYS = (ZONE, REGION)


def selects_by_topology_labels(template: PodTemplate) -> bool:
    spec = template.spec
    selectors = [constraint.label_selector for constraint in spec.topology_spread_constraints]
    for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity) if template.has_pod_affinity else ():
        selectors += [term.label_selector for term in rules.required]
        selectors += [weighted.pod_affinity_term.label_selector for weighted in rules.preferred]
    return any(rule.key in _KEYS for selector in selectors if selector for rule in selector.compiled().requirements)


def label_placed_pods(server: ApiServer, done: Outcome | None) -> Outcome | None:
    """Label the pods that were placed after `done`. Return the last placement, which is the next call's `done`."""
    cluster, placements = server.cluster, server.history.placements
    for index in reversed(range(len(placements))):
        if placements[index] is done:
            break
        pod = placements[index].pod
        if server.pods_of(pod.workload).get(pod.name) is not pod:
            continue  # It has been deleted or replaced since.
        node = cluster.nodes.position[pod.node]
        labels = {key: value for key in _KEYS if (value := cluster.nodes[node].labels.get(key)) is not None}
        labelled = replace(pod, template=pod.template.with_labels(labels))
        cluster.remove_pod(pod)
        cluster.add_pod(labelled, node)
        server.members.edit(pod.workload)[pod.name] = labelled
        placements[index] = replace(placements[index], pod=labelled)
    return placements[-1] if placements else None
