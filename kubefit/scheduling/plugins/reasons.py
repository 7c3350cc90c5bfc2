"""The default plugins' messages. They are kept together as they change between releases, and `Behavior` picks one."""

UNSCHEDULABLE = "node(s) were unschedulable"
NODE_NAME = "node(s) didn't match the requested node name"
TAINTS = "node(s) had untolerated taint(s)"
NAMED_TAINT = "node(s) had untolerated taint {{{}: {}}}"
UNDECLARED_FEATURES = "node(s) didn't match Pod's required features"
GATED = "Scheduling is blocked due to non-empty scheduling gates"

NODE_AFFINITY = "node(s) didn't match Pod's node affinity/selector"
ENFORCED_NODE_AFFINITY = "node(s) didn't match scheduler-enforced node affinity"
NOT_NAMED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
NAMES_CONFLICT = "pod affinity terms conflict"

PORTS = "node(s) didn't have free ports for the requested pod ports"
TOO_MANY_PODS = "Too many pods"
INSUFFICIENT = "Insufficient {}"

SPREAD = "node(s) didn't match pod topology spread constraints"
SPREAD_LABEL = "node(s) didn't match pod topology spread constraints (missing required label)"
POD_AFFINITY = "node(s) didn't match pod affinity rules"
POD_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
EXISTING_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"

CLAIM_NOT_FOUND = 'persistentvolumeclaim "{}" not found'
CLAIM_LOST = 'persistentvolumeclaim "{}" bound to non-existent persistentvolume "{}"'
CLAIM_DELETED = 'persistentvolumeclaim "{}" is being deleted'
CLAIM_UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
VOLUME_NOT_FOUND = 'persistentvolume "{}" not found'
VOLUME_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
VOLUME_AFFINITY = "node(s) didn't match PersistentVolume's node affinity"
OLD_VOLUME_AFFINITY = "node(s) had volume node affinity conflict"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_STORAGE = "node(s) did not have enough free storage"
VOLUME_ZONE = "node(s) had no available volume zone"
VOLUME_COUNT = "node(s) exceed max volume count"
DRIVER_MISSING = "{} CSI driver is not installed on the node"
DISK_CONFLICT = "node(s) had no available disk"
READ_WRITE_ONCE_POD = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
OLD_READ_WRITE_ONCE_POD = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"

NO_DEVICE_CLASS = "request {}: device class {} does not exist"
CANNOT_ALLOCATE = "cannot allocate all claims"
CLAIM_ELSEWHERE = "resourceclaim not available on the node"
ALLOCATION_TIMED_OUT = "timed out trying to allocate devices"
ALLOCATION_FAILED = "error in allocating devices"
FILTER_ERROR = 'running "DynamicResources" filter plugin: {}'
TOO_MANY_CONSUMERS = (
    'ResourceClaim.resource.k8s.io "{}" is invalid: status.reservedFor: Too many: {}: must have at most {} items'
)
STILL_UNSCHEDULABLE = "still not schedulable"
NO_CLAIMS = "no new claims to deallocate"
NO_STATE = "not found"
PREEMPTION = "preemption: {}"
NEVER_PREEMPTS = "not eligible due to preemptionPolicy=Never."
NOT_HELPFUL = "Preemption is not helpful for scheduling"
NO_VICTIMS = "No preemption victims found for incoming pod"
