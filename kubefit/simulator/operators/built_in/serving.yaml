# Stand-ins for Deployments and StatefulSets, servers of functions and models, and virtual machines.

- group: argoproj.io
  kind: Rollout
  shortName: ro
  version: v1alpha1
  update:
  - {when: spec.strategy.blueGreen, then: BlueGreen}
  # With a traffic router the stable pods all stay until the canary has replaced them.
  - {when: spec.strategy.canary.trafficRouting, unless: spec.strategy.canary.dynamicStableScale, then: BlueGreen}
  - Rolling
  unmodelledOnUpdate:
  - spec.strategy.canary.dynamicStableScale
  - spec.strategy.canary.steps.*.experiment
  - spec.strategy.canary.antiAffinity.requiredDuringSchedulingIgnoredDuringExecution
  - spec.strategy.blueGreen.antiAffinity.requiredDuringSchedulingIgnoredDuringExecution
  - spec.paused
  derive: rollout
  reads:
    spec.workloadRef.{kind,name}: value
    spec.strategy.blueGreen.previewReplicaCount: value
    spec.strategy.canary.steps.*.setCanaryScale.{replicas,weight}: value
    spec.strategy.canary.trafficRouting.maxTrafficWeight: value
  podSets:
  - count: [spec.replicas, 1]
    template: [derived.template, spec.template]
    selector: [spec.selector, derived.selector]
    maxSurge: spec.strategy.canary.maxSurge
    maxUnavailable: spec.strategy.canary.maxUnavailable

- group: apps.openshift.io
  kind: DeploymentConfig
  shortName: dc
  unless: spec.test
  update: [{when: {spec.strategy.type: Recreate}, then: Recreate}, Rolling]
  unmodelledOnUpdate: [{spec.strategy.type: Custom}, spec.paused]
  otherLabels: {deploymentconfig: $name}
  podSets:
  - count: [spec.replicas, 0]
    template: spec.template
    selector: {matchLabels: spec.selector}
    maxSurge: spec.strategy.rollingParams.maxSurge
    maxUnavailable: spec.strategy.rollingParams.maxUnavailable

- group: apps.kruise.io
  kind: CloneSet
  version: v1alpha1
  unmodelledOnUpdate:
  - spec.updateStrategy.paused
  - spec.updateStrategy.partition
  - spec.updateStrategy.rollingUpdate.paused
  - spec.updateStrategy.rollingUpdate.partition
  update: [{when: {spec.updateStrategy.type: OnDelete}, then: OnDelete}, Rolling]
  podSets:
  - count: [spec.replicas, 1]
    template: spec.template
    claimTemplates: spec.volumeClaimTemplates
    selector: spec.selector
    maxSurge: [spec.updateStrategy.maxSurge, spec.updateStrategy.rollingUpdate.maxSurge, 0]
    maxUnavailable: [spec.updateStrategy.maxUnavailable, spec.updateStrategy.rollingUpdate.maxUnavailable, 20%]

- group: apps.kruise.io
  kind: StatefulSet
  version: v1beta1
  unmodelledOnUpdate: [spec.updateStrategy.rollingUpdate.paused]
  update: [{when: {spec.updateStrategy.type: OnDelete}, then: OnDelete}, Rolling]
  podSets:
  - as: StatefulSet
    count: [spec.replicas, 1]
    template: spec.template
    claimTemplates: spec.volumeClaimTemplates
    selector: spec.selector
    firstOrdinal: spec.ordinals.start
    ordered: [spec.podManagementPolicy, true]
    partition: spec.updateStrategy.rollingUpdate.partition

- group: serving.knative.dev
  kind: Service
  shortName: ksvc
  elastic: true
  update: BlueGreen
  labels: {serving.knative.dev/service: $name}
  otherLabels: {serving.knative.dev/configuration: $name}
  podSets:
  - name: revision
    count:
      of:
      - spec.template.metadata.annotations[autoscaling.knative.dev/initial-scale]
      - spec.template.metadata.annotations[autoscaling.knative.dev/initialScale]
      - 1
      atLeast:
      - spec.template.metadata.annotations[autoscaling.knative.dev/min-scale]
      - spec.template.metadata.annotations[autoscaling.knative.dev/minScale]
    autoscalesFrom:
    - spec.template.metadata.annotations[autoscaling.knative.dev/min-scale]
    - spec.template.metadata.annotations[autoscaling.knative.dev/minScale]
    - 0
    autoscalesTo:
    - spec.template.metadata.annotations[autoscaling.knative.dev/max-scale]
    - spec.template.metadata.annotations[autoscaling.knative.dev/maxScale]
    template: spec.template
    containerName: user-container
    pod:
      affinity:
        unless: spec.template.spec.affinity
        then:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {serving.knative.dev/service: $name}}
                matchLabelKeys: [pod-template-hash]
    containers:
    - name: queue-proxy
      when: spec.template.spec.containers
      resources:
        requests:
          cpu: spec.template.metadata.annotations[queue.sidecar.serving.knative.dev/cpu-resource-request]
          memory: spec.template.metadata.annotations[queue.sidecar.serving.knative.dev/memory-resource-request]
      defaultRequests: {cpu: 25m}
    unmodelledIf:
    - spec.template.metadata.annotations[queue.sidecar.serving.knative.dev/resource-percentage]
    - spec.template.metadata.annotations[queue.sidecar.serving.knative.dev/resourcePercentage]

- group: serving.kserve.io
  kind: InferenceService
  shortName: isvc
  version: v1beta1
  unless:
  - {"metadata.annotations[serving.kserve.io/deploymentMode]": ModelMesh}
  - {"metadata.annotations[serving.kserve.io/stop]": "true"}
  elastic: true
  update: [{when: derived.isKnative, then: BlueGreen}, Rolling]
  labels: {serving.kserve.io/inferenceservice: $name}
  unmodelledIf: [spec.predictor.workerSpec]
  derive: inferenceService
  reads:
    status.deploymentMode: value
    spec.{predictor,transformer,explainer}: pod
    spec.{predictor,transformer,explainer}.labels: labels
    spec.{predictor,transformer,explainer}.annotations: annotations
    metadata.annotations[serving.kserve.io/gke-accelerator]: value
    spec.{predictor,transformer,explainer}.{minReplicas,maxReplicas}: value
    spec.{predictor,transformer,explainer}.{logger,batcher}: presence
    spec.{predictor,transformer,explainer}.*.resources: resources
    spec.{predictor,transformer,explainer}.*.storageUri: uri
    spec.{predictor,transformer,explainer}.*.{image,runtime,modelFormat.name}: value
  podSets:
  - each: derived.components
    count:
      of: [{when: derived.isKnative, then: "metadata.annotations[autoscaling.knative.dev/initial-scale]"}, 1]
      atLeast: .minReplicas
    autoscalesFrom: [.minReplicas, 1]
    autoscalesTo: [.maxReplicas, {unless: derived.isKnative, then: [.minReplicas, 1]}]
    template: .template
    containers:
    - {name: kserve-container, unless: .hasRuntime, defaultRequests: {cpu: 1, memory: 2Gi}}
    - {name: agent, when: .hasAgent, resources: &helper {requests: {cpu: 100m, memory: 100Mi}, limits: {cpu: 1, memory: 1Gi}}}
    - {name: queue-proxy, when: derived.isKnative, resources: {requests: {cpu: 25m}}}
    initContainers: [{name: storage-initializer, when: .downloads, resources: *helper}]
    labels: {component: $podSet}
    otherLabels: {app: {unless: derived.isKnative, then: isvc.$name-$podSet}}

- group: serving.kserve.io
  kind: ServingRuntime
  podSets: []
  version: v1alpha1
  reads: &servingRuntime
    spec: pod
    spec.{disabled,multiModel}: value
    spec.supportedModelFormats.*.{name,autoSelect,priority}: value

- group: serving.kserve.io
  kind: ClusterServingRuntime
  podSets: []
  version: v1alpha1
  namespaced: false
  reads: *servingRuntime

- group: kubevirt.io
  kind: VirtualMachineInstance
  shortName: vmi
  unless: {status.phase: [Succeeded, Failed]}
  elastic: true
  update: OnDelete
  derive: virtualMachine
  reads:
    spec.{architecture,domain.cpu.{sockets,cores,threads,dedicatedCpuPlacement,isolateEmulatorThread}}: value
    spec.domain.memory.{guest,hugepages.pageSize}: value
    spec.domain.resources: resources
    spec.domain.devices.{autoattachGraphicsDevice,autoattachPodInterface,autoattachSerialConsole,logSerialConsole}: value
    spec.domain.devices.{gpus,hostDevices}.*.deviceName: value
    spec.domain.devices.interfaces.*.{model,sriov}: value
    spec.{domain.devices.tpm,livenessProbe.exec,readinessProbe.exec}: presence
    spec.volumes.*.{name,persistentVolumeClaim.claimName,dataVolume.name}: value
  podSets:
  - name: launcher
    template: derived.template
    pod:
      nodeSelector: spec.nodeSelector
      affinity: spec.affinity
      tolerations: spec.tolerations
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.priorityClassName
      schedulerName: spec.schedulerName
    containers: &launcher
    - {name: compute, resources: derived.resources}
    - {name: guest-console-log, when: derived.logsConsole, resources: {requests: {cpu: 5m, memory: 35M}}}
    overlays: [{metadata: {labels: metadata.labels}}]
    labels: {kubevirt.io: virt-launcher}
    podNames: virt-launcher-$name

- group: kubevirt.io
  kind: VirtualMachine
  shortName: vm
  unless: derived.isStopped
  elastic: true
  update: OnDelete
  derive: virtualMachine
  reads:
    spec.{running,runStrategy,instancetype.{name,kind}}: value
    status.created: value
    spec.dataVolumeTemplates.*.metadata.name: value
    spec.dataVolumeTemplates.*.spec.{pvc,storage}: claim
    spec.template.spec.{architecture,domain.cpu.{sockets,cores,threads,dedicatedCpuPlacement,isolateEmulatorThread}}: value
    spec.template.spec.domain.memory.{guest,hugepages.pageSize}: value
    spec.template.spec.domain.resources: resources
    spec.template.spec.domain.devices.{autoattachGraphicsDevice,autoattachPodInterface,autoattachSerialConsole,logSerialConsole}: value
    spec.template.spec.domain.devices.{gpus,hostDevices}.*.deviceName: value
    spec.template.spec.domain.devices.interfaces.*.{model,sriov}: value
    spec.template.spec.{domain.devices.tpm,livenessProbe.exec,readinessProbe.exec}: presence
    spec.template.spec.volumes.*.{name,persistentVolumeClaim.claimName,dataVolume.name}: value
  podSets:
  - name: launcher
    template: derived.template
    pod:
      nodeSelector: spec.template.spec.nodeSelector
      affinity: spec.template.spec.affinity
      tolerations: spec.template.spec.tolerations
      topologySpreadConstraints: spec.template.spec.topologySpreadConstraints
      priorityClassName: spec.template.spec.priorityClassName
      schedulerName: spec.template.spec.schedulerName
    containers: *launcher
    overlays: [{metadata: {labels: spec.template.metadata.labels}}]
    labels: {kubevirt.io: virt-launcher}
    otherLabels: {vm.kubevirt.io/name: $name}
    podNames: virt-launcher-$name

- group: instancetype.kubevirt.io
  kind: VirtualMachineInstancetype
  podSets: []
  version: v1beta1
  reads: &instancetype
    spec.cpu.{guest,dedicatedCPUPlacement,isolateEmulatorThread}: value
    spec.memory.{guest,hugepages.pageSize}: value
    spec.{gpus,hostDevices}.*.deviceName: value
    spec.nodeSelector: labels

- group: instancetype.kubevirt.io
  kind: VirtualMachineClusterInstancetype
  podSets: []
  version: v1beta1
  namespaced: false
  reads: *instancetype
