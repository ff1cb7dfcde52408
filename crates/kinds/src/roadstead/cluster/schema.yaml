type: object
description: >-
  A member of the fleet. It is reached at /clusters/NAME, and its objects are part of /fleet. Cluster selectors match its
  labels. Deleting it changes nothing in the member.
required: [spec]
properties:
  spec:
    type: object
    description: How to reach the member, and as whom. It has one of kubeconfigSecret, agent and virtualCluster.
    properties:
      agent:
        type: object
        description: The member is reached through the tunnel that its agent opens to the hub.
        properties:
          credentialHash:
            type: string
            description: >-
              The hash of the agent's credential, as roadstead join --agent writes it. Changing or removing it revokes the
              credential, and ends the tunnel.
          credentialLifetimeSeconds:
            type: integer
            format: int64
            description: How long the credential is good for after its last renewal. The default is 90 days.
      kubeconfigSecret:
        type: object
        description: The Secret whose key kubeconfig leads to the member. Changes to it take effect at once.
        required: [namespace, name]
        properties:
          namespace: {type: string, description: Its namespace.}
          name: {type: string, description: Its name.}
      virtualCluster:
        type: object
        description: The VirtualCluster of this hub that is the member.
        required: [namespace, name]
        properties:
          namespace: {type: string, description: Its namespace.}
          name: {type: string, description: Its name.}
      identity:
        type: string
        description: >-
          Caller (the default) impersonates each caller, so that the member decides what they may do. Shared uses the
          credential as it is, and the hub's RBAC decides.
      paused: {type: boolean, description: Stops propagation's writes to the member. Callers still reach it.}
      unschedulable: {type: boolean, description: No policy is newly placed on the member. Those that are there stay.}
      drain:
        type: boolean
        description: Policies leave the member if they can move. It needs unschedulable, and is cleared when that is.
  status:
    type: object
    description: What the hub has found out.
    properties:
      id:
        type: string
        description: "What tells the member from others: the uid of its VirtualCluster or its kube-system namespace, or else its first URL. It never changes."
      kubeSystemUID: {type: string, description: "If the id is a URL, the uid of kube-system, once a credential has read it."}
      version: {type: string, description: Its version of Kubernetes.}
      lastContactTime: {type: string, format: date-time, description: "When it last answered, to within a minute."}
      pausedBecause: {type: string, description: "Why the hub has paused the member by itself, until it is resumed."}
      reviewedUntil:
        type: string
        description: >-
          Copies on the member that are newer than the hub's own state do not pause it again if they were written before this
          time. Resuming the member moves it on.
      observedGeneration: {type: integer, format: int64, description: The generation that this status describes.}
      conditions:
        type: array
        description: Ready says whether the member answers.
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type, status]
          properties:
            type: {type: string, description: Ready.}
            status: {type: string, description: True or False.}
            reason: {type: string, description: "Reachable, Unreachable, BadKubeconfig, Unauthorized, WrongCluster or Duplicate."}
            message: {type: string, description: The cause in words.}
            lastTransitionTime: {type: string, format: date-time, description: When the status last changed.}
