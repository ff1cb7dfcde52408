apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
description: For what cannot wait.
preemptionPolicy: Never
