# Nine m5.2xlarge nodes in three zones, about a third full. Three of them have a pod that keeps its node.
apiVersion: v1
kind: Node
metadata:
  name: node-a1
  labels: {kubernetes.io/hostname: node-a1, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1a, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-a2
  labels: {kubernetes.io/hostname: node-a2, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1a, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-a3
  labels: {kubernetes.io/hostname: node-a3, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1a, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b1
  labels: {kubernetes.io/hostname: node-b1, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1b, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b2
  labels: {kubernetes.io/hostname: node-b2, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1b, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b3
  labels: {kubernetes.io/hostname: node-b3, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1b, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c1
  labels: {kubernetes.io/hostname: node-c1, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1c, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c2
  labels: {kubernetes.io/hostname: node-c2, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1c, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c3
  labels: {kubernetes.io/hostname: node-c3, kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: us-east-1c, node.kubernetes.io/instance-type: m5.2xlarge}
status: {allocatable: {cpu: 7910m, memory: 30Gi, pods: "58"}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 12
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &web
        containers: [{name: web, image: "example.com/web:1.0", resources: {requests: {cpu: "1", memory: 2Gi}}}]
        topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-0, namespace: shop, labels: {app: web}}, spec: {nodeName: node-a1, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-1, namespace: shop, labels: {app: web}}, spec: {nodeName: node-b1, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-2, namespace: shop, labels: {app: web}}, spec: {nodeName: node-c1, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-3, namespace: shop, labels: {app: web}}, spec: {nodeName: node-a2, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-4, namespace: shop, labels: {app: web}}, spec: {nodeName: node-b2, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-5, namespace: shop, labels: {app: web}}, spec: {nodeName: node-c2, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-6, namespace: shop, labels: {app: web}}, spec: {nodeName: node-a3, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-7, namespace: shop, labels: {app: web}}, spec: {nodeName: node-b3, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-8, namespace: shop, labels: {app: web}}, spec: {nodeName: node-c3, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-9, namespace: shop, labels: {app: web}}, spec: {nodeName: node-a3, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-10, namespace: shop, labels: {app: web}}, spec: {nodeName: node-b3, <<: *web}}
- {apiVersion: v1, kind: Pod, metadata: {name: web-11, namespace: shop, labels: {app: web}}, spec: {nodeName: node-c3, <<: *web}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: api, namespace: shop}
  spec:
    replicas: 6
    selector: {matchLabels: {app: api}}
    template:
      metadata: {labels: {app: api}}
      spec: &api
        containers: [{name: api, image: "example.com/api:1.0", resources: {requests: {cpu: 1500m, memory: 4Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {name: api-0, namespace: shop, labels: {app: api}}, spec: {nodeName: node-a1, <<: *api}}
- {apiVersion: v1, kind: Pod, metadata: {name: api-1, namespace: shop, labels: {app: api}}, spec: {nodeName: node-b1, <<: *api}}
- {apiVersion: v1, kind: Pod, metadata: {name: api-2, namespace: shop, labels: {app: api}}, spec: {nodeName: node-c1, <<: *api}}
- {apiVersion: v1, kind: Pod, metadata: {name: api-3, namespace: shop, labels: {app: api}}, spec: {nodeName: node-a2, <<: *api}}
- {apiVersion: v1, kind: Pod, metadata: {name: api-4, namespace: shop, labels: {app: api}}, spec: {nodeName: node-b2, <<: *api}}
- {apiVersion: v1, kind: Pod, metadata: {name: api-5, namespace: shop, labels: {app: api}}, spec: {nodeName: node-c2, <<: *api}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, namespace: shop}
  spec:
    replicas: 1
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db}}
      spec: &db
        containers: [{name: db, image: "example.com/db:1.0", resources: {requests: {cpu: "2", memory: 8Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {name: db-0, namespace: shop, labels: {app: db}}, spec: {nodeName: node-a1, <<: *db}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: render, namespace: shop}
  spec:
    replicas: 1
    selector: {matchLabels: {app: render}}
    template:
      metadata: {labels: {app: render}, annotations: {karpenter.sh/do-not-disrupt: "true"}}
      spec: &render
        containers: [{name: render, image: "example.com/render:1.0", resources: {requests: {cpu: "2", memory: 4Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {name: render-0, namespace: shop, labels: {app: render}, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {nodeName: node-b2, <<: *render}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Pod, metadata: {name: debug, namespace: shop, labels: {app: debug}}, spec: {nodeName: node-c3, containers: [{name: debug, image: "example.com/debug:1.0", resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: api, namespace: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  updatePolicy: {updateMode: "Off"}
status:
  recommendation:
    containerRecommendations: [{containerName: api, target: {cpu: 400m, memory: 1Gi}}]
