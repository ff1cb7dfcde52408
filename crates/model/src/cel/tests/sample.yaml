# What the cases see as `self`, and its schema.
schema:
  type: object
  properties:
    count: {type: integer}
    ratio: {type: number}
    name: {type: string, maxLength: 20}
    text: {type: string}
    mode: {type: string, enum: [fast, thorough]}
    absent: {type: string, maxLength: 5}
    nothing: {type: string, nullable: true}
    port: {x-kubernetes-int-or-string: true}
    blob: {type: string, format: byte}
    day: {type: string, format: date}
    at: {type: string, format: date-time}
    wait: {type: string, format: duration}
    namespace: {type: string, maxLength: 5}
    a-b.c/d__e: {type: integer}
    free: {x-kubernetes-preserve-unknown-fields: true}
    numbers: {type: array, items: {type: integer}}
    words: {type: array, maxItems: 10, items: {type: string, maxLength: 30}}
    tags: {type: array, maxItems: 5, x-kubernetes-list-type: set, items: {type: string, maxLength: 5}}
    labels: {type: object, maxProperties: 8, additionalProperties: {type: string, maxLength: 10}}
    groups:
      type: array
      maxItems: 3
      items:
        type: array
        maxItems: 4
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [id]
        items: {type: object, required: [id], properties: {id: {type: integer}, size: {type: integer}}}
    records: {type: array, items: {type: object, required: [id], properties: {id: {type: string}}}}
    child: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
self:
  count: 3
  ratio: 2
  name: héllo.world
  text: abc
  mode: fast
  nothing: null
  port: 80%
  blob: aGk=
  day: "2024-02-29"
  at: "2024-02-29T23:30:00.5+01:00"
  wait: 2 days
  namespace: ns
  a-b.c/d__e: 1
  free: {a: 1}
  numbers: [3, 1, 2]
  words: [one, two]
  tags: [a, b]
  labels: {a: x, b-c: z}
  groups: [[{id: 1, size: 1}, {id: 2}], [{id: 2}, {id: 1, size: 1}], [{id: 1, size: 9}, {id: 3}]]
  records: []
  child: {apiVersion: v1, kind: Pod, metadata: {name: p}}
