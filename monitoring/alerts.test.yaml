# promtool test rules alerts.test.yaml
#
# Each alert is looked at once when it must be quiet, and once when it must fire.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: the store
    interval: 1m
    input_series:
      - {series: 'roadstead_store_healthy{job="apiserver"}', values: 1x4 0 1x4 0x10}
      - {series: 'roadstead_store_unreadable_records{job="apiserver"}', values: 0x9 1x10}
      - {series: 'roadstead_store_commit_duration_seconds_bucket{job="apiserver",le="1"}', values: 0+100x10 1090+90x20}
      - {series: 'roadstead_store_commit_duration_seconds_bucket{job="apiserver",le="2.5"}', values: 0+100x31}
      - {series: 'roadstead_store_commit_duration_seconds_bucket{job="apiserver",le="+Inf"}', values: 0+100x31}
    promql_expr_test:
      - {eval_time: 6m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 15m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadStoreFailing"})
        exp_samples: &one [{labels: "{}", value: 1}]
      - eval_time: 15m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadUnreadableRecords"})
        exp_samples: *one
      - eval_time: 30m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadSlowCommits"})
        exp_samples: *one

  - name: a full disk
    interval: 1m
    input_series:
      - {series: 'roadstead_store_disk_full{job="apiserver"}', values: 0x4 1 0x4 1x10}
    promql_expr_test:
      - {eval_time: 6m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 15m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadDiskFull"})
        exp_samples: *one

  - name: etcd
    interval: 1m
    input_series:
      - {series: 'roadstead_etcd_space_alarm{job="apiserver"}', values: 0x4 1 0x4 1x10}
      - {series: 'roadstead_etcd_compaction_denied{job="apiserver"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 6m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 15m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadEtcdFull"})
        exp_samples: *one
      - eval_time: 15m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadEtcdCompactionDenied"})
        exp_samples: *one

  - name: the storage quota
    interval: 1m
    input_series:
      - {series: 'roadstead_store_used_bytes{job="apiserver"}', values: 700x14 850x15}
      - {series: 'roadstead_store_quota_bytes{job="apiserver"}', values: 1000x30}
      - {series: 'roadstead_store_quota_refusals_total{job="apiserver"}', values: 3x25 4x5}
    promql_expr_test:
      - {eval_time: 20m, expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}
      - eval_time: 30m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadStoreNearQuota"})
        exp_samples: *one
      - eval_time: 30m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadQuotaRefusesWrites"})
        exp_samples: *one

  - name: requests and webhooks, where one failure is no reason to wake anybody
    interval: 1m
    input_series:
      - {series: 'apiserver_request_total{job="apiserver",code="500"}', values: &once-then-always 0 1x19 2+1x25}
      - {series: 'apiserver_request_total{job="apiserver",code="404"}', values: 0+9x45}
      - series: apiserver_admission_webhook_rejection_count{job="apiserver",name="a",error_type="calling_webhook_error"}
        values: *once-then-always
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",name="b",error_type="no_error"}', values: 0+9x45}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",name="c"}', values: *once-then-always}
    promql_expr_test:
      - {eval_time: 20m, expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', exp_samples: []}
      - eval_time: 45m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadInternalErrors"})
        exp_samples: *one
      - eval_time: 45m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadWebhookFailing"})
        exp_samples: *one
      - eval_time: 45m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadWebhookFailingOpen"})
        exp_samples: *one

  - name: controllers and Operations
    interval: 1m
    input_series:
      - {series: 'roadstead_leader{job="apiserver",instance="a"}', values: 1x9 0x50}
      - {series: 'roadstead_leader{job="apiserver",instance="b"}', values: 0x11 1x19 0x28}
      - {series: 'roadstead_controller_failing_keys{job="apiserver",name="a"}', values: 1x9 0x9 1x40}
      - {series: 'workqueue_depth{job="apiserver",name="a"}', values: 5000x9 0x19 500x30}
      - {series: 'roadstead_operations{job="apiserver",action="Settle",phase="Failed"}', values: 1x60}
      - {series: 'roadstead_operations{job="apiserver",action="Drain",phase="Failed"}', values: 0x39 1x20}
    promql_expr_test:
      - {eval_time: 30m, expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', exp_samples: []}
      - eval_time: 60m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadNoLeader"})
        exp_samples: *one
      - eval_time: 60m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadControllerFailing"})
        exp_samples: *one
      - eval_time: 60m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadControllerBacklog"})
        exp_samples: *one
      - eval_time: 60m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadOperationFailed"})
        exp_samples: *one

  - name: backups, of which one cluster has none and the other forgets its only one in a restart
    interval: 1h
    input_series:
      - {series: 'process_start_time_seconds{job="apiserver",cluster="never"}', values: 0x40}
      - {series: 'process_start_time_seconds{job="apiserver",cluster="once"}', values: 0x11 43200x28}
      - {series: 'roadstead_backup_last_success_timestamp_seconds{job="apiserver",cluster="once"}', values: _x10 36000 36000}
    promql_expr_test:
      - {eval_time: 25h, expr: ALERTS, exp_samples: []}
      - eval_time: 30h
        expr: count by (cluster) (ALERTS{alertstate="firing",alertname="RoadsteadBackupMissing"})
        exp_samples: [{labels: '{cluster="never"}', value: 1}]
      - eval_time: 37h
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadBackupMissing",cluster="once"})
        exp_samples: *one

  - name: open files and members
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="apiserver"}', values: 700x14 900x15}
      - {series: 'process_max_fds{job="apiserver"}', values: 1000x30}
      - {series: 'roadstead_fleet_member_ready{job="apiserver",cluster="eu"}', values: 0x4 1x9 0x15}
    promql_expr_test:
      - {eval_time: 15m, expr: 'count_over_time(ALERTS{alertstate="firing"}[15m])', exp_samples: []}
      - eval_time: 30m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadOpenFilesNearLimit"})
        exp_samples: *one
      - eval_time: 30m
        expr: count(ALERTS{alertstate="firing",alertname="RoadsteadMemberUnreachable"})
        exp_samples: *one
