# One node with two PCIe switches. Each has two GPUs and a NIC, and a running pod holds 40% of GPU 0.
apiVersion: v1
kind: Node
metadata: {name: gpu-a}
status:
  allocatable:
    cpu: "64"
    memory: 512Gi
    pods: "110"
    nvidia.com/gpu: "4"
    koordinator.sh/gpu: "400"
    koordinator.sh/rdma: "200"
---
apiVersion: scheduling.koordinator.sh/v1alpha1
kind: Device
metadata: {name: gpu-a}
spec:
  devices:
    - type: gpu
      minor: 0
      health: true
      resources: &card
        koordinator.sh/gpu-core: "100"
        koordinator.sh/gpu-memory-ratio: "100"
        koordinator.sh/gpu-memory: 80Gi
      topology: &first {socketID: 0, nodeID: 0, pcieID: "0"}
    - {type: gpu, minor: 1, health: true, resources: *card, topology: *first}
    - {type: gpu, minor: 2, health: true, resources: *card, topology: &second {socketID: 1, nodeID: 1, pcieID: "1"}}
    - {type: gpu, minor: 3, health: true, resources: *card, topology: *second}
    - {type: rdma, minor: 0, health: true, resources: {koordinator.sh/rdma: "100"}, topology: *first}
    - {type: rdma, minor: 1, health: true, resources: {koordinator.sh/rdma: "100"}, topology: *second}
---
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  namespace: ml
  annotations:
    scheduling.koordinator.sh/device-allocated: >-
      {"gpu": [{"minor": 0, "resources": {"koordinator.sh/gpu-core": "40",
      "koordinator.sh/gpu-memory-ratio": "40", "koordinator.sh/gpu-memory": "32Gi"}}]}
spec:
  nodeName: gpu-a
  containers:
    - name: main
      image: notebook:1
      resources:
        limits: {koordinator.sh/gpu: "40"}
