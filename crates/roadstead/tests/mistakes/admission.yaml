object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: plain}
  webhooks:
  - name: a.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://example.com"}
create:
- {webhooks.0.name: a.com}
- {webhooks.0.matchConditions: [{name: a, expression: "other\n"}]}
- {webhooks.0.clientConfig.url: "http://me:secret@example.com/?a=b#c"}
- {webhooks.0.clientConfig.url: "https://"}
- {webhooks.0.clientConfig.url: "https://example.com/%zz"}
- {webhooks.0.clientConfig: {service: {name: a, namespace: b, path: a//B}}}
- {webhooks.0.admissionReviewVersions: [v2]}
- {webhooks.0.rules: [{operations: ["*", CREATE], apiGroups: ["*", a], apiVersions: ["*", v1], resources: ["*", a]}]}
- {webhooks.0.rules: [{operations: ["*"], apiGroups: [a], apiVersions: [v1], resources: [a/*, a/b, "*/c", d/c, "*/*"]}]}
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: plain}
  spec:
    matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [a], apiVersions: [v1], resources: [a]}]}
    validations: [{expression: "true"}]
create:
- {spec.validations: null}
- {spec.validations.0.expression: "other\n"}
- {spec.validations.0.messageExpression: "other\n"}
- {spec.auditAnnotations: [{key: a, valueExpression: "other\n"}]}
- {spec.validations.0.message: " ", spec.validations.0.messageExpression: " "}
- {spec.validations.0.message: "a\nb"}
- {spec.auditAnnotations: [{key: a, valueExpression: <a*5121>}]}
- {spec.paramKind: {apiVersion: a/b/c, kind: A}}
- {spec.paramKind: {apiVersion: a/, kind: A}}
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: plain}
  spec: {policyName: none, validationActions: [Deny]}
create:
- {spec.validationActions: [Deny, Warn]}
---
object: {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: plain}, spec: {usages: [any]}}
create:
- {spec.signerName: a/B}
- {spec.signerName: A.b/c}
- {spec.signerName: kubernetes.io/legacy-unknown}
---
object:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata: {name: plain}
  spec: {priorityLevelConfiguration: {name: a}}
create:
- {spec.matchingPrecedence: 1}
- {metadata.name: catch-all}
- spec.rules:
  - subjects: [{kind: User, user: {name: a}}]
    resourceRules: [{verbs: [get], apiGroups: [a], resources: [a], namespaces: ["*", a]}]
    nonResourceRules: [{verbs: [get], nonResourceURLs: ["", /a b, /a//b, /*/a]}, {verbs: [get], nonResourceURLs: ["*", /a]}]
---
object:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  metadata: {name: plain}
  spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
create:
- {metadata.name: catch-all}
- {spec.type: Exempt}
- {spec.limited.limitResponse.queuing: {}}
---
object:
  apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1.example.com}
  spec: {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}
create:
- {spec.insecureSkipTLSVerify: true}
