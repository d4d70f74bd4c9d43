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
- schema: {type: array, maxItems: 5, items: {type: integer}, x-kubernetes-list-type: set, x-kubernetes-validations: [{rule: "self == [1, 2]"}]}
  accepted: [[1, 2], [2, 1]]
  refused: [[1, 3], [1]]
- schema: {type: array, maxItems: 5, items: {type: integer}, x-kubernetes-list-type: set, x-kubernetes-validations: [{rule: "self != [1, 2]"}]}
  accepted: [[1, 3]]
  refused: [[2, 1]]
- schema: {type: array, maxItems: 5, items: {type: integer}, x-kubernetes-validations: [{rule: "self == [1, 2]"}]}
  accepted: [[1, 2]]
  refused: [[2, 1]]
- schema: {type: array, maxItems: 5, items: {type: integer}, x-kubernetes-list-type: set, x-kubernetes-validations: [{rule: "size(self + [1]) == 2"}]}
  accepted: [[1, 2], [2]]
  refused: [[2, 3], [1]]
- schema: {type: object, properties: {a: {type: array, maxItems: 5, items: {type: integer}}, b: {type: array, maxItems: 5, items: {type: integer}, x-kubernetes-list-type: set}}, x-kubernetes-validations: [{rule: "self.a == self.b"}]}
  accepted: [{a: [1, 2], b: [1, 2]}]
  refused: [{a: [2, 1], b: [1, 2]}]
- schema: {type: object, properties: {a: &keyed {type: array, maxItems: 5, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], items: {type: object, required: [k], properties: {k: {type: integer}, v: {type: integer}}}}, b: *keyed}, x-kubernetes-validations: [{rule: "self.a.map(it, it.k) == self.b.map(it, it.k)"}]}
  accepted: [{a: [{k: 1}, {k: 2}], b: [{k: 1}, {k: 2}]}]
  refused: [{a: [{k: 1}], b: [{k: 2}]}]
- schema: {type: string, maxLength: 60, x-kubernetes-validations: [{rule: "url(self).getPort() == '443'"}]}
  accepted: ['https://a.example:443', 'https://[::1]:443/']
  refused: ['https://a.example', 'https://a.example:8443']
- schema: {type: string, maxLength: 60, x-kubernetes-validations: [{rule: "url(self).getHost() == 'A.example:80'"}]}
  accepted: ['http://A.example:80/b', 'http://me:pw@A.example:80?c']
  refused: ['http://a.example:80']
- schema: {type: string, maxLength: 60, x-kubernetes-validations: [{rule: "url(self).getScheme() == 'http' && url(self).getHostname() == 'localhost'"}]}
  accepted: ['http://localhost', 'HTTP://localhost:1/']
  refused: ['/localhost']
- schema: {type: string, maxLength: 60, x-kubernetes-validations: [{rule: "url(self).getEscapedPath() in ['', '/a/../b', '/a%20b', '/a%2Fb']"}]}
  accepted: ['https://a.example', 'https://a.example/a/../b#c', '/a b', '/a%2Fb', 'mailto:me@a.example']
  refused: ['https://a.example/', '/a/b']
- schema: {type: string, maxLength: 60, x-kubernetes-validations: [{rule: "url(self).getQuery() == {'a': ['b c', '']}"}]}
  accepted: ['/?a=b+c&a', '/?a=b%20c&a=&d=%zz&e=1;2']
  refused: ['/?a=b']
- schema: {type: string, maxLength: 60, x-kubernetes-validations: [{rule: "isURL(self)"}]}
  accepted: ['https://', 'https://a.example:99999', 'http://1.2.3.4.5', 'a.example:80', '//a b']
  refused: ['', a.example, ' https://a.example', 'https://a b', 'https://a.example/%zz', 'https://a.example:b', 'https://a.example#b']
- schema: {type: string, format: date-time, x-kubernetes-validations: [{rule: "self.getHours() == 8 && self.getDayOfWeek() == 1"}]}
  accepted: ['2024-01-01T10:00:00+02:00', '2024-01-01T08:00:00Z']
  refused: ['2024-01-01T08:00:00+02:00']
- schema: {type: string, format: date-time, x-kubernetes-validations: [{rule: "self.getFullYear('-08:30') == 2023 && self.getMinutes('-08:30') == 30 && self.getDayOfYear('-08:30') == 364"}]}
  accepted: ['2024-01-01T00:00:00Z']
  refused: ['2024-01-01T09:00:00Z']
- schema: {type: string, format: date-time, x-kubernetes-validations: [{rule: "self.getHours('UTC') == 23 && self.getMonth('+01:00') == 1 && self.getDate('+01:00') == 1"}]}
  accepted: ['2024-02-01T01:00:00+02:00']
  refused: ['2024-02-01T23:00:00Z']
- schema: {type: string, format: date-time, x-kubernetes-validations: [{rule: "string(self) == '2024-01-01T08:00:00.5Z'"}]}
  accepted: ['2024-01-01T08:00:00.500Z']
  refused: ['2024-01-01T08:00:00Z']
- schema: {type: string, format: duration, x-kubernetes-validations: [{rule: "string(self) == '5400s' && self.getHours() == 1"}]}
  accepted: [90m]
  refused: [1h]
- schema: {type: string, maxLength: 60, x-kubernetes-validations: [{rule: "self.replace('a', 'bb').split('c') == ['bb', 'd'] && sets.contains([1, 2], [size(self) - 1])"}]}
  accepted: [acd]
  refused: [bcd]
