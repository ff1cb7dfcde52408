object:
  apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: plain}
  spec: {driver: example.com, nodeName: a, pool: {name: a, resourceSliceCount: 1}, devices: [{name: a}]}
create:
- spec.devices.0.taints: [{key: a, effect: None}, {}, {key: a, value: "-", effect: NoExecute}]
- spec.devices.0.taints: [&taint {key: a, effect: NoSchedule}, *taint, *taint, *taint, *taint]
- spec.devices.0.allNodes: false
- spec.perDeviceNodeSelection: false
- spec.perDeviceNodeSelection: true
- spec.nodeName: null
  spec.perDeviceNodeSelection: true
  spec.devices:
  - {name: a}
  - {name: b, nodeName: ""}
  - {name: c, nodeName: A_, allNodes: true}
  - {name: d, allNodes: false}
  - {name: e, nodeSelector: {nodeSelectorTerms: [{}, {}]}}
- spec.nodeName: null
  spec.perDeviceNodeSelection: true
  spec.devices:
  - {name: a, nodeName: a}
  - {name: b, allNodes: true}
  - {name: c, nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: Exists}]}]}}
- spec.sharedCounters: [{name: s, counters: {a: &one {value: "1"}}}, {name: s}, {}, {name: A_, counters: {B_: *one}}]
  spec.devices.0.consumesCounters:
  - {counterSet: x, counters: {a: *one}}
  - {counterSet: x}
  - {}
  - {counterSet: A_, counters: {B_: {value: "-1"}}}
  - {counterSet: s, counters: {a: *one, b: *one}}
- spec.sharedCounters: [{name: a, counters: &half {a: *one, b: *one, c: *one, d: *one, e: *one, f: *one, g: *one, h: *one,
      i: *one, j: *one, k: *one, l: *one, m: *one, o: *one, p: *one, q: *one, r: *one}}, {name: b, counters: *half}]
  spec.devices.0.consumesCounters: [{counterSet: a, counters: *half}, {counterSet: b, counters: *half}]
- {spec.devices.0.bindingConditions: [a, a, b c, d, e], spec.devices.0.bindingFailureConditions: [a]}
- spec.devices.0.bindingConditions: [a]
- spec.devices.0.bindingFailureConditions: [a, a]
- spec.devices.0.capacity: {a: {value: "1", requestPolicy: {}}}
- spec.devices.0.allowMultipleAllocations: true
  spec.devices.0.capacity:
    unsorted: {value: "10", requestPolicy: {default: "2", validValues: ["3", "1", "1", "11"]}}
    both: {value: "10", requestPolicy: {validValues: ["1"], validRange: {}}}
    listed: {value: "10", requestPolicy: {validValues: ["1"]}}
    ranged: {value: "10", requestPolicy: {validRange: {}}}
    open: {value: "10", requestPolicy: {default: "1", validRange: {}}}
    outside: {value: "10", requestPolicy: {default: "1", validRange: {min: "12", max: "11", step: "5"}}}
    above: {value: "10", requestPolicy: {default: "9", validRange: {min: "1", max: "2"}}}
    many: {value: "10", requestPolicy: {default: "1", validValues: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}}
    fractions: {value: "10", requestPolicy: {default: 100m, validValues: [100m, 200m]}}
    backwards: {value: "10", requestPolicy: {default: "1", validRange: {min: "-1", step: "-2"}}}
---
object:
  apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata: {name: plain}
  spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}
create:
- spec.devices.constraints: [{distinctAttribute: example.com/bus}]
- spec.devices.constraints: [{}, {matchAttribute: a/b, distinctAttribute: c}, {distinctAttribute: c}]
- spec.devices.requests.0.exactly.capacity: {requests: {A B: "-1"}}
- spec.devices.requests.0.exactly.tolerations: [{effect: None}, {operator: Exists, value: a}, {operator: In}]
status:
- status.allocation.devices.results:
  - {request: a, driver: d, pool: p, device: a, shareID: x}
  - {request: a, driver: d, pool: p, device: a, shareID: ""}
  - {request: a, driver: d, pool: p, device: a, shareID: 6F1C5A0E-3B7D-4C59-9A52-0D6A4E8B7C11}
  - {request: a, driver: d, pool: p, device: a, shareID: 6f1c5a0e3b7d4c599a520d6a4e8b7c11}
  - {request: a, driver: d, pool: p, device: a, shareID: "{6f1c5a0e-3b7d-4c59-9a52-0d6a4e8b7c11}"}
  - {request: a, driver: d, pool: p, device: a, bindingConditions: [a]}
  status.devices:
  - {driver: d, pool: p, device: a, shareID: x}
  - &unknown {driver: d, pool: p, device: a, shareID: 6f1c5a0e-3b7d-4c59-9a52-0d6a4e8b7c11}
  - *unknown
  - {driver: d, pool: p, device: a}
---
object: {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: plain}}
create:
- spec.selectors: [{cel: {expression: device.allowMultipleAllocations}}]
- spec.extendedResourceName: ""
- spec.extendedResourceName: card
- spec.extendedResourceName: kubernetes.io/card
- spec.extendedResourceName: requests.example.com/card
