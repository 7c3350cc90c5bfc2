"""The labels and annotations by which pods join gangs and Volcano's queues, or ask for exclusive topology."""

COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"
OLD_COSCHEDULING_LABEL = "pod-group.scheduling.sigs.k8s.io"
LIGHTWEIGHT = f"{OLD_COSCHEDULING_LABEL}/"
"""The prefix of the labels that define a gang without a PodGroup, which Koordinator still reads."""
GANG_LABELS = (COSCHEDULING_LABEL, OLD_COSCHEDULING_LABEL, f"{LIGHTWEIGHT}name")
KOORDINATOR = "gang.scheduling.koordinator.sh/"
KOORDINATOR_NAME = f"{KOORDINATOR}name"
MATCH_POLICIES = (f"{KOORDINATOR}match-policy", f"{LIGHTWEIGHT}match-policy")

VOLCANO = "volcano"
"""The name of its scheduler."""
DEFAULT_QUEUE = "default"
VOLCANO_GROUP_NAMES = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
VOLCANO_QUEUES = (VOLCANO_QUEUE, "volcano.sh/queue-name")
VOLCANO_MINIMUM = "scheduling.volcano.sh/group-min-member"
VOLCANO_TASK = "volcano.sh/task-spec"

GANG_NAMES = (*GANG_LABELS, KOORDINATOR_NAME, *VOLCANO_GROUP_NAMES)

LEADER_WORKER_SET_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"
JOB_SET_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
NOT_FOLLOWED = (
    f"{KOORDINATOR}network-topology-spec",
    "volcano.sh/network-topology-mode",
    "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology",
    "alpha.jobset.sigs.k8s.io/node-selector",
    "ray.io/scheduler-name",
    "ray.io/gang-scheduling-enabled",
)
"""The keys on a workload, its pods or its PodGroup that tie a gang to a topology, or make one in another way."""

GANG_ANNOTATIONS = (
    *(f"{KOORDINATOR}{key}" for key in ("name", "min-available", "groups")),
    *MATCH_POLICIES,
    *VOLCANO_GROUP_NAMES,
    *VOLCANO_QUEUES,
    VOLCANO_MINIMUM,
    VOLCANO_TASK,
    LEADER_WORKER_SET_EXCLUSIVE,
    JOB_SET_EXCLUSIVE,
    *NOT_FOLLOWED,
)
"""Those that the service stores."""
