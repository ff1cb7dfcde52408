version:
  name: v1
  served: true
  storage: true
  subresources:
    status: {}
    scale: {specReplicasPath: .spec.free.size.wanted, statusReplicasPath: .status.count, labelSelectorPath: .status.note}
  selectableFields: [{jsonPath: .spec.mode}]
  additionalPrinterColumns:
  - {name: Text, type: string, jsonPath: .spec.free.cell}
  - {name: Whole, type: integer, jsonPath: .spec.free.cell}
  - {name: Number, type: number, format: double, jsonPath: .spec.free.cell, priority: 1}
  - {name: Flag, type: boolean, jsonPath: .spec.free.cell, description: A flag.}
  - {name: Port, type: string, jsonPath: '.spec.ports[?(@.name=="web")].port'}
  - {name: Unreadable, type: string, jsonPath: '.spec.labels["a"]'}
  - {name: Unreached, type: string, jsonPath: .spec.mode}
  schema:
    openAPIV3Schema:
      type: object
      required: [spec]
      x-kubernetes-validations: [{rule: "!has(self.spec.mode) || self.spec.mode != 'b'", message: not b}]
      properties:
        metadata: {type: object, properties: {name: {type: string, maxLength: 9}}}
        spec:
          type: object
          required: [name]
          properties:
            name: {type: string, minLength: 2, maxLength: 8, pattern: '^\p{Ll}+$'}
            mode: {type: string, enum: [a, b, <c>], default: a}
            level: {type: integer, enum: [1, 2], nullable: true}
            count: {type: integer, format: int32, minimum: 0, maximum: 1000000, exclusiveMaximum: true, multipleOf: 2}
            share: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 2500000.5, multipleOf: 0.01}
            flag: {type: boolean}
            at: {type: string, format: date-time}
            target: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '^[0-9]+%$'}
            address: {type: string, anyOf: [{format: ipv4}, {format: ipv6}]}
            word: {type: string, allOf: [{minLength: 2}, {pattern: ^a}], not: {enum: [abc]}}
            tags: {type: array, minItems: 1, maxItems: 2, x-kubernetes-list-type: set, items: {type: string, maxLength: 1}}
            labels: {type: object, minProperties: 1, maxProperties: 1, additionalProperties: {type: string, minLength: 1}}
            closed: {type: object, additionalProperties: false}
            free: {type: object, x-kubernetes-preserve-unknown-fields: true, maxProperties: 2}
            source:
              type: object
              properties: {kind: {type: string}, url: {type: string}, size: {type: integer}}
              oneOf:
              - {required: [url], properties: {kind: {enum: [web]}}}
              - {required: [size], properties: {kind: {enum: [disk]}, size: {minimum: 1}}}
            ports:
              type: array
              maxItems: 3
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [name, protocol]
              items:
                type: object
                required: [name]
                x-kubernetes-validations: [{rule: "!has(self.port) || self.port > 0", fieldPath: .port}]
                properties:
                  name: {type: string}
                  protocol: {type: string, default: TCP}
                  port: {type: integer, maximum: 65535}
            template:
              type: object
              x-kubernetes-embedded-resource: true
              x-kubernetes-preserve-unknown-fields: true
        status:
          type: object
          required: [count]
          not: {required: [note, peers], properties: {count: {maximum: -1}}}
          properties:
            count: {type: integer}
            note: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: is fixed}]}
            peers:
              type: array
              items:
                type: object
                properties:
                  ip: {type: string, anyOf: [{format: ipv4}, {format: ipv6}]}
                  roles: {type: array, x-kubernetes-list-type: set, items: {type: string, enum: [a, b]}}

object:
  spec:
    name: größe
    mode: a
    level: 1
    count: 2
    share: 0.25
    flag: true
    at: "2025-01-02T03:04:05Z"
    target: 5%
    address: 10.0.0.1
    word: ab
    tags: [a, b]
    labels: {a: b}
    closed: {}
    free: {size: {wanted: 1}}
    source: {kind: disk, size: 1}
    ports: [{name: web, port: 80}, {name: a, protocol: UDP}]
    template: {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: b, labels: {c: d}}}
  status:
    count: 1
    note: a=b
    peers: [{ip: "::1", roles: [a, b]}]

# What may take the place of any part of the object.
wrong: [null, "", a, b, abc, web, "Not \"valid\"\t<é>", a/b/c, 0, -1, 3, 70000, 3000000000, 0.29, 1.5, 12345678.5, 1.0e+21, true, [], [a, a, a], [1],
  [{name: a}, {name: a}], {}, {a: "", b: 1, c: null}, {url: a, size: 1}]

# What may be put into any schema of the definition.
keywords:
- {type: null}
- {type: text, default: low}
- {type: "null"}
- {type: string}
- {type: array}
- {type: object}
- {items: null}
- {items: [{type: string}]}
- {items: {}}
- {properties: {a: {}}}
- {properties: {kind: {type: integer}, metadata: {type: object, description: a}}}
- {properties: {kind: {type: string, default: a b}}}
- {additionalProperties: true}
- {additionalProperties: {type: string}}
- {required: null}
- {nullable: true}
- {description: a, title: b}
- {default: Not valid}
- {default: 1.5}
- {default: {a: 1}}
- {default: [a, a, abc]}
- {format: colour}
- {format: k8s-short-name}
- {pattern: (a}
- {uniqueItems: true}
- {$ref: a}
- {$schema: a}
- {id: a}
- {patternProperties: {a: {}}}
- {anyOf: [{required: [a], properties: {a: {}}}]}
- {allOf: [{type: string, default: a}]}
- {not: {x-kubernetes-list-type: set, nullable: true}}
- {x-kubernetes-int-or-string: true}
- {x-kubernetes-embedded-resource: true}
- {x-kubernetes-preserve-unknown-fields: false}
- {x-kubernetes-map-type: other}
- {x-kubernetes-list-type: set}
- {x-kubernetes-list-type: map}
- {x-kubernetes-list-type: other}
- {x-kubernetes-list-map-keys: [port, port, roles, absent]}

# What is put into the definition, one at a time.
settings:
  metadata.name: [other.example.com]
  spec.group: ["", example, Not valid, a.k8s.io]
  spec.scope: ["", Cluster, other]
  spec.preserveUnknownFields: [true]
  spec.names: [{}, {plural: Not valid, kind: a b, listKind: a b, shortNames: [A, ""], categories: [a_]}]
  spec.conversion:
  - {strategy: other}
  - {strategy: Webhook}
  - {strategy: None, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1"}}}
  - {strategy: Webhook, webhook: {conversionReviewVersions: [v9, v9], clientConfig: {}}}
  spec.versions: [[]]
  version.name: ["", V1, v2]
  version.storage: [false]
  version.schema: [null]
  version.schema.openAPIV3Schema.allOf: [[]]
  version.schema.openAPIV3Schema.dependencies: [{}]
  version.deprecationWarning: [a]
  version.subresources.scale:
  - {}
  - {specReplicasPath: spec.a, statusReplicasPath: .spec.a, labelSelectorPath: .a}
  version.additionalPrinterColumns: [[{}], [{name: a, type: text, format: other, jsonPath: a}]]
  version.selectableFields:
  - [{}, {jsonPath: spec}, {jsonPath: .spec.}, {jsonPath: ".spec['mode']"}, {jsonPath: .spec.absent}]
  - [{jsonPath: .spec.tags}, {jsonPath: .metadata.name}, {jsonPath: .spec.mode}, {jsonPath: .spec.mode}]
