# Two whole GPUs and a NIC, on the same PCIe switch.
apiVersion: v1
kind: Pod
metadata:
  name: train
  namespace: ml
  annotations:
    scheduling.koordinator.sh/device-joint-allocate: '{"deviceTypes": ["gpu", "rdma"], "requiredScope": "SamePCIe"}'
spec:
  containers:
    - name: main
      image: train:1
      resources:
        limits: {nvidia.com/gpu: "2", koordinator.sh/rdma: "100"}
---
# The node counts 360 of koordinator.sh/gpu as free, but its cards have room for only two of these.
apiVersion: apps/v1
kind: Deployment
metadata: {name: serve, namespace: ml}
spec:
  replicas: 3
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      containers:
        - name: main
          image: serve:1
          resources:
            limits: {koordinator.sh/gpu: "60"}
