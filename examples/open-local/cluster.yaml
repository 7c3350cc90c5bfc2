# Two nodes, each with a 200Gi volume group and two 500Gi SSDs. 100Gi of the first group is in use.
apiVersion: v1
kind: Node
metadata:
  name: store-1
  labels: {kubernetes.io/hostname: store-1}
  annotations:
    simon/node-local-storage: |
      {"vgs": [{"name": "pool", "capacity": "214748364800", "requested": "107374182400"}],
       "devices": [{"name": "/dev/vdb", "capacity": "536870912000", "mediaType": "ssd", "isAllocated": "false"},
                   {"name": "/dev/vdc", "capacity": "536870912000", "mediaType": "ssd", "isAllocated": "false"}]}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: store-2
  labels: {kubernetes.io/hostname: store-2}
  annotations:
    simon/node-local-storage: |
      {"vgs": [{"name": "pool", "capacity": "214748364800", "requested": "0"}],
       "devices": [{"name": "/dev/vdb", "capacity": "536870912000", "mediaType": "ssd", "isAllocated": "false"},
                   {"name": "/dev/vdc", "capacity": "536870912000", "mediaType": "ssd", "isAllocated": "false"}]}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
