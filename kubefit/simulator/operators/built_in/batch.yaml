# Training and batch jobs.

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  shortName: lws
  unmodelledOnUpdate:
  - spec.rolloutStrategy.rollingUpdateConfiguration.maxSurge
  - spec.rolloutStrategy.rollingUpdateConfiguration.partition
  updatesTogether: true
  reads: {spec.startupPolicy: value, spec.leaderWorkerTemplate.restartPolicy: value}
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
    maxUnavailable: &unavailableGroups spec.rolloutStrategy.rollingUpdateConfiguration.maxUnavailable
  - name: worker
    as: StatefulSet
    count: {of: [spec.leaderWorkerTemplate.size, 1], plus: -1}
    template: spec.leaderWorkerTemplate.workerTemplate
    claimTemplates: spec.leaderWorkerTemplate.volumeClaimTemplates
    podNames: $name-$index
    firstOrdinal: 1
    maxUnavailable: *unavailableGroups
    ordinalLabel: leaderworkerset.sigs.k8s.io/worker-index

- group: jobset.x-k8s.io
  kind: JobSet
  version: v1alpha2
  suspend: spec.suspend
  finished: &ended
  - {"status.conditions[Completed].status": "True"}
  - {"status.conditions[Complete].status": "True"}
  - {"status.conditions[Succeeded].status": "True"}
  - {"status.conditions[Failed].status": "True"}
  update: Immutable
  labels: {jobset.sigs.k8s.io/jobset-name: $name}
  unmodelledIf: [spec.volumeClaimPolicies]
  derive: jobSet
  reads:
    spec.replicatedJobs.*.dependsOn.*.{name,status}: value
    spec.replicatedJobs.*.template.metadata.annotations[alpha.jobset.sigs.k8s.io/exclusive-topology]: value
  podSets:
  - each: spec.replicatedJobs
    unless: {.name: derived.endFirst}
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
  shortName: vcjob
  version: v1alpha1
  finished: {status.state.phase: [Completed, Failed, Aborted, Terminated]}
  update: Immutable
  labels: {volcano.sh/job-name: $name}
  otherLabels: {volcano.sh/job-namespace: $namespace, volcano.sh/queue-name: spec.queue}
  unmodelledIf: [spec.networkTopology]
  reads:
    spec.{minAvailable,queue,tasks.*.minAvailable}: value
  podSets:
  - each: spec.tasks
    name: [.name, default$item]
    as: Job
    count: [.replicas, 0]
    template: .template
    pod: {schedulerName: [spec.schedulerName, volcano], priorityClassName: spec.priorityClassName}
    labels: {volcano.sh/task-spec: $podSet}
    unmodelledIf: [.partitionPolicy]

- group: kubeflow.org
  kind: PyTorchJob
  suspend: spec.runPolicy.suspend
  finished: *ended
  update: OnDelete
  labels: {training.kubeflow.org/job-name: $name}
  reads: &gang
    spec.runPolicy.schedulingPolicy.{minAvailable,queue,minResources.*}: value
  podSets:
  - each: spec.pytorchReplicaSpecs
    as: Job
    # Only with metrics does the operator make an HPA.
    count:
      of: [.replicas, 1]
      atLeast: {when: [{$item: Worker}, spec.elasticPolicy.metrics], then: spec.elasticPolicy.minReplicas}
    scales: [{when: {$item: Worker}, then: count}, never]
    autoscalesFrom: {when: {$item: Worker}, then: spec.elasticPolicy.minReplicas}
    autoscalesTo: {when: {$item: Worker}, then: spec.elasticPolicy.maxReplicas}
    template: .template
    initContainers:
    - name: init-pytorch
      when: [spec.pytorchReplicaSpecs.Master, {$item: Worker}]
      resources: {requests: {cpu: 50m, memory: 10Mi}, limits: {cpu: 100m, memory: 20Mi}}
    labels: {training.kubeflow.org/replica-type: $podSet}

- group: ray.io
  kind: RayCluster
  suspend: spec.suspend
  update: [{when: {spec.upgradeStrategy.type: Recreate}, then: Recreate}, OnDelete]
  updatesTogether: true
  labels: {ray.io/cluster: $name}
  otherLabels: {ray.io/is-ray-node: "yes", app.kubernetes.io/name: kuberay, app.kubernetes.io/created-by: kuberay-operator}
  podSets:
  - name: head
    template: spec.headGroupSpec.template
    containers:
    - name: autoscaler
      when: spec.enableInTreeAutoscaling
      resources: [spec.autoscalerOptions.resources, {limits: {cpu: 500m, memory: 512Mi}}]
    labels: {ray.io/node-type: head}
    otherLabels: {ray.io/group: headgroup, ray.io/identifier: $name-head}
  - each: spec.workerGroupSpecs
    name: .groupName
    unless: .suspend
    count: {of: [.replicas, 0], atLeast: .minReplicas, atMost: .maxReplicas, times: [.numOfHosts, 1]}
    autoscalesFrom: {when: spec.enableInTreeAutoscaling, then: [.minReplicas, 0]}
    autoscalesTo: {when: spec.enableInTreeAutoscaling, then: .maxReplicas}
    template: .template
    initContainers: [{name: wait-gcs-ready, resources: {limits: {cpu: 200m, memory: 256Mi}}}]
    labels: {ray.io/node-type: worker, ray.io/group: .groupName}
    otherLabels: {ray.io/identifier: $name-worker}

- group: ray.io
  kind: RayJob
  # Its cluster stays when the job has ended, unless it is told to go.
  finished: {status.jobDeploymentStatus: [Complete, Failed], spec.shutdownAfterJobFinishes: true}
  suspend: spec.suspend
  update: OnDelete
  podSets:
  - like: RayCluster
    at: spec.rayClusterSpec
    unless: spec.clusterSelector.*
    containers:
    - name: ray-job-submitter
      when: {spec.submissionMode: SidecarMode}
      resources: &submitter {requests: {cpu: 500m, memory: 200Mi}, limits: {cpu: 1, memory: 1Gi}}
  - name: submitter
    when: {spec.submissionMode: [K8sJobMode, null]}
    as: Job
    template: spec.submitterPodTemplate
    containers: [{name: ray-job-submitter, unless: spec.submitterPodTemplate, resources: *submitter}]
    podNames: $name

- group: ray.io
  kind: RayService
  update: [{when: {spec.upgradeStrategy.type: None}, then: OnDelete}, BlueGreen]
  updatesTogether: true
  podSets:
  - like: RayCluster
    at: spec.rayClusterConfig

- group: kubeflow.org
  kind: TFJob
  suspend: spec.runPolicy.suspend
  finished: *ended
  update: OnDelete
  labels: {training.kubeflow.org/job-name: $name}
  reads: *gang
  podSets:
  - each: spec.tfReplicaSpecs
    as: Job
    count: [.replicas, 1]
    scales: [{when: {$item: [Chief, Master]}, then: never}, count]
    template: .template
    labels: {training.kubeflow.org/replica-type: $podSet}

- group: kubeflow.org
  kind: MPIJob
  version: v2beta1
  suspend: spec.runPolicy.suspend
  finished: *ended
  update: OnDelete
  labels: {training.kubeflow.org/job-name: $name}
  reads: *gang
  podSets:
  - each: spec.mpiReplicaSpecs
    as: Job
    count: [.replicas, {when: {$item: Launcher}, then: 1}, 0]
    scales: [{when: {$item: Launcher}, then: never}, count]
    template: .template
    labels: {training.kubeflow.org/job-role: $podSet}

- group: trainer.kubeflow.org
  kind: TrainJob
  version: v1alpha1
  finished: *ended
  suspend: spec.suspend
  update: Immutable
  labels: {jobset.sigs.k8s.io/jobset-name: $name}
  unmodelledIf: [spec.podSpecOverrides, spec.podTemplateOverrides]
  derive: trainJob
  reads:
    spec.runtimeRef.{name,kind}: value
    spec.trainer.{numNodes,image}: value
    spec.trainer.resourcesPerNode: resources
    spec.runtimePatches.*.trainingRuntimeSpec.template.spec.replicatedJobs.*.name: value
    spec.runtimePatches.*.trainingRuntimeSpec.template.spec.replicatedJobs.*.template.spec.template: template
  podSets:
  - each: derived.jobs
    name: .name
    as: Job
    groups: .replicas
    count: .count
    scales: .scales
    template: .template
    labels:
      jobset.sigs.k8s.io/replicatedjob-name: .name
      jobset.sigs.k8s.io/job-index: $index
    otherLabels: {jobset.sigs.k8s.io/job-key: $key}

- group: trainer.kubeflow.org
  kind: TrainingRuntime
  podSets: []
  version: v1alpha1
  reads: &trainingRuntime
    spec.mlPolicy.{numNodes,mpi.runLauncherAsNode}: value
    spec.template.spec.replicatedJobs.*.{name,replicas}: value
    spec.template.spec.replicatedJobs.*.dependsOn.*.{name,status}: value
    spec.template.spec.replicatedJobs.*.template.metadata.labels: labels
    spec.template.spec.replicatedJobs.*.template.spec.{parallelism,completions}: value
    spec.template.spec.replicatedJobs.*.template.spec.template: template

- group: trainer.kubeflow.org
  kind: ClusterTrainingRuntime
  podSets: []
  version: v1alpha1
  namespaced: false
  reads: *trainingRuntime

- group: keda.sh
  kind: ScaledJob
  version: v1alpha1
  elastic: true
  update: OnDelete
  labels: {scaledjob.keda.sh/name: $name}
  podSets:
  - as: Job
    groups: {of: [spec.minReplicaCount, 0], atMost: spec.maxReplicaCount}
    autoscalesFrom: [spec.minReplicaCount, 0]
    autoscalesTo: [spec.maxReplicaCount, 100]
    count: {of: [spec.jobTargetRef.parallelism, 1], atMost: spec.jobTargetRef.completions}
    template: spec.jobTargetRef.template

- group: sparkoperator.k8s.io
  kind: SparkApplication
  shortName: sparkapp
  finished: {status.applicationState.state: [COMPLETED, FAILED]}
  version: v1beta2
  suspend: spec.suspend
  update: Recreate
  updatesTogether: true
  labels: {sparkoperator.k8s.io/app-name: $name}
  unmodelledIf:
  - spec.sparkConf[spark.kubernetes.driver.podTemplateFile]
  - spec.sparkConf[spark.kubernetes.executor.podTemplateFile]
  - spec.sparkConf[spark.kubernetes.node.selector.*]
  - spec.sparkConf[spark.kubernetes.driver.node.selector.*]
  - spec.sparkConf[spark.kubernetes.executor.node.selector.*]
  - spec.sparkConf[spark.kubernetes.scheduler.name]
  - spec.sparkConf[spark.kubernetes.driver.volumes.persistentVolumeClaim.*]
  - spec.sparkConf[spark.kubernetes.executor.volumes.persistentVolumeClaim.*]
  - spec.batchSchedulerOptions.*
  derive: spark
  reads:
    spec.{type,memoryOverheadFactor}: value
    spec.{driver,executor}.{cores,coreRequest,coreLimit,memory,memoryOverhead,gpu.name,gpu.quantity}: value
    spec.{driver,executor}.template: template
    spec.sparkConf[spark.{driver,executor}.resource.gpu.{amount,vendor}]: value
    spec.executor.instances: value
    spec.dynamicAllocation.{enabled,initialExecutors,minExecutors,maxExecutors}: value
    spec.sparkConf[spark.{driver,executor}.{cores,memory,memoryOverhead,memoryOverheadFactor}]: value
    spec.sparkConf[spark.kubernetes.{driver,executor}.{request,limit}.cores]: value
    spec.sparkConf[spark.{kubernetes.memoryOverheadFactor,executor.instances,executor.pyspark.memory}]: value
    spec.sparkConf[spark.memory.offHeap.{enabled,size}]: value
    spec.sparkConf[spark.dynamicAllocation.{enabled,initialExecutors,minExecutors,maxExecutors}]: value
  podSets:
  - name: driver
    as: Job
    template: derived.driver
    pod:
      nodeSelector: [spec.driver.nodeSelector, spec.nodeSelector]
      affinity: spec.driver.affinity
      tolerations: spec.driver.tolerations
      priorityClassName: spec.driver.priorityClassName
      schedulerName: [spec.batchScheduler, spec.driver.schedulerName]
      hostNetwork: spec.driver.hostNetwork
    overlays:
    - metadata: {labels: spec.driver.labels, annotations: spec.driver.annotations}
      spec: {containers: spec.driver.sidecars, initContainers: spec.driver.initContainers, volumes: spec.volumes}
    labels: {spark-role: driver}
  - name: executor
    as: Job
    count: derived.executors
    autoscalesFrom: derived.leastExecutors
    autoscalesTo: derived.mostExecutors
    template: derived.executor
    pod:
      nodeSelector: [spec.executor.nodeSelector, spec.nodeSelector]
      affinity: spec.executor.affinity
      tolerations: spec.executor.tolerations
      priorityClassName: spec.executor.priorityClassName
      schedulerName: [spec.batchScheduler, spec.executor.schedulerName]
      hostNetwork: spec.executor.hostNetwork
    overlays:
    - metadata: {labels: spec.executor.labels, annotations: spec.executor.annotations}
      spec: {containers: spec.executor.sidecars, initContainers: spec.executor.initContainers, volumes: spec.volumes}
    labels: {spark-role: executor}

- group: flink.apache.org
  kind: FlinkDeployment
  version: v1beta1
  unless: {spec.job.state: suspended}
  elastic: true
  update: Recreate
  updatesTogether: true
  labels: {app: $name}
  unmodelledIf:
  - spec.flinkConfiguration[kubernetes.jobmanager.node-selector]
  - spec.flinkConfiguration[kubernetes.taskmanager.node-selector]
  - spec.flinkConfiguration[kubernetes.jobmanager.tolerations]
  - spec.flinkConfiguration[kubernetes.taskmanager.tolerations]
  - spec.flinkConfiguration[kubernetes.pod-template-file*]
  - spec.flinkConfiguration[external-resources]
  derive: flink
  reads:
    spec.job.parallelism: value
    spec.{jobManager,taskManager}.resource.{cpu,memory,ephemeralStorage}: value
    spec.{jobManager,taskManager}.resources.{requests,limits}.*: value
    spec.flinkConfiguration[taskmanager.numberOfTaskSlots]: value
    spec.flinkConfiguration.taskmanager.numberOfTaskSlots: value
    spec.flinkConfiguration[parallelism.default]: value
  podSets:
  - name: jobManager
    count: [spec.jobManager.replicas, 1]
    scales: never
    template: spec.podTemplate
    containers: [{name: flink-main-container, image: spec.image}]
    overlays: [spec.jobManager.podTemplate, derived.jobManager]
    labels: {component: jobmanager}
    podNames: $name
  - name: taskManager
    count: [spec.taskManager.replicas, derived.taskManagers]
    template: spec.podTemplate
    containers: [{name: flink-main-container, image: spec.image}]
    overlays: [spec.taskManager.podTemplate, derived.taskManager]
    labels: {component: taskmanager}
