# Each request is `[VERB PATH, BODY, PHRASE]`, and is sent to both servers in this order. A body that is text is sent as it
# stands. With a phrase, both replies must have it, and the rest of the message or object may differ. `GONE` waits for a 404.

# Bodies that are not JSON.
- [POST core/configmaps, "", "unrecognized (must be of type ConfigMap): couldn't get version/kind; json parse error: unexpected end"]
- [POST core/configmaps, "{]", "invalid character ']' looking for beginning of object key string"]
- [POST core/configmaps, "\uFEFF{}", "invalid character 'ï' looking for beginning of value"]
- [POST core/configmaps, "[]", "json: cannot unmarshal array into Go value of type struct"]
- [POST core/configmaps, {metadata: {name: a}}]
- [merge core/configmaps/a, '{"a" 1}']
- [merge core/configmaps/a, '{"a":1,}']
- [merge core/configmaps/a, '{"a":[1 2]}']
- [merge core/configmaps/a, '{"a":[{},[]]"']
- [merge core/configmaps/a, '{"a":nul}']
- [merge core/configmaps/a, '{"a":1.x}']
- [merge core/configmaps/a, '{"a":"\x"}']
- [merge core/configmaps/a, "{\"a\":\"\n\"}"]
- [merge core/configmaps/a, "{} x"]
- [merge core/configmaps/a, "[]"]
- [merge core/configmaps/a, "null"]
- [strategic core/configmaps/a, "{"]
- [strategic core/configmaps/a, "null"]
- [json core/configmaps/a, "{}"]
- [json core/configmaps/a, [{op: 1}]]
- ["apply core/configmaps/a?fieldManager=m", "a: [", "error decoding YAML: error converting YAML to JSON: yaml: line 1"]
---
# What Go's decoder repairs, reads and refuses.
- ["POST core/configmaps?dryRun=All", '{"metadata":{"name":"b"},"data":{"a":"\ud800x\udc00\ud83d\ude00\\ud800"}}']
- ["POST core/configmaps?dryRun=All", {metadata: {name: b}, binaryData: {a: [1, 255]}}]
- [POST core/configmaps, {binaryData: {a: "YQ!"}}, "illegal base64 data at input byte 2"]
- [POST core/configmaps, {data: {a: 1}}]
- [POST core/configmaps, {data: []}]
- [POST core/configmaps, {metadata: a}]
- [POST core/configmaps, {metadata: {finalizers: true}}]
- [POST core/configmaps, {metadata: {creationTimestamp: now}}, 'parsing time "now" as "2006-01-02T15:04:05Z07:00"']
- [POST core/events, {metadata: {name: e}, eventTime: "2026-01-02T03:04:05.000Z"}, 'cannot parse ".000Z" as ".000000"']
- [POST core/pods, {spec: {containers: [{env: [{value: 1}]}]}}]
- [POST core/pods, {spec: {containers: [{env: {}}]}}]
- [POST core/pods, {spec: {containers: [{resources: {limits: []}}]}}]
- [POST core/pods, {spec: {containers: [{resources: {limits: {cpu: lots}}}]}}, "quantities must match"]
- [POST core/pods, {spec: {priority: 4294967296}}]
- [POST v1/widgets, {apiVersion: example.com/v1, kind: Widget, metadata: {labels: {a: 1}}}]
- ["POST core/configmaps?fieldValidation=Strict", '{"metadata":{"name":"b","name":"c"},"typo":1}']
- ["merge core/configmaps/a?fieldValidation=Strict", {typo: 1}, '": strict decoding error: unknown field "typo"']
- [json core/configmaps/a, [{op: add, path: /data, value: {}, typo: 1}]]
- ["apply core/configmaps/a?fieldManager=m&fieldValidation=Strict", "kind: A\nkind: ConfigMap\napiVersion: v1", 'key "kind" already set in map']
---
# Kinds, versions and names that are not the route's.
- [POST core/configmaps, {kind: Secret}]
- [POST core/configmaps, {kind: Nothing}, 'Nothing in version "v1" cannot be handled as a ConfigMap: no kind "Nothing" is registered for version "v1"']
- [POST apps/deployments, {apiVersion: extensions/v1beta1}]
- [POST v1/widgets, {metadata: {name: a}}, "Object 'Kind' is missing in"]
- [POST v1/widgets, {apiVersion: other.example.com/v1, kind: Widget}]
- [POST v1/widgets, {apiVersion: example.com/v1, kind: Other, metadata: {name: a}}]
- [PUT core/configmaps/a, {metadata: {name: b}}]
- [PUT core/configmaps/a, {}]
- [GET core/configmaps/a%25]
- ["apply core/configmaps/a?fieldManager=m", {}]
- ["apply core/configmaps/a?fieldManager=m", {apiVersion: apps/v1, kind: ConfigMap}]
- - POST apps/deployments
  - metadata: {name: web}
    spec: {selector: {matchLabels: &app {app: web}}, template: {metadata: {labels: *app}, spec: {containers: [{name: a, image: a}]}}}
- [strategic apps/deployments/web/scale, {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}}]
- [strategic apps/deployments/web, {apiVersion: v0, kind: Other, spec: {replicas: 3}}]
- [merge apps/deployments/web, {apiVersion: apps/v1beta2, spec: {replicas: 4}}]
- [merge apps/deployments/web, {apiVersion: v1}, 'no kind "Deployment" is registered for version "v1"']
- [merge apps/deployments/web/scale, {apiVersion: apps/v1, kind: Deployment}, "converting (v1.Deployment) to (autoscaling.Scale)"]
- [POST v1/widgets, {apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {}}]
- [merge v1/widgets/a, {apiVersion: other.example.com/v1}]
- [strategic v1/widgets/a/scale, {spec: {replicas: 2}}]
- [merge v1/widgets/a/scale, {spec: {replicas: -1}}, 'Widget.example.com "a" is invalid: .spec.replicas: Invalid value: -1']
---
# Whole floats.
- [POST core/configmaps, '{"metadata":{"name":"b","generation":1.0}}']
- [merge apps/deployments/web, '{"spec":{"replicas":2.0}}', "cannot unmarshal number 2.0 into Go struct field DeploymentSpec.spec.replicas of type int32"]
- [json apps/deployments/web, '[{"op":"test","path":"/spec/replicas","value":4.0}]']
- [strategic apps/deployments/web, '{"spec":{"replicas":2.0,"strategy":{"rollingUpdate":{"maxSurge":1.0}}}}']
- [strategic apps/deployments/web, '{"spec":{"replicas":2.5}}', "cannot convert float64 to int32"]
- [strategic apps/deployments/web, {metadata: {labels: {a: 1}}}, "cannot convert int64 to string"]
- [DELETE apps/deployments/web, '{"gracePeriodSeconds":1.0}']
- [merge v1/widgets/a, '{"metadata":{"generation":1.0},"spec":{"size":2.0,"port":80.0}}']
- [merge v1/widgets/a, '{"spec":{"size":2.0}}']
- [merge v1/widgets/a, '{"spec":{"inner":{"apiVersion":"v1","kind":"A","metadata":{"generation":1.0}}}}']
- [merge v1/widgets/a, '{"metadata":{"generation":1.5}}', "cannot unmarshal number 1.5 into Go struct field ObjectMeta.generation"]
- [merge v1/widgets/a, '{"spec":{"replicas":2.0}}', ".spec.replicas: Invalid value"]
- ["apply v1/widgets/a?fieldManager=m", '{"apiVersion":"example.com/v1","kind":"Widget","spec":{"ruled":2.0}}']
---
# Patches that do not apply.
- [json core/configmaps/a, [{op: remove, path: /nothing}]]
- [strategic apps/deployments/web, {$patch: other}]
- [strategic apps/deployments/web, {metadata: {$setElementOrder/finalizers: [], finalizers: []}}]
- [strategic apps/deployments/web, {spec: {$retainKeys: [a], replicas: 1}}]
- [strategic apps/deployments/web, {spec: {template: {spec: {containers: [{image: a}]}}}}]
- [strategic apps/deployments/web, {spec: {template: {spec: {containers: [{$patch: merge}]}}}}]
- [strategic apps/deployments/web, {spec: {template: {spec: {$setElementOrder/containers: 1}}}}]
- [strategic apps/deployments/web, {spec: {template: {spec: {$setElementOrder/containers: [{name: b}], containers: [{name: a}]}}}}]
- ["apply core/configmaps/a?fieldManager=m", {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default, typo: 1}}]
- ["apply core/configmaps/a?fieldManager=m", {apiVersion: v1, kind: ConfigMap, data: {a: 1}}]
- ["apply core/configmaps/a?fieldManager=m", {apiVersion: v1, kind: ConfigMap, data: [a]}]
- ["apply core/configmaps/a?fieldManager=m", {apiVersion: v1, kind: ConfigMap, metadata: {finalizers: [a, a, null]}}]
- ["apply core/configmaps/a?fieldManager=m", {apiVersion: v1, kind: ConfigMap, metadata: {generation: one}}]
- ["apply core/serviceaccounts/a?fieldManager=m", {apiVersion: v1, kind: ServiceAccount, secrets: [{}]}]
- ["apply apps/deployments/web?fieldManager=m&force=true", {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1.5}}, "to proper version: unable to convert unstructured object to apps/v1, Kind=Deployment: cannot convert float64 to int32"]
---
# Preconditions, deletes, dry runs and parameters.
- [PUT core/configmaps/a, {metadata: {name: a, uid: other}}, "StorageError: invalid object, Code: 4, Key: /registry/configmaps/default/a, ResourceVersion: 0, AdditionalErrorMsg: Precondition failed: UID in precondition: other, UID in object meta: "]
- [PUT core/configmaps/a, {metadata: {name: a, resourceVersion: "1"}}]
- [PUT core/configmaps/a, {metadata: {name: a, resourceVersion: one}}]
- ["apply core/configmaps/b?fieldManager=m", {apiVersion: v1, kind: ConfigMap, metadata: {name: b, uid: other}}]
- [DELETE apps/deployments/web, {preconditions: {uid: other}}, 'on Deployment.apps "web": the UID in the precondition (other) does not match the UID in record (']
- [DELETE core/configmaps/a, {preconditions: {resourceVersion: "1"}}, "). The object might have been modified"]
- [DELETE core/configmaps/a, "{"]
- [DELETE core/configmaps/a, {propagationPolicy: Other}]
- [DELETE core/configmaps/a, {propagationPolicy: Orphan, orphanDependents: true}]
- [POST core/configmaps, {metadata: {name: held, finalizers: [example.com/a]}}]
- [DELETE core/configmaps/held, {orphanDependents: false}]
- ["POST core/configmaps?dryRun=All", {metadata: {name: b, resourceVersion: "7", selfLink: /b}}]
- ["PUT core/configmaps/a?dryRun=All", {metadata: {name: a, selfLink: /a}}]
- ["apply core/configmaps/b?fieldManager=m&dryRun=All", {apiVersion: v1, kind: ConfigMap, metadata: {name: b, selfLink: /b}}]
- ["GET core/configmaps/a?resourceVersion=one"]
- ["GET core/configmaps?resourceVersion=one"]
- ["GET core/configmaps?resourceVersionMatch=Exact"]
- ["GET core/configmaps?fieldSelector=a=b"]
- ["GET core/pods?fieldSelector=a=b"]
- ["GET /apis/batch/v1/jobs?fieldSelector=a=b"]
- ["GET core/configmaps?continue=a", null, "invalid continue token: continue key is not valid"]
- [DELETE /api/v1/namespaces/kube-node-lease, {preconditions: {uid: other}}, 'namespaces "kube-node-lease": Precondition failed: UID in']
- ["GET core/configmaps?limit=one", null, 'strconv.ParseInt: parsing "one": invalid syntax']
- ["merge core/configmaps/a?fieldValidation=Other", {}]
---
# Empty is not always absent.
- [POST core/pods, {metadata: {name: a}, spec: {overhead: {}, containers: [{name: a, image: a}]}}]
- [POST core/pods, {metadata: {name: a}, spec: {resources: {claims: []}, containers: &one [{name: a, image: a}]}}]
- [POST core/pods, {metadata: {name: a}, spec: {os: {name: windows}, securityContext: {supplementalGroups: []}, containers: *one}}]
- [POST /apis/resource.k8s.io/v1/namespaces/default/resourceclaimtemplates, {metadata: {name: a}, spec: {metadata: {finalizers: []}}}]
- - POST definitions
  - metadata: {name: things.example.com}
    spec:
      group: example.com
      scope: Cluster
      names: {kind: Thing, plural: things}
      versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: string, dependencies: {}}}}}}]
  - "properties[a].dependencies: Forbidden"
- [POST /apis/networking.k8s.io/v1/namespaces/default/networkpolicies, {metadata: {name: a}, spec: {}}]
- [merge /apis/networking.k8s.io/v1/namespaces/default/networkpolicies/a, {spec: {ingress: []}}]
- [POST /apis/discovery.k8s.io/v1/namespaces/default/endpointslices, {metadata: {name: a}, addressType: IPv4}]
- [merge /apis/discovery.k8s.io/v1/namespaces/default/endpointslices/a, {ports: []}]
---
# Controllers compare the bytes of a revision with what Go writes.
- [POST apps/controllerrevisions, {metadata: {name: a}, data: {run: "a && b > c"}}, '"data":{"run":"a \u0026\u0026 b \u003e c"}']
---
# What an apply to a custom resource leaves to validation and to pruning.
- ["apply v1/widgets/b?fieldManager=m", {apiVersion: example.com/v1, kind: Widget, metadata: {name: b}, spec: {text: null}}, 'spec.text in body must be of type string: "null"']
- ["apply v1/widgets/b?fieldManager=m", {apiVersion: example.com/v1, kind: Widget, metadata: {name: b}, spec: {notes: {a: null}}}, spec.notes.a]
- ["apply v1/widgets/b?fieldManager=m", {apiVersion: example.com/v1, kind: Widget, metadata: {name: b}, spec: {port: [1]}}, "spec.port"]
- ["apply v1/widgets/b?fieldManager=m", {apiVersion: example.com/v1, kind: Widget, metadata: {name: b}, spec: {replicas: null, sync: {heal: true}}}]
- ["apply v1/widgets/b?fieldManager=m", {apiVersion: example.com/v1, kind: Widget, metadata: {name: b}, spec: {sync: {}}}, 'spec.sync in body must be of type object: "null"']
- ["apply v1/widgets/b?fieldManager=m", {apiVersion: example.com/v1, kind: Widget, spec: {bare: {a: 1}, free: {closed: {b: 1}}}}]
- ["apply v1/gadgets/a?fieldManager=m", &idle {apiVersion: example.com/v1, kind: Gadget, metadata: {name: a}, spec: {old: {}}}]
- ["apply v1/gadgets/a?fieldManager=m", *idle]
---
# kubectl moves from client-side apply to server-side apply without conflicts, and keeps its annotation.
- - POST core/configmaps?fieldManager=kubectl-client-side-apply
  - metadata:
      name: moved
      annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"ConfigMap","data":{"a":"1"}}'}
    data: {a: "1", b: "1"}
- ["apply core/configmaps/moved?fieldManager=kubectl", {apiVersion: v1, kind: ConfigMap, data: {a: "2", b: "2"}}]
- ["apply core/configmaps/moved?fieldManager=kubectl", {apiVersion: v1, kind: ConfigMap, data: {a: "<"}}]
- [json core/configmaps/moved, [{op: replace, path: /metadata/managedFields, value: [{}]}]]
- ["apply core/configmaps/moved?fieldManager=m", {apiVersion: v1, kind: ConfigMap, data: {b: "2"}}]
---
# Writes that cannot be tracked.
- [POST core/serviceaccounts, {metadata: {name: a}, secrets: [{}]}]
- ["apply core/serviceaccounts/a?fieldManager=m", {apiVersion: v1, kind: ServiceAccount}]
- [POST v1/widgets, {apiVersion: example.com/v1, kind: Widget, metadata: {name: c}, spec: {pairs: [{a: one}]}}]
- ["apply v1/relics/a?fieldManager=early", {apiVersion: example.com/v1, kind: Relic, metadata: {name: a}, spec: {a: 1}}]
- [json definitions/relics.example.com, [{op: remove, path: /spec/versions/0}], relics]
- [GONE v1/relics]
- ["apply v2/relics/a?fieldManager=late", &late {apiVersion: example.com/v2, kind: Relic, spec: {b: 1}}]
- [merge v2/relics/a, {spec: {c: 1}}]
- ["apply v2/relics/a?fieldManager=late", *late]
