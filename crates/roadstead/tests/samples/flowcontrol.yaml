apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: shop}
spec:
  priorityLevelConfiguration: {name: shop}
  matchingPrecedence: 900
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects:
    - {kind: User, user: {name: shopper}}
    - {kind: Group, group: {name: shoppers}}
    - {kind: ServiceAccount, serviceAccount: {namespace: shop, name: "*"}}
    resourceRules:
    - {verbs: [get], apiGroups: ["*"], resources: [pods], namespaces: [shop]}
    - {verbs: ["*"], apiGroups: [""], resources: ["*"], clusterScope: true}
    nonResourceRules:
    - {verbs: [get], nonResourceURLs: [/healthz/*]}
status:
  conditions:
  - {type: Dangling, status: "False", reason: Found, message: it is there, lastTransitionTime: "2025-01-01T00:00:00Z"}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: shop}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 1
    lendablePercent: 50
    borrowingLimitPercent: 200
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 20}
status:
  conditions: [{type: Checked, status: "True"}]
