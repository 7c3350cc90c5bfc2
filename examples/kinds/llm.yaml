# Three replicas of a model that is too large for one node. Each is a leader and three workers of four GPUs.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: llm, namespace: serving}
spec:
  replicas: 3
  leaderWorkerTemplate:
    size: 4
    leaderTemplate:
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        containers:
        - name: server
          image: example.com/server:1
          resources:
            requests: {cpu: "48", memory: 400Gi}
            limits: {nvidia.com/gpu: "4"}
    workerTemplate:
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        containers:
        - name: server
          image: example.com/server:1
          resources:
            requests: {cpu: "32", memory: 300Gi}
            limits: {nvidia.com/gpu: "4"}
