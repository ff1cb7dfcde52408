apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: card.example.com}
spec:
  selectors: [{cel: {expression: "device.driver == 'card.example.com'"}}]
  config: [{opaque: {driver: card.example.com, parameters: {mode: shared}}}]
  extendedResourceName: example.com/card
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: cards}
spec:
  devices:
    requests:
    - name: main
      exactly:
        deviceClassName: card.example.com
        allocationMode: ExactCount
        count: 2
        adminAccess: false
        selectors: [{cel: {expression: "true"}}]
        tolerations: [{key: hot, operator: Exists}]
        capacity: {requests: {memory: 1Gi}}
    - name: spare
      firstAvailable:
      - {name: all, deviceClassName: card.example.com, allocationMode: All}
      - {name: one, deviceClassName: card.example.com}
    constraints: [{requests: [main, spare/one], matchAttribute: example.com/bus}]
    config: [{requests: [spare], opaque: {driver: card.example.com, parameters: {mode: alone}}}]
status:
  allocation:
    allocationTimestamp: "2025-01-01T00:00:00Z"
    devices:
      results:
      - {request: main, driver: card.example.com, pool: rack/node-1, device: card-0, adminAccess: false}
      - request: spare/one
        driver: card.example.com
        pool: rack/node-1
        device: card-1
        tolerations: [{key: hot, operator: Exists}]
        bindingConditions: [Attached]
        bindingFailureConditions: [Broken]
        consumedCapacity: {memory: 1Gi}
        shareID: 6f1c5a0e-3b7d-4c59-9a52-0d6a4e8b7c11
      config: [{source: FromClaim, requests: [spare], opaque: {driver: card.example.com, parameters: {mode: alone}}}]
    nodeSelector:
      nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [a]}]}]
  reservedFor: [{apiGroup: "", resource: pods, name: web, uid: web-uid}]
  devices:
  - driver: card.example.com
    pool: rack/node-1
    device: card-0
    data: {temperature: 40}
    conditions: [{type: Ready, status: "True", reason: Up, message: "", lastTransitionTime: "2025-01-01T00:00:00Z"}]
    networkData: {interfaceName: net1, hardwareAddress: "02:00:00:00:00:01", ips: [192.0.2.5/24, "2001:db8::5/64"]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one-card}
spec:
  metadata: {labels: {app: web}, annotations: {note: any}}
  spec:
    devices:
      requests: [{name: main, exactly: {deviceClassName: card.example.com}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-1-cards}
spec:
  driver: card.example.com
  nodeName: node-1
  pool: {name: rack/node-1, generation: 1, resourceSliceCount: 1}
  sharedCounters: [{name: board, counters: {memory: {value: 8Gi}}}]
  devices:
  - name: card-0
    attributes:
      example.com/bus: {int: 1}
      model: {string: large}
      firmware: {version: 1.2.3-rc.1}
      cooled: {bool: true}
    capacity:
      memory: {value: 8Gi, requestPolicy: {default: 1Gi}}
    taints: [{key: hot, effect: NoSchedule}]
    consumesCounters: [{counterSet: board, counters: {memory: {value: 8Gi}}}]
    allowMultipleAllocations: true
    bindsToNode: true
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: whole-rack}
spec:
  driver: card.example.com
  pool: {name: rack, resourceSliceCount: 2}
  nodeSelector:
    nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [a]}]}]
