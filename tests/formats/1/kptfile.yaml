apiVersion: crdpack/v1
kind: Package
release: {name: widgets, namespace: widgets}
kubeVersion: 1.34.0
upstream: {repo: ../repository, chart: widget-operator, version: 0.2.0}
layout: wrap
suffix: bb
crds:
  enable: {crds: {install: true}}
  disable: {crds: {install: false}}
  sources: []
  exclude: ["gadgets.*"]
  location: subchart
  keeper: true
  conversion: {service: widgets-webhook, namespace: widgets, port: 443, path: /convert}
profiles:
  sample: {values: {upstream: {sample: {enabled: true}}}, valuesFiles: [], existing: []}
allow:
  - {check: cert-unverified, object: "*", reason: the operator issues it}
merge:
  generated: [README.md]
health:
  kinds:
    Widget: {conditions: {ready: [Ready]}}
  dependencies:
    - {object: Deployment/widgets-widget-operator, dependsOn: [CustomResourceDefinition/widgets.example.com]}
