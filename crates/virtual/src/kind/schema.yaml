type: object
description: >-
  A whole cluster within this one, served at /virtual/NAMESPACE/NAME. It has its own namespaces, CRDs, RBAC, service
  accounts, controllers and simulated nodes. Deleting it deletes all of that.
properties:
  spec:
    type: object
    description: What it starts from, and what it runs.
    properties:
      from:
        type: object
        description: What it starts from. Without this it is empty. It cannot be changed.
        properties:
          virtualCluster: {type: string, description: A virtual cluster in the same namespace to fork.}
          cluster: {type: string, description: A member of the fleet to import.}
          upload: {type: boolean, description: "Waits for its creator to send an import, as `roadstead virtual create --import` does."}
      ephemeral:
        type: boolean
        description: Keeps its contents in memory only, so that a restart of the server deletes it. It cannot be changed.
      emulatedVersion:
        type: string
        description: Its release of Kubernetes, such as "1.36". By default the origin's, or else the host's. It cannot be changed.
      simulatedNodes: {type: integer, format: int32, description: "How many simulated nodes it has: by default the origin's, or else none."}
      controllers: {type: string, description: "Which controllers run, as in --controllers: by default the origin's, or else all."}
      storageQuota:
        x-kubernetes-int-or-string: true
        description: "How much its objects may take: by default the origin's, or else 1Gi. They count against the host's quota too."
      ttlSecondsAfterLastUse: {type: integer, format: int64, description: Deletes it once it has had no request for this long.}
  status:
    type: object
    description: What the server reports. It follows the cluster by a few seconds.
    properties:
      creator: {type: string, description: The user who made it.}
      objects: {type: integer, format: int64, description: How many objects it has.}
      storedBytes: {type: integer, format: int64, description: "What they take of its quota, whether or not it shares them."}
      lastUsedTime: {type: string, format: date-time, description: "If it has a time to live: about when it last had a request."}
      importNotes:
        type: array
        description: "For an import: what could not be read, and how else it differs from its origin."
        items: {type: string}
      conditions:
        type: array
        description: Ready says whether it answers.
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type, status]
          properties:
            type: {type: string, description: Ready.}
            status: {type: string, description: True or False.}
            reason: {type: string, description: "Created, Forked, Imported, Importing or ImportFailed."}
            message: {type: string, description: The cause in words.}
            lastTransitionTime: {type: string, format: date-time, description: When the status last changed.}
