# Each trainer needs two large GPUs on one PCIe root. Each inference pod needs an L4.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: large-pair}
spec:
  spec:
    devices:
      requests:
        - name: pair
          exactly:
            deviceClassName: gpu.nvidia.com
            count: 2
            selectors:
              - cel: {expression: "device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('40Gi'))"}
      constraints: [{matchAttribute: resource.kubernetes.io/pcieRoot}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: l4}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel: {expression: "device.attributes['gpu.nvidia.com'].productName == 'NVIDIA L4'"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: trainer}
spec:
  replicas: 2
  selector: {matchLabels: {app: trainer}}
  template:
    metadata: {labels: {app: trainer}}
    spec:
      resourceClaims: [{name: gpus, resourceClaimTemplateName: large-pair}]
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources: {requests: {cpu: "8", memory: 32Gi}, claims: [{name: gpus}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inference}
spec:
  replicas: 2
  selector: {matchLabels: {app: inference}}
  template:
    metadata: {labels: {app: inference}}
    spec:
      resourceClaims: [{name: gpus, resourceClaimTemplateName: l4}]
      containers:
        - name: inference
          image: example.com/inference:1
          resources: {requests: {cpu: "8", memory: 32Gi}, claims: [{name: gpus}]}
