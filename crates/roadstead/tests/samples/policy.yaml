apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: most}
spec:
  minAvailable: 60%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: track, operator: In, values: [stable]}]
status:
  observedGeneration: 1
  disruptionsAllowed: 1
  currentHealthy: 4
  desiredHealthy: 3
  expectedPods: 5
  disruptedPods: {web-1: "2025-01-01T00:00:00Z"}
  conditions:
  - {type: DisruptionAllowed, status: "True", reason: SufficientPods, message: "", lastTransitionTime: "2025-01-01T00:00:00Z"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: one-at-a-time}
spec: {maxUnavailable: 1, selector: {}}
