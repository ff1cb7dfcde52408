apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader}
spec:
  holderIdentity: web-0
  leaseDurationSeconds: 15
  leaseTransitions: 2
  acquireTime: "2025-01-01T00:00:00.000000Z"
  renewTime: "2025-01-01T00:00:10.500000Z"
  strategy: OldestEmulationVersion
  preferredHolder: web-1
