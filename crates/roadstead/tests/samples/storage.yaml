apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: example.com/Disk
parameters: {type: ssd}
reclaimPolicy: Retain
mountOptions: [noatime]
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
allowedTopologies:
- matchLabelExpressions:
  - {key: topology.kubernetes.io/zone, values: [a, b]}
  - {key: failure-domain.beta.kubernetes.io/region, values: [north]}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: gold}
driverName: disk.example.com
parameters: {iops: "5000"}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec:
  attachRequired: false
  podInfoOnMount: true
  storageCapacity: true
  requiresRepublish: true
  seLinuxMount: true
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent, Ephemeral]
  tokenRequests: [{audience: vault, expirationSeconds: 3600}, {audience: ""}]
  nodeAllocatableUpdatePeriodSeconds: 60
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-1}
spec:
  drivers:
  - {name: disk.example.com, nodeID: i-1, topologyKeys: [example.com/zone], allocatable: {count: 16}}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: fast-a}
storageClassName: fast
capacity: 1Ti
maximumVolumeSize: 100Gi
nodeTopology:
  matchLabels: {beta.kubernetes.io/arch: arm64}
  matchExpressions: [{key: example.com/zone, operator: In, values: [a]}]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: by-name}
spec: {attacher: disk.example.com, nodeName: node-1, source: {persistentVolumeName: data}}
status:
  attached: true
  attachmentMetadata: {device: /dev/sdb}
  attachError: {time: "2025-01-01T00:00:00Z", message: busy, errorCode: 8}
  detachError: {message: mounted}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: inline}
spec:
  attacher: disk.example.com
  nodeName: node-1
  source:
    inlineVolumeSpec:
      accessModes: [ReadWriteOnce]
      csi: {driver: disk.example.com, volumeHandle: vol-1}
      persistentVolumeReclaimPolicy: Retain
      volumeMode: Filesystem
