# A Volcano Job that starts with two pods, and grows while its queue allows.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep}
spec:
  queue: research
  minAvailable: 2
  tasks:
  - name: trial
    replicas: 8
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: trial
          image: example.com/trainer:1
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {nvidia.com/gpu: "1"}
