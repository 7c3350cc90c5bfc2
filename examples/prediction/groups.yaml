# The types of node to choose from, with their prices an hour.
nodeGroups:
  - name: general
    resources: {cpu: 4, memory: 16Gi}
    reserved: {cpu: 80m, memory: 2Gi}
    zones: [zone-a, zone-b, zone-c]
    price: 0.19
  - name: memory
    resources: {cpu: 8, memory: 64Gi}
    reserved: {cpu: 90m, memory: 5Gi}
    zones: [zone-a, zone-b, zone-c]
    price: 0.5
