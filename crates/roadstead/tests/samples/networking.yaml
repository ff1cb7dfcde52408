apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations: {kubernetes.io/ingress.class: edge}
spec:
  ingressClassName: edge
  defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: pages}}
  tls: [{hosts: [shop.example.com, "*.example.com"], secretName: certificate}]
  rules:
  - host: shop.example.com
    http:
      paths:
      - {path: /cart, pathType: Prefix, backend: {service: {name: cart, port: {number: 80}}}}
      - {path: /a//b, pathType: ImplementationSpecific, backend: {service: {name: web, port: {name: http}}}}
  - host: "*.example.com"
status:
  loadBalancer:
    ingress: [{ip: 192.0.2.5, ports: [{port: 443, protocol: TCP}]}, {hostname: edge.example.com}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge}
spec:
  controller: example.com/edge
  parameters: {apiGroup: example.com, kind: Tuning, name: fast, scope: Namespace, namespace: harbour}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: fence}
spec:
  podSelector:
    matchLabels: {app: web}
    matchExpressions: [{key: tier, operator: In, values: [front]}]
  policyTypes: [Ingress, Egress]
  ingress:
  - ports: [{protocol: TCP, port: 8000, endPort: 8080}, {port: http}]
    from:
    - ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}
    - {podSelector: {matchLabels: {app: cart}}, namespaceSelector: {matchLabels: {team: shop}}}
  egress:
  - ports: [{protocol: UDP, port: 53}]
    to: [{namespaceSelector: {}}]
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: extra}
spec:
  cidrs: [10.96.7.0/24, "fd00:7::/112"]
status:
  conditions:
  - {type: Ready, status: "False", reason: Terminating, message: in use, lastTransitionTime: "2025-03-01T10:00:00Z"}
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: 192.0.2.77}
spec:
  parentRef: {group: example.com, resource: gateways, namespace: harbour, name: edge}
