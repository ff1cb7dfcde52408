apiVersion: apps/v1
kind: Deployment
metadata: {name: rolling, labels: {tier: front}, annotations: {note: first}}
spec:
  replicas: 3
  minReadySeconds: 5
  progressDeadlineSeconds: 120
  revisionHistoryLimit: 4
  paused: true
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: track, operator: NotIn, values: [canary]}]
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}
  template:
    metadata: {labels: {app: web}}
    spec:
      restartPolicy: Always
      containers: [{name: web, image: "web:1"}]
status:
  observedGeneration: 1
  replicas: 4
  updatedReplicas: 3
  readyReplicas: 2
  availableReplicas: 1
  unavailableReplicas: 2
  terminatingReplicas: 1
  collisionCount: 1
  conditions: [{type: Available, status: "False", reason: MinimumReplicasUnavailable}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreated}
spec:
  selector: {matchLabels: {app: db}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:1"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: workers}
spec:
  replicas: 2
  minReadySeconds: 1
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec: {containers: [{name: worker, image: "worker:1"}]}
status:
  observedGeneration: 1
  replicas: 2
  fullyLabeledReplicas: 2
  readyReplicas: 1
  availableReplicas: 1
  terminatingReplicas: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  replicas: 3
  serviceName: ledger
  minReadySeconds: 2
  revisionHistoryLimit: 3
  ordinals: {start: 1}
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 2}}
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      containers:
      - name: ledger
        image: "ledger:1"
        volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /scratch}]
      volumes: [{name: scratch, emptyDir: {}}]
  volumeClaimTemplates:
  - metadata: {name: data, labels: {keep: "yes"}}
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: fast
      dataSource: {kind: PersistentVolumeClaim, name: seed}
      resources: {requests: {storage: 1Gi}}
status:
  observedGeneration: 1
  replicas: 3
  readyReplicas: 2
  availableReplicas: 2
  currentReplicas: 1
  updatedReplicas: 2
  currentRevision: ledger-a
  updateRevision: ledger-b
  collisionCount: 0
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  minReadySeconds: 3
  revisionHistoryLimit: 2
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      nodeSelector: {disk: ssd}
      containers: [{name: logs, image: "logs:1"}]
status:
  observedGeneration: 1
  desiredNumberScheduled: 5
  currentNumberScheduled: 4
  updatedNumberScheduled: 3
  numberReady: 2
  numberAvailable: 1
  numberUnavailable: 4
  numberMisscheduled: 1
  collisionCount: 2
---
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: logs-1
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: some-uid, controller: true}]
revision: 1
data: {spec: {paused: true}}
