- group: example.com
  kind: ModelServer
  labels: {example.com/server: $name}
  podSets:
  - name: servers
    count: [spec.instances, 1]
    pod: {nodeSelector: spec.nodeSelector}
    containers:
    - {name: server, resources: spec.size}
    - {name: metrics, resources: {requests: {cpu: 100m, memory: 64Mi}}}
