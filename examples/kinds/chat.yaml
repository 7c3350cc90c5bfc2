# An object of the kind that model-server.kinds.yaml describes.
apiVersion: example.com/v1
kind: ModelServer
metadata: {name: chat}
spec:
  instances: 3
  size:
    requests: {cpu: "1", memory: 2Gi}
