type: object
description: >-
  Lists the objects on members that have this server's marks and that no policy keeps in step, or deletes some of them. Nothing
  is stored, and everything is read and deleted with the caller's rights.
properties:
  spec:
    type: object
    description: What to look for, or what to delete.
    properties:
      namespace: {type: string, description: "Only in this namespace. By default in all, and among objects that have none."}
      continue: {type: string, description: "The status.continue of an earlier review, to go on with the next members."}
      delete:
        type: array
        description: Orphans from an earlier review, to be deleted if they are orphans still. Nothing else is listed then.
        items: &orphan
          type: object
          properties:
            cluster: {type: string, description: The name of its Cluster.}
            apiVersion: {type: string, description: Its group and version.}
            kind: {type: string, description: Its kind.}
            namespace: {type: string, description: "Its namespace, if its kind has them."}
            name: {type: string, description: Its name.}
            uid: {type: string, description: Its uid on the member.}
            reason: {type: string, description: Why it is an orphan.}
            refusal: {type: string, description: "Why it cannot be deleted this way, if it cannot."}
  status:
    type: object
    description: The answer.
    properties:
      orphans:
        type: array
        description: Those that were found. After a deletion, those that were asked for; each without a refusal is deleted.
        items: *orphan
      notes: {type: array, items: {type: string}, description: Where the review could not look.}
      continue: {type: string, description: Set if there are more members to look at.}
