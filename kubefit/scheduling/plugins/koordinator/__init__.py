"""Koordinator's DeviceShare, NodeNUMAResource and Reservation, and the topology manager that the first two share.

Each package has pure rules over one node, and a `plugin` module that puts them at the extension points. In a cycle
they build on one another in this order:

1. `reservation.matching.Matches`: the reservations that the pod may use on each node.
2. `deviceshare.cycle_state.DeviceShareState`: the devices that each node can give the pod, given those reservations.
3. `numa.admission.Admissions`: the NUMA nodes that the pod gets on each node, given those devices.
4. `reservation.nomination.Nominees`: the reservation that it would be assigned to, given all of that.
"""
