# Pods that are pending in the example cluster, each for another reason.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ranker, namespace: search}
spec:
  replicas: 2
  selector: {matchLabels: {app: ranker}}
  template:
    metadata: {labels: {app: ranker}}
    spec:
      containers: [{name: ranker, image: "example.com/ranker:1.0", resources: {requests: {cpu: "6", memory: 4Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: ranker-8fj2k, namespace: search, labels: {app: ranker}}
spec:
  containers: [{name: ranker, image: "example.com/ranker:1.0", resources: {requests: {cpu: "6", memory: 4Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: ranker-q7w4n, namespace: search, labels: {app: ranker}}
spec:
  containers: [{name: ranker, image: "example.com/ranker:1.0", resources: {requests: {cpu: "6", memory: 4Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: crawler, namespace: search}
spec:
  nodeSelector: {disk: ssd}
  containers: [{name: crawler, image: "example.com/crawler:1.0", resources: {requests: {cpu: 500m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: reindex, namespace: search}
spec:
  schedulingGates: [{name: example.com/approval}]
  containers: [{name: reindex, image: "example.com/index:1.0", resources: {requests: {cpu: 500m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: exporter, namespace: search}
spec:
  nodeName: small-a
  containers: [{name: exporter, image: "example.com/exporter:latest", resources: {requests: {cpu: 100m}}}]
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata: {name: warmup, namespace: search}
spec:
  containers: [{name: warmup, image: "example.com/api:1.0", resources: {requests: {memory: 1Gi}}}]
