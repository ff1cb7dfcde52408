# What the expressions see as `self`, and its schema.
schema:
  type: object
  properties:
    count: {type: integer}
    zero: {type: integer}
    missing: {type: integer}
    ratio: {type: number}
    whole: {type: number}
    flag: {type: boolean}
    name: {type: string, maxLength: 40}
    host: {type: string, maxLength: 25}
    empty: {type: string, maxLength: 3}
    text: {type: string}
    mode: {type: string, enum: [fast, thorough]}
    absent: {type: string, maxLength: 5}
    nothing: {type: string, nullable: true, maxLength: 7}
    namespace: {type: string, maxLength: 9}
    max-age: {type: integer}
    port: {x-kubernetes-int-or-string: true, maxLength: 6}
    replicas: {x-kubernetes-int-or-string: true}
    blob: {type: string, format: byte, maxLength: 30}
    day: {type: string, format: date}
    at: {type: string, format: date-time}
    wait: {type: string, format: duration}
    numbers: {type: array, maxItems: 6, items: {type: integer}}
    words: {type: array, maxItems: 4, items: {type: string, maxLength: 30}}
    none: {type: array, maxItems: 2, items: {type: string, maxLength: 8}}
    tags: {type: array, maxItems: 5, x-kubernetes-list-type: set, items: {type: string, maxLength: 5}}
    labels: {type: object, maxProperties: 3, additionalProperties: {type: string, maxLength: 12}}
    inner:
      type: object
      properties:
        name: {type: string, maxLength: 15}
        size: {type: integer}
        notes: {type: object, maxProperties: 2, additionalProperties: {type: string, maxLength: 20}}
    records:
      type: array
      maxItems: 3
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [id]
      items:
        type: object
        required: [id]
        properties:
          id: {type: integer}
          name: {type: string, maxLength: 11}
          ports: {type: array, maxItems: 9, items: {type: integer}}
          hosts: {type: array, maxItems: 2, items: {type: string, maxLength: 50}}
self:
  count: 3
  zero: 0
  ratio: 0.75
  whole: 2
  flag: true
  name: héllo.wide.world/of-names
  host: 10.1.2.3
  empty: ""
  text: some text without a limit
  mode: fast
  nothing: null
  namespace: team-a
  max-age: 60
  port: 80%
  replicas: 2
  blob: aGk=
  day: "2024-02-29"
  at: "2024-02-29T23:30:00.5+02:00"
  wait: 90m
  numbers: [3, 1, 2]
  words: [one, a second and longer word, one]
  none: []
  tags: [b, a]
  # One entry, as Kubernetes goes through a map in no fixed order.
  labels: {app: web-server}
  inner: {name: inside, notes: {one: a note}}
  records: [{id: 1, name: first, ports: [80, 1], hosts: [a, b.c]}, {id: 2, ports: [], hosts: [d]}]
