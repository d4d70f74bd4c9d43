entries:
  other: []
  widget-operator:
  - version: 1.10
    digest: a
    urls:
    - a.tgz
  -
    urls: [b]
    version: "2.0.0"
