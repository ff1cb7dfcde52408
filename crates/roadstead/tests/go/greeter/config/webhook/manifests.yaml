# envtest replaces each Service with the address of the suite's own webhook server.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: greeter
webhooks:
- name: default.greetings.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: system, name: greeter, path: /mutate-example-com-v1-greeting}
  rules:
  - {apiGroups: [example.com], apiVersions: [v1], resources: [greetings], operations: [CREATE, UPDATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: greeter
webhooks:
- name: validate.greetings.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: system, name: greeter, path: /validate-example-com-v1-greeting}
  rules:
  - {apiGroups: [example.com], apiVersions: [v1], resources: [greetings], operations: [CREATE, UPDATE, DELETE]}
