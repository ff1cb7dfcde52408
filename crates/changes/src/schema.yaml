type: object
description: >-
  Many objects to apply and delete in one commit, or not at all. Each is authorized, admitted and audited as the caller's
  own write. The request is answered, and not stored.
required: [spec]
properties:
  spec:
    type: object
    description: What to change. It is left out of the answer.
    properties:
      apply:
        type: array
        description: Whole objects in any order, for server-side apply. A resourceVersion in one is a precondition.
        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
      delete:
        type: array
        description: The objects to delete. Each must exist.
        items:
          type: object
          required: [apiVersion, kind, name]
          properties:
            apiVersion: {type: string, description: "Its group and version, such as apps/v1."}
            kind: {type: string, description: "Its kind, such as Deployment."}
            namespace: {type: string, description: "Its namespace, if its kind has them."}
            name: {type: string, description: Its name.}
            uid: {type: string, description: The uid that it must have.}
            resourceVersion: {type: string, description: The version that it must have.}
            propagationPolicy: {type: string, description: "What becomes of its dependents: Background (the default), Foreground or Orphan."}
      namespace: {type: string, description: "The namespace of the objects that need one and name none. By default, that of the set."}
      set:
        type: object
        description: The ApplySet whose members the applied objects are. Its other members are deleted.
        required: [name]
        properties:
          namespace: {type: string, description: "The namespace of its parent. By default, spec.namespace."}
          name: {type: string, description: "The name of its parent, which is a Secret."}
          pruneData: {type: boolean, description: The same as spec.pruneData.}
      pruneData: {type: boolean, description: "Lets a set or a revert delete a Namespace, a CustomResourceDefinition, a claim, a volume or a VirtualCluster."}
      includeObjects: {type: boolean, description: "Adds the object before and after to each change, where the caller may get it."}
      revertible: {type: boolean, description: "Refuses the request if its revert would be refused. It implies includeObjects."}
      follow:
        type: object
        description: Stores an Operation that follows every object until it has settled.
        properties:
          timeoutSeconds: {type: integer, format: int64, description: "When the Operation fails unless it has ended: 600 by default."}
      revert:
        type: array
        description: The changes and the parent from the answer to an earlier request with includeObjects, to be taken back.
        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
  status:
    type: object
    description: What was changed, or in a dry run would be.
    properties:
      resourceVersion: {type: string, description: "The version of the commit, if there was one."}
      operation: {type: string, description: "The name of the Operation that follows the objects, if one does."}
      changes:
        type: array
        description: "One for each object: those applied, those deleted, and those pruned."
        items: &change
          type: object
          description: What becomes of one object.
          properties:
            action: {type: string, description: "Create, Update, Delete or None."}
            target:
              type: object
              description: The object.
              properties:
                apiVersion: {type: string, description: Its group and version.}
                kind: {type: string, description: Its kind.}
                namespace: {type: string, description: "Its namespace, if its kind has them."}
                name: {type: string, description: Its name.}
            uid: {type: string, description: Its uid.}
            pruned: {type: boolean, description: Whether it is deleted for having left the set.}
            withData: {type: boolean, description: Whether its deletion takes data with it that no manifest brings back.}
            before: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The object before the change.}
            after: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The object after the change.}
            withheld: {type: boolean, description: "Whether before and after are left out, as the caller may not get the object."}
      parent: *change
