# Two nodes with two 16Gi cards each. A notebook holds 10Gi of one card.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {kubernetes.io/hostname: gpu-1, alibabacloud.com/gpu-card-model: T4}
status:
  capacity: {cpu: "32", memory: 128Gi, pods: "110", alibabacloud.com/gpu-count: "2", alibabacloud.com/gpu-mem: 32Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  labels: {kubernetes.io/hostname: gpu-2, alibabacloud.com/gpu-card-model: T4}
status:
  capacity: {cpu: "32", memory: 128Gi, pods: "110", alibabacloud.com/gpu-count: "2", alibabacloud.com/gpu-mem: 32Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  annotations: {alibabacloud.com/gpu-mem: 10Gi, alibabacloud.com/gpu-index: "0"}
spec:
  nodeName: gpu-1
  containers:
    - name: notebook
      image: example.com/notebook:1.0
      resources:
        requests: {cpu: "2", memory: 8Gi}
