apiVersion: v1
kind: Pod
metadata:
  name: containers
  labels: {app: shop}
  annotations:
    controller.kubernetes.io/pod-deletion-cost: "-5"
spec:
  restartPolicy: OnFailure
  nodeName: node-1
  terminationGracePeriodSeconds: 20
  activeDeadlineSeconds: 600
  resourceClaims:
  - {name: card, resourceClaimName: shared-card}
  - {name: link, resourceClaimTemplateName: links}
  volumes:
  - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
  - {name: disk, persistentVolumeClaim: {claimName: data, readOnly: true}}
  initContainers:
  - name: setup
    image: registry.example/setup:1
    ports: [{containerPort: 81, hostPort: 8081}]
    resources: {requests: {cpu: 50m}}
    resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
  - name: proxy
    image: registry.example/proxy
    restartPolicy: Always
    startupProbe: {grpc: {port: 9000, service: health}}
    lifecycle: {preStop: {tcpSocket: {port: 9000}}, stopSignal: SIGTERM}
  containers:
  - name: app
    image: registry.example/app:2
    imagePullPolicy: Never
    command: [serve]
    terminationMessagePolicy: FallbackToLogsOnError
    ports:
    - {name: http, containerPort: 80, hostPort: 8080, hostIP: 192.0.2.1}
    - {name: dns, containerPort: 53, protocol: UDP}
    env:
    - {name: PLAIN, value: text}
    - {name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
    - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
    - {name: CPU, valueFrom: {resourceFieldRef: {containerName: app, resource: limits.cpu, divisor: 1m}}}
    - {name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode, optional: true}}}
    - {name: TOKEN, valueFrom: {secretKeyRef: {name: login, key: token}}}
    envFrom:
    - {prefix: APP_, configMapRef: {name: settings}}
    - {secretRef: {name: login}}
    resources:
      limits: {cpu: "1", memory: 1Gi, hugepages-2Mi: 4Mi, example.com/card: "1"}
      requests: {cpu: 250m, ephemeral-storage: 1G, example.com/card: "1"}
      claims: [{name: card, request: fast}, {name: link}]
    resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
    volumeMounts:
    - {name: scratch, mountPath: /a, subPath: a, mountPropagation: HostToContainer}
    - {name: scratch, mountPath: /b, subPathExpr: $(NODE), readOnly: true, recursiveReadOnly: Enabled}
    volumeDevices: [{name: disk, devicePath: /dev/data}]
    livenessProbe:
      httpGet: {path: /live, port: http, scheme: HTTPS, httpHeaders: [{name: X-Probe, value: live}]}
      initialDelaySeconds: 5
      successThreshold: 1
      terminationGracePeriodSeconds: 3
    readinessProbe: {exec: {command: [check]}, periodSeconds: 2, timeoutSeconds: 2, successThreshold: 2, failureThreshold: 5}
    startupProbe: {tcpSocket: {port: 80}}
    lifecycle:
      postStart: {httpGet: {port: 80}}
      preStop: {sleep: {seconds: 10}}
status:
  phase: Running
  observedGeneration: 1
  qosClass: Burstable
  nominatedNodeName: node-2
  hostIP: 192.0.2.1
  hostIPs: [{ip: 192.0.2.1}, {ip: "2001:db8::1"}]
  podIP: 10.1.0.5
  podIPs: [{ip: 10.1.0.5}, {ip: "2001:db8::5"}]
  conditions: [{type: Ready, status: "True", observedGeneration: 1}, {type: example.com/warm, status: "False"}]
  resourceClaimStatuses: [{name: link, resourceClaimName: link-1}]
  initContainerStatuses:
  - {name: setup, state: {terminated: {exitCode: 0}}, user: {linux: {uid: 1, gid: 1}}}
  containerStatuses:
  - name: app
    ready: true
    restartCount: 1
    state: {running: {}}
    stopSignal: SIGTERM
    allocatedResources: {cpu: 250m}
    allocatedResourcesStatus: [{name: example.com/card}]
    resources: {requests: {cpu: 250m}}
    user: {linux: {uid: 1000, gid: 1000, supplementalGroups: [5]}}
    volumeMounts: [{name: scratch, mountPath: /b, readOnly: true, recursiveReadOnly: Enabled}]
---
apiVersion: v1
kind: Pod
metadata:
  name: placement
  labels: {app: shop, version: v2, tenant: a}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}, limits: {memory: 1Gi, hugepages-2Mi: 2Mi}}}]
  resources: {limits: {cpu: "2", memory: 2Gi}, requests: {memory: 1Gi}}
  schedulerName: custom
  schedulingGates: [{name: example.com/quota}]
  readinessGates: [{conditionType: example.com/warm}]
  nodeSelector: {disk: ssd}
  serviceAccountName: shop
  imagePullSecrets: [{name: registry}]
  hostname: shop
  subdomain: web
  hostnameOverride: other
  hostAliases: [{ip: 192.0.2.7, hostnames: [db.example]}]
  dnsPolicy: None
  dnsConfig: {nameservers: [192.0.2.53], searches: [_svc.example.], options: [{name: ndots, value: "2"}]}
  tolerations:
  - {key: dedicated, operator: Equal, value: shop, effect: NoSchedule}
  - {operator: Exists, effect: NoExecute, tolerationSeconds: 60}
  topologySpreadConstraints:
  - maxSkew: 1
    minDomains: 2
    topologyKey: zone
    whenUnsatisfiable: DoNotSchedule
    nodeAffinityPolicy: Honor
    nodeTaintsPolicy: Ignore
    labelSelector: {matchLabels: {app: shop}}
    matchLabelKeys: [version]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions: [{key: zone, operator: In, values: [a]}, {key: cores, operator: Gt, values: ["4"]}]
          matchFields: [{key: metadata.name, operator: NotIn, values: [node-9]}]
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 10, preference: {matchExpressions: [{key: rack, operator: NotIn, values: [r1]}]}}
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: zone
        labelSelector: {matchExpressions: [{key: app, operator: In, values: [cache]}]}
        namespaces: [default]
        namespaceSelector: {matchLabels: {team: shop}}
        matchLabelKeys: [version]
        mismatchLabelKeys: [tenant]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 100, podAffinityTerm: {topologyKey: host, labelSelector: {}, matchLabelKeys: [app]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: linux
  annotations:
    seccomp.security.alpha.kubernetes.io/pod: localhost/profiles/app.json
    container.seccomp.security.alpha.kubernetes.io/app: runtime/default
    container.apparmor.security.beta.kubernetes.io/app: localhost/app
    container.apparmor.security.beta.kubernetes.io/tool: unconfined
spec:
  os: {name: linux}
  hostUsers: false
  hostNetwork: false
  hostPID: false
  hostIPC: false
  shareProcessNamespace: true
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    runAsNonRoot: true
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [5]
    supplementalGroupsPolicy: Strict
    seLinuxChangePolicy: Recursive
    seLinuxOptions: {level: "s0:c1"}
    seccompProfile: {type: Localhost, localhostProfile: profiles/app.json}
    appArmorProfile: {type: RuntimeDefault}
    sysctls: [{name: net.core.somaxconn, value: "1024"}, {name: kernel/shm_rmid_forced, value: "1"}]
  containers:
  - name: app
    image: app
    securityContext:
      runAsUser: 1
      runAsGroup: 1
      privileged: false
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      procMount: Unmasked
      capabilities: {add: [NET_ADMIN], drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
      appArmorProfile: {type: Localhost, localhostProfile: app}
  - {name: tool, image: tool}
---
apiVersion: v1
kind: Pod
metadata: {name: windows}
spec:
  os: {name: windows}
  hostNetwork: true
  securityContext:
    windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM', gmsaCredentialSpecName: shop, gmsaCredentialSpec: "{}"}
  containers:
  - name: app
    image: app
    ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81}]
    securityContext: {runAsNonRoot: false, windowsOptions: {hostProcess: true, runAsUserName: shop}}
  - {name: tool, image: tool}
---
apiVersion: v1
kind: Pod
metadata: {name: files}
spec:
  serviceAccountName: shop
  containers: [{name: app, image: app, volumeMounts: [{name: settings, mountPath: /etc/app}]}]
  volumes:
  - {name: settings, configMap: {name: settings, defaultMode: 256, items: [{key: a, path: dir/a, mode: 256}]}}
  - {name: login, secret: {secretName: login, defaultMode: 256, items: [{key: a, path: a}]}}
  - name: own
    downwardAPI:
      items:
      - {path: labels, mode: 256, fieldRef: {fieldPath: metadata.labels}}
      - {path: memory, resourceFieldRef: {containerName: app, resource: limits.memory, divisor: 1Mi}}
  - name: all
    projected:
      defaultMode: 256
      sources:
      - secret: {name: login, items: [{key: a, path: a}]}
      - configMap: {name: settings, items: [{key: b, path: b}]}
      - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
      - serviceAccountToken: {audience: vault, expirationSeconds: 600, path: token}
      - clusterTrustBundle: {name: roots, path: roots}
  - name: fresh
    ephemeral:
      volumeClaimTemplate:
        metadata: {labels: {app: shop}, annotations: {note: temporary}}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - {name: driver, csi: {driver: csi.example.com, nodePublishSecretRef: {name: login}, volumeAttributes: {size: small}}}
  - {name: node, hostPath: {path: /var/log, type: Directory}}
  - {name: unnamed}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: storage}
template:
  metadata: {labels: {app: shop}, annotations: {note: every old source}}
  spec:
    priorityClassName: high
    preemptionPolicy: Never
    runtimeClassName: sandbox
    overhead: {cpu: 10m, memory: 64Mi}
    serviceAccount: shop
    hostNetwork: true
    containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: "0.0005"}}}]
    volumes:
    - {name: aws, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
    - {name: azure-disk, azureDisk: {diskName: d, diskURI: /subscriptions/s/d, kind: Managed, cachingMode: None}}
    - {name: azure-file, azureFile: {secretName: login, shareName: share}}
    - {name: cephfs, cephfs: {monitors: ["192.0.2.1:6789"], secretRef: {name: login}}}
    - {name: cinder, cinder: {volumeID: vol-1, secretRef: {name: login}}}
    - {name: fc, fc: {targetWWNs: ["500a0982991b8dc5"], lun: 2}}
    - {name: flex, flexVolume: {driver: example/flex, options: {size: small}}}
    - {name: flocker, flocker: {datasetName: data}}
    - {name: gce, gcePersistentDisk: {pdName: disk, partition: 1}}
    - {name: git, gitRepo: {repository: "https://git.example/r", directory: src}}
    - {name: gluster, glusterfs: {endpoints: gluster, path: data}}
    - name: iscsi
      iscsi:
        targetPortal: "192.0.2.1:3260"
        iqn: "iqn.2001-04.com.example:disk"
        lun: 1
        initiatorName: eui.0123456789ABCDEF
        chapAuthSession: true
        secretRef: {name: login}
    - {name: nfs, nfs: {server: nfs.example, path: /export}}
    - {name: photon, photonPersistentDisk: {pdID: disk}}
    - {name: portworx, portworxVolume: {volumeID: vol-1}}
    - {name: quobyte, quobyte: {registry: "registry.example:7861", volume: data, tenant: shop}}
    - {name: rbd, rbd: {monitors: ["192.0.2.1:6789"], image: disk}}
    - {name: scaleio, scaleIO: {gateway: "https://gateway.example", system: s, volumeName: data, secretRef: {name: login}}}
    - {name: storageos, storageos: {volumeName: data, volumeNamespace: shop, secretRef: {name: login}}}
    - {name: vsphere, vsphereVolume: {volumePath: disk.vmdk}}
