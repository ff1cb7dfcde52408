object:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: a}
  spec:
    selector: {matchLabels: {app: a}}
    template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
create:
- {spec.replicas: 1}
- {spec.updateStrategy: {type: RollingUpdate}}
- {spec.updateStrategy: {type: RollingUpdate, rollingUpdate: {}}}
- {spec.updateStrategy.rollingUpdate.maxUnavailable: 0}
- {spec.updateStrategy.rollingUpdate.maxUnavailable: 0%}
- {spec.updateStrategy.rollingUpdate.maxUnavailable: -1}
- {spec.updateStrategy.rollingUpdate.maxUnavailable: 101%}
- {spec.updateStrategy.rollingUpdate.maxUnavailable: many}
- {spec.template.spec.volumes: [{name: v, image: {}}]}
- {spec.template.spec.volumes: [{name: v, image: {reference: " a"}}]}
- {spec.template.spec.containers.0.restartPolicy: Never}
- {spec.template.spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {volumeName: v, path: a, key: a}}}]}
---
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: a}
  spec:
    selector: {matchLabels: {app: a}}
    template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
status:
- {status.terminatingReplicas: -1}
- {status.terminatingReplicas: 0}
---
object:
  apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: a}
  spec:
    selector: {matchLabels: {app: a}}
    template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
status:
- {status.terminatingReplicas: -1}
- {status.terminatingReplicas: 5}
---
object:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: a}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
    maxReplicas: 2
    metrics: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "1"}}}]
create:
- {spec.minReplicas: 0}
- {spec.minReplicas: -1}
- {spec.minReplicas: 0, spec.maxReplicas: 0}
- {spec.minReplicas: 0, spec.metrics: null}
- {spec.behavior.scaleUp.tolerance: "-0.1", spec.behavior.scaleDown.tolerance: "-1"}
- {spec.behavior.scaleUp.tolerance: "0", spec.behavior.scaleDown.tolerance: "2"}
---
object:
  apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: b}
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 2}
create:
- {spec.minReplicas: 0}
- {metadata.annotations: {autoscaling.alpha.kubernetes.io/behavior: '{"ScaleUp":{"Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":1}],"Tolerance":"-1"}}'}}
