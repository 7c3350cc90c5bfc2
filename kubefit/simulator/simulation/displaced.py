"""Turns a loss of nodes into the workloads of a result."""

from collections import Counter
from dataclasses import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.node_loss import Loss
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.simulation.result import WorkloadResult


def displaced_workloads(loss: Loss, before: Cluster, of_apps: list[WorkloadResult]) -> list[WorkloadResult]:
    """Return the apps with all their pods, and then every other workload with the pods that had to move."""
    workloads = {workload.ref: replace(workload, on_nodes=workload.on_nodes.copy()) for workload in of_apps}
    applied = set(workloads)
    attempts = {attempt.pod.key: attempt for attempt in loss.plane.waiting()}
    lost, excused = {before.nodes.names[node] for node in loss.nodes}, {pod.key for pod in loss.excused}
    for workload in workloads.values():
        gone = Counter({name: count for name, count in workload.on_nodes.items() if name in lost})
        workload.on_nodes -= gone
        if workload.sample and goes_with_its_node(workload.sample):
            workload.desired -= gone.total()
    for pod in loss.staying:
        if pod.workload in applied and pod not in loss.homes:
            workloads[pod.workload].on_nodes[pod.node] += 1
    victims = {pod: node for pod, node in loss.victims.items() if pod.workload in applied}
    for pod in (*victims, *(pod for pod in loss.restarted if pod.workload in applied)):
        workloads[pod.workload].on_nodes -= Counter([pod.node])
    for pod, node in (loss.homes | victims).items():
        if node or (pod.template.priority >= 0 and pod.key not in excused):
            workload = workloads.setdefault(pod.workload, WorkloadResult(pod.workload, 0, Counter(), sample=pod))
            workload.desired += pod.workload not in applied
            if node:
                workload.on_nodes[node] += 1
            elif pod.key in attempts:
                workload.blame(attempts[pod.key])
            else:
                workload.failure = workload.failure or loss.uncreated.get(pod.key)
        elif pod.workload in applied:  # A placeholder is there to give way, and `mayLose` allows the others to.
            workloads[pod.workload].desired -= 1
    return list(workloads.values())


def stuck_pods(plane: ControlPlane, of_apps: list[WorkloadResult]) -> frozenset[str]:
    """Return the pods that have no node before any is lost, other than those of the apps."""
    applied = {workload.ref for workload in of_apps}
    return frozenset(attempt.pod.key for attempt in plane.waiting() if attempt.pod.workload not in applied)
