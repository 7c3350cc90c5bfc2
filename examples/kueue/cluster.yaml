# Two nodes with 8 GPUs each. The research team may use 8 of them, and a job that Kueue has admitted holds 4.
apiVersion: v1
kind: Node
metadata: {name: gpu-1, labels: {pool: a100}}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2, labels: {pool: a100}}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100}
spec:
  nodeLabels: {pool: a100}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: nvidia.com/gpu, nominalQuota: 8}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: research}
spec: {clusterQueue: research}
---
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  nodeName: gpu-1
  containers:
    - name: notebook
      image: notebook:1
      resources:
        limits: {cpu: "8", nvidia.com/gpu: "4"}
