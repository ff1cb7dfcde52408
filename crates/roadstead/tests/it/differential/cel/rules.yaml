# Schemas whose rules are wrong.
refused:
- type: object
  properties: {a: {type: integer}, namespace: {type: string}, __namespace__: {type: integer}, a__b: {type: integer}}
  x-kubernetes-validations:
  - {rule: "self.b == 1 && foo(self.c) &&\n\t'é' < self.d", message: two lines}
  - {rule: self.a}
  - {rule: oldSelf.a, optionalOldSelf: true}
  - {rule: self.__namespace__ == 1}
  - {rule: self.__underscores__namespace__underscores__ == 'a'}
  - {rule: self.a__b == 1}
  - {rule: "true", message: a < b, messageExpression: self.z, reason: FieldValueInvalid, fieldPath: .a}
  - {rule: "true", messageExpression: self.a}
  - {rule: "true", messageExpression: string(int('a'))}
  - {rule: "true", messageExpression: "'a' + string(self.a)"}
- type: string
  x-kubernetes-validations:
  - {rule: "true", message: " ", fieldPath: " "}
  - {rule: "true", message: "a\nb", fieldPath: "a\nb"}
- x-kubernetes-preserve-unknown-fields: true
  x-kubernetes-validations: [{rule: "true"}]
- type: array
  items: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}

schema:
  type: object
  properties:
    count: {type: integer, x-kubernetes-validations: [{rule: self == 2}]}
    port: {x-kubernetes-int-or-string: true, x-kubernetes-validations: [{rule: self > 1, message: too low}]}
    blob: {type: string, format: byte, maxLength: 8, x-kubernetes-validations: [{rule: size(self) == 2}]}
    at: {type: string, format: date-time, x-kubernetes-validations: [{rule: "false", messageExpression: string(self)}]}
    labels:
      type: object
      additionalProperties: {type: integer}
      x-kubernetes-validations:
      - {rule: "'a' in self", fieldPath: .a, reason: FieldValueRequired}
      - {rule: "!has(self.b)", fieldPath: "['b']", reason: FieldValueDuplicate}
    window:
      type: object
      properties: {max-age: {type: integer}, from: {type: string, format: date-time}, size: {type: integer}}
      x-kubernetes-validations:
      - {rule: "self.?size == oldSelf.?size", messageExpression: "'was %d'.format([oldSelf.size])"}
      - {rule: "oldSelf.?max__dash__age.orValue(0) == 0", optionalOldSelf: true}
      - {rule: "!oldSelf.hasValue() || oldSelf.value().max__dash__age == 1", optionalOldSelf: true}
      - {rule: "oldSelf.from.orValue(self.from) <= self.from", optionalOldSelf: true}
      - {rule: "!oldSelf.hasValue()", optionalOldSelf: true, messageExpression: "'was %d'.format([oldSelf.value().size])"}
created:
- '{"count": 2}'
- '{"count": 2.0, "port": 3.0}'
- '{"count": 3, "port": "a"}'
- '{"count": "a"}'
- '{"blob": "+/8="}'
- '{"at": "9999-12-31T23:59:59.25-01:00"}'
- '{"labels": {"b": 1}}'
stored: {count: 2, window: {max-age: 1, from: "2024-01-01T00:00:00Z", size: 1}}
updated:
- '{"window": {"from": "2024-01-02T00:00:00Z", "size": 2}}'
