object: {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {a: b}}
create:
- {metadata.name: A_}
- {metadata.name: <A*254>}
- {metadata.name: a/b%}
- {metadata.name: ..}
- {metadata.generateName: A-}
- {metadata.name: null}
- {metadata.labels: {k: <v*64>}}
- {metadata.labels: {k: <!*64>}}
- {metadata.labels: {<k*64>: v}}
- {metadata.labels: {"": v}}
- {metadata.labels: {/a: v}}
- {metadata.labels: {a/: v}}
- {metadata.labels: {a/b/c: v}}
- {metadata.labels: {A.io/b: v}}
- {metadata.labels: {<a*254>/b: v}}
- {metadata.labels: {k: "\"é\t\u0001\u007f\u00a0\u200b<&>\\😀\a"}}
- {metadata.annotations: {A.io/Not Valid: v}}
- {metadata.annotations: {a: <v*262144>}}
- {metadata.finalizers: [bare]}
- {metadata.finalizers: [a b, a b]}
- {metadata.finalizers: [orphan, foregroundDeletion]}
- {metadata.ownerReferences: [{}]}
- {metadata.ownerReferences: [{apiVersion: v1, kind: Event, name: a, uid: b}]}
- metadata.ownerReferences:
  - {apiVersion: v1, kind: Pod, name: a, uid: a, controller: true}
  - {apiVersion: v1, kind: Node, name: b<&>, uid: b, controller: true, blockOwnerDeletion: true}
- {data: {.: a}}
- {data: {..: a}}
- {data: {..a: a}}
- {data: {<a*254>: a}}
- {data: {a: <v*1048577>}}
- {binaryData: {a: YQ==}}
update:
- {metadata.deletionTimestamp: "2020-01-01T00:00:00Z"}
- {metadata.deletionGracePeriodSeconds: 5}
- {metadata.labels: {a b: c}}
- {metadata.finalizers: [bare]}
---
object: {apiVersion: v1, kind: Namespace, metadata: {name: plain}}
create:
- {metadata.name: a.b}
- {metadata.name: <a*64>}
- {spec.finalizers: [bare]}
finalize:
- {spec.finalizers: [bare]}
status:
- {status.phase: Terminating}
---
object: {apiVersion: v1, kind: Secret, metadata: {name: plain}, immutable: true}
create:
- {type: kubernetes.io/service-account-token}
- {type: kubernetes.io/dockercfg}
- {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: ""}}
- {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "secret"}}
- {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{\"auths\": "}}
- {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "[]"}}
- {type: kubernetes.io/basic-auth}
- {type: kubernetes.io/ssh-auth}
- {type: kubernetes.io/tls}
- {type: kubernetes.io/tls, stringData: {tls.crt: "", tls.key: ""}}
- type: kubernetes.io/tls
  stringData: {tls.crt: "-----BEGIN CERTIFICATE-----\n<yours>\n-----END CERTIFICATE-----\n", tls.key: ""}
- type: kubernetes.io/tls
  stringData: {tls.crt: "-----BEGIN PRIVATE KEY-----\nYQ==\n-----END PRIVATE KEY-----\n", tls.key: ""}
- type: kubernetes.io/tls
  stringData: {tls.crt: "-----BEGIN OTHER-----\nYQ==\n-----END OTHER-----\n", tls.key: ""}
- type: kubernetes.io/tls
  stringData: {tls.crt: &certificate "-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n", tls.key: ""}
- {type: kubernetes.io/tls, stringData: {tls.crt: *certificate, tls.key: *certificate}}
- type: kubernetes.io/tls
  stringData: {tls.crt: *certificate, tls.key: "-----BEGIN OTHER-----\nYQ==\n-----END OTHER-----\n"}
- type: kubernetes.io/tls
  stringData: {tls.crt: *certificate, tls.key: "-----BEGIN PRIVATE KEY-----\nYQ==\n-----END PRIVATE KEY-----\n"}
- {stringData: {a: <v*1048577>}}
update:
- {type: other, immutable: false, stringData: {a: b}}
---
object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: plain}}
create:
- {metadata.annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: plain}
create:
- {metadata.name: .}
- {metadata.name: a/b%}
- {rules: [{}]}
- {rules: [{verbs: [get], nonResourceURLs: [/a], resources: [pods]}]}
---
object: {apiVersion: v1, kind: Node, metadata: {name: plain}, spec: {podCIDRs: [10.1.0.0/24], providerID: a}}
create:
- {spec.taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]}
- {spec.podCIDRs: [10.1.0.0/24, 10.2.0.0/24]}
- {spec.podCIDRs: [10.1.0.1/24]}
- {spec.podCIDRs: [010.1.0.0/24]}
- {spec.podCIDRs: ["2001:DB8::/64"]}
- {spec.podCIDRs: ["::ffff:10.1.0.0/120"]}
- {metadata.annotations: {scheduler.alpha.kubernetes.io/taints: "[{}]"}}
update:
- {spec.podCIDR: 10.2.0.0/24, spec.providerID: b}
---
object: {apiVersion: v1, kind: LimitRange, metadata: {name: plain}}
create:
- spec.limits: [{type: Container, min: {cpu: 5}, max: {cpu: 1}, default: {cpu: 2}, defaultRequest: {cpu: 3}}]
- spec.limits: [{type: Container, min: {cpu: 1}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 3}}]
- spec.limits: [{type: Container, default: {a.io/b: 2}, defaultRequest: {a.io/b: 1}}]
- spec.limits: [{type: PersistentVolumeClaim}]
---
object: {apiVersion: v1, kind: ResourceQuota, metadata: {name: plain}}
create:
- {spec: {scopes: [BestEffort], hard: {cpu: 1}}}
- {spec: {scopes: [BestEffort, NotBestEffort]}}
- {spec.hard: {storage: 1}}
- {spec.hard: {requests.cpu: 2, limits.cpu: 1}}
- {spec.hard: {cpu: 2, limits.cpu: 1}}
- {spec.scopeSelector.matchExpressions: [{scopeName: BestEffort, operator: In}]}
- {spec.scopeSelector.matchExpressions: [{scopeName: PriorityClass, operator: Exists, values: [a]}]}
---
object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: plain}, value: 1}
create:
- {metadata.name: system-mine}
- {metadata.name: system-node-critical}
- {metadata.name: system-node-critical, value: 2000001000, globalDefault: true}
