apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: card.example.com}
spec:
  extendedResourceName: example.com/card
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: shares}
spec:
  devices:
    requests:
    - name: main
      exactly:
        deviceClassName: card.example.com
        tolerations: [{key: hot, value: very, effect: NoExecute, tolerationSeconds: 60}]
        capacity: {requests: {memory: 1Gi}}
status:
  allocation:
    allocationTimestamp: "2025-01-01T00:00:00Z"
    devices:
      results:
      - request: main
        driver: card.example.com
        pool: rack
        device: card-0
        tolerations: [{key: hot}]
        bindingConditions: [Attached]
        bindingFailureConditions: [Broken]
        consumedCapacity: {memory: 1Gi}
        shareID: 6f1c5a0e-3b7d-4c59-9a52-0d6a4e8b7c11
  devices: [{driver: card.example.com, pool: rack, device: card-0, shareID: 6f1c5a0e-3b7d-4c59-9a52-0d6a4e8b7c11}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: partitions}
spec:
  driver: card.example.com
  pool: {name: rack, resourceSliceCount: 1}
  nodeName: node-1
  sharedCounters: [{name: board, counters: {memory: {value: 8Gi}}}]
  devices:
  - name: half
    taints: [{key: hot, value: very, effect: NoExecute}, {key: old, effect: NoSchedule, timeAdded: "2025-01-01T00:00:00Z"}]
    consumesCounters: [{counterSet: board, counters: {memory: {value: 4Gi}}}]
  - name: shared
    allowMultipleAllocations: true
    capacity:
      memory: {value: 8Gi, requestPolicy: {default: 2Gi, validRange: {min: 1Gi, max: 4Gi, step: 1Gi}}}
      queues: {value: "8", requestPolicy: {default: "2", validValues: ["1", "2", "4"]}}
  - name: attached
    bindsToNode: true
    bindingConditions: [example.com/Attached]
    bindingFailureConditions: [Broken]
