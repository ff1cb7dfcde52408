apiVersion: v1
kind: Namespace
metadata: {name: harbour}
spec:
  finalizers: [example.com/moorings, kubernetes]
status:
  phase: Active
  conditions:
  - {type: NamespaceContentRemaining, status: "False", reason: Empty, message: nothing is left, lastTransitionTime: "2025-03-01T10:00:00Z"}
---
apiVersion: v1
kind: Secret
metadata: {name: plain}
immutable: true
data: {anchor: Y2hhaW4=, rope: aGVtcA==}
stringData: {rope: nylon, flag: blue}
---
apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths": {}}'}
---
apiVersion: v1
kind: Secret
metadata: {name: certificate}
type: kubernetes.io/tls
stringData: {tls.crt: certificate, tls.key: key}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
type: kubernetes.io/basic-auth
stringData: {username: pilot}
---
apiVersion: v1
kind: Secret
metadata: {name: shell}
type: kubernetes.io/ssh-auth
stringData: {ssh-privatekey: key}
---
apiVersion: v1
kind: Secret
metadata:
  name: token
  annotations: {kubernetes.io/service-account.name: pilot}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: pilot}
automountServiceAccountToken: false
secrets: [{name: token, namespace: elsewhere, kind: Secret}]
imagePullSecrets: [{name: registry}]
---
apiVersion: v1
kind: Node
metadata:
  name: tug-1
  labels: {node-role.kubernetes.io/worker: "", kubernetes.io/role: edge}
spec:
  podCIDR: 10.244.1.0/24
  podCIDRs: [10.244.1.0/24, "fd00:1::/64"]
  providerID: example://tug-1
  externalID: tug-1
  unschedulable: true
  configSource: {configMap: {namespace: kube-system, name: kubelet, kubeletConfigKey: config}}
  taints:
  - {key: example.com/tide, value: low, effect: NoExecute, timeAdded: "2025-03-01T10:00:00Z"}
status:
  capacity: {cpu: "4.0001", memory: 8Gi, pods: 110, example.com/winch: 2}
  allocatable: {cpu: 3500m, pods: 100}
  phase: Running
  addresses: [{type: InternalIP, address: 192.0.2.10}, {type: Hostname, address: tug-1}]
  conditions: [{type: Ready, status: "True", reason: KubeletReady, lastHeartbeatTime: "2025-03-01T10:00:00Z"}]
  daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
  nodeInfo: {kubeletVersion: v1.34.0, osImage: Example OS, kernelVersion: 6.1.0, swap: {capacity: 1024}}
  images: [{names: [example.com/app:1], sizeBytes: 1000}]
  volumesInUse: [example.com/disk^1]
  volumesAttached: [{name: example.com/disk^1, devicePath: /dev/sdb}]
  runtimeHandlers: [{name: runc, features: {recursiveReadOnlyMounts: true, userNamespaces: true}}]
  features: {supplementalGroupsPolicy: true}
  config: {error: none}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
  - type: Container
    max: {cpu: 4, memory: 4Gi, example.com/winch: 2}
    min: {cpu: 100m, ephemeral-storage: 1Mi}
    default: {cpu: 1}
    defaultRequest: {cpu: 500m, example.com/winch: 2}
    maxLimitRequestRatio: {cpu: 10}
  - type: Pod
    max: {cpu: 8}
  - type: PersistentVolumeClaim
    min: {storage: 1Gi}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: pods}
spec:
  hard: {pods: 10, requests.cpu: 4, limits.cpu: 8, count/jobs.batch: 3}
  scopes: [NotTerminating, NotBestEffort]
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [urgent]}
    - {scopeName: CrossNamespacePodAffinity, operator: Exists}
status:
  hard: {pods: 10, limits.cpu: 8}
  used: {pods: 2}
---
apiVersion: v1
kind: Event
metadata: {name: counted}
involvedObject: {kind: Node, name: tug-1, fieldPath: spec}
reason: Moored
message: " made fast "
type: Normal
count: 3
source: {component: kubelet, host: tug-1}
firstTimestamp: "2025-03-01T10:00:00Z"
lastTimestamp: "2025-03-01T11:00:00Z"
---
apiVersion: v1
kind: Event
metadata: {name: timed}
involvedObject: {kind: Pod, name: web, namespace: harbour}
eventTime: "2025-03-01T10:00:00.000001Z"
series: {count: 2, lastObservedTime: "2025-03-01T11:00:00.000000Z"}
reason: Moored
action: Moor
reportingComponent: example.com/pilot
reportingInstance: pilot-1
