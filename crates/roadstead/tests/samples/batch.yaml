apiVersion: batch/v1
kind: Job
metadata: {name: shards, labels: {team: data}}
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 2
  activeDeadlineSeconds: 600
  backoffLimit: 9
  backoffLimitPerIndex: 1
  maxFailedIndexes: 3
  ttlSecondsAfterFinished: 60
  managedBy: example.com/queue
  suspend: true
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
    - action: FailIndex
      onExitCodes: {containerName: shard, operator: In, values: [3, 42]}
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
  successPolicy:
    rules: [{succeededIndexes: "0,2-4", succeededCount: 2}]
  template:
    metadata: {labels: {app: shard}}
    spec:
      restartPolicy: Never
      nodeSelector: {pool: batch}
      containers: [{name: shard, image: "shard:1"}]
status:
  startTime: "2025-01-01T00:00:00Z"
  active: 2
  ready: 1
  terminating: 1
  succeeded: 3
  failed: 2
  completedIndexes: "0-1,5"
  failedIndexes: "3"
  uncountedTerminatedPods: {succeeded: [one], failed: [two]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: manual}
spec:
  parallelism: 3
  manualSelector: true
  selector: {matchLabels: {run: manual}}
  template:
    metadata: {labels: {run: manual}}
    spec:
      restartPolicy: OnFailure
      containers: [{name: work, image: "work:1"}]
status:
  startTime: "2025-01-01T00:00:00Z"
  completionTime: "2025-01-01T00:05:30Z"
  succeeded: 3
  conditions:
  - {type: SuccessCriteriaMet, status: "True"}
  - {type: Complete, status: "True"}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "30 2 * * mon-fri"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 2
  failedJobsHistoryLimit: 2
  suspend: true
  jobTemplate:
    metadata: {labels: {team: data}}
    spec:
      completionMode: Indexed
      completions: 2
      manualSelector: false
      successPolicy: {rules: [{succeededCount: 1}]}
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: report, image: "report:1"}]
status:
  active: [{apiVersion: batch/v1, kind: Job, name: nightly-1}]
  lastSuccessfulTime: "2025-01-01T00:00:00Z"
