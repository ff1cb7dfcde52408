# The rules match only a group that does not exist, so no webhook here is ever called.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: widget-defaults}
webhooks:
- name: defaults.widgets.example.com
  admissionReviewVersions: [v1, v2]
  sideEffects: NoneOnDryRun
  failurePolicy: Ignore
  matchPolicy: Exact
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 5
  clientConfig:
    caBundle: Y2E=
    service: {namespace: shop, name: hooks, path: /widgets/defaults, port: 8443}
  namespaceSelector: {matchLabels: {tier: web}}
  objectSelector: {matchExpressions: [{key: skip, operator: NotIn, values: ["true"]}]}
  matchConditions: [{name: example.com/not-dry, expression: "!request.dryRun"}]
  rules:
  - {operations: [CREATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [widgets/*], scope: Namespaced}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widget-checks}
webhooks:
- name: checks.widgets.example.com
  admissionReviewVersions: [v1beta1]
  sideEffects: None
  clientConfig: {url: "https://hooks.invalid/widgets"}
  rules:
  - {operations: ["*"], apiGroups: [unserved.example.com], apiVersions: ["*"], resources: ["*", "*/status"]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: widget-size}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: unserved.example.com/v1, kind: Limit}
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {matchLabels: {tier: web}}
    resourceRules:
    - {operations: [UPDATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [widgets], resourceNames: [big]}
    excludeResourceRules:
    - {operations: [DELETE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: ["*/*"], scope: Cluster}
  matchConditions: [{name: has-spec, expression: has(object.spec)}]
  variables: [{name: size, expression: object.spec.size}]
  validations:
  - {expression: object.spec.size < 10, message: too big, messageExpression: "'too big: ' + object.kind", reason: Forbidden}
  auditAnnotations: [{key: size, valueExpression: string(object.spec.size)}]
status:
  observedGeneration: 1
  typeChecking:
    expressionWarnings: [{fieldRef: "spec.validations[0].expression", warning: no such field}]
  conditions: [{type: Checked, status: "True", reason: Done, message: "", lastTransitionTime: "2025-01-01T00:00:00Z"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: widget-size-by-name}
spec:
  policyName: widget-size
  validationActions: [Deny, Audit]
  paramRef: {name: limits, namespace: shop, parameterNotFoundAction: Deny}
  matchResources:
    objectSelector: {matchLabels: {checked: "true"}}
    resourceRules:
    - {operations: [UPDATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [widgets]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: widget-size-by-label}
spec:
  policyName: widget-size
  validationActions: [Warn]
  paramRef: {selector: {matchLabels: {limits: widgets}}, parameterNotFoundAction: Allow}
