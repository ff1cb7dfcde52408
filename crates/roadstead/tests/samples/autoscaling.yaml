apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: busy}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 10
  metrics:
  - type: Resource
    resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  - type: Object
    object:
      describedObject: {apiVersion: v1, kind: Service, name: web}
      metric: {name: requests}
      target: {type: Value, value: 2k}
  - type: ContainerResource
    containerResource: {name: memory, container: web, target: {type: AverageValue, averageValue: 512Mi}}
  - type: Pods
    pods:
      metric: {name: sessions, selector: {matchLabels: {state: open}}}
      target: {type: AverageValue, averageValue: "100"}
  - type: External
    external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 500m}}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 30
      selectPolicy: Min
      tolerance: 50m
      policies: [{type: Pods, value: 2, periodSeconds: 60}]
    scaleDown: {selectPolicy: Disabled}
status:
  observedGeneration: 1
  currentReplicas: 3
  desiredReplicas: 4
  lastScaleTime: "2025-01-01T00:00:00Z"
  currentMetrics:
  - type: Resource
    resource: {name: cpu, current: {averageUtilization: 85, averageValue: 170m}}
  conditions: [{type: AbleToScale, status: "True", reason: Ready, lastTransitionTime: "2025-01-01T00:00:00Z"}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: plain
  annotations:
    autoscaling.alpha.kubernetes.io/behavior: '{"scaleDown":{"policies":[{"type":"Pods","value":1,"periodSeconds":60}]}}'
    autoscaling.alpha.kubernetes.io/metrics: '[{"type":"External","external":{"metricName":"queue","targetValue":"30"}}]'
spec:
  scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: web}
  minReplicas: 1
  maxReplicas: 4
  targetCPUUtilizationPercentage: 60
status: {currentReplicas: 2, desiredReplicas: 2}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: cpu-only}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 4
  targetCPUUtilizationPercentage: 60
status: {currentReplicas: 2, desiredReplicas: 2, currentCPUUtilizationPercentage: 40}
