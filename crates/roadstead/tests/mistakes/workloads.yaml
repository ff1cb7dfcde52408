object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: plain}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}
create:
- {metadata.name: a.b}
- {spec.selector: null}
- {spec.selector: {}}
- {spec.selector.matchExpressions: [{key: a, operator: In}, {key: a, operator: Exists, values: [a]}]}
- {spec.template.metadata.labels: {app: other}}
- {spec.template.metadata.labels: null}
- {spec.template.spec.containers.0.image: null, spec.template.spec.containers.0.name: A, spec.replicas: -1}
- {spec.template.spec: {activeDeadlineSeconds: 1, restartPolicy: Never}}
- {spec.template.metadata.annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}
- {spec.strategy.rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}
- {spec.strategy.rollingUpdate: {maxSurge: "1", maxUnavailable: 101%}}
- {spec.template.spec.resourceClaims: [{name: Not Valid!}, {name: Not Valid!}]}
update:
- {spec.selector.matchLabels.app: other, spec.template.metadata.labels.app: other}
- {spec.selector.matchExpressions: [{key: app, operator: In, values: [web]}]}
- {spec.template.spec.nodeSelector: {beta.kubernetes.io/os: linux}}
status:
- {status: {replicas: 1, readyReplicas: 2, availableReplicas: 3, updatedReplicas: 2}}
---
object:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: plain}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}
create:
- {spec.updateStrategy.rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}
- {spec.updateStrategy.rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}
- {spec.selector: {}}
- {spec.template.spec.activeDeadlineSeconds: 1}
---
object:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: plain}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}
create:
- {metadata.name: a.b}
- {spec.selector: {}}
- {spec.revisionHistoryLimit: -1}
- {spec.template.spec.activeDeadlineSeconds: 1}
- {spec.volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1m}}}}]}
update:
- {spec.serviceName: other}
---
object: {apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: plain}}
create:
- {data: []}
---
object:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: plain}
  spec:
    template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
create:
- {metadata.name: <x*70>}
- {metadata.name: <x*70>, metadata.labels: {a: b}}
- {metadata.name: <x*70>, spec.template.metadata.labels: {a: b}}
- {spec.template.metadata.labels: {a: b c}}
- {metadata.name: a.b}
- {metadata.name: <x*62>, spec.completionMode: Indexed, spec.completions: 10}
- {spec.template.spec.restartPolicy: null}
- {spec.template.metadata.labels: {job-name: other}}
- {spec.selector.matchLabels: {a: b}}
- {spec.completionMode: Indexed, spec.parallelism: 2}
- {spec.completionMode: Indexed, spec.completions: 200000, spec.parallelism: 100001}
- {spec.completionMode: Indexed, spec.completions: 200000, spec.parallelism: 10001, spec.backoffLimitPerIndex: 1}
- {spec.completionMode: Indexed, spec.completions: 200000, spec.maxFailedIndexes: 100001, spec.backoffLimitPerIndex: 1}
- spec.completionMode: Indexed
  spec.completions: 5
  spec.successPolicy.rules:
  - {succeededIndexes: "5"}
  - {succeededIndexes: "2,1"}
  - {succeededIndexes: 1-2-3}
  - {succeededIndexes: 3-1}
  - {succeededIndexes: 1-2, succeededCount: 6}
- {spec.podFailurePolicy.rules: [{action: FailIndex, onExitCodes: {operator: In, values: [2, 0]}}, {action: Count}]}
- {spec.podFailurePolicy: {}, spec.template.spec.restartPolicy: OnFailure}
update:
- {spec.template.spec.containers.0.image: other}
- {spec.completions: 2}
- {spec.template.metadata.labels: null}
status:
- {status.conditions: [{type: Complete, status: "True"}]}
- {status.conditions: [{type: Failed, status: "True"}], status.active: 1, status.terminating: 1}
- status.conditions: [{type: Complete, status: "True"}, {type: Failed, status: "True"}]
  status.uncountedTerminatedPods.failed: [a]
- {status.conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: FailureTarget, status: "True"}]}
- {status.conditions: [{type: Complete, status: "True"}, {type: FailureTarget, status: "True"}]}
- {status.conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Failed, status: "True"}]}
- {status.startTime: "2021-01-01T00:00:00Z", status.completionTime: "2020-01-01T00:00:00Z"}
- {status.ready: 1, status.completedIndexes: "0", status.failedIndexes: "0"}
---
object:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: finished}
  spec:
    template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
  status:
    conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
    startTime: "2020-01-01T00:00:00Z"
    completionTime: "2021-01-01T00:00:00Z"
    succeeded: 1
    failed: 1
status:
- {status: {}}
- {status.startTime: "2020-02-01T00:00:00Z"}
- {status.completionTime: "2022-01-01T00:00:00Z"}
---
object:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: failed}
  spec:
    completionMode: Indexed
    completions: 3
    template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
  status:
    conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
    startTime: "2020-01-01T00:00:00Z"
update:
- {spec.completions: 4}
status:
- {status.conditions: null}
- {status.completedIndexes: "7"}
---
object:
  apiVersion: batch/v1
  kind: CronJob
  metadata: {name: plain}
  spec:
    schedule: "@daily"
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}
create:
- {metadata.name: <x*53>}
- {metadata.name: a.b}
- {spec.schedule: "* * *"}
- {spec.schedule: "60 * * * *"}
- {spec.schedule: "* * 0 * *"}
- {spec.schedule: "5-1 * * * *"}
- {spec.schedule: "a * * * *"}
- {spec.schedule: "*/0 * * * *"}
- {spec.schedule: "*/-1 * * * *"}
- {spec.schedule: "1-2-3 * * * *"}
- {spec.schedule: "1/2/3 * * * *"}
- {spec.schedule: "@often"}
- {spec.schedule: "@every day"}
- {spec.schedule: TZ=UTC * * * * *}
- {spec.timeZone: Mars/Olympus}
- {spec.timeZone: Local}
- {spec.timeZone: a//b}
---
object:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: plain}
  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
create:
- {spec.minReplicas: 0}
- {spec.minReplicas: 3}
- {spec.scaleTargetRef.apiVersion: a/b/c}
- {spec.behavior.scaleUp: {stabilizationWindowSeconds: 3601, policies: [{type: Pods, value: 1, periodSeconds: 1801}]}}
- spec.metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Value}}}
  - {type: Resource, resource: {name: cpu, target: {type: Value, averageValue: 1, averageUtilization: 1}}}
  - {type: Pods, pods: {metric: {name: a}, target: {type: Value}}}
  - {type: External, external: {metric: {name: a}, target: {type: Value}}}
  - {type: External, external: {metric: {name: a}, target: {type: Value, value: 1, averageValue: 1}}}
  - {type: Object, object: {metric: {name: a}, target: {type: Value}}}
