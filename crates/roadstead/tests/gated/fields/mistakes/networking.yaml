object:
  apiVersion: v1
  kind: Service
  metadata: {name: first}
  spec: {type: LoadBalancer, ports: [{port: 80}]}
create:
- {metadata.name: a.b}
- {metadata.name: 1st}
- {spec.clusterIP: 010.96.0.77}
- {spec.clusterIP: "::ffff:10.96.0.77"}
- {spec.externalIPs: [192.000.002.001, "::ffff:192.0.2.1", 0127.0.0.1, a]}
- {spec.externalIPs: ["2001:DB8::1"]}
- {spec.loadBalancerIP: 192.000.002.001}
- {spec.loadBalancerSourceRanges: [010.0.0.0/8, 10.0.0.0/08, 10.0.0.1/8, "::ffff:10.0.0.0/104", " 10.0.0.0/8", a]}
- {spec.loadBalancerSourceRanges: ["2001:DB8::/64"]}
- {spec.loadBalancerSourceRanges: [" 10.0.0.0/8"]}
- {metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "10.0.0.1/8, 11.0.0.0/8"}}
status:
- {status.loadBalancer.ingress: [{ip: 192.000.002.001}, {hostname: 192.000.002.001}]}
---
object:
  apiVersion: v1
  kind: Endpoints
  metadata: {name: a}
  subsets: [{addresses: [{ip: 10.0.0.1}]}]
create:
- {subsets.0.addresses: [{ip: 010.0.0.1}, {ip: 0127.0.0.1}, {ip: a}]}
---
object:
  apiVersion: v1
  kind: Node
  metadata: {name: a}
create:
- {spec.podCIDRs: [10.0.0.1/8]}
- {spec.podCIDRs: [010.0.0.0/8, "2001:DB8::/64"]}
---
object:
  apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: a}
  addressType: IPv4
create:
- {endpoints: [{addresses: [010.0.0.1, "::ffff:10.0.0.1", 0127.0.0.1, "::2"]}]}
- {addressType: IPv6, endpoints: [{addresses: ["2001:db8::00001", "2001:DB8::1"]}]}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: a}
  spec: {egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8}}]}]}
create:
- {spec.egress.0.to.0.ipBlock: {cidr: 10.0.0.1/8, except: [11.0.0.0/16, 10.1.0.1/16]}}
- {spec.egress.0.to.0.ipBlock.except: [10.1.0.1/16, 011.0.0.0/16]}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: a}
  spec: {defaultBackend: {service: {name: first, port: {number: 80}}}}
create:
- {spec.defaultBackend.service.name: a.b}
- {spec.rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: 2nd, port: {number: 80}}}}]}}]}
update:
- {spec.defaultBackend.service.name: 2nd}
status:
- {status.loadBalancer.ingress: [{ip: 192.000.002.001}, {ip: a}]}
