# Two shapes of GPU node to choose from, with made-up prices.
- name: gpu-4
  resources: {cpu: "44", memory: 380Gi, nvidia.com/gpu: "4"}
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  price: 14
- name: gpu-8
  resources: {cpu: "92", memory: 760Gi, nvidia.com/gpu: "8"}
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  price: 30
