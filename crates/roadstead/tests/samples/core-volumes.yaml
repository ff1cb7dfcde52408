apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce, ReadOnlyMany]
  resources: {requests: {storage: 2Gi}, limits: {storage: 4Gi}}
  selector: {matchLabels: {disk: ssd}}
  storageClassName: fast
  volumeAttributesClassName: gold
  volumeMode: Block
  volumeName: disk
  dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: monday}
status:
  phase: Bound
  accessModes: [ReadWriteOnce]
  capacity: {storage: 2Gi}
  allocatedResources: {storage: 3Gi}
  allocatedResourceStatuses: {storage: NodeResizePending}
  currentVolumeAttributesClassName: gold
  modifyVolumeStatus: {status: InProgress, targetVolumeAttributesClassName: silver}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: populated, annotations: {volume.beta.kubernetes.io/storage-class: slow}}
spec:
  accessModes: [ReadWriteOncePod]
  resources: {requests: {storage: 1Gi}}
  dataSourceRef: {apiGroup: example.com, kind: Archive, name: seed}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 2Gi}
  claimRef: {namespace: default, name: data}
  mountOptions: [noatime]
  persistentVolumeReclaimPolicy: Delete
  storageClassName: fast
  volumeAttributesClassName: gold
  volumeMode: Block
  csi:
    driver: disks.example.com
    volumeHandle: disk-1
    fsType: xfs
    volumeAttributes: {tier: hot}
    controllerExpandSecretRef: {namespace: storage, name: expand}
    controllerPublishSecretRef: {namespace: storage, name: attach}
    nodeExpandSecretRef: {namespace: storage, name: grow}
    nodePublishSecretRef: {namespace: storage, name: mount}
    nodeStageSecretRef: {namespace: storage, name: stage}
status: {phase: Failed, reason: Lost, message: the disk is gone}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  local: {path: /mnt/ssd, fsType: ext4}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: target}
spec:
  accessModes: [ReadOnlyMany]
  capacity: {storage: 1Gi}
  iscsi:
    targetPortal: "192.0.2.1:3260"
    iqn: "iqn.2025-01.com.example:disk"
    initiatorName: "iqn.2025-01.com.example:node"
    lun: 1
    chapAuthSession: true
    secretRef: {namespace: storage, name: chap}
