# Writes that authentication, authorization and the admission plugins refuse.
#
# `given` is stored in both servers, in order. Each of `asked` is then sent as a dry run: a POST unless it names a `method`,
# by `admin` unless it names a `user`. `pod` stands for a pod with that spec, and one container unless it has its own.

given:
- {path: /api/v1/namespaces, body: {metadata: {name: plain}}}
- {path: /api/v1/namespaces, body: {metadata: {name: leaving}}}
- {path: /api/v1/namespaces, body: {metadata: {name: limited}}}
- {path: /api/v1/namespaces, body: {metadata: {name: rationed}}}
- {path: /api/v1/namespaces, body: {metadata: {name: uncounted}}}
- {path: /api/v1/namespaces, body: {metadata: {name: baseline, labels: {pod-security.kubernetes.io/enforce: baseline}}}}
- {path: /api/v1/namespaces, body: {metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}}
- path: /api/v1/namespaces
  body:
    metadata:
      name: pinned
      labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: v1.18}
- {path: /api/v1/namespaces/plain/serviceaccounts, body: {metadata: {name: default}}}
- {path: /api/v1/namespaces/limited/serviceaccounts, body: {metadata: {name: default}}}
- {path: /api/v1/namespaces/rationed/serviceaccounts, body: {metadata: {name: default}}}
- {path: /api/v1/namespaces/baseline/serviceaccounts, body: {metadata: {name: default}}}
- {path: /api/v1/namespaces/restricted/serviceaccounts, body: {metadata: {name: default}}}
- {path: /api/v1/namespaces/pinned/serviceaccounts, body: {metadata: {name: default}}}
- path: /api/v1/namespaces/plain/serviceaccounts
  body: {metadata: {name: strict, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}, secrets: [{name: listed}]}
- {path: /api/v1/namespaces/plain/pods, pod: {serviceAccountName: strict, hostPID: true}}
- {method: DELETE, path: /api/v1/namespaces/leaving}
- path: /api/v1/namespaces/limited/limitranges
  body:
    metadata: {name: bounds}
    spec:
      limits:
      - {type: Container, min: {cpu: 100m}, max: {cpu: "2"}, maxLimitRequestRatio: {cpu: "4"}}
      - {type: Pod, max: {cpu: "3"}}
      - {type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 2Gi}}
- path: /api/v1/namespaces/rationed/resourcequotas
  body: {metadata: {name: ration}, spec: {hard: &hard {configmaps: "0", limits.memory: 1Gi, requests.cpu: "1", services.nodeports: "1"}}}
- method: PATCH
  path: /api/v1/namespaces/rationed/resourcequotas/ration/status
  body: {status: {hard: *hard, used: {configmaps: "0", limits.memory: 512Mi, requests.cpu: 500m, services.nodeports: "0"}}}
- {path: /api/v1/namespaces/uncounted/resourcequotas, body: {metadata: {name: ration}, spec: {hard: {secrets: "1"}}}}
- {method: PATCH, path: /api/v1/namespaces/uncounted/resourcequotas/ration/status, body: {status: {hard: {secrets: "1"}}}}
- {path: /apis/scheduling.k8s.io/v1/priorityclasses, body: {metadata: {name: usual}, value: 5, globalDefault: true}}
- path: /apis/node.k8s.io/v1/runtimeclasses
  body: {metadata: {name: boxed}, handler: box, overhead: {podFixed: {cpu: 10m}}, scheduling: {nodeSelector: {box: "yes"}}}
- path: /api/v1/namespaces/plain/persistentvolumeclaims
  body: {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- {method: PATCH, path: /api/v1/namespaces/plain/persistentvolumeclaims/data/status, body: {status: {phase: Bound}}}
- {path: /api/v1/namespaces/plain/configmaps, body: {metadata: {name: settings}}}
- path: /apis/rbac.authorization.k8s.io/v1/clusterroles
  body:
    metadata: {name: author}
    rules:
    - {apiGroups: [rbac.authorization.k8s.io], resources: ["*"], verbs: [create, patch]}
    - {apiGroups: [""], resources: [configmaps], verbs: [create, patch]}
    - {apiGroups: [""], resources: [users], resourceNames: [carol], verbs: [impersonate]}
- path: /apis/rbac.authorization.k8s.io/v1/clusterroles
  body: {metadata: {name: reader}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list]}]}
- path: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings
  body: {metadata: {name: authors}, roleRef: {kind: ClusterRole, name: author}, subjects: [{kind: User, name: alice}]}
- path: /apis/rbac.authorization.k8s.io/v1/namespaces/limited/rolebindings
  body: {metadata: {name: one}, roleRef: {kind: Role, name: gone}, subjects: [{kind: User, name: alice}, {kind: User, name: bob}]}
- path: /apis/rbac.authorization.k8s.io/v1/namespaces/limited/rolebindings
  body: {metadata: {name: two}, roleRef: {kind: ClusterRole, name: gone}, subjects: [{kind: User, name: bob}]}

asked:
# Authentication
- {method: GET, path: /api/v1/pods, user: nobody}
- {method: GET, path: /api/v1/pods, user: anonymous}
- {method: GET, path: /apis, user: anonymous}
- {method: GET, path: /api/v1/pods, user: alice, headers: {impersonate-user: bob}}
- {method: GET, path: /api/v1/pods, user: alice, headers: {impersonate-user: carol}}
- {method: GET, path: /api/v1/pods, user: alice, headers: {impersonate-user: carol, impersonate-group: ops}}
- {method: GET, path: /api/v1/pods, user: alice, headers: {impersonate-user: carol, impersonate-uid: "7"}}
- {method: GET, path: /api/v1/pods, user: alice, headers: {impersonate-user: carol, impersonate-extra-scope: all}}
- {method: GET, path: /api/v1/pods, user: alice, headers: {impersonate-user: "system:serviceaccount:plain:default"}}
- {path: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {}}}
- {path: /api/v1/namespaces/plain/serviceaccounts/absent/token, body: {spec: {}}}
- {path: /api/v1/namespaces/plain/serviceaccounts/default/token, body: {spec: {expirationSeconds: 60}}}
- {path: /api/v1/namespaces/plain/serviceaccounts/default/token, body: {metadata: {name: other}, spec: {}}}
- {path: /api/v1/namespaces/plain/serviceaccounts/default/token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Pod, name: a}}}}
- {path: /api/v1/namespaces/plain/serviceaccounts/default/token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Pod, name: b}}}}
- {path: /api/v1/namespaces/plain/serviceaccounts/default/token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Service, name: a}}}}

# Authorization
- {method: GET, path: /api/v1/namespaces/plain/pods/a/log, user: bob}
- {method: GET, path: /apis/apps/v1/deployments, user: bob}
- {method: GET, path: /api/v1/namespaces/plain, user: bob}
- {method: GET, path: /metrics, user: bob}
- {method: DELETE, path: /api/v1/namespaces/plain/pods, user: bob}
- {method: GET, path: /api/v1/namespaces/limited/pods, user: alice}
- {method: GET, path: /api/v1/namespaces/limited/pods, user: bob}
- {path: /apis/authorization.k8s.io/v1/subjectaccessreviews, body: {spec: {}}}
- {path: /apis/authorization.k8s.io/v1/subjectaccessreviews, body: {spec: {user: a, resourceAttributes: {}, nonResourceAttributes: {}}}}
- {path: /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, body: {spec: {}}}
- path: /apis/authorization.k8s.io/v1/namespaces/plain/localsubjectaccessreviews
  body: {spec: {user: a, resourceAttributes: {namespace: other}}}

# Escalation
- path: &roles /apis/rbac.authorization.k8s.io/v1/namespaces/plain/roles
  user: alice
  body:
    metadata: {name: a}
    rules:
    - {apiGroups: ["", apps], resources: [pods, configmaps], verbs: [watch, create, get]}
    - {apiGroups: [""], resources: [secrets], resourceNames: [b, a], verbs: [get, update]}
    - {apiGroups: [""], resources: [pods], verbs: [delete]}
- {path: *roles, user: alice, body: {metadata: {name: a/b}, rules: [&pods {apiGroups: [""], resources: [pods], verbs: [get]}]}}
- {path: *roles, user: alice, body: {metadata: {generateName: a-}, rules: [*pods, {verbs: [get]}]}}
- {path: /apis/rbac.authorization.k8s.io/v1/namespaces/limited/roles, user: alice, body: {metadata: {name: a}, rules: [*pods]}}
- path: &clusterroles /apis/rbac.authorization.k8s.io/v1/clusterroles
  user: alice
  body: {metadata: {name: a}, rules: [{nonResourceURLs: [/metrics, /logs], verbs: [get, post]}]}
- {path: *clusterroles, user: alice, body: {metadata: {name: a}, aggregationRule: {clusterRoleSelectors: [{}]}}}
- {method: PATCH, path: /apis/rbac.authorization.k8s.io/v1/clusterroles/reader, user: alice, body: {metadata: {labels: {"a b": c}}}}
- {method: PATCH, path: /apis/rbac.authorization.k8s.io/v1/clusterroles/reader, user: alice, body: {metadata: {finalizers: [a/b]}}}
- path: &bindings /apis/rbac.authorization.k8s.io/v1/namespaces/plain/rolebindings
  user: alice
  body: {metadata: {name: a}, roleRef: {kind: ClusterRole, name: reader}}
- {path: *bindings, user: alice, body: {metadata: {name: a}, roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: Pet}]}}
- {path: *bindings, user: alice, body: {metadata: {name: a}, roleRef: {kind: ClusterRole, name: gone}}}
- {path: *bindings, user: alice, body: {metadata: {name: a}, roleRef: {kind: Role, name: gone}}}
- {path: *bindings, user: alice, body: {metadata: {name: a}, roleRef: {kind: Pet, name: reader}}}

# NamespaceLifecycle
- {path: /api/v1/namespaces/absent/configmaps, body: {metadata: {name: a}}}
- {path: /api/v1/namespaces/leaving/configmaps, body: {metadata: {name: a}}}
- {path: /api/v1/namespaces/leaving/configmaps, body: {metadata: {generateName: a-}}}
- {path: /api/v1/namespaces/leaving/configmaps, body: {metadata: {}}}
- {method: PATCH, path: /api/v1/namespaces/absent/configmaps/a, body: {}}
- {method: DELETE, path: /api/v1/namespaces/kube-system}

# ServiceAccount
- {path: &plain /api/v1/namespaces/plain/pods, pod: {serviceAccountName: absent}}
- {path: *plain, pod: {serviceAccountName: strict, volumes: [{name: v, secret: {secretName: s}}]}}
- {path: *plain, pod: {serviceAccountName: strict, imagePullSecrets: [{name: s}]}}
- path: *plain
  pod: {serviceAccountName: strict, containers: [{name: c, image: i, env: [&variable {name: V, valueFrom: {secretKeyRef: {name: s, key: k}}}]}]}
- {path: *plain, pod: {serviceAccountName: strict, containers: [{name: c, image: i, envFrom: [{secretRef: {name: s}}]}]}}
- {path: *plain, pod: {serviceAccountName: strict, initContainers: [{name: first, image: i, env: [*variable]}]}}
- {path: *plain, pod: {serviceAccountName: strict, initContainers: [{name: first, image: i, envFrom: [{secretRef: {name: s}}]}]}}
- method: PATCH
  path: /api/v1/namespaces/plain/pods/a/ephemeralcontainers
  body: {spec: {ephemeralContainers: [{name: debug, image: i, env: [*variable]}]}}
- {path: *plain, annotations: &mirror {kubernetes.io/config.mirror: x}, pod: {nodeName: one, serviceAccountName: default}}
- {path: *plain, annotations: *mirror, pod: {nodeName: one, imagePullSecrets: [{name: s}]}}
- {path: *plain, annotations: *mirror, pod: {nodeName: one, volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}]}}

# LimitRanger
- {path: &limited /api/v1/namespaces/limited/pods, pod: {containers: [{name: c, image: i, resources: {limits: {cpu: "4"}}}]}}
- {path: *limited, pod: {containers: [{name: c, image: i, resources: {requests: {cpu: 10m}}}]}}
- {path: *limited, pod: {containers: [{name: c, image: i, resources: {requests: {cpu: "0"}}}]}}
- {path: *limited, pod: {containers: [{name: c, image: i}, {name: d, image: i}]}}
- {path: &claims /api/v1/namespaces/limited/persistentvolumeclaims, body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}}
- {path: *claims, body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}}

# ResourceQuota
- {path: /api/v1/namespaces/rationed/configmaps, body: {metadata: {name: a}}}
- {path: /api/v1/namespaces/rationed/pods, pod: {containers: [{name: d, image: i}, {name: c, image: i}]}}
- {path: /api/v1/namespaces/rationed/pods, pod: {containers: [{name: c, image: i, resources: {limits: {cpu: "1", memory: 1Gi}}}]}}
- {path: /api/v1/namespaces/rationed/services, body: {metadata: {name: a}, spec: {type: NodePort, ports: [{name: a, port: 1}, {name: b, port: 2}]}}}
- {path: /api/v1/namespaces/uncounted/secrets, body: {metadata: {name: a}}}

# Priority, RuntimeClass, claims and owners
- {path: *plain, pod: {priorityClassName: absent}}
- {path: *plain, pod: {priority: 9}}
- {path: *plain, pod: {preemptionPolicy: Never}}
- {path: /apis/scheduling.k8s.io/v1/priorityclasses, body: {metadata: {name: other}, value: 6, globalDefault: true}}
- {method: DELETE, path: /apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical}
- {path: *plain, pod: {runtimeClassName: absent}}
- {path: *plain, pod: {runtimeClassName: boxed, nodeSelector: {box: "no"}}}
- {path: *plain, pod: {runtimeClassName: boxed, overhead: {cpu: 20m}}}
- {path: *plain, pod: {overhead: {cpu: 20m}}}
- {method: PATCH, path: /api/v1/namespaces/plain/persistentvolumeclaims/data, body: {spec: {resources: {requests: {storage: 2Gi}}}}}
- method: PATCH
  path: /api/v1/namespaces/plain/configmaps/settings
  user: alice
  body: {metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: "1"}]}}
- path: /api/v1/namespaces/plain/configmaps
  user: alice
  body: {metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: "1", blockOwnerDeletion: true}]}}
- path: /api/v1/namespaces/plain/configmaps
  user: alice
  body: {metadata: {name: a, ownerReferences: [{apiVersion: example.com/v1, kind: Pet, name: a, uid: "1", blockOwnerDeletion: true}]}}

# PodSecurity
- {path: &restricted /api/v1/namespaces/restricted/pods, pod: {}}
- path: &baseline /api/v1/namespaces/baseline/pods
  pod: &one
    hostPID: true
    volumes: [{name: v, hostPath: {path: /}}]
    securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}
    containers:
    - name: c
      image: i
      ports: [{containerPort: 80, hostPort: 80}]
      livenessProbe: {httpGet: {host: h, port: 80}}
      securityContext: &careless
        privileged: true
        runAsUser: 0
        runAsNonRoot: false
        capabilities: {add: [SYS_TIME, CHOWN, NET_ADMIN]}
        appArmorProfile: {type: Unconfined}
        seccompProfile: {type: Unconfined}
        seLinuxOptions: {type: spc_t, user: u}
- {path: *restricted, pod: *one}
- path: *baseline
  annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}
  pod: &several
    hostPID: true
    volumes: [{name: w, hostPath: {path: /}}, {name: v, hostPath: {path: /}}, {name: u, nfs: {server: s, path: /}}]
    securityContext:
      runAsUser: 0
      runAsNonRoot: false
      appArmorProfile: {type: Unconfined}
      seccompProfile: {type: Unconfined}
      seLinuxOptions: {type: other_t, role: r}
      sysctls: [{name: kernel.msgmnb, value: "1"}, {name: kernel.msgmax, value: "1"}]
    initContainers:
    - {name: first, image: i, ports: [{containerPort: 1, hostPort: 9}], securityContext: *careless}
    containers:
    - {name: d, image: i, ports: [{containerPort: 1, hostPort: 80}], lifecycle: {preStop: {httpGet: {host: h, port: 1}}}}
    - {name: c, image: i, securityContext: *careless, startupProbe: {tcpSocket: {host: g, port: 1}}}
- {path: *restricted, pod: *several}
- {path: *baseline, pod: {hostUsers: false, containers: [{name: c, image: i, securityContext: {procMount: Unmasked}}]}}
- {path: *baseline, pod: {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}}
- path: /api/v1/namespaces/pinned/pods
  annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined, container.seccomp.security.alpha.kubernetes.io/other: unconfined}
  pod: {}
- path: /apis/apps/v1/namespaces/restricted/deployments
  body:
    metadata: {name: a}
    spec:
      selector: {matchLabels: {app: a}}
      template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}, {name: d, image: i}]}}
- {method: PATCH, path: /api/v1/namespaces/plain, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}}
- {method: PATCH, path: /api/v1/namespaces/plain, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: strict}}}}
- {method: PATCH, path: /api/v1/namespaces/plain, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: "1.30"}}}}
