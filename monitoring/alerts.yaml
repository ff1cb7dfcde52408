# Alerts for what Roadstead has and kube-apiserver does not. They add to kube-prometheus-stack's rules for the API server,
# which cover availability and latency, and like those they expect the job to be called "apiserver".
groups:
  - name: roadstead
    rules:
      - alert: RoadsteadStoreFailing
        expr: roadstead_store_healthy{job="apiserver"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The store of {{ $labels.instance }} takes no writes.
          description: Its disk or etcd has failed. The server's log has the cause.

      - alert: RoadsteadDiskFull
        expr: roadstead_store_disk_full{job="apiserver"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} refuses writes because its disk is full.'
          description: Delete objects, or make room on the volume of its data directory.

      - alert: RoadsteadEtcdFull
        expr: roadstead_etcd_space_alarm{job="apiserver"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: etcd refuses the writes of {{ $labels.instance }} for lack of space.
          description: Delete objects, compact and defragment etcd, and disarm its alarm.

      - alert: RoadsteadEtcdCompactionDenied
        expr: roadstead_etcd_compaction_denied{job="apiserver"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: etcd does not let {{ $labels.instance }} compact it, and grows until it is full.
          description: Give the server's user etcd's role root, or have etcd compact itself and set --etcd-compaction-interval=0.

      # One namespace alone is stopped at nine tenths of the quota.
      - alert: RoadsteadStoreNearQuota
        expr: roadstead_store_used_bytes{job="apiserver"} / roadstead_store_quota_bytes{job="apiserver"} > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The store of {{ $labels.instance }} has used {{ $value | humanizePercentage }} of its quota.
          description: Delete objects, or raise --storage-quota.

      - alert: RoadsteadQuotaRefusesWrites
        expr: increase(roadstead_store_quota_refusals_total{job="apiserver"}[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses writes for lack of storage quota."
          description: The store is full, or a namespace has used its share. Delete objects, or raise --storage-quota.

      - alert: RoadsteadSlowCommits
        expr: >-
          histogram_quantile(0.99, rate(roadstead_store_commit_duration_seconds_bucket{job="apiserver"}[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: One commit in a hundred takes more than a second on {{ $labels.instance }}.
          description: Its disk or etcd is overloaded.

      - alert: RoadsteadUnreadableRecords
        expr: roadstead_store_unreadable_records{job="apiserver"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $value }} stored records."
          description: The server's log names each of them, after "a stored record cannot be read".

      - alert: RoadsteadInternalErrors
        expr: sum by (cluster, instance) (rate(apiserver_request_total{job="apiserver",code="500"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps answering with 500."
          description: The server's log has the audit id and the cause of each.

      - alert: RoadsteadNoLeader
        expr: max by (cluster) (roadstead_leader{job="apiserver"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica runs the controllers.
          description: Workloads, deletions and Operations stand still. Check that the replicas can write to etcd.

      - alert: RoadsteadControllerFailing
        expr: roadstead_controller_failing_keys{job="apiserver"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The writes of {{ $labels.name }} keep failing for {{ $value }} objects.
          description: The server's log names them and the cause, after "still failing".

      - alert: RoadsteadControllerBacklog
        expr: min_over_time(workqueue_depth{job="apiserver"}[5m]) > 100
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} does not keep up with its work."
          description: Its queue has not been shorter than 100 keys for a quarter of an hour.

      - alert: RoadsteadWebhookFailing
        expr: >-
          sum by (cluster, name) (
            rate(apiserver_admission_webhook_rejection_count{job="apiserver",error_type="calling_webhook_error"}[5m])
          ) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Writes fail because the webhook {{ $labels.name }} does not answer.
          description: Repair the webhook, or delete its configuration.

      - alert: RoadsteadWebhookFailingOpen
        expr: sum by (cluster, name) (rate(apiserver_admission_webhook_fail_open_count{job="apiserver"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Writes pass unchecked because the webhook {{ $labels.name }} does not answer.
          description: Its failurePolicy is Ignore, so what it enforces is not enforced now.

      - alert: RoadsteadOperationFailed
        expr: max by (cluster, action) (roadstead_operations{job="apiserver",phase="Failed",action!="Settle"}) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $value }} {{ $labels.action }} Operations have failed within the last hour."
          description: kubectl get operations --field-selector=status.phase=Failed says why.

      # A server forgets its last backup when it restarts, so the rule looks back. The second half is for one that has had none.
      - alert: RoadsteadBackupMissing
        expr: >-
          time() - (
            max by (cluster) (max_over_time(roadstead_backup_last_success_timestamp_seconds{job="apiserver"}[2d]))
            or
            min by (cluster) (min_over_time(process_start_time_seconds{job="apiserver"}[2d]))
          ) > 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: No backup has been taken for more than a day.
          description: Check the job that runs roadstead backup.

      - alert: RoadsteadOpenFilesNearLimit
        expr: process_open_fds{job="apiserver"} / process_max_fds{job="apiserver"} > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its open files."
          description: At the limit it takes no more connections. Find the client that opens them, or raise the limit.

      - alert: RoadsteadMemberUnreachable
        expr: roadstead_fleet_member_ready{job="apiserver"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A member of the fleet does not answer {{ $labels.instance }}.
          description: kubectl get clusters says which, and why.
