apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: reported}
regarding: {apiVersion: v1, kind: Pod, name: web, namespace: harbour, fieldPath: "spec.containers{app}"}
related: {kind: Node, name: tug-1}
eventTime: "2025-03-01T10:00:00.000001Z"
series: {count: 2, lastObservedTime: "2025-03-01T11:00:00.000000Z"}
type: Warning
reason: Adrift
action: Moor
note: the line parted
reportingController: example.com/pilot
reportingInstance: pilot-1
