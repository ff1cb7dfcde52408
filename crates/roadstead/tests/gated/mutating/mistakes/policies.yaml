object:
  apiVersion: admissionregistration.k8s.io/v1beta1
  kind: MutatingAdmissionPolicy
  metadata: {name: mistaken}
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [a], apiVersions: [v1], operations: [CREATE], resources: [a]}]}
    reinvocationPolicy: Never
    mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{}'}}]
create:
- {spec: null}
- {spec.reinvocationPolicy: null}
- {spec.reinvocationPolicy: Always}
- {spec.failurePolicy: ''}
- {spec.mutations: []}
- {spec.mutations: [{}]}
- {spec.mutations: [{patchType: Merge}]}
- {spec.mutations: [{patchType: JSONPatch}]}
- {spec.mutations: [{patchType: ApplyConfiguration}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {}, applyConfiguration: {expression: 'Object{}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, jsonPatch: {expression: '1 +'}, applyConfiguration: {expression: ' '}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: ' Object.spec{} '}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: object}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Other{}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Objects{}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: '.Object{a: 1, a: 2}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{a: params.a}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{?a: 1}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{a: [Object.a{}, Object.b{}]}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{a: {"a": 1, "b": "c"}}'}}]}
- {spec.mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'true ? Object{} : null'}}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[]'}}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: 'true ? [] : [JSONPatch{}]'}}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: 'JSONPatch{}'}}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: 1}]'}}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{other: 1}]'}}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{path: jsonpatch.escapeKey(1)}]'}}]}
- {spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[{"op": "add"}]'}}]}
- {spec.variables: [{name: a, expression: 'Object{}'}]}
- {spec.variables: [{name: a, expression: '[JSONPatch{}]'}], spec.mutations: [{patchType: JSONPatch, jsonPatch: {expression: variables.a}}]}
- {spec.variables: [{name: a, expression: 'jsonpatch.escapeKey("a")'}]}
- {spec.variables: [{name: 1a, expression: ''}]}
- {spec.matchConditions: [{name: a, expression: 'Object{} == Object{}'}]}
- {spec.matchConditions: [{name: a, expression: 'jsonpatch.escapeKey("a") == "a"'}]}
- {spec.matchConditions: [{name: a, expression: 'params == null'}]}
- {spec.matchConstraints: {}}
- {spec.matchConstraints.resourceRules: [{apiGroups: [a], apiVersions: [v1], operations: [DELETE, CONNECT, PATCH], resources: [a]}]}
- {spec.matchConstraints.resourceRules: [{apiGroups: [a], apiVersions: [v1], operations: ['*'], resources: [a]}]}
- {spec.matchConstraints.excludeResourceRules: [{apiGroups: [a], apiVersions: [v1], operations: [DELETE], resources: [a]}]}
update:
- {spec.reinvocationPolicy: IfNeeded}
- {spec.mutations: []}
---
object:
  apiVersion: admissionregistration.k8s.io/v1beta1
  kind: MutatingAdmissionPolicyBinding
  metadata: {name: mistaken}
  spec: {policyName: mistaken}
create:
- {spec: null}
- {spec.policyName: A}
- {spec.paramRef: {name: a}}
- {spec.paramRef: {}}
- {spec.matchResources: {}}
- {spec.matchResources.resourceRules: [{apiGroups: [a], apiVersions: [v1], operations: [DELETE, PATCH], resources: [a]}]}
- {spec.matchResources.excludeResourceRules: [{apiGroups: [a], apiVersions: [v1], operations: [DELETE], resources: [a]}]}
update:
- {spec.policyName: other}
