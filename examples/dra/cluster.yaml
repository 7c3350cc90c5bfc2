# One node with four H100s and one with two L4s. A notebook holds one of the H100s.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpu.nvidia.com'"}
---
apiVersion: v1
kind: Node
metadata: {name: h100-1, labels: {kubernetes.io/hostname: h100-1}}
status:
  allocatable: {cpu: "64", memory: 256Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: h100-1-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: h100-1
  pool: {name: h100-1, generation: 1, resourceSliceCount: 1}
  devices:
    - name: gpu-0
      attributes:
        productName: {string: NVIDIA H100}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:00"}
      capacity: {memory: {value: 80Gi}}
    - name: gpu-1
      attributes:
        productName: {string: NVIDIA H100}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:00"}
      capacity: {memory: {value: 80Gi}}
    - name: gpu-2
      attributes:
        productName: {string: NVIDIA H100}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:40"}
      capacity: {memory: {value: 80Gi}}
    - name: gpu-3
      attributes:
        productName: {string: NVIDIA H100}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:40"}
      capacity: {memory: {value: 80Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: l4-1, labels: {kubernetes.io/hostname: l4-1}}
status:
  allocatable: {cpu: "64", memory: 256Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: l4-1-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: l4-1
  pool: {name: l4-1, generation: 1, resourceSliceCount: 1}
  devices:
    - name: gpu-0
      attributes:
        productName: {string: NVIDIA L4}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:00"}
      capacity: {memory: {value: 24Gi}}
    - name: gpu-1
      attributes:
        productName: {string: NVIDIA L4}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:00"}
      capacity: {memory: {value: 24Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: notebook}
spec:
  nodeName: h100-1
  resourceClaims: [{name: gpu, resourceClaimName: notebook-gpu}]
  containers:
    - name: notebook
      image: example.com/notebook:1
      resources: {requests: {cpu: "4", memory: 16Gi}, claims: [{name: gpu}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: notebook-gpu}
spec:
  devices:
    requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]
status:
  allocation:
    devices:
      results: [{request: gpu, driver: gpu.nvidia.com, pool: h100-1, device: gpu-0}]
    nodeSelector:
      nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [h100-1]}]}]
  reservedFor: [{resource: pods, name: notebook}]
