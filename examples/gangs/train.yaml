# Five pods that start together or not at all, under the Coscheduling plugin.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: train}
spec: {minMember: 5}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 5
  completions: 5
  template:
    metadata:
      labels: {scheduling.x-k8s.io/pod-group: train}
    spec:
      schedulerName: scheduler-plugins-scheduler
      restartPolicy: Never
      containers:
      - name: trainer
        image: example.com/trainer:1
        resources:
          requests: {cpu: "8", memory: 32Gi}
          limits: {nvidia.com/gpu: "2"}
