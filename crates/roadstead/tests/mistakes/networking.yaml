object: {apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {clusterIP: 10.96.0.50, ports: [{port: 80}]}}
create:
- {metadata.name: 1a}
- {spec.ports: null}
- {spec.ports: [{port: 80}, {port: 80}]}
- {spec.ports: [{port: 0}]}
- {spec.ports.0.nodePort: 30001}
- {spec.clusterIP: None, spec.type: NodePort}
- {spec.clusterIP: None, spec.type: LoadBalancer}
- {spec.clusterIP: None, spec.externalIPs: [192.0.2.1], spec.loadBalancerIP: 192.0.2.1, spec.sessionAffinity: ClientIP}
- {spec.clusterIP: 192.0.2.1}
- {spec.clusterIP: "2001:db8::1"}
- {spec.clusterIPs: [10.96.0.50, 10.96.0.51]}
- {spec.clusterIPs: [10.96.0.50, "2001:db8::1"]}
- {spec.clusterIP: None, spec.clusterIPs: [None, 10.96.0.51]}
- {spec.ipFamilies: [IPv6]}
- {spec.clusterIP: null, spec.ipFamilies: [IPv6]}
- {spec.ipFamilies: [IPv4, IPv6]}
- {spec.ipFamilyPolicy: RequireDualStack}
- {spec.externalIPs: [0.0.0.0, 127.0.0.1, 169.254.0.1, 224.0.0.1, a]}
- {spec.externalIPs: [010.0.0.1]}
- {spec.externalName: a}
- {spec.healthCheckNodePort: 30001, spec.externalTrafficPolicy: Local}
- {metadata.annotations: {service.kubernetes.io/topology-aware-hints: a}}
- {metadata.annotations: {service.kubernetes.io/topology-aware-hints: a, service.kubernetes.io/topology-mode: b}}
- {metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: a}}
update:
- {spec.clusterIP: 10.96.0.51}
- {spec.clusterIP: None}
- {spec.clusterIP: "", spec.clusterIPs: null, spec.ipFamilies: [IPv6]}
---
object: {apiVersion: v1, kind: Endpoints, metadata: {name: plain}}
create:
- {subsets: [{addresses: [{ip: 127.0.0.1}]}]}
- {subsets: [{addresses: [{ip: 010.0.0.1}]}]}
---
object: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: plain}, addressType: IPv6}
create:
- {endpoints: [{addresses: [10.0.0.1]}]}
- {endpoints: [{addresses: ["2001:DB8::1"]}]}
- {addressType: FQDN, endpoints: [{addresses: [a, <a*64>.b, a.b.]}]}
- {endpoints: [{addresses: ["2001:db8::1"], deprecatedTopology: {a: b}}]}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: plain}
  spec:
    rules:
    - http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}
create:
- {spec.rules: null}
- {spec.rules.0.host: 192.0.2.1}
- {spec.rules.0.host: a.*.b}
- {spec.rules.0.http.paths.0.path: a//b/..}
- {spec.rules.0.http.paths.0.backend: {}}
- {metadata.annotations: {kubernetes.io/ingress.class: a}}
- {metadata.annotations: {kubernetes.io/ingress.class: a}, spec.ingressClassName: b}
---
object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: plain}}
create:
- {spec.ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [192.0.2.0/24]}}]}]}
- {spec.ingress: [{from: [{ipBlock: {cidr: 10.0.0.1/8}}]}]}
- {spec.ingress: [{ports: [{port: 5, endPort: 4}, {port: a, endPort: 4}, {endPort: 4}]}]}
---
object: {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: plain}, spec: {cidrs: [10.1.0.0/24]}}
create:
- {spec.cidrs: [10.1.0.1/24]}
- {spec.cidrs: [010.1.0.0/24]}
- {spec.cidrs: ["2001:DB8::/64"]}
- {spec.cidrs: [10.1.0.0/24, 10.2.0.0/24]}
- {spec.cidrs: ["::ffff:10.1.0.0/120"]}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: IPAddress
  metadata: {name: 192.0.2.1}
  spec: {parentRef: {resource: a, name: b}}
create:
- {metadata.name: "2001:DB8::1"}
- {metadata.name: 010.0.0.1}
- {metadata.name: "::ffff:10.0.0.1"}
---
object: {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: plain}}
create:
- {spec.controller: A/b}
- {spec.controller: a/b c}
