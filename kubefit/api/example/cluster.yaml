# Six workers in three zones and a control-plane node, already running a search index and an API.
apiVersion: v1
kind: Node
metadata:
  name: control-plane
  labels: {kubernetes.io/hostname: control-plane, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a}
spec:
  taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
status:
  allocatable: {cpu: 1930m, memory: 7Gi, ephemeral-storage: 90Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: small-a
  labels: {kubernetes.io/hostname: small-a, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a}
status:
  allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: large-a
  labels: {kubernetes.io/hostname: large-a, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a}
status:
  allocatable: {cpu: 7910m, memory: 29Gi, ephemeral-storage: 90Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: small-b
  labels: {kubernetes.io/hostname: small-b, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b}
status:
  allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: large-b
  labels: {kubernetes.io/hostname: large-b, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b}
status:
  allocatable: {cpu: 7910m, memory: 29Gi, ephemeral-storage: 90Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: small-c
  labels: {kubernetes.io/hostname: small-c, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c}
status:
  allocatable: {cpu: 3920m, memory: 14Gi, ephemeral-storage: 90Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: large-c
  labels: {kubernetes.io/hostname: large-c, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c}
status:
  allocatable: {cpu: 7910m, memory: 29Gi, ephemeral-storage: 90Gi, pods: "110"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: index, namespace: search}
spec:
  replicas: 3
  serviceName: index
  selector:
    matchLabels: {app: index}
  template:
    metadata:
      labels: {app: index}
    spec:
      containers:
        - name: index
          image: example.com/index:1.0
          resources:
            requests: {cpu: "3", memory: 16Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: index-0, namespace: search, labels: {app: index}}
spec:
  nodeName: large-a
  containers: [{name: index, image: "example.com/index:1.0", resources: {requests: {cpu: "3", memory: 16Gi}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: index-1, namespace: search, labels: {app: index}}
spec:
  nodeName: large-b
  containers: [{name: index, image: "example.com/index:1.0", resources: {requests: {cpu: "3", memory: 16Gi}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: index-2, namespace: search, labels: {app: index}}
spec:
  nodeName: large-c
  containers: [{name: index, image: "example.com/index:1.0", resources: {requests: {cpu: "3", memory: 16Gi}}}]
status: {phase: Running}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: search}
spec:
  replicas: 3
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: example.com/api:1.0
          resources:
            requests: {cpu: 1500m, memory: 2Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: api-7xk2p, namespace: search, labels: {app: api}}
spec:
  nodeName: small-a
  containers: [{name: api, image: "example.com/api:1.0", resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: api-m4qzd, namespace: search, labels: {app: api}}
spec:
  nodeName: small-b
  containers: [{name: api, image: "example.com/api:1.0", resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: api-t9w6b, namespace: search, labels: {app: api}}
spec:
  nodeName: small-c
  containers: [{name: api, image: "example.com/api:1.0", resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
status: {phase: Running}
