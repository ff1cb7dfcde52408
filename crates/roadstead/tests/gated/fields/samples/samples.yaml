apiVersion: v1
kind: Pod
metadata: {name: modern}
spec:
  hostnameOverride: web.example.com
  restartPolicy: Never
  hostAliases: [{ip: 192.0.2.1, hostnames: [a.example.com]}]
  initContainers:
  - name: fetch
    image: example.com/fetch:1
    restartPolicy: OnFailure
    restartPolicyRules: [{action: Restart, exitCodes: {operator: NotIn, values: [0, 1]}}]
  containers:
  - name: app
    image: example.com/app:1
    restartPolicy: Never
    restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]
    resources: {limits: {example.com/card: 1}}
    volumeMounts: [{name: model, mountPath: /model}, {name: tls, mountPath: /tls}]
  volumes:
  - {name: model, image: {reference: example.com/model}}
  - name: tls
    projected:
      sources:
      - clusterTrustBundle: {name: "example.com:a:b", path: one.pem, optional: true}
      - clusterTrustBundle: {signerName: example.com/a, labelSelector: {matchLabels: {live: "yes"}}, path: all.pem}
      - podCertificate: {signerName: example.com/a, keyType: ED25519, keyPath: key.pem, certificateChainPath: chain.pem}
status:
  phase: Running
  extendedResourceClaimStatus:
    resourceClaimName: modern-cards
    requestMappings: [{containerName: app, resourceName: example.com/card, requestName: card}]
  containerStatuses:
  - name: app
    allocatedResourcesStatus: [{name: example.com/card, resources: [{resourceID: card-0, health: Healthy}]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 50%}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: "example.com/db:1"}]
      volumes: [{name: seed, image: {reference: "example.com/seed:1"}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostnameOverride: agent
      containers: [{name: agent, image: "example.com/agent:1", restartPolicy: OnFailure}]
      volumes: [{name: rules, image: {reference: example.com/rules}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: report, image: "example.com/report:1"}]
          volumes: [{name: fonts, image: {reference: example.com/fonts}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: workers}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: workers}
  minReplicas: 2
  maxReplicas: 5
  metrics: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "10"}}}]
  behavior: {scaleUp: {tolerance: "0.05"}, scaleDown: {tolerance: "0.2"}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec: {nodeAllocatableUpdatePeriodSeconds: 60}
