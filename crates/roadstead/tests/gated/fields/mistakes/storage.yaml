object:
  apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  metadata: {name: a}
  spec: {nodeAllocatableUpdatePeriodSeconds: 10}
create:
- {spec.nodeAllocatableUpdatePeriodSeconds: 9}
- {spec.nodeAllocatableUpdatePeriodSeconds: 0}
update:
- {spec.nodeAllocatableUpdatePeriodSeconds: 9}
- {spec.nodeAllocatableUpdatePeriodSeconds: 11}
---
object:
  apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: a}
  spec: {drivers: [{name: a, nodeID: a, allocatable: {count: 1}}]}
update:
- {spec.drivers.0.allocatable.count: 2}
- {spec.drivers.0.allocatable.count: -1}
- {spec.drivers.0.allocatable: null}
- {spec.drivers.0.nodeID: b, spec.drivers.0.allocatable.count: 2}
---
object:
  apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata: {name: a}
  spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}
status:
- {status.attachError.errorCode: -1, status.detachError.errorCode: -1}
- {status.attachError.errorCode: 2147483647, status.detachError.errorCode: 0}
