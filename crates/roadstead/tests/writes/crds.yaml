# A field of each sort, in two versions that are alike.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: &subresources
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                replicas: {type: integer, default: 1}
                size: {type: integer, enum: [1, 2, 3]}
                ruled: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}
                text: {type: string}
                maybe: {type: string, nullable: true}
                port: {x-kubernetes-int-or-string: true}
                args: {type: array, items: {type: object, properties: {a: {type: string, nullable: true}}}}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                pairs:
                  type: array
                  x-kubernetes-list-type: set
                  items: {type: object, x-kubernetes-map-type: atomic, properties: {a: {type: string}}}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: {type: integer}
                      protocol: {type: string, default: TCP}
                      title: {type: string}
                      tuning: {type: object, properties: {weight: {type: integer}, mode: {type: string, default: even}}}
                notes: {type: object, additionalProperties: {type: string}}
                groups:
                  type: object
                  additionalProperties: {type: object, properties: {a: {type: string}, b: {type: string}}}
                selector: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
                sync: {type: object, properties: {heal: {type: boolean}, prune: {type: boolean}}}
                bare: {type: object}
                free:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {closed: {type: object, properties: {a: {type: string}}}}
                inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                replicas: {type: integer}
                phase: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items: {type: object, required: [type], properties: {type: {type: string}, status: {type: string}}}
    - {name: v2, served: true, storage: false, subresources: *subresources, schema: *schema}
---
# Two versions, each with a field and a default that the other lacks.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                text: {type: string}
                old: {type: object, properties: {pace: {type: string, default: slow}}}
                items: {type: array, items: {type: object, properties: {key: {type: string}}}}
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                text: {type: string}
                new: {type: string}
                old: {type: object}
                items:
                  type: array
                  items: {type: object, properties: {key: {type: string}, mode: {type: string, default: even}}}
---
# One whose first version is removed on the way.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: relics.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Relic, plural: relics}
  versions:
    - name: v1
      served: true
      storage: false
      schema: &open
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {name: v2, served: true, storage: true, schema: *open}
