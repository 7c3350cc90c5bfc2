# Databases, search and brokers.

- group: postgresql.cnpg.io
  kind: Cluster
  unless: {"metadata.annotations[cnpg.io/hibernation]": "on"}
  labels: {cnpg.io/cluster: $name, cnpg.io/podRole: instance}
  otherLabels:
    app.kubernetes.io/name: postgresql
    app.kubernetes.io/instance: $name
    app.kubernetes.io/component: database
    app.kubernetes.io/managed-by: cloudnative-pg
  # A plugin may add a sidecar, whose size is in an object of the plugin's own.
  unmodelledIf: ["metadata.annotations[cnpg.io/podPatch]", spec.plugins]
  derive: cloudNativePG
  reads:
    spec.affinity.{enablePodAntiAffinity,podAntiAffinityType,topologyKey}: value
    spec.affinity.additionalPodAntiAffinity: podAffinity
  podSets:
  - name: instances
    as: StatefulSet
    count: [spec.instances, 1]
    pod:
      nodeSelector: spec.affinity.nodeSelector
      tolerations: spec.affinity.tolerations
      affinity:
        nodeAffinity: spec.affinity.nodeAffinity
        podAffinity: spec.affinity.additionalPodAffinity
        podAntiAffinity: derived.podAntiAffinity
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.priorityClassName
      schedulerName: spec.schedulerName
      volumes:
        when: spec.ephemeralVolumeSource.volumeClaimTemplate
        then: [[{name: scratch-data, ephemeral: spec.ephemeralVolumeSource}]]
    containers: [{name: postgres, image: spec.imageName, resources: spec.resources}]
    overlays: [{metadata: spec.inheritedMetadata}]
    claims:
    - name: pgdata
      size: [spec.storage.size, spec.storage.pvcTemplate.resources.requests.storage]
      class: [spec.storage.storageClass, spec.storage.pvcTemplate.storageClassName]
    - name: pg-wal
      size: [spec.walStorage.size, spec.walStorage.pvcTemplate.resources.requests.storage]
      class: [spec.walStorage.storageClass, spec.walStorage.pvcTemplate.storageClassName]
    - {each: spec.tablespaces, name: tablespace, size: .storage.size, class: .storage.storageClass}
    firstOrdinal: 1
    ordered: true

- group: postgresql.cnpg.io
  kind: Pooler
  labels: {cnpg.io/poolerName: $name}
  otherLabels: {cnpg.io/cluster: spec.cluster.name, cnpg.io/podRole: pooler}
  podSets:
  - count: [spec.instances, 1]
    template: spec.template
    containers: [{name: pgbouncer, image: spec.pgbouncer.image}]
    overlays:
    - when: spec.template.spec.hostNetwork
      then: {spec: {containers: [{name: pgbouncer, ports: [{containerPort: 5432}, {containerPort: 9127}]}]}}
    update: [{when: {spec.deploymentStrategy.type: Recreate}, then: Recreate}, Rolling]
    maxSurge: spec.deploymentStrategy.rollingUpdate.maxSurge
    maxUnavailable: spec.deploymentStrategy.rollingUpdate.maxUnavailable

- group: acid.zalan.do
  kind: postgresql
  labels: {cluster-name: $name}
  otherLabels: {team: spec.teamId}
  podSets:
  - name: instances
    as: StatefulSet
    count: spec.numberOfInstances
    pod:
      affinity: {nodeAffinity: spec.nodeAffinity}
      tolerations: spec.tolerations
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.podPriorityClassName
      schedulerName: spec.schedulerName
    containers:
    - {name: postgres, image: spec.dockerImage, resources: spec.resources, defaultRequests: &small {cpu: 100m, memory: 100Mi}}
    - {each: spec.sidecars, name: .name, image: .image, resources: .resources, defaultRequests: *small}
    overlays: [{metadata: {annotations: spec.podAnnotations}, spec: {initContainers: spec.initContainers}}]
    claims: [{name: pgdata, size: spec.volume.size, class: spec.volume.storageClass}]
    labels: {application: spilo}
    podNames: $name
    ordered: true
  - &pooler
    name: pooler
    when: {spec.enableConnectionPooler: [true, null]}
    unless: {spec.enableConnectionPooler: null, spec.connectionPooler: null}
    count: [spec.connectionPooler.numberOfInstances, 2]
    scales: never
    pod: {affinity: {nodeAffinity: spec.nodeAffinity}, tolerations: spec.tolerations}
    containers:
    - {name: connection-pooler, resources: spec.connectionPooler.resources, defaultRequests: {cpu: 500m, memory: 100Mi}}
    labels: {application: db-connection-pooler, spilo-role: master}
  - <<: *pooler
    name: pooler-repl
    when: spec.enableReplicaConnectionPooler
    unless: []
    labels: {application: db-connection-pooler, spilo-role: replica}

- group: kafka.strimzi.io
  kind: KafkaNodePool
  version: v1beta2
  labels: {strimzi.io/cluster: "metadata.labels[strimzi.io/cluster]", strimzi.io/pool-name: $name}
  otherLabels:
    <<: &broker {strimzi.io/component-type: kafka, app.kubernetes.io/name: kafka}
    strimzi.io/kind: Kafka
    strimzi.io/name: "${metadata.labels[strimzi.io/cluster]}-kafka"
    strimzi.io/broker-role: derived.isBroker
    strimzi.io/controller-role: derived.isController
    app.kubernetes.io/instance: "metadata.labels[strimzi.io/cluster]"
    app.kubernetes.io/part-of: "strimzi-${metadata.labels[strimzi.io/cluster]}"
    app.kubernetes.io/managed-by: strimzi-cluster-operator
  derive: kafkaNodePool
  reads:
    spec.roles.*: value
    spec.resources: resources
    spec.template.pod: pod
    spec.template.pod.metadata: metadata
  podSets:
  - as: StatefulSet
    count: spec.replicas
    template: derived.template
    containers: [{name: kafka, image: derived.image, resources: derived.resources}]
    claims:
    - {when: {spec.storage.type: persistent-claim}, size: spec.storage.size, class: spec.storage.class}
    - {each: spec.storage.volumes, when: {.type: persistent-claim}, size: .size, class: .class}
    podNames: "${metadata.labels[strimzi.io/cluster]}-$name"

- group: kafka.strimzi.io
  kind: Kafka
  version: v1beta2
  labels: {strimzi.io/cluster: $name}
  otherLabels:
    strimzi.io/kind: Kafka
    app.kubernetes.io/instance: $name
    app.kubernetes.io/part-of: strimzi-$name
    app.kubernetes.io/managed-by: strimzi-cluster-operator
  derive: kafka
  reads:
    metadata.annotations[strimzi.io/{node-pools,kraft}]: value
    spec.kafka.{image,version,rack.topologyKey}: value
    spec.{kafka,zookeeper,entityOperator,cruiseControl,kafkaExporter}.template.pod: pod
    spec.{kafka,zookeeper,entityOperator,cruiseControl,kafkaExporter}.template.pod.metadata: metadata
  podSets:
  - name: kafka
    unless: derived.hasPools
    as: StatefulSet
    count: spec.kafka.replicas
    template: derived.kafka
    containers: [{name: kafka, image: [spec.kafka.image, spec.kafka.version], resources: spec.kafka.resources}]
    claims:
    - {when: {spec.kafka.storage.type: persistent-claim}, size: spec.kafka.storage.size, class: spec.kafka.storage.class}
    - {each: spec.kafka.storage.volumes, when: {.type: persistent-claim}, size: .size, class: .class}
    labels: {strimzi.io/name: $name-kafka}
    otherLabels: *broker
  - name: zookeeper
    when: spec.zookeeper
    unless: {"metadata.annotations[strimzi.io/kraft]": enabled}
    as: StatefulSet
    count: spec.zookeeper.replicas
    scales: never
    template: derived.zookeeper
    containers: [{name: zookeeper, resources: spec.zookeeper.resources}]
    claims:
    - when: {spec.zookeeper.storage.type: persistent-claim}
      size: spec.zookeeper.storage.size
      class: spec.zookeeper.storage.class
    labels: {strimzi.io/name: $name-zookeeper}
    otherLabels: {strimzi.io/component-type: zookeeper, app.kubernetes.io/name: zookeeper}
  - name: entityOperator
    when: spec.entityOperator
    unless: {spec.entityOperator.topicOperator: null, spec.entityOperator.userOperator: null}
    template: derived.entityOperator
    containers:
    - {name: topic-operator, when: spec.entityOperator.topicOperator, resources: spec.entityOperator.topicOperator.resources}
    - {name: user-operator, when: spec.entityOperator.userOperator, resources: spec.entityOperator.userOperator.resources}
    update: Recreate
    labels: {strimzi.io/name: $name-entity-operator}
    podNames: $name-entity-operator
  - name: cruiseControl
    when: spec.cruiseControl
    template: derived.cruiseControl
    containers: [{name: cruise-control, resources: spec.cruiseControl.resources}]
    labels: {strimzi.io/name: $name-cruise-control}
    podNames: $name-cruise-control
  - name: kafkaExporter
    when: spec.kafkaExporter
    template: derived.kafkaExporter
    containers: [{name: $name-kafka-exporter, resources: spec.kafkaExporter.resources}]
    labels: {strimzi.io/name: $name-kafka-exporter}
    podNames: $name-kafka-exporter

- group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  plural: elasticsearches
  labels: {elasticsearch.k8s.elastic.co/cluster-name: $name}
  otherLabels: {common.k8s.elastic.co/type: elasticsearch}
  podSets:
  - each: spec.nodeSets
    name: .name
    as: StatefulSet
    count: [.count, 0]
    template: .podTemplate
    pod:
      affinity:
        unless: .podTemplate.spec.affinity
        then:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: $name}}
    containers:
    - {name: elasticsearch, image: [spec.image, spec.version], resources: [.resources, &large {limits: {memory: 2Gi}}]}
    initContainers: [{name: elastic-internal-init-filesystem, resources: &setup {limits: {cpu: 100m, memory: 50Mi}}}]
    claimTemplates: .volumeClaimTemplates
    claims: [{name: elasticsearch-data, unless: .volumeClaimTemplates, size: 1Gi}]
    labels: {elasticsearch.k8s.elastic.co/statefulset-name: $name-es-$podSet}
    podNames: $name-es-$podSet
    unmodelledIf: [.zoneAwareness]

- group: kibana.k8s.elastic.co
  kind: Kibana
  labels: {kibana.k8s.elastic.co/name: $name}
  otherLabels: {common.k8s.elastic.co/type: kibana}
  podSets:
  - count: [spec.count, 0]
    template: spec.podTemplate
    containers: [{name: kibana, image: [spec.image, spec.version], resources: [spec.resources, *large]}]
    initContainers: [{name: elastic-internal-init, resources: *setup}]
    podNames: $name-kb

- group: rabbitmq.com
  kind: RabbitmqCluster
  version: v1beta1
  labels: {app.kubernetes.io/name: $name, app.kubernetes.io/component: rabbitmq}
  otherLabels: {app.kubernetes.io/part-of: rabbitmq}
  podSets:
  - name: server
    as: StatefulSet
    count: [spec.override.statefulSet.spec.replicas, spec.replicas, 1]
    pod:
      affinity: spec.affinity
      tolerations: spec.tolerations
      topologySpreadConstraints:
      - - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: $name}}
    containers:
    - name: rabbitmq
      image: spec.image
      resources: [spec.resources, {requests: {cpu: 1, memory: 2Gi}, limits: {cpu: 2, memory: 2Gi}}]
    initContainers: [{name: setup-container, resources: {limits: {cpu: 20m, memory: 64Mi}}}]
    overlays: [spec.override.statefulSet.spec.template]
    claimTemplates: spec.override.statefulSet.spec.volumeClaimTemplates
    claims:
    - name: persistence
      unless: spec.override.statefulSet.spec.volumeClaimTemplates
      size: [spec.persistence.storage, 10Gi]
      class: spec.persistence.storageClassName
    podNames: $name-server
    ordered: spec.override.statefulSet.spec.podManagementPolicy
