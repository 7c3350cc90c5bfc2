# Each pod needs the slots 1 and 3 of one board.
apiVersion: apps/v1
kind: Deployment
metadata: {name: perception}
spec:
  replicas: 2
  selector:
    matchLabels: {app: perception}
  template:
    metadata:
      labels: {app: perception}
    spec:
      containers:
        - name: perception
          image: example.com/perception:1.0
          resources:
            limits:
              cpu: "2"
              memory: 4Gi
              superedge.io/device-board: "1"
              superedge.io/device-orin-1: "1"
              superedge.io/device-orin-3: "1"
