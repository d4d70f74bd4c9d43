%YAML 1.1
--- # one
a: &a {k: [1.10, 0x1F, ~, "é\n", 'it''s']}
b:
  <<: *a
  ? key
  : !!str yes
---
- |+
  text
- >-
  folded
...
