# The node has ten CPUs and two GPUs free, but GPU 0 has only two free CPUs beside it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: baseband, namespace: ran}
spec:
  replicas: 2
  selector:
    matchLabels: {app: baseband}
  template:
    metadata:
      labels: {app: baseband, koordinator.sh/qosClass: LSR}
      annotations:
        scheduling.koordinator.sh/resource-spec: '{"requiredCPUBindPolicy": "FullPCPUs"}'
    spec:
      containers:
        - name: main
          image: baseband:1
          resources:
            limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: "1"}
