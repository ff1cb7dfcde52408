object:
  apiVersion: resource.k8s.io/v1beta1
  kind: ResourceClaim
  metadata: {name: plain}
  spec: {devices: {requests: [{name: a, firstAvailable: [{name: b, deviceClassName: a}]}]}}
create:
- spec.devices.requests.0.firstAvailable: null
- {spec.devices.requests.0.firstAvailable: null, spec.devices.requests.0.count: 2}
- spec.devices.requests.0.deviceClassName: a
- spec.devices.requests.0.adminAccess: false
- spec.devices.requests.0.capacity: {}
- spec.devices.requests.0.tolerations: [{key: a}]
---
object:
  apiVersion: resource.k8s.io/v1beta1
  kind: ResourceSlice
  metadata: {name: plain}
  spec: {driver: example.com, nodeName: a, pool: {name: a, resourceSliceCount: 1}, devices: [{name: a}]}
create:
- {spec.nodeName: "", spec.allNodes: false}
- spec.devices.0.basic.taints: [{}]
update:
- spec.devices.0.basic: null
- spec.nodeName: b
