apiVersion: networking.k8s.io/v1beta1
kind: IPAddress
metadata: {name: 192.0.2.7}
spec:
  parentRef: {group: example.com, resource: gateways, namespace: default, name: door}
---
apiVersion: networking.k8s.io/v1beta1
kind: ServiceCIDR
metadata: {name: more}
spec: {cidrs: [10.200.0.0/24]}
status:
  conditions: [{type: Ready, status: "True", reason: Up, message: "", lastTransitionTime: "2025-01-01T00:00:00Z"}]
---
apiVersion: storage.k8s.io/v1beta1
kind: VolumeAttributesClass
metadata: {name: fast}
driverName: disk.example.com
parameters: {iops: "5000"}
