apiVersion: resource.k8s.io/v1beta1
kind: DeviceClass
metadata: {name: card.example.com}
spec:
  selectors: [{cel: {expression: "device.driver == 'card.example.com'"}}]
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata: {name: flat}
spec:
  devices:
    requests:
    - name: main
      deviceClassName: card.example.com
      adminAccess: false
      selectors: [{cel: {expression: "true"}}]
      tolerations: [{key: hot}]
      capacity: {requests: {memory: 1Gi}}
    - name: spare
      firstAvailable:
      - {name: all, deviceClassName: card.example.com, allocationMode: All}
      - {name: one, deviceClassName: card.example.com}
status:
  allocation:
    devices:
      results: [{request: main, driver: card.example.com, pool: rack, device: card-0, tolerations: [{key: hot}]}]
  reservedFor: [{resource: pods, name: web, uid: web-uid}]
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaimTemplate
metadata: {name: flat}
spec:
  spec:
    devices:
      requests: [{name: main, deviceClassName: card.example.com, count: 2}]
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceSlice
metadata: {name: basic}
spec:
  driver: card.example.com
  nodeName: node-1
  pool: {name: rack, resourceSliceCount: 1}
  devices:
  - name: bare
  - name: card-0
    basic:
      attributes: {model: {string: large}}
      capacity: {memory: {value: 8Gi}}
      taints: [{key: hot, effect: NoSchedule}]
      allowMultipleAllocations: true
      bindsToNode: true
---
apiVersion: resource.k8s.io/v1beta2
kind: ResourceClaim
metadata: {name: nested}
spec:
  devices:
    requests: [{name: main, exactly: {deviceClassName: card.example.com}}]
status:
  allocation:
    devices:
      results: [{request: main, driver: card.example.com, pool: rack, device: card-0}]
---
apiVersion: resource.k8s.io/v1beta2
kind: ResourceSlice
metadata: {name: everywhere}
spec:
  driver: card.example.com
  allNodes: true
  pool: {name: rack, resourceSliceCount: 1}
  devices: [{name: card-0, attributes: {model: {string: large}}}]
