# Runs `roadstead agent` inside a member. docs/agent.md has the steps, and says how to build the image.
apiVersion: v1
kind: Namespace
metadata:
  name: roadstead-agent
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: roadstead-agent, namespace: roadstead-agent}
---
# What a member with `identity: Caller` needs. For `Shared`, put in what the hub is to show and do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: roadstead-agent}
rules:
- {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [users, groups], verbs: [impersonate]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: roadstead-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: roadstead-agent}
subjects:
- {kind: ServiceAccount, name: roadstead-agent, namespace: roadstead-agent}
---
# The agent writes its renewed credential to the Secret that it is mounted from.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: roadstead-agent, namespace: roadstead-agent}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [hub], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: roadstead-agent, namespace: roadstead-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: roadstead-agent}
subjects:
- {kind: ServiceAccount, name: roadstead-agent, namespace: roadstead-agent}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: roadstead-agent, namespace: roadstead-agent}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: roadstead-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: roadstead-agent}
    spec:
      serviceAccountName: roadstead-agent
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: agent
        # A name that no registry has, so that nobody else's image can run with these rights. Put in your own.
        image: registry.invalid/roadstead
        command: [roadstead, agent, --hub=/etc/hub/kubeconfig, --hub-secret=roadstead-agent/hub]
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: hub, mountPath: /etc/hub, readOnly: true}
      volumes:
      - name: hub
        secret: {secretName: hub, defaultMode: 288}   # 0440
