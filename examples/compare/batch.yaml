# Small workers, and then large ones that need a node almost to themselves.
apiVersion: batch/v1
kind: Job
metadata: {name: small, namespace: batch}
spec:
  parallelism: 8
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/worker:1.0
          resources:
            requests: {cpu: "1", memory: 2Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: large, namespace: batch}
spec:
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/worker:1.0
          resources:
            requests: {cpu: "7", memory: 14Gi}
