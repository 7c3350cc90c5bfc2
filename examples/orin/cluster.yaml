# One node with three boards. Read from the right, 1101 is the slots 1, 3 and 4.
apiVersion: v1
kind: Node
metadata:
  name: edge-1
  labels: {kubernetes.io/hostname: edge-1}
status:
  capacity:
    cpu: "16"
    memory: 64Gi
    pods: "110"
    superedge.io/device-board: "1024"
    superedge.io/device-board-0: "1111"
    superedge.io/device-board-1: "1101"
    superedge.io/device-board-2: "110"
    superedge.io/device-orin-1: "2"
    superedge.io/device-orin-2: "2"
    superedge.io/device-orin-3: "3"
    superedge.io/device-orin-4: "2"
