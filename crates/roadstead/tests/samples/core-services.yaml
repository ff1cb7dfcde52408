apiVersion: v1
kind: Service
metadata: {name: inside}
spec:
  type: ClusterIP
  clusterIP: 10.96.0.61
  clusterIPs: [10.96.0.61]
  ipFamilies: [IPv4]
  ipFamilyPolicy: PreferDualStack
  selector: {app: web}
  externalIPs: [192.0.2.4]
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  internalTrafficPolicy: Local
  trafficDistribution: PreferSameNode
  publishNotReadyAddresses: true
  ports:
  - {name: http, port: 80, targetPort: web, protocol: TCP, appProtocol: kubernetes.io/h2c}
  - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  healthCheckNodePort: 30062
  allocateLoadBalancerNodePorts: true
  loadBalancerClass: example.com/edge
  loadBalancerIP: 192.0.2.5
  loadBalancerSourceRanges: [198.51.100.0/24]
  ports:
  - {name: tcp, port: 53, nodePort: 30061}
  - {name: udp, port: 53, nodePort: 30061, protocol: UDP}
status:
  loadBalancer:
    ingress:
    - {ip: 192.0.2.5, ipMode: Proxy, ports: [{port: 53, protocol: TCP, error: example.com/Busy}]}
    - {hostname: edge.example.com}
  conditions:
  - {type: Ready, status: "True", reason: Up, message: up, lastTransitionTime: "2025-03-01T10:00:00Z"}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: db.example.com.}
---
apiVersion: v1
kind: Endpoints
metadata: {name: inside}
subsets:
- addresses:
  - {ip: 10.244.1.5, hostname: web-0, nodeName: tug-1, targetRef: {kind: Pod, name: web-0}}
  - {ip: "fd00:1::5"}
  notReadyAddresses: [{ip: 10.244.1.6}]
  ports:
  - {name: http, port: 8080, protocol: TCP, appProtocol: http}
  - {name: dns, port: 5353, protocol: UDP}
