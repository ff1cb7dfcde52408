description: >-
  Conversion says how the versions of a custom resource differ, so that the server converts between them without a
  webhook. It has the name of its CustomResourceDefinition. Fields that it does not mention carry over by name, and the
  server keeps those that a version cannot hold.
type: object
required: [spec]
properties:
  spec:
    description: How each version relates to the hub.
    type: object
    required: [hub]
    properties:
      hub:
        description: The version that every other one converts to and from. It need not be the stored one.
        type: string
      versions:
        description: The versions that differ from the hub in more than which fields they have.
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [name]
        items:
          type: object
          required: [name]
          properties:
            name:
              description: The name of the version.
              type: string
            moves:
              description: Fields that have another name or place in the hub. Each move applies both ways.
              type: array
              items:
                type: object
                required: [from, to]
                properties:
                  from:
                    description: The field in this version, such as spec.ports[*].num.
                    type: string
                  to:
                    description: The field in the hub, with as many [*] as from has.
                    type: string
            toHub:
              description: Fields of the hub that are computed from an object of this version.
              type: array
              items: &computed
                type: object
                required: [path, expression]
                properties:
                  path:
                    description: The field to set, such as spec.timeoutSeconds.
                    type: string
                  when:
                    description: A condition in CEL. If it is false, or reads a field that is absent, the rule is skipped.
                    type: string
                  expression:
                    description: The value, in CEL. self is the object being converted. Null removes the field.
                    type: string
            fromHub:
              description: Fields of this version that are computed from an object of the hub.
              type: array
              items: *computed
