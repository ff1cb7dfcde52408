object:
  apiVersion: v1
  kind: Pod
  metadata: {name: plain}
  spec:
    containers: [{name: app, image: app}]
    initContainers: [{name: init, image: init}]
    restartPolicy: Never
    volumes: [{name: data, emptyDir: {}}, {name: config, configMap: {name: a}}]
create:
- {spec.volumes.0: {name: v, image: {}}}
- {spec.volumes.0: {name: v, image: {reference: "a:1"}}}
- {spec.volumes.0: {name: v, image: {reference: " a", pullPolicy: Sometimes}}}
- {spec.volumes.0: {name: v, image: {reference: a}, emptyDir: {}}}
- spec.volumes.0: {name: v, image: {reference: a}}
  spec.containers.0.volumeMounts: [{name: v, mountPath: /a, subPath: a}, {name: v, mountPath: /b, subPathExpr: a}]
- {spec.hostnameOverride: ""}
- {spec.hostnameOverride: A_b}
- {spec.hostnameOverride: <a*64>}
- {spec.hostnameOverride: <a*65>}
- {spec.hostnameOverride: a.b, spec.hostNetwork: true, spec.setHostnameAsFQDN: true}
- {spec.hostnameOverride: a.b, spec.setHostnameAsFQDN: false}
- {spec.containers.0.restartPolicy: ""}
- {spec.containers.0.restartPolicy: Sometimes}
- {spec.initContainers.0.restartPolicy: Sometimes}
- {spec.initContainers.0.restartPolicy: OnFailure}
- {spec.initContainers.0.restartPolicy: OnFailure, spec.initContainers.0.livenessProbe: {exec: {command: [a]}}}
- {spec.initContainers.0.restartPolicy: Never, spec.initContainers.0.lifecycle: {stopSignal: SIGINT}}
- {spec.containers.0.restartPolicyRules: [{}]}
- {spec.initContainers.0.restartPolicyRules: [{action: Restart, exitCodes: {operator: In}}]}
- spec.initContainers.0.restartPolicy: Always
  spec.initContainers.0.restartPolicyRules: [{action: Restart, exitCodes: {operator: In}}, {}]
- spec.containers.0.restartPolicy: Always
  spec.containers.0.restartPolicyRules:
  - {action: RestartAllContainers, exitCodes: {}}
  - {action: Restart, exitCodes: {operator: NotIn, values: [-1, 1, 1, 300]}}
- spec.containers.0.restartPolicy: Never
  spec.containers.0.restartPolicyRules:
    [&rule {action: Restart, exitCodes: {operator: In}}, *rule, *rule, *rule, *rule, *rule, *rule, *rule, *rule, *rule,
     *rule, *rule, *rule, *rule, *rule, *rule, *rule, *rule, *rule, *rule, *rule]
- spec.containers.0.restartPolicy: OnFailure
  spec.containers.0.resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]
- {spec.containers.0.env: [{name: a, valueFrom: {}}]}
- {spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {}}}]}
- {spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {volumeName: A_, path: ../a, key: a=b}}}]}
- {spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {volumeName: data, path: /a, key: <a*300>}}}]}
- {spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {volumeName: data, path: ..a, key: a}}}]}
- {spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {volumeName: config, path: a, key: a}}}]}
- {spec.initContainers.0.env: [{name: a, value: b, valueFrom: {fileKeyRef: {volumeName: none, path: a, key: a}}}]}
- spec.volumes.0.emptyDir.sizeLimit: -1
  spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {volumeName: data, path: a, key: a}}}]
- spec.volumes.1: {name: data, configMap: {name: a}}
  spec.containers.0.env: [{name: a, valueFrom: {fileKeyRef: {volumeName: data, path: a, key: a}}}]
- {spec.dnsConfig: {nameservers: [010.0.0.1, "::ffff:10.0.0.1", "2001:DB8::1", a]}}
- {spec.hostAliases: [{ip: 010.0.0.1}, {ip: "::ffff:010.0.0.1"}, {ip: "2001:db8::00001"}]}
- {spec.hostAliases: [{ip: "2001:DB8::1"}]}
ephemeralcontainers:
- {spec.ephemeralContainers: [{name: e, image: e, restartPolicy: Always}]}
- {spec.ephemeralContainers: [{name: e, image: e, restartPolicyRules: [{}]}]}
- spec.ephemeralContainers:
  - {name: e, image: e, env: [{name: a, valueFrom: {fileKeyRef: {volumeName: none, path: a, key: a}}}]}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: projecting}
  spec:
    containers: [{name: app, image: app}]
    volumes:
    - name: tls
      projected:
        sources:
        - clusterTrustBundle: &bundle {name: a, path: ca.pem}
        - podCertificate: &certificate {signerName: example.com/a, keyType: ED25519, credentialBundlePath: tls.pem}
create:
- {spec.volumes.0.projected.sources.0.clusterTrustBundle: {}}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle: {name: a, signerName: example.com/a, path: /a}}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle: {name: "", labelSelector: {}, path: ..a}}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle.name: A_}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle.name: "example.com:a:b"}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle.name: "A_:b"}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle.name: "example.com:a:"}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle: {signerName: "", path: a}}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle: {signerName: a, path: a}}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle: {signerName: a/B_, labelSelector: {matchLabels: {a b: c}}, path: a}}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle: {signerName: example.com/a, path: a}}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle.path: tls.pem}
- {spec.volumes.0.projected.sources.0.clusterTrustBundle.path: tls.pem/a}
- {spec.volumes.0.projected.sources: [{clusterTrustBundle: *bundle}, {clusterTrustBundle: *bundle}]}
- {spec.volumes.0.projected.sources: [{clusterTrustBundle: {name: a}}, {clusterTrustBundle: {name: a}}]}
- spec.volumes.0.projected.sources:
  - clusterTrustBundle: {signerName: example.com/a, path: a}
  - secret: {name: b, items: [{key: a, path: a/b}]}
- {spec.volumes.0.projected.sources.0.podCertificate: *certificate}
- {spec.volumes.0.projected.sources.1.podCertificate: {}}
- {spec.volumes.0.projected.sources.1.podCertificate.signerName: a}
- {spec.volumes.0.projected.sources.1.podCertificate.keyType: DSA}
- {spec.volumes.0.projected.sources.1.podCertificate.maxExpirationSeconds: 3599}
- {spec.volumes.0.projected.sources.1.podCertificate.maxExpirationSeconds: 7862400}
- {spec.volumes.0.projected.sources.1.podCertificate.maxExpirationSeconds: 7862401}
- spec.volumes.0.projected.sources.1.podCertificate.maxExpirationSeconds: 86401
  spec.volumes.0.projected.sources.1.podCertificate.signerName: kubernetes.io/a
- spec.volumes.0.projected.sources.1.podCertificate.maxExpirationSeconds: 86401
  spec.volumes.0.projected.sources.1.podCertificate.signerName: b.kubernetes.io/a
- {spec.volumes.0.projected.sources.1.podCertificate.keyPath: tls.pem}
- {spec.volumes.0.projected.sources.1.podCertificate.keyPath: tls.pem/a}
- {spec.volumes.0.projected.sources.1.podCertificate.certificateChainPath: ca.pem/a}
- spec.volumes.0.projected.sources.1.podCertificate:
    {signerName: example.com/a, keyType: RSA3072, credentialBundlePath: /a, keyPath: ../a, certificateChainPath: ..a}
- {spec.volumes.0.projected.sources.1.podCertificate: {signerName: example.com/a, keyType: RSA4096, keyPath: a}}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: reporting}
  spec:
    containers:
    - {name: app, image: app, resources: {limits: {example.com/card: 1}, claims: [{name: gpu}, {name: net, request: a}]}}
    - {name: bare, image: app}
    initContainers: [{name: init, image: init}]
    resourceClaims: [{name: gpu, resourceClaimName: a}, {name: net, resourceClaimName: b}]
  status:
    containerStatuses: [{name: app}, {name: bare}]
    initContainerStatuses: [{name: init}]
status:
- status.containerStatuses.0.allocatedResourcesStatus:
  - {name: example.com/card, resources: [{resourceID: a, health: Healthy}, {resourceID: a, health: Ill}, {}]}
- status.containerStatuses.0.allocatedResourcesStatus:
    [{name: "claim:gpu"}, {name: "claim:net/a"}, {name: "claim:net"}, {name: "claim:gpu/a"}, {name: cpu}, {}]
- {status.containerStatuses.1.allocatedResourcesStatus: [{name: cpu}]}
- {status.initContainerStatuses.0.allocatedResourcesStatus: [{name: cpu}]}
- {status.ephemeralContainerStatuses: [{name: e, allocatedResourcesStatus: [{name: cpu, resources: [{}]}]}]}
- {status.containerStatuses.0: {name: none, allocatedResourcesStatus: [{name: cpu, resources: [{health: Ill}]}]}}
- {status.extendedResourceClaimStatus: {}}
- {status.extendedResourceClaimStatus: {resourceClaimName: A_, requestMappings: [{}]}}
- status.extendedResourceClaimStatus:
    resourceClaimName: a
    requestMappings:
    - {containerName: app, resourceName: example.com/card, requestName: a}
    - {containerName: app, resourceName: example.com/card, requestName: A_}
    - {containerName: app, resourceName: example.com/none, requestName: a}
    - {containerName: init, resourceName: cpu, requestName: b}
    - {containerName: none, resourceName: example.com/card, requestName: c}
- {status.podIPs: [{ip: 010.0.0.1}]}
- {status.podIPs: [{ip: 010.0.0.1}, {ip: "2001:db8::1"}]}
- {status.podIPs: [{ip: 010.0.0.1}, {ip: 10.0.0.2}]}
- {status.hostIP: "::ffff:10.0.0.1", status.hostIPs: [{ip: "::ffff:10.0.0.1"}]}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: ended}
  spec:
    restartPolicy: Never
    containers:
    - {name: a, image: a, restartPolicy: Always}
    - {name: b, image: a, restartPolicy: OnFailure}
    - {name: c, image: a, restartPolicy: Never, restartPolicyRules: &rules [{action: Restart, exitCodes: {operator: In, values: [42]}}]}
    - {name: d, image: a, restartPolicy: Never, restartPolicyRules: *rules}
    - {name: e, image: a}
    initContainers:
    - {name: f, image: a, restartPolicy: OnFailure}
    - {name: g, image: a, restartPolicy: Never, restartPolicyRules: *rules}
    - {name: h, image: a}
  status:
    containerStatuses:
    - {name: a, state: &done {terminated: {exitCode: 0}}}
    - {name: b, state: *done}
    - {name: c, state: &failed {terminated: {exitCode: 42}}}
    - {name: d, state: {terminated: {exitCode: 1}}}
    - {name: e, state: *failed}
    initContainerStatuses: [{name: f, state: *failed}, {name: g, state: *failed}, {name: h, state: *failed}]
status:
- {status.containerStatuses: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}]}
- {status.initContainerStatuses: [{name: f}, {name: g}, {name: h}]}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: lasting}
  spec:
    containers: [{name: a, image: a, restartPolicy: Never}, {name: b, image: a}]
    initContainers: [{name: c, image: a, restartPolicy: Never}, {name: d, image: a}]
  status:
    containerStatuses: [{name: a, state: &done {terminated: {exitCode: 0}}}, {name: b, state: *done}, {name: x, state: *done}]
    initContainerStatuses: [{name: c, state: *done}, {name: d, state: *done}, {name: x, state: *done}]
status:
- {status.containerStatuses: [{name: a}, {name: b}, {name: x}]}
- {status.initContainerStatuses: [{name: c}, {name: d}, {name: x}]}
---
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: bound}
  spec: {nodeName: a, containers: [{name: a, image: a}]}
status:
- {status.nominatedNodeName: b}
