object:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: plain}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}, volumeAttributesClassName: a}
  status: {phase: Bound, capacity: {storage: 2Gi}, currentVolumeAttributesClassName: a}
create:
- {spec: {}}
- {spec.accessModes: [ReadWriteOnce, ReadWriteOncePod]}
- {spec.resources.requests.storage: 100m}
- {spec.dataSource: {kind: PersistentVolumeClaim, name: a}, spec.dataSourceRef: {kind: PersistentVolumeClaim, name: b}}
- {metadata.annotations: {volume.beta.kubernetes.io/storage-class: a}}
update:
- {spec.resources.requests.storage: 1Gi}
- {spec.accessModes: [ReadWriteMany]}
- {spec.volumeMode: Block}
- {spec.volumeAttributesClassName: null}
- {spec.volumeAttributesClassName: ""}
- {metadata.annotations: {volume.beta.kubernetes.io/storage-class: a}}
---
object:
  apiVersion: v1
  kind: PersistentVolume
  metadata: {name: plain}
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /}}
create:
- {spec.persistentVolumeReclaimPolicy: Recycle}
- {spec.persistentVolumeReclaimPolicy: Recycle, spec.hostPath.path: /a}
- {spec.hostPath: null, spec.local.path: /a}
- {spec.hostPath: null, spec.rbd: {monitors: [a], image: a}}
- {spec.hostPath: null, spec.iscsi: {targetPortal: <a*64>, iqn: iqn.a, initiatorName: eui.a, lun: 0}}
- {metadata.annotations: {volume.beta.kubernetes.io/mount-options: a}}
- spec.nodeAffinity.required.nodeSelectorTerms: [{matchExpressions: [{key: beta.kubernetes.io/os, operator: Exists}]}]
update:
- {spec.hostPath.path: /a}
---
object: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: plain}, provisioner: a}
create:
- {parameters: {"": a}}
- {allowedTopologies: [{matchLabelExpressions: [{key: failure-domain.beta.kubernetes.io/zone, values: [a]}]}]}
update:
- {parameters: {a: b}, provisioner: b, reclaimPolicy: Retain}
---
object: {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: plain}}
create:
- {spec.devices.requests: [{name: A, exactly: {deviceClassName: a, adminAccess: true}}]}
- {spec.devices.config: [{opaque: {driver: a, parameters: []}}]}
- {spec.devices.constraints: [{matchAttribute: a/}, {matchAttribute: /a}]}
