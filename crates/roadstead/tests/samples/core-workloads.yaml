apiVersion: v1
kind: ReplicationController
metadata: {name: legacy}
spec:
  replicas: 2
  minReadySeconds: 1
  selector: {app: legacy}
  template:
    metadata: {labels: {app: legacy, track: stable}}
    spec: {containers: [{name: app, image: "app:1"}]}
status: {observedGeneration: 1, replicas: 2, fullyLabeledReplicas: 2, readyReplicas: 1, availableReplicas: 1}
