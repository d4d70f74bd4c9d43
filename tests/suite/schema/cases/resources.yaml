# A field's schema, and values for it under what an API server does with each.
- schema: {type: integer, minimum: 1, maximum: 9, exclusiveMaximum: true}
  accepted: [1, 8, null]
  refused: [0, 9, 1.5, "1", true, {a: 1}]
- schema: {type: number, minimum: 0.5}
  accepted: [0.5, 0]
  refused: [0.25]
- schema: {type: number, multipleOf: 0.1}
  accepted: [0.3]
  refused: [0.35, 2]
- schema: {type: string, minLength: 2, maxLength: 3}
  accepted: [äöü]
  refused: [a, abcd, 12]
- schema: {type: string, pattern: '^[\w-.]+$'}
  accepted: [a-b.c]
  refused: [é, ""]
- schema: {type: string, enum: [a, b], nullable: true}
  accepted: [a]
  refused: [A, null]
- schema: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '^\d+%$'}
  accepted: [1, 50%]
  refused: [1.5, half, true]
- schema: {type: string, format: date-time}
  accepted: ["2024-02-29T10:00:00Z", "2024-01-01t10:00:00.5+01:00"]
  refused: ["2023-02-29T10:00:00Z", "2024-01-01", "2024-01-01T10:00:00"]
- schema: {type: string, format: duration}
  accepted: [1h30m, 1.5s, "0", 3 days]
  refused: ["10", soon]
- schema: {type: string, format: byte}
  accepted: [YQ==]
  refused: [YQ, "", not base64]
- schema: {type: string, format: uri}
  accepted: ["https://example.com/a", /a]
  refused: [example.com]
- schema: {type: string, format: cidr}
  accepted: [10.0.0.0/8, "fd00::/8"]
  refused: [10.0.0.0, 10.0.0.0/33]
- schema: {type: string, format: hostname}
  accepted: [a.example.com, localhost]
  refused: [a_b.example.com, -a]
- schema: {type: string, format: uuid}
  accepted: [123e4567-e89b-12d3-a456-426614174000]
  refused: [not-a-uuid]
- schema: {type: string, format: email}
  accepted: [a@example.com]
  refused: [example.com]
- schema: {type: array, maxItems: 2, items: {type: string}}
  accepted: [[], [a, a]]
  refused: [[a, b, c], [null], [1], a]
- schema: {type: array, x-kubernetes-list-type: set, items: {type: string}}
  accepted: [[a, b]]
  refused: [[a, a]]
- schema:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [port, protocol]
    items: {type: object, required: [port], properties: {port: {type: integer}, protocol: {type: string, default: TCP}}}
  accepted: [[{port: 1}, {port: 1, protocol: UDP}]]
  pruned: [[{port: 1, name: a}]]
  refused: [[{port: 1}, {port: 1, protocol: TCP}], [{protocol: TCP}]]
- schema: {type: object, required: [a, b], properties: {a: {type: string}, b: {type: string, default: b}}}
  accepted: [{a: a}, {a: a, b: null}]
  pruned: [{a: a, c: c}]
  refused: [{}, {a: null}, [{a: a}]]
- schema: {type: object}
  accepted: [{}]
  pruned: [{a: 1}]
- schema: {type: object, maxProperties: 1, additionalProperties: {type: string}}
  accepted: [{a: a}, {a: a, b: null}]
  refused: [{a: 1}, {a: a, b: b}]
- schema: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object}}}
  accepted: [{any: {thing: [1]}}]
  pruned: [{known: {a: 1}}]
- schema: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
  accepted: [{apiVersion: v1, kind: Pod, spec: {}}]
  pruned: [{apiVersion: v1, kind: Pod, metadata: {label: {}}}]
  refused: [{kind: Pod}, {apiVersion: v1, kind: Pod, metadata: {labels: {a: 1}}}]
- schema: {type: object, properties: {a: {type: string}, b: {type: string}}, oneOf: [{required: [a]}, {required: [b]}]}
  accepted: [{a: a}]
  refused: [{}, {a: a, b: b}]
- schema: {type: string, allOf: [{minLength: 2}], not: {enum: [root]}}
  accepted: [user]
  refused: [root, a]
- schema:
    type: object
    properties: {min: {type: integer}, max: {type: integer, default: 5}}
    x-kubernetes-validations: [{rule: self.min <= self.max}]
  accepted: [{min: 5}]
  refused: [{min: 6}, {}]
- schema:
    type: object
    properties: {namespace: {type: string}, a-b: {type: string}, a_b: {type: string, nullable: true}}
    x-kubernetes-validations: [{rule: "has(self.namespace) || has(self.a__dash__b) || has(self.a_b)"}]
  accepted: [{namespace: a}, {a-b: a}, {a_b: a}]
  refused: [{}, {a_b: null}]
- schema: {type: object, properties: {a: {type: integer}}, x-kubernetes-validations: [{rule: "self.?a.orValue(1) > 0"}]}
  accepted: [{}, {a: 1}]
  refused: [{a: 0}]
- schema: {type: integer, x-kubernetes-validations: [{rule: self > oldSelf}]}
  accepted: [1]
- schema: {type: integer, x-kubernetes-validations: [{rule: "oldSelf.hasValue() || self == 0", optionalOldSelf: true}]}
  accepted: [0]
  refused: [1]
- schema: {type: number, x-kubernetes-validations: [{rule: self / 2.0 > 1.0}]}
  accepted: [3]
  refused: [2]
- schema: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: "size(self) <= 3 && self.size() > 0"}]}
  accepted: [äöü]
  refused: [abcd]
- schema: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: "self.matches('^[\\\\w-.]+$')"}]}
  accepted: [a-b]
  refused: [é]
- schema: {type: string, format: duration, x-kubernetes-validations: [{rule: "self >= duration('1m')"}]}
  accepted: [1h, 1d]
  refused: [5s]
- schema: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: "quantity(self).isLessThan(quantity('1Gi'))"}]}
  accepted: [512Mi]
  refused: [2Gi]
- schema: {x-kubernetes-int-or-string: true, x-kubernetes-validations: [{rule: "type(self) == int ? self > 0 : self == 'all'"}]}
  accepted: [1, all]
  refused: [0, some]
- schema: {type: array, maxItems: 5, items: {type: integer}, x-kubernetes-validations: [{rule: "self.all(a, self.exists_one(b, a == b))"}]}
  accepted: [[1, 2]]
  refused: [[1, 1]]
- schema: {type: object, maxProperties: 5, additionalProperties: {type: integer}, x-kubernetes-validations: [{rule: "!('a.b/c' in self) || self['a.b/c'] > 0"}]}
  accepted: [{a.b/c: 1}, {}]
  refused: [{a.b/c: 0}]
- schema:
    type: object
    properties: {a: {type: object, properties: {b: {type: integer}}}}
    x-kubernetes-validations: [{rule: "!self.?a.?b.hasValue() || self.?a.b.orValue(1) > 0"}]
  accepted: [{}, {a: {}}, {a: {b: 1}}]
  refused: [{a: {b: 0}}]
