"""Makes the pod that a controller creates in place of one that is evicted or preempted."""

from msgspec.structs import replace

from scheduling.objects.pod import Pod
from simulator import devices
from simulator.api_server import ApiServer
from simulator.kinds import traits_of


def successor_of(server: ApiServer, pod: Pod) -> Pod | None:
    """Return the pod that its controller makes in its place. It keeps the name, so that a report can follow it."""
    traits = traits_of(pod.workload.kind)
    keeps_its_place = traits.has_ordinals or traits.one_per_node
    if pod.workload.kind == "Pod" or pod.placeholder or (pod.terminating and not keeps_its_place):
        return None
    template = workload.spec.template if (workload := server.snapshot.owners.workloads.get(pod.workload)) else None
    fresh = devices.without_allocations(pod, template.metadata.annotations if template else None)
    if template and template.spec.node_name:
        fresh = replace(fresh, template=fresh.template.with_spec(node_name=template.spec.node_name))
    is_tied = traits.one_per_node or (traits.has_ordinals and devices.local_data(pod))
    return replace(fresh, only_node=pod.node) if is_tied else fresh
