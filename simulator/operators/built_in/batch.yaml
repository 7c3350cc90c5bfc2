# Training and batch jobs.

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  groups: [spec.replicas, 1]
  labels:
    leaderworkerset.sigs.k8s.io/name: $name
    leaderworkerset.sigs.k8s.io/group-index: $index
  otherLabels: {leaderworkerset.sigs.k8s.io/group-key: $key}
  podSets:
  - name: leader
    as: StatefulSet
    template: [spec.leaderWorkerTemplate.leaderTemplate, spec.leaderWorkerTemplate.workerTemplate]
    claimTemplates: spec.leaderWorkerTemplate.volumeClaimTemplates
    labels: {leaderworkerset.sigs.k8s.io/worker-index: "0"}
    podNames: $name
    firstOrdinal: $index
  - name: worker
    as: StatefulSet
    count: {of: [spec.leaderWorkerTemplate.size, 1], plus: -1}
    template: spec.leaderWorkerTemplate.workerTemplate
    claimTemplates: spec.leaderWorkerTemplate.volumeClaimTemplates
    podNames: $name-$index
    firstOrdinal: 1
    ordinalLabel: leaderworkerset.sigs.k8s.io/worker-index

- group: jobset.x-k8s.io
  kind: JobSet
  version: v1alpha2
  suspend: spec.suspend
  update: Immutable
  labels: {jobset.sigs.k8s.io/jobset-name: $name}
  podSets:
  - each: spec.replicatedJobs
    name: .name
    as: Job
    groups: [.replicas, 1]
    count: {of: [.template.spec.parallelism, 1], atMost: .template.spec.completions}
    template: .template.spec.template
    labels:
      jobset.sigs.k8s.io/replicatedjob-name: .name
      jobset.sigs.k8s.io/job-index: $index
    otherLabels: {jobset.sigs.k8s.io/job-key: $key}

- group: batch.volcano.sh
  kind: Job
  version: v1alpha1
  update: Immutable
  labels: {volcano.sh/job-name: $name}
  otherLabels: {volcano.sh/job-namespace: $namespace, volcano.sh/queue-name: spec.queue}
  podSets:
  - each: spec.tasks
    name: [.name, default$item]
    as: Job
    count: [.replicas, 0]
    template: .template
    pod: {schedulerName: [spec.schedulerName, volcano], priorityClassName: spec.priorityClassName}
    labels: {volcano.sh/task-spec: $podSet}

- group: kubeflow.org
  kind: PyTorchJob
  suspend: spec.runPolicy.suspend
  update: OnDelete
  labels: {training.kubeflow.org/job-name: $name}
  podSets:
  - each: spec.pytorchReplicaSpecs
    as: Job
    count: [.replicas, 1]
    template: .template
    initContainers:
    - name: init-pytorch
      when: [spec.pytorchReplicaSpecs.Master, {$item: Worker}]
      resources: {requests: {cpu: 50m, memory: 10Mi}, limits: {cpu: 100m, memory: 20Mi}}
    labels: {training.kubeflow.org/replica-type: $podSet}

- group: ray.io
  kind: RayCluster
  suspend: spec.suspend
  update: OnDelete
  labels: {ray.io/cluster: $name}
  otherLabels: {ray.io/is-ray-node: "yes", app.kubernetes.io/name: kuberay}
  podSets:
  - name: head
    template: spec.headGroupSpec.template
    containers:
    - name: autoscaler
      when: spec.enableInTreeAutoscaling
      resources: [spec.autoscalerOptions.resources, {limits: {cpu: 500m, memory: 512Mi}}]
    labels: {ray.io/node-type: head}
    otherLabels: {ray.io/group: headgroup}
  - each: spec.workerGroupSpecs
    name: .groupName
    unless: .suspend
    count: {of: [.replicas, 0], atLeast: .minReplicas, atMost: .maxReplicas, times: [.numOfHosts, 1]}
    template: .template
    initContainers: [{name: wait-gcs-ready, resources: {limits: {cpu: 200m, memory: 256Mi}}}]
    labels: {ray.io/node-type: worker, ray.io/group: .groupName}
