# Each pod takes 80Gi of a volume group and a whole SSD.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database}
spec:
  replicas: 3
  serviceName: database
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      containers:
        - name: database
          image: example.com/database:1.0
          resources:
            requests: {cpu: "2", memory: 8Gi}
  volumeClaimTemplates:
    - metadata: {name: log}
      spec:
        storageClassName: open-local-lvm
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 80Gi}
    - metadata: {name: data}
      spec:
        storageClassName: open-local-device-ssd
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 400Gi}
