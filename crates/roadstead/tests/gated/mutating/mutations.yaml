# Mutating policies, each of which is tried on kube-apiserver too. `it/releases/mutating/reference.rs` has the format.
given:
- path: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
  object:
    metadata: {name: widgets.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {plural: widgets, kind: Widget}
      versions:
      - name: v1
        served: true
        storage: true
        schema: &schema
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                properties:
                  size: {type: integer}
                  note: {type: string}
                  free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  tags: {type: array, items: {type: string}}
                  parts:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items:
                      type: object
                      required: [name]
                      properties: {name: {type: string}, count: {type: integer, default: 1}}
      - {name: v2, served: true, storage: false, schema: *schema}
- path: /api/v1/namespaces/default/configmaps
  object: {metadata: {name: first, labels: {params: 'yes'}}, data: {value: one}}
- path: /api/v1/namespaces/default/configmaps
  object: {metadata: {name: second, labels: {params: 'yes'}}, data: {value: two}}

targets:
  map:
    path: /api/v1/namespaces/default/configmaps
    rule: {apiGroups: [''], apiVersions: [v1], resources: [configmaps]}
    object: {data: {a: b}}
  pod:
    path: /api/v1/namespaces/default/pods
    rule: {apiGroups: [''], apiVersions: [v1], resources: [pods]}
    object: {spec: {containers: [{name: app, image: app, env: [{name: A, value: a}]}]}}
  widget:
    path: /apis/example.com/v1/namespaces/default/widgets
    rule: {apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}
    object: &widget {apiVersion: example.com/v1, kind: Widget, spec: {size: 1, parts: [{name: a}]}}
  widgetInV2:
    path: /apis/example.com/v1/namespaces/default/widgets
    rule: {apiGroups: [example.com], apiVersions: [v2], resources: [widgets]}
    object: *widget

cases:
# Apply configurations
- map: ['Object{metadata: Object.metadata{labels: {"by": "apply"}}, data: {"c": "d"}}']
- map: ['Object{}']
- map: ['Object{metadata: {"annotations": {"a": object.data.a}}}']
  ownWords: true
- map: ['Object{data: {"a": null}}']
  ownWords: true
- map: ['Object{data: null}']
  ownWords: true
- map: ['Object{data: {}}']
- map: ['Object{data: {"a": 1}}']
- map: ['Object{data: {1: "a"}}']
  ownWords: true
- map: ['Object{dta: {"a": "b"}}']
- map: ['Object{kind: "Secret", apiVersion: "v2"}']
- map: ['Object{metadata: Object.meta{}}']
- map: ['Object{metadata: Object.metadata{name: "other"}}']
- map: ['Object{metadata: Object.metadata{namespace: "other"}}']
- map: ['Object{metadata: Object.metadata{__namespace__: "other"}}']
- map: ['Object{metadata: Object.metadata{finalizers: ["example.com/a"]}}']
- map: ['Object{?data: optional.none(), ?immutable: optional.of(true)}']
- map: ['Object{data: {"n": object.data.absent}}']
- map: ['Object{binaryData: {"n": b"abc"}}']
  ownWords: true
- map: ['Object{data: {"n": string(Object.x{y: 1}.y), "m": string(has(Object.x{y: 1}.z))}}']
- map: ['Object{data: {"n": string(Object.x{y: 1} == Object.x{y: 1}), "m": JSONPatch{op: "add"}.op}}']
- map: ['Object{data: {"n": JSONPatch{op: "add"}.path}}']
- map: ['Object{data: {"n": string(type(Object{}) == map)}}']
- map: ['object.data.a == "b" ? Object{immutable: true} : Object{}']
- map: ['Object{data: {"ns": namespaceObject.metadata.name, "op": request.operation, "old": string(oldObject == null)}}']
- map: ['Object{data: {"may": string(authorizer.requestResource.check("get").allowed())}}']
- pod: ['Object{spec: Object.spec{initContainers: [Object.spec.initContainers{name: "mesh", image: "mesh:1", restartPolicy: "Always"}]}}']
- pod: ['Object{spec: Object.spec{containers: [Object.spec.containers{name: "side", image: "side", ports: [Object.spec.containers.ports{containerPort: 80}]}]}}']
- pod: ['Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, env: [Object.spec.containers.env{name: "B", value: "b"}]})}}']
- pod: ['Object{spec: Object.spec{containers: [Object.spec.containers{name: "app", resources: Object.spec.containers.resources{limits: {"cpu": "0.5"}}}]}}']
- pod: ['Object{spec: Object.spec{containers: [Object.spec.containers{name: "app", args: ["a"]}]}}']
- pod: ['Object{spec: Object.spec{containers: [Object.spec.containers.item{name: "app"}]}}']
- pod: ['Object{spec: Object.spec{containers: [Object.spec.containers{image: "app"}]}}']
- pod: ['Object{spec: Object.spec{nodeSelector: {"a": "b"}, tolerations: [Object.spec.tolerations{operator: "Exists"}]}}']
  ownWords: true
- pod: ['Object{spec: Object.spec{tolerations: []}}']
- pod: ['Object{spec: Object.spec{activeDeadlineSeconds: 5.0}}']
- pod: ['Object{spec: Object.spec{activeDeadlineSeconds: 5.5}}']
  ownWords: true
- pod: ['Object{spec: Object.spec{restartPolicy: "Sometimes"}}']
- pod: ['Object{spec: Object.spec{priorityClassName: "system-node-critical"}}']
- widget: ['Object{spec: Object.spec{size: object.spec.size + 1, parts: [Object.spec.parts{name: "b"}], free: {"a": [1]}}}']
  ownWords: true
- widget: ['Object{spec: Object.spec{size: object.spec.size + 1, parts: [Object.spec.parts{name: "b"}], free: {"a": 1}}}']
- map: ['Object{metadata: Object.metadata{annotations: object.metadata.labels}}']
- pod: ['Object{spec: Object.spec{initContainers: [{"name": "a", "image": "a"}]}}']
  ownWords: true
- pod: ['[JSONPatch{op: "add", path: "/spec/initContainers", value: [{"name": "a", "image": "a"}]}]']
- widget: ['Object{spec: Object.spec{tags: ["a"]}}']
- widget: ['Object{spec: Object.spec{other: 1}}']
- widget: ['Object{spec: Object.spec{size: "large"}}']
- widget: ['Object{spec: Object.spec{size: null}}']
  ownWords: true
- widgetInV2: ['Object{spec: Object.spec{note: object.apiVersion + " " + request.requestKind.version}}']
- widgetInV2: ['Object{spec: Object.spec{note: "matched"}}']
  policy: {matchConstraints.matchPolicy: Exact}

# JSON patches
- map: ['[JSONPatch{op: "add", path: "/metadata/labels/" + jsonpatch.escapeKey("example.com/a"), value: "b"}]']
- map: ['[JSONPatch{op: "add", path: "/data/a", value: jsonpatch.escapeKey("~/~1")}]']
- map: ['[JSONPatch{op: "copy", from: "/data/a", path: "/data/c"}, JSONPatch{op: "move", from: "/data/a", path: "/data/d"}]']
- map: ['[JSONPatch{op: "remove", path: "/data/a"}]']
- map: ['[JSONPatch{op: "remove", path: "/data/absent"}]']
  ownWords: true
- map: ['[JSONPatch{op: "replace", path: "/data/absent", value: "a"}]']
- map: ['[JSONPatch{op: "add", path: "/absent/a", value: "a"}]']
  ownWords: true
- map: ['[JSONPatch{op: "add", path: "/data/c"}]']
- map: ['[JSONPatch{op: "add", path: "/data/c", value: "d"}, JSONPatch{op: "test", path: "/data/a", value: "other"}]']
- map: ['[JSONPatch{op: "test", path: "/data/a", value: "b"}, JSONPatch{op: "add", path: "/data/c", value: "d"}]']
- map: ['[JSONPatch{op: "test", path: "/data/absent", value: "b"}, JSONPatch{op: "add", path: "/data/c", value: "d"}]']
- map: ['[JSONPatch{op: "test", path: "/absent/a", value: "b"}]']
  ownWords: true
- map: ['[JSONPatch{op: "frob", path: "/data/a"}]']
  ownWords: true
- map: ['[JSONPatch{}]']
  ownWords: true
- map: ['[JSONPatch{op: dyn(1), path: "/data/a"}]']
  ownWords: true
- map: ['[JSONPatch{op: "add", path: "/other", value: "a"}]']
- map: ['[JSONPatch{op: "add", path: "/other", value: "a"}]']
  policy: {failurePolicy: Ignore}
- map: ['[JSONPatch{op: "add", path: "/data/a", value: 1}]']
  ownWords: true
- map: ['[JSONPatch{op: "replace", path: "/kind", value: "Secret"}]']
  ownWords: true
- map: ['[JSONPatch{op: "add", path: "/data", value: Object.anything{k: "v"}}]']
- map: ['[JSONPatch{op: "add", path: "/metadata", value: Object.metadata{labels: Object.wrong{}}}]']
- map: ['[JSONPatch{op: "add", path: "/data/a", value: "x"}].filter(it, it.op == "remove")']
- pod: ['[JSONPatch{op: "add", path: "/spec/containers/-", value: Object.spec.containers{name: "side", image: "side", args: ["a"]}}]']
- pod: ['[JSONPatch{op: "add", path: "/spec/containers/-", value: Object.spec.containers.item{name: "side", image: "side", env: [Object.spec.containers.item.env{name: "A"}]}}]']
- pod: ['[JSONPatch{op: "add", path: "/spec/activeDeadlineSeconds", value: 5.0}]']
- pod: ['[JSONPatch{op: "remove", path: "/spec/tolerations"}, JSONPatch{op: "remove", path: "/spec/dnsPolicy"}]']
- widget: ['[JSONPatch{op: "add", path: "/spec/parts/-", value: {"name": "b"}}, JSONPatch{op: "add", path: "/spec/other", value: 1}]']
- widget: ['[JSONPatch{op: "add", path: "/spec/size", value: "large"}]']

# Several mutations, variables and failures
- map: ['Object{data: {"a": object.data.a + "1"}}', '[JSONPatch{op: "add", path: "/data/a", value: object.data.a + "2"}]']
- map: ['Object{data: {"a": variables.a + "1"}}', 'Object{data: {"a": variables.a + "2"}}']
  policy: {variables: [{name: a, expression: object.data.a}]}
- map: ['Object{data: {"c": "1"}}', 'Object{data: {"d": object.absent}}', 'Object{data: {"e": "3"}}']
  policy: {failurePolicy: Ignore}
- map: ['Object{data: {"c": object.absent}}', 'Object{data: {"d": object.other}}']
- map: ['Object{data: {"a": object.data.a + "x"}}']
  policy: {reinvocationPolicy: IfNeeded}
- map: ['Object{data: {"a": object.data.a + "x"}}']
  policy: {reinvocationPolicy: IfNeeded, matchConditions: [{name: once, expression: 'object.data.a == "b"'}]}
- map: ['Object{data: {"n": string([0,1,2,3,4,5,6,7,8,9].all(a, [0,1,2,3,4,5,6,7,8,9].all(b, [0,1,2,3,4,5,6,7,8,9].all(c, [0,1,2,3,4,5,6,7,8,9].all(d, [0,1,2,3,4,5,6,7,8,9].all(e, [0,1,2,3,4,5,6,7,8,9].all(f, f < 10)))))))}}']

# Match conditions and parameters
- map: &marking ['Object{immutable: true}']
  policy: {matchConditions: [{name: a, expression: 'false'}, {name: b, expression: 'object.absent == 1'}]}
- map: *marking
  policy: {matchConditions: [{name: a, expression: 'object.absent == 1'}]}
- map: *marking
  policy: {failurePolicy: Ignore, matchConditions: [{name: a, expression: 'object.absent == 1'}]}
- map: *marking
  policy: {matchConditions: [{name: a, expression: 'namespaceObject == null'}]}
- map: *marking
  binding: {matchResources: {namespaceSelector: {matchLabels: {absent: 'yes'}}}}
- map: &copying ['Object{data: {params.metadata.name: params.data.value}}']
  policy: &taking {paramKind: {apiVersion: v1, kind: ConfigMap}}
  binding: {paramRef: {name: first, parameterNotFoundAction: Deny}}
- map: *copying
  policy: *taking
  binding: {paramRef: {selector: {matchLabels: {params: 'yes'}}, parameterNotFoundAction: Deny}}
- map: *copying
  policy: *taking
  binding: {paramRef: {name: absent, parameterNotFoundAction: Deny}}
- map: *copying
  policy: *taking
  binding: {paramRef: {name: absent, parameterNotFoundAction: Allow}}
- map: ['Object{immutable: params == null}']
  policy: *taking
- map: *copying
  policy: {paramKind: {apiVersion: example.com/v1, kind: Absent}}
  binding: {paramRef: {name: first, parameterNotFoundAction: Deny}}
