# More than the example cluster has room for: a cache that needs memory, and workers that need cpu.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache, namespace: launch}
spec:
  replicas: 3
  serviceName: cache
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: cache
          image: example.com/cache:1.0
          resources:
            requests: {cpu: "1", memory: 24Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: launch}
spec:
  replicas: 40
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: worker
          image: example.com/worker:1.0
          resources:
            requests: {cpu: "1", memory: 1Gi}
