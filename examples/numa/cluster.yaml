# Two NUMA nodes, each with eight CPUs and a GPU. The kubelet keeps CPUs 0-1, and a running pod has 2-5.
apiVersion: v1
kind: Node
metadata:
  name: edge-a
  labels: {node.koordinator.sh/numa-topology-policy: SingleNUMANode}
status:
  allocatable: {cpu: "14", memory: 64Gi, pods: "110", nvidia.com/gpu: "2"}
---
apiVersion: topology.node.k8s.io/v1alpha1
kind: NodeResourceTopology
metadata:
  name: edge-a
  annotations:
    kubelet.koordinator.sh/cpu-manager-policy: '{"policy": "none", "reservedCPUs": "0-1"}'
    node.koordinator.sh/cpu-topology: >-
      {"detail": [
      {"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 0, "socket": 0, "node": 0},
      {"id": 2, "core": 1, "socket": 0, "node": 0}, {"id": 3, "core": 1, "socket": 0, "node": 0},
      {"id": 4, "core": 2, "socket": 0, "node": 0}, {"id": 5, "core": 2, "socket": 0, "node": 0},
      {"id": 6, "core": 3, "socket": 0, "node": 0}, {"id": 7, "core": 3, "socket": 0, "node": 0},
      {"id": 8, "core": 0, "socket": 1, "node": 1}, {"id": 9, "core": 0, "socket": 1, "node": 1},
      {"id": 10, "core": 1, "socket": 1, "node": 1}, {"id": 11, "core": 1, "socket": 1, "node": 1},
      {"id": 12, "core": 2, "socket": 1, "node": 1}, {"id": 13, "core": 2, "socket": 1, "node": 1},
      {"id": 14, "core": 3, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}
zones:
  - {name: node-0, type: Node, resources: [{name: cpu, allocatable: "6"}, {name: memory, allocatable: 32Gi}]}
  - {name: node-1, type: Node, resources: [{name: cpu, allocatable: "8"}, {name: memory, allocatable: 32Gi}]}
---
apiVersion: scheduling.koordinator.sh/v1alpha1
kind: Device
metadata: {name: edge-a}
spec:
  devices:
    - type: gpu
      minor: 0
      health: true
      resources: &card
        koordinator.sh/gpu-core: "100"
        koordinator.sh/gpu-memory-ratio: "100"
        koordinator.sh/gpu-memory: 24Gi
      topology: {socketID: 0, nodeID: 0, pcieID: "0"}
    - {type: gpu, minor: 1, health: true, resources: *card, topology: {socketID: 1, nodeID: 1, pcieID: "1"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: gateway
  namespace: ran
  labels: {koordinator.sh/qosClass: LSR}
  annotations:
    scheduling.koordinator.sh/resource-status: >-
      {"cpuset": "2-5", "numaNodeResources": [{"node": 0, "resources": {"cpu": "4", "memory": "4Gi"}}]}
spec:
  nodeName: edge-a
  containers:
    - name: main
      image: gateway:1
      resources:
        limits: {cpu: "4", memory: 4Gi}
