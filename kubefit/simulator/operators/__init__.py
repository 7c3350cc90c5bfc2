"""Custom kinds that make pods, such as a LeaderWorkerSet or a Prometheus.

A description (`description.py`; the built-in ones are in `built_in/`) says which pod sets an object of its kind has.
`expansion.py` turns each pod set into the built-in workload whose controller it borrows. From there on it is a
StatefulSet, Job, Deployment or DaemonSet like any other, in `Application.wanted` or in `Snapshot.owners.workloads`,
until the report adds an object's pod sets up again. `simulator/snapshot/operator_parts.py` finds what a dump has of an
object, and `simulator/api_server/pod_set_updates.py` says what applying it again does.

Such a workload's `ref`, and the `workload` of its pods, is a `PodSetRef` (`scheduling/objects/pod_sets.py`):

    ref.owner             the custom object: ref, api_group, metadata, manifest, suspended, and all its pod_sets
    ref.pod_set           name, count, template, and group

A pod set that is repeated, as for each group of a LeaderWorkerSet or each Job of a JobSet, is one workload each time,
and `group` is the index. The workload's own labels and annotations are those of the custom object. While that is
suspended, the workload has `spec.suspend` and no replicas, and `expansion.resumed` returns it with its count.

`owner.manifest` has only what the description reads, since the service stores no more. To read another field, list it
under the description's `reads`.
"""
