apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "shop:reader"}
rules:
- {apiGroups: [""], resources: [pods, pods/log], resourceNames: [web], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "shop:monitor"}
rules:
- {apiGroups: [apps], resources: ["*"], verbs: [list]}
- {nonResourceURLs: [/metrics], verbs: [get]}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {example.com/monitor: "true"}
    matchExpressions: [{key: tier, operator: In, values: [web]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "shop:readers"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "shop:reader"}
subjects:
- {kind: User, apiGroup: rbac.authorization.k8s.io, name: shopper}
- {kind: Group, name: shoppers}
- {kind: ServiceAccount, name: web}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "shop:monitors"}
roleRef: {kind: ClusterRole, name: "shop:monitor"}
subjects:
- {kind: ServiceAccount, name: scraper, namespace: shop}
- {kind: ServiceAccount, name: prober, namespace: shop}
