# 54Gi are free and these ask for 50Gi, but only three cards have 10Gi in one piece.
apiVersion: apps/v1
kind: Deployment
metadata: {name: inference}
spec:
  replicas: 5
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
      annotations: {alibabacloud.com/gpu-mem: 10Gi}
    spec:
      containers:
        - name: server
          image: example.com/inference:1.0
          resources:
            requests: {cpu: "4", memory: 16Gi}
