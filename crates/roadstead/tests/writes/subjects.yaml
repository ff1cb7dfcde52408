# What the sequences write to. Each step picks one of `versions` and of `subresources`, and draws a body from the menu.
#
# In a menu a field or item is left out now and then, unless its name ends in `!` or it is `$required`. `$one` lists values of
# which one is taken as it stands.
kind: Widget
resource: widgets
versions: [example.com/v1, example.com/v1, example.com/v2]
subresources: ["", "", "", "", status, scale]
menu:
  metadata!:
    labels: {a: {$one: [one, two]}, b: one}
    annotations: {example.com/a: {$one: [one, two]}}
    finalizers: [example.com/a, example.com/b]
  spec!:
    replicas: {$one: [1, 2]}
    maybe: {$one: [one, null]}
    port: {$one: [80, http]}
    args: {$one: [[], [{a: one}], [{a: null}, {a: two}]]}
    tags: [a, b, c]
    ports:
      - {port!: 80, protocol: TCP, title: {$one: [one, two]}}
      - {port!: 80, protocol!: UDP, title: one}
      - {port!: 443, tuning: {weight!: {$one: [1, 2]}, mode: odd}}
    notes: {a!: one, b: {$one: [one, two]}}
    groups: {a!: {a!: one, b: {$one: [one, two]}}, b: {a!: one}}
    selector: {a: one, b: {$one: [one, two]}}
    sync: {heal: true, prune: {$one: [true, false]}}
    free: {a!: {$one: [1, [1, 2], {b: 1}, {c: 2}]}, b: {c!: 1, d: {$one: [1, 2]}}}
  status:
    phase!: {$one: [one, two]}
    conditions: [{type!: A, status: {$one: ["True", "False"]}}, {type!: B, status: "True"}]
---
kind: Gadget
resource: gadgets
versions: [example.com/v1, example.com/v2]
subresources: [""]
menus:
  example.com/v1:
    spec!: {text!: {$one: [one, two]}, old: {pace: fast}, items: [{key!: a}]}
  example.com/v2:
    spec!: {text!: {$one: [one, two]}, new: one, items: [{key!: a}]}
---
kind: Deployment
resource: deployments
versions: [apps/v1]
subresources: ["", "", "", "", status, scale]
menu:
  metadata!:
    labels: {a: {$one: [one, two]}, b: one}
    finalizers: [example.com/a, example.com/b]
    ownerReferences:
      - {apiVersion!: v1, kind!: Pod, name: {$one: [a, b]}, uid!: "1"}
  spec!:
    replicas: {$one: [0, 2]}
    paused: {$one: [true, false]}
    selector!: {matchLabels!: {app!: web}}
    strategy: {$one: [{}, {type: RollingUpdate}, {rollingUpdate: {maxSurge: 2}}]}
    template!:
      metadata!: {labels!: {app!: web, tier: one}}
      spec!:
        nodeSelector: {a: one, b: two}
        securityContext: {runAsUser: 1, supplementalGroups: [1, 2]}
        tolerations: [{key!: a, operator!: Exists}]
        volumes:
          - {name!: a, emptyDir!: {medium: Memory}}
          - {name!: b, configMap!: {name!: b, optional: true}}
        containers!:
          - $required:
              name!: app
              image!: {$one: [one, two]}
              args: [a, b]
              env: [{name!: A, value: {$one: [one, two]}}, {name!: B, value: ""}, {name!: C}]
              ports: [{containerPort!: 80, protocol: TCP}, {containerPort!: 53, protocol!: UDP}]
              resources: {limits: {cpu: {$one: [1, 1000m, "2"]}, memory: 1Gi}}
          - {name!: side, image!: one, tty: {$one: [true, false]}}
  status:
    observedGeneration: {$one: [1, 2]}
    conditions: [{type!: A, status!: {$one: ["True", "False"]}}, {type!: B, status!: "True", reason: Why}]
---
kind: Service
resource: services
versions: [v1]
subresources: ["", "", "", status]
menu:
  metadata!:
    labels: {a: {$one: [one, two]}}
  spec!:
    selector: {a: one, b: {$one: [one, two]}}
    sessionAffinity: {$one: [None, ClientIP]}
    ports!:
      - $required: {port!: 80, name!: http, targetPort: {$one: [8080, web]}}
      - {port!: 53, protocol!: UDP, name!: dns}
  status:
    conditions: [{type!: A, status!: "True", reason!: Why, message!: "", lastTransitionTime!: "2025-01-02T03:04:05Z"}]
---
kind: Secret
resource: secrets
versions: [v1]
subresources: [""]
menu:
  metadata!:
    labels: {a: {$one: [one, two]}}
    annotations: {a: {$one: [one, "", null]}}
  data: {a: {$one: [b25l, dHdv, ""]}, b: b25l}
  stringData: {b: two, c: {$one: [one, two]}}
---
kind: HorizontalPodAutoscaler
resource: horizontalpodautoscalers
versions: [autoscaling/v1, autoscaling/v2]
subresources: [""]
menus:
  autoscaling/v1:
    spec!:
      scaleTargetRef!: &target {apiVersion!: apps/v1, kind!: Deployment, name!: {$one: [a, b]}}
      maxReplicas!: {$one: [5, 6]}
      minReplicas: 2
      targetCPUUtilizationPercentage: {$one: [50, 60]}
  autoscaling/v2:
    spec!:
      scaleTargetRef!: *target
      maxReplicas!: {$one: [5, 6]}
      minReplicas: {$one: [2, 3]}
      metrics: {$one: [[{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]]}
---
# Empty values, nulls and changes of type.
kind: Widget
resource: widgets
versions: [example.com/v1, example.com/v1, example.com/v1, example.com/v2]
subresources: [""]
menu:
  metadata!:
    labels: {$one: [{}, null, {a: one}, {b: ""}]}
    finalizers: {$one: [[], null, [example.com/a]]}
    creationTimestamp: {$one: [null]}
  spec!:
    replicas: {$one: [1, 2, null]}
    tags: {$one: [[], [a], [b, a]]}
    ports: [{port!: 80, tuning: {weight: 1}}, {port!: 81}]
    groups: {a: {a: one}, b: {b: one}}
    bare: {a: 1}
    free: {a: {$one: [null, 1, [], {}, {b: null}, {b: {}}, {b: {c: 1}}]}, closed: {a: one, b: one}}
    inner: {apiVersion!: v1, kind!: A, metadata: {name: a, labels: {a: one}, finalizers: [example.com/a]}, spec: {a: 1, b: [1]}}
---
# Lists whose keys repeat, and the subresources that write one part.
kind: Pod
resource: pods
versions: [v1]
subresources: ["", "", status, resize, ephemeralcontainers]
menu:
  metadata!:
    labels: {a: {$one: [one, two]}}
  spec!:
    activeDeadlineSeconds: {$one: [100]}
    containers!:
      - $required:
          name!: app
          image!: {$one: [one, two]}
          resources!: {requests!: {cpu!: {$one: [1, 1, 1, 2]}}}
  status:
    podIPs: [{ip!: 10.0.0.1}]
    conditions: [{type!: A, status!: {$one: ["True", "False"]}}, {type!: B, status!: "True"}]
---
kind: PodTemplate
resource: podtemplates
versions: [v1]
subresources: [""]
menu:
  template!:
    metadata: {creationTimestamp: {$one: [null]}, annotations: {a: one}}
    spec!:
      affinity: {$one: [null, {}, {nodeAffinity: {}}]}
      imagePullSecrets: [{name!: a}, {name!: b}]
      containers!:
        - $required:
            name!: app
            image!: one
            env: [{name!: A, value: one}, {name!: A, value: two}, {name!: B}]
            ports: [{containerPort!: 53, protocol!: UDP}, {containerPort!: 53}]
            securityContext: {capabilities: {add: [A], drop: [B]}}
