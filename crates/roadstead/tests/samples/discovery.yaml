apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: four
  labels: {kubernetes.io/service-name: inside}
addressType: IPv4
endpoints:
- addresses: [10.244.1.5]
  conditions: {ready: true, serving: true, terminating: false}
  hostname: web-0
  nodeName: tug-1
  zone: north
  targetRef: {kind: Pod, name: web-0}
  deprecatedTopology: {rack: a}
  hints: {forZones: [{name: north}], forNodes: [{name: tug-1}]}
ports:
- {name: http, port: 8080, protocol: TCP, appProtocol: http}
- {name: all}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: six}
addressType: IPv6
endpoints: [{addresses: ["fd00:1::5"]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: named}
addressType: FQDN
endpoints: [{addresses: [db.example.com]}]
