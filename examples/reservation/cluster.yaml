# Six of the node's eight CPUs are held for pods with the label app=checkout.
apiVersion: v1
kind: Node
metadata: {name: general-a}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: scheduling.koordinator.sh/v1alpha1
kind: Reservation
metadata: {name: checkout, uid: 0b6f1c9e-5d0a-4c57-9a53-2f3f6f0c7d11}
spec:
  ttl: 0s
  allocateOnce: false
  allocatePolicy: Restricted
  owners:
    - labelSelector:
        matchLabels: {app: checkout}
  template:
    spec:
      containers:
        - name: main
          image: checkout:1
          resources:
            requests: {cpu: "6", memory: 12Gi}
status:
  phase: Available
  nodeName: general-a
  allocatable: {cpu: "6", memory: 12Gi}
