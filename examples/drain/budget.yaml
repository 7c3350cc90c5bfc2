# Laid over examples/cluster.yaml: every pod of the API must stay up.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api, namespace: search}
spec:
  minAvailable: 3
  selector:
    matchLabels: {app: api}
