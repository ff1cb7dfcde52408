type: object
description: >-
  Long-running work that the server does with the rights of the user who asked for it. It goes on when that user
  disconnects or the server restarts, and is deleted an hour after it ends.
required: [spec]
properties:
  spec:
    type: object
    description: What to do. Only cancel can be changed.
    required: [action, target]
    properties:
      action:
        type: string
        description: Settle, Drain, Restart, Rollback, Replace, MigrateStorage or Undo.
      target:
        type: object
        description: The object to act on. MigrateStorage takes a CustomResourceDefinition, or any kind without a name.
        required: [apiVersion, kind]
        properties:
          apiVersion: {type: string, description: "Its group and version, such as apps/v1."}
          kind: {type: string, description: "Its kind, such as Deployment."}
          namespace: {type: string, description: "Its namespace, if its kind has them."}
          name: {type: string, description: Its name.}
          cluster: {type: string, description: "For Settle, Drain, Restart and Rollback: the member that has it. By default, it is this server's own."}
      clusterSelector:
        type: object
        description: >-
          For Settle, Drain, Restart and Rollback: act in the members whose Clusters have these labels when the operation is
          created. The label roadstead.dev/cluster is a member's name. Empty is every member.
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-map-type: atomic
        properties:
          matchLabels: {type: object, description: Labels that must all be there., additionalProperties: {type: string}}
          matchExpressions:
            type: array
            description: Requirements that must all hold.
            items:
              type: object
              required: [key, operator]
              properties:
                key: {type: string, description: The label.}
                operator: {type: string, description: "In, NotIn, Exists or DoesNotExist."}
                values: {type: array, items: {type: string}, description: "For In and NotIn: the values."}
      maxConcurrent:
        x-kubernetes-int-or-string: true
        description: "With clusterSelector: in how many clusters it acts at once, or a share such as 25%. 1 by default, and for Settle 100, which is the most."
      onFailure:
        type: string
        description: "With clusterSelector: after a failure in one cluster, Halt (the default) begins in no other, and Continue goes on."
      timeoutSeconds: {type: integer, format: int64, description: "When the operation fails unless it has ended: 600 by default, and a week at most."}
      cancel: {type: boolean, description: Stops the operation. What it has done stays done.}
      waitFor: {type: string, description: "For Settle: ready (the default), deleted or condition=TYPE."}
      force: {type: boolean, description: "For Drain: also evict pods that no controller will bring back."}
      deleteEmptyDirData: {type: boolean, description: "For Drain: also evict pods that have emptyDir volumes, whose data is lost."}
      gracePeriodSeconds: {type: integer, format: int64, description: "For Drain: how long each pod has to shut down, in place of its own period."}
      ignoreDaemonSets: {type: boolean, description: "For Drain: whether to go on and leave the pods of DaemonSets. True by default."}
      podSelector: {type: string, description: "For Drain: evict only the pods with these labels, such as app=web,tier!=cache."}
      disableEviction: {type: boolean, description: "For Drain: delete the pods instead of evicting them, whatever their disruption budgets say."}
      skipWaitForDeleteTimeoutSeconds:
        type: integer
        format: int64
        description: "For Drain: do not wait for a pod whose deletionTimestamp is older than this. 0 waits for all."
      toRevision: {type: integer, format: int64, description: "For Rollback: the revision to go back to. By default, the previous one."}
      toResourceVersion: {type: string, description: "For Undo: the state to put back, by a resourceVersion in the target's history. By default, the previous one."}
      object:
        type: object
        description: "For Replace: what to create once the target is gone. It is never shown to anyone, and is forgotten when the operation ends."
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-map-type: atomic
  status:
    type: object
    description: How far the operation is. Only the server writes it.
    properties:
      phase: {type: string, description: "Running, Succeeded, Failed or Cancelled."}
      reason: {type: string, description: "Why it ended, in one word, such as Superseded or DeadlineExceeded."}
      message: {type: string, description: "What it waits for, or how it ended."}
      progress:
        type: object
        description: How much of the work is done, for work that can be counted.
        properties:
          done: {type: integer, format: int64, description: "The pods, objects or clusters that are done."}
          total: {type: integer, format: int64, description: All of them.}
      clusters:
        type: array
        description: For an operation in members, how far it is in each.
        x-kubernetes-list-type: atomic
        items:
          type: object
          properties:
            name: {type: string, description: The name of the Cluster.}
            uid: {type: string, description: Its uid. A later Cluster of the same name is not acted in.}
            phase: {type: string, description: "Pending, Running, Succeeded, Failed, Cancelled or Skipped."}
            reason: {type: string, description: "Why it ended there, in one word."}
            message: {type: string, description: "What it waits for there, or how it ended."}
            progress:
              type: object
              description: How much of the work in this cluster is done.
              properties:
                done: {type: integer, format: int64, description: The pods or objects that are done.}
                total: {type: integer, format: int64, description: All of them.}
            checkpoint:
              type: object
              description: What the server needs to go on after a restart. Its fields are no interface.
              x-kubernetes-preserve-unknown-fields: true
      unrestored:
        type: array
        description: "For Undo: the first 1,000 objects that it could not bring back."
        items:
          type: object
          properties:
            resource: {type: string, description: "The resource with its group, such as deployments.apps."}
            namespace: {type: string, description: "The object's namespace, if it has one."}
            name: {type: string, description: "The object's name. Without one, the entry is about all of the resource."}
            message: {type: string, description: Why it is not back.}
      caveats:
        type: array
        description: "For Undo: the first 200 objects that are back but not as they were, or that it left out on purpose."
        items:
          type: object
          properties:
            resource: {type: string, description: "The resource with its group, such as deployments.apps."}
            namespace: {type: string, description: "The object's namespace, if it has one."}
            name: {type: string, description: "The object's name. Without one, the entry is about all of the resource."}
            message: {type: string, description: What differs.}
      completionTime: {type: string, format: date-time, description: When it ended.}
      conditions:
        type: array
        description: Complete once it has succeeded, and Failed once it has failed or was cancelled.
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type, status]
          properties:
            type: {type: string, description: Complete or Failed.}
            status: {type: string, description: Always True.}
            reason: {type: string, description: The same as status.reason.}
            message: {type: string, description: The same as status.message.}
            lastTransitionTime: {type: string, format: date-time, description: When the operation ended.}
      creator:
        type: object
        description: The user with whose rights it acts.
        properties:
          username: {type: string, description: Their name.}
          uid: {type: string, description: "Their uid, if they have one."}
          groups: {type: array, items: {type: string}, description: Their groups when they created the operation.}
          extra:
            type: object
            description: What else their authenticator knew.
            additionalProperties: {type: array, items: {type: string}}
      impersonator:
        type: object
        description: The caller who impersonated the creator, if one did. The audit event of each step names both.
        properties:
          username: {type: string, description: Their name.}
          uid: {type: string, description: "Their uid, if they have one."}
          groups: {type: array, items: {type: string}, description: Their groups when they created the operation.}
          extra:
            type: object
            description: What else their authenticator knew.
            additionalProperties: {type: array, items: {type: string}}
      checkpoint:
        type: object
        description: What the server needs to go on after a restart. Its fields are no interface.
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-map-type: atomic
