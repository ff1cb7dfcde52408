type: object
description: >-
  Asks what applying some objects to this server would change on the members of its fleet. Nothing is stored or changed, and
  everything is read and tried with the caller's rights.
required: [spec]
properties:
  spec:
    type: object
    description: What would be applied.
    properties:
      objects:
        type: array
        description: Policies and other objects, as in a manifest.
        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
      deleted:
        type: array
        description: Objects that would be deleted from this server, such as those that a set prunes.
        items:
          type: object
          required: [apiVersion, kind, name]
          properties:
            apiVersion: {type: string, description: Its group and version.}
            kind: {type: string, description: Its kind.}
            namespace: {type: string, description: "Its namespace, if its kind has them."}
            name: {type: string, description: Its name.}
      fieldManager: {type: string, description: "Who would apply the objects. By default, kubectl."}
      namespace: {type: string, description: "The namespace of the objects that name none. By default, default."}
      all: {type: boolean, description: "Whether to cover every copy, and not only those that the objects bear on."}
      clusters: {type: string, description: "A label selector, such as env=prod, for the clusters to cover. By default, all."}
      onlyTouched:
        type: boolean
        description: Whether to leave out the clusters on which the change alters no copy, unless it alters none at all.
      includeManifests: {type: boolean, description: "Whether each Create and Change has its manifest, for a rehearsal."}
  status:
    type: object
    description: The answer.
    properties:
      hasBrokenPolicy: {type: boolean, description: "Whether an applied policy could not be followed, for a cause that is among the notes."}
      notes: {type: array, items: {type: string}, description: "What else there is to know, such as objects that no policy selects."}
      clusters:
        type: array
        description: The clusters that are concerned.
        items:
          type: object
          properties:
            name: {type: string, description: The name of its Cluster.}
            changes:
              type: array
              description: One entry for each copy.
              items:
                type: object
                properties:
                  action: {type: string, description: "Create, Change, Delete, Keep, Orphan, Hold, Conflict or Fail."}
                  apiVersion: {type: string, description: The copy's group and version.}
                  kind: {type: string, description: Its kind.}
                  namespace: {type: string, description: "Its namespace, if its kind has them."}
                  name: {type: string, description: Its name.}
                  message: {type: string, description: "For Orphan, Hold, Conflict and Fail: why the cluster would be left as it is."}
                  before:
                    type: object
                    description: "For Change and Delete: the copy as it is. A Secret's values are masked."
                    x-kubernetes-preserve-unknown-fields: true
                  manifest:
                    type: object
                    description: "With includeManifests: what the hub would apply. A Secret's values are placeholders."
                    x-kubernetes-preserve-unknown-fields: true
                  newNamespace:
                    type: object
                    description: "With includeManifests: the Namespace that the hub would create for the copy."
                    x-kubernetes-preserve-unknown-fields: true
                  after:
                    type: object
                    description: "For Create and Change: the copy as it would be."
                    x-kubernetes-preserve-unknown-fields: true
