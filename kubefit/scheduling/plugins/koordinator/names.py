"""The names of Koordinator's plugins, resources, labels and annotations."""

DOMAIN = "koordinator.sh"
ANY_KEY = f"*{DOMAIN}/*"
"""Any annotation of Koordinator's shows that the cluster runs it."""
API_VERSION = "scheduling.koordinator.sh/v1alpha1"
SCHEDULER = "koord-scheduler"

DEVICE_SHARE = "DeviceShare"
NODE_NUMA_RESOURCE = "NodeNUMAResource"
RESERVATION = "Reservation"

# Resources.
NVIDIA_GPU = "nvidia.com/gpu"
HYGON_DCU = "dcu.com/gpu"
GPU = "koordinator.sh/gpu"
GPU_CORE = "koordinator.sh/gpu-core"
GPU_MEMORY = "koordinator.sh/gpu-memory"
GPU_MEMORY_RATIO = "koordinator.sh/gpu-memory-ratio"
RDMA = "koordinator.sh/rdma"
FPGA = "koordinator.sh/fpga"
OLD_NAMES = {
    name.replace(DOMAIN, "kubernetes.io"): name for name in (GPU, GPU_CORE, GPU_MEMORY, GPU_MEMORY_RATIO, RDMA, FPGA)
}

# What a pod or a reservation asks for.
QOS_CLASS = "koordinator.sh/qosClass"
PRIORITY_CLASS = "koordinator.sh/priority-class"
DEVICE_HINT = "scheduling.koordinator.sh/device-allocate-hint"
JOINT_ALLOCATE = "scheduling.koordinator.sh/device-joint-allocate"
RESOURCE_SPEC = "scheduling.koordinator.sh/resource-spec"
NUMA_SPEC = "scheduling.koordinator.sh/numa-topology-spec"
RESERVATION_AFFINITY = "scheduling.koordinator.sh/reservation-affinity"
RESERVATION_ORDER = "scheduling.koordinator.sh/reservation-order"

# What it was given.
DEVICE_ALLOCATED = "scheduling.koordinator.sh/device-allocated"
RESOURCE_STATUS = "scheduling.koordinator.sh/resource-status"
RESERVATION_ALLOCATED = "scheduling.koordinator.sh/reservation-allocated"

# On a Node or its NodeResourceTopology.
CPU_BIND_POLICY = "node.koordinator.sh/cpu-bind-policy"
NUMA_POLICY = "node.koordinator.sh/numa-topology-policy"
NUMA_STRATEGY = "node.koordinator.sh/numa-allocate-strategy"
AMPLIFICATION = "node.koordinator.sh/resource-amplification-ratio"
CPU_TOPOLOGY = "node.koordinator.sh/cpu-topology"
POD_CPU_ALLOCS = "node.koordinator.sh/pod-cpu-allocs"
NODE_RESERVATION = "node.koordinator.sh/reservation"
SYSTEM_QOS = "node.koordinator.sh/system-qos-resource"
KUBELET_POLICY = "kubelet.koordinator.sh/cpu-manager-policy"
