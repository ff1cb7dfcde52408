type: object
description: >-
  Keeps objects of this server in step on members of its fleet. A Propagation selects in its own namespace, and a
  ClusterPropagation selects objects that have none. Copies are written with the rights of the user who last changed the spec.
required: [spec]
properties:
  spec:
    type: object
    description: Which objects go where, and how each cluster's copy differs.
    required: [resources]
    properties:
      resources:
        type: array
        description: The objects to copy. One that several policies select follows the oldest.
        items:
          type: object
          description: It has apiVersion and kind, or else helmRelease.
          properties:
            helmRelease:
              type: string
              description: >-
                All that the Helm release of this name has in the policy's namespace, hooks included. In a ClusterPropagation,
                all that it has without a namespace.
            releaseNamespace: {type: string, description: "Where helmRelease is installed. By default, in the policy's namespace."}
            apiVersion: {type: string, description: "The group and the version in which copies are written, such as apps/v1."}
            kind: {type: string, description: "Such as Deployment. With neither name nor labelSelector, all objects of it."}
            name: {type: string, description: Only the object of this name. Roles and their bindings must be named.}
            alsoOnHub:
              type: boolean
              description: >-
                Whether the objects take effect on this server too. By default its workloads run no pods here, and its role
                bindings, webhook configurations, admission policy bindings and APIServices do nothing here.
            labelSelector:
              description: Only the objects with these labels.
              <<: &selector
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels:
                    type: object
                    description: Labels that must have these values.
                    additionalProperties: {type: string}
                  matchExpressions:
                    type: array
                    description: Requirements that must all hold.
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key: {type: string, description: The label.}
                        operator: {type: string, description: "In, NotIn, Exists or DoesNotExist."}
                        values: {type: array, items: {type: string}, description: For In and NotIn.}
      includeDependencies:
        type: boolean
        description: Also selects the ConfigMaps, Secrets and service accounts that the selected workloads name.
      clusterSelector:
        description: The members that get copies, by the labels of their Clusters, or by name with roadstead.dev/cluster. Empty is every member.
        <<: *selector
      placement:
        type: object
        description: Which of the clusters that match get copies. By default, all. A choice stays for as long as it can.
        properties:
          count: {type: integer, format: int32, description: How many clusters to choose.}
          spreadBy: {type: string, description: "A label of Clusters, such as region, over whose values the choice is spread as far as possible."}
      failover:
        type: object
        description: Moves what a dead member runs to a spare cluster, or its share to the others. By default it keeps that.
        properties:
          afterSeconds: {type: integer, format: int32, description: "For how long the member must not have answered. By default, 300."}
          moveClaims:
            type: boolean
            description: Lets a failover or a drain move a policy that has claims. The data stays behind, and the new claims are empty.
      replicas:
        type: object
        description: What becomes of the replicas of an object that can be scaled.
        properties:
          mode: {type: string, description: "Duplicate (the default) runs them all on every cluster; Divide shares them out."}
          weights:
            type: array
            description: "For Divide: the first entry that matches a cluster gives its weight. Any other cluster weighs 1."
            items:
              type: object
              required: [weight]
              properties:
                clusterSelector:
                  description: The clusters that have this weight.
                  <<: *selector
                weight: {type: integer, format: int32, description: From 0 to a million.}
      overrides:
        type: array
        description: Changes to the copies, applied in this order. If one does not apply, that copy is left as it was.
        items:
          type: object
          properties:
            clusterSelector:
              description: The clusters whose copies are changed. By default, all.
              <<: *selector
            kind: {type: string, description: Only copies of this kind.}
            name: {type: string, description: Only copies of this name.}
            strategicMergePatch:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              description: >-
                A strategic merge patch, which finds a container by its name. It applies before patch. An object whose only
                key is $expression stands for the value of that CEL expression.
            patch:
              type: array
              description: A JSON patch (RFC 6902).
              items:
                type: object
                required: [op, path]
                properties:
                  op: {type: string, description: "add, remove, replace, move, copy or test."}
                  path: {type: string, description: "A JSON pointer, such as /spec/template/spec/containers/0/image."}
                  from: {type: string, description: "For move and copy: a JSON pointer."}
                  value: {description: "For add, replace and test.", nullable: true, x-kubernetes-preserve-unknown-fields: true}
                  expression:
                    type: string
                    description: >-
                      In place of value: a CEL expression over object, and the name, labels and annotations in
                      cluster.metadata. If it yields null, an add or a replace is left out.
      onConflict:
        type: string
        description: "For an object that a member already has: Report (the default) leaves it alone, and Adopt makes it a copy."
      paused: {type: boolean, description: Stops all writes to members. Changing it does not change the author.}
      rollout:
        type: object
        description: Sends each change through stages of clusters, and stops it where it fails. By default all get it at once.
        properties:
          stages:
            type: array
            description: In their order. A cluster is in the first that matches it, and the rest form a last one.
            items:
              type: object
              required: [name]
              properties:
                name: {type: string, description: "A DNS label, such as canary."}
                clusterSelector:
                  description: Its clusters. By default, all that no earlier stage has.
                  <<: *selector
                soakSeconds: {type: integer, format: int64, description: For how long all its clusters must stay settled.}
                approval: {type: boolean, description: Whether it starts only after `roadstead approve`.}
                maxConcurrent:
                  x-kubernetes-int-or-string: true
                  description: How many of its clusters may be on their way at a time, as a number or a percentage. By default, all.
                maxUnreachable:
                  x-kubernetes-int-or-string: true
                  description: How many unreachable clusters it may go on without, as a number or a percentage.
          maxUnreachable:
            x-kubernetes-int-or-string: true
            description: That of each stage which has none of its own. By default, 0.
          onFailure:
            type: string
            description: "Halt (the default) leaves each cluster as it is. Rollback also takes them back to the last complete revision."
  status:
    type: object
    description: How far the copies are.
    properties:
      observedGeneration: {type: integer, format: int64, description: The generation that this status describes.}
      objects: {type: integer, format: int64, description: How many objects the policy selects.}
      replicas: {type: integer, format: int64, description: "How many replicas the copies are to have, on all clusters."}
      readyReplicas: {type: integer, format: int64, description: How many of those are ready.}
      placement:
        type: object
        description: Where the policy is placed and why, unless it is simply on every cluster that matches.
        properties:
          clusters: {type: array, items: {type: string}, description: The clusters that were chosen for spec.placement.count.}
          avoided:
            type: array
            description: The clusters that it is kept off although they match.
            items:
              type: object
              properties:
                cluster: {type: string, description: The name of its Cluster.}
                reason: {type: string, description: "Unschedulable, Drained or Unreachable."}
          blocked:
            type: array
            description: The clusters that it stays on although they are drained or do not answer.
            items:
              type: object
              properties:
                cluster: {type: string, description: The name of its Cluster.}
                reason: {type: string, description: "HasClaim, NoCluster, Paused, Everywhere, Waiting or HubCutOff."}
                message: {type: string, description: "Why, in a sentence."}
          moves:
            type: array
            description: The last ten times that it has left a cluster, oldest first.
            items:
              type: object
              properties:
                from: {type: string, description: The cluster that it has left.}
                to: {type: string, description: "The cluster that took its place, if one did."}
                reason: {type: string, description: "Unreachable, Drained, Deselected, Edited or Restored."}
                time: {type: string, format: date-time, description: When that was decided.}
      clusters:
        type: array
        description: Each selected cluster, and any other from which a copy has yet to be removed, if the author may see it.
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [name]
        items:
          type: object
          required: [name, phase]
          properties:
            name: {type: string, description: The name of its Cluster.}
            phase: {type: string, description: "That of its least advanced copy: Unreachable, Failed, Conflict, Held, Paused, Pending, Applied or Ready."}
            message: {type: string, description: Why it is not Ready.}
            stage: {type: string, description: "Its stage, if the policy has any."}
            revision: {type: integer, format: int64, description: "The revision that it is kept at, under stages or after a rollback."}
            readyObjects: {type: integer, format: int64, description: How many of its copies have settled.}
            replicas: {type: integer, format: int64, description: How many replicas its copies are to have.}
            readyReplicas: {type: integer, format: int64, description: How many of those are ready.}
            lastSeen: {type: string, format: date-time, description: When an unreachable cluster last answered.}
      conditions:
        type: array
        description: Ready, once every copy has settled on every selected cluster. Paused, while the policy or the whole hub is. Stalled, after a halt or a rollback.
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type, status]
          properties:
            type: {type: string, description: "Ready, Paused or Placed."}
            status: {type: string, description: True or False.}
            reason: {type: string, description: "Why, in one word."}
            message: {type: string, description: "Why, in a sentence."}
            lastTransitionTime: {type: string, format: date-time, description: When the status last changed.}
      author:
        type: object
        description: The user who last changed the spec, with whose rights the policy acts. Only the server writes it.
        properties:
          username: {type: string, description: Their name.}
          uid: {type: string, description: "Their uid, if they have one."}
          groups: {type: array, items: {type: string}, description: Their groups at that time.}
          extra:
            type: object
            description: What else their authenticator knew.
            additionalProperties: {type: array, items: {type: string}}
      held:
        type: object
        description: A removal of many copies that waits for approval.
        properties:
          id: {type: string, description: Setting the annotation roadstead.dev/approved to this approves it.}
          copies: {type: integer, format: int64, description: How many copies the policy no longer selects.}
          remaining: {type: integer, format: int64, description: How many it selects now.}
      rollout:
        type: object
        description: How far the clusters are with a revision, which is the spec with all its sources.
        properties:
          revision: {type: integer, format: int64, description: The revision that the clusters are to have.}
          phase: {type: string, description: "Progressing, AwaitingApproval, Halted, RolledBack or Complete."}
          stage: {type: string, description: The stage that it is in.}
          message: {type: string, description: "What it waits for, or why it has stopped."}
          approval: {type: string, description: Setting the annotation roadstead.dev/approved to this lets the stage start.}
          id:
            type: string
            description: Setting the annotation roadstead.dev/rollback to this, a colon and a revision takes the clusters there.
          previous: {type: integer, format: int64, description: The revision to which a rollback returns by default.}
          revisions:
            type: array
            description: The stored revisions, oldest first.
            items:
              type: object
              properties:
                number: {type: integer, format: int64, description: Its number.}
                created: {type: string, format: date-time, description: When it was stored.}
                outcome: {type: string, description: "Incomplete, Complete, or Rejected if a rollback has left it after that."}
