object:
  apiVersion: v1
  kind: Pod
  metadata: {name: plain}
  spec:
    activeDeadlineSeconds: 50
    containers:
    - {name: app, image: app, resources: {requests: {cpu: 1, memory: 1Gi}}}
    restartPolicy: Never
    tolerations: [{key: a, operator: Exists}]
    volumes: [{name: data, emptyDir: {}}, {name: disk, persistentVolumeClaim: {claimName: a}}]
create:
- {metadata.name: a.b}
- {metadata.name: <a*64>}
- {spec.containers: null}
- {spec.containers.0.name: a.b}
- {spec.containers.0.image: " a"}
- {spec.containers.0.ports: [{containerPort: 1, name: "80"}, {containerPort: 2, name: -a--b}]}
- {spec.containers.0.ports: [{containerPort: 1, name: a}, {containerPort: 1}, {containerPort: 1, hostPort: 1}]}
- spec.containers.0.ports: [{containerPort: 1, hostIP: 10.0.0.1}, {containerPort: 1, hostPort: 1}]
- spec.containers.0.ports: [{containerPort: 1, hostPort: 1, hostIP: 10.0.0.1}, {containerPort: 1, hostPort: 1}]
- spec.containers.0.ports: [{containerPort: 1, name: a}]
  spec.initContainers: [{name: b, image: b, ports: [{containerPort: 2, name: a}]}]
- {spec.hostNetwork: true, spec.containers.0.ports: [{containerPort: 1, hostPort: 2}]}
- {spec.containers.0.env: [{name: a=b}, {name: a, valueFrom: {}}]}
- {spec.containers.0.env: [{name: a, value: b}, {name: a, value: c}]}
- spec.containers.0.env:
  - {name: a, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a b']"}}}
  - {name: b, valueFrom: {fieldRef: {fieldPath: "spec.nodeName['a']"}}}
  - {name: c, valueFrom: {fieldRef: {fieldPath: status.phase}}}
  - {name: d, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 3}}}
  - {name: e, valueFrom: {resourceFieldRef: {resource: limits.ephemeral-storage, divisor: 3}}}
  - {name: f, valueFrom: {resourceFieldRef: {resource: limits.hugepages-2Mi, divisor: 3}}}
  - {name: g, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 3}}}
- {spec.containers.0.envFrom: [{}]}
- {spec.containers.0.resources: {requests: {cpu: 2}, limits: {cpu: 1}}}
- {spec.containers.0.resources: {requests: {a.io/b: 2}, limits: {a.io/b: 1}}}
- {spec.containers.0.resources: {requests: {a.io/b: 500m}}}
- {spec.containers.0.resources: {limits: {hugepages-2Mi: 3Mi}}}
- {spec.containers.0.resources: {limits: {requests.a.io/b: 1}}}
- {spec.containers.0.resources: {limits: {pods: 1}}}
- {spec.containers.0.resources: {limits: {memory: 100m}}}
- {spec.containers.0.resources.claims: [{name: a}]}
- spec.containers.0.resources.claims: [{name: a}, {name: b, request: c}, {name: b, request: c}]
  spec.resourceClaims: [{name: b, resourceClaimName: b}]
- {spec.resources: {requests: {cpu: 500m}}}
- {spec.resources: {limits: {cpu: 1}}, spec.containers.0.resources: {limits: {cpu: 2}, requests: {cpu: 1}}}
- spec.resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}
  spec.containers.0.resources: {limits: {cpu: 1, hugepages-2Mi: 4Mi}}
- {spec.containers.0.resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}
- {spec.containers.0.volumeMounts: [{name: data, mountPath: /a, subPath: ../a, subPathExpr: /b}]}
- {spec.containers.0.volumeMounts: [{name: data, mountPath: /a, mountPropagation: Bidirectional}]}
- spec.containers.0.volumeMounts:
  - {name: data, mountPath: /a, recursiveReadOnly: Enabled, mountPropagation: HostToContainer}
- spec.containers.0.volumeMounts: [{name: data, mountPath: /a}]
  spec.containers.0.volumeDevices: [{name: data, devicePath: /a}, {name: disk, devicePath: /../b}]
- spec.containers.0.securityContext: {allowPrivilegeEscalation: false, privileged: true, capabilities: {add: [CAP_SYS_ADMIN]}}
- {spec.containers.0.securityContext: {procMount: Unmasked}}
- {spec.containers.0.securityContext.appArmorProfile: {type: Localhost, localhostProfile: " a"}}
- {spec.containers.0.securityContext.appArmorProfile: {type: Localhost, localhostProfile: ""}}
- {spec.containers.0.securityContext.appArmorProfile: {type: Localhost}}
- {spec.containers.0.securityContext.seccompProfile: {type: Localhost}}
- {spec.containers.0.lifecycle.preStop.sleep.seconds: 31}
- {spec.containers.0.livenessProbe.httpGet: {port: 0, httpHeaders: [{name: a b}]}}
- {spec.securityContext.sysctls: [{name: net.a}, {name: kernel.sem}], spec.hostNetwork: true, spec.hostIPC: true}
- {spec.securityContext.windowsOptions.hostProcess: true}
- spec.securityContext.windowsOptions.hostProcess: false
  spec.containers.0.securityContext.windowsOptions.hostProcess: true
  spec.initContainers: [{name: b, image: b}]
- {spec.securityContext.windowsOptions: {runAsUserName: 'a\b\c', gmsaCredentialSpec: <a*65537>}}
- {spec.securityContext.windowsOptions.runAsUserName: '<a*256>\<b*105>'}
- {spec.securityContext.windowsOptions.runAsUserName: '.a\..'}
- {spec.securityContext.windowsOptions.runAsUserName: 'a\'}
- {spec.securityContext.windowsOptions.runAsUserName: "a\t/"}
- {spec.os.name: windows, spec.hostPID: true, spec.securityContext: {runAsUser: 1, seLinuxOptions: {}}}
- {spec.os.name: linux, spec.containers.0.securityContext.windowsOptions: {}}
- {spec.hostUsers: false, spec.hostNetwork: true, spec.hostPID: true, spec.hostIPC: true}
- {spec.hostPID: true, spec.shareProcessNamespace: true}
- {spec.dnsPolicy: None}
- {spec.dnsConfig.searches: [A, <a*254>]}
- {spec.terminationGracePeriodSeconds: -1, spec.activeDeadlineSeconds: 0}
- {spec.containers.0.envFrom: [{configMapRef: {name: a}, secretRef: {name: A-}}]}
- {spec.volumes.0: {name: a, flexVolume: {driver: a, options: {k8s.io/a: b}}}}
- {spec.volumes.0: {name: a, azureDisk: {diskName: a, diskURI: a, kind: Managed}}}
- {spec.volumes.0: {name: a, secret: {secretName: a, items: [{key: a, path: a/b}, {key: b, path: a}]}}}
- spec.volumes.0:
    name: a
    projected: {sources: [{downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}, {serviceAccountToken: {path: a/b}}]}
  spec.serviceAccountName: a
- {spec.topologySpreadConstraints: [&spread {maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}, *spread]}
- {spec.containers.0.resources.claims: [{name: b, request: c}, {name: b}], spec.resourceClaims: [{name: b, resourceClaimName: b}]}
- {metadata.annotations: {scheduler.alpha.kubernetes.io/tolerations: "[{}]"}}
- {spec.securityContext.seLinuxChangePolicy: MountOption}
- {spec.dnsPolicy: None, spec.dnsConfig: {}}
- {spec.dnsConfig.searches: [<a*250>, <a*250>, <a*250>, <a*250>, <a*250>, <a*250>, <a*250>, <a*250>, <a*250>]}
- {spec.dnsConfig.nameservers: [010.0.0.1, "::ffff:10.0.0.1", "2001:DB8::1"]}
- {spec.hostAliases: [{ip: 10.0.0.1}, {ip: 10.0.0.1}], spec.imagePullSecrets: [{name: a}, {name: a}, {}]}
- {spec.terminationGracePeriodSeconds: -1, spec.serviceAccount: a}
- {spec.tolerations: [{value: a}, {key: a, operator: Exists, value: b, tolerationSeconds: 1}]}
- {spec.schedulingGates: [{name: a}], spec.nodeName: a}
- {spec.nodeSelector: {beta.kubernetes.io/os: linux}}
- {spec.nodeSelector: {node-role.kubernetes.io/master: ""}}
- spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution:
  - {weight: 1, preference: {matchExpressions: [{key: beta.kubernetes.io/arch, operator: In, values: [a b]}]}}
- spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
  - matchExpressions: [{key: a, operator: Gt}, {key: a, operator: In}, {key: a, operator: Exists, values: [a]}]
    matchFields: [{key: metadata.name, operator: In}]
- spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution:
  - {topologyKey: a, matchLabelKeys: [a], mismatchLabelKeys: [a], labelSelector: {}}
- {spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway, minDomains: 2}]}
- {spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]}
- {spec.volumes.0: {name: a, configMap: {name: a, items: [{key: a, path: ..a}, {key: a, path: ../a}]}}}
- {spec.volumes.0: {name: a, secret: {secretName: a, items: [{key: a, path: a}, {key: b, path: a/b}]}}}
- {spec.volumes.0: {name: a, configMap: {name: a, items: [{key: a, path: a}, {key: b, path: a}]}}}
- spec.volumes.0:
    name: a
    projected:
      sources:
      - configMap: {name: a, items: [{key: a, path: a}]}
      - secret: {name: b, items: [{key: a, path: a}]}
      - serviceAccountToken: {path: t, expirationSeconds: 5000000000}
- spec.volumes.0:
    name: a
    projected:
      sources: [{configMap: {name: a, items: [{key: a, path: a}]}}, {secret: {name: b, items: [{key: a, path: a/b}]}}, {}]
- {spec.volumes.0: {name: a, gitRepo: {repository: a}}}
- spec.volumes.0: &ephemeral
    name: a
    ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}}
  spec.volumes.1.persistentVolumeClaim.claimName: plain-a
- {spec.volumes.0: *ephemeral, metadata.name: <a*253>}
- {metadata.annotations: {kubernetes.io/config.mirror: a, controller.kubernetes.io/pod-deletion-cost: a}}
- {metadata.annotations: {scheduler.alpha.kubernetes.io/critical-pod: a, security.alpha.kubernetes.io/sysctls: a}}
- {metadata.annotations: {seccomp.security.alpha.kubernetes.io/pod: a}}
- {metadata.annotations: {seccomp.security.alpha.kubernetes.io/pod: localhost/../a}}
- {metadata.annotations: {container.seccomp.security.alpha.kubernetes.io/app: unconfined}}
- {metadata.annotations: {container.apparmor.security.beta.kubernetes.io/b: a}}
- {metadata.annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}
- metadata.annotations:
    container.apparmor.security.beta.kubernetes.io/app: unconfined
    seccomp.security.alpha.kubernetes.io/pod: localhost/a
  spec.securityContext.seccompProfile: {type: Localhost, localhostProfile: b}
  spec.containers.0.securityContext.appArmorProfile.type: RuntimeDefault
- metadata.annotations:
    container.apparmor.security.beta.kubernetes.io/app: localhost/a
    seccomp.security.alpha.kubernetes.io/pod: unconfined
  spec.securityContext.seccompProfile.type: RuntimeDefault
  spec.containers.0.securityContext.appArmorProfile: {type: Localhost, localhostProfile: b}
update:
- {spec.containers.0.command: [a]}
- {spec.activeDeadlineSeconds: 60}
- {spec.activeDeadlineSeconds: null}
- {spec.activeDeadlineSeconds: -1}
- {spec.tolerations: null}
- {spec.containers.0.name: other}
- {spec.terminationGracePeriodSeconds: 1}
- {spec.schedulingGates: [{name: a}]}
- {metadata.annotations: {kubernetes.io/config.mirror: a, container.apparmor.security.beta.kubernetes.io/app: unconfined}}
resize:
- {spec.containers.0.resources: {limits: {cpu: 1, memory: 1Gi}}}
- {spec.containers.0.resources.requests: {cpu: 1}}
- {spec.containers.0.resources.requests.ephemeral-storage: 1}
- {spec.containers.0.name: other}
ephemeralcontainers:
- {spec.ephemeralContainers: [{name: app, image: a, targetContainerName: b, ports: [{containerPort: 1}]}]}
status:
- {status.podIPs: [{ip: 10.0.0.1}, {ip: 10.0.0.2}]}
- {status.hostIP: 10.0.0.1, status.hostIPs: [{ip: 10.0.0.1}, {ip: 10.0.0.2}]}
- {status.qosClass: BestEffort}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: gated, annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}
  spec:
    containers: [{name: app, image: app}]
    schedulingGates: [{name: a}]
    nodeSelector: {a: b}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]
update:
- {spec.nodeSelector: {a: c}}
- {spec.affinity: null}
- {spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchExpressions.0.key: b}
- {metadata.annotations: null}
