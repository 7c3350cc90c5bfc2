# Monitoring.

- group: monitoring.coreos.com
  kind: Prometheus
  plural: prometheuses
  unmodelledOnUpdate: [spec.paused]
  labels: {app.kubernetes.io/name: prometheus, prometheus: $name, operator.prometheus.io/shard: $index}
  otherLabels:
    app.kubernetes.io/instance: $name
    app.kubernetes.io/managed-by: prometheus-operator
    operator.prometheus.io/name: $name
  unmodelledIf: [{spec.shardingStrategy.mode: Topology}]
  derive: prometheus
  reads: {spec.topologySpreadConstraints.*.additionalLabelSelectors: value}
  podSets:
  - as: StatefulSet
    groups: {of: spec.shards, atLeast: 1}
    count: [spec.replicas, 1]
    scales: count
    pod: &flat
      nodeSelector: spec.nodeSelector
      affinity: spec.affinity
      tolerations: spec.tolerations
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.priorityClassName
      schedulerName: spec.schedulerName
      hostNetwork: spec.hostNetwork
      volumes: spec.volumes
    containers:
    - &server {name: prometheus, image: [spec.image, spec.version], resources: spec.resources}
    - &reloader {name: config-reloader, resources: {limits: {cpu: 10m, memory: 50Mi}}}
    - {name: thanos-sidecar, when: spec.thanos, resources: spec.thanos.resources}
    overlays:
    - derived.spread
    - &hostPort
      when: spec.hostNetwork
      unless: spec.listenLocal
      then: {spec: {containers: [{name: prometheus, ports: [{containerPort: 9090}]}]}}
    - &patches {metadata: spec.podMetadata, spec: {containers: spec.containers, initContainers: spec.initContainers}}
    claimTemplates: &storage
      when: spec.storage.volumeClaimTemplate.spec
      unless: spec.storage.emptyDir
      then: [[spec.storage.volumeClaimTemplate]]
    podNames: [{when: {$index: "0"}, then: prometheus-$name}, prometheus-$name-shard-$index]
    unmodelledIf: &ephemeral [spec.storage.ephemeral]

- group: monitoring.coreos.com
  kind: PrometheusAgent
  version: v1alpha1
  unmodelledOnUpdate: [spec.paused]
  labels:
    app.kubernetes.io/name: prometheus-agent
    operator.prometheus.io/name: $name
    operator.prometheus.io/shard: {unless: &onEachNode {spec.mode: DaemonSet}, then: $index}
  otherLabels: &instance {app.kubernetes.io/instance: $name, app.kubernetes.io/managed-by: prometheus-operator}
  unmodelledIf: [{spec.shardingStrategy.mode: Topology}]
  derive: prometheusAgent
  reads: {spec.topologySpreadConstraints.*.additionalLabelSelectors: value}
  podSets:
  - as: [{when: *onEachNode, then: DaemonSet}, StatefulSet]
    groups: {of: {unless: *onEachNode, then: spec.shards}, atLeast: 1}
    count: [spec.replicas, 1]
    scales: count
    pod: *flat
    containers: [*server, *reloader]
    overlays: [derived.spread, *hostPort, *patches]
    claimTemplates: *storage
    podNames: [{when: {$index: "0"}, then: prom-agent-$name}, prom-agent-$name-shard-$index]
    unmodelledIf: *ephemeral

- group: monitoring.coreos.com
  kind: Alertmanager
  unmodelledOnUpdate: [spec.paused]
  labels: {app.kubernetes.io/name: alertmanager, alertmanager: $name}
  otherLabels: *instance
  podSets:
  - as: StatefulSet
    count: [spec.replicas, 1]
    pod: *flat
    containers:
    - {name: alertmanager, image: [spec.image, spec.version], resources: spec.resources, defaultRequests: {memory: 200Mi}}
    - *reloader
    overlays:
    - {when: spec.hostNetwork, then: {spec: {containers: [{name: alertmanager, ports: [{containerPort: 9094}]}]}}}
    - *patches
    claimTemplates: *storage
    podNames: alertmanager-$name
    unmodelledIf: *ephemeral

- group: monitoring.coreos.com
  kind: ThanosRuler
  unmodelledOnUpdate: [spec.paused]
  labels: {app.kubernetes.io/name: thanos-ruler, thanos-ruler: $name}
  otherLabels: *instance
  podSets:
  - as: StatefulSet
    count: [spec.replicas, 1]
    pod: *flat
    containers:
    - {name: thanos-ruler, image: [spec.image, spec.version], resources: spec.resources, defaultRequests: {memory: 200Mi}}
    - *reloader
    overlays: [*patches]
    claimTemplates: *storage
    podNames: thanos-ruler-$name
    unmodelledIf: *ephemeral

- group: opentelemetry.io
  kind: OpenTelemetryCollector
  version: v1beta1
  labels: {app.kubernetes.io/instance: $namespace.$name}
  otherLabels: {app.kubernetes.io/managed-by: opentelemetry-operator, app.kubernetes.io/part-of: opentelemetry}
  podSets:
  - name: collector
    unless: {spec.mode: sidecar}
    as:
    - {when: {spec.mode: statefulset}, then: StatefulSet}
    - {when: {spec.mode: daemonset}, then: DaemonSet}
    - Deployment
    count: {of: [spec.replicas, 1], atLeast: spec.autoscaler.minReplicas}
    autoscalesFrom: {when: spec.autoscaler.maxReplicas, then: [spec.autoscaler.minReplicas, spec.replicas, 1]}
    autoscalesTo: spec.autoscaler.maxReplicas
    pod: *flat
    containers: [{name: otc-container, image: spec.image, resources: spec.resources}]
    overlays:
    - metadata: {labels: metadata.labels, annotations: spec.podAnnotations}
      spec: {containers: spec.additionalContainers, initContainers: spec.initContainers}
    - spec: {containers: [{name: otc-container, ports: spec.ports}]}
    claimTemplates: {when: {spec.mode: statefulset}, then: spec.volumeClaimTemplates}
    update: [{when: {spec.deploymentUpdateStrategy.type: Recreate}, then: Recreate}, Rolling]
    maxSurge: [spec.deploymentUpdateStrategy.rollingUpdate.maxSurge, spec.daemonSetUpdateStrategy.rollingUpdate.maxSurge]
    maxUnavailable:
    - spec.deploymentUpdateStrategy.rollingUpdate.maxUnavailable
    - spec.daemonSetUpdateStrategy.rollingUpdate.maxUnavailable
    # On the host's network it takes a port for each receiver in its configuration.
    unmodelledIf: [spec.hostNetwork]
    labels: {app.kubernetes.io/component: opentelemetry-collector}
    otherLabels: {app.kubernetes.io/name: $name-collector}
  - name: targetAllocator
    when: spec.targetAllocator.enabled
    count: [spec.targetAllocator.replicas, 1]
    scales: never
    pod:
      nodeSelector: spec.targetAllocator.nodeSelector
      affinity: spec.targetAllocator.affinity
      tolerations: spec.targetAllocator.tolerations
      topologySpreadConstraints: spec.targetAllocator.topologySpreadConstraints
    containers: [{name: ta-container, image: spec.targetAllocator.image, resources: spec.targetAllocator.resources}]
    labels: {app.kubernetes.io/component: opentelemetry-targetallocator}
    otherLabels: {app.kubernetes.io/name: $name-targetallocator}
