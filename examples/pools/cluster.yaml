# An EKS cluster on which Karpenter runs one node. `general` may grow to 32 cpu, and `gpu` is for pods that tolerate it.
apiVersion: v1
kind: Node
metadata:
  name: ip-10-0-1-17.ec2.internal
  labels:
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: general
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: ip-10-0-1-17.ec2.internal
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
status:
  capacity: {cpu: "4", memory: 15700Mi, ephemeral-storage: 100Gi, pods: "58"}
  allocatable: {cpu: 3920m, memory: 14707Mi, ephemeral-storage: 89Gi, pods: "58"}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  limits: {cpu: 32}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i, m6i, r6i]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["17"]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  limits: {nvidia.com/gpu: 4}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [g5.xlarge, g5.2xlarge]}
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiSelectorTerms: [{alias: al2023@latest}]
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}]
status:
  subnets: [{zone: us-east-1a}, {zone: us-east-1b}]
